//! The in-memory index of the deposit stream. It keeps what scoring needs of each deposit, and where the rest is
//! stored.

use std::collections::{BTreeSet, HashSet};

use indexmap::IndexSet;
use jiff::Timestamp;
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::marks::{Mark, Marks, key};
use crate::scans::{Scans, unread_key};
use crate::{DAY, Deposit, FIXED, Frame, SCAN, meta};

pub const SNAPSHOT_FORMAT: u8 = 6;
/// A deposit counts as decayed once a thousandth of it is left.
const DECAYED_HALF_LIVES: f64 = 10.0;
const FRAMES_KEPT: usize = 32;
const SCANS_KEPT: usize = 16;

/// Each frame of an error as a location, and whether it is foreign.
pub(crate) type Stack = [(Box<str>, bool)];
type Table<T> = IndexSet<T, FxBuildHasher>;

/// A stored message, and a deposit's position in it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Address {
    pub sequence: u64,
    pub index: u32,
}

/// A message of the stream, with the earlier ones that it commits.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub sequence: u64,
    pub stored: Timestamp,
    pub parts: Vec<u64>,
}

/// A location as a deposit wrote it, with everything that affects its mapping to a file.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Site {
    pub scope: Box<str>,
    pub location: Box<str>,
    pub frames: Box<[Box<str>]>,
    pub stack: Option<Box<Stack>>,
    pub endpoint: Box<str>,
    pub sql: Box<str>,
    pub services: Box<[Box<str>]>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Source {
    pub worker: Box<str>,
    pub category: Box<str>,
    pub environment: Box<str>,
    /// The fingerprint that is used for this source's deposits if they have none.
    pub finding: Box<str>,
    pub rule: Box<str>,
    /// Hashes of the worker and a scan's name: its own scan, if it has one, and then the wider ones.
    pub scans: Box<[u64]>,
    discount_bits: u64,
}

/// The values that many deposits share. They are stored once.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Kind {
    pub source: u32,
    pub fingerprint: u32,
    half_life_bits: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Ledger {
    pub position: u64,
    pub sites: Table<Site>,
    pub sources: Table<Source>,
    pub fingerprints: Table<Box<str>>,
    pub kinds: Table<Kind>,
    pub marks: Marks,
    pub scans: Scans,
    records: Vec<Record>,
    cited: BTreeSet<u64>,
    #[serde(skip)]
    keys: HashSet<u64, FxBuildHasher>,
}

fn intern<T: std::hash::Hash + Eq>(table: &mut Table<T>, value: T) -> u32 {
    table.insert_full(value).0 as u32
}

fn text(deposit: &Deposit, name: &str) -> Box<str> {
    match deposit.metadata.get(name) {
        Some(Value::String(text)) => text.trim().into(),
        None | Some(Value::Null) => Box::default(),
        Some(other) => other.to_string().into(),
    }
}

impl Source {
    pub fn is_fix(&self) -> bool {
        self.category.eq_ignore_ascii_case(FIXED)
    }

    pub fn is_scan(&self) -> bool {
        !self.scans.is_empty()
    }

    pub fn discount(&self) -> f64 {
        f64::from_bits(self.discount_bits)
    }
}

impl Kind {
    pub fn half_life(&self) -> f64 {
        f64::from_bits(self.half_life_bits)
    }
}

impl Ledger {
    pub fn source(&self, kind: u32) -> &Source {
        &self.sources[self.kinds[kind as usize].source as usize]
    }

    pub fn finding(&self, kind: u32) -> &str {
        let fingerprint = &self.fingerprints[self.kinds[kind as usize].fingerprint as usize];
        if fingerprint.is_empty() { &self.source(kind).finding } else { fingerprint }
    }

    pub fn len(&self) -> usize {
        self.keys.len()
    }

