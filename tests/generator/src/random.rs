//! Random choices that depend only on a seed.

use fastrand::Rng;

/// A hash of two numbers, to make one seed from another.
pub fn mix(seed: u64, value: u64) -> u64 {
    let mut bits = seed.rotate_left(23) ^ value.wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    bits ^ (bits >> 31)
}

pub fn rng_for(seed: u64, value: u64) -> Rng {
    Rng::with_seed(mix(seed, value))
}

pub trait Draws {
    fn chance(&mut self, probability: f64) -> bool;
    /// A whole number with this mean.
    fn round(&mut self, mean: f64) -> usize;
    /// A factor with a mean of about 1, and a long tail.
    fn long_tail(&mut self) -> f64;
    /// A number below `end`, with about as many draws in each order of magnitude.
    fn skewed(&mut self, end: u64) -> u64;
}

impl Draws for Rng {
    fn chance(&mut self, probability: f64) -> bool {
        self.f64() < probability
    }

    fn round(&mut self, mean: f64) -> usize {
        (mean + self.f64()) as usize
    }

    fn long_tail(&mut self) -> f64 {
        (0.6 * self.f64().powf(-0.4)).min(200.0)
    }

    fn skewed(&mut self, end: u64) -> u64 {
        let halvings = self.u32(..=end.ilog2());
        self.u64(..end >> halvings)
    }
}

/// Zipf's distribution over `0..len`, as a table, because a draw must be quick.
pub struct Zipf {
    table: Vec<u16>,
    len: usize,
}

impl Zipf {
    pub fn new(len: usize, exponent: f64) -> Self {
        let weight = |index: usize| ((index + 1) as f64).powf(-exponent);
        let scale = 50_000.0 / (0..len).map(weight).sum::<f64>();
        let copies = |index| std::iter::repeat_n(index as u16, (weight(index) * scale).ceil() as usize);
        Self { table: (0..len).flat_map(copies).collect(), len }
    }

    pub fn draw(&self, rng: &mut Rng) -> usize {
        self.table[rng.usize(..self.table.len())].into()
    }

    pub fn without_repeats(&self) -> Distinct<'_> {
        Distinct { zipf: self, taken: vec![false; self.len] }
    }
}

/// Draws for the keys of one JSON object, which must differ.
pub struct Distinct<'a> {
    zipf: &'a Zipf,
    taken: Vec<bool>,
}

impl Distinct<'_> {
    /// None once every index is taken.
    pub fn draw(&mut self, rng: &mut Rng) -> Option<usize> {
        let wanted = self.zipf.draw(rng);
        let index = (wanted..self.taken.len()).chain(0..wanted).find(|&index| !self.taken[index])?;
        self.taken[index] = true;
        Some(index)
    }
}
