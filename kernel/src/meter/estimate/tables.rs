//! Turns the rules into look-up tables, at compile time.
//!
//! A symbol is an ASCII character, or 128 plus the position of a script.

use super::Cost;
use super::ascii::{
    AFTER, CAPITALS, COMMON_PAIR, FOLLOWERS, OCCASIONAL_PAIR, RARE_PAIR, REPEATED, USUAL,
};
use super::scripts::{Members, SCRIPTS};

const FIRST_SCRIPT: usize = 128;

/// A `for` loop over a slice, which a constant function may not have.
macro_rules! each {
    ($item:pat in $slice:expr => $body:expr) => {{
        let mut rest: &[_] = $slice;
        while let [first, tail @ ..] = rest {
            let $item = first;
            $body;
            rest = tail;
        }
    }};
}

/// The symbol of the character that starts with these bytes. Any past its end are ignored.
#[inline]
pub(super) fn symbol(first: u8, second: u8, third: u8) -> u8 {
    let (start, spare_bits) = LEADS[usize::from(first)];
    let bits = u32::from(second & 0x3F) << 6 | u32::from(third & 0x3F);
    SYMBOLS[(start + (bits >> spare_bits)) as usize]
}

/// Where a code point is in `SYMBOLS`. Those of four bytes share an entry for each 64.
const fn slot(code: u32) -> usize {
    (if code < 0x10000 { code } else { 0x10000 + (code >> 6) }) as usize
}

/// For each first byte: its first slot, and how many of the next two bytes' twelve bits belong to
/// other characters.
static LEADS: [(u32, u32); 256] = {
    let mut leads = [(0, 12); 256];
    let mut byte = 0;
    while byte <= 0xF4 {
        leads[byte as usize] = match byte {
            ..0xC0 => (byte, 12),
            0xC0..0xE0 => ((byte & 0x1F) << 6, 6),
            0xE0..0xF0 => ((byte & 0xF) << 12, 0),
            _ => (0x10000 + ((byte & 0x7) << 12), 0),
        };
        byte += 1;
    }
    leads
};

const SLOTS: usize = slot(char::MAX as u32) + 1;

static SYMBOLS: [u8; SLOTS] = {
    let mut symbols = [0; SLOTS];
    let mut symbol = 0;
    while (symbol as usize) < FIRST_SCRIPT {
        symbols[symbol as usize] = symbol;
        symbol += 1;
    }
    each!(script in SCRIPTS => {
        enrol(&mut symbols, &script.members, symbol);
        symbol += 1;
    });
    symbols
};

const fn enrol(symbols: &mut [u8], members: &Members, symbol: u8) {
    match members {
        Members::Ranges(ranges) => each!(&(first, last) in ranges => {
            let (mut at, end) = (slot(first), slot(last));
            while at <= end {
                symbols[at] = symbol;
                at += 1;
            }
        }),
        Members::Listed(text) => each!(&[high, middle, low] in text.as_bytes().as_chunks().0 => {
            let code = (high as usize & 0xF) << 12 | (middle as usize & 0x3F) << 6;
            symbols[code | low as usize & 0x3F] = symbol;
        }),
    }
}

/// The cost of a symbol, indexed last by the symbol before it, as a little-endian pair would be.
pub(super) static COSTS: [[Cost; 256]; 256] = {
    let (rows, mut columns, mut at) = (costs_after(), [[0; 256]; 256], 0);
    while at < 256 * 256 {
        columns[at % 256][at / 256] = rows[at / 256][at % 256];
        at += 1;
    }
    columns
};

/// For each symbol, the cost of each symbol after it.
const fn costs_after() -> [[Cost; 256]; 256] {
    let mut usual = [100; 256];
    each!(&(set, cost) in USUAL => fill(&mut usual, set, cost));
    let mut symbol = FIRST_SCRIPT;
    each!(script in SCRIPTS => {
        usual[symbol] = script.first;
        symbol += 1;
    });

    let mut costs = [usual; 256];
    let mut symbol = FIRST_SCRIPT;
    each!(script in SCRIPTS => {
        costs[symbol][symbol] = script.next;
        symbol += 1;
    });
    each!(&(before, set, cost) in AFTER => {
        each!(&before in before => fill(&mut costs[before as usize], set, cost))
    });
    each!(&(letter, common, occasional) in FOLLOWERS => {
        each!(&(next, ..) in FOLLOWERS => pair(&mut costs, letter, next, RARE_PAIR));
        each!(&next in occasional => pair(&mut costs, letter, next, OCCASIONAL_PAIR));
        each!(&next in common => pair(&mut costs, letter, next, COMMON_PAIR));
    });
    each!(&(set, cost) in REPEATED => each!(&c in set => costs[c as usize][c as usize] = cost));
    costs
}

const fn fill(row: &mut [Cost; 256], set: &[u8], cost: Cost) {
    each!(&symbol in set => row[symbol as usize] = cost);
}

/// Sets the cost of a pair of letters as in "ab", "Ab" and "AB".
const fn pair(costs: &mut [[Cost; 256]; 256], first: u8, second: u8, cost: Cost) {
    let capital = first.to_ascii_uppercase() as usize;
    costs[first as usize][second as usize] = cost;
    costs[capital][second as usize] = cost;
    costs[capital][second.to_ascii_uppercase() as usize] = cost + CAPITALS;
}
