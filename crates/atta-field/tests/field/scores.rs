use atta_field::{Deposit, Hotspot, Record, Settings};
use serde_json::{Value, json};

use crate::{day, deposit, field, finding};

fn hottest(deposits: &[Deposit], on: f64) -> Hotspot {
    field(deposits).hotspots(day(on), 1, None, None).remove(0)
}

/// Lists the live findings of the only candidate, and after `!` the refusals that it overrules.
fn candidate(deposits: &[Deposit], on: f64) -> Option<String> {
    let candidate = field(deposits).candidates(day(on), 1).pop()?;
    let findings = candidate.findings.into_iter().map(|finding| finding.fingerprint);
    Some(findings.chain(candidate.overrules.iter().map(|name| format!("!{name}"))).collect::<Vec<_>>().join(" "))
}

fn daily(days: std::ops::Range<i32>) -> Vec<Deposit> {
    days.map(|on| finding("crash", "sentry", 2.0, on.into())).collect()
}

#[test]
fn opposite_signs_are_a_conflict_and_a_weight_of_zero_counts_for_nothing() {
    let deposits = [finding("x", "w", 4.0, -14.0), deposit("file a.py", "person", -2.0, 0.0, Value::Null)];
    let it = hottest(&deposits, 0.0);
    assert_eq!((it.positive_strength, it.negative_mass, it.current_strength), (2.0, 2.0, 0.0));
    assert_eq!((it.total_variation, it.conflict_ratio), (4.0, 1.0));
    let mut field = field(&[deposit("file a.py", "w", 2.0, 0.0, json!({"environment": "Staging"}))]);
    field.set_settings(Settings { environments: [("staging".to_owned(), 0.0)].into(), ..Settings::default() });
    let it = field.hotspots(day(0.0), 1, None, None).remove(0);
    assert_eq!((it.total_variation, it.conflict_ratio), (0.0, 0.0));
}

#[test]
fn recurrence_is_bounded_in_the_score_alone_and_agreement_raises_it() {
    let it = hottest(&daily(0..30), 29.0);
    assert!(it.positive_strength > 30.0 && it.score == 6.0, "{it:?}");
    let pair = |other| hottest(&[finding("x", "w", 1.0, 0.0), finding("y", other, 1.0, 0.0)], 0.0).score;
    assert_eq!((pair("w"), pair("v")), (1.7, 2.5));
}

#[test]
fn one_production_error_needs_a_second_signal() {
    assert_eq!(candidate(&daily(0..1), 0.0), None);
    assert_eq!(candidate(&daily(0..2), 1.0).unwrap(), "crash");
    let lint = deposit("file a.py", "ruff", 1.0, 0.0, json!({"category": "lint"}));
    assert_eq!(candidate(&[daily(0..1), vec![lint]].concat(), 0.1).unwrap(), "crash ruff:lint");
}

#[test]
fn a_refusal_silences_one_finding_until_it_decays_or_is_overruled() {
    let refused =
        |until, more: &[Deposit]| [&daily(0..until), &[finding("crash", "atta", -1.5, 0.5)][..], more].concat();
    assert_eq!(candidate(&refused(100, &[]), 100.0), None);
    assert_eq!(candidate(&refused(122, &[]), 122.0).unwrap(), "crash");
    assert_eq!(candidate(&refused(9, &[finding("other", "sentry", 5.0, 9.0)]), 9.0).unwrap(), "other");
    assert_eq!(candidate(&refused(9, &[finding("crash", "sentry", 2.4, 9.0)]), 9.0), None);
    assert_eq!(candidate(&refused(9, &[finding("crash", "sentry", 3.0, 9.0)]), 9.0).unwrap(), "crash !crash");
    assert_eq!(candidate(&refused(9, &[finding("crash", "sentry", 9.0, 0.2)]), 9.0), None);
}

#[test]
fn a_refusal_without_a_fingerprint_counts_against_the_location() {
    let mut deposits = [daily(0..20), vec![deposit("file a.py", "person", -9.0, 2.5, Value::Null)]].concat();
    assert_eq!(candidate(&deposits, 20.0), None);
    deposits.push(finding("new", "sentry", 2.0, 20.0));
    assert_eq!(candidate(&deposits, 20.0).unwrap(), "crash new !");
}

