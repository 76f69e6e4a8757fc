//! Writes one signal: as SigMF, which keeps the sample rate, the carrier and the time,
//! or as an array.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{DATA, META};
use crate::array::{AnyArray, Scalar};
use crate::base::error::{Error, Result};
use crate::io::encoding::Endian;
use crate::io::name::{Kind, ending};
use crate::io::output::overwrite::refuse_overwriting;
use crate::io::output::staged::StagedFile;
use crate::io::output::writer::try_array_name;
use crate::io::recordings::utc_text;
use crate::io::{Channel, write};

const RECORDER: &str = "ambfunc cancel";

/// Writes a signal that has been cleaned of clutter: as SigMF, with its sample rate, carrier and
/// time, or else as an array.
pub struct SignalOutput(Target);

enum Target {
    Array(OsString),
    /// The metadata and the data.
    Sigmf(Box<[StagedFile; 2]>),
}

impl SignalOutput {
    /// Refuses, before the work, a name that cannot be written or is one of the `inputs`.
    pub fn create(name: impl AsRef<OsStr>, inputs: &[OsString]) -> Result<Self> {
        let name = name.as_ref();
        let path = Path::new(name);
        if Kind::of(path) != Kind::Sigmf {
            refuse_overwriting(inputs, &[name])?;
            try_array_name(name)?;
            return Ok(Self(Target::Array(name.into())));
        }
        if ![META, DATA].contains(&ending(path).as_str()) {
            let message = "a SigMF archive or collection is not written: name a .sigmf-meta";
            return Err(Error::invalid(message).in_file(path));
        }
        let [meta, data] = [META, DATA].map(|wanted| match ending(path) == wanted {
            true => path.to_owned(),
            false => path.with_extension(wanted),
        });
        refuse_overwriting(inputs, &[&meta, &data])?;
        refuse_other_recording(&meta, &data)?;
        let files = [StagedFile::create(meta)?, StagedFile::create(data)?];
        Ok(Self(Target::Sigmf(Box::new(files))))
    }

    /// Writes a vector of floats that was made from `channels`. A `given` sample rate and
    /// carrier replace theirs. Returns the names of the files.
    pub fn write(
        self,
        signal: &AnyArray,
        channels: &[Channel],
        given: [Option<f64>; 2],
    ) -> Result<Vec<PathBuf>> {
        let [mut meta, mut data] = match self.0 {
            Target::Array(name) => return write(&name, signal).map(|()| vec![name.into()]),
            Target::Sigmf(files) => *files,
        };
        meta.write_all(format!("{:#}\n", metadata(signal, channels, given)).as_bytes())?;
        data.write_all(signal.bytes())?;
        let mut files = meta.finish();
        files.join(data.finish());
        let names = files.names();
        files.commit().map(|()| names)
    }
}

/// Only an earlier cleaned signal may be replaced.
fn refuse_other_recording(meta: &Path, data: &Path) -> Result<()> {
    let has_contents =
        |path: &&Path| path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0);
    let Some(older) = [meta, data].into_iter().find(has_contents) else { return Ok(()) };
    let text = if has_contents(&meta) { std::fs::read(meta)? } else { Vec::new() };
    let metadata: Value = serde_json::from_slice(&text).unwrap_or_default();
    if metadata["global"]["core:recorder"] == RECORDER {
        return Ok(());
    }
    let message = "this output would replace a recording: choose another name, or delete it first";
    Err(Error::invalid(message).in_file(older))
}

fn metadata(signal: &AnyArray, channels: &[Channel], [rate, carrier]: [Option<f64>; 2]) -> Value {
    let element = signal.element();
    let datatype = format!(
        "{}{}_{}",
        if element.complex { "c" } else { "r" },
        if element.scalar == Scalar::F32 { "f32" } else { "f64" },
        if Endian::NATIVE == Endian::Little { "le" } else { "be" }
    );
    let mut global =
        json!({ "core:version": "1.2.0", "core:datatype": datatype, "core:recorder": RECORDER });
    let mut capture = json!({ "core:sample_start": 0 });
    if let Some(rate) = rate.or(channels.iter().find_map(Channel::sample_rate)) {
        global["core:sample_rate"] = rate.into();
    }
    if let Some(carrier) = carrier.or(channels.iter().find_map(Channel::carrier)) {
        capture["core:frequency"] = carrier.into();
    }
    if let Some(time) = channels.iter().find_map(Channel::start_time) {
        capture["core:datetime"] = utc_text(time).into();
    }
    json!({ "global": global, "captures": [capture], "annotations": [] })
}
