//! The connections to the forge and to chat, as atta.toml has them now.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use atta_bus::Bus;
use atta_config::{CONFIG_FILE, Config, ForgeKind, read_config};
use atta_connectors::chat::{self, Chat};
use atta_connectors::forge::{self, Credential, Forge, Kind};
use atta_connectors::{LocalThrottle, Throttle};
use atta_flow::secrets::Secrets;
use atta_git::origin::Origin;
use atta_wire::Problem;

use super::throttle::{Pace, SharedThrottle};
use crate::worker::{Worker, lock};

/// It allows 80 requests that create content in a minute.
const GITHUB: Pace = Pace { every: Duration::from_secs(1), burst: 15, reads_too: false };

pub struct Outlets {
    text: String,
    pub config: Config,
    secrets: Secrets,
    forge: Result<(forge::Settings, Arc<dyn Forge>), Problem>,
    pub chats: Vec<Result<Arc<dyn Chat>, Problem>>,
}

fn secret(name: &str, table: &str) -> Result<String, Problem> {
    let value = std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
    value.ok_or_else(|| {
        Problem::new(
            format!("{name} is not set, and [{table}] needs it"),
            format!("set it, or remove [{table}] from atta.toml"),
        )
    })
}

fn mistake(error: impl ToString) -> Problem {
    Problem::new(error.to_string(), "").at(CONFIG_FILE, 0)
}

impl Default for Outlets {
    fn default() -> Self {
        let config = Config::default();
        let forge = Err(no_forge());
        Self { text: String::new(), config, secrets: Secrets::default(), forge, chats: Vec::new() }
    }
}

fn no_forge() -> Problem {
    Problem::new("atta.toml has no [forge]", "add one, with `kind` and `repo`")
}

impl Outlets {
    /// Without a broker, rate limits are this process's own.
    pub fn new(text: String, bus: Option<&Bus>) -> Result<Self, Problem> {
        let config = Config::from_text(&text)?;
        let throttle = |credential: &str, pace: Pace| -> Arc<dyn Throttle> {
            match bus {
                Some(bus) => Arc::new(SharedThrottle::new(bus, credential, pace)),
                None => Arc::new(LocalThrottle::default()),
            }
        };
        let forge = forge_settings(&config).and_then(|settings| {
            let (Credential::Token(credential) | Credential::App { id: credential, .. }) = &settings.credential;
            let pace = if settings.url == "https://github.com" { GITHUB } else { Pace::default() };
            let throttle = throttle(&format!("{} {credential}", settings.url), pace);
            Ok((settings.clone(), forge::connect(settings, throttle).map_err(mistake)?))
        });
        let connect = |settings: chat::Settings| {
            let (chat::Settings::SlackWebhook { url: key }
            | chat::Settings::SlackBot { token: key, .. }
            | chat::Settings::Webhook { url: key, .. }) = &settings;
            chat::connect(settings.clone(), throttle(key, Pace::default())).map_err(mistake)
        };
        let chats = chat_settings(&config).into_iter().map(|settings| settings.and_then(connect)).collect();
        Ok(Self { text, secrets: crate::known_secrets(&config, None), config, forge, chats })
    }

    pub(super) fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    pub fn forge(&self) -> Result<&dyn Forge, Problem> {
        self.forge.as_ref().map(|(_, forge)| &**forge).map_err(Problem::clone)
    }

    pub(super) fn forge_settings(&self) -> Result<&forge::Settings, Problem> {
        self.forge.as_ref().map(|(settings, _)| settings).map_err(Problem::clone)
    }

    /// Gives the account that atta acts as.
    pub async fn check_forge(&self) -> Result<String> {
        let (me, repository) = (self.forge()?.me().await?, self.forge()?.repository().await?);
        if repository.can_push == Some(false) {
            return Err(Problem::new(
                format!("{me} may not push to {}", self.forge_settings()?.repo),
                "give that account or token write access",
            )
            .into());
        }
        Ok(me)
    }

    /// With a credential that is good now, since an App's lasts only an hour.
    pub async fn at_forge(&self, origin: &Origin, refresh: bool) -> Result<Origin> {
        let access = self.forge()?.git_access(refresh).await?;
        Ok(origin.at_forge(&access.url, &access.user, &access.password))
    }
}

fn forge_settings(config: &Config) -> Result<forge::Settings, Problem> {
    let forge = config.forge.as_ref().ok_or_else(no_forge)?;
    let credential = match (&forge.app_id, &forge.app_key_env) {
        (Some(id), Some(key)) => Credential::App {
            id: id.as_str().map_or_else(|| id.to_string(), str::to_owned),
            private_key_pem: secret(&key.0, "forge")?,
        },
        (None, None) => Credential::Token(secret(forge.token_env(), "forge")?),
        _ => return Err(mistake("a GitHub App needs both `app_id` and `app_key_env` under [forge]")),
    };
    let kind = match forge.kind {
        ForgeKind::Github => Kind::Github,
        ForgeKind::Gitlab => Kind::Gitlab,
        ForgeKind::Gitea if forge.url().is_empty() => return Err(mistake("a Gitea needs `url` under [forge]")),
        ForgeKind::Gitea => Kind::Gitea,
    };
    let repo = forge.repo.trim_matches('/').trim_end_matches(".git").to_owned();
    Ok(forge::Settings {
        kind,
        url: forge.url().to_owned(),
        api_url: forge.api_url.clone().map(|url| url.0),
        repo,
        credential,
    })
}

fn chat_settings(config: &Config) -> Vec<Result<chat::Settings, Problem>> {
    let slack = config.chat.slack.iter().map(|slack| match (&slack.webhook_env, &slack.token_env) {
        (Some(name), None) => Ok(chat::Settings::SlackWebhook { url: secret(&name.0, "chat.slack")? }),
        (None, Some(name)) if !slack.channel.is_empty() => Ok(chat::Settings::SlackBot {
            token: secret(&name.0, "chat.slack")?,
            channel: slack.channel.clone(),
            api_url: slack.api_url.clone().map(|url| url.0),
        }),
        _ => Err(mistake("[chat.slack] needs `webhook_env`, or else `token_env` and `channel`")),
    });
    let webhook = config.chat.webhook.iter().map(|webhook| {
        let signed_with = webhook.secret_env.as_ref().map(|name| secret(&name.0, "chat.webhook")).transpose()?;
        Ok(chat::Settings::Webhook { url: secret(&webhook.url_env.0, "chat.webhook")?, secret: signed_with })
    });
    slack.chain(webhook).collect()
}

/// A file that is being edited keeps the connections that it last had.
pub(super) fn current(worker: &Worker) -> Result<Arc<Outlets>> {
    let (text, mut known) = (read_config(&super::repository(worker)?.config_file), lock(&worker.outlets));
    match (text, known.clone()) {
        (Ok(text), Some(outlets)) if text == outlets.text => Ok(outlets),
        (text, last) => match text.and_then(|text| Outlets::new(text, Some(&worker.bus))) {
            Ok(outlets) => Ok(known.insert(Arc::new(outlets)).clone()),
            Err(problem) => Ok(last.ok_or(problem)?),
        },
    }
}
