//! Reads a map that was written earlier, with what is known about it.

use std::ffi::OsString;
use std::fmt;

use ambfunc::io::output::{Pages, description_paths};
use ambfunc::pipeline::{Description, MapInfo, Plan};
use ambfunc::{AnyArray, Error, ErrorKind, Order, Precision, Result, Scalar, Unit};
use serde::Serialize;

use crate::about;
use crate::flags::raw::RawFlags;
use crate::output::frame_log::Calendar;
use crate::output::picture::Limits;
use crate::output::print;
use crate::output::products::{Names, ProductLayout, Products};

#[derive(clap::Args)]
pub struct StoredMapFlags {
    /// FILE or FILE:VARIABLE. Its axes come from MAP.npy.json, or from within its .mat or .npz
    #[arg(value_name = "MAP")]
    pub input: OsString,
    /// What a real map's cells are [default: what is stored with it]
    #[arg(long, ignore_case = true)]
    values: Option<Unit>,
    /// The dimension that Doppler runs along [default: what is stored with the map, or else 1]
    #[arg(long, value_name = "1|2")]
    doppler_dim: Option<usize>,
    /// The dB at the ends of the picture's colour scale
    #[arg(long, value_name = "LOW,HIGH", allow_hyphen_values = true)]
    limits: Option<Limits>,
    #[command(flatten)]
    raw: RawFlags,
}

/// The unit that a map's cells are taken to be in, and why.
#[derive(Serialize)]
pub struct UnitChoice {
    values: Unit,
    values_reason: String,
}

impl fmt::Display for UnitChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, since {}", name_of(self.values), self.values_reason)
    }
}

/// What becomes of a real map whose unit nothing states.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BareUnit {
    /// Detection in the wrong unit lists the wrong targets.
    Refused,
    /// A picture in the wrong unit only has the wrong scale, which the summary states.
    Guessed,
}

pub struct StoredMap {
    pub map: AnyArray,
    pub info: MapInfo,
    pub unit: UnitChoice,
}

impl StoredMapFlags {
    /// Reads the map, unless one of the `names` would replace it.
    pub fn open(&self, names: &Names, bare: BareUnit) -> Result<StoredMap> {
        let mut inputs = vec![self.input.clone()];
        inputs.extend(description_paths(self.input.as_ref()).into_iter().map(OsString::from));
        names.refuse_replacing(&inputs)?;
        let map = self.raw.read(&self.input)?;
        let doppler_dim = self.doppler_dim.unwrap_or(1);
        let assumed = || MapInfo::assumed((&map).into(), doppler_dim).map_err(about(&self.input));
        let description = Description::find(&self.input, &map)?;
        let unit = self.choose_unit(&map, &description, bare)?;
        let mut info = match description {
            Description::Valid(info, _) => *info,
            Description::Missing => assumed()?,
            Description::Stale(origin) => {
                let origin = origin.display();
                print::warning(format_args!("{origin} describes another map, so it is not used"));
                assumed()?
            }
        };
        info.values = unit.values;
        if self.doppler_dim.is_some_and(|given| given != info.axes.doppler_dim()) {
            let stored = info.axes.doppler_dim();
            let message = format!("its description has Doppler along {stored}: drop --doppler-dim");
            return Err(Error::new(ErrorKind::InvalidInput, message).about(self.input.display()));
        }
        Ok(StoredMap { map, info, unit })
    }

    /// Starts the files to make from the map. A mask and thresholds come from the `plan`.
    pub fn start(
        &self,
        names: &Names,
        stored: &StoredMap,
        plan: Option<&Plan>,
        order: Order,
    ) -> Result<Products> {
        let layout = ProductLayout {
            info: plan.and_then(Plan::info).unwrap_or(&stored.info),
            shapes: plan.map(Plan::shapes),
            frames: stored.map.shape().get(stored.info.shape().len()).copied(),
            map_element: stored.map.element(),
            precision: plan.map_or(Precision::Double, |plan| plan.report().precision),
            pages: Pages::Single,
            order,
            limits: self.limits,
            title: self.input.display().to_string(),
            calendar: Calendar::Unknown,
            stop: Default::default(),
        };
        Products::create(names, layout)
    }

    fn choose_unit(
        &self,
        map: &AnyArray,
        description: &Description,
        bare: BareUnit,
    ) -> Result<UnitChoice> {
        let choice = |values, reason: &str| UnitChoice { values, values_reason: reason.into() };
        match (self.values, description) {
            _ if map.element().complex => Ok(choice(Unit::Complex, "the cells are complex")),
            (Some(Unit::Complex), _) => {
                let message = "its cells are real, so --values must be magnitude, power or db";
                Err(Error::new(ErrorKind::InvalidInput, message).about(self.input.display()))
            }
            (Some(given), _) => Ok(choice(given, "--values says so")),
            (None, Description::Valid(info, origin)) => {
                Ok(choice(info.values, &format!("{} says so", origin.display())))
            }
            _ if map.element().scalar == Scalar::Bool => Ok(choice(Unit::Power, "it is a mask")),
            _ if bare == BareUnit::Refused => {
                let message = "the map is real, and nothing describes it: say by --values whether \
                               its cells are magnitude, power or db";
                Err(Error::new(ErrorKind::InvalidInput, message).about(self.input.display()))
            }
            _ if map.has_negative_cells() => {
                Ok(choice(Unit::Db, "nothing describes the map and it has negative cells"))
            }
            _ => Ok(choice(Unit::Power, "nothing describes the map and no cell is negative")),
        }
    }
}

fn name_of(unit: Unit) -> String {
    format!("{unit:?}").to_lowercase()
}
