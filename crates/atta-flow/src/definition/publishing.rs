//! The settings for what a run shows on the forge, the tracker and chat.

use std::time::Duration;

use atta_wire::Task;

#[derive(Debug, Clone, Default)]
pub struct Publishing {
    /// Without a forge, the result is a local branch.
    pub forge: Option<ForgeRules>,
    pub chat: bool,
    /// The tracker closes a ticket that is moved to *in review*.
    pub review_closes: bool,
    pub people: Vec<Person>,
    /// These people are mentioned. If the list is empty, the people who asked for the work are.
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

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Person {
    /// Any of these names identifies the person.
    pub names: Vec<String>,
    pub email: Option<String>,
    pub forge: Option<String>,
    pub slack: Option<String>,
}

impl Publishing {
    pub fn person(&self, name: &str) -> Option<&Person> {
        self.people.iter().find(|person| person.names.iter().any(|own| own.eq_ignore_ascii_case(name)))
    }

    /// The people under `mention` hear that a pull request is ready, or else the requester and the ticket's author.
    /// Other news goes to a requester who is known. Without one, it goes to the same people.
    fn audience(&self, requester: &str, task: &Task, is_ready: bool) -> Vec<Person> {
        let by_login = |login: &str| Person { forge: Some(login.to_owned()), ..Person::default() };
        let known = |name: &str| self.person(name).cloned();
        let is_on_forge = task.ticket().is_some_and(|ticket| !ticket.reference.is_empty());
        let author = Some(&task.author)
            .filter(|author| !author.is_empty())
            .and_then(|author| known(author).or(is_on_forge.then(|| by_login(author))));
        match known(requester) {
            Some(requester) if !is_ready => vec![requester],
            requester if self.mention.is_empty() => {
                let author = author.filter(|author| Some(author) != requester.as_ref());
                requester.into_iter().chain(author).collect()
            }
            // A name under `mention` that is not among the people is taken as a login.
            Some(_) | None => {
                let names = self.mention.iter().map(|name| name.trim_start_matches('@'));
                names.map(|name| known(name).unwrap_or_else(|| by_login(name))).collect()
            }
        }
    }

    pub(crate) fn forge_mentions(&self, requester: &str, task: &Task, is_ready: bool) -> String {
        self.audience(requester, task, is_ready)
            .into_iter()
            .filter_map(|person| Some(format!("@{} ", person.forge?)))
            .collect()
    }

    pub(crate) fn chat_mentions(&self, requester: &str, task: &Task, is_ready: bool) -> Vec<String> {
        self.audience(requester, task, is_ready).into_iter().filter_map(|person| person.slack).collect()
    }
}
