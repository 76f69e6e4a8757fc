//! What the pictures of a job's maps show.

use ambfunc::ndarray::{Array1, Array2, Array3, Axis};
use ambfunc::pipeline::{MapInfo, Target};
use ambfunc::{AnyArray, Error, ErrorKind, Result, Unit};

use crate::output::map_picture;
use crate::output::picture::{Dot, FromAbove, Pictures};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum View {
    /// The map, or the mean power of several antennas' maps
    RangeDoppler,
    /// Range against bearing, with the strongest Doppler bin of each. It needs --angles
    RangeAngle,
    /// The targets at their places. It needs several antennas, and ranges in metres
    Above,
}

/// Frames of maps, with what was found in them.
pub struct Drawn<'a> {
    pub maps: &'a AnyArray,
    pub unit: Unit,
    pub first_frame: u64,
    pub targets: &'a [Target],
    /// With this, a picture is in dB over the noise.
    pub noise_db: Option<f64>,
}

impl View {
    /// The view that was `asked` for, if the map can give it, or else the map's own.
    pub fn of(asked: Option<Self>, info: &MapInfo) -> Result<Self> {
        let has_angles = vector(info, "angle_bin").is_some();
        let lack = match asked {
            None if has_angles => return Ok(Self::RangeAngle),
            Some(Self::RangeAngle) if !has_angles => "--view range-angle needs --angles",
            Some(Self::Above) if !info.target_columns().any(|column| column.name == "x_m") => {
                "--view above needs targets with places: several antennas, and ranges in metres"
            }
            _ => return Ok(asked.unwrap_or(Self::RangeDoppler)),
        };
        Err(Error::new(ErrorKind::InvalidInput, lack))
    }

    /// Whether each channel of a frame has a picture of its own. Codes do, and antennas share one.
    pub fn parts_channels(self, info: &MapInfo) -> bool {
        self == Self::RangeDoppler
            && info.channels.is_some()
            && vector(info, "doppler_bin").is_none()
    }

    /// Draws every frame, each under its `title`.
    pub fn draw(
        self,
        pictures: &mut Pictures,
        info: &MapInfo,
        drawn: &Drawn<'_>,
        title: impl Fn(u64) -> String,
    ) -> Result<()> {
        let Drawn { maps, unit, noise_db, .. } = *drawn;
        let channels = info.channels.unwrap_or(1);
        let frames = maps.shape().iter().skip(2).product::<usize>() / channels;
        for (index, frame) in (0..frames).zip(drawn.first_frame..) {
            let targets = drawn.targets.iter().filter(|target| target.frame == frame);
            let db = |channel: usize| maps.page_in_db(index * channels + channel, unit);
            let title = title(frame);
            match self {
                Self::RangeDoppler if !self.parts_channels(info) => {
                    let mean = mean_power_db((0..channels).map(db))?;
                    let marks = targets.map(|target| (target.row, target.col));
                    map_picture::draw(pictures, info, &title, mean, noise_db, marks)?;
                }
                Self::RangeDoppler => (0..channels).try_for_each(|channel| {
                    let title = &format!("{title}, channel {channel}");
                    let own = |target: &&Target| target.channel.is_none_or(|own| own == channel);
                    let marks = targets.clone().filter(own).map(|target| (target.row, target.col));
                    map_picture::draw(pictures, info, title, db(channel)?, noise_db, marks)
                })?,
                Self::RangeAngle => {
                    let [rows, columns] = info.axes.shape();
                    let mut cube = Array3::zeros((rows, columns, channels));
                    for (channel, mut page) in cube.axis_iter_mut(Axis(2)).enumerate() {
                        page.assign(&db(channel)?);
                    }
                    let degrees = vector(info, "angle_deg");
                    let sines = degrees.map(|all| all.mapv(|one| one.to_radians().sin()).to_vec());
                    let mark = |at: &Target| Some(((at.row, at.col), at.bearing_deg?));
                    let (cube, sines, marks) =
                        (cube.view(), sines.as_deref(), targets.filter_map(mark));
                    map_picture::draw_range_angle(
                        pictures, info, &title, cube, sines, noise_db, marks,
                    )?;
                }
                Self::Above => {
                    let dot =
                        |at: &Target| Some(Dot { x_m: at.x_m?, y_m: at.y_m?, snr_db: at.snr_db });
                    let dots: Vec<_> = targets.filter_map(dot).collect();
                    pictures.draw_from_above(ground(info), &title, &dots)?;
                }
            }
        }
        Ok(())
    }
}

fn mean_power_db(
    mut maps: impl ExactSizeIterator<Item = Result<Array2<f64>>>,
) -> Result<Array2<f64>> {
    let count = maps.len() as f64;
    let mut sum = maps.next().expect("a frame has a channel")?;
    let power = |db: f64| 10_f64.powf(db / 10.0);
    for map in maps {
        sum.zip_mut_with(&map?, |sum, &db| *sum = 10.0 * (power(*sum) + power(db)).log10());
    }
    Ok(sum - 10.0 * count.log10())
}

fn vector(info: &MapInfo, name: &str) -> Option<Array1<f64>> {
    info.vectors().into_iter().find(|(known, _)| *known == name).map(|(_, vector)| vector)
}

fn ground(info: &MapInfo) -> FromAbove {
    let farthest = vector(info, "range_m").into_iter().flatten().fold(0.0, f64::max);
    FromAbove {
        // A passive radar sees farthest behind its transmitter.
        reach_m: info.settings.baseline.map_or(farthest, |baseline| baseline + farthest / 2.0),
        sees_behind: info.settings.antennas.as_ref().is_some_and(|at| at.view().ncols() > 1),
    }
}
