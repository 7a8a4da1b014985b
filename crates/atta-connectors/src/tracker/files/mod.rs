//! A folder of Markdown files. Beside `NAME.md` are its children in `NAME/`, its notes in `NAME.notes.md` and its
//! attachments in `NAME.files/`.

pub mod beside;
mod document;
mod folder;
mod notes;
mod snapshot;

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use atta_config::mistake;
use atta_text::english;
use atta_wire::Problem;
use parking_lot::Mutex;
use unicode_normalization::UnicodeNormalization;

use self::folder::{ATTACHMENTS, NOTES, beside, failed, without_suffix};
use self::notes::ME;
use self::snapshot::{STATUSES, Setup, Snapshot};
use super::common::MOST_FOUND;
use super::statuses::{Status, Statuses};
use super::{Attachment, Blocker, BlockerState, Details, NewTicket, Note, Settings, Shape, Stage, Ticket};
use super::{Tracker, marker};
use crate::http::encode;
use crate::{Environment, Error, Result, cut};

pub struct Files {
    setup: Arc<Setup>,
    /// Reading one ticket needs the list of all files. The last list is used again for a moment.
    recent: Arc<Mutex<Option<Snapshot>>>,
}

impl Files {
    pub fn from_config(settings: &Settings, environment: Environment) -> Result<Self, Problem> {
        Self::at(environment.root, settings)
    }

    pub fn create_folder(&self) -> Result<()> {
        std::fs::create_dir_all(&self.setup.root).map_err(failed(&self.setup.root))
    }

    pub fn at(repository: &Path, settings: &Settings) -> Result<Self, Problem> {
        let dir = repository.join(if settings.project.is_empty() { "tickets" } else { &settings.project });
        let (filter, states) = (settings.filter.clone(), &settings.states);
        let given = states.todo.iter().chain(&states.in_progress).chain(&states.in_review).chain(&states.merged);
        let names = given.map(String::as_str).chain(STATUSES.map(|(_, name)| name));
        let all = names.map(|name| Status { id: name.into(), name: name.into(), closed: name == "done" }).collect();
        let root = std::path::absolute(&dir).map_err(failed(&dir)).map_err(mistake)?;
        Ok(Self {
            setup: Arc::new(Setup { root, filter, statuses: Statuses::new(all, states) }),
            recent: Arc::default(),
        })
    }

    /// Runs `work` on the folder as it is now.
    async fn run<T: Send + 'static>(&self, work: impl FnOnce(Snapshot) -> Result<T> + Send + 'static) -> Result<T> {
        self.locked(|setup, recent| {
            *recent = None;
            work(Snapshot::open(setup)?)
        })
        .await
    }

    /// Runs `work`, which only reads, for one ticket. The files that it reads are always the current ones.
    async fn read<T: Send + 'static>(
        &self,
        id: &str,
        work: impl FnOnce(&Snapshot, &str) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let id = id.to_owned();
        self.locked(move |setup, recent| {
            let snapshot =
                recent.take().filter(|own| own.is_recent_for(&id)).map_or_else(|| Snapshot::open(setup), Ok)?;
            work(recent.insert(snapshot), &id)
        })
        .await
    }

    async fn locked<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Arc<Setup>, &mut Option<Snapshot>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (setup, recent) = (self.setup.clone(), self.recent.clone());
        let locked = move || {
            let _lock = folder::lock(&setup.root);
            work(&setup, &mut recent.lock())
        };
        tokio::task::spawn_blocking(locked)
            .await
            .map_err(|error| Error::Down(english!("tracker.folder_not_read", error)))?
    }

    async fn all(&self, wanted: impl Fn(&Ticket) -> bool) -> Result<Vec<Ticket>> {
        Ok(self
            .run(|snapshot| Ok(snapshot.all()))
            .await?
            .into_iter()
            .map(|(ticket, _)| ticket)
            .filter(wanted)
            .collect())
    }
}

