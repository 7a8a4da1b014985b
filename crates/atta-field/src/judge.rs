//! Decides which deposits of one place are live, given its fixes and refusals. Time changes this only when a refusal
//! ends.

use std::collections::BTreeMap;

use crate::marks::Mark;
use crate::{Deposit, FIXED, Settings, meta};

/// How a deposit counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    Live,
    /// The deposit is live although its finding was refused.
    Overruling,
    /// The deposit raises the score, but is no finding and makes no candidate.
    Background,
    /// The deposit was fixed, refused or withdrawn, or has no weight. It counts in the sums but not in the score.
    Ignored,
    /// The deposit counts against the whole location.
    Against,
    /// The deposit is a fix, or refuses one finding.
    Cancelling,
}

/// What a deposit's category makes of it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// It is a signal or a refusal, by its sign.
    Plain,
    Fix,
    Restore,
    History,
}

/// A deposit, with what the settings and its place say about it.
pub(crate) struct Term<'a> {
    pub mark: &'a Mark,
    pub finding: &'a str,
    pub worker: &'a str,
    /// The deposit has its own fingerprint.
    pub named: bool,
    pub purpose: Purpose,
    /// For a finding of a scan, the fraction that counts for the score.
    pub scanned: Option<f64>,
    /// The deposit is an error that grows. Of those that differ only in their release, one counts on each day.
    pub daily: bool,
    pub withdrawn: bool,
    /// Since when the deposit has been news. For a finding of a scan, that is not when it was last reported.
    pub since: i64,
    /// When it last occurred. An error that grows has only one deposit on each day.
    pub last: i64,
    /// The deposit is not the place's own, so it takes part in the verdict but in no sum.
    pub borrowed: bool,
    /// The function, endpoint or query that the deposit is about, if that is not the place itself.
    pub part: Option<usize>,
    pub half_life: f64,
    /// The weighted strength, before decay.
    pub strength: f64,
    /// `judge` sets this.
    pub role: Role,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Verdict {
    pub fixed: bool,
    /// Newer evidence overrules a refusal of the location.
    pub overruled: bool,
    /// A refusal applies to the location, or to every finding there.
    pub suppressed: bool,
    /// The verdict is valid until this time, when the first of its refusals ends.
    pub until: i64,
}

/// A deposit with a time in the future counts in full.
pub(crate) fn decayed(strength: f64, half_life: f64, elapsed: i64) -> f64 {
    strength * (-(elapsed.max(0) as f64) / half_life).exp2()
}

impl Role {
    pub fn is_live(self) -> bool {
        match self {
            Self::Live | Self::Overruling => true,
            Self::Background | Self::Ignored | Self::Against | Self::Cancelling => false,
        }
    }
}

/// Returns true if the evidence after a refusal overrules it. It compares single deposits and not sums, because a
/// finding that is only reported again has not grown.
fn overrules(terms: &[Term], refused: i64, settings: &Settings) -> bool {
    let (mut had, mut gain) = (0.0, 0.0);
    for terms in terms.chunk_by(|a, b| (a.finding, a.worker) == (b.finding, b.worker)) {
        let (before, after) = terms.split_at(terms.partition_point(|term| term.since <= refused));
        let [before, after] = [before, after].map(|terms| terms.iter().filter(|term| term.role.is_live()));
        let last = before.clone().next_back().map_or(0.0, |term| term.strength);
        let then = |term: &Term| decayed(term.strength, term.half_life, refused - term.mark.at);
        let level = before.map(then).fold(last, f64::max);
        had += level;
        gain += after.map(|term| term.strength - level).fold(0.0, f64::max);
    }
    gain > 0.0 && gain >= settings.overrule.max((had / 2.0).min(settings.threshold))
}

impl<'a> Term<'a> {
    /// Makes the term of a fix or a refusal of one finding that is not stored.
    pub fn supposed(mark: &'a Mark, ruling: &'a Deposit) -> Self {
        Self {
            mark,
            finding: ruling.text(meta::FINGERPRINT),
            worker: &ruling.worker,
            named: true,
            purpose: if ruling.text(meta::CATEGORY) == FIXED { Purpose::Fix } else { Purpose::Plain },
            scanned: None,
            daily: false,
            withdrawn: false,
            since: mark.at,
            last: mark.at,
            borrowed: true,
            part: None,
            half_life: ruling.half_life_days * crate::DAY,
            strength: mark.strength,
            role: Role::Ignored,
        }
    }

    /// Returns when the deposit stops refusing, if it is a refusal that applies at `now`.
    pub fn refuses_until(&self, now: i64, settings: &Settings) -> Option<i64> {
        let ends = self.mark.at.saturating_add((settings.refusal_half_lives * self.half_life).ceil() as i64);
        (self.strength < 0.0 && self.purpose != Purpose::Fix && now < ends).then_some(ends)
    }
}

