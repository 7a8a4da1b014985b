//! Where reports land in a real field, and what a later report takes back.

use std::io::Cursor;

use atta_field::{Field, Layout};
use jiff::SignedDuration;
use serde_json::json;

use super::*;

struct Repo {
    layout: Layout,
    field: Field,
    now: Timestamp,
}

impl Repo {
    fn of(files: &[&str]) -> Self {
        let layout = Layout::new(files.iter().map(|file| (*file).to_owned()).collect(), "/home/me/shop");
        let mut field = Field::default();
        field.set_tree(layout.tree(""));
        Self { layout, field, now: time(NOW) }
    }

    /// Reads a report that lies at `path`, and returns the files that have a score.
    fn ingest(&mut self, path: &str, report: impl ToString) -> Vec<String> {
        self.ingest_in(&self.layout.folder_around(path), false, report)
    }

    fn ingest_in(&mut self, folder: &str, is_folder_guessed: bool, report: impl ToString) -> Vec<String> {
        self.now += SignedDuration::from_secs(1);
        let (strengths, layout) = (Strengths::default(), &self.layout);
        let secrets = &Secrets::NONE;
        let context = Context { layout, folder, is_folder_guessed, ..Context::new(self.now, &strengths, secrets) };
        let report = Report::new(Cursor::new(report.to_string().into_bytes())).unwrap();
        let deposits = atta_connectors::signals::read(&report, None, &context).unwrap().1;
        self.field.add(1, &Vec::from_iter(deposits.map(Result::unwrap)));
        let hot = self.field.hotspots(self.now, 99, Some("file"), None).into_iter().filter(|it| it.score > 0.0);
        let mut files = Vec::from_iter(hot.map(|it| it.location));
        files.sort();
        files
    }
}

const NONE: [&str; 0] = [];
const API: &str = "packages/api/src/index.js";
const WEB: &str = "packages/web/src/index.js";
const ROOT: &str = "src/index.js";

