//! Counts the issues that each policy files in a synthetic world, and the faults that those issues find.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use atta_field::{Deposit, FIXED, Field, Settings, Tree, meta, reach};
use atta_wire::BaseFiles;
use jiff::{SignedDuration, Timestamp};
use serde_json::Map;

use crate::world::{Alert, DAYS, DEPLOY_EVERY, FAULTS, FILES, Kind, World};

const CHOOSING: Range<u64> = 0..10;
const REPORTING: Range<u64> = 100..130;
const DAYS_OPEN: usize = 3;
const VULNERABILITY: f64 = 4.0;
const LEAST_RECALL: f64 = 0.9;
/// The policies are compared at each of these mean delays, in days.
const DELAYS: [f64; 5] = [1.5, 2.0, 3.0, 4.0, 6.0];

/// Counts a file's alerts. It ignores refused findings and small lint, and files each vulnerability at once.
#[derive(Debug, Clone, Copy)]
struct Count {
    least: usize,
    days: usize,
    /// It counts the days of one finding, and not all alerts of the file.
    by_finding: bool,
    /// An error with so many events on one day is filed at once.
    burst: Option<u64>,
}

/// These are settings under `[field]`.
#[derive(Debug, Clone, Copy)]
struct Tuning {
    threshold: f64,
    agreement: f64,
    recurrence: f64,
    /// The weights of the slow source, of doubts and of small lint.
    slow: f64,
    doubts: f64,
    lint: f64,
}

#[derive(Debug, Clone, Copy)]
enum Policy {
    EachAlert,
    Count(Count),
    /// The field with only its threshold changed.
    Field(f64),
    Tuned(Tuning),
}

struct Issue {
    file: usize,
    closes: usize,
    fault: Option<usize>,
    findings: Vec<usize>,
}

#[derive(Default)]
struct Tally {
    /// The issues of each world, and how many of them found a fault.
    worlds: Vec<(f64, f64)>,
    /// For each fault that was found, this has the days since it began.
    delays: Vec<f64>,
}

impl Tally {
    fn issues(&self) -> f64 {
        self.worlds.iter().map(|(issues, _)| issues).sum()
    }

    fn precision(&self) -> f64 {
        self.delays.len() as f64 / self.issues()
    }

    fn recall(&self) -> f64 {
        self.delays.len() as f64 / (self.worlds.len() * FAULTS) as f64
    }

    fn delay(&self) -> f64 {
        self.delays.iter().sum::<f64>() / self.delays.len() as f64
    }

    fn print(&self, policy: Policy) {
        let (worlds, precision) = (self.worlds.len() as f64, self.precision());
        let squares: f64 = self.worlds.iter().map(|(issues, found)| (found - precision * issues).powi(2)).sum();
        println!(
            "    {:6.1} issues  precision {:4.1}% ± {:.1}  recall {:5.1}%  mean delay {:.2} days  {policy:?}",
            self.issues() / worlds,
            100.0 * precision,
            196.0 * (squares * worlds / (worlds - 1.0)).sqrt() / self.issues(),
            100.0 * self.recall(),
            self.delay(),
        );
    }
}

impl Policy {
    fn settings(self) -> Settings {
        let weights =
            |pairs: &[(&str, f64)]| pairs.iter().map(|(name, weight)| ((*name).to_owned(), *weight)).collect();
        match self {
            Self::EachAlert | Self::Count(_) => Settings::default(),
            Self::Field(threshold) => Settings { threshold, ..Settings::default() },
            Self::Tuned(Tuning { threshold, agreement, recurrence, slow, doubts, lint }) => Settings {
                threshold,
                agreement,
                recurrence,
                workers: weights(&[("datadog", slow)]),
                categories: weights(&[("doubtful", doubts)]),
                // A count files each vulnerability at once, and with this weight so does the field.
                rules: weights(&[("style", lint), ("injection", (threshold / VULNERABILITY).max(1.0))]),
                ..Settings::default()
            },
        }
    }
}

impl Count {
    fn is_reached(self, alerts: &[(usize, &Alert)]) -> bool {
        let is_urgent = |alert: &Alert| {
            alert.kind == Kind::Vulnerability
                || (alert.kind == Kind::Error && self.burst.is_some_and(|it| alert.events >= it))
        };
        let like = |one: &Alert| alerts.iter().filter(|(_, it)| !self.by_finding || it.finding == one.finding).count();
        alerts.iter().any(|(_, alert)| is_urgent(alert) || like(alert) >= self.least)
    }
}