#[async_trait]
impl Tracker for Files {
    fn id_of(&self, url_or_id: &str) -> Option<String> {
        let path = match url::Url::parse(url_or_id.trim()) {
            Ok(url) if url_or_id.contains("://") => url.to_file_path().ok().filter(|_| url.scheme() == "file")?,
            _ => url_or_id.trim().into(),
        };
        // A path is relative to the working directory if that leads into the folder. Otherwise it is relative to the
        // folder.
        let whole = std::path::absolute(&path).ok()?;
        let parts = whole
            .strip_prefix(&self.setup.root)
            .unwrap_or(&path)
            .components()
            .filter(|part| *part != Component::CurDir);
        let parts = parts.map(|part| if let Component::Normal(name) = part { name.to_str() } else { None });
        let name: String = parts.collect::<Option<Vec<_>>>()?.join("/").nfc().collect();
        let id = without_suffix(&name, ".md").unwrap_or(&name);
        (!id.is_empty() && without_suffix(id, ".notes").is_none()).then(|| id.into())
    }

    async fn me(&self) -> Result<String> {
        Ok(ME.into())
    }

    async fn check(&self) -> Result<()> {
        self.run(|_| Ok(())).await
    }

    async fn list(&self) -> Result<Vec<Ticket>> {
        self.run(|snapshot| {
            let wanted = snapshot
                .all()
                .into_iter()
                .filter(|(ticket, document)| ticket.stage.is_listed() && snapshot.matches(document))
                .filter(|(_, document)| !document.is_empty());
            Ok(wanted.map(|(ticket, _)| ticket).collect())
        })
        .await
    }

    async fn unclear(&self) -> Result<Vec<(String, String)>> {
        self.run(|snapshot| Ok(snapshot.unclear())).await
    }

    async fn shape(&self) -> Result<Shape> {
        let all = self.run(|snapshot| Ok(snapshot.all())).await?;
        let lost = all.iter().find_map(|(ticket, document)| {
            let named = document.value("parent").filter(|_| ticket.parent.is_none() && ticket.stage.is_listed())?;
            Some(Shape::Unclear(english!("tracker.bad_parent", url = ticket.url, named = format!("{named:?}"))))
        });
        Ok(lost.unwrap_or(Shape::of(all.iter().any(|(ticket, _)| ticket.parent.is_some()))))
    }

    async fn ticket(&self, id: &str) -> Result<Ticket> {
        self.read(id, |snapshot, id| Ok(snapshot.read(id)?.0)).await
    }

    async fn details(&self, id: &str) -> Result<Details> {
        self.read(id, |snapshot, id| {
            let ((ticket, document), mut details) = (snapshot.read(id)?, Details::default());
            document.other_fields().for_each(|(name, value)| details.add_field(name, &value));
            let files = beside::files(snapshot.path(id)?, &ticket.body).into_iter().map(snapshot::attachment);
            details.files.extend(files.filter(|file| !ticket.attachments.contains(file)).map(|file| (file, None)));
            Ok(details)
        })
        .await
    }

    fn reference(&self, ticket: &Ticket) -> String {
        format!("[[{}]]", ticket.id)
    }

    async fn add_picture(&self, id: &str, name: &str, bytes: &[u8]) -> Result<Option<String>> {
        let (id, name, bytes) = (id.to_owned(), name.to_owned(), bytes.to_vec());
        self.run(move |snapshot| {
            let folder = beside(snapshot.path(&id)?, ATTACHMENTS)?;
            folder::write(&folder.join(&name), &bytes)?;
            Ok(Some(format!("{}/{name}", encode(&folder.file_name().unwrap_or_default().to_string_lossy()))))
        })
        .await
    }

    async fn children(&self, id: &str) -> Result<Vec<Ticket>> {
        self.read(id, Snapshot::children).await
    }

    async fn linked_blockers(&self, id: &str) -> Result<Vec<Blocker>> {
        self.read(id, |snapshot, id| {
            let find = |name: String| {
                Ok(snapshot.blocker(id, &name)?.unwrap_or(Blocker::outside(name, BlockerState::Unknown)))
            };
            snapshot.read(id)?.1.blockers().into_iter().map(find).collect()
        })
        .await
    }

