//! The code behind a location that is no code itself.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Alias {
    pub file: String,
    pub function: Option<String>,
    pub line: Option<u64>,
    /// This is null for an alias of `atta.toml`.
    pub learnt_from: Option<LearntFrom>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LearntFrom {
    Frames,
    Role,
}

impl std::fmt::Display for Alias {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.file)?;
        self.line.iter().try_for_each(|line| write!(f, ":{line}"))?;
        self.function.iter().try_for_each(|function| write!(f, ":{function}"))
    }
}