    /// Returns the deposit's site, or `None` if the deposit changes no site by itself.
    pub fn add(&mut self, deposit: &Deposit, address: Address) -> Option<usize> {
        let (at, strength) = (deposit.at.as_microsecond(), deposit.strength);
        if strength == 0.0 && deposit.scope == SCAN {
            if !deposit.is_failed_scan() {
                let unread = deposit.texts(meta::UNREAD).map(unread_key).collect();
                self.scans.end(key(&deposit.worker, deposit.location.trim()), at, address.sequence, unread);
            }
            return None;
        }
        let (key, scanned) = (key(&deposit.worker, &deposit.id), !deposit.text(meta::SCAN).is_empty());
        let results = deposit.metadata.get(meta::RESULTS).and_then(Value::as_u64).map_or(0, |count| count as u32);
        let mark = |ledger: &mut Self, site| {
            let Address { sequence, index } = address;
            Mark { key, at, strength, sequence, index, kind: ledger.kind_of(deposit), site }
        };
        if let Some(position) = self.scans.position(key) {
            let old = self.marks.all()[position];
            let new = mark(self, old.site);
            self.marks.replace(position, self.scans.renew(&old, new, scanned, results)?);
            return Some(old.site as usize);
        }
        // A scan may say of any file that nothing is wrong there, which matters only if something was.
        if (scanned && strength == 0.0) || !self.keys.insert(key) {
            return None;
        }
        if scanned || deposit.metadata.get(meta::GROWS) == Some(&Value::Bool(true)) {
            self.scans.begin(key, self.marks.all().len(), at, results);
        }
        let site = self.site_of(deposit);
        let mark = mark(self, site);
        self.marks.push(mark);
        Some(site as usize)
    }

    fn site_of(&mut self, deposit: &Deposit) -> u32 {
        let text = |name| text(deposit, name);
        let frames = deposit.metadata.get(meta::FRAMES).and_then(Value::as_array).into_iter().flatten();
        let site = Site {
            scope: deposit.scope.trim().to_lowercase().into(),
            location: deposit.location.as_str().into(),
            frames: frames.filter_map(Value::as_str).take(FRAMES_KEPT).map(Box::from).collect(),
            stack: Frame::stack_of(deposit)
                .map(|stack| stack.iter().map(|frame| (frame.location().into(), frame.foreign)).collect()),
            endpoint: text(meta::ENDPOINT),
            sql: text(meta::SQL),
            services: deposit.services().map(Box::from).collect(),
        };
        intern(&mut self.sites, site)
    }

    fn kind_of(&mut self, deposit: &Deposit) -> u32 {
        let text = |name| text(deposit, name);
        let (worker, category): (Box<str>, _) = (deposit.worker.as_str().into(), text(meta::CATEGORY));
        let finding = if category.is_empty() { worker.clone() } else { [&worker, ":", &category].concat().into() };
        let scan = Some(deposit.text(meta::SCAN)).filter(|name| !name.is_empty());
        let wider = deposit.texts(meta::WIDER_SCANS).take(if scan.is_some() { SCANS_KEPT } else { 0 });
        let scans = scan.into_iter().chain(wider).map(|name| key(&worker, name.trim())).collect();
        let discount = scan.and_then(|_| deposit.metadata.get(meta::DISCOUNT)?.as_f64());
        let source = Source {
            worker,
            category,
            environment: text(meta::ENVIRONMENT),
            finding,
            rule: text(meta::RULE),
            scans,
            discount_bits: discount.map_or(1.0, |part| part.clamp(0.0, 1.0)).to_bits(),
        };
        let kind = Kind {
            source: intern(&mut self.sources, source),
            fingerprint: intern(&mut self.fingerprints, text(meta::FINGERPRINT)),
            half_life_bits: (deposit.half_life_days * DAY).to_bits(),
        };
        intern(&mut self.kinds, kind)
    }

    pub fn close(&mut self, record: Record) {
        self.position = record.sequence;
        self.records.push(record);
    }

