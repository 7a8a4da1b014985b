//! Keeps what a command has read about each run in a file, so that the next command reads only the runs that changed.
//!
//! A file is only a copy. One that is missing, damaged or about another history is made again from the broker.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use atta_bus::{Bus, Index, Journal, LogHead, RunKey};
use atta_flow::model::{RepoName, RunId};
use atta_flow::run::Run;
use atta_sandbox::durable::write_private;
use atta_wire::Summary;
use futures_util::{StreamExt, TryStreamExt, stream};
use prost::Message;

/// Fewer new records are read faster than a file is written.
const WORTH_SAVING: usize = 100;
/// For more runs than this, one pass over all logs is faster.
const SINGLE_RUNS: usize = 2000;
const AT_ONCE: usize = 32;

#[derive(Message)]
struct File {
    #[prost(message, repeated, tag = "1")]
    entries: Vec<Entry>,
    /// The entries have all records up to this sequence number.
    #[prost(uint64, tag = "2")]
    cursor: u64,
    /// This comes last, so a file that is cut short has none.
    #[prost(string, tag = "3")]
    mark: String,
}

#[derive(Message)]
struct Entry {
    #[prost(string, tag = "1")]
    repo: String,
    #[prost(string, tag = "2")]
    run: String,
    /// The sequence number of the run's last record.
    #[prost(uint64, tag = "3")]
    sequence: u64,
    #[prost(bytes, tag = "4")]
    content: Vec<u8>,
}

impl Entry {
    fn new(head: &LogHead, content: &impl Message) -> Self {
        let RunKey { repo, run } = &head.key;
        Self { repo: repo.to_string(), run: run.to_string(), sequence: head.sequence, content: content.encode_to_vec() }
    }
}

/// A file that lacks the entries of the runs that have changed.
struct Update {
    path: PathBuf,
    file: File,
    /// The last head of each of those runs.
    changed: Vec<LogHead>,
    new_records: usize,
}

pub struct Saved<'a> {
    bus: &'a Bus,
    folder: PathBuf,
}

impl<'a> Saved<'a> {
    /// `state` is the folder with this machine's state for the colony.
    pub fn under(bus: &'a Bus, state: &Path) -> Self {
        Self { bus, folder: state.join("lists") }
    }

    /// Returns the current index of one repository, or of all.
    pub async fn index(&self, repo: Option<&RepoName>) -> Result<Index> {
        let mut update = self.begin("index", repo).await?;
        update.file.entries.extend(update.changed.iter().map(|head| Entry::new(head, &head.summary)));
        let File { entries, cursor, .. } = self.finish(update).await?;
        let head = |Entry { repo, run, sequence, content }| {
            let key = RunKey { repo: repo.into(), run: run.into() };
            Ok(LogHead { key, summary: Summary::decode(content.as_slice())?, followed: false, sequence })
        };
        Ok(Index::with(entries.into_iter().map(head).collect::<Result<_>>()?, cursor))
    }

    /// Returns what `derive` gives for each run that is `wanted`. Each pair of such functions needs a `name` of its own.
    pub async fn facts<T: Message + Default>(
        &self,
        name: &str,
        repo: &RepoName,
        wanted: fn(&Summary) -> bool,
        derive: fn(&Run) -> T,
    ) -> Result<Vec<T>> {
        let mut update = self.begin(name, Some(repo)).await?;
        update.changed.retain(|head| !head.summary.trial && wanted(&head.summary));
        let keys: Vec<RunKey> = update.changed.iter().map(|head| head.key.clone()).collect();
        let runs = self.replay(repo, keys).await?;
        for head in &update.changed {
            update.file.entries.extend(runs.get(&head.key.run).map(|run| Entry::new(head, &derive(run))));
        }
        let entries = self.finish(update).await?.entries;
        entries.iter().map(|entry| Ok(T::decode(entry.content.as_slice())?)).collect()
    }

    /// The result may have further runs.
    async fn replay(&self, repo: &RepoName, keys: Vec<RunKey>) -> Result<BTreeMap<RunId, Run>> {
        let runs: Vec<Run> = if keys.len() > SINGLE_RUNS {
            self.bus.runs(repo).await?
        } else {
            let journals = stream::iter(keys).map(|key| self.bus.salvage(key)).buffered(AT_ONCE);
            let journals: Vec<Journal> = journals.try_collect().await?;
            journals.into_iter().filter_map(|journal| journal.run).collect()
        };
        Ok(runs.into_iter().map(|run| (run.header.id.clone(), run)).collect())
    }

    async fn begin(&self, name: &str, repo: Option<&RepoName>) -> Result<Update> {
        let path = self.folder.join(repo.map_or_else(|| name.to_owned(), |repo| format!("{name}.{repo}")));
        let mut file = File::decode(fs::read(&path).unwrap_or_default().as_slice()).unwrap_or_default();
        if file.cursor == 0 || self.mark(file.cursor).await? != file.mark {
            file = File::default();
        }
        let heads = self.bus.log_heads(repo, file.cursor).await?;
        let new_records = heads.len();
        file.cursor = heads.iter().map(|head| head.sequence).max().unwrap_or(file.cursor);
        let changed: BTreeMap<RunKey, LogHead> = heads.into_iter().map(|head| (head.key.clone(), head)).collect();
        if !changed.is_empty() {
            file.entries.retain(|entry| !changed.contains_key(&RunKey::new(&(&entry.repo).into(), &entry.run)));
        }
        Ok(Update { path, file, changed: changed.into_values().collect(), new_records })
    }

    async fn finish(&self, Update { path, mut file, new_records, .. }: Update) -> Result<File> {
        if new_records >= WORTH_SAVING {
            file.mark = self.mark(file.cursor).await?;
            if let Err(error) = save(&self.folder, &path, &file) {
                tracing::debug!("cannot save {}: {error}", path.display());
            }
        }
        Ok(file)
    }

    /// Another version may derive other facts from the same logs.
    async fn mark(&self, cursor: u64) -> Result<String> {
        Ok(format!("{} {}", env!("CARGO_PKG_VERSION"), self.bus.log_mark(cursor).await?))
    }
}

fn save(folder: &Path, path: &Path, file: &File) -> std::io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    write_private(path, file.encode_to_vec())
}