    async fn look_up(&self, from: &str, reference: &str) -> Result<Option<Blocker>> {
        let reference = reference.to_owned();
        self.read(from, move |snapshot, from| snapshot.blocker(from, &reference)).await
    }

    async fn set_stage(&self, id: &str, stage: Stage) -> Result<()> {
        let id = id.to_owned();
        self.run(move |snapshot| {
            let ((ticket, document), statuses) = (snapshot.read(&id)?, &snapshot.setup.statuses);
            if !statuses.is_at(&ticket.status, stage)? {
                let (path, text) = (snapshot.path(&id)?, document.with_status(&statuses.target(stage)?.name));
                folder::write(path, &folder::with_text(path, |file| file.encode_file(&text))?)?;
            }
            let moved = statuses.is_at(&snapshot.read(&id)?.0.status, stage)?;
            moved.then_some(()).ok_or_else(|| Error::Refused(english!("tracker.status_not_kept", url = ticket.url)))
        })
        .await
    }

    async fn notes(&self, id: &str) -> Result<Vec<Note>> {
        self.read(id, |snapshot, id| notes::read(&beside(snapshot.path(id)?, NOTES)?)).await
    }

    async fn note(&self, id: &str, key: &str, markdown: &str, file: Option<(&str, &[u8])>) -> Result<()> {
        marker::check_key(key)?;
        let [id, key, text] = [id, key, cut(markdown, 1 << 20)].map(str::to_owned);
        let file = file.map(|(name, bytes)| (name.trim_start_matches('.').replace(['/', '\\'], "_"), bytes.to_vec()));
        self.run(move |snapshot| {
            let path = beside(snapshot.path(&id)?, NOTES)?;
            if marker::has(&notes::read(&path)?, &key) {
                return Ok(());
            }
            if let Some((name, bytes)) = file {
                folder::write(
                    &beside(snapshot.path(&id)?, ATTACHMENTS)?.join(if name.is_empty() { "file" } else { &name }),
                    &bytes,
                )?;
            }
            if text.is_empty() { Ok(()) } else { notes::append(&path, &key, &text) }
        })
        .await
    }

    /// Notes are never removed. The lock prevents duplicates, and a person may have the file open.
    async fn rewrite_note(&self, id: &str, (_, old): (&str, &str), key: &str, markdown: &str) -> Result<bool> {
        marker::check_key(key)?;
        let [id, old, key, text] = [id, old, key, cut(markdown, 1 << 20)].map(str::to_owned);
        self.run(move |snapshot| notes::rewrite(&beside(snapshot.path(&id)?, NOTES)?, &old, &key, &text)).await
    }

    async fn remove_note(&self, _: &str, _: &str) -> Result<bool> {
        Ok(false)
    }

    async fn may_order(&self, _: &str) -> Result<bool> {
        Ok(true)
    }

    async fn create(&self, new: &NewTicket) -> Result<Ticket> {
        marker::check_key(&new.key)?;
        let new = new.clone();
        self.run(move |snapshot| {
            match snapshot.all().into_iter().find(|(_, document)| document.content().0.as_ref() == Some(&new.key)) {
                Some((ticket, _)) => Ok(ticket),
                None => snapshot.file(&new).and_then(|id| Ok(Snapshot::open(&snapshot.setup)?.read(&id)?.0)),
            }
        })
        .await
    }

    async fn search(&self, words: &str) -> Result<Vec<Ticket>> {
        let words = words.trim().to_lowercase();
        let has_all = |text: String| !words.is_empty() && words.split_whitespace().all(|word| text.contains(word));
        let found = self.all(|ticket| has_all(format!("{}\n{}", ticket.title, ticket.body).to_lowercase())).await?;
        Ok(found.into_iter().take(MOST_FOUND).collect())
    }

    async fn download(&self, _: &str, attachment: &Attachment) -> Result<Vec<u8>> {
        attachment.check_size()?;
        let path = PathBuf::from(&attachment.url);
        self.run(move |snapshot| beside::read(&snapshot.setup.root, &path)).await
    }
}
