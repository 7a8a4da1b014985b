//! `[forge]`, `[chat]` and `[people]`.

use std::time::Duration;

use atta_flow::pull::{Ci, ForgeRules, Outlet, Person};
use atta_flow::text::slug;
use serde::Deserialize;

use crate::config::Config;
use crate::values::{Span, Url, Variable};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Forge {
    pub kind: ForgeKind,
    url: Option<Url>,
    pub api_url: Option<Url>,
    pub repo: String,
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
    mention: Vec<String>,
    poll: Option<Span>,
    draft_wait: Option<Span>,
    start_timeout: Option<Span>,
    ci_timeout: Option<Span>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ForgeKind {
    Github,
    Gitlab,
    #[serde(alias = "forgejo")]
    Gitea,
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
    #[default]
    Each,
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
            _ => Err(format!(r#"{value} is not "auto", "none" or a list of the checks to wait for"#)),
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
        let part_is_sound = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric()) && !part.ends_with('.') && !part.ends_with(".lock")
        };
        let sound = sample.chars().all(|c| c.is_ascii_alphanumeric() || "/-_.#".contains(c))
            && !sample.contains("..")
            && sample.split('/').all(part_is_sound);
        match sound && (pattern.contains("{id}") || pattern.contains("{ticket}")) {
            true => Ok(Self(pattern)),
            false => Err(format!(
                "`{pattern}` is no pattern for a branch: it needs {{id}} or {{ticket}}, and may have {{slug}}"
            )),
        }
    }
}

fn fill(pattern: &str, id: &str, ticket: &str, words: &str) -> String {
    let worded = match words {
        // A title may have no ASCII word.
        "" => ["-{slug}", "_{slug}", "/{slug}", "{slug}-"]
            .iter()
            .fold(pattern.to_owned(), |pattern, part| pattern.replace(part, ""))
            .replace("{slug}", "task"),
        words => pattern.replace("{slug}", words),
    };
    worded.replace("{id}", id).replace("{ticket}", ticket)
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Chat {
    pub slack: Option<Slack>,
    pub webhook: Option<Webhook>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Slack {
    pub webhook_env: Option<Variable>,
    pub token_env: Option<Variable>,
    pub channel: String,
    pub api_url: Option<Url>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    pub url_env: Variable,
    pub secret_env: Option<Variable>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Names {
    email: Option<String>,
    forge: Option<String>,
    tracker: Option<String>,
    slack: Option<String>,
}

impl Forge {
    /// Empty for a Gitea that has none.
    pub fn url(&self) -> &str {
        let usual = match self.kind {
            ForgeKind::Github => "https://github.com",
            ForgeKind::Gitlab => "https://gitlab.com",
            ForgeKind::Gitea => "",
        };
        self.url.as_ref().map_or(usual, |url| &url.0)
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

    fn rules(&self, template: &str) -> ForgeRules {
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

impl Config {
    /// The variables that hold atta's own credentials.
    pub fn credentials(&self) -> impl Iterator<Item = &str> {
        let slack = self.chat.slack.iter().flat_map(|slack| [slack.webhook_env.as_ref(), slack.token_env.as_ref()]);
        let webhook =
            self.chat.webhook.iter().flat_map(|webhook| [Some(&webhook.url_env), webhook.secret_env.as_ref()]);
        let named = slack.chain(webhook).chain(self.forge.iter().map(|forge| forge.app_key_env.as_ref())).flatten();
        named
            .map(|name| name.0.as_str())
            .chain(self.forge.iter().map(Forge::token_env))
            .chain(self.tracker.token_env())
            .chain(self.signal_credentials())
            .chain(self.console.proxy.iter().map(|proxy| proxy.secret_env.0.as_str()))
            .chain(["ATTA_NATS_*", "ATTA_CONSOLE_SECRET"])
    }

    pub fn branch_for(&self, run: &str, ticket: Option<&str>, title: &str) -> String {
        let pattern = self
            .forge
            .as_ref()
            .and_then(|forge| forge.branch.as_ref())
            .map_or("atta/{id}-{slug}", |pattern| &pattern.0);
        let ticket = ticket.map(|id| slug(id, 40)).filter(|id| !id.is_empty());
        fill(pattern, run, ticket.as_deref().unwrap_or(run), &slug(title, 40))
    }

    pub(crate) fn outlet(&self, template: &str) -> Outlet {
        let person = |(name, names): (&String, &Names)| Person {
            names: [&names.email, &names.forge, &names.tracker].into_iter().flatten().chain([name]).cloned().collect(),
            forge: names.forge.clone(),
            slack: names.slack.clone(),
        };
        Outlet {
            forge: self.forge.as_ref().map(|forge| forge.rules(template)),
            chat: self.chat.slack.is_some() || self.chat.webhook.is_some(),
            review_closes: self.tracker.review_closes(),
            people: self.people.iter().map(person).collect(),
            mention: self.forge.iter().flat_map(|forge| forge.mention.clone()).collect(),
        }
    }
}
