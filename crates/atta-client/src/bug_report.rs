//! A bug report on its way to an investigation, from wherever it came.

use anyhow::{Result, bail};
use atta_bus::{Bus, RunKey};
use atta_flow::run::Run;
use atta_screen::personal::Mask;
use atta_screen::secrets::Secrets;
use atta_text::decode;
use atta_wire::{Case, Exhibit, ReadTicket, Task, Ticket, digest};

const MOST_EXHIBITS: usize = 10;
/// Model providers take no larger image.
pub const LARGEST_EXHIBIT: usize = 5 << 20;
const IMAGES: [&str; 5] = ["png", "jpg", "jpeg", "gif", "webp"];

/// Everything in it has been masked.
pub struct CaseFile<'a> {
    mask: Mask,
    people: Vec<String>,
    secrets: &'a Secrets,
    exhibits: Vec<Exhibit>,
    notes: Vec<String>,
}

impl<'a> CaseFile<'a> {
    pub fn new(people: &[String], secrets: &'a Secrets) -> Self {
        Self { mask: Mask::of(people, &[]), people: people.to_vec(), secrets, exhibits: Vec::new(), notes: Vec::new() }
    }

    pub fn masked(&self, text: &str) -> String {
        self.mask.apply(&self.secrets.mask(text))
    }

    /// `read` is called only if there is room. A file that cannot be used is left out, with a note.
    pub async fn attach(&mut self, bus: &Bus, name: &str, read: impl Future<Output = Result<Vec<u8>>>) -> Result<()> {
        let is_image = IMAGES.contains(&name.rsplit('.').next().unwrap_or_default().to_lowercase().as_str());
        let content = async {
            anyhow::ensure!(self.exhibits.len() < MOST_EXHIBITS, "only {MOST_EXHIBITS} files are read");
            match read.await? {
                bytes if bytes.len() > LARGEST_EXHIBIT => bail!("it is larger than {} MiB", LARGEST_EXHIBIT >> 20),
                // GitHub's uploads have no ending.
                bytes if bytes.starts_with(b"\x89PNG") && !is_image => Ok((".png", bytes)),
                bytes if bytes.starts_with(b"\xff\xd8\xff") && !is_image => Ok((".jpg", bytes)),
                bytes if is_image => Ok(("", bytes)),
                bytes => match decode(&bytes) {
                    Some(text) => Ok(("", self.masked(&text).into_bytes())),
                    None => bail!("it is neither an image nor UTF-8 text"),
                },
            }
        };
        match (content.await, self.masked(name)) {
            (Ok((ending, bytes)), name) => {
                self.exhibits.push(Exhibit { name: name + ending, blob: bus.put_blob(&bytes).await? })
            }
            (Err(cause), name) => self.notes.push(format!("the attachment {name} was not read: {cause}")),
        }
        Ok(())
    }

    pub fn close(self, source: String, ticket: Option<Ticket>, text: &str) -> Result<ReadTicket> {
        let (task, _) = atta_flow::task::parse(self.masked(text).as_bytes())?;
        let case = Case {
            source,
            ticket,
            exhibits: self.exhibits,
            dry_run: false,
            people: self.people,
            unread: self.notes.clone(),
        };
        Ok(ReadTicket { task: Some(Task { case: Some(case), ..task }), notes: self.notes, reservation: String::new() })
    }
}

/// The latest investigation of a URL, or of a file with this text, and the key for the next.
pub async fn investigations(bus: &Bus, repo: &str, source: &str) -> Result<(Option<Run>, RunKey)> {
    bus.runs_of_ticket(repo, &format!("\0case {}", digest(source))).await
}
