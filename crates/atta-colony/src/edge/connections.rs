//! The connections to the forge, the tracker and chat that one version of atta.toml describes.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use atta_bus::Bus;
use atta_client::credentials::secret;
use atta_config::{Config, mistake};
use atta_connectors::chat;
use atta_connectors::forge::{self, Forge, no_forge};
use atta_connectors::tracker::{self, Tracker};
use atta_connectors::{Environment, LocalThrottle, Pace, Throttle};
use atta_git::origin::Origin;
use atta_screen::secrets::Secrets;
use atta_text::english;
use atta_wire::Problem;

use super::rate_limit::SharedThrottle;

pub struct Connections {
    pub(super) text: String,
    pub config: Config,
    secrets: Secrets,
    forge: Result<(forge::Settings, Arc<dyn Forge>), Problem>,
    tracker: Result<Arc<dyn Tracker>, Problem>,
    issue_tracker: Option<Result<Arc<dyn Tracker>, Problem>>,
    pub chats: Vec<chat::Destination>,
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
            issue_tracker: None,
            chats: Vec::new(),
        }
    }
}

impl Connections {
    /// Without a broker, rate limits apply to this process only.
    pub fn new(text: String, root: &Path, bus: Option<&Bus>) -> Result<Self, Problem> {
        let config = Config::from_text(&text)?;
        let throttle = |credential: &str, pace: Pace| -> Arc<dyn Throttle> {
            match bus {
                Some(bus) => Arc::new(SharedThrottle::new(bus, credential, pace)),
                None => Arc::new(LocalThrottle::default()),
            }
        };
        let environment = Environment { root, secret: &secret, throttle: &throttle };
        let forge = config.forge.as_ref().ok_or_else(no_forge).and_then(|table| {
            let settings = forge::Settings::from_config(table, environment)?;
            let forge = forge::connect(settings.clone(), settings.throttle(environment)).map_err(mistake)?;
            Ok((settings, forge))
        });
        let connect_tracker =
            |settings: &tracker::Settings| tracker::connect(settings, config.forge.as_ref(), environment);
        let (tracker, issue_tracker) =
            (connect_tracker(&config.tracker), config.integrator.tracker.as_ref().map(connect_tracker));
        let chats = chat::from_config(&config.chat, environment);
        Ok(Self {
            text,
            secrets: atta_client::known_secrets(&config, None),
            config,
            forge,
            tracker,
            issue_tracker,
            chats,
        })
    }

    /// Returns why each configured service that has no connection lacks one, such as a missing credential.
    pub(super) fn problems(&self) -> impl Iterator<Item = &Problem> {
        let forge = self.forge.as_ref().err().filter(|_| self.config.forge.is_some());
        let tracker = self.tracker.as_ref().err().filter(|_| self.config.has_tracker());
        let issue_tracker = self.issue_tracker.as_ref().and_then(|tracker| tracker.as_ref().err());
        let chats = self.chats.iter().filter_map(|(_, chat)| chat.as_ref().err());
        [forge, tracker, issue_tracker].into_iter().flatten().chain(chats)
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

    pub(super) fn takes_every_ticket(&self) -> bool {
        self.config.tracker.is_unfiltered()
    }

    /// The tracker in which the integrator files issues.
    pub(super) fn issue_tracker(&self, for_loop: bool) -> Result<&dyn Tracker, Problem> {
        match self.issue_tracker.as_ref().filter(|_| !(for_loop && self.config.has_tracker())) {
            Some(tracker) => tracker.as_deref().map_err(Problem::clone),
            None => self.tracker(),
        }
    }

    /// Lists the trackers in which the integrator files issues, each once.
    pub(super) fn issue_trackers(&self) -> Vec<&dyn Tracker> {
        self.issue_tracker.iter().chain([&self.tracker]).filter_map(|tracker| tracker.as_deref().ok()).collect()
    }

    /// Finds the tracker that a ticket's URL belongs to, and the ticket's id there.
    pub(super) fn tracker_of(&self, url: &str) -> Result<Option<(&dyn Tracker, String)>, Problem> {
        let trackers: Vec<_> =
            [true, false].into_iter().filter_map(|for_loop| self.issue_tracker(for_loop).ok()).collect();
        if trackers.is_empty() {
            self.tracker()?;
        }
        Ok(trackers.into_iter().find_map(|tracker| Some((tracker, tracker.id_of(url)?))))
    }

    /// An investigation's ticket may be in the integrator's tracker.
    pub(super) fn tracker_for(&self, ticket: &atta_wire::Ticket) -> Result<&dyn Tracker, Problem> {
        self.tracker_of(&ticket.url)?.map_or_else(|| self.tracker(), |(tracker, _)| Ok(tracker))
    }

    /// Returns true if a pull request can close a ticket by its number.
    pub(super) fn tracks_on_forge(&self) -> bool {
        self.forge.is_ok() && self.config.forge.as_ref().is_some_and(|forge| self.config.tracker.is_issues_of(forge))
    }

    pub(super) fn forge_settings(&self) -> Result<&forge::Settings, Problem> {
        self.forge.as_ref().map(|(settings, _)| settings).map_err(Problem::clone)
    }

    /// Checks that atta may push, and returns the account that it acts as.
    pub async fn check_forge(&self) -> Result<String> {
        let (me, repository) = (self.forge()?.me().await?, self.forge()?.repository().await?);
        if repository.can_push == Some(false) {
            return Err(Problem::new(
                english!("edge.may_not_push", me, repo = self.forge_settings()?.repo),
                english!("edge.may_not_push_hint"),
            )
            .into());
        }
        Ok(me)
    }

    /// Points `origin` at the forge with a current credential. A GitHub App's token lasts only an hour.
    pub async fn at_forge(&self, origin: &Origin, refresh: bool) -> Result<Origin> {
        let access = self.forge()?.git_access(refresh).await?;
        Ok(origin.at_forge(&access.url, &access.user, &access.password))
    }
}
