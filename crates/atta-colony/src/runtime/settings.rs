//! What a worker process is told when it starts.

use std::path::PathBuf;

use atta_client::Repository;
use atta_config::Config;
use atta_git::origin::Origin;

#[derive(Debug, Clone, Copy, PartialEq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Group {
    Engine,
    Agents,
    Field,
    Edge,
}

impl Group {
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        <Self as strum::VariantArray>::VARIANTS.iter().copied()
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone)]
pub struct Settings {
    pub groups: Vec<Group>,
    /// This is `None` in a local colony.
    pub broker_url: Option<String>,
    pub pool: String,
    pub track: String,
    /// The folder with all of atta's state on this machine.
    pub home: PathBuf,
    /// The user's checkout, if the process was started in one.
    pub checkout: Option<Origin>,
    /// The folder for mirrors and checkouts.
    pub dir: PathBuf,
    /// The configuration at the start of the process. Runs use their pinned release instead.
    pub config: Config,
    /// The repositories that the edge serves, and whose observers the field group runs.
    pub repositories: Vec<Repository>,
    /// This replaces the configured number of slots in every lane of agents and checks.
    pub slots: Option<usize>,
    /// True if the worker takes over the runs of pools that have no worker. That is safe only on one machine, where all
    /// pools are alike.
    pub adopts: bool,
    /// True if a command started the worker, and not a person.
    pub background: bool,
}

impl Settings {
    pub fn runs(&self, group: Group) -> bool {
        self.groups.contains(&group)
    }
}
