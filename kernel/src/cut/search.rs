//! Finds how much text fits an allowance, in few counts.

use crate::Tokens;
use crate::budget::scale;

/// The attempt that keeps the most while its size stays within `allowance`, give or take 1%.
/// If even keeping nothing is too large, that attempt is returned.
///
/// `whole` is the size of keeping `most`. It only guides the first guess.
pub(crate) fn largest_within<T>(
    allowance: Tokens,
    (most, whole): (u64, Tokens),
    mut attempt: impl FnMut(u64) -> (T, Tokens),
) -> T {
    let (mut best, least) = attempt(0);
    let slack = allowance / 100 + 2;
    let aim = allowance.saturating_sub(slack / 2);
    let (mut fits, mut over) = ((0, least), (most + 1, whole.max(allowance + 1)));
    let mut round = 0;
    while fits.1 + slack < allowance && fits.0 + 1 < over.0 {
        let span = over.0 - fits.0;
        // Interpolation is nearly always right. Halving bounds the cost on uneven text.
        let step = if round < 3 { scale(span, aim - fits.1, over.1 - fits.1) } else { span / 2 };
        let keep = fits.0 + step.clamp(1, span - 1);
        let (candidate, size) = attempt(keep);
        if size <= allowance {
            (best, fits) = (candidate, (keep, size));
        } else {
            over = (keep, size);
        }
        round += 1;
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn even_text_takes_two_counts() {
        let mut counts = 0;
        let keep = largest_within(1_000, (100_000, 50_000), |keep| {
            counts += 1;
            (keep, keep / 2)
        });
        assert_eq!(counts, 2);
        assert!((1_976..=2_001).contains(&keep), "{keep}");
    }

    #[test]
    fn uneven_text_takes_logarithmically_many() {
        let mut counts = 0;
        let keep = largest_within(1_000, (1_000_000, 1_000_000), |keep| {
            counts += 1;
            (keep, if keep < 900_000 { 1 } else { 1_000_000 })
        });
        assert_eq!(keep, 899_999);
        assert!(counts <= 25, "{counts}");
    }
}
