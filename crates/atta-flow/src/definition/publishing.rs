//! The settings for what a run shows on the forge, the tracker and chat.

use std::time::Duration;

#[derive(Debug, Clone, Default)]
pub struct Publishing {
    /// Without a forge, the result is a local branch.
    pub forge: Option<ForgeRules>,
    pub chat: bool,
    /// The tracker closes a ticket that is moved to *in review*.
    pub review_closes: bool,
    pub people: Vec<Person>,
    /// These people are mentioned. If the list is empty, the person who asked for the run is.
    pub mention: Vec<String>,
}

#[derive(Debug, Clone, Default)]
pub struct ForgeRules {
    /// The pull request opens at the first commit, before atta's own reviews.
    pub early: bool,
    /// All hand-overs go into one comment.
    pub fold: bool,
    pub ci: Ci,
    pub ci_reruns: u32,
    pub bots: Vec<String>,
    pub template: String,
    /// After CI turns green, atta waits this long for further checks to appear.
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
    /// Only these checks count, and all of them must report.
    Named(Vec<String>),
}

#[derive(Debug, Clone, Default)]
pub struct Person {
    /// Any of these names identifies the person.
    pub names: Vec<String>,
    pub forge: Option<String>,
    pub slack: Option<String>,
}

impl Publishing {
    fn person(&self, name: &str) -> Option<&Person> {
        self.people.iter().find(|person| person.names.iter().any(|own| own.eq_ignore_ascii_case(name)))
    }

    /// The people under `mention` hear that a pull request is `ready`. Other news goes to a requester who is known.
    fn audience<'a>(&'a self, requester: &'a str, ready: bool) -> Vec<&'a str> {
        let chosen = self.mention.iter().map(|name| name.trim_start_matches('@'));
        if (ready || self.person(requester).is_none()) && !self.mention.is_empty() {
            chosen.collect()
        } else {
            vec![requester]
        }
    }

    /// A name under `mention` that is not among the people is taken as a login.
    pub(crate) fn forge_mentions(&self, requester: &str, ready: bool) -> String {
        let login = |name: &str| match self.person(name) {
            Some(person) => person.forge.clone(),
            None => (name != requester || !self.mention.is_empty()).then(|| name.to_owned()),
        };
        self.audience(requester, ready).into_iter().filter_map(login).map(|login| format!("@{login} ")).collect()
    }

    pub(crate) fn chat_mentions(&self, requester: &str, ready: bool) -> Vec<String> {
        self.audience(requester, ready).into_iter().filter_map(|name| self.person(name)?.slack.clone()).collect()
    }
}
