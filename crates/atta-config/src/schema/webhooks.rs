//! `[webhooks]`.

use serde::Deserialize;

use super::values::Variable;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Webhooks {
    pub token_env: Option<Variable>,
    pub sentry_secret_env: Option<Variable>,
    pub forge_secret_env: Option<Variable>,
}