#[test]
fn a_fix_cancels_what_came_before_and_no_more() {
    let fix = |place| vec![deposit(place, "atta", -1.5, 9.5, json!({"category": "fixed"}))];
    assert_eq!(candidate(&[daily(0..11), fix("file a.py")].concat(), 10.0), None);
    assert_eq!(candidate(&[daily(0..12), fix("file a.py")].concat(), 11.0).unwrap(), "crash");
    assert_eq!(candidate(&[daily(0..10), fix("function a.py::other")].concat(), 10.0).unwrap(), "crash");
}

#[test]
fn pruning_keeps_what_is_recent_strong_cited_or_still_cancels() {
    let lasting = Deposit { half_life_days: 3650.0, ..finding("lasting", "w", 9.0, 0.0) };
    let fix = Deposit { half_life_days: 1.0, ..deposit("file a.py", "atta", -1.0, 1.0, json!({"category": "fixed"})) };
    let deposits = [finding("faded", "w", 1.0, 0.0), finding("cited", "w", 1.0, 0.0), lasting, fix];
    let mut field = field(&[]);
    (1..).zip(deposits.chunks(1)).for_each(|(part, deposits)| field.add(part, deposits));
    field.close(Record { sequence: 5, stored: day(100.0), parts: vec![1, 2, 3, 4] });
    field.cite(6, &[("w".to_owned(), deposits[1].id.clone())]);
    assert_eq!((field.prune(day(279.0)), field.deposits()), (vec![], 4));
    assert_eq!((field.prune(day(281.0)), field.deposits()), (vec![1], 3));
    assert_eq!(field.candidates(day(281.0), 1), []);
}

#[test]
fn what_pruning_leaves_stays_at_its_own_location() {
    let at = |place, worker, on| deposit(place, worker, 2.0, on, Value::Null);
    let faded = [at("note gone", "u", 0.0), at("file b.py", "u", 1.0)];
    let kept = [at("file a.py", "v", 270.0), at("file b.py", "w", 271.0), at("file a.py", "w", 272.0)];
    let later = [at("file b.py", "v", 280.0), at("note gone", "w", 280.5)];
    let mut pruned = field(&[]);
    pruned.add(1, &[faded.as_slice(), &kept].concat());
    pruned.close(Record { sequence: 1, stored: day(100.0), parts: vec![] });
    pruned.prune(day(281.0));
    pruned.add(2, &later);
    let expected = field(&[kept.as_slice(), &later].concat()).hotspots(day(281.0), 9, None, None);
    assert_eq!((pruned.hotspots(day(281.0), 9, None, None), expected.len()), (expected.clone(), 3));
}

#[test]
fn exploring_follows_the_shares_and_avoids_what_is_suppressed() {
    let mut field = field(&[
        finding("x", "w", 2.0, 0.0),
        finding("x", "atta", -1.5, 0.0),
        deposit("file b.py", "w", 2.0, 0.0, Value::Null),
        deposit("file Shop/Orders.cs", "atta", -1.5, 0.0, json!({"category": "fixed"})),
    ]);
    let mut plan = |budget, seed| field.explore(day(0.0), budget, [0.4, 0.3, 0.2, 0.1], seed);
    let chosen = plan(7, 1);
    let those = |why: &str| chosen.iter().filter(|it| it.1 == why).map(|it| it.0.as_str()).collect::<Vec<_>>();
    assert_eq!(those("recently changed"), ["tools/utils.py"]);
    assert_eq!((those("hotspot"), those("cooling follow-up")), (vec!["b.py"], vec!["Shop/Orders.cs"]));
    assert_eq!(those("random").len(), 4);
    assert!(chosen == plan(7, 1) && chosen != plan(7, 2));
    let all: Vec<String> = plan(99, 1).into_iter().map(|it| it.0).collect();
    assert!(all.len() == 11 && !all.iter().any(|file| ["a.py", "README.md", "vendor/lib/x.go"].contains(&&**file)));
}