fn path(file: usize) -> String {
    format!("src/app/m{file}.py")
}

fn time(day: usize, hour: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_hours(24 * (20_000 + day as i64) + hour)
}

fn deposit(file: usize, finding: usize, (worker, strength, days): (&str, f64, f64), at: Timestamp) -> Deposit {
    Deposit {
        scope: "file".to_owned(),
        id: format!("{finding} {at}"),
        location: path(file),
        worker: worker.to_owned(),
        strength,
        half_life_days: days,
        metadata: Map::from_iter([(meta::FINGERPRINT.to_owned(), finding.to_string().into())]),
        at,
    }
}

fn signal(alert: &Alert, day: usize) -> Deposit {
    let source = match alert.kind {
        Kind::Error => ("sentry", 2.0 * reach(alert.events, alert.events.isqrt()), 14.0),
        Kind::Slow => ("datadog", 1.2, 14.0),
        Kind::Gap => ("quality", 1.0, 21.0),
        Kind::Doubt => ("quality", 0.5, 14.0),
        Kind::Lint => ("linter", [0.125, 0.125, 0.125, 0.5, 1.0][alert.finding % 5], 14.0),
        Kind::Vulnerability => ("linter", VULNERABILITY, 14.0),
    };
    let mut deposit = deposit(alert.file, alert.finding, source, time(day, 6));
    let facts: &[(&str, &str)] = match alert.kind {
        Kind::Error | Kind::Slow | Kind::Gap => &[],
        Kind::Doubt => &[(meta::CATEGORY, "doubtful")],
        Kind::Lint => &[(meta::SCAN, "all"), (meta::RULE, "style")],
        Kind::Vulnerability => &[(meta::SCAN, "all"), (meta::RULE, "injection")],
    };
    deposit.metadata.extend(facts.iter().map(|(key, value)| ((*key).to_owned(), (*value).into())));
    deposit
}

/// Gives what the end of the issue leaves in the field: a fix deposit or a refusal for each of its findings.
fn ending(issue: &Issue, day: usize) -> impl Iterator<Item = Deposit> {
    issue.findings.iter().map(move |finding| {
        let mut deposit = deposit(issue.file, *finding, ("atta", -1.5, 60.0), time(day, 0));
        deposit.metadata.extend(issue.fault.map(|_| (meta::CATEGORY.to_owned(), FIXED.into())));
        deposit
    })
}

/// No integrator judges the candidates. Each becomes an issue, which is closed a few days later.
fn live_through(world: &World, policy: Policy, tally: &mut Tally) {
    let mut field = Field::default();
    field.set_tree(Tree::new(BaseFiles { paths: (0..FILES).map(path).collect(), ..BaseFiles::default() }));
    field.set_settings(policy.settings());
    let files: BTreeMap<String, usize> = (0..FILES).map(|file| (path(file), file)).collect();
    let faults: BTreeMap<usize, usize> =
        world.days.iter().flatten().filter_map(|it| Some((it.finding, it.fault?))).collect();
    let (mut open, mut issues) = (Vec::<Issue>::new(), 0);
    let [mut found, mut merged, mut fixed, mut seen, mut refused] = [(); 5].map(|()| BTreeSet::<usize>::new());
    let mut counted = vec![Vec::<(usize, &Alert)>::new(); FILES];
    for day in 0..DAYS {
        let mut deposits = Vec::new();
        for issue in open.extract_if(.., |issue| issue.closes == day) {
            merged.extend(issue.fault);
            refused.extend(issue.findings.iter().filter(|_| issue.fault.is_none()));
            counted[issue.file].clear();
            deposits.extend(ending(&issue, day));
        }
        if day.is_multiple_of(DEPLOY_EVERY) {
            fixed.append(&mut merged);
        }
        let alerts = world.days[day].iter().filter(|alert| alert.fault.is_none_or(|fault| !fixed.contains(&fault)));
        let due: Vec<(usize, Vec<usize>)> = match policy {
            Policy::EachAlert => {
                let new = alerts.filter(|alert| alert.kind != Kind::Lint && seen.insert(alert.finding));
                new.map(|alert| (alert.file, vec![alert.finding])).collect()
            }
            Policy::Count(count) => {
                let counting = alerts.filter(|alert| alert.kind != Kind::Lint && !refused.contains(&alert.finding));
                counting.for_each(|alert| counted[alert.file].push((day, alert)));
                counted.iter_mut().for_each(|alerts| alerts.retain(|(then, _)| day - then < count.days));
                let full = counted.iter().enumerate().filter(|(_, alerts)| count.is_reached(alerts));
                full.map(|(file, alerts)| (file, alerts.iter().map(|(_, alert)| alert.finding).collect())).collect()
            }
            Policy::Field(_) | Policy::Tuned(_) => {
                deposits.extend(alerts.map(|alert| signal(alert, day)));
                field.add(day as u64 + 1, &deposits);
                let candidates = field.candidates(time(day, 12), usize::MAX).into_iter();
                let numbers =
                    |all: &[atta_field::Finding]| all.iter().filter_map(|it| it.fingerprint.parse().ok()).collect();
                candidates.map(|it| (files[&it.hotspot.location], numbers(&it.findings))).collect()
            }
        };
        for (file, findings) in due {
            if !matches!(policy, Policy::EachAlert) && open.iter().any(|issue| issue.file == file) {
                continue;
            }
            // An issue on a faulty file is not enough. It must cite one of the fault's own findings.
            let fault = findings.iter().find_map(|it| faults.get(it).copied()).filter(|fault| found.insert(*fault));
            tally.delays.extend(fault.map(|fault| (day - world.faults[fault].start) as f64));
            issues += 1;
            open.push(Issue { file, closes: day + DAYS_OPEN, fault, findings });
        }
    }
    tally.worlds.push((f64::from(issues), found.len() as f64));
}

