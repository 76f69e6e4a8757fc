use std::io::BufReader;

use ambfunc::Window;
use ambfunc::ndarray::{Array2, ShapeBuilder, s};
use ambfunc::num_complex::Complex32;
use ambfunc::pipeline::{Outputs, Plan, Settings, Task};
use ambfunc::scene::{Echo, Scene};

use super::axis::Scale;
use super::figure::{XS, YS};
use std::fs::File;

use super::*;

/// The ends of viridis, and the marks.
const YELLOW: [u8; 3] = [253, 231, 37];
const PURPLE: [u8; 3] = [68, 1, 84];
const RED: [u8; 3] = [255, 48, 48];

fn figure(rows: usize) -> Figure<'static> {
    Figure {
        title: "<b>$écho_1$</b> 雷达\n",
        across: PictureAxis { quantity: "Range", unit: AxisUnit::Metres, first: 0.0, step: 146.4 },
        up: PictureAxis {
            quantity: "Doppler",
            unit: AxisUnit::Hertz,
            first: -((rows / 2) as f64),
            step: 1.0,
        },
        levels: LevelScale::Absolute,
        marks: &[],
    }
}

fn one_peak(shape: (usize, usize), cell: (usize, usize), db: f32) -> Array2<f32> {
    let mut map = Array2::zeros(shape.f());
    map[cell] = db;
    map
}

/// A decoded picture.
struct Image(Vec<[u8; 3]>);

impl Image {
    fn of(figure: &Figure, db: &Array2<f32>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut pictures =
            Pictures::create(folder.path().join("map.PNG"), PictureCount::One, None).unwrap();
        pictures.draw(figure, db.view()).unwrap();
        Self::open(&pictures.commit().unwrap()[0])
    }

    fn open(path: &Path) -> Self {
        let mut decoder = png::Decoder::new(BufReader::new(File::open(path).unwrap()));
        decoder.set_transformations(png::Transformations::EXPAND);
        let mut pixels = vec![[0; 3]; (WIDTH * HEIGHT) as usize];
        decoder.read_info().unwrap().next_frame(pixels.as_flattened_mut()).unwrap();
        Self(pixels)
    }

    fn at(&self, x: i32, y: i32) -> [u8; 3] {
        self.0[(y * WIDTH + x) as usize]
    }

    /// The pixels of this colour within the axes.
    fn find(&self, colour: [u8; 3]) -> Vec<(i32, i32)> {
        YS.flat_map(|y| XS.map(move |x| (x, y))).filter(|&(x, y)| self.at(x, y) == colour).collect()
    }

    /// Their mean position, in pixels from the bottom left corner of the axes.
    fn centre_of(&self, colour: [u8; 3]) -> (f64, f64) {
        let pixels = self.find(colour);
        let mean = |part: fn(&(i32, i32)) -> i32| {
            f64::from(pixels.iter().map(part).sum::<i32>()) / pixels.len() as f64
        };
        (
            mean(|pixel| pixel.0) + 0.5 - f64::from(XS.start),
            f64::from(YS.end) - mean(|pixel| pixel.1) - 0.5,
        )
    }
}

#[test]
fn a_peak_of_one_cell_lands_in_its_place_at_any_size() {
    for (rows, columns) in [(2, 2), (15, 7), (1024, 256), (3001, 2000)] {
        for (row, column) in [(0, 0), (rows - 1, columns - 1), (rows * 2 / 3, columns / 5)] {
            let image = Image::of(&figure(rows), &one_peak((rows, columns), (row, column), 20.0));
            let (x, y) = image.centre_of(YELLOW);
            let want_x = (column as f64 + 0.5) / columns as f64 * XS.len() as f64;
            let want_y = (row as f64 + 0.5) / rows as f64 * YS.len() as f64;
            assert!(
                (x - want_x).abs() <= 2.0 && (y - want_y).abs() <= 2.0,
                "{rows}×{columns}: {x}, {y}"
            );
            assert!(image.find(YELLOW).len() >= 9);
        }
    }
}

#[test]
fn a_peak_at_zero_range_and_doppler_lies_on_both_zero_ticks() {
    for rows in [64, 65, 1024] {
        let image = Image::of(&figure(rows), &one_peak((rows, 100), (rows / 2, 0), 20.0));
        let x = XS.clone().find(|&x| image.at(x, YS.end + 3) == [0; 3]).unwrap();
        let ticks: Vec<_> = YS.filter(|&y| image.at(XS.start - 3, y) == [0; 3]).collect();
        assert_eq!(image.at(x, ticks[ticks.len() / 2]), YELLOW, "{rows} rows");
    }
}

