//! A static tool's latest report is the truth.

use atta_field::{Deposit, FIXED, Field, Record};
use serde_json::json;

use crate::{day, deposit, field, finding, tree};

fn found(scan: &str, name: &str, strength: f64, on: f64) -> Deposit {
    let metadata = json!({"fingerprint": name, "scan": scan});
    Deposit { id: format!("{scan} {name}"), ..deposit("file a.py", "lint", strength, on, metadata) }
}

fn report(scan: &str, names: &[&str], on: f64) -> Vec<Deposit> {
    names.iter().map(|name| found(scan, name, 4.0, on)).chain([Deposit::end_of_scan("lint", scan, day(on))]).collect()
}

fn live(field: &mut Field, on: f64) -> String {
    Vec::from_iter(field.situation(day(on), "file", "a.py").findings.into_iter().map(|it| it.fingerprint)).join(" ")
}

#[test]
fn a_finding_stands_until_a_report_of_its_own_scan_lacks_it() {
    let mut field = field(&[report("one", &["x", "y"], 0.0), report("two", &["x"], 0.0)].concat());
    let first = field.candidates(day(0.0), 9).remove(0);
    let later = field.hotspots(day(140.0), 9, None, None);
    assert_eq!((later.len(), later[0].score, first.hotspot.score), (1, 6.8, 6.8));
    assert!(later[0].positive_strength < 0.02);
    field.add(2, &report("one", &["x", "y"], 141.0));
    assert_eq!((field.candidates(day(141.0), 9).remove(0).findings, field.deposits()), (first.findings, 3));
    field.add(3, &report("one", &[], 142.0));
    assert_eq!(live(&mut field, 142.0), "x");
    field.add(4, &[report("two", &[], 143.0), report("two", &["x"], 100.0)].concat());
    assert_eq!(live(&mut field, 143.0), "");
    assert_eq!(field.hotspots(day(143.0), 1, None, Some(day(70.0)))[0].score, 6.8);
    field.add(5, &report("one", &["y"], 144.0));
    let mut restored = Field::restore(&field.snapshot()).unwrap();
    restored.set_tree(tree());
    assert_eq!([live(&mut field, 144.0), live(&mut restored, 144.0)], ["y", "y"]);
}

#[test]
fn a_result_without_strength_withdraws_only_its_own_finding() {
    let mut field = field(&[found("s", "x", 1.0, 0.0), found("s", "y", 1.0, 0.0), found("s", "z", 0.0, 0.0)]);
    field.add(2, &[found("s", "x", 0.0, 1.0)]);
    assert_eq!((live(&mut field, 1.0), field.deposits()), ("y".to_owned(), 2));
    field.add(3, &[found("s", "x", 1.0, 2.0)]);
    assert_eq!(live(&mut field, 2.0), "x y");
}

#[test]
fn a_finding_of_a_deleted_file_fades() {
    let gone = Deposit { location: "gone.py".to_owned(), ..found("s", "x", 4.0, 0.0) };
    assert_eq!(field(&[gone]).hotspots(day(14.0), 1, None, None)[0].score, 2.0);
}

#[test]
fn a_report_after_a_fix_decides_and_one_after_a_refusal_changes_nothing() {
    let fix = deposit("file a.py", "atta", -1.0, 1.0, json!({"fingerprint": "x", "category": FIXED}));
    let mut field = field(&[report("s", &["x", "y"], 0.0), vec![fix, finding("y", "person", -1.5, 1.0)]].concat());
    assert_eq!(live(&mut field, 1.0), "");
    field.add(2, &report("s", &["x", "y"], 2.0));
    let again = field.candidates(day(2.0), 1).remove(0);
    assert_eq!((live(&mut field, 2.0), again.findings[0].newest, again.overrules.len()), ("x".to_owned(), day(1.0), 0));
    assert_eq!(live(&mut field, 122.0), "x y");
}

#[test]
fn pruning_never_brings_a_withdrawn_finding_back() {
    let lasting = Deposit { half_life_days: 3650.0, ..found("s", "x", 4.0, 0.0) };
    let messages =
        [vec![finding("old", "w", 1.0, 0.0)], vec![lasting], report("s", &[], 1.0), report("t", &["y"], 300.0)];
    let mut field = field(&[]);
    for (sequence, deposits) in (1..).zip(&messages) {
        field.add(sequence, deposits);
        field.close(Record { sequence, stored: deposits[0].at, parts: vec![] });
    }
    assert_eq!((field.prune(day(301.0)), live(&mut field, 301.0)), (vec![1], "y".to_owned()));
    field.add(5, &report("t", &["y"], 302.0));
    assert_eq!(live(&mut field, 302.0), "y");
}

#[test]
fn a_further_result_overrules_a_refusal_of_the_earlier_ones() {
    let counted = |results: u32, on| {
        let mut deposit = found("s", "x", 4.0, on);
        deposit.metadata.insert("results".to_owned(), results.into());
        deposit
    };
    let mut field = field(&[found("s", "x", 4.0, 0.0), finding("x", "person", -1.5, 1.0)]);
    let candidates = [(2, 2.0), (2, 3.0), (1, 4.0), (2, 5.0), (2, 6.0)].map(|(results, on)| {
        field.add(2, &[counted(results, on)]);
        field.candidates(day(on), 9).len()
    });
    assert_eq!(candidates, [0, 0, 0, 1, 1]);
}