fn sarif(tool: &str, files: &[&str], more: Value) -> Value {
    let result = |uri| json!({"ruleId": "R", "message": {"text": "Oh"}, "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}}}]});
    let mut run = json!({"tool": {"driver": {"name": tool}}, "results": Vec::from_iter(files.iter().map(result))});
    run.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    json!({"runs": [run]})
}

fn lcov(path: &str, ran: u32) -> String {
    let lines: String = (1..=20).map(|line| format!("DA:{line},{}\n", u8::from(line <= ran))).collect();
    format!("SF:{path}\n{lines}end_of_record\n")
}

#[test]
fn a_report_replaces_only_those_of_its_tool_id_and_folder_and_only_if_it_succeeded() {
    let mut repo = Repo::of(&[API, WEB, ROOT]);
    let ended = |succeeded: bool| json!({"invocations": [{"executionSuccessful": succeeded}]});
    assert_eq!(repo.ingest("/tmp/a.sarif", sarif("lint", &[ROOT], json!({}))), [ROOT]);
    for (path, other) in [
        ("a.sarif", sarif("other", &[], json!({}))),
        ("a.sarif", sarif("lint", &[], json!({"automationDetails": {"id": "nightly/"}}))),
        ("packages/web/out/a.sarif", sarif("lint", &[], json!({}))),
        (
            "a.sarif",
            sarif("lint", &[], json!({"invocations": [{"workingDirectory": {"uri": "file:///ci/7/packages/api/"}}]})),
        ),
        ("a.sarif", sarif("lint", &[], ended(false))),
    ] {
        assert_eq!(repo.ingest(path, &other), [ROOT], "{path} {other}");
    }
    let mut clean = sarif("lint", &[], ended(true));
    clean["runs"][0]["results"] = Value::Null;
    assert_eq!(repo.ingest("reports/today/a.sarif", clean), NONE);
}

#[test]
fn a_suppression_that_is_removed_refuses_no_more() {
    let (mut repo, plain) = (Repo::of(&[ROOT]), sarif("lint", &[ROOT], json!({})));
    let mut suppressed = plain.clone();
    suppressed["runs"][0]["results"][0]["suppressions"] = json!([{"kind": "inSource"}]);
    assert_eq!([&plain, &suppressed, &plain].map(|report| repo.ingest("a.sarif", report).len()), [1, 0, 1]);
}

#[test]
fn paths_relative_to_a_package_land_in_that_package() {
    let in_folder =
        |uri: &str| sarif("lint", &[ROOT], json!({"invocations": [{"workingDirectory": {"uri": uri}}]})).to_string();
    for (path, report, expected) in [
        ("packages/web/coverage/lcov.info", lcov(ROOT, 2), WEB),
        ("packages/web/coverage/lcov.info", lcov(r"src\index.js", 2), WEB),
        ("packages/web/coverage/lcov.info", lcov(WEB, 2), WEB),
        ("packages/web/coverage/lcov.info", lcov("../api/src/index.js", 2), API),
        ("coverage/lcov.info", lcov(ROOT, 2), ROOT),
        ("packages/web/a.sarif", sarif("lint", &[ROOT], json!({})).to_string(), WEB),
        ("/tmp/a.sarif", in_folder("file:///home/me/shop/packages/web/"), WEB),
        ("/tmp/a.sarif", in_folder("file:///builds/7/packages/api"), API),
        ("/tmp/a.sarif", in_folder("file:///builds/packages"), ROOT),
        ("packages/web/a.sarif", in_folder("file:///home/me/shop"), ROOT),
    ] {
        assert_eq!(Repo::of(&[API, WEB, ROOT]).ingest(path, &report), [expected], "{path} {report}");
    }
    let mut repo = Repo::of(&["packages/web/package.json", ROOT]);
    assert_eq!(repo.ingest("/tmp/a.sarif", in_folder("file:///builds/7/packages/web/")), [WEB]);
}

#[test]
fn a_coverage_report_speaks_for_the_files_that_it_lists() {
    let mut repo = Repo::of(&[API, WEB]);
    repo.ingest("lcov.info", lcov(&format!("/ci/1/{API}"), 2));
    assert_eq!(repo.ingest("lcov.info", lcov(WEB, 2)), [API, WEB]);
    assert_eq!(repo.ingest("lcov.info", lcov(&format!("/ci/2/{API}"), 19)), [WEB]);
}

#[test]
fn jacoco_and_go_name_files_by_their_packages() {
    let classes = ["billing", "shop"].map(|module| format!("{module}/src/main/java/com/acme/Cart.java"));
    let lines: String =
        (1..=12).map(|nr| format!("<line nr='{nr}' mi='3' ci='{}' mb='0' cb='0'/>", u8::from(nr < 3))).collect();
    let jacoco = format!(
        "<?xml version='1.0'?><!DOCTYPE report PUBLIC '-//JACOCO//DTD Report 1.1//EN' 'report.dtd'>\n<report name='shop'>\
         <group name='g'><package name='com/acme'><class name='com/acme/Cart'><method name='m' line='1'/></class>\n\
         <sourcefile name='Cart.java'>{lines}</sourcefile></package></group></report>"
    );
    assert_eq!(field(&deposits(&jacoco, Format::Jacoco)[0], "detail"), "2 of 12 lines are run. Not run: 3-12");
    let mut repo = Repo::of(&[&classes[0], &classes[1], "main.go", "api/main.go"]);
    assert_eq!(repo.ingest("shop/target/site/jacoco/jacoco.xml", &jacoco), classes[1..]);

    let go = "mode: set\nexample.com/x/main.go:3.13,5.2 1 1\nexample.com/x/main.go:7.13,18.2 6 0\n";
    assert_eq!(field(&deposits(go, Format::Go)[0], "detail"), "3 of 15 lines are run. Not run: 7-18");
    assert_eq!(repo.ingest("api/cover.out", go), ["api/main.go", &classes[1]]);
    assert!(refusal("mode: set\n\nmain.go:3.13,5").starts_with("line 3: it is not a block"));
    assert!(refusal("mode: set\na.go:1.1,2000000000.1 1 0").contains("more than 20000000 lines"));
}

fn crash(frames: &[Value]) -> Value {
    let frames = Vec::from_iter(frames.iter().rev());
    json!({"event_id": "1", "exception": {"values": [{"type": "Error", "stacktrace": {"frames": frames}}]}})
}

fn java(class: &str) -> Value {
    json!({"module": class, "filename": format!("{}.java", class.rsplit('.').next().unwrap()), "function": "run"})
}

fn at(path: &str, in_app: bool) -> Value {
    json!({"abs_path": path, "function": "run", "in_app": in_app})
}

const OURS: [&str; 8] = [
    "src/main/java/com/acme/util/Strings.java",
    "src/main/java/com/acme/Cart.java",
    "internal/http/server.go",
    "vendor/lib/retry.go",
    "events.js",
    "manage.py",
    "src/shop/json/decoder.py",
    "src/shop/cart.py",
];

#[test]
fn an_error_lands_on_the_innermost_frame_that_is_the_repositorys() {
    let deep = (0..400).map(|number| java(&format!("org.library.Layer{number}")));
    let deep =
        Vec::from_iter(deep.chain(["org.other.util.Strings", "com.acme.Cart", "com.acme.util.Strings"].map(java)));
    for (frames, expected) in [
        (deep, OURS[1]),
        (vec![at("/srv/src/shop/cart.py", false), at("/srv/manage.py", true)], OURS[7]),
        (vec![at("/venv/site-packages/shop/cart.py", false), at("/srv/manage.py", true)], OURS[7]),
        (vec![at("/build/vendor/lib/retry.go", false), at("/build/internal/http/server.go", true)], OURS[2]),
    ] {
        assert_eq!(Repo::of(&OURS).ingest("-", crash(&frames)), [expected]);
    }
}

#[test]
fn an_error_without_such_a_frame_blames_no_namesake_and_is_no_candidate() {
    for frame in [
        java("org.other.util.Strings"),
        at("/opt/hostedtoolcache/go/1.22/x64/src/net/http/server.go", false),
        at("events.js", false),
        at(r"C:\Python311\Lib\json\decoder.py", false),
        at("/app/node_modules/bus/events.js", true),
    ] {
        let mut repo = Repo::of(&OURS);
        for day in ["2026-03-18", "2026-03-19", "2026-03-20"] {
            let mut event = crash(std::slice::from_ref(&frame));
            event["timestamp"] = json!(format!("{day}T00:00:00Z"));
            let files = repo.ingest("-", event);
            assert!(files.len() == 1 && !OURS.contains(&&*files[0]), "{files:?}");
        }
        assert!(repo.field.hotspots(repo.now, 1, None, None)[0].score > 5.0);
        assert_eq!(repo.field.candidates(repo.now, 9), []);
    }
}

#[test]
fn a_report_withdraws_nothing_where_its_tool_failed() {
    let notice = |list: &str, level: &str, text: &str, uri: Option<&str>| {
        let places = Vec::from_iter(uri.map(|uri| json!({"physicalLocation": {"artifactLocation": {"uri": uri}}})));
        let notices = json!([{"level": level, "message": {"text": text}, "locations": places}]);
        sarif("ruff", &[], json!({"invocations": [{"executionSuccessful": true, list: notices}]}))
    };
    let result = |rule: &str, uri| {
        let mut report = sarif("ruff", &[uri], json!({}));
        report["runs"][0]["results"][0]["ruleId"] = rule.into();
        report
    };
    let (running, settings) = ("toolExecutionNotifications", "toolConfigurationNotifications");
    for (report, expected) in [
        (notice(running, "error", "Invalid pattern", None), &[API, WEB][..]),
        (notice(settings, "error", "Invalid rule", Some("rules.yml")), &[API, WEB]),
        (result("io-error", "/home/me/shop/pakages"), &[API, WEB]),
        (notice(running, "error", "Could not extract", Some(API)), &[API]),
        (notice(running, "warning", &format!("Syntax error at line {WEB}:2:\n `(`"), None), &[WEB]),
        (result("invalid-syntax", &format!("file:///home/me/shop/{API}")), &[API]),
        (notice(running, "warning", "A newer version, 1.2, is out.", None), &[]),
        (notice(running, "note", "Extracted", Some(API)), &[]),
    ] {
        let mut repo = Repo::of(&[API, WEB]);
        repo.ingest("a.sarif", sarif("ruff", &[API, WEB], json!({})));
        repo.ingest("a.sarif", &report);
        let stays =
            |file: &&str| repo.field.situation(repo.now, "file", file).findings.iter().any(|it| it.strength < 0.5);
        assert_eq!(Vec::from_iter([API, WEB].into_iter().filter(stays)), expected, "{report}");
        assert_eq!(repo.ingest("a.sarif", sarif("ruff", &[], json!({}))), NONE);
    }
}

#[test]
fn where_a_report_is_ingested_neither_loses_a_finding_nor_keeps_one() {
    let whole = |file: &str| format!("file:///ci/7/{file}");
    let eslint =
        |read: &str, found: &[&str]| sarif("ESLint", found, json!({"artifacts": [{"location": {"uri": whole(read)}}]}));
    let mut repo = Repo::of(&[API, WEB, "packages/api/package.json", "packages/web/package.json"]);
    repo.ingest_in("", true, eslint(WEB, &[&whole(WEB)]));
    assert_eq!(repo.ingest_in("", true, eslint(API, &[&whole(API)])), [API, WEB]);
    assert_eq!(repo.ingest_in("packages/api", true, eslint(WEB, &[])), [API]);
    assert_eq!(repo.ingest("packages/api/a.sarif", eslint(API, &[])), NONE);

    repo.ingest_in("packages/web", true, sarif("lint", &[&whole(WEB)], json!({})));
    repo.ingest("packages/api/a.sarif", sarif("lint", &[ROOT], json!({})));
    assert_eq!(repo.ingest_in("packages/api/src", true, sarif("lint", &[], json!({}))), [API, WEB]);
    assert_eq!(repo.ingest_in("", true, sarif("lint", &[], json!({}))), [API]);
}

#[test]
fn a_wrapped_error_lands_on_its_cause_unless_the_handler_itself_failed() {
    let raised = |path: &str, line: &str| json!({"type": "Error", "stacktrace": {"frames": [{"abs_path": path, "in_app": true, "context_line": line}]}});
    let (cause, library) = (raised("/srv/src/shop/cart.py", "return o['price']"), "/venv/site-packages/x/y.py");
    for (chain, expected) in [
        (vec![cause.clone(), raised("/srv/manage.py", "raise Failed() from e")], OURS[7]),
        (vec![cause.clone(), raised("/srv/events.js", "new Error('no', {cause})")], OURS[7]),
        (vec![cause.clone(), raised(library, "raise me from None"), raised("/srv/manage.py", "")], OURS[7]),
        (vec![raised(library, "connect()"), raised("/srv/manage.py", "raise Failed() from e")], OURS[5]),
        (vec![cause, raised("/srv/manage.py", "log(e.mesage)")], OURS[5]),
    ] {
        let event = json!({"event_id": "1", "exception": {"values": chain}});
        assert_eq!(Repo::of(&OURS).ingest("-", &event), [expected], "{event}");
    }
}

#[test]
fn another_programs_error_and_an_ambiguous_one_are_no_candidates() {
    for (paths, expected) in [
        (["/opt/other/jobs/utils.py", "/opt/other/jobs/cron.py"], None),
        (["/x/app/src/index.js", "node:timers"], None),
        (["/opt/shop/utils.py", "/opt/shop/main.py"], Some("utils.py")),
        (["/opt/shop/utils.py", "/opt/bin/start.py"], Some("utils.py")),
        (["/srv/app/utils.py", "/srv/app/generated.py"], Some("utils.py")),
        (["/home/me/shop/utils.py", "/home/me/shop/scratch.py"], Some("utils.py")),
    ] {
        let mut repo = Repo::of(&["utils.py", "main.py", API, WEB]);
        for day in ["2026-03-18", "2026-03-19", "2026-03-20"] {
            let mut event = crash(&paths.map(|path| at(path, true)));
            event["timestamp"] = json!(format!("{day}T00:00:00Z"));
            assert_eq!(repo.ingest("-", event) == ["utils.py"], expected.is_some(), "{paths:?}");
        }
        assert_eq!(repo.field.candidates(repo.now, 9).first().map(|it| &*it.hotspot.location), expected, "{paths:?}");
    }
}

#[test]
fn the_last_of_a_files_events_decides_whether_a_fix_covers_them() {
    let event =
        |hour: &str| json!({"event_id": hour, "message": "Oh", "timestamp": format!("2026-03-19T{hour}:00:00Z")});
    let [one] = &of_json(&json!([event("02"), event("09"), event("01")]), Format::Sentry)[..] else { panic!() };
    assert_eq!((one.at, field(one, "first_seen")), (time("2026-03-19T09:00:00Z"), "2026-03-19T01:00:00Z"));
}
