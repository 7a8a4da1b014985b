//! Compares a long-lived field with the reference implementation.

use std::collections::{BTreeMap, BTreeSet};

use atta_field::{Deposit, Field, Hotspot, Settings};
use jiff::Timestamp;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::reference::{Expected, expect};
use crate::{day, deposit, field, finding};

const PLACES: [&str; 6] = ["file a.py", "file a.py", "file b.py", "function a.py::f", "function a.py::g", "note n"];

fn deposits() -> impl Strategy<Value = Vec<Deposit>> {
    let metadata = select(vec![
        json!({}),
        json!({"environment": "staging"}),
        json!({"category": "lint"}),
        json!({"fingerprint": "x"}),
        json!({"fingerprint": "x", "environment": "staging"}),
        json!({"fingerprint": "u"}),
        json!({"category": "fixed"}),
        json!({"category": "fixed", "fingerprint": "x"}),
    ]);
    // There are few distinct times, so fixes and refusals coincide with signals. Some are close together, so much
    // happens within an hour.
    let on = (0..6i32, 0..3i32).prop_map(|(day, part)| f64::from(day) + f64::from(part) / 128.0);
    let half_life = select(&[0.013, 1.0, 14.0][..]);
    let parts = (select(&PLACES[..]), select(&["u", "v", "w"][..]), -2.0..5.0, on, half_life, metadata);
    let one = parts.prop_map(|(place, worker, strength, on, half_life_days, metadata)| Deposit {
        half_life_days,
        ..deposit(place, worker, strength, on, metadata)
    });
    vec(one, 0..25)
}

fn settings() -> impl Strategy<Value = Settings> {
    let parts = (select(&[0.0, 0.5, 2.0][..]), 1.0..4.0, 0.0..3.0, select(&["a.py", "b.py"][..]));
    parts.prop_map(|(weight, recurrence, refusal_half_lives, file)| Settings {
        recurrence,
        refusal_half_lives,
        workers: [("v".to_owned(), weight)].into(),
        environments: [("staging".to_owned(), 0.25)].into(),
        aliases: [("note".to_owned(), [("n".to_owned(), file.to_owned())].into())].into(),
        ..Settings::default()
    })
}

fn expected(deposits: &[Deposit], now: Timestamp, settings: &Settings) -> BTreeMap<String, Expected> {
    let mut places = BTreeMap::<&str, Vec<&Deposit>>::new();
    let file_of = |deposit: &Deposit| match &*deposit.scope {
        "function" => Some("a.py"),
        "note" => Some(&*settings.aliases["note"]["n"]),
        _ => None,
    };
    for deposit in deposits {
        let own = file_of(deposit).into_iter().chain([&*deposit.location]);
        own.for_each(|place| places.entry(place).or_default().push(deposit));
    }
    let due = |(place, own): (&str, Vec<&Deposit>)| {
        let file = file_of(own[0]).filter(|file| *file != place);
        let of_file = Vec::from_iter(deposits.iter().filter(|it| Some(&*it.location) == file));
        (place.to_owned(), expect(place, &own, &of_file, now, settings))
    };
    places.into_iter().map(due).collect()
}

fn instant(deposit: &Deposit) -> (String, Timestamp, bool) {
    (deposit.worker.clone(), deposit.at, deposit.strength > 0.0)
}

fn near(a: f64, b: f64) -> bool {
    (a - b).abs() < 1e-9
}

fn check_hotspots(hotspots: &[Hotspot], expected: &BTreeMap<String, Expected>) {
    assert_eq!(hotspots.len(), expected.len());
    assert!(hotspots.is_sorted_by(|a, b| a.score >= b.score));
    for it in hotspots {
        let due = &expected[&it.location];
        let sums = near(it.positive_strength, due.positive) && near(it.negative_mass, due.negative);
        assert!(sums && near(it.score, due.score) && it.workers.iter().eq(&due.workers), "{it:?} {due:?}");
    }
}