    pub fn cite(&mut self, sequence: u64, cited: &[(String, String)]) {
        self.position = sequence;
        self.cited.extend(cited.iter().map(|(worker, id)| key(worker, id)));
    }

    /// Drops the deposits that have decayed, were stored before `before` and are not cited. Returns the messages that
    /// are no longer needed.
    pub fn prune(&mut self, before: Timestamp, now: i64) -> Vec<u64> {
        let messages = |record: &Record| record.parts.clone().into_iter().chain([record.sequence]);
        let old: BTreeSet<u64> =
            self.records.iter().filter(|record| record.stored < before).flat_map(messages).collect();
        if old.is_empty() {
            return Vec::new();
        }
        let decayed =
            |mark: &Mark| (now - mark.at) as f64 > DECAYED_HALF_LIVES * self.kinds[mark.kind as usize].half_life();
        let signals = self.marks.all().iter().filter(|mark| mark.strength > 0.0 && !decayed(mark));
        let oldest_signal = signals.map(|mark| mark.at).min().unwrap_or(i64::MAX);
        let mut needed = BTreeSet::new();
        self.marks.edit(|marks| {
            marks.retain(|mark| {
                // A fix must stay while a signal that it cancels remains, or that signal would count again.
                let source = self.kinds[mark.kind as usize].source;
                let cancels = mark.at >= oldest_signal && self.sources[source as usize].is_fix();
                let kept = !old.contains(&mark.sequence) || !decayed(mark) || cancels || self.cited.contains(&mark.key);
                if kept {
                    needed.insert(mark.sequence);
                } else {
                    self.keys.remove(&mark.key);
                }
                kept
            });
        });
        let scans_of = |mark: &Mark| &*self.sources[self.kinds[mark.kind as usize].source as usize].scans;
        needed.extend(self.scans.keep_for(self.marks.all(), scans_of));
        let mut spent = Vec::new();
        self.records.retain_mut(|record| {
            if record.stored >= before {
                return true;
            }
            spent.extend(record.parts.extract_if(.., |part| !needed.contains(part)));
            let kept = needed.contains(&record.sequence) || !record.parts.is_empty();
            spent.extend((!kept).then_some(record.sequence));
            kept
        });
        spent
    }

    /// Drops the names that no deposit uses, and renumbers the rest.
    pub fn compact(&mut self) {
        use std::mem::take;
        let (sources, fingerprints) = (take(&mut self.sources), take(&mut self.fingerprints));
        let (sites, kinds) = (take(&mut self.sites), take(&mut self.kinds));
        let mut renumbered = vec![None; sites.len()];
        self.marks.edit(|marks| {
            for mark in marks {
                let (mut kind, site) = (kinds[mark.kind as usize], mark.site as usize);
                kind.source = intern(&mut self.sources, sources[kind.source as usize].clone());
                kind.fingerprint = intern(&mut self.fingerprints, fingerprints[kind.fingerprint as usize].clone());
                mark.kind = intern(&mut self.kinds, kind);
                mark.site = *renumbered[site].get_or_insert_with(|| intern(&mut self.sites, sites[site].clone()));
            }
        });
    }

    pub fn snapshot(&self) -> Vec<u8> {
        // Reserved space costs no memory until it is written, while each growth of the vector may leave a copy behind.
        let mut bytes = Vec::with_capacity(size_of::<Mark>() * self.len() + size_of::<Site>() * self.sites.len());
        bytes.push(SNAPSHOT_FORMAT);
        postcard::to_extend(self, bytes).expect("every part of a ledger has a length")
    }

    pub fn restore(snapshot: &[u8]) -> Option<Self> {
        let mut ledger: Self = postcard::from_bytes(snapshot.strip_prefix(&[SNAPSHOT_FORMAT])?).ok()?;
        ledger.keys.extend(ledger.marks.all().iter().map(|mark| mark.key));
        Some(ledger)
    }
}
