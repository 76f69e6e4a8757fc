//! The pictures of an antenna array's results.

use ambfunc::ndarray::Array3;
use ambfunc::pipeline::{Plan, Task};
use ambfunc::{Antennas, Device};

use super::*;
use crate::output::map_picture;

fn drawn_by(draw: impl FnOnce(&mut Pictures) -> Result<()>) -> Image {
    let folder = tempfile::tempdir().unwrap();
    let mut pictures =
        Pictures::create(folder.path().join("one.png"), PictureCount::One, None).unwrap();
    draw(&mut pictures).unwrap();
    Image::open(&pictures.commit().unwrap()[0])
}

#[test]
fn from_above_a_metre_is_as_long_across_as_up() {
    for sees_behind in [false, true] {
        let ground = FromAbove { reach_m: 50.0, sees_behind };
        let dots = [(-10.0, 30.0, 99.0), (0.0, 1e3, 99.0), (30.0, 10.0, 0.0)];
        let dots = dots.map(|(x_m, y_m, snr_db)| Dot { x_m, y_m, snr_db });
        let image = drawn_by(|pictures| pictures.draw_from_above(ground, "", &dots));
        let [radar, strong, weak] = [RED, YELLOW, PURPLE].map(|colour| image.centre_of(colour));
        let metre = (strong.1 - radar.1) / 30.0;
        assert!(metre > 4.5);
        for (got, want) in
            [(strong.0 - radar.0, -10.0), (weak.0 - radar.0, 30.0), (weak.1 - radar.1, 10.0)]
        {
            assert!((got - want * metre).abs() < 2.0, "{got} for {want} m");
        }
    }
}

#[test]
fn an_echo_lies_at_its_range_and_bearing() {
    let echo = Array2::<Complex32>::zeros((32, 8));
    let (task, settings) = (Task::RangeDoppler { replica: None }, Settings::default());
    let plan = Plan::on(&Device::cpu(), task, &settings, Outputs::default(), &[(&echo).into()]);
    let plan = plan.unwrap();
    // Page 48 of 64 has the sine 0.5.
    let sines = Antennas::line(8).sines(64).unwrap();
    let mut db = Array3::zeros((32, 8, 64));
    db[(20, 5, 48)] = 20.0;
    let image = drawn_by(|pictures| {
        let (info, marks) = (plan.info().unwrap(), [((20, 5), 30.0)].into_iter());
        map_picture::draw_range_angle(pictures, info, "", db.view(), Some(&sines), None, marks)
    });
    for (x, y) in [YELLOW, RED].map(|colour| image.centre_of(colour)) {
        assert!((x / XS.len() as f64 * 32.0 - 20.5).abs() < 0.1, "{x}");
        assert!((y / YS.len() as f64 * 181.0 - 90.5 - 30.0).abs() < 1.0, "{y}");
    }
}
