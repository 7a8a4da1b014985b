//! The names of the queues that orders wait in.

use std::fmt;

const CHECKS: &str = "checks";
const EFFECTS: &str = "effects";
const AGENT_PREFIX: &str = "agent-";

/// The text form is a token of the broker's subjects, and is stored in logs.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum LaneName {
    Checks,
    Effects,
    /// Each agent has a lane of its own. This is the whole name, as [`LaneName::for_agent`] makes it.
    Agent(String),
}

impl LaneName {
    pub fn parse(name: &str) -> Option<Self> {
        match name {
            CHECKS => Some(Self::Checks),
            EFFECTS => Some(Self::Effects),
            name => name.starts_with(AGENT_PREFIX).then(|| Self::Agent(name.to_owned())),
        }
    }

    pub fn for_agent(agent: &str) -> Self {
        Self::Agent(format!("{AGENT_PREFIX}{agent}"))
    }

    pub fn as_str(&self) -> &str {
        match self {
            Self::Checks => CHECKS,
            Self::Effects => EFFECTS,
            Self::Agent(name) => name,
        }
    }

    pub fn agent(&self) -> Option<&str> {
        match self {
            Self::Agent(name) => name.strip_prefix(AGENT_PREFIX),
            Self::Checks | Self::Effects => None,
        }
    }
}

impl fmt::Display for LaneName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
