//! Which of a file's conversations is played.

use std::num::NonZeroUsize;

use super::RecordingError;

#[derive(Debug, Default)]
pub(super) struct Choice {
    /// Counting from 1. Without it, the longest is taken.
    wanted: Option<NonZeroUsize>,
    /// The one that was taken, counting from 1, and how many there were.
    taken: Option<(usize, usize)>,
}

impl Choice {
    pub fn new(wanted: Option<NonZeroUsize>) -> Self {
        Self { wanted, taken: None }
    }

    /// The user's number goes to the first place where there are several.
    pub fn pick<T>(&mut self, mut all: Vec<T>, length: impl Fn(&T) -> usize) -> Option<T> {
        let longest = (0..all.len()).rev().max_by_key(|&at| length(&all[at]))?;
        if all.len() == 1 || self.taken.is_some() {
            return Some(all.swap_remove(longest));
        }
        let at = self.wanted.map(|it| it.get() - 1).filter(|&at| at < all.len()).unwrap_or(longest);
        self.taken = Some((at + 1, all.len()));
        Some(all.swap_remove(at))
    }

    /// What to tell the user, if there was a choice.
    pub fn finish(&self) -> Result<Option<String>, RecordingError> {
        let (number, count) = self.taken.unwrap_or((1, 1));
        match self.wanted {
            Some(wanted) if wanted.get() > count => Err(RecordingError::new(format!(
                "has no conversation {wanted}; give a number from 1 to {count}"
            ))),
            _ if count == 1 => Ok(None),
            Some(_) => Ok(Some(format!("conversation {number} of {count}"))),
            None => Ok(Some(format!(
                "conversation {number} of {count}, the longest; choose another with --conversation N"
            ))),
        }
    }
}
