//! `[screen]`.

use atta_screen::change::Rules;
use serde::Deserialize;

use super::values::Globs;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Screen {
    protected: Option<Globs>,
    allow: Option<Globs>,
    /// The names of variables whose values must not appear in a change.
    pub secrets: Vec<String>,
    max_lines: u64,
    max_kb: u64,
}

impl Default for Screen {
    fn default() -> Self {
        Self { protected: None, allow: None, secrets: Vec::new(), max_lines: 5000, max_kb: 1000 }
    }
}

impl Screen {
    pub fn rules(&self) -> Rules<'_> {
        Rules {
            protected: self.protected.as_ref().map(|globs| &globs.0),
            allow: self.allow.as_ref().map(|globs| &globs.0),
            max_lines: self.max_lines,
            max_bytes: self.max_kb.saturating_mul(1000),
        }
    }
}
