//! A run's pull request: what is owed to it, and what its state calls for.

pub mod ci_log;
mod describe;
pub(crate) mod next_action;
pub(crate) mod outbox;
pub mod slash_commands;

use std::time::Duration;

pub use outbox::{HALT, minds_ticket};

/// How a run shows itself outside.
#[derive(Debug, Clone, Default)]
pub struct Outlet {
    /// Without one, the result is a local branch.
    pub forge: Option<ForgeRules>,
    pub chat: bool,
    /// Whether a ticket is closed by moving it to *in review*.
    pub review_closes: bool,
    pub people: Vec<Person>,
    /// Who is told. Empty stands for whoever asked for the run.
    pub mention: Vec<String>,
}

#[derive(Debug, Clone, Default)]
pub struct ForgeRules {
    /// The pull request opens at the first commit, and not only after atta's own reviews.
    pub early: bool,
    /// All hand-overs go into one comment.
    pub fold: bool,
    pub ci: Ci,
    pub ci_reruns: u32,
    pub bots: Vec<String>,
    pub template: String,
    /// For a check that has yet to register.
    pub settle: Duration,
    pub draft_wait: Duration,
    pub start_timeout: Duration,
    pub ci_timeout: Duration,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Ci {
    #[default]
    Auto,
    None,
    /// Only these count, and all of them must report.
    Named(Vec<String>),
}

#[derive(Debug, Clone, Default)]
pub struct Person {
    /// All that they go by, for finding them.
    pub names: Vec<String>,
    pub forge: Option<String>,
    pub slack: Option<String>,
}

impl Outlet {
    fn person(&self, name: &str) -> Option<&Person> {
        self.people.iter().find(|person| person.names.iter().any(|own| own.eq_ignore_ascii_case(name)))
    }

    /// Of a `ready` pull request, or else of whoever asked.
    fn audience<'a>(&'a self, requester: &'a str, ready: bool) -> Vec<&'a str> {
        let chosen = self.mention.iter().map(|name| name.trim_start_matches('@'));
        if (ready || self.person(requester).is_none()) && !self.mention.is_empty() {
            chosen.collect()
        } else {
            vec![requester]
        }
    }

    /// A name under `mention` that is not among the people is taken as a login.
    fn forge_mentions(&self, requester: &str, ready: bool) -> String {
        let login = |name: &str| match self.person(name) {
            Some(person) => person.forge.clone(),
            None => (name != requester || !self.mention.is_empty()).then(|| name.to_owned()),
        };
        self.audience(requester, ready).into_iter().filter_map(login).map(|login| format!("@{login} ")).collect()
    }

    fn chat_mentions(&self, requester: &str, ready: bool) -> Vec<String> {
        self.audience(requester, ready).into_iter().filter_map(|name| self.person(name)?.slack.clone()).collect()
    }
}
