//! Reads and writes the files as tickets. Every function here blocks.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use atta_text::english;
use percent_encoding::percent_decode_str;
use unicode_normalization::UnicodeNormalization;

use super::document::{Document, quoted};
use super::folder::{self, beside, without_suffix};
use super::notes::{ME, SOMEONE};
use crate::Result;
use crate::forge::common::title;
use crate::tracker::common::{no_ticket, number, same};
use crate::tracker::statuses::{Statuses, normalize, usual_stage};
use crate::tracker::{Attachment, Blocker, Filter, NewTicket, Stage, Ticket, mark};

/// A ticket may also have another usual name for one of these, such as 未着手.
pub const STATUSES: [(Stage, &str); 5] = [
    (Stage::Todo, "todo"),
    (Stage::InProgress, "in-progress"),
    (Stage::InReview, "in-review"),
    (Stage::Merged, "done"),
    (Stage::Dropped, "dropped"),
];
/// Reading many tickets in a row spends at most this part of its time on looking through the whole folder.
const REUSE_FACTOR: u32 = 5;

pub struct Setup {
    pub root: PathBuf,
    pub filter: Filter,
    pub statuses: Statuses,
}

/// The tickets that the folder had at one moment.
pub struct Snapshot {
    pub setup: Arc<Setup>,
    paths: BTreeMap<String, PathBuf>,
    /// Finds an id that is written in another letter case.
    by_lower_case: OnceLock<BTreeMap<String, String>>,
    /// The ids of each ticket's children, and the time that it took to find them.
    children: OnceLock<(BTreeMap<String, Vec<String>>, Duration)>,
    opened: (Instant, Duration),
}

impl Snapshot {
    pub fn open(setup: &Arc<Setup>) -> Result<Self> {
        let (began, paths) = (Instant::now(), folder::walk(&setup.root)?);
        let (by_lower_case, children) = Default::default();
        Ok(Self { setup: setup.clone(), paths, by_lower_case, children, opened: (began, began.elapsed()) })
    }

    /// Returns true if the snapshot has this ticket, and is so new that another one would be a waste.
    pub fn is_recent_for(&self, id: &str) -> bool {
        let cost = self.opened.1 + self.children.get().map_or(Duration::ZERO, |(_, cost)| *cost);
        self.opened.0.elapsed() < cost * REUSE_FACTOR && self.paths.get(id).is_some_and(|path| path.is_file())
    }

    pub fn children(&self, id: &str) -> Result<Vec<Ticket>> {
        self.path(id)?;
        if self.children.get().is_none() {
            let (began, mut found) = (Instant::now(), BTreeMap::<String, Vec<String>>::new());
            for (id, read) in self.each() {
                // A child that cannot be read must stop its parent, which would otherwise be done without it.
                let by_folder = || self.find(id.rsplit_once('/')?.0).cloned();
                let parent = read.map_or_else(|_| by_folder(), |(ticket, _)| ticket.parent);
                parent.into_iter().for_each(|parent| found.entry(parent).or_default().push(id.clone()));
            }
            self.children.get_or_init(|| (found, began.elapsed()));
        }
        let ids = self.children.get().and_then(|(children, _)| children.get(id)).into_iter().flatten();
        ids.map(|child| Ok(self.read(child)?.0)).collect()
    }

    pub fn path(&self, id: &str) -> Result<&Path> {
        self.paths.get(id).map(PathBuf::as_path).ok_or_else(|| no_ticket(id))
    }

    pub fn read(&self, id: &str) -> Result<(Ticket, Document)> {
        let path = self.path(id)?;
        let document = Document::new(folder::read(path)?);
        if document.unclosed {
            return Err(crate::Error::Refused(english!("tracker.open_front_matter", path = path.display())));
        }
        let ((_, title, body), statuses) = (document.content(), &self.setup.statuses);
        let status = document.value("status").unwrap_or(&statuses.target(Stage::Todo)?.name);
        let status = statuses
            .all
            .iter()
            .map(|known| &*known.name)
            .find(|known| normalize(known) == normalize(status))
            .or_else(|| STATUSES.iter().find(|(stage, _)| Some(*stage) == usual_stage(status)).map(|(_, name)| *name))
            .unwrap_or(status);
        let (folder, name) = id.rsplit_once('/').unwrap_or(("", id));
        let parent = match document.value("parent") {
            Some(named) => self.resolve(folder, named),
            None => self.find(folder),
        };
        let ticket = Ticket {
            id: id.into(),
            url: path.display().to_string(),
            title: title.unwrap_or(name.into()),
            body,
            author: document.value("author").unwrap_or(SOMEONE).into(),
            assignees: document
                .values("assignee")
                .iter()
                .map(|name| if same(name, ME) { ME } else { name }.into())
                .collect(),
            labels: document.values("labels").to_vec(),
            status: status.into(),
            stage: statuses.stage(status),
            parent: parent.filter(|parent| *parent != id).cloned(),
            private: false,
            attachments: super::beside::in_folder(path).into_iter().map(attachment).collect(),
        };
        Ok((ticket, document))
    }

    /// Returns the tickets that can be read. One bad file must not stop the others.
    pub fn all(&self) -> Vec<(Ticket, Document)> {
        self.each().filter_map(|(_, read)| read.ok()).collect()
    }

