//! Decides which runs have expired, and which blobs nothing needs.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use atta_bus::RunKey;
use atta_wire::event::Kind as Event;
use atta_wire::report::Body;
use atta_wire::{Judged, Message, Record, State, Summary};

pub(super) const DAY: i64 = 86_400_000_000;
/// A blob is stored before the message that names it. This is the time that such a message has to arrive.
const GRACE: i64 = 2 * DAY;

/// Says that a run's output is no longer kept.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Expiry {
    /// What has been stored again since this time belongs to someone else.
    pub cutoff: i64,
    pub can_continue: bool,
}

/// Returns `None` unless the run finished before `cutoff`.
pub(super) fn expiry(run: &Summary, cutoff: i64) -> Option<Expiry> {
    let is_finished = match run.state() {
        State::Done | State::Cancelled => true,
        // A trial is never resumed, so any halt ends it.
        State::Waiting | State::Stopped | State::Failed => run.trial,
        State::Unspecified | State::Running => false,
    };
    let can_continue = !run.trial && run.pr_outcome.is_empty();
    (is_finished && run.updated_at < cutoff).then_some(Expiry { cutoff, can_continue })
}

/// Finds all that could be a blob's name in a protobuf message: the length 64, and that many hex digits. So a name
/// also counts in a damaged record, and in a field that this version does not know.
pub(super) fn names_in(bytes: &[u8]) -> impl Iterator<Item = &str> {
    let candidates = bytes.windows(65).filter(|text| text[0] == 64 && text[1..].iter().all(u8::is_ascii_hexdigit));
    candidates.filter_map(|text| str::from_utf8(&text[1..]).ok())
}

/// The blobs in which a record's checks and CI jobs left their output.
#[derive(Default)]
struct Output<'a> {
    logs: Vec<&'a str>,
    tests: Vec<&'a str>,
    has_proofs: bool,
}

impl<'a> Output<'a> {
    fn of(record: &'a Record) -> Self {
        let (mut checks, mut pulls, mut judged) = (Vec::new(), Vec::new(), Vec::<&Judged>::new());
        for event in record.events.iter().filter_map(|event| event.kind.as_ref()) {
            if let Event::Reported(report) = event {
                checks.extend(report.checks());
                pulls.extend(&report.pull);
                judged.extend(if let Some(Body::Judged(own)) = &report.body { Some(own) } else { None });
            } else if let Event::Judged(own) = event {
                checks.extend(&own.checks);
                judged.push(own);
            } else if let Event::ForgeUpdated(update) = event {
                pulls.extend(&update.pull);
            }
        }
        let proofs = || judged.iter().flat_map(|own| &own.proofs);
        checks.extend(proofs().flat_map(|proof| &proof.before));
        let jobs = pulls.iter().flat_map(|pull| &pull.ci);
        let steps = proofs().flat_map(|proof| &proof.steps).flat_map(|steps| steps.before.iter().chain(&steps.after));
        let files = checks.iter().flat_map(|check| &check.artifacts).chain(proofs().flat_map(|proof| &proof.artifacts));
        let files = files.chain(steps.flat_map(|seen| &seen.files)).map(|file| &*file.blob);
        Self {
            logs: checks.iter().map(|check| &*check.log).chain(jobs.map(|job| &*job.log)).chain(files).collect(),
            tests: checks.iter().map(|check| &*check.tests).collect(),
            has_proofs: proofs().next().is_some(),
        }
    }
}

/// If a blob has several uses, the greatest of these counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    /// Only expired output names it. The earliest cutoff of those is the greatest.
    Expired(std::cmp::Reverse<i64>),
    Kept,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Garbage {
    Output,
    /// Nothing names the blob.
    Unnamed,
}

/// Collects the uses of blobs.
#[derive(Default)]
pub(super) struct Needs {
    named: HashMap<String, Need>,
    /// The lists of tests of each expired run that can still be continued.
    tests: BTreeMap<RunKey, Vec<String>>,
    proved: BTreeSet<RunKey>,
}

impl Needs {
    /// Records a use. It has expired if there is a `cutoff`.
    pub fn add(&mut self, name: &str, cutoff: Option<i64>) {
        let need = cutoff.map_or(Need::Kept, |cutoff| Need::Expired(std::cmp::Reverse(cutoff)));
        let known = self.named.entry(name.to_owned()).or_insert(need);
        *known = need.max(*known);
    }

