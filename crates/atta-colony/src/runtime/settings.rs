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
    pub pool: String,
    pub track: String,
    /// All of atta's state on this machine.
    pub home: PathBuf,
    /// The user's checkout, if the process was started in one.
    pub checkout: Option<Origin>,
    /// For mirrors and checkouts.
    pub dir: PathBuf,
    /// As it was when the process started. Only slots and disk use are taken from it.
    pub config: Config,
    /// Those that the edge serves, and whose observers the field group runs.
    pub repositories: Vec<Repository>,
    /// For every lane of agents and checks, in place of the configured number.
    pub slots: Option<usize>,
    /// Take over the runs of pools that have no worker. Only on one machine are all pools alike.
    pub adopts: bool,
    /// A command started it, and not a person.
    pub background: bool,
}

impl Settings {
    pub fn runs(&self, group: Group) -> bool {
        self.groups.contains(&group)
    }
}
