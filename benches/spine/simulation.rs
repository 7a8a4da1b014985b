//! Counts the issues that each policy files in a synthetic world, and the faults that those issues find.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use anyhow::{Context, Result};
use atta_field::{Deposit, FIXED, Field, Settings, Tree, meta};
use atta_wire::BaseFiles;
use jiff::{SignedDuration, Timestamp};
use serde_json::Map;

use crate::rig::median;
use crate::world::{Alert, DAYS, FAULTS, FILES, World};

const CHOOSING: Range<u64> = 0..10;
const REPORTING: Range<u64> = 100..130;
const DAYS_OPEN: usize = 3;
const COUNT_WINDOW: usize = 14;
const LEAST_RECALL: f64 = 0.9;

#[derive(Clone, Copy)]
enum Policy {
    EachAlert,
    Count(usize),
    Field(f64),
}

struct Issue {
    file: usize,
    closes: usize,
    fault: Option<usize>,
    findings: Vec<String>,
}

#[derive(Default)]
struct Tally {
    worlds: usize,
    issues: usize,
    /// For each fault that was found, this has the days since it began.
    delays: Vec<f64>,
}

impl Tally {
    fn issues(&self) -> f64 {
        self.issues as f64 / self.worlds as f64
    }

    fn recall(&self) -> f64 {
        self.delays.len() as f64 / (self.worlds * FAULTS) as f64
    }

    fn print(&self, name: &str, baseline: &Self) {
        println!(
            "  {name:28} {:6.1} issues ({:4.1}%)  precision {:4.1}%  recall {:5.1}%  median delay {} days",
            self.issues(),
            100.0 * self.issues() / baseline.issues(),
            100.0 * self.delays.len() as f64 / self.issues as f64,
            100.0 * self.recall(),
            median(self.delays.clone()),
        );
    }
}

fn path(file: usize) -> String {
    format!("src/app/m{file}.py")
}

fn time(day: usize, hour: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_hours(24 * (20_000 + day as i64) + hour)
}

fn deposit(location: String, worker: &str, strength: f64, days: f64, note: (&str, &str), at: Timestamp) -> Deposit {
    Deposit {
        scope: "file".to_owned(),
        id: format!("{location} {} {at}", note.1),
        location,
        worker: worker.to_owned(),
        strength,
        half_life_days: days,
        metadata: Map::from_iter([(note.0.to_owned(), note.1.into())]),
        at,
    }
}

fn signal(alert: &Alert, day: usize) -> Deposit {
    let (kind, fingerprint) = (alert.kind, alert.finding.to_string());
    let location = if kind.worker == "sentry" { format!("/srv/app/m{}.py", alert.file) } else { path(alert.file) };
    deposit(location, kind.worker, kind.strength, kind.half_life_days, (meta::FINGERPRINT, &fingerprint), time(day, 6))
}

/// Gives what the end of the issue leaves in the field: a fix deposit, or a refusal of each finding.
fn ending(issue: &Issue, day: usize) -> Vec<Deposit> {
    let leave = |note| deposit(path(issue.file), "atta", -1.5, 60.0, note, time(day, 0));
    match issue.fault {
        Some(_) => vec![leave((meta::CATEGORY, FIXED))],
        None => issue.findings.iter().map(|finding| leave((meta::FINGERPRINT, finding))).collect(),
    }
}