    /// Of an expired run, only what is known to be output is given up.
    pub fn add_record(&mut self, key: &RunKey, bytes: &[u8], expiry: Option<Expiry>) {
        let record = expiry.and_then(|_| Record::decode(bytes).ok()).unwrap_or_default();
        let Output { logs: mut output, tests, has_proofs } = Output::of(&record);
        if expiry.is_some_and(|expiry| expiry.can_continue) {
            self.tests.entry(key.clone()).or_default().extend(tests.iter().map(|name| (*name).to_owned()));
            self.proved.extend(has_proofs.then(|| key.clone()));
        }
        output.extend(tests);
        for name in names_in(bytes) {
            let is_output = output.iter().position(|own| *own == name).map(|at| output.swap_remove(at)).is_some();
            self.add(name, expiry.filter(|_| is_output).map(|expiry| expiry.cutoff));
        }
    }

    /// Call this after the last record. A baseline can be taken again, but the tests of earlier evidence cannot.
    pub fn keep_evidence(&mut self) {
        for key in std::mem::take(&mut self.proved) {
            self.tests.remove(&key).into_iter().flatten().for_each(|name| self.add(&name, None));
        }
    }

    /// Returns `None` if the blob must stay.
    pub fn judge(&self, name: &str, stored_at: i64, now: i64) -> Option<Garbage> {
        match self.named.get(name) {
            Some(Need::Kept) => None,
            Some(Need::Expired(cutoff)) => (stored_at < cutoff.0).then_some(Garbage::Output),
            None => (stored_at < now - GRACE).then_some(Garbage::Unnamed),
        }
    }
}

#[cfg(test)]
mod tests {
    use atta_wire::{CheckResult, Checkpoint, Proof, Report, digest};

    use super::*;

    const NOW: i64 = 100 * DAY;
    const CUTOFF: i64 = 10 * DAY;
    const OPEN: Option<Expiry> = Some(Expiry { cutoff: CUTOFF, can_continue: true });
    const CLOSED: Option<Expiry> = Some(Expiry { cutoff: CUTOFF, can_continue: false });

    fn record(pack: &str, proofs: usize) -> Vec<u8> {
        let checks = vec![CheckResult { log: digest("log"), tests: digest("tests"), ..CheckResult::default() }];
        let judged = Judged { checks, proofs: vec![Proof::default(); proofs], ..Judged::default() };
        let checkpoint = Some(Checkpoint { pack: digest(pack), ..Checkpoint::default() });
        let report = Report { checkpoint, body: Some(Body::Judged(judged)), ..Report::default() };
        let events = vec![atta_wire::Event { kind: Some(Event::Reported(report)) }];
        Record { events, ..Record::default() }.encode_to_vec()
    }

    /// Each record belongs to a run of its own.
    fn freed(records: &[(&[u8], Option<Expiry>)], stored_at: i64) -> String {
        let mut needs = Needs::default();
        for (number, (bytes, expiry)) in records.iter().enumerate() {
            needs.add_record(&RunKey::new(&"shop".into(), number.to_string()), bytes, *expiry);
        }
        needs.keep_evidence();
        let is_freed = |name: &&str| needs.judge(&digest(name), stored_at, NOW).is_some();
        Vec::from_iter(["pack", "log", "tests", "unnamed"].into_iter().filter(is_freed)).join(" ")
    }

    #[test]
    fn only_output_that_no_other_use_shares_goes_with_its_run() {
        let (plain, proved) = (&*record("pack", 0), &*record("pack", 1));
        assert_eq!(freed(&[(plain, None)], 0), "unnamed");
        assert_eq!(freed(&[(plain, OPEN)], 0), "log tests unnamed");
        assert_eq!(freed(&[(plain, None), (plain, OPEN)], 0), "unnamed");
        assert_eq!(freed(&[(proved, OPEN)], 0), "log unnamed");
        assert_eq!(freed(&[(proved, CLOSED)], 0), "log tests unnamed");
        assert_eq!(freed(&[(&record("log", 0), OPEN)], 0), "pack tests unnamed");
    }

    #[test]
    fn what_was_stored_lately_or_is_named_in_a_damaged_record_stays() {
        let plain = &*record("pack", 0);
        assert_eq!(freed(&[(plain, OPEN)], CUTOFF), "unnamed");
        assert_eq!(freed(&[(plain, OPEN)], NOW - DAY), "");
        assert_eq!(freed(&[(&[b"\xff", plain].concat(), CLOSED)], 0), "unnamed");
    }

    #[test]
    fn a_run_expires_only_after_it_has_finished() {
        let expires = |state: State, trial, updated_at| {
            expiry(&Summary { state: state.into(), trial, updated_at, ..Summary::default() }, CUTOFF)
        };
        assert_eq!([State::Done, State::Cancelled].map(|state| expires(state, false, 0)), [OPEN; 2]);
        assert_eq!([State::Running, State::Waiting, State::Failed].map(|state| expires(state, false, 0)), [None; 3]);
        assert_eq!((expires(State::Done, false, CUTOFF), expires(State::Failed, true, 0)), (None, CLOSED));
    }
}
