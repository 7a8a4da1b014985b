//! The field of one repository: a ledger, read through the current files and settings.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use jiff::{SignedDuration, Timestamp};
use serde::Serializer;

use crate::atlas::Atlas;
use crate::fold::Fold;
use crate::judge::{Role, Term};
use crate::ledger::{Address, Ledger, Record};
use crate::reading::Reading;
use crate::standings::{Standings, rank};
use crate::{Candidate, Deposit, Hotspot, Settings, Tree};

/// Enough for most, as JSON.
const HOTSPOT_BYTES: usize = 400;

#[derive(Default)]
pub struct Field {
    pub(crate) ledger: Ledger,
    pub(crate) tree: Tree,
    pub(crate) settings: Settings,
    pub(crate) atlas: Atlas,
    /// For each source.
    weights: Vec<f64>,
    standings: Standings,
    touched: BTreeSet<usize>,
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
        (self.weights, self.touched, self.standings) = Default::default();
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
        stale.extend(self.standings.advance(now, self.atlas.places.len(), &self.settings));
        for place in std::mem::take(&mut self.touched).iter().chain(&self.atlas.site_places[mapped..]) {
            stale.extend([*place].into_iter().chain(self.atlas.places[*place].parent));
        }
        stale.sort_unstable();
        stale.dedup();
        for place in stale {
            self.standings.put(place, self.fold(place, now, i64::MAX), &self.settings);
        }
    }

    fn fold(&self, place: usize, now: i64, latest: i64) -> Fold {
        let mut terms =
            Vec::with_capacity(self.atlas.sites(place).map(|(_, site)| self.ledger.marks.of(site).count()).sum());
        for (part, site) in self.atlas.sites(place) {
            terms.extend(self.ledger.marks.of(site).filter(|mark| mark.at <= latest).map(|mark| {
                let (kind, source) = (self.ledger.kinds[mark.kind as usize], self.ledger.source(mark.kind));
                Term {
                    mark,
                    finding: self.ledger.finding(mark.kind),
                    worker: &source.worker,
                    named: !self.ledger.fingerprints[kind.fingerprint as usize].is_empty(),
                    fix: source.is_fix(),
                    part: (part != place).then_some(part),
                    half_life: kind.half_life(),
                    strength: mark.strength * self.weights[kind.source as usize],
                    role: Role::Aside,
                }
            }));
        }
        Fold::new(terms, now, &self.settings)
    }

    /// `None` where nothing had been left by then. Only with `at` does it read deposits.
    pub(crate) fn read(&self, place: usize, now: Timestamp, at: Option<Timestamp>) -> Option<Reading<'_>> {
        let time = at.unwrap_or(now).as_microsecond();
        let fold = match at {
            Some(_) => Cow::Owned(self.fold(place, time, time)),
            None => Cow::Borrowed(&self.standings.places[place].fold),
        };
        let figures = fold.figures(time, &self.settings);
        (!fold.is_empty()).then_some(Reading { field: self, place, time, fold, figures })
    }

    /// The `top` hottest of the places that `read` gives a reading of.
    fn hottest<'a>(
        &'a self,
        top: usize,
        capped: bool,
        read: impl Fn(usize) -> Option<Reading<'a>>,
    ) -> Vec<Reading<'a>> {
        let room = top.min(1024) + 8;
        let (mut best, mut scores) = (Vec::with_capacity(room), BinaryHeap::with_capacity(room));
        for &(ceiling, place) in self.standings.order.iter().rev() {
            let least = scores.peek().filter(|_| scores.len() >= top).map(|Reverse(score)| *score);
            if top == 0 || (capped && least.is_some_and(|least| ceiling < least)) {
                break;
            }
            let Some(reading) = read(place).filter(|reading| Some(rank(reading.figures.score())) >= least) else {
                continue;
            };
            scores.push(Reverse(rank(reading.figures.score())));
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
        self.ranking(now, top, scope, at).iter().map(Reading::hotspot).collect()
    }

    /// The same as JSON. Each is written and freed in turn: fresh memory is slow to find in a large field's heap.
    pub fn hotspots_json(
        &mut self,
        now: Timestamp,
        top: usize,
        scope: Option<&str>,
        at: Option<Timestamp>,
    ) -> serde_json::Result<Vec<u8>> {
        let ranking = self.ranking(now, top, scope, at);
        let mut json = serde_json::Serializer::new(Vec::with_capacity(ranking.len() * HOTSPOT_BYTES));
        json.collect_seq(ranking.iter().map(Reading::hotspot))?;
        Ok(json.into_inner())
    }

    fn ranking(&mut self, now: Timestamp, top: usize, scope: Option<&str>, at: Option<Timestamp>) -> Vec<Reading<'_>> {
        self.settle(now);
        let scope = scope.map(|scope| scope.trim().to_lowercase());
        let read = |place: usize| {
            let wanted = scope.as_ref().is_none_or(|scope| *scope == self.atlas.name(place).0);
            wanted.then(|| self.read(place, now, at)).flatten()
        };
        self.hottest(top, at.is_none(), read)
    }

    pub fn candidates(&mut self, now: Timestamp, limit: usize) -> Vec<Candidate> {
        self.settle(now);
        let threshold = self.settings.threshold;
        let read = |place: usize| {
            let possible = self.standings.places[place].most >= threshold && self.atlas.places[place].parent.is_none();
            let reading = possible.then(|| self.read(place, now, None)).flatten();
            reading.filter(|reading| reading.pressure() >= threshold && reading.fold.live().next().is_some())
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
            let marks = self.atlas.sites(reading.place).flat_map(|(_, site)| self.ledger.marks.of(site));
            let mut marks: Vec<_> =
                marks.map(|mark| (mark.at, Address { sequence: mark.sequence, index: mark.index })).collect();
            marks.sort_unstable();
            (reading.hotspot(), marks.into_iter().rev().take(limit).map(|(_, address)| address).collect())
        };
        readings.iter().map(newest).collect()
    }
}
