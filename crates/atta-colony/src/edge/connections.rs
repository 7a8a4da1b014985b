//! The connections to the forge, the tracker and chat, as atta.toml has them now.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use atta_bus::Bus;
use atta_client::credentials::mistake;
use atta_config::Config;
use atta_connectors::chat::{self, Chat};
use atta_connectors::forge::{self, Credential, Forge};
use atta_connectors::tracker::{self, Tracker};
use atta_connectors::{LocalThrottle, Throttle};
use atta_git::origin::Origin;
use atta_screen::secrets::Secrets;
use atta_wire::Problem;

use super::rate_limit::{Pace, SharedThrottle};
use super::settings::{self, chat_settings, forge_settings, no_forge, tracker_settings};

/// It allows 80 requests that create content in a minute.
const GITHUB: Pace = Pace { every: Duration::from_secs(1), burst: 15, reads_too: false };

const NOTION: Pace = Pace { every: Duration::from_millis(340), burst: 3, reads_too: true };

pub struct Connections {
    pub(super) text: String,
    pub config: Config,
    secrets: Secrets,
    forge: Result<(forge::Settings, Arc<dyn Forge>), Problem>,
    tracker: Result<Arc<dyn Tracker>, Problem>,
    peoples_tracker: Option<Result<Arc<dyn Tracker>, Problem>>,
    pub chats: Vec<Result<Arc<dyn Chat>, Problem>>,
}

impl Default for Connections {
    fn default() -> Self {
        let config = Config::default();
        let forge = Err(no_forge());
        Self {
            text: String::new(),
            config,
            secrets: Secrets::default(),
            forge,
            tracker: Err(no_forge()),
            peoples_tracker: None,
            chats: Vec::new(),
        }
    }
}

impl Connections {
    /// Without a broker, rate limits are this process's own.
    pub fn new(text: String, root: &Path, bus: Option<&Bus>) -> Result<Self, Problem> {
        let config = Config::from_text(&text)?;
        let throttle = |credential: &str, pace: Pace| -> Arc<dyn Throttle> {
            match bus {
                Some(bus) => Arc::new(SharedThrottle::new(bus, credential, pace)),
                None => Arc::new(LocalThrottle::default()),
            }
        };
        let for_forge = |settings: &forge::Settings| {
            let (Credential::Token(credential) | Credential::App { id: credential, .. }) = &settings.credential;
            throttle(
                &format!("{} {credential}", settings.url),
                if settings.url == "https://github.com" { GITHUB } else { Pace::default() },
            )
        };
        let forge = forge_settings(&config).and_then(|settings| {
            Ok((settings.clone(), forge::connect(settings.clone(), for_forge(&settings)).map_err(mistake)?))
        });
        let connect_tracker = |settings: tracker::Settings| {
            let throttle = match &settings.source {
                tracker::Source::Forge(settings) => for_forge(settings),
                tracker::Source::Notion { token, api_url, .. } => {
                    throttle(token, if api_url.is_none() { NOTION } else { Pace::default() })
                }
                tracker::Source::Redmine { key, .. } => throttle(key, Pace::default()),
                tracker::Source::Files { .. } => Arc::new(LocalThrottle::default()),
            };
            tracker::connect(settings, throttle).map_err(mistake)
        };
        let tracker = tracker_settings(&config, root).and_then(connect_tracker);
        let peoples_tracker = config.integrator.tracker.clone().map(|own| {
            let mut other = config.clone();
            other.tracker = own;
            tracker_settings(&other, root).and_then(connect_tracker)
        });
        let connect = |settings: chat::Settings| {
            let (chat::Settings::SlackWebhook { url: key }
            | chat::Settings::SlackBot { token: key, .. }
            | chat::Settings::Webhook { url: key, .. }) = &settings;
            chat::connect(settings.clone(), throttle(key, Pace::default())).map_err(mistake)
        };
        let chats = chat_settings(&config).into_iter().map(|settings| settings.and_then(connect)).collect();
        Ok(Self {
            text,
            secrets: atta_client::known_secrets(&config, None),
            config,
            forge,
            tracker,
            peoples_tracker,
            chats,
        })
    }

    pub(super) fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    pub fn forge(&self) -> Result<&dyn Forge, Problem> {
        self.forge.as_ref().map(|(_, forge)| &**forge).map_err(Problem::clone)
    }

    pub fn tracker(&self) -> Result<&dyn Tracker, Problem> {
        self.tracker.as_deref().map_err(Problem::clone)
    }

    /// On a forge, the filter is a label by default.
    pub(super) fn takes_every_ticket(&self) -> bool {
        let (kind, filter) = (self.config.tracker.kind, &self.config.tracker.filter);
        kind.is_some_and(|kind| settings::forge_kind(kind).is_none())
            && filter.labels.0.is_empty()
            && filter.assignee.is_none()
            && filter.fields.is_empty()
    }

    /// Where the integrator's issues go.
    pub(super) fn issue_tracker(&self, for_loop: bool) -> Result<&dyn Tracker, Problem> {
        match self.peoples_tracker.as_ref().filter(|_| !(for_loop && self.config.has_tracker())) {
            Some(tracker) => tracker.as_deref().map_err(Problem::clone),
            None => self.tracker(),
        }
    }

    /// The tracker that a ticket's URL belongs to, and its id there.
    pub(super) fn tracker_of(&self, url: &str) -> Result<Option<(&dyn Tracker, String)>, Problem> {
        let trackers: Vec<_> =
            [true, false].into_iter().filter_map(|for_loop| self.issue_tracker(for_loop).ok()).collect();
        if trackers.is_empty() {
            self.tracker()?;
        }
        Ok(trackers.into_iter().find_map(|tracker| Some((tracker, tracker.id_of(url)?))))
    }

    /// Whether a pull request can close a ticket by its number.
    pub(super) fn tracks_on_forge(&self) -> bool {
        settings::is_forges_own(&self.config)
    }

    fn forge_settings(&self) -> Result<&forge::Settings, Problem> {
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
