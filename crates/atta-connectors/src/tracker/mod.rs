//! Issues of the forges, Redmine, Notion and a folder of Markdown files behind one trait.

mod files;
mod forge;
mod marker;
mod model;
mod notion;
mod redmine;
mod statuses;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;

pub use self::marker::{mark, unmark};
pub use self::model::*;
use crate::{Error, Result, Throttle};

const MOST_FOUND: usize = 10;
const LARGEST_DOWNLOAD: u64 = 32 << 20;

/// One project's tickets.
#[async_trait]
pub trait Tracker: Send + Sync {
    /// Sends nothing. `None` for what cannot be one of this project's tickets.
    fn id_of(&self, url_or_id: &str) -> Option<String>;
    /// As authors and assignees are given: a login, or on Notion a user's id.
    async fn me(&self) -> Result<String>;
    /// The credential works, the project exists, and each stage and each configured property has a name that exists.
    async fn check(&self) -> Result<()>;
    /// All that match the filter and are to do or in progress, oldest first. Notion's come without bodies.
    async fn list(&self) -> Result<Vec<Ticket>>;
    /// By whether the parent relation is used in the data.
    async fn shape(&self) -> Result<Shape>;
    async fn ticket(&self, id: &str) -> Result<Ticket>;
    /// All that writing a note must leave as it is, by name.
    async fn fields(&self, id: &str) -> Result<BTreeMap<String, String>> {
        let Ticket { title, body, assignees, status, .. } = self.ticket(id).await?;
        let fields = [("title", title), ("description", body), ("assignee", assignees.join(", ")), ("status", status)];
        Ok(fields.map(|(name, value)| (name.to_owned(), value)).into())
    }
    /// The names that its author, assignees and commenters go by.
    async fn people(&self, id: &str) -> Result<Vec<String>> {
        let (ticket, notes) = (self.ticket(id).await?, self.notes(id).await?);
        Ok(notes.into_iter().map(|note| note.author).chain(ticket.assignees).chain([ticket.author]).collect())
    }
    /// The direct ones, closed ones too, in the tracker's order.
    async fn children(&self, id: &str) -> Result<Vec<Ticket>>;
    /// Reopens a closed ticket where the stage is an open one. `Refused` when the service ignored it.
    async fn set_stage(&self, id: &str, stage: Stage) -> Result<()>;

    /// Oldest first.
    async fn notes(&self, id: &str) -> Result<Vec<Note>>;
    /// Writes only what is not yet there under `key`, so a repeat completes a write that was cut off. Long text goes
    /// on under `KEY-part2` and so on. Where a file cannot be attached, its text follows under `KEY-file`.
    /// With a file and no text, only the file is written.
    async fn note(&self, id: &str, key: &str, markdown: &str, file: Option<(&str, &[u8])>) -> Result<()>;
    /// What the tracker recorded as changed along with the note or file under `key`, other than those.
    async fn side_effects(&self, _id: &str, _key: &str, _file: &str) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
    /// One of our own. False where the tracker cannot.
    async fn remove_note(&self, id: &str, note: &str) -> Result<bool>;
    async fn may_order(&self, author: &str) -> Result<bool>;

    /// A repeat of the key gives the existing ticket, if it is a child of the parent or a recent one.
    async fn create(&self, new: &NewTicket) -> Result<Ticket>;
    /// At most ten, open or closed.
    async fn search(&self, words: &str) -> Result<Vec<Ticket>>;
    /// At most 32 MiB.
    async fn download(&self, attachment: &Attachment) -> Result<Vec<u8>>;
}

/// Checks the settings, and sends nothing yet.
pub fn connect(settings: Settings, throttle: Arc<dyn Throttle>) -> Result<Arc<dyn Tracker>> {
    let Settings { source, filter, states } = settings;
    Ok(match source {
        Source::Forge(settings) => Arc::new(forge::Issues::new(settings, filter, states, throttle)?),
        Source::Redmine { url, project, key, textile } => {
            Arc::new(redmine::Redmine::new(redmine::Api::new(&url, &project, key, throttle)?, textile, filter, states)?)
        }
        Source::Notion { api_url, token, database, properties } => {
            let api = notion::Api::new(api_url, token, &database, throttle)?;
            Arc::new(notion::Notion::new(api, properties, filter, states))
        }
        Source::Files { dir } => Arc::new(files::Files::new(&dir, filter, &states)?),
    })
}

fn same(one: &str, other: &str) -> bool {
    one.trim().to_lowercase() == other.trim().to_lowercase()
}

/// "12" or "#12".
fn number(text: &str) -> Option<u64> {
    let digits = text.trim().strip_prefix('#').unwrap_or(text.trim());
    digits.parse().ok().filter(|number| *number > 0 && !digits.starts_with('+'))
}

fn numbered(id: &str) -> Result<u64> {
    number(id).ok_or_else(|| no_ticket(id))
}

fn no_ticket(id: &str) -> Error {
    Error::NotFound(format!("the project has no ticket {id:?}"))
}

fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
    Error::Refused(format!("there is no {what} {name:?}, only {:?}", known.into_iter().collect::<Vec<_>>()))
}

/// False when it is gone already.
fn removable(notes: &[Note], id: &str, me: &str) -> Result<bool> {
    match notes.iter().find(|note| note.id == id) {
        Some(note) if note.author != me => Err(Error::Refused(format!("the note {id} is not atta's"))),
        note => Ok(note.is_some()),
    }
}
