//! Where a command runs: atta's home, the repository around it, and the colony that it belongs to.

use std::path::PathBuf;

use anyhow::Result;
use atta_bus::{Address, Bus};
use atta_client::saved::Saved;
use atta_client::{Repository, known_secrets};
use atta_config::Config;
use atta_screen::secrets::Secrets;
use atta_text::english;
use atta_wire::Problem;
use etcetera::BaseStrategy;

use crate::colony_folder;

const COLONIES: &str = "colonies";

pub struct Place {
    pub home: PathBuf,
    /// A command for a remote colony works without a repository.
    pub repository: Result<Repository, Problem>,
    pub remote: Option<Address>,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn home() -> Result<PathBuf> {
    if let Some(home) = variable("ATTA_HOME") {
        return Ok(std::path::absolute(home)?);
    }
    let dirs = etcetera::choose_base_strategy()
        .map_err(|_| Problem::new(english!("cli.no_home"), english!("cli.no_home_hint")))?;
    Ok(dirs.state_dir().unwrap_or_else(|| dirs.data_dir()).join("atta"))
}

impl Place {
    pub async fn here() -> Result<Self> {
        let file = |name: &str| variable(name).map(PathBuf::from);
        let replicas = variable("ATTA_NATS_REPLICAS").map_or(Ok(1), |count| count.parse());
        let replicas =
            replicas.map_err(|_| Problem::new(english!("cli.bad_replicas"), english!("cli.bad_replicas_hint")))?;
        let remote = variable("ATTA_NATS_URL").map(|url| Address {
            url,
            token: None,
            user: variable("ATTA_NATS_USER"),
            password: variable("ATTA_NATS_PASSWORD"),
            credentials_file: file("ATTA_NATS_CREDS"),
            authority: file("ATTA_NATS_CA"),
            identity: file("ATTA_NATS_CERT").zip(file("ATTA_NATS_KEY")),
            replicas,
        });
        let (home, repository) = (home()?, Repository::discover(&std::env::current_dir()?).await);
        let repository = repository.map(|repository| {
            let (own_name, found) = (repository.name.clone(), colony_folder::find(repository, &home.join(COLONIES)));
            // In your own broker, the folder's name says which repository is meant.
            if remote.is_some() { found.clone().stored_as(own_name, found.state_dir) } else { found }
        });
        Ok(Self { home, repository, remote })
    }

    pub fn repository(&self) -> Result<&Repository, Problem> {
        self.repository.as_ref().map_err(Problem::clone)
    }

    /// Returns the repository's settings, or the defaults outside a repository.
    pub fn config(&self) -> Result<Config, Problem> {
        self.repository.as_ref().map_or_else(|_| Config::from_text(""), Repository::config)
    }

    /// Returns the secrets that a command must mask in what it sends from here.
    pub fn secrets(&self) -> Result<Secrets, Problem> {
        Ok(known_secrets(&self.config()?, self.repository.as_ref().ok().map(|repository| repository.origin.root())))
    }

    pub fn saved<'a>(&self, bus: &'a Bus) -> Saved<'a> {
        Saved::under(bus, &self.dir())
    }

    /// Returns the folder with this machine's state for the repository.
    pub fn dir(&self) -> PathBuf {
        self.repository
            .as_ref()
            .map_or_else(|_| self.home.join(COLONIES).join("elsewhere"), |own| own.state_dir.clone())
    }
}
