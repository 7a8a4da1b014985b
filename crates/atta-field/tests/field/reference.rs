//! A reference implementation, which computes one place's scores deposit by deposit.

use std::collections::{BTreeMap, BTreeSet};

use atta_field::{Deposit, Finding, Settings};
use jiff::Timestamp;

#[derive(Debug, Default)]
pub struct Expected {
    pub positive: f64,
    pub negative: f64,
    pub score: f64,
    pub candidate: bool,
    pub workers: BTreeSet<String>,
    /// The key is the fingerprint and the source.
    pub findings: Vec<Finding>,
    pub overrules: Vec<String>,
    pub suppressed: bool,
    pub cooling: bool,
}

struct Term<'a> {
    deposit: &'a Deposit,
    finding: String,
    named: bool,
    fix: bool,
    strength: f64,
}

impl<'a> Term<'a> {
    fn new(deposit: &'a Deposit, settings: &Settings) -> Self {
        let text = |key: &str| deposit.metadata.get(key).and_then(|value| value.as_str());
        let weight =
            |weights: &BTreeMap<String, f64>, name: Option<&str>| *name.and_then(|it| weights.get(it)).unwrap_or(&1.0);
        let weight =
            weight(&settings.workers, Some(&deposit.worker)) * weight(&settings.environments, text("environment"));
        let unnamed = text("category").map_or(deposit.worker.clone(), |it| format!("{}:{it}", deposit.worker));
        Self {
            deposit,
            finding: text("fingerprint").map_or(unnamed, str::to_owned),
            named: text("fingerprint").is_some(),
            fix: text("category") == Some("fixed"),
            strength: deposit.strength * weight,
        }
    }

    fn half_lives(&self, time: Timestamp) -> f64 {
        (time.as_microsecond() - self.deposit.at.as_microsecond()) as f64 / 86_400e6 / self.deposit.half_life_days
    }

    fn at(&self, time: Timestamp) -> f64 {
        self.strength * 0.5f64.powf(self.half_lives(time).max(0.0))
    }
}

fn most(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(0.0, f64::max)
}

fn findings<'t, 'a>(signals: &'t [&'t Term<'a>]) -> impl Iterator<Item = &'t [&'t Term<'a>]> {
    signals.chunk_by(|a, b| (&a.finding, &a.deposit.worker) == (&b.finding, &b.deposit.worker))
}

fn outgrown(signals: &[&Term], refused: Timestamp, settings: &Settings) -> bool {
    let (mut had, mut gain) = (0.0, 0.0);
    for terms in findings(signals) {
        let (before, after) = terms.split_at(terms.partition_point(|term| term.deposit.at <= refused));
        let level = most(before.iter().map(|term| term.at(refused)).chain(before.last().map(|term| term.strength)));
        had += level;
        gain += most(after.iter().map(|term| term.strength - level));
    }
    gain > 0.0 && gain >= settings.overrule.max((had / 2.0).min(settings.threshold))
}

/// `deposits` are those of `location` and of the places that count towards it. `of_file` are the deposits at the file that
/// it counts towards.
pub fn expect(
    location: &str,
    deposits: &[&Deposit],
    of_file: &[&Deposit],
    now: Timestamp,
    settings: &Settings,
) -> Expected {
    let mut terms: Vec<Term> = deposits.iter().map(|deposit| Term::new(deposit, settings)).collect();
    terms.sort_by_key(|term| (term.finding.clone(), &term.deposit.worker, term.deposit.at));
    let (signals, negatives) =
        (terms.iter().filter(|it| it.strength > 0.0), terms.iter().filter(|it| it.strength < 0.0));
    let of_file = Vec::from_iter(of_file.iter().map(|deposit| Term::new(deposit, settings)));
    let rulings = negatives.clone().chain(of_file.iter().filter(|it| it.named && it.strength < 0.0));
    let (fixes, refusals) = (rulings.clone().filter(|it| it.fix), rulings.filter(|it| !it.fix));
    let holding = refusals.clone().filter(|it| it.half_lives(now) < settings.refusal_half_lives);
    let refused = |finding: Option<&String>| {
        holding.clone().filter(|it| it.named.then_some(&it.finding) == finding).map(|it| it.deposit.at).max()
    };
    let cancels = |fix: &Term, signal: &Term| {
        let covers = [location, &signal.deposit.location].contains(&&*fix.deposit.location);
        signal.deposit.at <= fix.deposit.at && if fix.named { fix.finding == signal.finding } else { covers }
    };
    let unfixed: Vec<&Term> = signals.clone().filter(|it| !fixes.clone().any(|fix| cancels(fix, it))).collect();

    let (mut it, mut live, mut workers) = (Expected::default(), Vec::new(), BTreeMap::<&str, Vec<_>>::new());
    for terms in unfixed.chunk_by(|a, b| a.finding == b.finding) {
        match refused(Some(&terms[0].finding)) {
            Some(refused) if !outgrown(terms, refused, settings) => continue,
            Some(_) => it.overrules.push(terms[0].finding.clone()),
            None => {}
        }
        live.extend(terms);
    }
    for terms in findings(&live) {
        let (values, last) = (terms.iter().map(|term| term.at(now)), terms[terms.len() - 1]);
        let strength = f64::min(values.clone().sum(), most(values) * settings.recurrence);
        let minor = terms.iter().all(|term| term.deposit.strength < 2.0);
        workers.entry(&last.deposit.worker).or_default().push((minor, strength));
        let (fingerprint, worker) = (last.finding.clone(), last.deposit.worker.clone());
        it.findings.push(Finding { fingerprint, worker, strength, minor, newest: last.deposit.at });
    }
    let source = |mut findings: Vec<(bool, f64)>| {
        findings.sort_by(|a, b| b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)));
        let counted = |((minor, strength), rank)| if minor { strength * 0.7f64.powi(rank) } else { strength };
        findings.into_iter().zip(0..).map(counted).sum()
    };
    let sources: Vec<f64> = workers.into_values().map(source).collect();
    let sum: f64 = sources.iter().sum();
    let heat = sum + settings.agreement * (sum - most(sources.into_iter()));
    let overruled = refused(None).map(|refused| outgrown(&live, refused, settings));
    it.overrules.extend((overruled == Some(true)).then(String::new));
    it.positive = signals.map(|term| term.at(now)).sum();
    it.negative = negatives.map(|term| -term.at(now)).sum();
    it.score = heat + refusals.filter(|term| !term.named).map(|term| term.at(now)).sum::<f64>();
    it.candidate = !live.is_empty() && (if overruled == Some(true) { heat } else { it.score }) >= settings.threshold;
    it.workers = terms.iter().map(|term| term.deposit.worker.clone()).collect();
    it.suppressed = overruled == Some(false) || (live.is_empty() && holding.count() > 0);
    it.cooling = (fixes.count() > 0 || !live.is_empty()) && live.iter().all(|term| term.half_lives(now) > 1.0);
    it
}
