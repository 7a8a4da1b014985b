//! Learns weights and a threshold from how issues ended, and tests them on later issues.
//!
//! Only locations that reached the threshold have an outcome. So this can learn what to leave out, and never what was
//! missed.

use std::collections::{BTreeMap, BTreeSet};

use atta_wire::CitedSignal;
use serde::Serialize;

use crate::Settings;
use crate::score::Score;
use crate::weights::PathWeights;

/// With fewer outcomes, nothing is learned.
pub const FEWEST_CASES: usize = 30;
/// A weight changes only if it leads in so many of the cases that are learned from.
const FEWEST_FOR_A_WEIGHT: usize = 5;
/// Losing an issue that was fixed is as bad as this many unwanted ones.
const LOSS: i64 = 3;
/// A change must spare at least this many unwanted issues, after what it loses.
const LEAST_GAIN: i64 = 3;
const FACTORS: [f64; 3] = [0.5, 0.25, 0.1];
const THRESHOLD_FACTORS: [f64; 4] = [1.25, 1.5, 2.0, 3.0];
const MOST_CHANGES: usize = 8;
/// The most probability that leaving out as many cases at random would do as well.
const CHANCE: f64 = 0.05;
/// An issue that nobody has fixed or refused for so long was ignored.
pub const IGNORED_DAYS: i64 = 30;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fate {
    Fixed,
    Refused,
    Ignored,
}

