//! Refusals of a finding wherever it is, and where refusals meet strong evidence.

use atta_field::{Deposit, observation};
use serde_json::{Value, json};

use crate::{day, deposit, field, finding};

#[test]
fn a_refusal_of_a_fingerprint_holds_wherever_the_finding_is() {
    let at = |place: &str, name: &str, on| deposit(place, "w", 4.0, on, json!({"fingerprint": name}));
    let signals = [at("file a.py", "x", 0.0), at("function b.py::f", "x", 0.0), at("file tools/utils.py", "y", 0.0)];
    let refusal = deposit("fingerprint x", "ann", -1.0, 1.0, json!({}));
    let hot = |field: &mut atta_field::Field, on| {
        Vec::from_iter(field.candidates(day(on), 9).into_iter().map(|it| it.hotspot.location)).join(" ")
    };
    let mut field = field(&signals);
    assert_eq!(hot(&mut field, 1.0), "a.py b.py tools/utils.py");
    field.add(2, std::slice::from_ref(&refusal));
    assert_eq!(hot(&mut field, 1.0), "tools/utils.py");
    field.add(3, &[at("file Shop/Orders.cs", "x", 0.5)]);
    assert_eq!(hot(&mut field, 1.0), "tools/utils.py");
    assert_eq!(field.hotspots(day(1.0), 9, Some("file"), Some(day(0.0)))[2].score, 4.0);

    field.add(4, &[deposit("file a.py", "w", 9.0, 2.0, json!({"fingerprint": "x"}))]);
    assert_eq!(field.candidates(day(2.0), 1)[0].overrules, ["x"]);
    field.add(5, &[deposit("fingerprint x", "ann", 0.0, 2.0, json!({"category": "restored"}))]);
    assert_eq!(hot(&mut field, 2.0), "a.py Shop/Orders.cs b.py tools/utils.py");

    let mut later = crate::field(&[refusal, at("file a.py", "x", 0.0), at("file a.py", "x", 120.0)]);
    assert_eq!([hot(&mut later, 120.5), hot(&mut later, 121.5)], ["", "a.py"]);
}

#[test]
fn only_strong_evidence_against_a_strong_refusal_is_a_conflict() {
    let whole = |worker, strength, on, metadata: Value| deposit("file a.py", worker, strength, on, metadata);
    let (error, refusal) = (finding("x", "sentry", 2.0, 0.0), whole("ann", -2.0, 1.0, json!({})));
    let accepted = finding("x", "integrator", -1.5, 1.0);
    for (case, deposits, count) in [
        ("+2 against -2", vec![error.clone(), refusal.clone()], 1),
        ("by its fingerprint", vec![error.clone(), deposit("fingerprint x", "ann", -2.0, 1.0, json!({}))], 1),
        ("in a function", [2.0, -2.0].map(|it| deposit("function a.py::f", "w", it, 0.0, json!({}))).to_vec(), 1),
        ("going on after a judgement", vec![error.clone(), accepted.clone(), finding("x", "sentry", 2.0, 2.0)], 1),
        ("known to the judgement", vec![error.clone(), accepted], 0),
        ("another finding", vec![error.clone(), finding("y", "ann", -2.0, 1.0)], 0),
        ("weak evidence", vec![finding("x", "lint", 1.0, 0.0), refusal.clone()], 0),
        ("old evidence", vec![finding("x", "sentry", 2.0, -20.0), refusal.clone()], 0),
        ("a weak refusal", vec![error.clone(), whole("ann", -0.5, 1.0, json!({}))], 0),
        ("a fix", vec![error.clone(), whole("ann", -2.0, 1.0, json!({"category": "fixed"}))], 0),
        ("fixed", vec![error.clone(), refusal.clone(), whole("bob", -2.0, 2.0, json!({"category": "fixed"}))], 0),
        ("taken back", vec![error, refusal, whole("ann", 0.0, 2.0, json!({"category": "restored"}))], 0),
    ] {
        assert_eq!(field(&deposits).conflicts(day(6.0), 9, None, None).len(), count, "{case}");
    }
}

#[test]
fn a_roles_finding_counts_again_on_each_reading_and_afresh_after_a_fix() {
    let read = |run: &str, on| -> Deposit {
        let signals = observation::signals(r#"{"signals": [{"file": "a.py", "category": "layering", "title": "T"}]}"#);
        signals[0].deposit(("quality", run), |_| Some((1.0, 36_500.0)), day(on)).unwrap()
    };
    let (mut field, mut scores) = (field(&[]), Vec::new());
    let fix = deposit("file a.py", "integrator", -1.0, 5.0, json!({"category": "fixed"}));
    let readings =
        [read("1", 0.0), read("1", 0.1), read("2", 1.0), read("3", 2.0), read("4", 3.0), fix, read("5", 6.0)];
    for (deposit, sequence) in readings.into_iter().zip(2..) {
        field.add(sequence, &[deposit]);
        scores.push(field.hotspots(day(7.0), 1, None, None)[0].score.round());
    }
    assert_eq!(scores, [1.0, 1.0, 2.0, 3.0, 3.0, 0.0, 1.0]);
}
