//! What has happened in the field over a period.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Address, Field};

/// A smaller change of a score is not worth a line.
const LEAST_CHANGE: f64 = 0.5;
const MOST_MOVEMENTS: usize = 20;
const MOST_SOURCES: usize = 100;
const SAMPLES: usize = 20;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    /// The sources with most signals come first.
    pub sources: Vec<SourceActivity>,
    /// Both lists have the largest change first.
    pub rose: Vec<Movement>,
    pub cooled: Vec<Movement>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SourceActivity {
    pub worker: String,
    pub signals: usize,
    pub locations: usize,
    /// One deposit from each of the source's latest messages.
    pub samples: Vec<Address>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Movement {
    pub scope: String,
    pub location: String,
    pub before: f64,
    pub score: f64,
}

impl Field {
    pub fn activity(&mut self, now: Timestamp, since: Timestamp) -> Activity {
        self.settle(now);
        let mut seen = BTreeMap::<&str, (usize, BTreeSet<usize>, BTreeMap<u64, u32>)>::new();
        for mark in
            self.ledger.marks.all().iter().filter(|mark| mark.strength > 0.0 && mark.at >= since.as_microsecond())
        {
            let (signals, places, messages) = seen.entry(&self.ledger.source(mark.kind).worker).or_default();
            *signals += 1;
            places.insert(self.outermost(mark.site));
            messages.insert(mark.sequence, mark.index);
        }
        let mut sources = Vec::from_iter(seen.into_iter().map(|(worker, (signals, places, messages))| {
            let samples = messages.into_iter().rev().take(SAMPLES).map(|(sequence, index)| Address { sequence, index });
            SourceActivity { worker: worker.to_owned(), signals, locations: places.len(), samples: samples.collect() }
        }));
        sources.sort_by_key(|source| std::cmp::Reverse(source.signals));
        sources.truncate(MOST_SOURCES);

        let outermost = (0..self.locations.places.len()).filter(|place| self.locations.places[*place].parent.is_none());
        let score = |place, at| self.read(place, now, at).map_or(0.0, |reading| reading.effective_score().max(0.0));
        let mut changes = Vec::from_iter(outermost.map(|place| (score(place, Some(since)), score(place, None), place)));
        changes.retain(|(before, score, _)| (score - before).abs() >= LEAST_CHANGE);
        changes.sort_by(|a, b| (b.1 - b.0).abs().total_cmp(&(a.1 - a.0).abs()));
        let those = |rose: bool| {
            let movement = |(before, score, place): &(f64, f64, usize)| {
                let (scope, location) = self.locations.name(*place).clone();
                Movement { scope, location, before: *before, score: *score }
            };
            changes
                .iter()
                .filter(|(before, score, _)| (score > before) == rose)
                .take(MOST_MOVEMENTS)
                .map(movement)
                .collect()
        };
        Activity { sources, rose: those(true), cooled: those(false) }
    }

    /// Returns the file that a site counts towards, or else its own place.
    pub(crate) fn outermost(&self, site: u32) -> usize {
        let place = self.locations.site_places[site as usize];
        self.locations.places[place].parent.unwrap_or(place)
    }
}
