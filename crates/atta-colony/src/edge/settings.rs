//! From atta.toml and the environment to what the connectors take.

use std::path::Path;

use atta_client::credentials::{mistake, secret};
use atta_config::tracker::{Markup, TrackerKind};
use atta_config::{Config, ForgeKind};
use atta_connectors::chat;
use atta_connectors::forge::{self, Credential, Kind};
use atta_connectors::tracker::{self, Filter, NotionProperties, Source, States};
use atta_wire::Problem;

const LABEL: &str = "atta";

pub(super) fn no_forge() -> Problem {
    Problem::new("atta.toml has no [forge]", "add one, with `kind` and `repo`")
}

pub(super) fn forge_settings(config: &Config) -> Result<forge::Settings, Problem> {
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

pub(super) fn chat_settings(config: &Config) -> Vec<Result<chat::Settings, Problem>> {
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

pub(super) fn forge_kind(kind: TrackerKind) -> Option<Kind> {
    [(TrackerKind::Github, Kind::Github), (TrackerKind::Gitlab, Kind::Gitlab), (TrackerKind::Gitea, Kind::Gitea)]
        .into_iter()
        .find(|known| known.0 == kind)
        .map(|known| known.1)
}

pub(super) fn is_forges_own(config: &Config) -> bool {
    let (own, Ok(forge)) = (&config.tracker, forge_settings(config)) else { return false };
    own.kind.is_none_or(|kind| forge_kind(kind) == Some(forge.kind))
        && own.url.as_ref().is_none_or(|url| url.0 == forge.url)
        && (own.project.is_empty() || own.project.eq_ignore_ascii_case(&forge.repo))
}

fn source(config: &Config, root: &Path) -> Result<Source, Problem> {
    let own = &config.tracker;
    let needs = |key: &str| mistake(format!("this kind of [tracker] needs `{key}`"));
    let token = || secret(own.token_env().ok_or_else(|| needs("token_env"))?, "tracker");
    let project = || Some(own.project.clone()).filter(|name| !name.is_empty()).ok_or_else(|| needs("project"));
    let (url, api_url) = (own.url.clone().map(|url| url.0), own.api_url.clone().map(|url| url.0));
    Ok(match own.kind {
        None if config.forge.is_none() => {
            return Err(Problem::new(
                "atta.toml has no [tracker] and no [forge]",
                "add a [tracker] whose `kind` is github, gitlab, gitea, redmine, notion or files",
            ));
        }
        None => Source::Forge(forge_settings(config)?),
        Some(_) if is_forges_own(config) && own.token_env().is_none() => Source::Forge(forge_settings(config)?),
        Some(TrackerKind::Files) => {
            Source::Files { dir: root.join(if own.project.is_empty() { "tickets" } else { &own.project }) }
        }
        Some(TrackerKind::Redmine) => Source::Redmine {
            url: url.ok_or_else(|| needs("url"))?,
            project: project()?,
            key: token()?,
            textile: own.markup == Some(Markup::Textile),
        },
        Some(TrackerKind::Notion) => {
            let names = own.properties.clone();
            let properties = NotionProperties {
                status: names.status,
                parent: names.parent,
                assignee: names.assignee,
                labels: names.labels,
            };
            Source::Notion { api_url: api_url.or(url), token: token()?, database: project()?, properties }
        }
        Some(kind) => {
            let (kind, forge) = (forge_kind(kind).unwrap_or(Kind::Gitea), forge_settings(config).ok());
            let forge = forge.filter(|forge| forge.kind == kind && url.as_ref().is_none_or(|url| *url == forge.url));
            let public = [(Kind::Github, "https://github.com"), (Kind::Gitlab, "https://gitlab.com")]
                .into_iter()
                .find(|known| known.0 == kind);
            Source::Forge(forge::Settings {
                kind,
                url: url
                    .or(forge.as_ref().map(|forge| forge.url.clone()))
                    .or(public.map(|known| known.1.to_owned()))
                    .ok_or_else(|| needs("url"))?,
                api_url,
                repo: project().or_else(|lack| forge.as_ref().map(|forge| forge.repo.clone()).ok_or(lack))?,
                credential: token().map(Credential::Token).or_else(|lack| {
                    forge.filter(|_| own.token_env().is_none()).map(|forge| forge.credential).ok_or(lack)
                })?,
            })
        }
    })
}

pub(super) fn tracker_settings(config: &Config, root: &Path) -> Result<tracker::Settings, Problem> {
    let (source, filter, states) =
        (source(config, root)?, config.tracker.filter.clone(), config.tracker.states.clone());
    let fields = filter
        .fields
        .into_iter()
        .map(|(name, value)| (name, value.as_str().map_or_else(|| value.to_string(), str::to_owned)));
    let mut filter = Filter { labels: filter.labels.0, assignee: filter.assignee, fields: fields.collect() };
    if matches!(source, Source::Forge(_)) && filter.labels.is_empty() && filter.assignee.is_none() {
        filter.labels.push(LABEL.to_owned());
    }
    let states = States {
        todo: states.todo.0,
        in_progress: states.in_progress,
        in_review: states.in_review,
        merged: states.merged,
    };
    Ok(tracker::Settings { source, filter, states })
}
