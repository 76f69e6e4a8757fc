//! Rohde & Schwarz's .iq.tar: a tar archive of an XML description and a file of samples.

use std::path::{Path, PathBuf};

use super::bytes::OpenFile;
use super::channel::Tuning;
use super::folder::Folder;
use super::segments::{KnownSegments, Segment, StreamInfo};
use super::{Recording, checked_channels, stored};
use crate::array::{ElementType, Scalar, Scaling};
use crate::base::error::{Error, Result};
use crate::io::encoding::{Encoding, Endian, cut_short, damaged};
use crate::io::name::Kind;

const ROOT: &str = "RS_IQ_TAR_FileFormat";
const SCALARS: [(&str, Scalar); 5] = [
    ("int8", Scalar::I8),
    ("int16", Scalar::I16),
    ("int32", Scalar::I32),
    ("float32", Scalar::F32),
    ("float64", Scalar::F64),
];

/// `None` if the `archive` holds no such description.
pub(super) fn open(name: &str, archive: &mut Folder) -> Result<Option<Recording>> {
    for path in archive.members("xml") {
        let text = archive.text(&path)?;
        if text.contains(ROOT) {
            return open_described(name, archive, &path, &text).map(Some);
        }
    }
    Ok(None)
}

fn open_described(name: &str, archive: &mut Folder, path: &Path, text: &str) -> Result<Recording> {
    let document = roxmltree::Document::parse(text)
        .map_err(|error| damaged(format!("{} is not XML: {error}", path.display())))?;
    let xml = Xml(document.root_element());
    let complex = match xml.required("Format")? {
        "complex" => true,
        "real" => false,
        other => {
            return Err(Error::format(format!(
                "it is an .iq.tar of {other} samples, which is not read: save it as complex"
            )));
        }
    };
    let type_name = xml.required("DataType")?;
    let scalar = SCALARS.iter().find(|(name, _)| *name == type_name);
    let (_, scalar) = *scalar.ok_or_else(|| damaged(format!("its DataType is {type_name}")))?;
    let channels = checked_channels(xml.number("NumberOfChannels")?.unwrap_or(1))?;
    let samples: u64 = xml.number("Samples")?.ok_or_else(|| damaged("its XML has no Samples"))?;
    let carrier = xml.0.descendants().find(|node| node.has_tag_name("CenterFrequency"));
    // Its DateTime is the instrument's local time, in an unknown zone.
    let tuning = Tuning {
        sample_rate: xml.number("Clock")?,
        carrier: carrier.and_then(|node| node.text()?.trim().parse().ok()),
        ..Tuning::default()
    };
    let data_name = xml.required("DataFilename")?;
    // The format interleaves its channels. The RsWaveform package writes one after another, and
    // names its file as if there were one.
    let is_planar = channels > 1
        && data_name.contains(".1ch.")
        && xml.text("Name").is_some_and(|writer| writer.starts_with("Python iq.tar Writer"));
    let encoding = Encoding::plain(ElementType { scalar, complex }, Endian::Little);
    let info = StreamInfo {
        scaling: Scaling { scale: xml.number("ScalingFactor")?.unwrap_or(1.0), offset: 0.0 },
        is_planar,
        ..StreamInfo::radio(Kind::IqTar, encoding, channels, tuning)
    };

    let data: PathBuf = path.with_file_name(data_name);
    if !archive.holds(&data) {
        return Err(damaged(format!("its samples, {data_name}, are missing")));
    }
    let (file, bytes) = archive.open(&data)?;
    let len = samples.checked_mul(info.stored_record_size() as u64);
    let len = len.filter(|&len| len <= bytes.end - bytes.start);
    let len =
        len.ok_or_else(|| cut_short(format!("{data_name} has fewer than {samples} samples")))?;
    let segment = match is_planar {
        true => Segment::Planar { offset: bytes.start, samples },
        false => Segment::Interleaved { offset: bytes.start, len: Some(len) },
    };
    stored::open(name, OpenFile { file, len: bytes.end }, (info, KnownSegments::reader([segment])))
}

/// The root element of the description.
struct Xml<'a>(roxmltree::Node<'a, 'a>);

impl<'a> Xml<'a> {
    fn text(&self, tag: &str) -> Option<&'a str> {
        self.0.children().find(|node| node.has_tag_name(tag))?.text().map(str::trim)
    }

    fn required(&self, tag: &str) -> Result<&'a str> {
        self.text(tag).ok_or_else(|| damaged(format!("its XML has no {tag}")))
    }

    fn number<T: std::str::FromStr>(&self, tag: &str) -> Result<Option<T>> {
        let parse = |text: &str| text.parse().map_err(|_| damaged(format!("its {tag} is {text}")));
        self.text(tag).map(parse).transpose()
    }
}