/// Takes all strength from the refusals that their source has taken back. Returns when it last did so.
fn restore(terms: &mut [Term]) -> i64 {
    let mut restored = BTreeMap::new();
    for term in terms.iter().filter(|term| term.purpose == Purpose::Restore && term.mark.strength == 0.0) {
        // The terms are sorted, so the latest time stays.
        restored.insert((term.worker, term.named.then_some(term.finding), term.part), term.mark.at);
    }
    for term in terms.iter_mut().filter(|term| term.strength < 0.0 && term.purpose != Purpose::Fix) {
        let covering = [(None, None), (None, term.part), (Some(term.finding), term.part)];
        let covers =
            |(finding, part)| restored.get(&(term.worker, finding, part)).is_some_and(|at| term.mark.at <= *at);
        if term.withdrawn || covering.into_iter().any(covers) {
            term.strength = 0.0;
        }
    }
    restored.into_values().max().unwrap_or(i64::MIN)
}

/// Keeps the strongest of an error's live deposits of one day, so that a deployment does not raise its score.
fn count_days_once(terms: &mut [Term]) {
    let day = |term: &Term| term.mark.at.div_euclid(crate::DAY as i64);
    for terms in terms.chunk_by_mut(|a, b| (a.finding, a.worker, day(a)) == (b.finding, b.worker, day(b))) {
        let counts = |term: &Term| term.daily && term.role.is_live();
        let strongest = terms.iter().filter(|term| counts(term)).max_by(|a, b| a.strength.total_cmp(&b.strength));
        let Some(kept) = strongest.map(|term| term.mark.key) else { continue };
        terms
            .iter_mut()
            .filter(|term| counts(term) && term.mark.key != kept)
            .for_each(|term| term.role = Role::Ignored);
    }
}

/// Gives each term its role. It also sorts the terms, so that their order of arrival cannot change the rounding of a
/// sum.
pub(crate) fn judge(terms: &mut [Term], now: i64, settings: &Settings) -> Verdict {
    terms.sort_unstable_by_key(|term| (term.finding, term.worker, term.since, term.mark.key));
    let restored = restore(terms);
    let (mut fixes, mut refusals) = (BTreeMap::new(), BTreeMap::new());
    for term in terms.iter_mut().filter(|term| term.strength < 0.0) {
        let is_fix = term.purpose == Purpose::Fix;
        term.role = if term.named || is_fix { Role::Cancelling } else { Role::Against };
        let (finding, at) = (term.named.then_some(term.finding), term.mark.at);
        if is_fix {
            let newest = fixes.entry((finding, term.part.filter(|_| !term.named))).or_insert(at);
            *newest = at.max(*newest);
        } else if let Some(ends) = term.refuses_until(now, settings) {
            let newest = refusals.entry(finding).or_insert((at, ends));
            *newest = (at, ends).max(*newest);
        }
    }
    let fixed = |term: &Term| {
        let covering = [(None, None), (None, term.part), (Some(term.finding), None)];
        covering.iter().filter_map(|what| fixes.get(what).copied()).max().unwrap_or(i64::MIN)
    };
    for term in terms.iter_mut().filter(|term| term.strength >= 0.0) {
        term.role = if term.withdrawn || term.strength == 0.0 {
            Role::Ignored
        } else if term.purpose == Purpose::History {
            Role::Background
        } else if term.last <= fixed(term) {
            Role::Ignored
        } else {
            Role::Live
        };
    }
    count_days_once(terms);
    for terms in terms.chunk_by_mut(|a, b| a.finding == b.finding) {
        if let Some((refused, _)) = refusals.get(&Some(terms[0].finding)) {
            let role = if overrules(terms, *refused, settings) { Role::Overruling } else { Role::Ignored };
            terms.iter_mut().filter(|term| term.role.is_live()).for_each(|term| term.role = role);
        }
    }
    let overruled = refusals.get(&None).map(|(refused, _)| overrules(terms, *refused, settings));
    // A finding is news again if it has outlasted a fix, or if a refusal was taken back.
    for term in terms.iter_mut().filter(|term| term.role.is_live()) {
        term.since = term.since.max(restored).max(fixed(term));
    }
    let live = terms.iter().any(|term| term.role.is_live());
    Verdict {
        fixed: !fixes.is_empty(),
        overruled: overruled == Some(true),
        suppressed: overruled == Some(false) || (!live && !refusals.is_empty()),
        until: refusals.values().map(|(_, ends)| *ends).min().unwrap_or(i64::MAX),
    }
}
