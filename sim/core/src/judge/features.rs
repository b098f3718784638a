//! What a subject says that it does. A feature adds duties, and lifts none.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Features {
    /// It takes the model's summaries, and gives blocks back.
    pub compress: bool,
    /// It hands over what it is about to lose.
    pub export: bool,
    /// It follows our policy's rungs, with our markers, and reports each cut.
    pub ladder: bool,
    /// It learns from the provider's replies. Otherwise the host lowers the budget for it.
    pub heal: bool,
    /// Its state survives being stored.
    pub restart: bool,
}

impl Features {
    pub const ALL: Self =
        Self { compress: true, export: true, ladder: true, heal: true, restart: true };
}
