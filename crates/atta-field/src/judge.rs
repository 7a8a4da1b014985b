//! The arithmetic of one place: its sums, its live findings and its score.

use std::collections::BTreeMap;

use crate::Settings;

/// A deposit as it counts at one time.
pub(crate) struct Term<'a> {
    pub finding: &'a str,
    pub worker: &'a str,
    /// It has a fingerprint of its own.
    pub named: bool,
    pub fix: bool,
    /// The function, endpoint or query that it was left on, if that is not the place itself.
    pub part: Option<usize>,
    pub key: u64,
    pub at: i64,
    pub half_life: f64,
    /// Weighted, as it was left.
    pub strength: f64,
    pub now: f64,
}

pub(crate) struct Live<'a> {
    pub finding: &'a str,
    pub worker: &'a str,
    pub strength: f64,
    pub newest: i64,
}

#[derive(Default)]
pub(crate) struct Verdict<'a> {
    pub positive: f64,
    pub negative: f64,
    pub score: f64,
    /// The score without the refusals that are overruled.
    pub pressure: f64,
    pub live: Vec<Live<'a>>,
    pub overrules: Vec<&'a str>,
    /// A refusal holds for the location, or for all that was found there.
    pub suppressed: bool,
    /// It was fixed or has gone quiet, and nothing has come since.
    pub cooling: bool,
}

/// A deposit from a clock that is ahead counts in full.
pub(crate) fn faded(strength: f64, half_life: f64, elapsed: i64) -> f64 {
    strength * (-(elapsed.max(0) as f64) / half_life).exp2()
}

impl Term<'_> {
    fn at_time(&self, time: i64) -> f64 {
        faded(self.strength, self.half_life, time - self.at)
    }

    fn against_location(&self) -> bool {
        self.strength < 0.0 && !self.named && !self.fix
    }
}

/// Sums are taken in this order, so the order of arrival cannot change even their last digit.
pub(crate) fn sort(terms: &mut [Term]) {
    terms.sort_unstable_by_key(|term| (term.finding, term.worker, term.at, term.key));
}

fn total(values: impl Iterator<Item = f64>) -> f64 {
    // `sum` of nothing is -0.0.
    values.fold(0.0, |sum, value| sum + value)
}

fn by_worker<'t, 'a>(terms: &'t [&'t Term<'a>]) -> impl Iterator<Item = &'t [&'t Term<'a>]> {
    terms.chunk_by(|a, b| (a.finding, a.worker) == (b.finding, b.worker))
}

fn bounded<'a>(signals: &[&Term<'a>], settings: &Settings) -> Vec<Live<'a>> {
    let finding = |terms: &[&Term<'a>]| {
        let strongest = terms.iter().map(|term| term.now).fold(0.0, f64::max);
        let strength = total(terms.iter().map(|term| term.now)).min(strongest * settings.recurrence);
        Live { finding: terms[0].finding, worker: terms[0].worker, strength, newest: terms[terms.len() - 1].at }
    };
    by_worker(signals).map(finding).collect()
}

/// The bonus grows with what the other workers add, so one whose deposit has faded earns none.
fn agreed(findings: &[Live], settings: &Settings) -> f64 {
    let mut workers = BTreeMap::<&str, f64>::new();
    for finding in findings {
        *workers.entry(finding.worker).or_default() += finding.strength;
    }
    let (sum, strongest) = (total(workers.values().copied()), workers.values().copied().fold(0.0, f64::max));
    sum + settings.agreement * (sum - strongest)
}

/// The most that the live findings can score from now on, and the least that counts against them `until` then.
pub(crate) fn bounds(terms: &[Term], until: i64, settings: &Settings) -> (f64, f64) {
    let signals: Vec<&Term> = terms.iter().filter(|term| term.strength > 0.0).collect();
    let against = total(terms.iter().filter(|term| term.against_location()).map(|term| -term.at_time(until)));
    (agreed(&bounded(&signals, settings), settings), against)
}

/// Compares single deposits and not sums, since a finding that is only reported again has not grown.
fn outgrown(signals: &[&Term], refused: i64, settings: &Settings) -> bool {
    let (mut had, mut gain) = (0.0, 0.0);
    for terms in by_worker(signals) {
        let (before, after) = terms.split_at(terms.partition_point(|term| term.at <= refused));
        let last = before.last().map_or(0.0, |term| term.strength);
        let level = before.iter().map(|term| term.at_time(refused)).fold(last, f64::max);
        had += level;
        gain += after.iter().map(|term| term.strength - level).fold(0.0, f64::max);
    }
    gain > 0.0 && gain >= settings.overrule.max((had / 2.0).min(settings.threshold))
}

pub(crate) fn judge<'a>(terms: &[Term<'a>], now: i64, settings: &Settings) -> Verdict<'a> {
    let mut verdict = Verdict::default();
    let (mut fixes, mut refusals, mut against) = (BTreeMap::new(), BTreeMap::new(), 0.0);
    for term in terms.iter().filter(|term| term.strength < 0.0) {
        verdict.negative -= term.now;
        let finding = term.named.then_some(term.finding);
        let newest = if term.fix {
            fixes.entry((finding, term.part.filter(|_| !term.named))).or_insert(term.at)
        } else {
            against -= if term.named { 0.0 } else { term.now };
            if (now - term.at) as f64 >= settings.refusal_half_lives * term.half_life {
                continue;
            }
            refusals.entry(finding).or_insert(term.at)
        };
        *newest = term.at.max(*newest);
    }
    let mut signals: Vec<&Term> = terms.iter().filter(|term| term.strength > 0.0).collect();
    verdict.positive = total(signals.iter().map(|term| term.now));
    signals.retain(|term| {
        let covering = [(None, None), (None, term.part), (Some(term.finding), None)];
        !covering.iter().any(|what| fixes.get(what).is_some_and(|fixed| term.at <= *fixed))
    });
    let mut live = Vec::new();
    for terms in signals.chunk_by(|a, b| a.finding == b.finding) {
        match refusals.get(&Some(terms[0].finding)) {
            Some(refused) if !outgrown(terms, *refused, settings) => continue,
            Some(_) => verdict.overrules.push(terms[0].finding),
            None => {}
        }
        live.extend(terms);
    }
    verdict.live = bounded(&live, settings);
    let heat = agreed(&verdict.live, settings);
    let overruled = refusals.get(&None).map(|refused| outgrown(&live, *refused, settings));
    verdict.overrules.extend((overruled == Some(true)).then_some(""));
    verdict.score = heat - against;
    verdict.pressure = if overruled == Some(true) { heat } else { verdict.score };
    verdict.suppressed = overruled == Some(false) || (live.is_empty() && !refusals.is_empty());
    verdict.cooling = (!fixes.is_empty() || !live.is_empty()) && live.iter().all(|term| term.now < term.strength / 2.0);
    verdict
}
