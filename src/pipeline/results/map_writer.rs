//! Streams maps to a file, with their description.

use std::ffi::OsStr;
use std::fmt;

use super::MapInfo;
use crate::array::{AnyArray, ElementType, Order};
use crate::base::error::Result;
use crate::io::output::writer::{ArrayWriter, Pages};

/// Writes maps as the pages of a .npy, .npz or .mat, with their axes. It holds none in memory.
///
/// Nothing appears before [`commit`](Self::commit), and dropping it leaves an older file as it was.
///
/// ```
/// use std::ops::ControlFlow;
///
/// use ambfunc::io::{self, Recording};
/// use ambfunc::pipeline::{Frames, Job, MapInfo, MapWriter, Outputs, Settings, Task};
/// # use ambfunc::{AnyArray, ndarray::Array2};
///
/// # let folder = tempfile::tempdir()?;
/// # let file = folder.path().join("maps.npy");
/// # let samples = Array2::from_shape_fn((4096, 2), |(n, _)| ((n * n) as f32 / 999.0).sin());
/// # let recording = Recording::from_array(AnyArray::from(&samples), "two antennas")?;
/// let settings = Settings::default().nblock(16).block_len(64).frames(Frames::All);
/// let channels = [recording.channel(0)?, recording.channel(1)?];
/// let job = Job::new(Task::Caf, &settings, Outputs::default(), &channels)?;
///
/// let mut writer = MapWriter::create(&file, job.info().unwrap(), job.element())?;
/// job.run(|frame| writer.append(&frame.map.unwrap()).map(ControlFlow::Continue))?;
/// writer.commit()?;
///
/// let maps = io::read(&file)?;
/// let info = MapInfo::load(&file, &maps)?.unwrap();
/// assert_eq!((maps.shape()[2], info.axes.lag(5)), (4, 5));
/// # Ok::<(), ambfunc::Error>(())
/// ```
pub struct MapWriter(ArrayWriter);

impl MapWriter {
    /// Starts the output `name`, as [`io::write`](crate::io::write) takes it, for maps whose cells
    /// are of type `element`. A name that cannot be written is refused here, before any work.
    pub fn create(name: impl AsRef<OsStr>, info: &MapInfo, element: ElementType) -> Result<Self> {
        let pages = Pages::Streamed { expected: None };
        let shape = info.shape();
        let mut writer = ArrayWriter::create(name, element, &shape, pages, Order::ColumnMajor)?;
        info.store_with(&mut writer)?;
        Ok(Self(writer))
    }

    /// Adds one map as the next page.
    pub fn append(&mut self, map: &AnyArray) -> Result<()> {
        self.0.append(map)
    }

    /// Puts the maps and their description in place.
    pub fn commit(self) -> Result<()> {
        self.0.finish()?.commit()
    }
}

impl fmt::Debug for MapWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MapWriter({})", self.0.path().display())
    }
}
