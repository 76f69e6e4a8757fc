//! The files that a job writes. They are started before the work, and all appear together after it,
//! but for streams and a radar's lines and latest picture. The outputs of a live run are
//! independent: each keeps its finished frames when another fails.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use ambfunc::io::output::{
    Appearing, ArrayWriter, LineWriter, OutputSet, Pages, description_paths, refuse_overwriting,
};
use ambfunc::pipeline::{MapInfo, Outputs, Results, Shapes, Target};
use ambfunc::{AnyArray, ElementType, Error, ErrorKind, Order, Precision, Result, Scalar, Unit};

use crate::output::failures::{Failures, Output};
use crate::output::frame_log::{Calendar, FrameLog};
use crate::output::picture::{History, Limits, PictureCount, Pictures};
use crate::output::print;
use crate::output::table::{Table, TrackTable};
use crate::output::views::{Drawn, View};

/// The names of the files that were asked for.
#[derive(Default)]
pub struct Names {
    pub map: Option<OsString>,
    pub snapshots: Option<OsString>,
    pub mask: Option<OsString>,
    pub threshold: Option<OsString>,
    pub detections: Option<OsString>,
    pub tracks: Option<OsString>,
    pub plot: Option<OsString>,
    pub view: Option<View>,
    pub history: Option<OsString>,
    pub json_lines: Option<OsString>,
    /// A live run always lists its targets, and shows its table and its picture as it goes.
    pub is_live: bool,
}

impl Names {
    /// Refuses names that would replace an input, and no names at all.
    pub fn refuse_replacing(&self, inputs: &[impl AsRef<OsStr>]) -> Result<()> {
        let mut names: Vec<_> = self.all().cloned().collect();
        if names.is_empty() {
            let message = "no output is named: add -o, or another output such as --plot";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let description = self.map.as_ref().and_then(|map| description_paths(map.as_ref()).pop());
        names.extend(description.map(OsString::from));
        refuse_overwriting(inputs, &names)
    }

    /// What the job has to compute for these files.
    pub fn outputs(&self) -> Outputs {
        Outputs::default()
            .map(self.map.is_some())
            .snapshots(self.snapshots.is_some())
            .mask(self.mask.is_some())
            .threshold(self.threshold.is_some())
            .targets(self.detections.is_some() || self.is_live || self.view == Some(View::Above))
            .tracks(self.tracks.is_some())
            .db(self.plot.is_some())
    }

    pub fn all(&self) -> impl Iterator<Item = &OsString> {
        self.besides_plot().chain(&self.plot)
    }

    fn besides_plot(&self) -> impl Iterator<Item = &OsString> {
        let Self { map, snapshots, mask, threshold, detections, history, json_lines, .. } = self;
        let names =
            [map, snapshots, mask, threshold, detections, &self.tracks, history, json_lines];
        names.into_iter().flatten()
    }
}

/// The shape and the type of each array, for one frame.
pub struct ProductLayout<'a> {
    pub info: &'a MapInfo,
    /// `None` if only pictures are made.
    pub shapes: Option<Shapes>,
    /// The frames in each array, if they come all at once.
    pub frames: Option<usize>,
    pub map_element: ElementType,
    pub precision: Precision,
    pub pages: Pages,
    pub order: Order,
    pub limits: Option<Limits>,
    pub title: String,
    pub calendar: Calendar,
    /// Once it is true, a stream is no longer waited for.
    pub stop: Arc<AtomicBool>,
}

pub struct Products {
    info: MapInfo,
    title: String,
    has_pages: bool,
    /// The map, the snapshots, the mask and the thresholds.
    arrays: [Option<ArrayWriter>; 4],
    table: Option<Table>,
    tracks: Option<TrackTable>,
    log: Option<FrameLog>,
    pictures: Option<Pictures>,
    view: View,
    history: Option<History>,
    named: Vec<PathBuf>,
    failures: Failures,
}