#[test]
fn a_weak_echo_shows_beside_the_direct_signal() {
    let mut map = one_peak((128, 128), (64, 0), 70.0);
    map[[100, 90]] = 15.0;
    let limits = Limits::for_map(&map.mapv(f64::from)).unwrap();
    assert_eq!(limits, Limits { low: 0.0, high: 30.0 });
}

#[test]
fn a_mark_surrounds_its_cell_and_leaves_it_visible() {
    let marked = Figure { marks: &[(40, 30), (64, 0)], ..figure(64) };
    let image = Image::of(&marked, &one_peak((64, 128), (40, 30), 20.0));
    let mark = image.centre_of(RED);
    let peak = image.centre_of(YELLOW);
    assert!((mark.0 - peak.0).abs() <= 1.0 && (mark.1 - peak.1).abs() <= 1.0, "{mark:?} {peak:?}");
}

#[test]
fn marks_cover_no_pixel_of_wide_or_crowded_echoes() {
    let mut map = Array2::zeros((340, 512));
    map.slice_mut(s![100..104, 200..260]).fill(20.0);
    let crowd = [(250, 100), (250, 105), (255, 103), (246, 108)];
    crowd.iter().for_each(|&cell| map[cell] = 20.0);
    let marks = [&crowd[..], &[(101, 230)]].concat();
    let marked = Image::of(&Figure { marks: &marks, ..figure(340) }, &map);
    assert_eq!(marked.find(YELLOW), Image::of(&figure(340), &map).find(YELLOW));
    // The wide echo is 90 pixels across, and its box goes right around it.
    let low_down = marked.find(RED).into_iter().filter(|&(_, y)| y > YS.end - 200);
    assert!(low_down.count() > 2 * 90);
}

#[test]
fn levels_over_the_noise_have_fixed_limits() {
    let over_noise = Figure { levels: LevelScale::OverNoise, ..figure(8) };
    let has_yellow =
        |db| !Image::of(&over_noise, &one_peak((8, 8), (2, 3), db)).find(YELLOW).is_empty();
    assert_eq!([25.0, 30.0].map(has_yellow), [false, true]);
}

#[test]
fn the_latest_picture_is_whole_and_in_place_after_each_frame() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("latest.png");
    let mut pictures = Pictures::create(&path, PictureCount::Latest, None).unwrap();
    assert!(!path.exists() && pictures.refuse_taking(&path).is_err());
    for column in [1, 6] {
        let map = one_peak((8, 8), (2, column), 20.0);
        pictures.draw(&figure(8), map.view()).unwrap();
        assert!(Image::open(&path).0 == Image::of(&figure(8), &map).0);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
    drop(pictures);
    assert!(path.exists());
}

#[test]
fn a_history_puts_each_detection_at_its_place_in_the_colour_of_its_time() {
    let settings = Settings::default().nblock(65).block_len(64).ncell(32).window(Window::Hann);
    let settings = settings.nfft(64).sample_rate(4096.0);
    let outputs = Outputs::default().targets(true);
    let example = vec![Complex32::ONE; 65 * 64];
    let mut plan = Plan::new(Task::Caf, &settings, outputs, &[(&example).into(); 2]).unwrap();
    let mut scene = Scene::default();
    (scene.samples, scene.sample_rate) = (65 * 64, 4096.0);
    (scene.direct_db, scene.clutter_db) = (None, None);

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("history.png");
    assert!(History::create(path.with_extension("gif"), plan.info().unwrap()).is_err());
    let mut history = History::create(&path, plan.info().unwrap()).unwrap();
    let echoes = [(8, -16.0, PURPLE), (24, 10.0, YELLOW)];
    for (second, (lag, hertz, _)) in echoes.into_iter().enumerate() {
        scene.targets = vec![Echo::new(lag, hertz, 0.0)];
        let (reference, surveillance) = scene.signals().unwrap();
        let mut targets = plan.run(&[(&reference).into(), (&surveillance).into()]).unwrap().targets;
        targets.iter_mut().for_each(|target| target.time_s = Some(second as f64));
        history.add(&targets);
    }
    let files = history.finish("Tracks").unwrap();
    assert!(!path.exists());
    files.commit().unwrap();
    for (lag, hertz, colour) in echoes {
        let (x, y) = Image::open(&path).centre_of(colour);
        // The map has 32 lags, and 64 bins of 1 Hz from -32 on.
        let want_x = (f64::from(lag) + 0.5) / 32.0 * XS.len() as f64;
        let want_y = (hertz + 32.5) / 64.0 * YS.len() as f64;
        assert!((x - want_x).abs() <= 2.0 && (y - want_y).abs() <= 2.0, "{x}, {y}");
    }
}

