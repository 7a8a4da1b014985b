//! Turns a bug report from any source into an investigation's task.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use atta_bus::{Bus, RunKey};
use atta_connectors::tracker::{LARGEST_DOWNLOAD, beside};
use atta_flow::model::RepoName;
use atta_flow::run::Run;
use atta_screen::personal::Mask;
use atta_screen::secrets::Secrets;
use atta_text::{Media, decode_damaged, english, headline};
use atta_wire::task::Origin;
use atta_wire::{Attachment, ReadTicket, Task, Ticket, digest};

const MAX_ATTACHMENTS: usize = 20;
pub const MAX_ATTACHMENT_BYTES: usize = LARGEST_DOWNLOAD as usize;
const MAX_TEXT_BYTES: usize = 16 << 20;
/// Each session of a role gets all files.
const MAX_TOTAL_BYTES: usize = 200 << 20;

/// Collects a report's attachments. Secrets and personal data are masked in all text that it holds.
pub struct BugReport<'a> {
    mask: Mask,
    people: Vec<String>,
    secrets: &'a Secrets,
    attachments: Vec<Attachment>,
    stored_bytes: usize,
    notes: Vec<String>,
}

impl<'a> BugReport<'a> {
    pub fn new(people: &[String], secrets: &'a Secrets) -> Self {
        Self {
            mask: Mask::of(people, &[]),
            people: people.to_vec(),
            secrets,
            attachments: Vec::new(),
            stored_bytes: 0,
            notes: Vec::new(),
        }
    }

    pub fn masked(&self, text: &str) -> String {
        self.mask.apply(&self.secrets.and_logins().mask(text))
    }

    /// Adds a file. `read` is awaited only if there is room. A file that cannot be used is left out, with a note.
    pub async fn attach(&mut self, bus: &Bus, name: &str, read: impl Future<Output = Result<Vec<u8>>>) -> Result<()> {
        let content = async {
            ensure!(self.attachments.len() < MAX_ATTACHMENTS, english!("attachment.too_many", most = MAX_ATTACHMENTS));
            self.usable(name, read.await?)
        };
        match content.await {
            Ok(bytes) => {
                let (name, blob) = (self.masked(name), bus.put_blob(&bytes).await?);
                self.attachments.push(Attachment { name, blob, ..Attachment::default() });
                self.stored_bytes += bytes.len();
            }
            Err(cause) => self.leave_out(name, cause),
        }
        Ok(())
    }

    /// Text is decoded and masked here. Other formats are only recognised, because the sandbox is the place to parse them.
    fn usable(&self, name: &str, bytes: Vec<u8>) -> Result<Vec<u8>> {
        let is_media = Media::of(&bytes).is_some();
        ensure!(is_media || !Media::is_named(name), english!("attachment.not_as_named"));
        let most = if is_media { MAX_ATTACHMENT_BYTES } else { MAX_TEXT_BYTES };
        ensure!(bytes.len() <= most, english!("attachment.too_large", mib = most >> 20));
        let fits = self.stored_bytes + bytes.len() <= MAX_TOTAL_BYTES;
        ensure!(fits, english!("attachment.too_much", mib = MAX_TOTAL_BYTES >> 20));
        if is_media {
            return Ok(bytes);
        }
        let text = decode_damaged(&bytes).map_err(|cause| anyhow!(english!("attachment.unknown_format", cause)))?;
        Ok(self.masked(&text).into_bytes())
    }

    pub fn leave_out(&mut self, name: &str, cause: impl ToString) {
        self.note(&english!("attachment.unread", name = headline(name, 200), cause = cause.to_string()));
    }

    pub fn note(&mut self, text: &str) {
        // A ticket can name any number of files.
        if self.notes.len() < 5 * MAX_ATTACHMENTS {
            self.notes.push(self.masked(text));
        }
    }

    /// Adds the files that go with a task's file.
    pub async fn attach_beside(&mut self, bus: &Bus, task: &Path, text: &str) -> Result<()> {
        let folder = task.parent().unwrap_or(Path::new(""));
        for (name, path) in beside::files(task, text) {
            self.attach(bus, &name, async { Ok(beside::read(folder, &path)?) }).await?;
        }
        Ok(())
    }

    /// Returns the files, and a note for each one that was left out.
    pub fn into_files(self) -> (Vec<Attachment>, Vec<String>) {
        (self.attachments, self.notes)
    }

    pub fn into_task(self, source: String, ticket: Option<Ticket>, text: &str) -> Result<ReadTicket> {
        let (task, _) = atta_flow::task::parse(self.masked(text).as_bytes())?;
        let report = atta_wire::BugReport {
            source,
            ticket,
            attachments: self.attachments,
            dry_run: false,
            people: self.people,
            unread: self.notes.clone(),
        };
        Ok(ReadTicket {
            task: Some(Task { origin: Some(Origin::BugReport(report)), ..task }),
            notes: self.notes,
            ..ReadTicket::default()
        })
    }
}

/// Returns the latest investigation of a report, and the key for the next. `source` is its URL or its text.
pub async fn investigations(bus: &Bus, repo: &RepoName, source: &str) -> Result<(Option<Run>, RunKey)> {
    bus.runs_of_ticket(repo, &format!("\0case {}", digest(source))).await
}
