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
    /// Since when the finding has been reported with its present strength and number of results, or more.
    first: i64,
    /// The time of the latest deposit with this id.
    last: i64,
    /// How many results the finding had, or 0 if that is not known.
    results: u32,
    /// When its source said that it is gone.
    cleared: Option<i64>,
}

#[derive(Serialize, Deserialize)]
struct End {
    sequence: u64,
    /// The hashes of the locations that the tool could not read. Their findings stay.
    unread: BTreeSet<u64>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Scans {
    /// By the mark's key.
    sightings: BTreeMap<u64, Sighting>,
    /// By the scan, and then by the time.
    ends: BTreeMap<u64, BTreeMap<i64, End>>,
    /// The scans that have ended since the field last asked.
    #[serde(skip)]
    pub ended: BTreeSet<u64>,
}

impl Scans {
    pub fn begin(&mut self, key: u64, position: usize, at: i64, results: u32) {
        self.sightings.insert(key, Sighting { position: position as u32, first: at, last: at, results, cleared: None });
    }

    pub fn position(&self, key: u64) -> Option<usize> {
        self.sightings.get(&key).map(|sighting| sighting.position as usize)
    }

    pub fn positions(&self) -> impl Iterator<Item = usize> {
        self.sightings.values().map(|sighting| sighting.position as usize)
    }

    /// Returns the mark that takes the place of `old`, or `None` if that stays.
    pub fn renew(&mut self, old: &Mark, new: Mark, scanned: bool, results: u32) -> Option<Mark> {
        let sighting = self.sightings.get_mut(&old.key)?;
        if !scanned {
            // It keeps its time, so that a refusal that came after it still does.
            let is_later = new.at > sighting.last;
            sighting.last = new.at.max(sighting.last);
            // The history shows the latest of equal ones, because the watch of a fix needs its time.
            return if new.strength > old.strength || (is_later && new.strength == old.strength) {
                Some(Mark { at: old.at, ..new })
            } else {
                is_later.then_some(*old)
            };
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
        // A further result is news, so that a refusal of the earlier ones does not hide it.
        if new.strength > old.strength || (new.strength > 0.0 && (1..results).contains(&sighting.results)) {
            sighting.first = new.at;
        }
        (sighting.last, sighting.results) = (new.at, results);
        Some(new)
    }

    pub fn end(&mut self, scan: u64, at: i64, sequence: u64, unread: BTreeSet<u64>) {
        self.ends.entry(scan).or_default().insert(at, End { sequence, unread });
        self.ended.insert(scan);
    }

    /// Returns when a deposit that can be replaced last occurred.
    pub fn last(&self, mark: &Mark) -> i64 {
        self.sightings.get(&mark.key).map_or(mark.at, |sighting| sighting.last)
    }

    /// Returns since when a finding has been reported, and whether one of `scans` withdrew it by the time `latest`.
    pub fn state(&self, mark: &Mark, scans: &[u64], location: &str, latest: i64) -> (i64, bool) {
        let sighting = self.sightings.get(&mark.key);
        let later = scans.iter().filter_map(|scan| self.ends.get(scan)).flat_map(|ends| ends.range(mark.at + 1..));
        let mut missed = later.filter(|(at, _)| **at <= latest).map(|(_, end)| &end.unread);
        let is_withdrawn = missed.any(|unread| unread.is_empty() || !unread.contains(&unread_key(location)))
            || sighting.and_then(|sighting| sighting.cleared).is_some_and(|gone| gone <= latest);
        (sighting.map_or(mark.at, |sighting| sighting.first), is_withdrawn)
    }

    /// Forgets what `marks` do not need. Returns the messages without which a withdrawn finding would count again.
    pub fn keep_for<'a>(&mut self, marks: &[Mark], scans_of: impl Fn(&Mark) -> &'a [u64]) -> Vec<u64> {
        let (mut before, mut oldest) = (std::mem::take(&mut self.sightings), BTreeMap::new());
        for (mark, position) in marks.iter().zip(0..) {
            let Some(sighting) = before.remove(&mark.key) else { continue };
            self.sightings.insert(mark.key, Sighting { position, ..sighting });
            for scan in scans_of(mark) {
                oldest.entry(*scan).and_modify(|at| *at = mark.at.min(*at)).or_insert(mark.at);
            }
        }
        self.ends.retain(|scan, ends| {
            *ends = oldest.get(scan).map(|oldest| ends.split_off(oldest)).unwrap_or_default();
            !ends.is_empty()
        });
        // The last end that spared no file withdraws all that the earlier ones did.
        let needed = self.ends.values().flat_map(|ends| {
            let partial = ends.values().rev().take_while(|end| !end.unread.is_empty()).count();
            ends.values().rev().take(partial + 1)
        });
        needed.map(|end| end.sequence).collect()
    }
}

pub(crate) fn unread_key(location: &str) -> u64 {
    crate::marks::key("", location)
}