#[test]
fn one_row_or_column_is_a_line_whose_top_is_the_peak() {
    for (shape, cell) in [((1, 5000), (0, 1250)), ((50, 1), (12, 0))] {
        let image = Image::of(&figure(shape.0), &one_peak(shape, cell, 20.0));
        let is_coloured = |[red, _, blue]: [u8; 3]| red != blue;
        let top = YS
            .flat_map(|y| XS.map(move |x| (x, y)))
            .find(|&(x, y)| is_coloured(image.at(x, y)))
            .unwrap();
        assert!(
            (top.0 - XS.start - XS.len() as i32 / 4).abs() <= 2 && top.1 < YS.start + 30,
            "{top:?}"
        );
    }
}

#[test]
fn maps_with_nothing_to_scale_by_are_drawn_flat() {
    let grey = [213; 3];
    for (level, colour) in
        [(f32::NEG_INFINITY, PURPLE), (f32::INFINITY, YELLOW), (f32::NAN, grey), (0.0, YELLOW)]
    {
        for shape in [(1, 1), (4, 3)] {
            let image = Image::of(&figure(shape.0), &Array2::from_elem(shape, level));
            assert_eq!(image.find(colour).len(), XS.len() * YS.len(), "{level}");
        }
        assert_eq!(
            Image::of(&figure(1), &Array2::from_elem((1, 9), level)).at(XS.start - 1, YS.start),
            [0; 3]
        );
    }
}

#[test]
fn ticks_are_round_numbers_in_a_unit_that_suits() {
    let texts = |unit, ends| {
        let scale = Scale::new("Q", unit, ends);
        scale.ticks.iter().fold(scale.label, |line, (_, text)| line + " " + text)
    };
    assert_eq!(texts(AxisUnit::Metres, [-73.0, 37e3]), "Q (km) 0 5 10 15 20 25 30 35");
    assert_eq!(texts(AxisUnit::Seconds, [-6.3e-5, 6.3e-5]), "Q (µs) −60 −40 −20 0 20 40 60");
    assert_eq!(texts(AxisUnit::Hertz, [-0.25, 0.25]).split(' ').nth(7), Some("0.00"));
    assert_eq!(texts(AxisUnit::Lags, [-0.5, 2.5]), "Q (lags) 0 1 2");
    for ends in [[1.0, 1.0], [0.0, f64::INFINITY], [f64::NAN, 1.0]] {
        assert!(Scale::new("Q", AxisUnit::Hertz, ends).ticks.is_empty());
    }
}

#[test]
fn limits_are_two_rising_numbers() {
    assert_eq!("-60, 0".parse(), Ok(Limits { low: -60.0, high: 0.0 }));
    assert!(
        ["0,-60", "5,5", "-inf,0", "nan,1", "3"].iter().all(|text| text.parse::<Limits>().is_err())
    );
}

#[test]
fn numbered_frames_share_limits_and_appear_only_when_committed() {
    let folder = tempfile::tempdir().unwrap();
    let entries = || fs::read_dir(folder.path()).unwrap().count();
    let draw_three = || {
        let mut pictures =
            Pictures::create(folder.path().join("map.png"), PictureCount::Many, None).unwrap();
        pictures.draw(&figure(8), Array2::from_elem((8, 8), f32::NEG_INFINITY).view()).unwrap();
        for db in [20.0, 10.0] {
            pictures.draw(&figure(8), one_peak((8, 8), (2, 3), db).view()).unwrap();
        }
        pictures
    };
    drop(draw_three());
    assert_eq!(entries(), 0);

    let pictures = draw_three();
    assert!(!folder.path().join("map-0000.png").exists());
    let names = pictures.commit().unwrap();
    assert_eq!((entries(), &names[2]), (3, &folder.path().join("map-0002.png")));
    let has_yellow = |name: &PathBuf| !Image::open(name).find(YELLOW).is_empty();
    assert_eq!(names.iter().map(has_yellow).collect::<Vec<_>>(), [false, true, false]);
}

#[test]
fn a_gif_holds_every_frame() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("maps.gif");
    let maps = [0, 1, 2].map(|column| one_peak((8, 8), (2, column), 20.0));
    let mut pictures = Pictures::create(&path, PictureCount::Many, None).unwrap();
    maps.iter().for_each(|map| pictures.draw(&figure(8), map.view()).unwrap());
    assert!(!path.exists());
    pictures.commit().unwrap();

    let mut decoder = gif::Decoder::new(File::open(path).unwrap()).unwrap();
    let colours = decoder.global_palette().unwrap().as_chunks::<3>().0.to_vec();
    for map in &maps {
        let indices = decoder.read_next_frame().unwrap().unwrap().buffer.iter();
        assert!(indices.map(|&index| colours[usize::from(index)]).eq(Image::of(&figure(8), map).0));
    }
    assert!(decoder.read_next_frame().unwrap().is_none());
}

mod antennas;
