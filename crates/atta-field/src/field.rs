//! The field of one repository. It reads the ledger of deposits with the current files and settings.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use jiff::{SignedDuration, Timestamp};
use serde::Serializer;

use crate::fold::Fold;
use crate::history::HISTORY;
use crate::judge::{Purpose, Role, Term, decayed, judge};
use crate::ledger::{Address, Ledger, Record, Source};
use crate::location::{FILE, FINGERPRINT};
use crate::locations::Locations;
use crate::marks::Mark;
use crate::reading::Reading;
use crate::standings::{Standings, rank};
use crate::{
    Candidate, Curve, DAY, Deposit, Hotspot, Mapping, RESTORED, RUNTIME_ERROR, Refusal, Settings, Situation, Tree,
};

/// Most hotspots fit in this many bytes of JSON.
const HOTSPOT_BYTES: usize = 400;

#[derive(Default)]
pub struct Field {
    pub(crate) ledger: Ledger,
    pub(crate) tree: Tree,
    pub(crate) settings: Settings,
    pub(crate) locations: Locations,
    /// The weight and the purpose of each source.
    weights: Vec<(f64, Purpose)>,
    standings: Standings,
    touched: BTreeSet<usize>,
    /// Refusals of these findings have changed, wherever the findings are.
    touched_findings: BTreeSet<String>,
}

fn purpose(source: &Source) -> Purpose {
    if source.is_fix() {
        Purpose::Fix
    } else if source.category.eq_ignore_ascii_case(RESTORED) {
        Purpose::Restore
    } else if source.is_scan() && &*source.category == HISTORY {
        Purpose::History
    } else {
        Purpose::Plain
    }
}

impl Field {
    /// Returns `None` if the snapshot has another format or is damaged.
    pub fn restore(snapshot: &[u8]) -> Option<Self> {
        Some(Self { ledger: Ledger::restore(snapshot)?, ..Self::default() })
    }

    pub fn snapshot(&self) -> Vec<u8> {
        self.ledger.snapshot()
    }

    /// The sequence number of the last message that was added.
    pub fn position(&self) -> u64 {
        self.ledger.position
    }

    pub fn deposits(&self) -> usize {
        self.ledger.len()
    }

    /// Adds the deposits of one stored message. Of deposits with the same worker and id, only the first is kept,
    /// unless it says that it may be replaced.
    pub fn add(&mut self, sequence: u64, deposits: &[Deposit]) {
        for (deposit, index) in deposits.iter().zip(0..) {
            if deposit.strength <= 0.0 && deposit.scope.trim().eq_ignore_ascii_case(FINGERPRINT) {
                self.touched_findings.insert(deposit.location.trim().to_owned());
            }
            let site = self.ledger.add(deposit, Address { sequence, index });
            self.touched.extend(site.and_then(|site| self.locations.site_places.get(site)));
        }
    }

    /// Records that all the deposits of `record` have been added.
    pub fn close(&mut self, record: Record) {
        self.ledger.close(record);
    }

    /// Keeps these deposits beyond the retention period. Each is named by its worker and id.
    pub fn cite(&mut self, sequence: u64, cited: &[(String, String)]) {
        self.ledger.cite(sequence, cited);
    }

    /// Drops the decayed deposits that are older than the retention period. Returns the messages that can be deleted.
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

    /// Returns the file of each of a library's frames, if this repository is that library. `repo` is its name.
    pub fn library_files(&self, repo: &str, frames: &[String]) -> Vec<Option<String>> {
        frames.iter().map(|frame| self.tree.library_file(repo, frame)).collect()
    }

    fn remap(&mut self) {
        self.tree.folders.clone_from(&self.settings.services);
        self.locations = Locations::new(&self.tree, &self.settings);
        (self.weights, self.touched, self.standings) = Default::default();
    }

    /// Brings the scores up to date with new deposits, files, settings and the time.
    pub fn settle(&mut self, now: Timestamp) {
        let now = now.as_microsecond();
        for source in self.ledger.sources.iter().skip(self.weights.len()) {
            let weight = self.settings.weight(&source.worker, &source.category, &source.environment);
            self.weights.push((weight * self.settings.rule_weight(&source.rule), purpose(source)));
        }
        self.touch_rescanned();
        self.touch_refused();
        let mapped = self.locations.site_places.len();
        self.ledger.sites.iter().skip(mapped).for_each(|site| self.locations.add(&self.tree, site));
        let mut stale = self.locations.link();
        stale.extend(self.standings.advance(now, self.locations.places.len(), &self.settings));
        for place in std::mem::take(&mut self.touched).iter().chain(&self.locations.site_places[mapped..]) {
            stale.extend([*place].into_iter().chain(self.locations.places[*place].parent));
        }
        stale.sort_unstable();
        stale.dedup();
        let ruled = stale.iter().filter(|place| self.rulings(**place).next().is_some());
        let parts = Vec::from_iter(ruled.flat_map(|place| &self.locations.places[*place].children).copied());
        stale.extend(Vec::from_iter(parts.into_iter().filter(|part| stale.binary_search(part).is_err())));
        for place in stale {
            self.standings.put(place, self.fold(place, now, i64::MAX), &self.settings);
        }
    }

