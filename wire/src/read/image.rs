//! The size of an image in a request.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};
use overbrim_kernel::Image;

/// Taken for an image that is only linked to, or whose header cannot be read.
const ASSUMED_SIDE: u32 = 1024;

/// The kernel weighs a square of this side at the price of low detail.
const LOW_DETAIL_SIDE: u32 = 252;

/// Enough base64 to get past a photograph's metadata. A multiple of four, so it decodes alone.
const HEADER_CHARS: usize = 256 * 1024;

/// Measures `source`: base64, a `data:` URL or a link.
pub fn measure(source: &str) -> Image {
    let (width, height) = sides(source).unwrap_or((ASSUMED_SIDE, ASSUMED_SIDE));
    Image::new(width, height, source.len().try_into().unwrap_or(u32::MAX))
}

/// Whether `text` is an image's pixels, as base64 or a `data:` URL.
pub fn is_pixels(text: &str) -> bool {
    sides(text).is_some()
}

/// The same for an image that the provider is asked to scale down to its least price.
pub fn low_detail(source: &str) -> Image {
    let image = measure(source);
    Image::new(image.width.min(LOW_DETAIL_SIDE), image.height.min(LOW_DETAIL_SIDE), image.bytes)
}

/// The sides of `image`, scaled down until neither the longer nor the shorter is over its limit.
pub fn scaled(image: &Image, longer: u64, shorter: u64) -> (u64, u64) {
    let (width, height) = (u64::from(image.width), u64::from(image.height));
    let fit = |(long, short): (u64, u64), side: u64, limit: u64| match side > limit {
        true => (long * limit / side, (short * limit / side).max(1)),
        false => (long, short),
    };
    let sides = fit((width.max(height), width.min(height)), width.max(height), longer);
    fit(sides, sides.1, shorter)
}

/// How many squares of `side` cover an image.
pub fn tiles((width, height): (u64, u64), side: u64) -> u64 {
    width.div_ceil(side) * height.div_ceil(side)
}

fn sides(source: &str) -> Option<(u32, u32)> {
    let data = source.strip_prefix("data:").and_then(|url| url.split_once(','));
    let base64 = data.map_or(source, |(_, data)| data).as_bytes();
    let header = &base64[..base64.len().min(HEADER_CHARS)];
    // Google's clients write the alphabet for URLs.
    let header = BASE64_STANDARD.decode(header).or_else(|_| BASE64_URL_SAFE.decode(header)).ok()?;
    let size = imagesize::blob_size(&header).ok()?;
    // A side of zero, or past what JPEG can state, is a damaged header.
    let side = |pixels| u16::try_from(pixels).ok().filter(|&side| side > 0).map(u32::from);
    side(size.width).zip(side(size.height))
}
