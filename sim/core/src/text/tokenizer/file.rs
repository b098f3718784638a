//! Hugging Face tokenizers, from a `tokenizer.json` on disk.

use std::path::Path;
use std::sync::{Mutex, OnceLock, PoisonError};

use super::Tokenizer;
use crate::base::input::{self, InputError};

pub(super) const MAX_FILES: usize = 13;

static FILES: [OnceLock<Loaded>; MAX_FILES] = [const { OnceLock::new() }; _];
/// So that two threads do not take the same place.
static LOADING: Mutex<()> = Mutex::new(());

type Count = Box<dyn Fn(&str) -> u64 + Send + Sync>;

pub(super) struct Loaded {
    pub tokenizer: Tokenizer,
    /// Absolute, so that a scenario that names it can be saved anywhere.
    pub path: String,
    pub count: Count,
}

pub(super) fn loaded(place: u8) -> &'static Loaded {
    FILES[usize::from(place)].get().expect("only `load` gives out places")
}

pub(super) fn load(path: &Path) -> Result<Tokenizer, InputError> {
    let refuse = |message: String| InputError::new(message).in_file(path);
    let absolute =
        std::path::absolute(path).ok().filter(|path| path.is_file()).ok_or_else(|| {
            refuse(
                "is no tokenizer; write o200k, cl100k, r50k or the path of a tokenizer.json".into(),
            )
        })?;
    let absolute = absolute.display().to_string();
    let _loading = LOADING.lock().unwrap_or_else(PoisonError::into_inner);
    let known = || FILES.iter().map_while(OnceLock::get);
    if let Some(same) = known().find(|it| it.path == absolute) {
        return Ok(same.tokenizer);
    }
    let place = known().count();
    let slot = FILES.get(place).ok_or_else(|| {
        refuse(format!("is over the limit of {MAX_FILES} tokenizer files in one run; use fewer"))
    })?;
    let count = counter(&input::read(path)?).map_err(refuse)?;
    let tokenizer = Tokenizer::File(place as u8);
    Ok(slot.get_or_init(|| Loaded { tokenizer, path: absolute, count }).tokenizer)
}

#[cfg(feature = "huggingface")]
fn counter(json: &str) -> Result<Count, String> {
    use tokenizers::{EncodeOptions, Override};

    let tokenizer = tokenizers::from_str(json).map_err(|error| {
        format!("is not a Hugging Face tokenizer ({error:.200}); name the model's tokenizer.json")
    })?;
    // The provider adds its own framing, and counts all of a text however long it is.
    let mut options = EncodeOptions::default();
    (options.add_special_tokens, options.padding, options.truncation) =
        (false, Override::Off, Override::Off);
    let count = move |text: &str| {
        let encodings = tokenizer.encode(text, &options).wait().ok()?;
        Some(encodings.iter().map(|it| it.ids().len() as u64).sum())
    };
    // One with no token for unknown text refuses some. A server would fall back on bytes.
    Ok(Box::new(move |text| count(text).unwrap_or(text.len() as u64)))
}

#[cfg(not(feature = "huggingface"))]
fn counter(_json: &str) -> Result<Count, String> {
    Err("cannot be loaded by this build; turn on the crate's feature `huggingface`".into())
}