fn tally(seeds: Range<u64>, policy: Policy) -> Tally {
    let mut tally = Tally::default();
    seeds.for_each(|seed| live_through(&World::new(seed), policy, &mut tally));
    tally
}

/// A plain count has only a number and a period. A refined one may also go by finding, and by events.
fn counts(refined: bool) -> Vec<Policy> {
    let (ways, bursts): (&[bool], &[Option<u64>]) =
        if refined { (&[false, true], &[None, Some(10), Some(100)]) } else { (&[false], &[None]) };
    let mut counts = Vec::new();
    for (least, days) in (2..=7).flat_map(|least| [3, 7, 14, 28].map(|days| (least, days))) {
        for &by_finding in ways {
            counts.extend(bursts.iter().map(|&burst| Policy::Count(Count { least, days, by_finding, burst })));
        }
    }
    counts
}

/// Tries each threshold from 3 to 7.5 with each combination of the other settings.
fn tunings() -> Vec<(Policy, Tally)> {
    let mut tried = Vec::new();
    for combination in 0..32 {
        let choose = |bit: usize, values: [f64; 2]| values[combination >> bit & 1];
        let (agreement, recurrence, slow) = (choose(0, [0.0, 0.5]), choose(1, [3.0, 5.0]), choose(2, [1.0, 1.5]));
        let (doubts, lint) = (choose(3, [0.0, 1.0]), choose(4, [0.0, 1.0]));
        let tuned = |halves| Tuning { threshold: f64::from(halves) / 2.0, agreement, recurrence, slow, doubts, lint };
        let tallies = (6..=15).map(|halves| Policy::Tuned(tuned(halves))).map(|it| (it, tally(CHOOSING, it)));
        // A higher threshold would only find less.
        tried.extend(tallies.take_while(|(_, tally)| tally.recall() >= LEAST_RECALL));
    }
    tried
}

pub fn measure() {
    println!("\nA synthetic world: {DAYS} days, {FILES} files, {FAULTS} faults");
    println!("  Chosen on seeds {CHOOSING:?}, and reported for each world of seeds {REPORTING:?}");
    for policy in [Policy::EachAlert, Policy::Field(Settings::default().threshold)] {
        tally(REPORTING, policy).print(policy);
    }
    let fields = Vec::from_iter((8..=32).map(|quarters| Policy::Field(f64::from(quarters) / 4.0)));
    let tried = |policies: Vec<Policy>| Vec::from_iter(policies.into_iter().map(|it| (it, tally(CHOOSING, it))));
    let families = [tried(fields), tunings(), tried(counts(false)), tried(counts(true))];
    for delay in DELAYS {
        println!(
            "  The most precise threshold, tuned field, plain count and refined count with 90% recall within {delay} days"
        );
        for family in &families {
            let fitting = family.iter().filter(|(_, it)| it.recall() >= LEAST_RECALL && it.delay() <= delay);
            match fitting.max_by(|a, b| a.1.precision().total_cmp(&b.1.precision())) {
                Some((policy, _)) => tally(REPORTING, *policy).print(*policy),
                None => println!("    none"),
            }
        }
    }
}