/// No integrator judges the candidates. Each becomes an issue, which is closed a few days later.
fn live_through(world: &World, policy: Policy, tally: &mut Tally) {
    let mut field = Field::default();
    field.set_tree(Tree::new(BaseFiles { paths: (0..FILES).map(path).collect(), ..BaseFiles::default() }));
    let files: BTreeMap<String, usize> = (0..FILES).map(|file| (path(file), file)).collect();
    let (mut open, mut found, mut fixed) = (Vec::<Issue>::new(), BTreeSet::new(), BTreeSet::new());
    let (mut seen, mut counted) = (BTreeSet::new(), vec![Vec::new(); FILES]);
    for day in 0..DAYS {
        let mut deposits = Vec::new();
        for issue in open.extract_if(.., |issue| issue.closes == day) {
            fixed.extend(issue.fault);
            counted[issue.file].clear();
            deposits.extend(ending(&issue, day));
        }
        let alerts = world.days[day].iter().filter(|alert| alert.fault.is_none_or(|fault| !fixed.contains(&fault)));
        let due: Vec<(usize, Vec<String>)> = match policy {
            Policy::EachAlert => {
                let new = alerts.filter(|alert| seen.insert(alert.finding));
                new.map(|alert| (alert.file, vec![alert.finding.to_string()])).collect()
            }
            Policy::Count(least) => {
                alerts.for_each(|alert| counted[alert.file].push((day, alert.finding.to_string())));
                counted.iter_mut().for_each(|alerts| alerts.retain(|(then, _)| day - then < COUNT_WINDOW));
                let full = counted.iter().enumerate().filter(|(_, alerts)| alerts.len() >= least);
                full.map(|(file, alerts)| (file, alerts.iter().map(|alert| alert.1.clone()).collect())).collect()
            }
            Policy::Field(threshold) => {
                deposits.extend(alerts.map(|alert| signal(alert, day)));
                field.set_settings(Settings { threshold, ..Settings::default() });
                field.add(day as u64 + 1, &deposits);
                let candidates = field.candidates(time(day, 12), usize::MAX).into_iter();
                let names =
                    |findings: Vec<atta_field::Finding>| findings.into_iter().map(|it| it.fingerprint).collect();
                candidates.map(|it| (files[&it.hotspot.location], names(it.findings))).collect()
            }
        };
        for (file, findings) in due {
            if !matches!(policy, Policy::EachAlert) && open.iter().any(|issue| issue.file == file) {
                continue;
            }
            // An issue on a faulty file is not enough. It must cite one of the fault's own findings.
            let mut shown = world.days[..=day].iter().flatten().filter(|alert| alert.file == file);
            let fault = shown.find_map(|alert| alert.fault.filter(|_| findings.contains(&alert.finding.to_string())));
            let fault = fault.filter(|fault| world.faults[*fault].file == file && found.insert(*fault));
            tally.delays.extend(fault.map(|fault| (day - world.faults[fault].start) as f64));
            tally.issues += 1;
            open.push(Issue { file, closes: day + DAYS_OPEN, fault, findings });
        }
    }
    tally.worlds += 1;
}

fn tally(seeds: Range<u64>, policy: Policy) -> Tally {
    let mut tally = Tally::default();
    seeds.for_each(|seed| live_through(&World::new(seed), policy, &mut tally));
    tally
}

pub fn measure() -> Result<()> {
    println!("\nA synthetic world: {DAYS} days, {FILES} files, {FAULTS} faults. Choosing on seeds {CHOOSING:?}");
    let baseline = tally(CHOOSING, Policy::EachAlert);
    let (mut sensitive, mut quiet, mut count) = (None, None, None);
    for threshold in (8..=24).map(|quarters| f64::from(quarters) / 4.0) {
        let tally = tally(CHOOSING, Policy::Field(threshold));
        tally.print(&format!("field, threshold {threshold}"), &baseline);
        if tally.recall() >= LEAST_RECALL {
            quiet = Some(threshold);
            sensitive = sensitive.or((tally.issues() <= baseline.issues() / 10.0).then_some(threshold));
        }
    }
    for least in 2..=8 {
        let tally = tally(CHOOSING, Policy::Count(least));
        tally.print(&format!("{least} alerts in {COUNT_WINDOW} days"), &baseline);
        count = (tally.recall() >= LEAST_RECALL).then_some(least).or(count);
    }
    let (quiet, count) = quiet.zip(count).context("a policy never reached the recall")?;
    println!(
        "  lowest threshold with a tenth of the issues at 90% recall: {sensitive:?}; highest with that recall: {quiet}"
    );

    println!("Reporting on seeds {REPORTING:?}, for each world");
    let (baseline, default) = (tally(REPORTING, Policy::EachAlert), Settings::default().threshold);
    baseline.print("an issue for each new alert", &baseline);
    for least in 2..=count {
        tally(REPORTING, Policy::Count(least)).print(&format!("{least} alerts in {COUNT_WINDOW} days"), &baseline);
    }
    let mut thresholds: Vec<f64> = [default, quiet].into_iter().chain(sensitive).collect();
    thresholds.sort_by(f64::total_cmp);
    thresholds.dedup();
    for threshold in thresholds {
        let name = format!("field, {threshold}{}", if threshold == default { " (the default)" } else { "" });
        tally(REPORTING, Policy::Field(threshold)).print(&name, &baseline);
    }
    Ok(())
}
