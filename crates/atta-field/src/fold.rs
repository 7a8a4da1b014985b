//! Reduces the deposits of one place to a few decaying sums, from which its totals at any time follow.
//!
//! Deposits with the same half-life keep their proportions. So their sum and their maximum decay like a single deposit.

use crate::Settings;
use crate::judge::{Role, Term, Verdict, decayed, judge};
use crate::score::{MAJOR, Score};

/// The sum of the deposits that have the same source, role and half-life. Live deposits must also have the same
/// finding.
#[derive(Clone)]
pub(crate) struct Strand {
    /// This is the same in all strands of one source.
    worker: u32,
    /// Identifies the source and the finding. It is the same in all strands of one live finding of one source.
    pub kind: u32,
    pub role: Role,
    /// The sums apply at this time, not at the time when they were computed. So every replica gets exactly the same
    /// numbers.
    newest: i64,
    /// The latest time at which one of the deposits was news.
    pub since: i64,
    /// The deposits are findings of scans, of which only the strongest counts for the score.
    scanned: bool,
    /// Their part in the score does not decay.
    stands: bool,
    minor: bool,
    half_life: f64,
    sum: f64,
    strongest: f64,
}

#[derive(Clone, Default)]
pub(crate) struct Fold {
    /// The strands are sorted by source, then by role and finding.
    strands: Box<[Strand]>,
    pub verdict: Verdict,
    /// The fraction of the findings that counts for the score, by the kind of file.
    pub discount: f64,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Totals {
    pub positive: f64,
    pub negative: f64,
    /// The score of the live findings.
    pub heat: f64,
    /// What the history adds to the score.
    pub background: f64,
    /// The strength of the refusals that apply to the whole location.
    pub against: f64,
}

impl Totals {
    pub fn score(&self) -> f64 {
        self.heat + self.background - self.against
    }
}

/// What one finding's strands come to.
#[derive(Clone, Copy)]
pub(crate) struct Weighed {
    sum: f64,
    /// The part that counts for the score.
    pub scoring: f64,
    pub minor: bool,
}

impl Strand {
    fn new(terms: &[Term], worker: u32, kind: u32, now: i64, can_stand: bool) -> Self {
        let last = &terms[terms.len() - 1];
        let (newest, half_life, scanned) = (last.mark.at, last.half_life, last.scanned.is_some());
        let (mut sum, mut strongest, stands) = (0.0, 0.0, scanned && can_stand);
        for term in terms {
            // A deposit with a time in the future counts in full.
            let value = decayed(term.strength.abs(), half_life, newest.min(now) - term.mark.at);
            sum += value;
            strongest = f64::max(strongest, term.scanned.unwrap_or(1.0) * if stands { term.strength } else { value });
        }
        let since = terms.iter().map(|term| term.since).max().unwrap_or(newest);
        let minor = scanned || terms.iter().all(|term| term.mark.strength < MAJOR);
        Self { worker, kind, role: last.role, newest, since, scanned, stands, minor, half_life, sum, strongest }
    }

    /// Returns the fraction of the sums that has not decayed.
    fn left(&self, now: i64) -> f64 {
        decayed(1.0, self.half_life, now - self.newest)
    }
}

pub(crate) fn weigh(strands: &[Strand], now: i64, settings: &Settings) -> Weighed {
    let (mut sum, mut recurring, mut strongest, mut scanned) = (0.0, 0.0, 0.0, 0.0);
    for strand in strands {
        let left = strand.left(now);
        sum += strand.sum * left;
        if strand.scanned {
            scanned = f64::max(scanned, strand.strongest * if strand.stands { 1.0 } else { left });
        } else {
            recurring += strand.sum * left;
            strongest = f64::max(strongest, strand.strongest * left);
        }
    }
    let scoring = f64::min(recurring, strongest * settings.recurrence).max(scanned);
    Weighed { sum, scoring, minor: strands.iter().all(|strand| strand.minor) }
}

fn by_finding(strands: &[Strand]) -> impl Iterator<Item = &[Strand]> {
    strands.chunk_by(|a, b| a.kind == b.kind)
}

impl Fold {
    /// The result is valid from `now` until `verdict.until`. The findings of scans decay unless they `can_stand`.
    pub fn new(mut terms: Vec<Term>, now: i64, settings: &Settings, discount: f64, can_stand: bool) -> Self {
        let mut verdict = judge(&mut terms, now, settings);
        terms.retain(|term| !term.borrowed);
        // A deposit with a time in the future starts to decay at that time.
        verdict.until = terms.iter().map(|term| term.mark.at).filter(|at| *at > now).fold(verdict.until, i64::min);
        terms.iter_mut().filter(|term| !term.role.is_live()).for_each(|term| term.finding = "");
        let pace = |term: &Term| (term.half_life.to_bits(), term.mark.at > now, term.scanned.is_some());
        terms.sort_by_key(|term| (term.worker, term.role, term.finding, pace(term), term.mark.at));
        let mut strands = Vec::with_capacity(terms.len());
        for terms in terms.chunk_by(|a, b| a.worker == b.worker) {
            let worker = terms[0].mark.kind;
            for terms in terms.chunk_by(|a, b| (a.role, a.finding) == (b.role, b.finding)) {
                let (kind, alike) = (terms[0].mark.kind, terms.chunk_by(|a, b| pace(a) == pace(b)));
                strands.extend(alike.map(|terms| Strand::new(terms, worker, kind, now, can_stand)));
            }
        }
        // The strands are copied, because shrinking each vector in place would fragment the heap.
        Self { strands: strands.as_slice().into(), verdict, discount }
    }

    pub fn is_empty(&self) -> bool {
        self.strands.is_empty()
    }

    pub fn workers(&self) -> impl Iterator<Item = &[Strand]> {
        self.strands.chunk_by(|a, b| a.worker == b.worker)
    }

    /// Lists the strands of each live finding of each source.
    pub fn live(&self) -> impl Iterator<Item = &[Strand]> {
        self.workers().flat_map(|strands| by_finding(split(strands).0))
    }

    pub fn totals(&self, now: i64, settings: &Settings) -> Totals {
        let (mut totals, mut score) = (Totals::default(), Score::default());
        for (live, rest) in self.workers().map(split) {
            for finding in by_finding(live).map(|strands| weigh(strands, now, settings)) {
                totals.positive += finding.sum;
                score.add(finding.scoring, finding.minor);
            }
            score.end_source();
            for strand in rest {
                let sum = strand.sum * strand.left(now);
                match strand.role {
                    Role::Live | Role::Overruling | Role::Ignored => totals.positive += sum,
                    Role::Background => {
                        totals.positive += sum;
                        totals.background += self.discount * weigh(std::slice::from_ref(strand), now, settings).scoring;
                    }
                    Role::Against => (totals.negative, totals.against) = (totals.negative + sum, totals.against + sum),
                    Role::Cancelling => totals.negative += sum,
                }
            }
        }
        Totals { heat: self.discount * score.total(settings.agreement), ..totals }
    }

    /// Returns true if the place was fixed or has gone quiet, and has had no signal since.
    pub fn cooling(&self, now: i64) -> bool {
        (self.verdict.fixed || self.live().next().is_some())
            && self.live().flatten().all(|it| !it.stands && it.left(now) < 0.5)
    }
}

/// Splits one source's strands into the live ones and the rest.
fn split(strands: &[Strand]) -> (&[Strand], &[Strand]) {
    strands.split_at(strands.partition_point(|strand| strand.role.is_live()))
}
