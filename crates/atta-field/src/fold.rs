//! Reduces the deposits of one place to a few decaying sums, from which its totals at any time follow.
//!
//! Deposits with the same half-life keep their proportions. So their sum and their maximum decay like a single deposit.

use crate::Settings;
use crate::judge::{Role, Term, Verdict, decayed, judge};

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
    pub newest: i64,
    half_life: f64,
    sum: f64,
    strongest: f64,
}

#[derive(Clone, Default)]
pub(crate) struct Fold {
    /// The strands are sorted by source, then by role and finding.
    strands: Box<[Strand]>,
    pub verdict: Verdict,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Totals {
    pub positive: f64,
    pub negative: f64,
    /// The score of the live findings.
    pub heat: f64,
    /// The strength of the refusals that apply to the whole location.
    pub against: f64,
}

impl Totals {
    pub fn score(&self) -> f64 {
        self.heat - self.against
    }
}

impl Strand {
    fn new(terms: &[Term], worker: u32, kind: u32, now: i64) -> Self {
        let last = &terms[terms.len() - 1];
        let (newest, half_life) = (last.mark.at, last.half_life);
        // A deposit with a time in the future counts in full.
        let values = terms.iter().map(|term| decayed(term.strength.abs(), half_life, newest.min(now) - term.mark.at));
        let (sum, strongest) = values.fold((0.0, 0.0), |(sum, most), value| (sum + value, value.max(most)));
        Self { worker, kind, role: last.role, newest, half_life, sum, strongest }
    }

    /// Returns the fraction of the sums that has not decayed.
    fn left(&self, now: i64) -> f64 {
        decayed(1.0, self.half_life, now - self.newest)
    }
}

/// Returns the sum of one finding's strands, and the part of it that counts for the score.
pub(crate) fn bounded(strands: &[Strand], now: i64, settings: &Settings) -> (f64, f64) {
    let (mut sum, mut strongest) = (0.0, 0.0);
    for strand in strands {
        let left = strand.left(now);
        sum += strand.sum * left;
        strongest = f64::max(strongest, strand.strongest * left);
    }
    (sum, sum.min(strongest * settings.recurrence))
}

fn by_finding(strands: &[Strand]) -> impl Iterator<Item = &[Strand]> {
    strands.chunk_by(|a, b| a.kind == b.kind)
}

impl Fold {
    /// The result is valid from `now` until `verdict.until`.
    pub fn new(mut terms: Vec<Term>, now: i64, settings: &Settings) -> Self {
        let mut verdict = judge(&mut terms, now, settings);
        // A deposit with a time in the future starts to decay at that time.
        verdict.until = terms.iter().map(|term| term.mark.at).filter(|at| *at > now).fold(verdict.until, i64::min);
        terms.iter_mut().filter(|term| !term.role.is_live()).for_each(|term| term.finding = "");
        let pace = |term: &Term| (term.half_life.to_bits(), term.mark.at > now);
        terms.sort_by_key(|term| (term.worker, term.role, term.finding, pace(term), term.mark.at));
        let mut strands = Vec::with_capacity(terms.len());
        for terms in terms.chunk_by(|a, b| a.worker == b.worker) {
            let worker = terms[0].mark.kind;
            for terms in terms.chunk_by(|a, b| (a.role, a.finding) == (b.role, b.finding)) {
                let (kind, alike) = (terms[0].mark.kind, terms.chunk_by(|a, b| pace(a) == pace(b)));
                strands.extend(alike.map(|terms| Strand::new(terms, worker, kind, now)));
            }
        }
        // The strands are copied, because shrinking each vector in place would fragment the heap.
        Self { strands: strands.as_slice().into(), verdict }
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
        let (mut totals, mut strongest) = (Totals::default(), 0.0);
        for (live, rest) in self.workers().map(split) {
            let mut heat = 0.0;
            for (sum, scoring) in by_finding(live).map(|strands| bounded(strands, now, settings)) {
                totals.positive += sum;
                heat += scoring;
            }
            totals.heat += heat;
            strongest = heat.max(strongest);
            for strand in rest {
                let sum = strand.sum * strand.left(now);
                *(if strand.role == Role::Ignored { &mut totals.positive } else { &mut totals.negative }) += sum;
                totals.against += if strand.role == Role::Against { sum } else { 0.0 };
            }
        }
        // The bonus grows with what the other sources add, so a source whose deposit has decayed adds no bonus.
        totals.heat += settings.agreement * (totals.heat - strongest);
        totals
    }

    /// Returns true if the place was fixed or has gone quiet, and has had no signal since.
    pub fn cooling(&self, now: i64) -> bool {
        (self.verdict.fixed || self.live().next().is_some()) && self.live().flatten().all(|it| it.left(now) < 0.5)
    }
}

/// Splits one source's strands into the live ones and the rest.
fn split(strands: &[Strand]) -> (&[Strand], &[Strand]) {
    strands.split_at(strands.partition_point(|strand| strand.role.is_live()))
}
