//! A command's connection to its colony.

use anyhow::Result;
use atta_bus::{Bus, Index, Journal, RunKey, Sender, random_id};
use atta_client::repos::check_known;
use atta_client::saved::Saved;
use atta_client::{DEFAULT_POOL, RepoClient, Repository};
use atta_flow::model::RepoName;
use atta_text::{english, is_name, some_of};
use atta_wire::command::Action;
use atta_wire::{Command, Problem, Via};

use crate::args::Global;
use crate::exit::ShutDown;
use crate::local::{LocalColony, Need};
use crate::place::Place;

const SEND_TRIES: u32 = 4;

pub struct Client {
    pub bus: Bus,
    pub repo: RepoName,
    pub pool: String,
    pub place: Place,
    pub via: Via,
    local: Option<LocalColony>,
}

impl Client {
    pub async fn connect(global: &Global, need: Need) -> Result<Self> {
        Self::connect_from(Place::here().await?, global, need).await
    }

    pub async fn connect_from(place: Place, global: &Global, need: Need) -> Result<Self> {
        let repo = repo_name(&place, global)?;
        let client = Self::open(place, repo, need).await?;
        client.check_known().await.map(|()| client)
    }

    /// Connects for a repository that an argument names.
    pub async fn for_repository(name: &str, global: &Global) -> Result<Self> {
        Self::connect(&Global { repo: Some(name.to_owned()), ..global.clone() }, Need::AnyWorker).await
    }

    /// Connects for a command about the whole colony. If no repository is named, `repo` is empty.
    pub async fn for_colony(global: &Global) -> Result<Self> {
        let place = Place::here().await?;
        if place.remote.is_none() || global.repo.is_some() {
            return Self::connect_from(place, global, Need::AnyWorker).await;
        }
        let repo = repo_name(&place, global).unwrap_or_default();
        Self::open(place, repo, Need::AnyWorker).await
    }

    async fn check_known(&self) -> Result<()> {
        match self.local {
            Some(_) => Ok(()),
            None => check_known(&self.bus, &self.repo, self.checkout().is_some()).await,
        }
    }

    /// Returns the checkout around the command, unless that is another repository's.
    fn checkout(&self) -> Option<&Repository> {
        self.place.repository().ok().filter(|repository| repository.name == self.repo)
    }

    /// Returns true if only the colony has the repository's settings.
    pub fn is_elsewhere(&self) -> bool {
        self.local.is_none() && self.checkout().is_none_or(|repository| !repository.config_file.exists())
    }

    /// Returns the text of the repository's settings, from the checkout or else from the edge.
    pub async fn settings_text(&self) -> Result<String> {
        match self.is_elsewhere() {
            true => self.unnamed().settings().await,
            false => Ok(self.place.repository()?.config_text()?),
        }
    }

    pub async fn settings(&self) -> Result<atta_config::Config> {
        Ok(atta_config::Config::from_text(&self.settings_text().await?)?)
    }

    async fn open(place: Place, repo: RepoName, need: Need) -> Result<Self> {
        let (bus, pool, local) = match &place.remote {
            Some(address) => (Bus::connect(address).await?, DEFAULT_POOL.to_owned(), None),
            None => {
                let colony = place.local_colony()?;
                let (bus, pool) = colony.ensure(need).await?;
                (bus, pool, Some(colony))
            }
        };
        Ok(Self { bus, repo, pool, place, via: Via::Cli, local })
    }

    /// Restarts a local colony if part of it has died. A remote colony is left to its operator.
    pub async fn restart_if_down(&mut self) -> Result<()> {
        let Some(colony) = &self.local else { return Ok(()) };
        if colony.was_shut_down() {
            return Err(ShutDown.into());
        }
        if !(self.bus.connected() && self.bus.ping(None).await.is_ok_and(|worker| worker.is_some())) {
            (self.bus, self.pool) = colony.ensure(Need::AnyWorker).await?;
        }
        Ok(())
    }

    pub async fn find(&self, prefix: &str) -> Result<Journal> {
        self.bus.journal(self.find_key(prefix).await?).await
    }

