//! Draws maps in dB, as a PNG, numbered PNGs or an animated GIF.

mod axis;
mod canvas;
mod figure;
mod from_above;
mod history;
mod levels;
mod marks;
#[cfg(test)]
mod tests;

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use ambfunc::internal::{PNG_MARK, destination, refuse_foreign_file};
use ambfunc::io::output::{OutputSet, StagedFile};
use ambfunc::ndarray::ArrayView2;
use ambfunc::{Error, ErrorKind, Result};

pub use self::axis::{AxisUnit, PictureAxis};
use self::canvas::{Canvas, HEIGHT, WIDTH, palette};
pub use self::figure::{Figure, LevelScale};
pub use self::from_above::{Dot, FromAbove};
pub use self::history::History;
pub use self::levels::Limits;

/// The fewest digits of a picture's number.
const DIGITS: usize = 4;
/// How long an animation shows each frame, in hundredths of a second.
const FRAME_DELAY: u16 = 20;

/// How many maps will be drawn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PictureCount {
    One,
    /// For `map.png` they become `map-0000.png`, `map-0001.png` and so on.
    Many,
    /// Each takes the last one's place in `map.png` as soon as it is drawn. A GIF holds them all.
    Latest,
}

/// Pictures in the making. None but the latest of a live run appears before it is committed, and
/// dropping this removes them.
pub struct Pictures {
    path: PathBuf,
    sink: Sink,
    limits: Option<Limits>,
    drawn: usize,
}

enum Sink {
    Png(StagedFile),
    NumberedPngs(OutputSet),
    LatestPng,
    Gif(gif::Encoder<BufWriter<StagedFile>>),
}

impl Pictures {
    /// Finds out at once whether `path` can be written. Without `limits`, the first frame that has
    /// a finite level chooses them for all.
    pub fn create(
        path: impl AsRef<Path>,
        count: PictureCount,
        limits: Option<Limits>,
    ) -> Result<Self> {
        let path = path.as_ref();
        let ending = path.extension().unwrap_or_default().to_ascii_lowercase();
        if ending != "png" && ending != "gif" {
            let message =
                format!("{}: the name of a picture must end in .png or .gif", path.display());
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let sink = if ending == "gif" {
            Sink::Gif(start_animation(StagedFile::create(path)?).map_err(io::Error::other)?)
        } else if count == PictureCount::One {
            Sink::Png(StagedFile::create(path)?)
        } else if count == PictureCount::Latest {
            StagedFile::create(path)?;
            Sink::LatestPng
        } else {
            try_numbered_names(path)?;
            Sink::NumberedPngs(OutputSet::default())
        };
        Ok(Self { path: path.into(), sink, limits, drawn: 0 })
    }

    /// Refuses `other`, another output of the run, if one of the pictures could be that file.
    pub fn refuse_taking(&self, other: &Path) -> Result<()> {
        let Ok(taken) = destination(other) else { return Ok(()) };
        if matches!(self.sink, Sink::LatestPng) && destination(&self.path)? == taken {
            let message = "two outputs are this same file: give each its own";
            return Err(Error::new(ErrorKind::InvalidInput, message).about(other.display()));
        }
        if !matches!(self.sink, Sink::NumberedPngs(_)) {
            return Ok(());
        }
        let mut names = existing_numbered(&self.path);
        let namesake = self.path.with_file_name(taken.file_name().unwrap_or_default());
        if is_numbered(&self.path, &namesake) {
            names.push(namesake);
        }
        if names.iter().any(|name| destination(name).is_ok_and(|file| file == taken)) {
            let message = "two outputs are this same file, since the pictures are numbered: \
                           give each its own";
            return Err(Error::new(ErrorKind::InvalidInput, message).about(other.display()));
        }
        Ok(())
    }

    /// Adds a frame: levels in dB, with the lowest Doppler in row 0. One row or one column becomes
    /// a line.
    pub fn draw<T: Copy + Into<f64>>(&mut self, figure: &Figure, db: ArrayView2<T>) -> Result<()> {
        if db.is_empty() {
            let message = format!("{}: the map has no cells to draw", self.path.display());
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let canvas = figure.draw(db, &mut self.limits);
        self.add(canvas)
    }

    /// Adds a frame that shows the targets from above.
    pub fn draw_from_above(&mut self, ground: FromAbove, title: &str, dots: &[Dot]) -> Result<()> {
        self.add(ground.draw(title, dots, self.limits))
    }

    fn add(&mut self, canvas: Canvas) -> Result<()> {
        match &mut self.sink {
            Sink::Png(file) => {
                assert_eq!(self.drawn, 0, "one frame was announced");
                write_png(file, &canvas)?;
            }
            Sink::NumberedPngs(files) => {
                let mut file = StagedFile::create(numbered(&self.path, self.drawn, DIGITS))?;
                write_png(&mut file, &canvas)?;
                files.join(file.finish());
            }
            Sink::LatestPng => {
                let mut file = StagedFile::create(&self.path)?;
                write_png(&mut file, &canvas)?;
                file.finish().commit()?;
            }
            Sink::Gif(encoder) => {
                let mut frame = gif::Frame::from_indexed_pixels(
                    WIDTH as u16,
                    HEIGHT as u16,
                    canvas.pixels,
                    None,
                );
                frame.delay = FRAME_DELAY;
                encoder.write_frame(&frame).map_err(io::Error::other)?;
            }
        }
        self.drawn += 1;
        Ok(())
    }

    /// Completes the pictures. With no frame drawn there are none.
    pub fn finish(self) -> Result<OutputSet> {
        match self.sink {
            _ if self.drawn == 0 => Ok(OutputSet::default()),
            Sink::LatestPng => Ok(OutputSet::default()),
            Sink::Png(file) => Ok(file.finish()),
            Sink::Gif(encoder) => {
                let buffered = encoder.into_inner().map_err(io::Error::other)?;
                Ok(buffered.into_inner().map_err(io::IntoInnerError::into_error)?.finish())
            }
            Sink::NumberedPngs(mut files) => {
                // All have as many digits, so that they sort.
                let digits = (self.drawn - 1).to_string().len().max(DIGITS);
                files.rename(|frame| numbered(&self.path, frame, digits))?;
                Ok(files)
            }
        }
    }

    /// Puts the pictures in place as a run's only outputs, and returns their names.
    pub fn commit(self) -> Result<Vec<PathBuf>> {
        let files = self.finish()?;
        let names = files.names();
        files.commit()?;
        Ok(names)
    }
}

fn numbered(path: &Path, frame: usize, digits: usize) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!("-{frame:0digits$}."));
    name.push(path.extension().unwrap_or_default());
    path.with_file_name(name)
}

