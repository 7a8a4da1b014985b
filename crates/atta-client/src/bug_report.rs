//! Turns a bug report from any source into an investigation's task.

use anyhow::{Result, bail};
use atta_bus::{Bus, RunKey};
use atta_flow::model::RepoName;
use atta_flow::run::Run;
use atta_screen::personal::Mask;
use atta_screen::secrets::Secrets;
use atta_text::{decode, english};
use atta_wire::task::Origin;
use atta_wire::{Attachment, ReadTicket, Task, Ticket, digest};

const MAX_ATTACHMENTS: usize = 10;
/// Model providers accept no larger image.
pub const MAX_ATTACHMENT_BYTES: usize = 5 << 20;
const IMAGE_EXTENSIONS: [&str; 5] = ["png", "jpg", "jpeg", "gif", "webp"];

/// Collects a report's attachments. Secrets and personal data are masked in all text that it holds.
pub struct BugReport<'a> {
    mask: Mask,
    people: Vec<String>,
    secrets: &'a Secrets,
    attachments: Vec<Attachment>,
    notes: Vec<String>,
}

impl<'a> BugReport<'a> {
    pub fn new(people: &[String], secrets: &'a Secrets) -> Self {
        Self {
            mask: Mask::of(people, &[]),
            people: people.to_vec(),
            secrets,
            attachments: Vec::new(),
            notes: Vec::new(),
        }
    }

    pub fn masked(&self, text: &str) -> String {
        self.mask.apply(&self.secrets.and_logins().mask(text))
    }

    /// Adds a file. `read` is awaited only if there is room. A file that cannot be used is left out, with a note.
    pub async fn attach(&mut self, bus: &Bus, name: &str, read: impl Future<Output = Result<Vec<u8>>>) -> Result<()> {
        let is_image = IMAGE_EXTENSIONS.contains(&name.rsplit('.').next().unwrap_or_default().to_lowercase().as_str());
        let content = async {
            anyhow::ensure!(
                self.attachments.len() < MAX_ATTACHMENTS,
                english!("start_run.too_many_attachments", max_attachments = MAX_ATTACHMENTS)
            );
            match read.await? {
                bytes if bytes.len() > MAX_ATTACHMENT_BYTES => {
                    bail!(english!("start_run.attachment_too_large", mib = MAX_ATTACHMENT_BYTES >> 20))
                }
                // GitHub's uploads have no file extension.
                bytes if bytes.starts_with(b"\x89PNG") && !is_image => Ok((".png", bytes)),
                bytes if bytes.starts_with(b"\xff\xd8\xff") && !is_image => Ok((".jpg", bytes)),
                bytes if is_image => Ok(("", bytes)),
                bytes => match decode(&bytes) {
                    Ok(text) => Ok(("", self.masked(&text).into_bytes())),
                    Err(cause) => bail!(english!("start_run.attachment_unreadable", cause)),
                },
            }
        };
        match (content.await, self.masked(name)) {
            (Ok((extension, bytes)), name) => {
                self.attachments.push(Attachment { name: name + extension, blob: bus.put_blob(&bytes).await? })
            }
            (Err(cause), name) => self.notes.push(english!("start_run.attachment_unread", name, cause)),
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
