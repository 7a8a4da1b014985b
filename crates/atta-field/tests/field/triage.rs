//! What a triage run is told, and a person's "not now".

use atta_field::triage::{Background, Links, holds, not_now, set_aside_until, task, undo_not_now};
use atta_field::{Deposit, Field, Settings};
use atta_wire::TrackerHabits;
use serde_json::json;

use crate::{day, deposit, field, finding, tree};

#[test]
fn not_now_covers_every_live_finding_until_it_ends_or_is_undone() {
    let mut deposits = Vec::from_iter((0..300).map(|number| finding(&number.to_string(), "w", 2.0, 0.0)));
    deposits.extend([deposit("function a.py::f", "v", 2.0, 0.0, json!({})), finding("0", "integrator", -1.5, 0.0)]);
    let mut field = field(&deposits);
    let (before, situation) = (field.candidates(day(1.0), 1).remove(0), field.situation(day(1.0), "file", "a.py"));
    let judged = ["7".to_owned()];
    assert!(!holds(&situation, &judged, day(0.5).as_microsecond()) && set_aside_until(&situation).is_none());
    assert_eq!(undo_not_now(&before.hotspot, &situation, "ann", day(1.0)), None);

    let refusals = not_now(&before.hotspot, &situation, ("ann", "Later"), (-1.5, 60.0), &Settings::default(), day(1.0));
    assert!(refusals[0].text("returns_when").contains(&day(121.0).strftime("%F").to_string()));
    field.add(2, &Vec::from_iter(refusals.into_iter().zip(0..).map(|(it, id)| Deposit { id: id.to_string(), ..it })));
    let situation = field.situation(day(1.0), "file", "a.py");
    assert_eq!((situation.findings.len(), set_aside_until(&situation)), (0, Some(day(121.0))));
    assert!(holds(&situation, &judged, day(0.5).as_microsecond()));

    field.add(3, &[undo_not_now(&before.hotspot, &situation, "ann", day(1.0)).unwrap()]);
    let after = field.candidates(day(1.0), 1).remove(0);
    assert_eq!(
        (after.hotspot.score, after.hotspot.negative_mass),
        (before.hotspot.score, before.hotspot.negative_mass)
    );
    assert_eq!((after.findings.len(), after.findings[0].newest), (300, day(1.0)));
}

#[test]
fn a_signal_says_whom_it_harms_since_when_and_links_to_its_line() {
    let crash = |on, events| {
        let stack = json!([{"path": "/opt/lib/other.js", "foreign": true}, {"path": "/home/ann/web/src/my page.ts", "line": 9}]);
        let metadata = json!({
            "fingerprint": "x", "title": "TypeError: no /home/ann/data/a.json", "stack": stack, "events": events, "users": 14,
            "environment": "production", "trend": "regressed", "first_seen": day(-30.0), "url": "https://sentry.test/1",
            "detail": "/home/ann/web/src/my page.ts:9\n/home/ann/lib/other.js:1",
        });
        deposit("file /opt/lib/other.js", "sentry", 2.0, on, metadata)
    };
    let deposits = [crash(0.0, 100), crash(-1.0, 20)];
    let background = Background {
        deposits: &deposits,
        open_issues: &[],
        tree: &tree(),
        settings: &Settings::default(),
        links: Some(&Links { file: "https://forge.test/blob/c0/".to_owned(), commit: String::new() }),
        commits: &Default::default(),
        loop_tracker: TrackerHabits::default(),
        people_tracker: TrackerHabits::default(),
        language: "en",
        held: false,
    };
    let task = task(&field(&deposits).candidates(day(0.0), 1)[0], &background);
    let signal = &task.hot_location().unwrap().signals[0];
    assert_eq!(
        signal.summary,
        "`TypeError: no …/data/a.json` at [`web/src/my page.ts:9`](https://forge.test/blob/c0/web/src/my%20page.ts#L9). \
         120 events and at least 14 users in `production` since 2024-09-04. It has come back. \
         Source: [sentry](https://sentry.test/1)."
    );
    assert!(signal.name == "TypeError" && !task.body.contains("/home/"), "{}", task.body);
}

#[test]
fn a_function_cools_with_its_file_and_only_for_the_findings_that_were_set_aside() {
    let finding = |name: &str, strength, on| {
        deposit("function a.py::total", "sentry", strength, on, json!({"fingerprint": name}))
    };
    let score = |field: &mut Field| field.hotspots(day(1.0), 1, Some("function"), None)[0].score;
    let mut field = Field::default();
    field.set_tree(tree());
    field.add(1, &[finding("old", 4.0, 1.0)]);
    let (file, situation) =
        (field.candidates(day(1.0), 1).remove(0).hotspot, field.situation(day(1.0), "file", "a.py"));
    assert_eq!(score(&mut field), 4.0);
    field.add(2, &not_now(&file, &situation, ("ann", "Later"), (-1.5, 60.0), &Settings::default(), day(1.0)));
    assert_eq!(score(&mut field), 0.0);
    assert_eq!(set_aside_until(&field.situation(day(1.0), "function", "a.py::total")), None);
    field.add(3, &[Deposit { id: "new".into(), ..finding("new", 1.0, 1.0) }]);
    assert_eq!(score(&mut field), 1.0);
    let undo = undo_not_now(&file, &field.situation(day(1.0), "file", "a.py"), "ann", day(1.0)).unwrap();
    field.add(4, &[Deposit { id: "undo".into(), ..undo }]);
    assert!(score(&mut field) > 4.0);
}
