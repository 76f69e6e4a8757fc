//! Random numbers that depend only on a seed, in every release. A library's generator may change
//! between its versions.

use num_complex::Complex32;

/// The SplitMix64 generator.
pub struct Random(u64);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// An independent generator, so that one part of a scene can change and leave the others as
    /// they are.
    pub fn fork(&mut self) -> Self {
        Self(self.bits())
    }

    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    /// From 0 up to, but not including, 1.
    pub fn uniform(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Complex Gaussian noise of power 1, by Marsaglia's polar method.
    pub fn gaussian(&mut self) -> Complex32 {
        loop {
            let bits = self.bits();
            let point = Complex32::new(bits as i32 as f32, (bits >> 32) as i32 as f32)
                / (1u32 << 31) as f32;
            let square = point.norm_sqr();
            if square > 0.0 && square < 1.0 {
                return point * (-square.ln() / square).sqrt();
            }
        }
    }
}
