//! `[forge]`.

use std::time::Duration;

use atta_flow::definition::{Ci, ForgeRules};
use atta_text::{english, slug};
use atta_wire::RunId;
use serde::{Deserialize, Serialize};
use strum::{EnumIter, IntoStaticStr};

use super::values::{Span, Url, Variable};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Forge {
    pub kind: ForgeKind,
    url: Option<Url>,
    pub api_url: Option<Url>,
    repo: String,
    token_env: Option<Variable>,
    pub app_id: Option<toml::Value>,
    pub app_key_env: Option<Variable>,
    #[serde(default)]
    ci: CiSetting,
    ci_reruns: Option<u8>,
    #[serde(default)]
    pub bots: Vec<String>,
    #[serde(default)]
    open: Opening,
    #[serde(default)]
    comments: Comments,
    branch: Option<BranchPattern>,
    #[serde(default)]
    pub(crate) mention: Vec<String>,
    poll: Option<Span>,
    draft_wait: Option<Span>,
    start_timeout: Option<Span>,
    ci_timeout: Option<Span>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, EnumIter, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ForgeKind {
    Github,
    Gitlab,
    /// This kind also serves Forgejo.
    Gitea,
}

impl ForgeKind {
    /// The address that is used when atta.toml gives none.
    pub fn public_url(self) -> Option<&'static str> {
        match self {
            Self::Github => Some("https://github.com"),
            Self::Gitlab => Some("https://gitlab.com"),
            Self::Gitea => None,
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Opening {
    #[default]
    Early,
    Reviewed,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Comments {
    Each,
    #[default]
    Folded,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(try_from = "toml::Value")]
struct CiSetting(Ci);

impl TryFrom<toml::Value> for CiSetting {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        match (value.as_str().map(str::to_lowercase).as_deref(), value.clone().try_into::<Vec<String>>()) {
            (Some("auto"), _) => Ok(Self(Ci::Auto)),
            (Some("none"), _) => Ok(Self(Ci::None)),
            (_, Ok(names)) if !names.is_empty() => Ok(Self(Ci::Named(names))),
            _ => Err(english!("config.bad_ci", value = value.to_string())),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
struct BranchPattern(String);

impl TryFrom<String> for BranchPattern {
    type Error = String;

    fn try_from(pattern: String) -> Result<Self, String> {
        let sample = fill(&pattern, "i", "t", "s");
        let part_is_valid = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric()) && !part.ends_with('.') && !part.ends_with(".lock")
        };
        let valid = sample.chars().all(|c| c.is_ascii_alphanumeric() || "/-_.#".contains(c))
            && !sample.contains("..")
            && sample.split('/').all(part_is_valid);
        match valid && (pattern.contains("{id}") || pattern.contains("{ticket}")) {
            true => Ok(Self(pattern)),
            false => Err(english!("config.bad_branch_pattern", pattern)),
        }
    }
}

fn fill(pattern: &str, id: &str, ticket: &str, words: &str) -> String {
    let worded = match words {
        // The slug is empty if the title has no ASCII word.
        "" => ["-{slug}", "_{slug}", "/{slug}", "{slug}-"]
            .iter()
            .fold(pattern.to_owned(), |pattern, part| pattern.replace(part, ""))
            .replace("{slug}", "task"),
        words => pattern.replace("{slug}", words),
    };
    worded.replace("{id}", id).replace("{ticket}", ticket)
}

impl Forge {
    /// Returns `None` if this kind has no public server and `url` is not set.
    pub fn url(&self) -> Option<&str> {
        self.url.as_ref().map(|url| url.0.as_str()).or(self.kind.public_url())
    }

    /// The repository's path, such as `team/shop`.
    pub fn repo(&self) -> &str {
        self.repo.trim_matches('/').trim_end_matches(".git")
    }

    pub fn token_env(&self) -> &str {
        let usual = match self.kind {
            ForgeKind::Github => "GITHUB_TOKEN",
            ForgeKind::Gitlab => "GITLAB_TOKEN",
            ForgeKind::Gitea => "GITEA_TOKEN",
        };
        self.token_env.as_ref().map_or(usual, |name| &name.0)
    }

    pub fn poll(&self) -> Duration {
        self.poll.map_or(Duration::from_secs(30), |span| span.0)
    }

    pub(crate) fn reads_ci(&self) -> bool {
        self.ci.0 != Ci::None
    }

    pub(crate) fn rules(&self, template: &str) -> ForgeRules {
        let minutes = |span: Option<Span>, usual: u64| span.unwrap_or(Span::minutes(usual)).0;
        ForgeRules {
            early: self.open == Opening::Early,
            fold: self.comments == Comments::Folded,
            ci: self.ci.0.clone(),
            ci_reruns: self.ci_reruns.unwrap_or(1).into(),
            bots: self.bots.clone(),
            template: template.to_owned(),
            settle: if self.ci.0 == Ci::Auto { self.poll().mul_f32(1.5) } else { Duration::ZERO },
            draft_wait: minutes(self.draft_wait, 2),
            start_timeout: minutes(self.start_timeout, 10),
            ci_timeout: minutes(self.ci_timeout, 120),
        }
    }
}

/// Names a run's branch by the forge's pattern, or by the default pattern.
pub(crate) fn branch_name(forge: Option<&Forge>, run: &RunId, ticket: Option<&str>, title: &str) -> String {
    let pattern = forge.and_then(|forge| forge.branch.as_ref()).map_or("atta/{id}-{slug}", |pattern| &pattern.0);
    let ticket = ticket.map(|id| slug(id, 40)).filter(|id| !id.is_empty());
    fill(pattern, run, ticket.as_deref().unwrap_or(run), &slug(title, 40))
}