fn check(field: &mut Field, now: Timestamp, expected: &BTreeMap<String, Expected>) {
    let hotspots = field.hotspots(now, usize::MAX, None, None);
    check_hotspots(&hotspots, expected);
    assert_eq!(field.hotspots(now, 1, None, None).first(), hotspots.first());
    let (mut candidates, plan) = (field.candidates(now, 9), field.explore(now, 99, [0.0, 0.0, 1.0, 1.0], 1));
    for (file, due) in expected.iter().filter(|(place, _)| place.ends_with(".py")) {
        let why = plan.iter().find(|(chosen, _)| chosen == file).map(|(_, why)| why);
        assert_eq!(why.is_none(), due.suppressed);
        assert!(why.is_none_or(|why| why.starts_with("cooling") == due.cooling), "{why:?} {due:?}");
        let candidate = candidates.iter_mut().find(|it| it.hotspot.location == *file);
        assert_eq!(candidate.is_some(), due.candidate);
        let Some(it) = candidate else { continue };
        it.findings.sort_by_key(|it| (it.fingerprint.clone(), it.worker.clone()));
        assert_eq!((&it.overrules, it.findings.len()), (&due.overrules, due.findings.len()));
        for (it, due) in it.findings.iter().zip(&due.findings) {
            assert_eq!((&it.fingerprint, &it.worker, it.newest), (&due.fingerprint, &due.worker, due.newest));
            assert!(near(it.strength, due.strength), "{it:?} {due:?}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_sums_match_the_reference_while_time_deposits_and_settings_change(
        mut settings in settings(),
        steps in vec((deposits(), proptest::option::weighted(0.2, self::settings()), vec(-1..4i32, 2)), 1..4),
    ) {
        let (mut field, mut all, mut today) = (field(&[]), Vec::new(), 2);
        for (mut deposits, edited, jumps) in steps {
            // A hash decides which of one source's simultaneous signals was the last before a refusal.
            let mut seen: BTreeSet<_> = all.iter().map(instant).collect();
            deposits.retain(|deposit| seen.insert(instant(deposit)));
            settings = edited.unwrap_or(settings);
            field.set_settings(settings.clone());
            field.add(1, &deposits);
            all.extend(deposits);
            for jump in jumps {
                today += jump;
                for now in [-0.004, 0.012, 0.034].map(|part| day(f64::from(today) + part)) {
                    check(&mut field, now, &expected(&all, now, &settings));
                }
            }
        }
        let then = day(3.012);
        all.retain(|deposit| deposit.at <= then);
        check_hotspots(&field.hotspots(day(9.0), usize::MAX, None, Some(then)), &expected(&all, then, &settings));
    }
}

#[test]
fn a_refusal_ends_on_time_without_a_new_deposit() {
    let mut field =
        field(&[finding("x", "w", 9.0, 119.0), finding("x", "w", 9.0, -1.0), finding("x", "atta", -1.0, 0.0)]);
    let found = [119.99, 119.9999, 120.0, 119.99].map(|on| field.candidates(day(on), 1).len());
    assert_eq!(found, [0, 0, 1, 0]);
}

#[test]
fn what_is_decided_at_a_file_holds_at_its_function() {
    let mut field = field(&[deposit("function a.py::f", "w", 4.0, 0.0, json!({"fingerprint": "x"}))]);
    let mut after = |ruling: Deposit| {
        field.add(2, &[ruling]);
        let function = field.hotspots(day(0.0), 1, Some("function"), None).remove(0);
        (function.score, function.negative_mass)
    };
    assert_eq!(after(finding("other", "person", -1.5, 0.0)), (4.0, 0.0));
    assert_eq!(after(finding("x", "person", -1.5, 0.0)), (0.0, 0.0));
    assert_eq!(after(deposit("file a.py", "person", 0.0, 0.0, json!({"category": "restored"}))), (4.0, 0.0));
}
