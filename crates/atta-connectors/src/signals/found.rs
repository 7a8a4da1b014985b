//! Makes one deposit for each source and id. It keeps the strongest finding, and the first of equally strong ones.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};

use atta_field::limits::FILE_BYTES;
use atta_field::{Deposit, meta, reach};
use atta_text::english;
use jiff::Timestamp;
use ring::digest;
use serde_json::{Map, Value};
use tempfile::SpooledTempFile;

use super::finding::{Event, Finding};
use super::{Context, Report};

/// The most different findings in one report.
pub const MOST_FINDINGS: usize = 200_000;
/// The limit for the paths and messages of those findings, while the report is read.
pub const TEXT_BYTES: usize = 64 << 20;

/// A later finding may replace an earlier one, so the deposits wait in a temporary file until the report ends.
pub struct Found<'a> {
    pub context: &'a Context<'a>,
    /// The strength and the place in `starts`, by the digest of the source and the id.
    known: HashMap<[u8; 16], (f64, usize)>,
    /// Where each deposit's line starts.
    starts: Vec<usize>,
    lines: BufWriter<SpooledTempFile>,
    bytes: usize,
    /// By the place in `starts`.
    tallies: HashMap<usize, Tally>,
    /// Hashes of the events and the users that have been counted.
    counted: HashSet<u64>,
}

/// The events that one deposit stands for.
struct Tally {
    events: u64,
    users: u64,
    first: Timestamp,
    last: Timestamp,
}

pub fn too_many() -> String {
    english!("signal.too_many_findings", most = MOST_FINDINGS)
}

fn cannot_hold(error: impl Into<io::Error>) -> String {
    english!("deposit.cannot_hold", error = error.into())
}

impl<'a> Found<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        let (known, starts, tallies, counted) = Default::default();
        Self { context, known, starts, lines: BufWriter::new(Report::spool()), bytes: 0, tallies, counted }
    }

    pub fn add(&mut self, mut finding: Finding) -> Result<(), String> {
        let event = finding.event.take();
        // A frame in this very checkout needs no guess.
        for frame in finding.metadata.get_mut(meta::STACK).and_then(Value::as_array_mut).into_iter().flatten() {
            if let Some(file) = frame["path"].as_str().and_then(|path| self.context.layout.own_file(path))
                && frame["foreign"] != true
            {
                frame["path"] = file.into();
            }
        }
        let Some(deposit) = finding.deposit(self.context) else { return Ok(()) };
        let place = self.keep(&deposit)?;
        if let Some(Event { id, user }) = event {
            let mut is_new = |kind: u8, name: String| {
                let mut hasher = DefaultHasher::new();
                (place, kind, name).hash(&mut hasher);
                self.counted.insert(hasher.finish())
            };
            let at = deposit.at;
            let tally = self.tallies.entry(place).or_insert(Tally { events: 0, users: 0, first: at, last: at });
            tally.events += u64::from(is_new(0, id));
            tally.users += u64::from(user.is_some_and(|user| is_new(1, user)));
            (tally.first, tally.last) = (tally.first.min(at), tally.last.max(at));
        }
        Ok(())
    }

    /// Says that the report is the whole truth about `scan`, apart from what `metadata` leaves out.
    pub fn end_scan(&mut self, worker: &str, scan: &str, metadata: Map<String, Value>) -> Result<(), String> {
        let end = Deposit::end_of_scan(self.context.worker.unwrap_or(worker), scan, self.context.now);
        self.keep(&Deposit { metadata, ..end }).map(drop)
    }

    /// Returns the deposit's place in `starts`.
    fn keep(&mut self, deposit: &Deposit) -> Result<usize, String> {
        let name = digest::digest(&digest::SHA256, format!("{}\0{}", deposit.worker, deposit.id).as_bytes());
        let name = name.as_ref().first_chunk().copied().unwrap_or_default();
        let (strength, place) = self.known.entry(name).or_insert((f64::NEG_INFINITY, self.starts.len()));
        if *strength >= deposit.strength {
            return Ok(*place);
        }
        *strength = deposit.strength;
        match self.starts.get_mut(*place) {
            Some(start) => *start = self.bytes,
            None => self.starts.push(self.bytes),
        }
        let mut line = serde_json::to_vec(deposit).map_err(cannot_hold)?;
        line.push(b'\n');
        self.bytes += line.len();
        if self.starts.len() > MOST_FINDINGS {
            return Err(too_many());
        }
        if self.bytes > FILE_BYTES {
            return Err(english!("signal.too_much_text", mib = FILE_BYTES >> 20));
        }
        self.lines.write_all(&line).map(|()| *place).map_err(cannot_hold)
    }

    /// Returns the deposits in the order in which their ids first came.
    pub fn into_deposits(self) -> Result<impl Iterator<Item = Result<Deposit, String>> + use<>, String> {
        let mut lines = BufReader::new(self.lines.into_inner().map_err(cannot_hold)?);
        lines.rewind().map_err(cannot_hold)?;
        let (mut position, tallies) = (0, self.tallies);
        Ok(self.starts.into_iter().enumerate().map(move |(place, start)| {
            let mut line = Vec::new();
            lines.seek_relative(start as i64 - position as i64).map_err(cannot_hold)?;
            position = start + lines.read_until(b'\n', &mut line).map_err(cannot_hold)?;
            let mut deposit: Deposit = serde_json::from_slice(&line).map_err(cannot_hold)?;
            let Some(&Tally { events, users, first, last }) = tallies.get(&place) else { return Ok(deposit) };
            // A fix between two of the events must not cancel the later one.
            deposit.at = deposit.at.max(last);
            if first < deposit.at {
                deposit.metadata.entry(meta::FIRST_SEEN).or_insert(first.to_string().into());
            }
            // The figures of an issue are Sentry's own, and so include these events.
            if !deposit.metadata.contains_key(meta::EVENTS) {
                deposit.strength *= reach(events, users);
                let counts = [(meta::EVENTS, events), (meta::USERS, users)].into_iter().filter(|(_, count)| *count > 0);
                deposit.metadata.extend(counts.map(|(key, count)| (key.to_owned(), count.into())));
            }
            Ok(deposit)
        }))
    }
}

/// Does the same for the few findings of a poll.
pub fn deposits(findings: Vec<Finding>, context: &Context) -> crate::Result<Vec<Deposit>> {
    let mut found = Found::new(context);
    let added = findings.into_iter().try_for_each(|finding| found.add(finding));
    added.and_then(|()| found.into_deposits()?.collect()).map_err(crate::Error::Down)
}
