//! The field of one repository: a ledger, read through the current files and settings.
//!
//! Each place has a ceiling that its score cannot pass within the hour. A ranking visits places from the highest
//! ceiling down, and stops at the first that cannot get in, so its cost does not grow with the field.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use jiff::{SignedDuration, Timestamp};

use crate::atlas::Atlas;
use crate::judge::{Term, bounds, faded, judge, sort};
use crate::ledger::{Address, Ledger, Record};
use crate::reading::Reading;
use crate::{Candidate, Deposit, Hotspot, Settings, Tree};

const CEILINGS_LAST: i64 = 3_600_000_000;
/// Covers rounding in a ceiling.
const SLACK: f64 = 1e-9;

#[derive(Default)]
pub struct Field {
    ledger: Ledger,
    pub(crate) tree: Tree,
    settings: Settings,
    pub(crate) atlas: Atlas,
    /// For each source.
    weights: Vec<f64>,
    /// For each place: its ceiling, and the most that its findings can score.
    ceilings: Vec<(i64, f64)>,
    order: BTreeSet<(i64, usize)>,
    /// From when and until when the ceilings hold.
    valid: std::ops::Range<i64>,
    touched: BTreeSet<usize>,
}

/// An integer that sorts as the number does.
fn rank(value: f64) -> i64 {
    let bits = value.to_bits() as i64;
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

impl Field {
    /// `None` for another format, or for damage.
    pub fn restore(snapshot: &[u8]) -> Option<Self> {
        Some(Self { ledger: Ledger::restore(snapshot)?, ..Self::default() })
    }

    pub fn snapshot(&self) -> Vec<u8> {
        self.ledger.snapshot()
    }

    /// The last message that has been folded.
    pub fn position(&self) -> u64 {
        self.ledger.position
    }

    pub fn deposits(&self) -> usize {
        self.ledger.len()
    }

    /// Adds the deposits of one stored message. Of those with one worker and id, the first stays.
    pub fn add(&mut self, sequence: u64, deposits: &[Deposit]) {
        for (deposit, index) in deposits.iter().zip(0..) {
            let site = self.ledger.add(deposit, Address { sequence, index });
            self.touched.extend(site.and_then(|site| self.atlas.site_places.get(site)));
        }
    }

    /// Notes that a record's deposits have all been added.
    pub fn close(&mut self, record: Record) {
        self.ledger.close(record);
    }

    /// Keeps these deposits, each named by its worker and id, beyond the retention.
    pub fn cite(&mut self, sequence: u64, cited: &[(String, String)]) {
        self.ledger.cite(sequence, cited);
    }

    /// Drops faded deposits that were stored longer ago than the retention. Gives the messages to delete.
    pub fn prune(&mut self, now: Timestamp) -> Vec<u64> {
        let before = now - SignedDuration::from_secs_f64(self.settings.retention_days * 86_400.0);
        let (had, spent) = (self.deposits(), self.ledger.prune(before, now.as_microsecond()));
        if self.deposits() < had {
            self.ledger.compact();
            self.remap();
        }
        spent
    }

    pub fn set_tree(&mut self, tree: Tree) {
        self.tree = tree;
        self.remap();
    }

    pub fn set_settings(&mut self, settings: Settings) {
        if settings != self.settings {
            self.settings = settings;
            self.remap();
        }
    }

    fn remap(&mut self) {
        self.atlas = Atlas::new(&self.tree, &self.settings);
        (self.weights, self.touched, self.valid) = Default::default();
    }

    /// Does the work that new deposits, files, settings or the time have left for the next reading.
    pub fn settle(&mut self, now: Timestamp) {
        let now = now.as_microsecond();
        for source in self.ledger.sources.iter().skip(self.weights.len()) {
            self.weights.push(self.settings.weight(&source.worker, &source.category, &source.environment));
        }
        let mapped = self.atlas.site_places.len();
        self.ledger.sites.iter().skip(mapped).for_each(|site| self.atlas.add(&self.tree, site));
        let mut stale = self.atlas.link();
        let touched = std::mem::take(&mut self.touched);
        if self.valid.contains(&now) {
            for place in touched.iter().chain(&self.atlas.site_places[mapped..]) {
                stale.extend([*place].into_iter().chain(self.atlas.places[*place].parent));
            }
            stale.sort_unstable();
            stale.dedup();
        } else {
            (self.order, self.ceilings, self.valid.end) = (BTreeSet::new(), Vec::new(), now + CEILINGS_LAST);
            stale = (0..self.atlas.places.len()).collect();
        }
        self.valid.start = now;
        self.ceilings.resize(self.atlas.places.len(), (0, 0.0));
        for place in stale {
            let (most, against) = bounds(&self.terms(place, now, i64::MAX), self.valid.end, &self.settings);
            let most = most * (1.0 + SLACK);
            let ceiling = rank(most - against * (1.0 - SLACK));
            self.order.remove(&(self.ceilings[place].0, place));
            self.order.insert((ceiling, place));
            self.ceilings[place] = (ceiling, most);
        }
    }

    fn terms(&self, place: usize, now: i64, latest: i64) -> Vec<Term<'_>> {
        let mut terms = Vec::new();
        for (part, site) in self.atlas.sites(place) {
            terms.extend(self.ledger.marks[site].iter().filter(|mark| mark.at <= latest).map(|mark| {
                let source = &self.ledger.sources[mark.source as usize];
                let fingerprint = &self.ledger.fingerprints[mark.fingerprint as usize];
                let strength = mark.strength * self.weights[mark.source as usize];
                Term {
                    finding: if fingerprint.is_empty() { &source.finding } else { fingerprint },
                    worker: &source.worker,
                    named: !fingerprint.is_empty(),
                    fix: source.is_fix(),
                    part: (part != place).then_some(part),
                    key: mark.key,
                    at: mark.at,
                    half_life: mark.half_life,
                    strength,
                    now: faded(strength, mark.half_life, now - mark.at),
                }
            }));
        }
        sort(&mut terms);
        terms
    }

    /// `None` where nothing had been left by then.
    pub(crate) fn read(&self, place: usize, now: Timestamp, at: Option<Timestamp>) -> Option<Reading<'_>> {
        let time = at.unwrap_or(now).as_microsecond();
        let terms = self.terms(place, time, at.map_or(i64::MAX, |_| time));
        let workers: BTreeSet<&str> = terms.iter().map(|term| term.worker).collect();
        (!terms.is_empty()).then(|| Reading {
            atlas: &self.atlas,
            place,
            workers,
            verdict: judge(&terms, time, &self.settings),
        })
    }

    /// The `top` hottest of the places that `read` gives a reading of.
    fn hottest<'a>(
        &'a self,
        top: usize,
        capped: bool,
        read: impl Fn(usize) -> Option<Reading<'a>>,
    ) -> Vec<Reading<'a>> {
        let (mut best, mut scores) = (Vec::new(), BinaryHeap::new());
        for &(ceiling, place) in self.order.iter().rev() {
            let least = scores.peek().filter(|_| scores.len() >= top).map(|Reverse(score)| *score);
            if top == 0 || (capped && least.is_some_and(|least| ceiling < least)) {
                break;
            }
            let Some(reading) = read(place).filter(|reading| Some(rank(reading.verdict.score)) >= least) else {
                continue;
            };
            scores.push(Reverse(rank(reading.verdict.score)));
            if scores.len() > top {
                scores.pop();
            }
            best.push(reading);
            if best.len() > top.saturating_mul(2).max(1024) {
                best.sort_by(Reading::before);
                best.truncate(top);
            }
        }
        best.sort_by(Reading::before);
        best.truncate(top);
        best
    }

    /// With `at`, the field as it stands at that time, without the deposits that are later.
    pub fn hotspots(&mut self, now: Timestamp, top: usize, scope: Option<&str>, at: Option<Timestamp>) -> Vec<Hotspot> {
        self.settle(now);
        let scope = scope.map(|scope| scope.trim().to_lowercase());
        let read = |place: usize| {
            let wanted = scope.as_ref().is_none_or(|scope| *scope == self.atlas.name(place).0);
            wanted.then(|| self.read(place, now, at)).flatten()
        };
        self.hottest(top, at.is_none(), read).iter().map(Reading::hotspot).collect()
    }

    pub fn candidates(&mut self, now: Timestamp, limit: usize) -> Vec<Candidate> {
        self.settle(now);
        let threshold = self.settings.threshold;
        let read = |place: usize| {
            let possible = self.ceilings[place].1 >= threshold && self.atlas.places[place].parent.is_none();
            let reading = possible.then(|| self.read(place, now, None)).flatten();
            reading.filter(|reading| reading.verdict.pressure >= threshold && !reading.verdict.live.is_empty())
        };
        self.hottest(limit, true, read).iter().map(Reading::candidate).collect()
    }

    /// Each place that `location` can mean, with where its newest deposits are stored.
    pub fn history(
        &mut self,
        now: Timestamp,
        scope: Option<&str>,
        location: &str,
        limit: usize,
    ) -> Vec<(Hotspot, Vec<Address>)> {
        self.settle(now);
        let scope = scope.map(|scope| scope.trim().to_lowercase());
        let scopes: BTreeSet<&str> = match &scope {
            Some(scope) => BTreeSet::from([scope.as_str()]),
            None => self.atlas.places.keys().map(|name| name.0.as_str()).collect(),
        };
        let places: BTreeSet<usize> =
            scopes.into_iter().filter_map(|scope| self.atlas.find(&self.tree, scope, location.trim())).collect();
        let mut readings: Vec<_> = places.into_iter().filter_map(|place| self.read(place, now, None)).collect();
        readings.sort_by(Reading::before);
        let newest = |reading: &Reading| {
            let marks = self.atlas.sites(reading.place).flat_map(|(_, site)| &self.ledger.marks[site]);
            let mut marks: Vec<_> =
                marks.map(|mark| (mark.at, Address { sequence: mark.sequence, index: mark.index })).collect();
            marks.sort_unstable();
            (reading.hotspot(), marks.into_iter().rev().take(limit).map(|(_, address)| address).collect())
        };
        readings.iter().map(newest).collect()
    }
}
