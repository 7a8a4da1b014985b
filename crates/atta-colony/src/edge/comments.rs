//! The comments on a pull request or a ticket. atta's own comments carry a key, because its account may also be a
//! person's.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use atta_connectors::Error;
use atta_connectors::forge::{Forge, Topic, User};
use atta_connectors::tracker::Tracker;
use atta_flow::model::{Micros, RunId, WriteKey};
use atta_text::is_name;
use atta_text::marker::{key_in, mark};
use jiff::Timestamp;

/// Returns the key that identifies one of a run's writes outside atta. Posted comments contain it, so it must not change.
pub(super) fn marker_key(run: &RunId, write_key: &str) -> String {
    format!("{run}:{write_key}")
}

pub(super) fn parse_marker_key(key: &str) -> Option<(RunId, WriteKey)> {
    let (run, write_key) = key.split_once(':').filter(|(run, _)| is_name(run))?;
    Some((run.into(), WriteKey::parse(write_key)))
}

pub(super) struct PostedComment {
    pub id: String,
    pub author: User,
    pub body: String,
    /// Is set if atta wrote the comment.
    pub key: Option<String>,
    /// Is set if another account wrote a marker on a ticket, as another colony does.
    pub foreign_key: Option<String>,
    pub private: bool,
    /// Is set on a tracker that hides resolved comments.
    written_by: Option<Timestamp>,
}

impl PostedComment {
    /// Returns true if the comment's time shows that it is not older than `time`. This stands in for its place below
    /// one of atta's comments, when that one is hidden.
    pub fn is_since(&self, time: Micros) -> bool {
        self.written_by.is_some_and(|written_by| written_by.as_microsecond() > time.0)
    }

    /// Returns true if the comment is from any colony, or pretends to be.
    pub fn has_marker(&self) -> bool {
        self.key.is_some() || self.foreign_key.is_some()
    }

    /// Returns the key of the write that made this comment, if it belongs to `run`.
    pub fn write_key(&self, run: &RunId) -> Option<WriteKey> {
        parse_marker_key(self.key.as_ref()?).filter(|(owner, _)| owner == run).map(|(_, key)| key)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Comments<'a> {
    Pull(&'a dyn Forge, u64),
    Ticket(&'a dyn Tracker, &'a str),
}

impl Comments<'_> {
    /// Returns the comments, oldest first.
    pub async fn read(&self) -> Result<Vec<PostedComment>> {
        Ok(match *self {
            Self::Pull(forge, number) => {
                let (me, comments) = (forge.me().await?, forge.comments(Topic::Pull(number)).await?);
                let posted = comments.into_iter().map(|comment| {
                    let key = key_in(&comment.body)
                        .filter(|_| comment.author.login.eq_ignore_ascii_case(&me))
                        .map(str::to_owned);
                    PostedComment {
                        key,
                        foreign_key: None,
                        id: comment.id,
                        author: comment.author,
                        body: comment.body,
                        private: false,
                        written_by: None,
                    }
                });
                posted.collect()
            }
            Self::Ticket(tracker, id) => {
                let posted = tracker.notes(id).await?.into_iter().map(|note| {
                    let author = User { bot: note.author.ends_with("[bot]"), login: note.author };
                    PostedComment {
                        key: note.key,
                        foreign_key: note.foreign_key,
                        id: note.id,
                        author,
                        body: note.body,
                        private: note.private,
                        written_by: note.written_by,
                    }
                });
                posted.collect()
            }
        })
    }

    /// Posts a comment, unless `known` already has one with this key. That one is updated if it is `editable`
    /// and differs.
    pub async fn put(&self, known: &[PostedComment], key: &str, body: &str, editable: bool) -> Result<()> {
        let marked = mark(key, body);
        match (*self, known.iter().find(|posted| posted.key.as_deref() == Some(key))) {
            (Self::Ticket(tracker, id), _) => tracker.note(id, key, body, None).await?,
            (Self::Pull(forge, number), Some(posted)) if editable && posted.body.trim() != marked.trim() => {
                forge.edit_comment(Topic::Pull(number), &posted.id, &marked).await?
            }
            (Self::Pull(..), Some(_)) => {}
            (Self::Pull(forge, number), None) => drop(forge.comment(Topic::Pull(number), &marked).await?),
        }
        Ok(())
    }

    /// Gives one of atta's comments a new key and a new text. Returns false if the tracker cannot do that.
    pub async fn rewrite(&self, posted: &PostedComment, key: &str, body: &str) -> Result<bool> {
        Ok(match *self {
            Self::Pull(forge, number) => {
                forge.edit_comment(Topic::Pull(number), &posted.id, &mark(key, body)).await.map(|()| true)?
            }
            Self::Ticket(tracker, id) => {
                tracker.rewrite_note(id, (&posted.id, posted.key.as_deref().unwrap_or_default()), key, body).await?
            }
        })
    }

    /// Removes one of atta's comments. Returns false if the tracker cannot do that.
    pub async fn remove(&self, posted: &PostedComment) -> Result<bool> {
        let removed = match *self {
            Self::Pull(forge, number) => forge.delete_comment(Topic::Pull(number), &posted.id).await.map(|()| true),
            Self::Ticket(tracker, id) => tracker.remove_note(id, &posted.id).await,
        };
        match removed {
            // Another worker removed it first.
            Err(Error::NotFound(_)) => Ok(true),
            removed => Ok(removed?),
        }
    }

    /// Removes duplicates of atta's comments. A request from a worker that timed out can arrive after the retry has
    /// looked for it.
    pub async fn remove_duplicates(&self) -> Result<()> {
        let mut seen = HashSet::new();
        for posted in
            self.read().await?.iter().filter(|posted| posted.key.as_ref().is_some_and(|key| !seen.insert(key.clone())))
        {
            self.remove(posted).await?;
        }
        Ok(())
    }
}

/// Caches who has write access, and so may give slash commands.
#[derive(Default)]
pub(super) struct WriteAccess(HashMap<(bool, String), bool>);

impl WriteAccess {
    pub async fn is_granted(&mut self, on: Comments<'_>, login: &str) -> Result<bool> {
        let key = (matches!(on, Comments::Pull(..)), login.to_owned());
        if let Some(known) = self.0.get(&key) {
            return Ok(*known);
        }
        let answer = match on {
            Comments::Pull(forge, _) => forge.may_write(login).await,
            Comments::Ticket(tracker, _) => tracker.may_order(login).await,
        };
        let may = match answer {
            Err(Error::Forbidden(cause)) => {
                tracing::warn!(
                    "comments by {login} are ignored, because their write access cannot be checked: {cause}"
                );
                false
            }
            answer => answer?,
        };
        Ok(*self.0.entry(key).or_insert(may))
    }
}
