//! A fast estimate that knows dense text.
//!
//! Each character costs a fraction of a token, which depends on the character before it. The
//! costs in [`ascii`] and [`scripts`] were fitted to o200k counts, as `docs/meter.md` describes.

mod ascii;
mod han;
mod scripts;
mod tables;
#[cfg(test)]
mod tests;

use super::{Accuracy, Meter};
use crate::Tokens;
use tables::{COSTS, symbol};

/// Hundredths of a token.
type Cost = u16;

/// The bytes read at a time: one for each bit of a mask.
const BLOCK: usize = u64::BITS as usize;

/// A meter that needs no tokenizer.
///
/// It aims a little above the o200k count, and holds for hex, base64, digits, emoji and CJK,
/// where four characters a token reads far too low. A text never reads lower than its prefix.
#[derive(Debug, Clone, Copy, Default)]
pub struct Estimate;

impl Meter for Estimate {
    fn count(&self, text: &str) -> Tokens {
        let mut sum = Sum { before: b'\n', hundredths: 0 };
        let mut rest = text.as_bytes();
        while let Some(block) = rest.first_chunk() {
            sum.add_block(block);
            rest = &rest[BLOCK..];
        }
        for (at, &byte) in rest.iter().enumerate().filter(|&(_, &byte)| starts_character(byte)) {
            let ahead = |by| rest.get(at + by).copied().unwrap_or(0);
            sum.add(symbol(byte, ahead(1), ahead(2)));
        }
        sum.hundredths.div_ceil(100)
    }

    fn name(&self) -> &str {
        "estimate"
    }

    fn accuracy(&self) -> Accuracy {
        Accuracy::Close
    }
}

struct Sum {
    /// The last symbol added.
    before: u8,
    hundredths: Tokens,
}

impl Sum {
    #[inline]
    fn add(&mut self, symbol: u8) {
        self.hundredths += Tokens::from(COSTS[usize::from(symbol)][usize::from(self.before)]);
        self.before = symbol;
    }

    /// Adds the characters that start in a block, which comes with the two bytes after it.
    ///
    /// `str::chars` branches on each character's length, and mixed scripts make that unforeseeable.
    #[inline]
    fn add_block(&mut self, bytes: &[u8; BLOCK + 2]) {
        let block = &bytes[..BLOCK];
        if block.is_ascii() {
            // One load gives both halves of the index, and no step waits for the one before.
            let cost = |&pair| COSTS.as_flattened()[usize::from(u16::from_le_bytes(pair))];
            self.add(block[0]);
            self.hundredths += block.array_windows().map(cost).map(Tokens::from).sum::<Tokens>();
            self.before = block[BLOCK - 1];
            return;
        }
        let mut starts = character_starts(block);
        while starts != 0 {
            let at = starts.trailing_zeros() as usize;
            self.add(symbol(bytes[at], bytes[at + 1], bytes[at + 2]));
            starts &= starts - 1;
        }
    }
}

fn starts_character(byte: u8) -> bool {
    byte & 0xC0 != 0x80
}

/// A bit for each byte that starts a character, worked out eight bytes at a time.
#[inline]
fn character_starts(block: &[u8]) -> u64 {
    const LOW_BITS: u64 = 0x0101_0101_0101_0101;
    /// Multiplying by this gathers each byte's low bit into the top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    block.as_chunks().0.iter().rev().fold(0, |starts, &eight| {
        let eight = u64::from_le_bytes(eight);
        let flags = (!eight >> 7 | eight >> 6) & LOW_BITS;
        starts << 8 | flags.wrapping_mul(GATHER) >> 56
    })
}
