//! The comments on a pull request or a ticket. atta's own carry a key, since its account may be a person's too.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use atta_connectors::Error;
use atta_connectors::forge::{Forge, Topic, User};
use atta_connectors::tracker::Tracker;

const OPEN: &str = "<!-- atta:";
const CLOSE: &str = " -->";

pub(super) fn mark(key: &str, body: &str) -> String {
    format!("{OPEN}{key}{CLOSE}\n{body}")
}

pub(super) fn key_in(body: &str) -> Option<&str> {
    Some(body.trim_start().strip_prefix(OPEN)?.split_once(CLOSE)?.0)
}

pub(super) struct Said {
    pub id: String,
    pub author: User,
    pub body: String,
    /// If atta wrote it.
    pub key: Option<String>,
    pub private: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Conversation<'a> {
    Pull(&'a dyn Forge, u64),
    Ticket(&'a dyn Tracker, &'a str),
}

impl Conversation<'_> {
    /// Oldest first.
    pub async fn read(&self) -> Result<Vec<Said>> {
        Ok(match *self {
            Self::Pull(forge, number) => {
                let (me, comments) = (forge.me().await?, forge.comments(Topic::Pull(number)).await?);
                let said = comments.into_iter().map(|comment| {
                    let key = key_in(&comment.body)
                        .filter(|_| comment.author.login.eq_ignore_ascii_case(&me))
                        .map(str::to_owned);
                    Said { key, id: comment.id, author: comment.author, body: comment.body, private: false }
                });
                said.collect()
            }
            Self::Ticket(tracker, id) => {
                let said = tracker.notes(id).await?.into_iter().map(|note| {
                    let author = User { bot: note.author.ends_with("[bot]"), login: note.author };
                    Said { key: note.key, id: note.id, author, body: note.body, private: note.private }
                });
                said.collect()
            }
        })
    }

    /// `known` is what `read` gave. A comment with this key is not repeated.
    pub async fn put(&self, known: &[Said], key: &str, body: &str, editable: bool) -> Result<()> {
        match (*self, known.iter().find(|said| said.key.as_deref() == Some(key))) {
            (Self::Ticket(tracker, id), _) => tracker.note(id, key, body, None).await?,
            (Self::Pull(forge, number), Some(said)) if editable => {
                forge.edit_comment(Topic::Pull(number), &said.id, &mark(key, body)).await?
            }
            (Self::Pull(..), Some(_)) => {}
            (Self::Pull(forge, number), None) => drop(forge.comment(Topic::Pull(number), &mark(key, body)).await?),
        }
        Ok(())
    }

    /// A write that was under way when its worker died can land after the retry has looked for it.
    pub async fn remove_twins(&self) -> Result<()> {
        let mut seen = HashSet::new();
        for said in
            self.read().await?.iter().filter(|said| said.key.as_ref().is_some_and(|key| !seen.insert(key.clone())))
        {
            match *self {
                Self::Pull(forge, number) => forge.delete_comment(Topic::Pull(number), &said.id).await?,
                Self::Ticket(tracker, id) => drop(tracker.remove_note(id, &said.id).await?),
            }
        }
        Ok(())
    }
}

/// Who may give orders. Each name is asked about once.
#[derive(Default)]
pub(super) struct Writers(HashMap<(bool, String), bool>);

impl Writers {
    pub async fn include(&mut self, on: Conversation<'_>, login: &str) -> Result<bool> {
        let key = (matches!(on, Conversation::Pull(..)), login.to_owned());
        if let Some(known) = self.0.get(&key) {
            return Ok(*known);
        }
        let answer = match on {
            Conversation::Pull(forge, _) => forge.may_write(login).await,
            Conversation::Ticket(tracker, _) => tracker.may_order(login).await,
        };
        let may = match answer {
            Err(Error::Forbidden(cause)) => {
                tracing::warn!("{login} is not obeyed, since it cannot be told whether they may write: {cause}");
                false
            }
            answer => answer?,
        };
        Ok(*self.0.entry(key).or_insert(may))
    }
}
