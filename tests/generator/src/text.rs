//! Appends to JSON text. `write!` would be several times slower.

use fastrand::Rng;

/// Appends each of its arguments to a `Vec<u8>`.
macro_rules! put {
    ($out:expr, $($part:expr),+) => {{ $($crate::text::Put::put($part, $out);)+ }};
}
pub(crate) use put;

pub trait Put {
    fn put(self, out: &mut Vec<u8>);
}

impl Put for &str {
    #[inline]
    fn put(self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.as_bytes());
    }
}

impl Put for &[u8] {
    #[inline]
    fn put(self, out: &mut Vec<u8>) {
        out.extend_from_slice(self);
    }
}

impl Put for u64 {
    fn put(self, out: &mut Vec<u8>) {
        itoa::Buffer::new().format(self).put(out);
    }
}

/// A number below 100, with a leading zero.
pub struct TwoDigits(pub u8);

impl Put for TwoDigits {
    fn put(self, out: &mut Vec<u8>) {
        out.extend_from_slice(&[b'0' + self.0 / 10, b'0' + self.0 % 10]);
    }
}

/// A comma, unless an object or a list has just begun.
pub struct Comma;

impl Put for Comma {
    fn put(self, out: &mut Vec<u8>) {
        if !matches!(out.last(), Some(b'{' | b'[')) {
            out.push(b',');
        }
    }
}

fn random_hex<const DIGITS: usize>(alphabet: &[u8; 16], rng: &mut Rng) -> [u8; DIGITS] {
    let mut digits = [0; DIGITS];
    for group in digits.chunks_mut(16) {
        let bits = rng.u64(..);
        for (place, digit) in group.iter_mut().enumerate() {
            *digit = alphabet[(bits >> (4 * place)) as usize & 15];
        }
    }
    digits
}

/// What looks like a SHA-1. The same seed gives the same one.
pub struct Hash(pub u64);

impl Put for Hash {
    fn put(self, out: &mut Vec<u8>) {
        out.extend_from_slice(&random_hex::<40>(b"0123456789abcdef", &mut Rng::with_seed(!self.0)));
    }
}

/// A random UUID, in upper case as bots write them.
pub struct Uuid<'a>(pub &'a mut Rng);

impl Put for Uuid<'_> {
    fn put(self, out: &mut Vec<u8>) {
        let mut uuid = random_hex::<36>(b"0123456789ABCDEF", self.0);
        for dash in [8, 13, 18, 23] {
            uuid[dash] = b'-';
        }
        (uuid[14], uuid[19]) = (b'4', b"89AB"[self.0.usize(..4)]);
        out.extend_from_slice(&uuid);
    }
}
