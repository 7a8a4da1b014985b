//! A refusal of the closed network as JSON.

use atta_text::Language;
use schemars::JsonSchema;
use serde::Serialize;

use crate::run::Refused;

#[derive(Debug, Serialize, JsonSchema)]
pub struct RefusalView {
    pub host: String,
    /// The look-up of a name has no port.
    pub port: Option<u32>,
    pub step: String,
    /// The check that was running, or `setup`. An agent has none.
    pub command: Option<String>,
    pub reason: String,
    pub count: u32,
    /// The line under `[sandbox]` that would allow it.
    pub allow: String,
    /// All of this in one sentence.
    pub text: String,
}

impl RefusalView {
    pub(super) fn of(refused: &Refused) -> Self {
        let what = &refused.what;
        Self {
            host: what.host.clone(),
            port: what.port,
            step: refused.step.clone(),
            command: Some(what.command.clone()).filter(|command| !command.is_empty()),
            reason: what.reason().word(),
            count: what.count,
            allow: refused.allowing_line(),
            text: refused.describe(Language::English),
        }
    }
}