/// Whether `name` is one of the numbered forms of `path`.
fn is_numbered(path: &Path, name: &Path) -> bool {
    let stem = name.file_stem().unwrap_or_default().to_string_lossy();
    let Some((_, number)) = stem.rsplit_once('-') else { return false };
    let Ok(frame) = number.parse() else { return false };
    // Some disks ignore the case of letters.
    numbered(path, frame, number.len().max(DIGITS)).as_os_str().eq_ignore_ascii_case(name)
}

fn existing_numbered(path: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(path.with_file_name(".")).into_iter().flatten().flatten();
    let names = entries.map(|entry| path.with_file_name(entry.file_name()));
    names.filter(|name| is_numbered(path, name)).collect()
}

/// The number of frames may not be known yet, so every older file that one could replace is tried.
fn try_numbered_names(path: &Path) -> Result<()> {
    StagedFile::create(numbered(path, 0, DIGITS))?;
    existing_numbered(path).iter().try_for_each(|name| {
        StagedFile::create(name)?;
        refuse_foreign_file(name)
    })
}

fn start_animation(
    file: StagedFile,
) -> Result<gif::Encoder<BufWriter<StagedFile>>, gif::EncodingError> {
    let mut encoder =
        gif::Encoder::new(BufWriter::new(file), WIDTH as u16, HEIGHT as u16, &palette())?;
    encoder.set_repeat(gif::Repeat::Infinite)?;
    Ok(encoder)
}

fn write_png(file: impl Write, canvas: &Canvas) -> io::Result<()> {
    let mut encoder = png::Encoder::new(file, WIDTH as u32, HEIGHT as u32);
    encoder.set_color(png::ColorType::Indexed);
    encoder.set_palette(palette());
    encoder.set_filter(png::Filter::Up);
    encoder.add_text_chunk(PNG_MARK[0].into(), PNG_MARK[1].into())?;
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&canvas.pixels)?;
    Ok(writer.finish()?)
}
