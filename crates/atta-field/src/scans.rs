//! Remembers which deposits a later one may replace, and when each scan was complete.
//!
//! A scan is a series of reports by one static tool. Each report replaces the marks of the one before, so the field
//! does not grow with the number of reports.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::marks::Mark;

#[derive(Serialize, Deserialize)]
struct Sighting {
    /// The position among all marks.
    position: u32,
    /// Since when the finding has been reported at its present strength or more.
    first: i64,
    /// When its source said that it is gone.
    cleared: Option<i64>,
}

#[derive(Default, Serialize, Deserialize)]
struct Ends {
    times: BTreeSet<i64>,
    /// The message that has the latest end.
    sequence: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Scans {
    /// By the mark's key.
    sightings: BTreeMap<u64, Sighting>,
    ends: BTreeMap<u64, Ends>,
    /// The scans that have ended since the field last asked.
    #[serde(skip)]
    pub ended: BTreeSet<u64>,
}

impl Scans {
    pub fn begin(&mut self, key: u64, position: usize, at: i64) {
        self.sightings.insert(key, Sighting { position: position as u32, first: at, cleared: None });
    }

    pub fn position(&self, key: u64) -> Option<usize> {
        self.sightings.get(&key).map(|sighting| sighting.position as usize)
    }

    pub fn positions(&self) -> impl Iterator<Item = usize> {
        self.sightings.values().map(|sighting| sighting.position as usize)
    }

    /// Returns the mark that takes the place of `old`, or `None` if that stays.
    pub fn renew(&mut self, old: &Mark, new: Mark, scanned: bool) -> Option<Mark> {
        let sighting = self.sightings.get_mut(&old.key)?;
        if !scanned {
            // It keeps its time, so that a refusal or a fix that came after it still does.
            return (new.strength > old.strength).then_some(Mark { at: old.at, ..new });
        }
        if new.at < sighting.cleared.unwrap_or(old.at) {
            return None;
        }
        if new.strength == 0.0 {
            let is_news = sighting.cleared.is_none();
            sighting.cleared.get_or_insert(new.at);
            return is_news.then_some(Mark { sequence: new.sequence, index: new.index, ..*old });
        }
        sighting.cleared = None;
        if new.strength > old.strength {
            sighting.first = new.at;
        }
        Some(new)
    }

    pub fn end(&mut self, scan: u64, at: i64, sequence: u64) {
        let ends = self.ends.entry(scan).or_default();
        if ends.times.last().is_none_or(|last| *last <= at) {
            ends.sequence = sequence;
        }
        ends.times.insert(at);
        self.ended.insert(scan);
    }

    /// Returns since when a finding of `scan` has been reported, and whether it was withdrawn by the time `latest`.
    pub fn state(&self, mark: &Mark, scan: u64, latest: i64) -> (i64, bool) {
        let sighting = self.sightings.get(&mark.key);
        let missed = self.ends.get(&scan).and_then(|ends| ends.times.range(mark.at + 1..).next().copied());
        let cleared = sighting.and_then(|sighting| sighting.cleared);
        let first = sighting.map_or(mark.at, |sighting| sighting.first);
        (first, missed.into_iter().chain(cleared).any(|gone| gone <= latest))
    }

    /// Forgets what `marks` do not need. Returns the messages without which a withdrawn finding would count again.
    pub fn keep_for(&mut self, marks: &[Mark], scan_of: impl Fn(&Mark) -> Option<u64>) -> Vec<u64> {
        let (mut before, mut oldest) = (std::mem::take(&mut self.sightings), BTreeMap::new());
        for (mark, position) in marks.iter().zip(0..) {
            let Some(sighting) = before.remove(&mark.key) else { continue };
            self.sightings.insert(mark.key, Sighting { position, ..sighting });
            if let Some(scan) = scan_of(mark) {
                oldest.entry(scan).and_modify(|at| *at = mark.at.min(*at)).or_insert(mark.at);
            }
        }
        self.ends.retain(|scan, ends| {
            ends.times = oldest.get(scan).map(|oldest| ends.times.split_off(oldest)).unwrap_or_default();
            !ends.times.is_empty()
        });
        self.ends.values().map(|ends| ends.sequence).collect()
    }
}
