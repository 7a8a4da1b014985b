//! What a worker remembers on its disk about how far the broker had come.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use anyhow::Result;
use atta_bus::Position;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::settings::{Group, Settings};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Seen {
    pub(super) position: Position,
    pub(super) is_lost: bool,
}

/// Returns what a worker that has `seen` something makes of the broker's present position.
pub(super) fn compare(seen: Option<Seen>, now: Option<Position>) -> Option<Seen> {
    let Some(seen) = seen else { return now.map(|position| Seen { position, is_lost: false }) };
    let then = seen.position;
    let is_whole = |now: &Position| {
        let goes_on = now.generation == then.generation && now.logs >= then.logs && now.deposits >= then.deposits;
        now.generation > then.generation || (goes_on && !seen.is_lost)
    };
    Some(now.filter(is_whole).map_or(Seen { is_lost: true, ..seen }, |position| Seen { position, is_lost: false }))
}

pub(crate) struct StateGuard {
    /// A local colony has no file, because its store is on the same disk. Nor has a pool, which cannot ask.
    file: Option<PathBuf>,
    pub(super) seen: tokio::sync::Mutex<Option<Seen>>,
    /// The broker's connection on which it last looked.
    pub(super) connection: AtomicU64,
    pub(super) is_lost: AtomicBool,
    pub restart: CancellationToken,
}

impl StateGuard {
    pub fn new(settings: &Settings) -> Self {
        let url = settings.broker_url.as_ref().filter(|_| settings.groups != [Group::Agents]);
        let file = url.map(|url| settings.dir.join(format!("seen-{:.12}.json", atta_wire::digest(url))));
        let seen = file.as_ref().and_then(|file| serde_json::from_slice(&std::fs::read(file).ok()?).ok());
        let (connection, is_lost) = (u64::MAX.into(), false.into());
        Self { file, seen: seen.into(), connection, is_lost, restart: CancellationToken::new() }
    }

    pub fn is_on(&self) -> bool {
        self.file.is_some()
    }

    /// Returns what the last look showed.
    pub fn is_lost(&self) -> bool {
        self.is_lost.load(Ordering::Relaxed)
    }

    pub(super) fn save(&self, seen: Option<Seen>) -> Result<()> {
        let Some((file, folder)) = self.file.as_ref().and_then(|file| Some((file, file.parent()?))) else {
            return Ok(());
        };
        let new = tempfile::NamedTempFile::new_in(folder)?;
        serde_json::to_writer(&new, &seen)?;
        Ok(new.persist(file).map(drop)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_person_ends_a_loss() {
        let at = |generation, logs, deposits| Some(Position { generation, logs, deposits });
        let seen = compare(None, at(1, 9, 4));
        let is_lost = |seen, now| compare(seen, now).unwrap().is_lost;
        assert_eq!([at(1, 9, 4), at(1, 10, 5), at(2, 0, 0)].map(|now| is_lost(seen, now)), [false; 3]);
        assert_eq!([None, at(1, 8, 4), at(1, 20, 3), at(0, 20, 20)].map(|now| is_lost(seen, now)), [true; 4]);
        let lost = compare(seen, None);
        assert_eq!([at(1, 50, 50), at(2, 0, 0)].map(|now| is_lost(lost, now)), [true, false]);
    }
}