    /// Names the files that cannot be read, and the tickets that match the filter and have an unknown status.
    pub fn unclear(&self) -> Vec<(String, String)> {
        let cause = |read: Result<(Ticket, Document)>| match read {
            Ok((_, document)) if document.is_empty() => Some(english!("tracker.empty_file")),
            Ok((ticket, document)) => (ticket.stage == Stage::Other && self.matches(&document)).then(|| {
                let known = Vec::from_iter(self.setup.statuses.listed().map(|status| status.name.as_str()));
                english!("tracker.other_status", status = ticket.status, known = known.join(", "))
            }),
            Err(error) => Some(error.to_string()),
        };
        self.each().filter_map(|(id, read)| Some((id.clone(), cause(read)?))).collect()
    }

    fn each(&self) -> impl Iterator<Item = (&String, Result<(Ticket, Document)>)> {
        let mut ids: Vec<_> = self.paths.keys().collect();
        ids.sort_by_cached_key(|id| folder::order(id));
        ids.into_iter().map(|id| (id, self.read(id)))
    }

    fn find(&self, id: &str) -> Option<&String> {
        let exact = self.paths.get_key_value(id).map(|(id, _)| id);
        let index = || self.paths.keys().rev().map(|id| (id.trim().to_lowercase(), id.clone())).collect();
        exact.or_else(|| {
            (!id.is_empty()).then(|| self.by_lower_case.get_or_init(index).get(&id.trim().to_lowercase()))?
        })
    }

    /// Finds a parent by its id, or by its path from the child's folder.
    fn resolve(&self, folder: &str, named: &str) -> Option<&String> {
        let named: String = named.trim_matches(['[', ']', '#']).replace('\\', "/").nfc().collect();
        let named = without_suffix(&named, ".md").unwrap_or(&named);
        let mut parts = Vec::new();
        for part in folder.split('/').chain(named.split('/')).filter(|part| !matches!(*part, "" | ".")) {
            if part == ".." { parts.pop().map(drop)? } else { parts.push(part) }
        }
        self.find(named).or_else(|| self.find(&parts.join("/")))
    }

    /// Finds a blocker as a parent is found, or by the number that its file's name starts with.
    pub fn blocker(&self, from: &str, named: &str) -> Result<Option<Blocker>> {
        let (folder, named) =
            (from.rsplit_once('/').map_or("", |(folder, _)| folder), percent_decode_str(named).decode_utf8_lossy());
        let by_number = |folder: &str| {
            let wanted = number(&named.nfkc().collect::<String>())?;
            let mut numbered = self.paths.keys().filter(|id| {
                let (own_folder, name) = id.rsplit_once('/').unwrap_or(("", id));
                own_folder == folder
                    && name.split(|letter: char| !letter.is_ascii_digit()).next().and_then(number) == Some(wanted)
            });
            // A number that two files have names neither.
            numbered.next().filter(|_| numbered.next().is_none())
        };
        let id = self.resolve(folder, &named).or_else(|| by_number(folder)).or_else(|| by_number(""));
        id.map(|id| Ok(Blocker::of(id.clone(), self.read(id)?.0))).transpose()
    }

    /// The keys and values of front matter that the filter asks for.
    fn terms(&self) -> impl Iterator<Item = (&str, &str)> {
        let filter = &self.setup.filter;
        let assignee = filter.assignee.iter().map(|name| ("assignee", if same(name, "me") { ME } else { name }));
        let labels = filter.labels.iter().map(|label| ("labels", &**label));
        labels.chain(assignee).chain(filter.fields.iter().map(|(key, value)| (&**key, &**value)))
    }

    pub fn matches(&self, document: &Document) -> bool {
        self.terms().all(|(key, wanted)| document.values(key).iter().any(|value| same(value, wanted)))
    }

    /// Writes a new ticket and returns its id. The id starts with a number that sorts after the numbered files beside
    /// it.
    pub fn file(&self, new: &NewTicket) -> Result<String> {
        let (folder, prefix) = match &new.parent {
            Some(parent) => (beside(self.path(parent)?, "")?, format!("{parent}/")),
            None => (self.setup.root.clone(), String::new()),
        };
        let number = |id: &String| {
            id.strip_prefix(&prefix)?.split(|letter: char| !letter.is_ascii_digit()).next()?.parse::<u64>().ok()
        };
        let next = self.paths.keys().filter_map(number).max().unwrap_or_default().saturating_add(1);
        let words: String = new.title.to_lowercase().nfc().take(50).collect();
        let words = words.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
        let name = words.fold(format!("{next:02}"), |name, word| format!("{name}-{word}"));

        let mut fields = BTreeMap::from([("author", vec![ME.to_owned()])]);
        self.terms()
            .filter(|_| new.matches_filter)
            .for_each(|(key, value)| fields.entry(key).or_default().push(quoted(value)));
        fields.insert("status", vec![quoted(&self.setup.statuses.target(Stage::Todo)?.name)]);
        let line = |(key, values): (&&str, &Vec<String>)| match &values[..] {
            [only] => format!("{key}: {only}\n"),
            _ => format!("{key}: [{}]\n", values.join(", ")),
        };
        let content =
            mark(&new.key, &format!("# {}\n\n{}", title(&new.title), crate::cut(&new.body, 1 << 20).trim_end()));
        let text = format!("---\n{}---\n{content}\n", fields.iter().map(line).collect::<String>());
        folder::write(&folder.join(format!("{name}.md")), text.as_bytes())?;
        Ok(format!("{prefix}{name}"))
    }
}

pub fn attachment((name, path): (String, PathBuf)) -> Attachment {
    Attachment { name, url: path.display().to_string(), bytes: path.metadata().map_or(0, |about| about.len()) }
}
