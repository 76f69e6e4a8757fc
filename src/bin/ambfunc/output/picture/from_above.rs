//! One frame's targets seen from above, with the radar at the origin and broadside up.

use std::f64::consts::TAU;

use super::axis::{AxisUnit, Scale};
use super::canvas::{Canvas, Colour};
use super::figure::{XS, YS, axes, colour_bar, title, x_of, y_of};
use super::levels::Limits;

/// The pixels from a dot's middle to its edge.
const RADIUS: i32 = 4;
/// The colours span the SNR of usual detections.
const SNR_LIMITS: Limits = Limits { low: 10.0, high: 40.0 };

/// The ground that is shown. It is the same for every frame, so that an animation holds still.
#[derive(Clone, Copy, Debug)]
pub struct FromAbove {
    /// The distance of the farthest target that there can be.
    pub reach_m: f64,
    /// Whether targets can lie behind the array.
    pub sees_behind: bool,
}

/// A target in the picture.
#[derive(Clone, Copy, Debug)]
pub struct Dot {
    pub x_m: f64,
    pub y_m: f64,
    pub snr_db: f64,
}

impl FromAbove {
    /// Stronger dots cover weaker ones. The `limits` are those of the SNR.
    pub(super) fn draw(&self, heading: &str, dots: &[Dot], limits: Option<Limits>) -> Canvas {
        let limits = limits.unwrap_or(SNR_LIMITS);
        let [xs, ys] = self.edges();
        let pixel = |x_m: f64, y_m: f64| {
            let [x, y] = [(x_m, xs), (y_m, ys)].map(|(at, [low, high])| (at - low) / (high - low));
            [x, y].iter().all(|along| (0.0..=1.0).contains(along)).then(|| (x_of(x), y_of(y)))
        };
        let mut canvas = Canvas::new();
        // Both ends of the scale show on grey.
        canvas.fill(XS, YS, Colour::FAINT);
        let points_of_a_ring = 4 * XS.len();
        for (ring, point) in (1..=4).flat_map(|ring| (0..points_of_a_ring).map(move |n| (ring, n)))
        {
            let (sin, cos) = (TAU * point as f64 / points_of_a_ring as f64).sin_cos();
            let radius = self.reach_m * f64::from(ring) / 4.0;
            if let Some((x, y)) = pixel(radius * sin, radius * cos) {
                canvas.fill(x..x + 1, y..y + 1, Colour::PAPER);
            }
        }
        if let Some((x, y)) = pixel(0.0, 0.0) {
            canvas.fill(x - RADIUS..x + RADIUS + 1, y..y + 1, Colour::MARK);
            canvas.fill(x..x + 1, y - RADIUS..y + RADIUS + 1, Colour::MARK);
        }

        let mut dots = dots.to_vec();
        dots.sort_by(|a, b| a.snr_db.total_cmp(&b.snr_db));
        for dot in dots {
            let Some((x, y)) = pixel(dot.x_m, dot.y_m) else { continue };
            let [xs, ys] = [x, y].map(|middle| middle - RADIUS..middle + RADIUS + 1);
            canvas.fill(xs.clone(), ys.clone(), Colour::shade(limits.fraction(dot.snr_db)));
            canvas.surround(xs, ys, 1, Colour::INK);
        }
        let across = Scale::new("x, along the array", AxisUnit::Metres, xs);
        axes(&mut canvas, &across, &Scale::new("y, towards broadside", AxisUnit::Metres, ys));
        colour_bar(
            &mut canvas,
            &Scale::new("SNR (dB)", AxisUnit::Plain, [limits.low, limits.high]),
        );
        title(&mut canvas, heading);
        canvas
    }

    /// The metres at the edges of x and of y. A metre is equally long on both axes.
    fn edges(&self) -> [[f64; 2]; 2] {
        let (reach, aspect) = (1.04 * self.reach_m, XS.len() as f64 / YS.len() as f64);
        if self.sees_behind {
            [[-reach * aspect, reach * aspect], [-reach, reach]]
        } else {
            let behind = reach - self.reach_m;
            [[-reach, reach], [-behind, 2.0 * reach / aspect - behind]]
        }
    }
}
