//! A simulated image has no pixels. It travels as the header of a PNG file, from which meters read
//! its width and height, with its size in the place of the checksum.

use base64::prelude::{BASE64_STANDARD, Engine};
use overbrim_kernel::Image;
use serde_json::Value;

pub const MEDIA_TYPE: &str = "image/png";
const START: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";
const EIGHT_BIT_RGB: [u8; 5] = [8, 2, 0, 0, 0];

pub fn base64(image: &Image) -> String {
    let [width, height, bytes] = [image.width, image.height, image.bytes].map(u32::to_be_bytes);
    BASE64_STANDARD.encode([START, &width, &height, &EIGHT_BIT_RGB, &bytes].concat())
}

pub fn url(image: &Image) -> String {
    format!("data:{MEDIA_TYPE};base64,{}", base64(image))
}

/// The image in a content part of any format.
pub fn found_in(part: &Value) -> Option<Image> {
    let Value::String(text) = part else { return part.as_object()?.values().find_map(found_in) };
    let header = BASE64_STANDARD.decode(text.rsplit(',').next()?).ok()?;
    let (width, rest) = header.strip_prefix(START)?.split_first_chunk()?;
    let (height, rest) = rest.split_first_chunk()?;
    let bytes = rest.strip_prefix(&EIGHT_BIT_RGB)?.try_into().ok()?;
    let [width, height, bytes] = [*width, *height, bytes].map(u32::from_be_bytes);
    Some(Image::new(width, height, bytes))
}

/// Makes each image in `value` as long as it says that it is, for a subject that goes by its length.
pub fn pad_all(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(pad_all),
        Value::Object(fields) => fields.values_mut().for_each(pad_all),
        Value::String(text) if text.len() < 100 => {
            if let Some(image) = found_in(&Value::String(text.clone())) {
                let missing = (image.bytes as usize).saturating_sub(text.len());
                *text += &"AAAA".repeat(missing / 4);
            }
        }
        _ => {}
    }
}