    /// Finds a run without reading its log.
    pub async fn find_key(&self, prefix: &str) -> Result<RunKey> {
        let wanted = prefix.trim().to_lowercase();
        // A whole id needs no list of all runs.
        if let Some(key) = is_name(&wanted).then(|| RunKey::new(&self.repo, &wanted))
            && self.bus.has_log(&key).await?
        {
            return Ok(key);
        }
        let mut keys = self.bus.run_keys(&self.repo).await?;
        keys.retain(|key| !wanted.is_empty() && key.run.starts_with(&wanted));
        let key = match keys.as_slice() {
            [key] => key.clone(),
            [] => {
                return Err(Problem::new(english!("cli.no_such_run", prefix), english!("cli.no_such_run_hint")).into());
            }
            _ => {
                let ids: Vec<String> = keys.into_iter().map(|key| key.run.into()).collect();
                return Err(Problem::new(
                    english!("cli.ambiguous_run", prefix, ids = some_of(&ids)),
                    english!("cli.ambiguous_run_hint"),
                )
                .into());
            }
        };
        Ok(key)
    }

    /// Returns the repository's settings, or the defaults outside a repository.
    pub fn config(&self) -> Result<atta_config::Config, Problem> {
        self.place.config()
    }

    /// Returns a client that acts in the person's name.
    pub async fn repo_client(&self) -> RepoClient {
        RepoClient { requester: self.person().await, ..self.unnamed() }
    }

    /// Returns a client for queries. It saves the call to git that finds the person's name.
    pub fn unnamed(&self) -> RepoClient {
        RepoClient {
            bus: self.bus.clone(),
            repo: self.repo.clone(),
            pool: self.pool.clone(),
            track: atta_wire::STABLE_TRACK.to_owned(),
            requester: String::new(),
            via: self.via,
        }
    }

    pub async fn index(&self) -> Result<Index> {
        self.saved().index(Some(&self.repo)).await
    }

    pub fn saved(&self) -> Saved<'_> {
        self.place.saved(&self.bus)
    }

    /// Sends a command and waits for its receipt. `halt` is the number of the halt that the person saw.
    pub async fn send(&mut self, key: &RunKey, halt: u32, action: Action) -> Result<()> {
        let pool = if self.local.is_some() { self.pool.clone() } else { String::new() };
        let command = Command {
            id: random_id(16),
            by: self.person().await,
            via: self.via.into(),
            pool,
            halt,
            action: Some(action),
            ..Command::default()
        };
        // The engine recognizes a repeated command by its id, so it is safe to send it again after a crash.
        for _ in 1..SEND_TRIES {
            match self.bus.command(Sender::Operator, key, command.clone()).await {
                Err(error) if !error.is::<Problem>() => self.restart_if_down().await?,
                receipt => return receipt,
            }
        }
        self.bus.command(Sender::Operator, key, command).await
    }

    /// Returns the person's name, as git or the system knows it.
    pub async fn person(&self) -> String {
        let email = match &self.place.repository {
            Ok(repository) => repository.origin.setting("user.email").await,
            Err(_) => None,
        };
        email.or_else(|| std::env::var("USER").ok()).unwrap_or_else(|| "unknown".to_owned())
    }
}

pub fn repo_name(place: &Place, global: &Global) -> Result<RepoName, Problem> {
    match &global.repo {
        Some(name) if !is_name(name) => {
            Err(Problem::new(english!("cli.bad_repository_name", name), english!("cli.bad_repository_name_hint")))
        }
        Some(name) if place.remote.is_some() => Ok(name.into()),
        Some(name) if *name != place.repository()?.name => Err(Problem::new(
            english!("cli.other_repository", name = place.repository()?.name),
            english!("cli.other_repository_hint"),
        )),
        None if place.remote.is_some() && place.repository.is_err() => {
            Err(Problem::new(english!("cli.no_checkout"), english!("cli.no_checkout_hint")))
        }
        _ => Ok(place.repository()?.name.clone()),
    }
}
