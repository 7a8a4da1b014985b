//! What counts for more, and what for less.

use atta_field::{Deposit, Field, Settings, Tree};
use atta_wire::BaseFiles;
use serde_json::json;

use crate::{day, deposit, field, finding};

#[test]
fn many_small_findings_stay_below_an_error_that_recurs_and_errors_add_up() {
    let many = |count, strength| Vec::from_iter((0..count).map(|n: u32| finding(&n.to_string(), "w", strength, 0.0)));
    let hottest = |deposits: &[Deposit]| field(deposits).hotspots(day(0.0), 1, None, None).remove(0);
    let recurring = hottest(&[finding("crash", "w", 2.0, -1.0), finding("crash", "w", 2.0, 0.0)]).score;
    let lint = hottest(&many(500, 1.0));
    assert!(lint.score < recurring && lint.score > hottest(&many(5, 1.0)).score, "{lint:?}");
    assert_eq!((lint.positive_strength, hottest(&many(5, 2.0)).score), (500.0, 10.0));
}

#[test]
fn secondary_code_scores_less_and_weights_go_by_rule_and_by_path() {
    let files = [
        "src/a.py",
        "src/contest.py",
        "tests/a.py",
        "src/a_test.go",
        "vendor/x/a.go",
        "src/api_pb2.py",
        "old/a.py",
        "old/kept/a.py",
    ];
    let mut field = Field::default();
    field.set_tree(Tree::new(BaseFiles { paths: files.map(str::to_owned).to_vec(), ..BaseFiles::default() }));
    field.add(1, &files.map(|file| deposit(&format!("function {file}::f"), "w", 4.0, 0.0, json!({"rule": "E501"}))));
    let mut figures = |settings: Settings| {
        field.set_settings(settings);
        let all = field.hotspots(day(0.0), 99, Some("file"), None);
        files.map(|file| all.iter().find(|it| it.location == file).map(|it| (it.score, it.positive_strength)).unwrap())
    };
    let (full, less) = ((4.0, 4.0), (1.0, 4.0));
    assert_eq!(figures(Settings::default()), [full, full, less, less, less, less, full, full]);
    let weights = |pairs: &[(&str, f64)]| pairs.iter().map(|(name, weight)| ((*name).to_owned(), *weight)).collect();
    let paths = weights(&[("tests/**", 1.0), ("old/", 0.0), ("old/kept/**", 0.5)]);
    let expected = [full, full, full, less, less, less, (0.0, 0.0), (2.0, 2.0)];
    assert_eq!(figures(Settings { paths, ..Settings::default() }), expected);
    for (rules, score) in [(&[("e501", 0.0)][..], 0.0), (&[("e*", 0.0), ("e5*", 0.5)], 2.0), (&[("e5", 0.0)], 4.0)] {
        assert_eq!(figures(Settings { rules: weights(rules), ..Settings::default() })[0].0, score);
    }
}

#[test]
fn a_stronger_count_of_one_day_replaces_the_weaker_and_keeps_its_time() {
    let counted = |strength, on| Deposit {
        id: "today".to_owned(),
        ..deposit("file a.py", "sentry", strength, on, json!({"fingerprint": "x", "grows": true}))
    };
    let deposits = [counted(2.0, 0.0), counted(3.5, 0.5), counted(2.5, 0.6)];
    assert_eq!(field(&deposits).hotspots(day(0.0), 1, None, None)[0].positive_strength, 3.5);
    let refused = [&deposits[..], &[finding("x", "person", -1.5, 0.2)]].concat();
    assert_eq!(field(&refused).candidates(day(0.7), 1), []);
}

#[test]
fn an_error_that_returns_on_the_day_of_its_fix_counts_again() {
    let event = |strength, on| Deposit {
        id: "today".to_owned(),
        ..deposit("file a.py", "sentry", strength, on, json!({"fingerprint": "x", "grows": true}))
    };
    let fix = deposit("file a.py", "atta", -1.0, 0.5, json!({"fingerprint": "x", "category": "fixed"}));
    for (later, counts) in [(event(5.0, 0.4), false), (event(5.0, 0.6), true), (event(2.0, 0.6), true)] {
        let mut field = field(&[event(2.0, 0.0), fix.clone()]);
        assert_eq!(field.hotspots(day(0.7), 1, None, None)[0].score, 0.0);
        field.add(2, &[later]);
        assert_eq!(field.hotspots(day(0.7), 1, None, None)[0].score > 1.9, counts);
        assert_eq!(field.hotspots(day(0.7), 1, None, Some(day(0.55)))[0].score, 0.0);
    }
}