impl Products {
    pub fn create(names: &Names, layout: ProductLayout<'_>) -> Result<Self> {
        let ProductLayout { info, frames, map_element, precision, pages, order, .. } = layout;
        let writer = |name: &Option<OsString>, element, shape: fn(&Shapes) -> &[usize]| {
            let create = |(name, shapes)| {
                let shape: Vec<_> = shape(shapes).iter().copied().chain(frames).collect();
                ArrayWriter::create(name, element, &shape, pages, order)
            };
            name.as_ref().zip(layout.shapes.as_ref()).map(create).transpose()
        };
        let scalar = if precision == Precision::Double { Scalar::F64 } else { Scalar::F32 };
        let mut arrays = [
            writer(&names.map, map_element, |shapes| &shapes.result)?,
            writer(&names.snapshots, ElementType::complex(scalar), |shapes| &shapes.snapshots)?,
            writer(&names.mask, ElementType::real(Scalar::Bool), |shapes| &shapes.cfar)?,
            writer(&names.threshold, ElementType::real(scalar), |shapes| &shapes.cfar)?,
        ];
        if let [Some(map), ..] = &mut arrays {
            info.store_with(map)?;
        }
        let has_pages = pages != Pages::Single || frames.is_some();
        let view = View::of(names.view, info)?;
        let count = match (names.is_live, has_pages || view.parts_channels(info)) {
            (true, _) => PictureCount::Latest,
            (_, true) => PictureCount::Many,
            (_, false) => PictureCount::One,
        };
        let pictures = names.plot.as_ref().map(|name| Pictures::create(name, count, layout.limits));
        let pictures = pictures.transpose()?;
        if let Some(pictures) = &pictures {
            names.besides_plot().try_for_each(|other| pictures.refuse_taking(other.as_ref()))?;
        }
        let history = names.history.as_ref().map(|name| History::create(name, info)).transpose()?;

        // These come last, since a named pipe waits for its reader.
        let appearing = if names.is_live { Appearing::AtOnce } else { Appearing::AtTheEnd };
        let lines = |name: &Option<OsString>, appearing| {
            name.as_ref().map(|name| LineWriter::create(name, appearing, &layout.stop)).transpose()
        };
        let table = lines(&names.detections, appearing)?.map(|lines| Table::new(lines, info));
        let tracks = lines(&names.tracks, appearing)?.map(TrackTable::new);
        let log = lines(&names.json_lines, Appearing::AtOnce)?;
        let log = log.map(|lines| FrameLog::new(lines, layout.calendar, tracks.is_some()));
        let products = Self {
            info: info.clone(),
            title: layout.title,
            has_pages,
            arrays,
            table,
            tracks,
            log,
            pictures,
            view,
            history,
            named: names.all().map(PathBuf::from).collect(),
            failures: match names.is_live {
                true => Failures::isolated(names.all(), &info.shape()),
                false => Failures::default(),
            },
        };
        let mut streams = products.lines().filter(|lines| lines.has_standard_output());
        if streams.any(|_| !print::give_up_standard_output()) {
            let message = "two outputs are standard output: give one of them a file";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        drop(streams);
        Ok(products)
    }

    fn lines(&self) -> impl Iterator<Item = &LineWriter> {
        (self.table.iter().map(|table| &table.lines))
            .chain(self.tracks.iter().map(|tracks| &tracks.lines))
            .chain(self.log.iter().map(|log| &log.lines))
    }

    /// Whether every output has failed, or is a stream that nobody reads any more.
    pub fn is_abandoned(&self) -> bool {
        let unread = self.lines().filter(|lines| lines.is_abandoned()).count();
        unread + self.failures.count() == self.named.len()
    }

    pub fn add(&mut self, frame: &Results) -> Result<()> {
        let Results { map, snapshots, mask, threshold, db, targets, report, .. } = frame;
        self.list(targets)?;
        self.history.iter_mut().for_each(|history| history.add_tracks(&frame.tracks));
        if let Some(table) = &mut self.tracks {
            self.failures.attempt(Output::Tracks, || table.add(&frame.tracks))?;
        }
        if let Some(log) = &mut self.log {
            self.failures.attempt(Output::Log, || log.add(frame, &self.info))?;
        }
        self.append([map, snapshots, mask, threshold])?;
        let is_skipped = report.skipped_frames == report.frames;
        let Some(maps) = db.as_ref().filter(|_| !is_skipped) else { return Ok(()) };
        let (first_frame, noise_db) = (frame.frame, report.noise_db);
        self.draw_all(&Drawn { maps, unit: Unit::Db, first_frame, targets, noise_db })
    }

    /// This comes first, since somebody may be waiting for the lines.
    fn list(&mut self, targets: &[Target]) -> Result<()> {
        self.history.iter_mut().for_each(|history| history.add(targets));
        let Some(table) = &mut self.table else { return Ok(()) };
        self.failures.attempt(Output::Table, || table.add(targets))
    }

    fn append(&mut self, arrays: [&Option<AnyArray>; 4]) -> Result<()> {
        for (index, (writer, array)) in self.arrays.iter_mut().zip(arrays).enumerate() {
            if let (Some(writer), Some(array)) = (writer, array) {
                self.failures.attempt(Output::Array(index), || writer.append(array))?;
            }
        }
        Ok(())
    }

    /// Draws each page of `maps`, the first of which is frame `first_frame`.
    pub fn draw(
        &mut self,
        maps: &AnyArray,
        unit: Unit,
        first_frame: u64,
        targets: &[Target],
    ) -> Result<()> {
        self.draw_all(&Drawn { maps, unit, first_frame, targets, noise_db: None })
    }

    fn draw_all(&mut self, drawn: &Drawn<'_>) -> Result<()> {
        let Self { pictures: Some(pictures), info, title, view, failures, .. } = self else {
            return Ok(());
        };
        let title = |frame| match (self.has_pages, info.time_s(frame)) {
            (false, _) => title.clone(),
            (true, None) => format!("{title}, frame {frame}"),
            (true, Some(seconds)) => format!("{title}, frame {frame} at {seconds:.2} s"),
        };
        failures.attempt(Output::Pictures, || view.draw(pictures, info, drawn, title))
    }

    /// Completes every file, and only then puts them in place. It returns their names.
    pub fn commit(mut self) -> Result<Vec<PathBuf>> {
        let mut failures = std::mem::take(&mut self.failures);
        if !failures.are_isolated() {
            let files = self.finish()?;
            let names = files.names();
            return files.commit().map(|()| names);
        }
        // The lines and the latest picture have appeared already, if they are files at all.
        let named = std::mem::take(&mut self.named);
        let mut names = failures.commit_each(self.finish_each())?;
        let earlier = named.into_iter().filter(|name| name.is_file());
        names.extend(earlier.filter(|name| !names.contains(name)).collect::<Vec<_>>());
        Ok(names)
    }

    /// Completes every file, for a run that has further outputs.
    pub fn finish(self) -> Result<OutputSet> {
        let mut files = OutputSet::default();
        for output in self.finish_each() {
            files.join(output?);
        }
        Ok(files)
    }

    /// Completes one output after another, as the iterator is advanced.
    fn finish_each(self) -> impl Iterator<Item = Result<OutputSet>> {
        let Self { arrays, table, tracks, history, pictures, title, .. } = self;
        (arrays.into_iter().flatten().map(ArrayWriter::finish))
            .chain(table.into_iter().map(|table| Ok(table.lines.finish())))
            .chain(tracks.into_iter().map(|tracks| Ok(tracks.lines.finish())))
            .chain(history.into_iter().map(move |history| history.finish(&title)))
            .chain(pictures.into_iter().map(Pictures::finish))
    }
}
