//! What atta needs from a tracker. `tests/connectors/trackers/contract.rs` checks each tracker against these promises.

use std::collections::BTreeMap;

use async_trait::async_trait;

use super::model::{Attachment, Blocker, Details, NewTicket, Note, Shape, Stage, Ticket};
use crate::Result;

/// The tickets of one project. `Error::NotFound` means that a ticket does not exist.
#[async_trait]
pub trait Tracker: Send + Sync {
    /// Returns the id for a ticket's URL or id, or `None` if it cannot be a ticket of this project. No request is sent,
    /// so this also works for a deleted ticket.
    fn id_of(&self, url_or_id: &str) -> Option<String>;
    /// Returns atta's account in the form that authors and assignees have: a login, or on Notion a user's id.
    async fn me(&self) -> Result<String>;
    /// Checks that the credential works, that the project exists, and that each configured stage and property exists.
    async fn check(&self) -> Result<()>;
    /// Names the writes that runs need and the credential may not make. It changes nothing.
    async fn missing_permissions(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
    /// Lists the tickets that match the filter and are to do or in progress, oldest first. A tracker may leave out
    /// their bodies, as Notion does.
    async fn list(&self) -> Result<Vec<Ticket>>;
    /// Returns the id and the cause for each ticket that `list` leaves out because it may be mistyped or damaged.
    async fn unclear(&self) -> Result<Vec<(String, String)>> {
        Ok(Vec::new())
    }
    /// Finds out from the data whether tickets have parents.
    async fn shape(&self) -> Result<Shape>;
    /// Reads one ticket, with its body.
    async fn ticket(&self, id: &str) -> Result<Ticket>;
    /// Reads the ticket's other fields, its links, and the files that `ticket` does not list.
    async fn details(&self, id: &str) -> Result<Details>;
    /// Returns the Markdown by which another ticket's text names this one.
    fn reference(&self, ticket: &Ticket) -> String {
        ticket.url.clone()
    }
    /// Returns the fields that writing a note must not change, by name.
    async fn fields(&self, id: &str) -> Result<BTreeMap<String, String>> {
        let Ticket { title, body, assignees, status, .. } = self.ticket(id).await?;
        let fields = [("title", title), ("description", body), ("assignee", assignees.join(", ")), ("status", status)];
        Ok(fields.map(|(name, value)| (name.to_owned(), value)).into())
    }
    /// Returns the names of the ticket's author, assignees and commenters.
    async fn people(&self, id: &str) -> Result<Vec<String>> {
        let (ticket, notes) = (self.ticket(id).await?, self.notes(id).await?);
        Ok(notes.into_iter().map(|note| note.author).chain(ticket.assignees).chain([ticket.author]).collect())
    }
    /// Lists the direct children in the tracker's order, also the closed ones.
    async fn children(&self, id: &str) -> Result<Vec<Ticket>>;
    /// Lists what the tracker's own links say that the ticket is blocked by, also what is closed.
    async fn linked_blockers(&self, _id: &str) -> Result<Vec<Blocker>> {
        Ok(Vec::new())
    }
    /// Reads what a reference in the text of the ticket `from` names. Returns `None` if it has no form of this tracker.
    async fn look_up(&self, _from: &str, reference: &str) -> Result<Option<Blocker>> {
        let Some(id) = self.id_of(reference) else { return Ok(None) };
        Ok(Some(Blocker::of(reference.to_owned(), self.ticket(&id).await?)))
    }
    /// Moves a ticket to a stage, and reopens it if the stage is an open one. Returns `Refused` if the service ignored
    /// the change.
    async fn set_stage(&self, id: &str, stage: Stage) -> Result<()>;

    /// Lists a ticket's notes (comments), oldest first. It fills in `key` for those that `note` wrote.
    async fn notes(&self, id: &str) -> Result<Vec<Note>>;
    /// Writes a note, unless one with `key` exists. So a repeated call finishes a write that was interrupted. Long text
    /// continues under `KEY-part2` and so on. If the file cannot be attached, its text follows under `KEY-file`. With a
    /// file and no text, only the file is written.
    async fn note(&self, id: &str, key: &str, markdown: &str, file: Option<(&str, &[u8])>) -> Result<()>;
    /// Stores a picture for a note, and returns the target for a Markdown image. It is `None` if the tracker does not take
    /// the picture. The name must be plain ASCII, and differ for each content.
    async fn add_picture(&self, _id: &str, _name: &str, _bytes: &[u8]) -> Result<Option<String>> {
        Ok(None)
    }
    /// Returns the other fields that the tracker changed when it stored the note or the file under `key`.
    async fn side_effects(&self, _id: &str, _key: &str, _file: &str) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
    /// Gives one of atta's own notes a new key and a new text, in its place. `old` is the note's id and its key.
    /// Returns false if the tracker cannot do that.
    async fn rewrite_note(&self, _id: &str, _old: (&str, &str), _key: &str, _markdown: &str) -> Result<bool> {
        Ok(false)
    }
    /// Removes one of atta's own notes. Returns false if the tracker cannot remove notes.
    async fn remove_note(&self, id: &str, note: &str) -> Result<bool>;
    /// Returns true if this author's notes may answer questions and give slash commands.
    async fn may_order(&self, author: &str) -> Result<bool>;

    /// Returns true if another colony may work under this account, so that its claims count.
    async fn may_claim(&self, author: &str) -> Result<bool> {
        self.may_order(author).await
    }

    /// Creates a ticket. If a child of the parent or a recent ticket has the same key, returns that ticket instead.
    async fn create(&self, new: &NewTicket) -> Result<Ticket>;
    /// Returns at most ten tickets, open or closed, that have all the words.
    async fn search(&self, words: &str) -> Result<Vec<Ticket>>;
    /// Downloads a ticket's attachment of at most 100 MiB.
    async fn download(&self, id: &str, attachment: &Attachment) -> Result<Vec<u8>>;
}