/// A location that was judged, and what came of it.
#[derive(Debug, Clone)]
pub struct Case {
    /// The file is empty if the location is none.
    pub file: String,
    pub signals: Vec<CitedSignal>,
    pub fate: Fate,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase", tag = "setting", content = "name")]
pub enum Setting {
    // Of two changes that do equally well, the narrower one comes first.
    Rule(String),
    Category(String),
    Worker(String),
    Path(String),
    Threshold,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Change {
    #[serde(flatten)]
    pub setting: Setting,
    pub from: f64,
    pub to: f64,
}

/// The cases that reach the threshold.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Raised {
    pub fixed: usize,
    pub unwanted: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Backtest {
    pub learned_from: usize,
    pub tested_on: usize,
    pub current: Raised,
    pub proposed: Raised,
    /// The probability that leaving out as many cases at random would lose no more fixed ones.
    pub chance: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Conclusion {
    Proposed,
    TooFewOutcomes,
    NothingBetter,
    NotConfirmed,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Tuning {
    pub conclusion: Conclusion,
    pub fixed: usize,
    pub refused: usize,
    pub ignored: usize,
    /// This is empty unless the backtest confirms the changes.
    pub changes: Vec<Change>,
    pub backtest: Option<Backtest>,
}

impl Setting {
    /// Returns the value that applies now.
    fn get(&self, settings: &Settings) -> f64 {
        match self {
            Self::Rule(name) => settings.rule_weight(name),
            Self::Category(name) => settings.weight("", name, ""),
            Self::Worker(name) => settings.weight(name, "", ""),
            Self::Path(pattern) => {
                let file = PathWeights::new(settings).of(&pattern.replace("**", "file"));
                file.weight * file.discount
            }
            Self::Threshold => settings.threshold,
        }
    }

    fn with(&self, value: f64, settings: &Settings) -> Settings {
        let mut settings = settings.clone();
        let (weights, name) = match self {
            Self::Rule(name) => (&mut settings.rules, name),
            Self::Category(name) => (&mut settings.categories, name),
            Self::Worker(name) => (&mut settings.workers, name),
            Self::Path(pattern) => (&mut settings.paths, pattern),
            Self::Threshold => return Settings { threshold: value, ..settings },
        };
        weights.insert(name.clone(), value);
        settings
    }
}

impl Case {
    fn score(&self, settings: &Settings, paths: &PathWeights) -> f64 {
        let (mut signals, mut score) = (Vec::from_iter(&self.signals), Score::default());
        signals.sort_by_key(|signal| &signal.worker);
        for source in signals.chunk_by(|a, b| a.worker == b.worker) {
            for CitedSignal { worker, category, rule, strength, minor, .. } in source {
                score.add(strength * settings.weight(worker, category, "") * settings.rule_weight(rule), *minor);
            }
            score.end_source();
        }
        let file = paths.of(&self.file);
        score.total(settings.agreement) * file.weight * file.discount
    }

    /// Lists the weights of its strongest signal, and that of its top folder.
    fn leading(&self) -> Vec<Setting> {
        let Some(signal) = self.signals.first() else { return Vec::new() };
        let named =
            |name: &str, setting: fn(String) -> Setting| (!name.is_empty()).then(|| setting(name.to_lowercase()));
        let is_plain = |top: &&str| !top.is_empty() && top.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
        let top = self.file.split_once('/').map(|(top, _)| top).filter(is_plain);
        let settings = [
            named(&signal.rule, Setting::Rule),
            named(&signal.category, Setting::Category),
            named(&signal.worker, Setting::Worker),
            top.map(|top| Setting::Path(format!("{top}/**"))),
        ];
        settings.into_iter().flatten().collect()
    }
}

fn raised(cases: &[Case], settings: &Settings) -> Raised {
    let paths = PathWeights::new(settings);
    // Taking the weights out of a signal and putting them back may round it down.
    let hot = cases.iter().filter(|case| case.score(settings, &paths) >= settings.threshold * (1.0 - 1e-9));
    let (fixed, unwanted): (Vec<_>, Vec<_>) = hot.partition(|case| case.fate == Fate::Fixed);
    Raised { fixed: fixed.len(), unwanted: unwanted.len() }
}

fn worth(Raised { fixed, unwanted }: Raised) -> i64 {
    LOSS * fixed as i64 - unwanted as i64
}

/// Makes the best change again and again, each time the mildest of those that do equally well.
fn learn(cases: &[Case], current: &Settings) -> (Settings, Vec<Change>) {
    let mut counts = BTreeMap::<Setting, usize>::new();
    cases.iter().flat_map(Case::leading).for_each(|setting| *counts.entry(setting).or_default() += 1);
    let common = counts.into_iter().filter(|(_, count)| *count >= FEWEST_FOR_A_WEIGHT).map(|(setting, _)| setting);
    let mut open: BTreeSet<Setting> = common.chain([Setting::Threshold]).collect();
    let (mut settings, mut changes) = (current.clone(), Vec::new());
    while changes.len() < MOST_CHANGES {
        let (mut best, mut least) = (None, worth(raised(cases, &settings)) + LEAST_GAIN);
        for setting in &open {
            let factors: &[f64] = if *setting == Setting::Threshold { &THRESHOLD_FACTORS } else { &FACTORS };
            let from = setting.get(&settings);
            for to in factors.iter().map(|factor| (from * factor * 1000.0).round() / 1000.0) {
                let worth = worth(raised(cases, &setting.with(to, &settings)));
                if worth >= least {
                    (best, least) = (Some(Change { setting: setting.clone(), from, to }), worth + 1);
                }
            }
        }
        let Some(change) = best else { break };
        settings = change.setting.with(change.to, &settings);
        open.remove(&change.setting);
        changes.push(change);
    }
    (settings, changes)
}

/// This is Fisher's exact test, on one side.
fn chance(current: Raised, proposed: Raised) -> f64 {
    let ln_choose =
        |n: usize, k: usize| (0..k).map(|taken| ((n - taken) as f64 / (k - taken) as f64).ln()).sum::<f64>();
    let (all, lost) = (current.fixed + current.unwanted, current.fixed.saturating_sub(proposed.fixed));
    let left_out = lost + current.unwanted.saturating_sub(proposed.unwanted);
    let exactly = |fixed: usize| {
        (ln_choose(current.fixed, fixed) + ln_choose(current.unwanted, left_out - fixed) - ln_choose(all, left_out))
            .exp()
    };
    (left_out.saturating_sub(current.unwanted)..=lost).map(exactly).sum::<f64>().min(1.0)
}

/// `cases` has the oldest first. The last third is kept for the backtest.
pub fn tune(cases: &[Case], current: &Settings) -> Tuning {
    let count = |fate| cases.iter().filter(|case| case.fate == fate).count();
    let (fixed, refused, ignored) = (count(Fate::Fixed), count(Fate::Refused), count(Fate::Ignored));
    let tuning = |conclusion, changes, backtest| Tuning { conclusion, fixed, refused, ignored, changes, backtest };
    if cases.len() < FEWEST_CASES {
        return tuning(Conclusion::TooFewOutcomes, Vec::new(), None);
    }
    let (earlier, later) = cases.split_at(cases.len() - cases.len() / 3);
    let (settings, changes) = learn(earlier, current);
    if changes.is_empty() {
        return tuning(Conclusion::NothingBetter, changes, None);
    }
    let (current, proposed) = (raised(later, current), raised(later, &settings));
    let chance = chance(current, proposed);
    let backtest = Some(Backtest { learned_from: earlier.len(), tested_on: later.len(), current, proposed, chance });
    match worth(proposed) > worth(current) && chance <= CHANCE {
        true => tuning(Conclusion::Proposed, changes, backtest),
        false => tuning(Conclusion::NotConfirmed, Vec::new(), backtest),
    }
}