    /// The end of a scan may withdraw any of its findings.
    fn touch_rescanned(&mut self) {
        let ended = std::mem::take(&mut self.ledger.scans.ended);
        if ended.is_empty() {
            return;
        }
        for mark in self.ledger.scans.positions().map(|position| &self.ledger.marks.all()[position]) {
            if self.ledger.source(mark.kind).scans.iter().any(|scan| ended.contains(scan)) {
                self.touched.extend(self.locations.site_places.get(mark.site as usize));
                let site = &self.ledger.sites[mark.site as usize];
                self.touched_findings.extend((&*site.scope == FINGERPRINT).then(|| site.location.trim().to_owned()));
            }
        }
    }

    fn rulings(&self, place: usize) -> impl Iterator<Item = &Mark> {
        self.locations.places[place].sites.iter().flat_map(|site| self.ledger.marks.rulings_of(*site))
    }

    /// Returns `None` for a deposit after `latest`.
    pub(crate) fn term<'a>(
        &'a self,
        mark: &'a Mark,
        part: Option<usize>,
        file_weight: f64,
        latest: i64,
    ) -> Option<Term<'a>> {
        let Ledger { kinds, sites, scans, fingerprints, .. } = &self.ledger;
        let (kind, source) = (kinds[mark.kind as usize], self.ledger.source(mark.kind));
        let (since, withdrawn) = match source.is_scan() {
            true => scans.state(mark, &source.scans, &sites[mark.site as usize].location, latest),
            false => (mark.at, false),
        };
        let (weight, purpose) = self.weights[kind.source as usize];
        (since <= latest).then(|| Term {
            mark,
            finding: self.ledger.finding(mark.kind),
            worker: &source.worker,
            named: !fingerprints[kind.fingerprint as usize].is_empty(),
            purpose,
            scanned: source.is_scan().then(|| source.discount()),
            daily: &*source.category == RUNTIME_ERROR && scans.position(mark.key).is_some(),
            withdrawn,
            since,
            last: Some(scans.last(mark)).filter(|last| *last <= latest).unwrap_or(mark.at),
            borrowed: false,
            part,
            half_life: kind.half_life(),
            strength: mark.strength * weight * file_weight,
            role: Role::Ignored,
        })
    }

    fn touch_refused(&mut self) {
        let findings = std::mem::take(&mut self.touched_findings);
        if findings.is_empty() {
            return;
        }
        let kinds = 0..self.ledger.kinds.len() as u32;
        let is_touched = Vec::from_iter(kinds.map(|kind| findings.contains(self.ledger.finding(kind))));
        for mark in self.ledger.marks.all().iter().filter(|mark| is_touched[mark.kind as usize]) {
            self.touched.extend(self.locations.site_places.get(mark.site as usize));
        }
    }

    /// Returns the deposits of a place, and the refusals of its findings that have the scope `fingerprint`. It leaves out
    /// the deposits after `latest`.
    pub(crate) fn terms(&self, place: usize, latest: i64) -> Vec<Term<'_>> {
        let (mut terms, by_fingerprint) = (self.own_terms(place, latest), &self.locations.fingerprints);
        if by_fingerprint.is_empty() {
            return terms;
        }
        let signals = terms.iter().filter(|term| term.strength > 0.0);
        let refused =
            BTreeSet::from_iter(signals.filter_map(|term| Some((term.finding, *by_fingerprint.get(term.finding)?))));
        let weight = self.locations.weight(place).weight;
        for (finding, other) in refused {
            if other != place && self.locations.places[other].parent != Some(place) {
                let applies = |term: &Term| {
                    (term.strength < 0.0 || term.purpose == Purpose::Restore)
                        && (!term.named || term.finding == finding)
                        && !term.borrowed
                };
                let refusals = self.own_terms(other, latest).into_iter().filter(applies);
                terms.extend(refusals.map(|term| Term {
                    finding,
                    named: true,
                    strength: term.strength * weight,
                    ..term
                }));
            }
        }
        terms
    }

    fn own_terms(&self, place: usize, latest: i64) -> Vec<Term<'_>> {
        let mut terms =
            Vec::with_capacity(self.locations.sites(place).map(|(_, site)| self.ledger.marks.of(site).count()).sum());
        let file_weight = self.locations.weight(place).weight;
        for (part, site) in self.locations.sites(place) {
            let part = (part != place).then_some(part);
            terms.extend(self.ledger.marks.of(site).filter_map(|mark| self.term(mark, part, file_weight, latest)));
        }
        // What was decided about a finding at its file also holds at its function, endpoint or query.
        let mut of_file =
            self.locations.places[place].parent.into_iter().flat_map(|file| self.rulings(file)).peekable();
        if of_file.peek().is_some() {
            let own = BTreeSet::from_iter(terms.iter().map(|term| term.finding));
            let of_file = of_file.filter_map(|mark| self.term(mark, None, file_weight, latest));
            let applies = |it: &Term| if it.named { own.contains(it.finding) } else { it.purpose == Purpose::Restore };
            terms.extend(of_file.filter(applies).map(|term| Term { borrowed: true, ..term }));
        }
        terms
    }

    fn fold(&self, place: usize, now: i64, latest: i64) -> Fold {
        self.fold_of(place, self.terms(place, latest), now)
    }

    fn fold_of(&self, place: usize, terms: Vec<Term>, now: i64) -> Fold {
        // No report would mention a deleted file again, so its findings must fade.
        let is_gone = self.locations.places[place].mapping == Mapping::Unmapped && self.locations.name(place).0 == FILE;
        Fold::new(terms, now, &self.settings, self.locations.weight(place).discount, !is_gone)
    }

    /// Returns `None` if the place had no deposits at that time. Only a query with `at` reads single deposits.
    pub(crate) fn read(&self, place: usize, now: Timestamp, at: Option<Timestamp>) -> Option<Reading<'_>> {
        let time = at.unwrap_or(now).as_microsecond();
        let fold = match at {
            Some(_) => Cow::Owned(self.fold(place, time, time)),
            None => Cow::Borrowed(&self.standings.places[place].fold),
        };
        self.reading(place, time, fold)
    }

    fn reading<'a>(&'a self, place: usize, time: i64, fold: Cow<'a, Fold>) -> Option<Reading<'a>> {
        let totals = fold.totals(time, &self.settings);
        (!fold.is_empty()).then_some(Reading {
            locations: &self.locations,
            ledger: &self.ledger,
            settings: &self.settings,
            place,
            time,
            fold,
            totals,
        })
    }

    /// Returns the `top` hottest of the places for which `read` returns a reading.
    pub(crate) fn hottest<'a>(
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
            let Some(reading) = read(place).filter(|reading| Some(rank(reading.totals.score())) >= least) else {
                continue;
            };
            scores.push(Reverse(rank(reading.totals.score())));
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

    /// With `at`, this shows the field at that time, without later deposits.
    pub fn hotspots(&mut self, now: Timestamp, top: usize, scope: Option<&str>, at: Option<Timestamp>) -> Vec<Hotspot> {
        self.ranking(now, top, scope, at).iter().map(Reading::hotspot).collect()
    }

    /// Returns the same as JSON. Each hotspot is freed as soon as it is written, because allocation is slow in a large
    /// field's heap.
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
            let wanted = scope.as_ref().is_none_or(|scope| *scope == self.locations.name(place).0);
            wanted.then(|| self.read(place, now, at)).flatten()
        };
        self.hottest(top, at.is_none(), read)
    }

    pub fn candidates(&mut self, now: Timestamp, limit: usize) -> Vec<Candidate> {
        self.candidates_after(now, limit, &[])
    }

    /// Returns the candidates that there would be after these fixes and refusals of single findings.
    pub fn candidates_after(&mut self, now: Timestamp, limit: usize, rulings: &[Deposit]) -> Vec<Candidate> {
        self.settle(now);
        let (threshold, time) = (self.settings.threshold, now.as_microsecond());
        let mut ruled = BTreeMap::<usize, Vec<(Mark, &Deposit)>>::new();
        for ruling in rulings {
            let Some(place) = self.locations.find(&self.tree, &ruling.scope, &ruling.location) else { continue };
            let mark = Mark { at: ruling.at.as_microsecond(), strength: ruling.strength, ..Mark::default() };
            ruled.entry(self.locations.places[place].parent.unwrap_or(place)).or_default().push((mark, ruling));
        }
        let read_after = |place: usize| {
            let Some(rulings) = ruled.get(&place) else { return self.read(place, now, None) };
            let mut terms = self.terms(place, i64::MAX);
            terms.extend(rulings.iter().map(|(mark, ruling)| Term::supposed(mark, ruling)));
            self.reading(place, time, Cow::Owned(self.fold_of(place, terms, time)))
        };
        let read = |place: usize| {
            let own = &self.locations.places[place];
            let possible = self.standings.places[place].most >= threshold && own.parent.is_none() && !own.foreign;
            let reading = possible.then(|| read_after(place)).flatten();
            reading.filter(|reading| self.is_candidate(reading))
        };
        self.hottest(limit, true, read).iter().map(Reading::candidate).collect()
    }

    fn is_candidate(&self, reading: &Reading) -> bool {
        reading.effective_score() >= self.settings.threshold && reading.fold.live().next().is_some()
    }

    /// Returns the location as a candidate, if it would be one without these findings.
    pub fn candidate_without(
        &mut self,
        now: Timestamp,
        scope: &str,
        location: &str,
        findings: &[String],
    ) -> Option<Candidate> {
        self.settle(now);
        let place = self.locations.find(&self.tree, &scope.trim().to_lowercase(), location.trim())?;
        let mut terms = self.terms(place, i64::MAX);
        terms.retain(|term| !findings.iter().any(|finding| finding == term.finding));
        let time = now.as_microsecond();
        let reading = self.reading(place, time, Cow::Owned(self.fold_of(place, terms, time)))?;
        self.is_candidate(&reading).then(|| reading.candidate())
    }

    pub fn situation(&mut self, now: Timestamp, scope: &str, location: &str) -> Situation {
        self.settle(now);
        let place = self.locations.find(&self.tree, &scope.trim().to_lowercase(), location.trim());
        let Some(reading) = place.and_then(|place| self.read(place, now, None)) else { return Situation::default() };
        let mut terms = self.terms(reading.place, i64::MAX);
        let suppressed = judge(&mut terms, reading.time, &self.settings).suppressed;
        let time = |micros| Timestamp::from_microsecond(micros).unwrap_or(Timestamp::MAX);
        let refusal = |term: &Term| {
            let until = time(term.refuses_until(reading.time, &self.settings)?);
            Some(Refusal { worker: term.worker.to_owned(), at: time(term.mark.at), until })
        };
        let refusals =
            BTreeSet::from_iter(terms.iter().filter(|term| !term.borrowed).filter_map(refusal)).into_iter().collect();
        Situation { findings: reading.candidate().findings, refusals, suppressed }
    }

    pub fn curve(&mut self, now: Timestamp, scope: &str, location: &str) -> Curve {
        /// Each point reads all of the place's deposits, so a place with very many gets fewer points.
        const MOST_READS: usize = 200_000;
        self.settle(now);
        let Some(place) = self.locations.find(&self.tree, &scope.trim().to_lowercase(), location.trim()) else {
            return Curve::default();
        };
        let marks = || self.locations.sites(place).flat_map(|(_, site)| self.ledger.marks.of(site));
        let oldest = marks().map(|mark| now.as_microsecond() - mark.at).max().unwrap_or(0);
        let days = (oldest / DAY as i64 + 2).clamp(7, 365);
        let steps = (MOST_READS / marks().count().max(1)).clamp(4, 120) as i64;
        let score = |back: i64| {
            let at = Timestamp::from_microsecond(now.as_microsecond() - days * DAY as i64 * back / steps).ok();
            self.read(place, now, at.filter(|_| back > 0)).map_or(0.0, |reading| reading.totals.score())
        };
        Curve { days, scores: (0..=steps).rev().map(score).collect() }
    }

    /// Returns each place that `location` can mean, with the addresses of `limit` deposits, newest first. A tenth of them
    /// are the strongest, so that many small ones cannot hide a large one. The others are the newest.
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
            None => self.locations.places.keys().map(|name| name.0.as_str()).collect(),
        };
        let places: BTreeSet<usize> =
            scopes.into_iter().filter_map(|scope| self.locations.find(&self.tree, scope, location.trim())).collect();
        let mut readings: Vec<_> = places.into_iter().filter_map(|place| self.read(place, now, None)).collect();
        readings.sort_by(Reading::before);
        let newest = |reading: &Reading| {
            let marks = self.locations.sites(reading.place).flat_map(|(_, site)| self.ledger.marks.of(site));
            let mut marks = Vec::from_iter(marks.map(|mark| {
                let half_life = self.ledger.kinds[mark.kind as usize].half_life();
                let left = decayed(mark.strength.abs(), half_life, reading.time - mark.at);
                (Reverse((mark.at, Address { sequence: mark.sequence, index: mark.index })), left)
            }));
            if marks.len() > limit {
                marks.select_nth_unstable_by(limit / 10, |one, other| {
                    other.1.total_cmp(&one.1).then(one.0.cmp(&other.0))
                });
                marks[limit / 10..].sort_unstable_by_key(|mark| mark.0);
                marks.truncate(limit);
            }
            marks.sort_unstable_by_key(|mark| mark.0);
            (reading.hotspot(), marks.into_iter().map(|(Reverse((_, address)), _)| address).collect())
        };
        readings.iter().map(newest).collect()
    }
}
