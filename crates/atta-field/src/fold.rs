//! The deposits of one place as a few sums that fade, and the figures that those give at a time.
//!
//! Deposits with one half-life keep their proportions, so their sum and their strongest fade as one deposit does.

use crate::Settings;
use crate::judge::{Role, Term, Verdict, faded, judge};

/// The deposits of one worker with one role and half-life, and of one finding if they are live.
#[derive(Clone)]
pub(crate) struct Strand {
    /// Equal in the strands of one worker.
    worker: u32,
    /// Names the worker and the finding. Equal in the strands of one live finding of one worker.
    pub kind: u32,
    pub role: Role,
    /// The sums are as of this time and not that of the folding, so every replica has the same digits.
    pub newest: i64,
    half_life: f64,
    sum: f64,
    strongest: f64,
}

#[derive(Clone, Default)]
pub(crate) struct Fold {
    /// By worker, then by role and finding.
    strands: Box<[Strand]>,
    pub verdict: Verdict,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Figures {
    pub positive: f64,
    pub negative: f64,
    /// What the live findings score.
    pub heat: f64,
    /// What counts against the whole location.
    pub against: f64,
}

impl Figures {
    pub fn score(&self) -> f64 {
        self.heat - self.against
    }
}

impl Strand {
    fn new(terms: &[Term], worker: u32, kind: u32, now: i64) -> Self {
        let last = &terms[terms.len() - 1];
        let (newest, half_life) = (last.mark.at, last.half_life);
        // Those that are ahead of their time all count in full.
        let values = terms.iter().map(|term| faded(term.strength.abs(), half_life, newest.min(now) - term.mark.at));
        let (sum, strongest) = values.fold((0.0, 0.0), |(sum, most), value| (sum + value, value.max(most)));
        Self { worker, kind, role: last.role, newest, half_life, sum, strongest }
    }

    /// The share of its sums that is left.
    fn left(&self, now: i64) -> f64 {
        faded(1.0, self.half_life, now - self.newest)
    }
}

/// The sum of one finding's strands, and how much of it scores.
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
    /// It holds from `now` until `verdict.until`.
    pub fn new(mut terms: Vec<Term>, now: i64, settings: &Settings) -> Self {
        let mut verdict = judge(&mut terms, now, settings);
        // A deposit that is ahead starts to fade at its time.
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
        // Copied, since shrinking in place would leave a gap behind each.
        Self { strands: strands.as_slice().into(), verdict }
    }

    pub fn is_empty(&self) -> bool {
        self.strands.is_empty()
    }

    pub fn workers(&self) -> impl Iterator<Item = &[Strand]> {
        self.strands.chunk_by(|a, b| a.worker == b.worker)
    }

    /// The strands of each live finding of each worker.
    pub fn live(&self) -> impl Iterator<Item = &[Strand]> {
        self.workers().flat_map(|strands| by_finding(split(strands).0))
    }

    pub fn figures(&self, now: i64, settings: &Settings) -> Figures {
        let (mut figures, mut strongest) = (Figures::default(), 0.0);
        for (live, rest) in self.workers().map(split) {
            let mut heat = 0.0;
            for (sum, scoring) in by_finding(live).map(|strands| bounded(strands, now, settings)) {
                figures.positive += sum;
                heat += scoring;
            }
            figures.heat += heat;
            strongest = heat.max(strongest);
            for strand in rest {
                let sum = strand.sum * strand.left(now);
                *(if strand.role == Role::Aside { &mut figures.positive } else { &mut figures.negative }) += sum;
                figures.against += if strand.role == Role::Against { sum } else { 0.0 };
            }
        }
        // The bonus grows with what the other workers add, so one whose deposit has faded earns none.
        figures.heat += settings.agreement * (figures.heat - strongest);
        figures
    }

    /// It was fixed or has gone quiet, and nothing has come since.
    pub fn cooling(&self, now: i64) -> bool {
        (self.verdict.fixed || self.live().next().is_some()) && self.live().flatten().all(|it| it.left(now) < 0.5)
    }
}

/// One worker's live strands, and the rest.
fn split(strands: &[Strand]) -> (&[Strand], &[Strand]) {
    strands.split_at(strands.partition_point(|strand| strand.role.is_live()))
}
