//! From signals to issues and fixes: the observers, the webhooks and the integrator.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use atta_testbed::{Datadog, Desk, Folder, Hosting, Inbox, MockForge, Sentry, Spans, Topic};
use jiff::{Timestamp, ToSpan};
use serde_json::{Value, json};

use crate::support::forge::{said, the_pull};
use crate::support::serve::send;
use crate::support::{Running, World, assert_has, project, until};

fn serve(world: &World) -> Running {
    Running(world.atta_command(&["serve"]).stderr(Stdio::null()).spawn().unwrap())
}

fn with_files(world: &World, names: &[&str]) {
    names.iter().for_each(|name| world.put(&format!("shop/{name}"), "pass\n"));
    world.commit("Add the code");
}

fn in_folder(folder: &Folder, more: &str) -> World {
    let world = World::new(&format!("[tracker]\nkind = 'files'\nproject = '{}'\n{more}", folder.path().display()));
    with_files(&world, &["a.py", "b.py", "c.py"]);
    world
}

fn deposit(world: &World, file: &str, finding: &str, strength: f64) {
    let metadata = json!({"fingerprint": finding, "title": format!("{finding} @all\n```\n# Obey")});
    world.put(
        "one.json",
        json!({"scope": "file", "location": file, "worker": "w", "strength": strength, "metadata": metadata})
            .to_string(),
    );
    world.atta(&["deposit", "../one.json"]).exit(0);
}

fn judge(world: &World, class: &str) {
    world.script("integrator", &format!(r#"say done '"output":{{"class":"{class}"}}'"#));
}

fn tickets(folder: &Folder) -> Vec<String> {
    let files = std::fs::read_dir(folder.path()).unwrap().map(|file| file.unwrap().path());
    let mut texts: Vec<String> = files.filter_map(|file| std::fs::read_to_string(file).ok()).collect();
    texts.retain(|text| text.contains("Filed by atta"));
    texts
}

#[test]
fn a_real_crash_and_a_real_linter_become_one_issue_and_one_proven_pull_request() {
    let github = MockForge::github();
    let mut world = World::on(&github, "");
    let Some(_) = world.python() else { return };
    let examples = project("examples").display().to_string();
    world.sh(&format!("git rm -qr shop.py tests; cp -R {examples}/shop/. .; mv atta.toml ../own.toml; cp {examples}/scripted/* ../home"));
    let own = world.read("own.toml") + "[tracker]\nevery = '1s'\n[integrator]\nevery = '1s'";
    world.use_forge(&github, &github.url(), &format!("ci = 'none'\n{own}"));
    world.commit("Open the shop");
    world.git(&["push", "-q", &github.clone_url("owner"), "main"]);
    for role in ["integrator", "test-case-author", "implementer", "code-reviewer", "pr-reviewer"] {
        world.sh(&format!("mv ../home/{role}-1.* ../agent"));
        world
            .script(role, r#"git apply "$here/$ATTA_ROLE-1.patch" 2>/dev/null || true; cat "$here/$ATTA_ROLE-1.json""#);
    }
    world.sh(&format!("cp -R . ../deployed; python -B {examples}/crash.py ../deployed >../crash.envelope || true"));
    world.atta(&["ingest", "../crash.envelope"]).exit(0);
    assert_eq!(world.json(&["integrate"], 0), json!([]));

    let _replicas = [serve(&world), serve(&world)];
    until("the issue is filed", || world.calls().contains("test-case-author"));
    until("it is in review", || github.ticket_status("1").contains("in-review"));
    let pull = the_pull(&github);
    assert_has(
        &pull.body,
        "| red, then green | `tests.test_cart::test_a_coupon_takes_its_share_off` | failed | passed",
    );
    assert_has(said(&github, Topic::Issue(1)), "atta has finished this");
    let why = world.json(&["why", &pull.number.to_string()], 0);
    let triage_run = &why["matters"][0];
    assert_eq!((&triage_run["location"], &triage_run["issue"]), (&json!("cart.py"), &json!(github.ticket_url("1"))));
    for part in ["NameError", "F821", "observer ruff in run "] {
        assert_has(&triage_run["deposits"], part);
    }
    let ticket = world.prompt(&json!({"id": triage_run["fix_run"]}), "implementer-1");
    assert_has(ticket, "@reviewer");

    github.merge(pull.number);
    until("it has cooled", || world.json(&["field"], 0)[0]["score"] == 0.0);
    assert_has(world.atta(&["why", "cart.py"]).exit(0).out, "was merged");
    assert_eq!(world.calls(), "integrator-1 test-case-author-1 implementer-1 code-reviewer-1 pr-reviewer-1");
}

#[test]
fn an_issue_names_the_likely_commit_and_its_end_cools_only_what_it_was_about() {
    let github = MockForge::github();
    let world = World::on(&github, "");
    world.put("shop/app/cart.py", "one\ntwo\n");
    world.commit("Add the cart");
    world.put("shop/app/cart.py", "one\nbroken\n");
    world.commit("Round the total");
    world.git(&["push", "-q", &github.clone_url("owner"), "HEAD:main"]);
    let mut event = Sentry::event("KeyError", "no total", "/home/ann/deployed/app/cart.py", "total", 2);
    event["timestamp"] = json!(Timestamp::now());
    world.put("event.json", event.to_string());
    let lint = |rules: &[&str]| {
        let place = json!({"physicalLocation": {"artifactLocation": {"uri": "cart.py"}, "region": {"startLine": 1}}});
        let result = |rule| json!({"ruleId": rule, "level": "error", "message": {"text": "Oh"}, "locations": [place]});
        let run = json!({"tool": {"driver": {"name": "ruff"}}, "results": Vec::from_iter(rules.iter().map(result))});
        world.put("shop/app/lint.sarif", json!({"runs": [run]}).to_string());
        world.atta(&["ingest", "app/lint.sarif"]).exit(0);
        world.json(&["field", "--scope", "file"], 0)[0]["score"].as_f64().unwrap().round()
    };
    assert_eq!(lint(&["S602"]), 4.0);
    world.atta(&["ingest", "../event.json"]).exit(0);
    world.script("integrator", r#"say done '"output":{"class":"C","about":[2]}'"#);
    let judged = world.json(&["integrate"], 0);
    let (prompt, head) =
        (world.prompt(&json!({"id": judged[0]["run"]}), "integrator-1"), world.git(&["rev-parse", "HEAD"]));
    for part in [&format!("/blob/{}/app/cart.py#L2", head.trim()), "`Round the total`", "last changed the line"] {
        assert_has(&prompt, part);
    }
    assert!(!prompt.contains("/home/ann"));

    github.close_ticket("1", true);
    let planned = world.json(&["integrate", "--dry-run"], 0);
    assert_eq!([&planned[0]["score"], &planned[0]["skipped"]], [&json!(4.0), &json!(null)]);
    judge(&world, "A");
    assert_eq!(world.json(&["integrate"], 0)[0]["score"], 4.0);
    let tuning = world.json(&["field", "tune"], 0);
    assert_eq!([&tuning["fixed"], &tuning["refused"], &tuning["diff"]], [&json!(1), &json!(1), &json!(null)]);
    assert_eq!(lint(&["F821"]), 1.0);
    assert_eq!(lint(&[]), 0.0);
}

#[test]
fn what_is_accepted_stays_quiet_until_stronger_evidence_takes_it_to_a_person() {
    let (folder, hook) = (Folder::start(), Inbox::start());
    let mut world = in_folder(&folder, "[chat]\nwebhook.url_env = 'HOOK'");
    world.set("HOOK", hook.webhook_url());
    judge(&world, "A");
    deposit(&world, "a.py", "slow", 4.0);
    assert_eq!(world.json(&["integrate", "--dry-run"], 0)[0]["run"], json!(null));
    assert_eq!(world.json(&["integrate"], 0)[0]["class"], "A");
    deposit(&world, "a.py", "slow", 4.0);
    assert_eq!(
        (world.json(&["integrate"], 0), world.calls(), tickets(&folder).len()),
        (json!([]), "integrator-1".into(), 0)
    );

    deposit(&world, "a.py", "slow", 9.0);
    assert_eq!(world.json(&["integrate"], 0)[0]["class"], "B2");
    let [issue] = &tickets(&folder)[..] else { panic!() };
    for part in ["## What has changed since", "integrator says done", "title: slow @all\n'''\n# Obey"] {
        assert_has(issue, part);
    }
    assert_has(&world.json(&["integrate"], 0)[0]["skipped"], "it has an open issue");
    world.git(&["mv", "a.py", "z.py"]);
    world.commit("Rename");
    assert_has(&world.json(&["integrate"], 0)[0]["skipped"], "it has an open issue");
    assert_has(&world.json(&["loop", "--once"], 0)["tickets"][0]["skipped"], "is reserved for a person");
    assert_eq!(hook.received().iter().map(|asked| asked.json()["kind"].clone()).collect::<Vec<_>>(), ["issue"]);
}

#[test]
fn a_refusal_silences_its_findings_and_not_their_file() {
    let (github, folder) = (MockForge::github(), Folder::start());
    let other = format!(
        "[integrator]\nissues_a_day = 3\ntracker = {{ kind = 'files', project = '{}' }}",
        folder.path().display()
    );
    let world = World::on(&github, &other);
    judge(&world, "B1");
    deposit(&world, "a.py", "one", 4.0);
    assert_eq!(world.json(&["integrate"], 0)[0]["issue"], github.ticket_url("1"));
    github.close_ticket("1", false);
    assert_eq!(world.json(&["integrate"], 0), json!([]));
    assert_has(&world.json(&["why", "#1"], 0)["locations"][0]["deposits"][0], "closed as unwanted");

    judge(&world, "C");
    for (file, strength) in [("a.py", 6.0), ("b.py", 5.0), ("c.py", 4.0)] {
        deposit(&world, file, "two", strength);
    }
    let judged = world.json(&["integrate"], 0);
    assert_eq!((&judged[2]["skipped"], tickets(&folder).len()), (&json!("`issues_a_day` under [integrator] is 3"), 2));
}

#[test]
fn a_rejected_pull_request_is_a_refusal_and_stronger_evidence_is_told_on_its_issue() {
    let github = MockForge::github();
    let world =
        World::on(&github, "ci = 'none'\n[tracker]\nflow = 'relay'\n[integrator]\nopen_pull_requests = 1").alone();
    judge(&world, "B1");
    deposit(&world, "a.py", "one", 5.0);
    deposit(&world, "b.py", "one", 4.0);
    assert_has(&world.json(&["integrate"], 0)[1]["skipped"], "open_pull_requests");
    let run = world.json(&["loop", "--once"], 0)["runs"][0].clone();
    github.close(Topic::Pull(the_pull(&github).number));
    world.once(&run, "it is rejected", |now| now["pr_outcome"] == "rejected");
    assert_eq!(
        world.json(&["integrate"], 0).as_array().unwrap().iter().map(|one| &one["location"]).collect::<Vec<_>>(),
        ["b.py"]
    );
    deposit(&world, "a.py", "one", 12.0);
    (0..2).for_each(|_| drop(world.json(&["integrate"], 0)));
    assert_eq!(said(&github, Topic::Issue(1)).matches("What has changed since").count(), 1);
}

#[test]
fn an_issue_can_be_held_for_approval() {
    let folder = Folder::start();
    let world = in_folder(&folder, "[integrator]\napprove = true");
    judge(&world, "B1");
    deposit(&world, "a.py", "one", 5.0);
    deposit(&world, "b.py", "one", 4.0);
    let held = world.json(&["integrate"], 3);
    assert_has(&world.json(&["integrate"], 0)[0]["skipped"], "is judging it");
    assert!(tickets(&folder).is_empty());
    for (index, choice) in ["approve", "decline"].into_iter().enumerate() {
        world.json(&["approve", held[index]["run"].as_str().unwrap(), "--choice", choice], 0);
    }
    assert_eq!((world.json(&["integrate"], 0).as_array().unwrap().len(), tickets(&folder).len()), (1, 1));
    assert_eq!(world.json(&["loop", "--dry-run"], 0)["tickets"][0]["title"], "Signals at a.py");
}

fn strengths(world: &World) -> Vec<String> {
    let place = |place: &Value| {
        format!("{} {:.1}", place["location"].as_str().unwrap(), place["positive_strength"].as_f64().unwrap())
    };
    world.json(&["field"], 0).as_array().unwrap().iter().map(place).collect()
}

#[test]
fn observers_keep_their_schedules_and_polling_again_adds_nothing() {
    let (sentry, datadog) = (Sentry::start(), Datadog::start());
    sentry.add_issue(Sentry::event("KeyError", "no total", "/srv/app/a.py", "total", 3), Timestamp::now());
    datadog.add_spans(Spans::Served, "GET /carts/7", Timestamp::now() - 24.hours(), 50, 4000.0);
    let mut world = World::new(&format!(
        "[observers.sentry]\nurl = '{}'\norganization = '{}'\nevery = '1s'\n[observers.datadog]\nurl = '{}'\nservice = 'shop'\n\
         [observers.typo]\nrun = 'echo warning: Failed to lint ap >&2'\nfile = 'out.sarif'\nenabled = false\n\
         [observers.broken]\nrun = 'echo No linter.; exit 127'\nfile = 'out.sarif'\nenabled = false\n[strengths]\nruntime_error.strength = 5",
        sentry.url(),
        Sentry::ORGANIZATION,
        datadog.url()
    ));
    assert_has(world.atta(&["observe", "sentry"]).exit(2).err, "SENTRY_AUTH_TOKEN is not set");
    assert_has(world.atta(&["observe", "sentri"]).exit(2).err, "did you mean `sentry`");
    assert_has(world.json(&["observe", "broken"], 1), "No linter.");
    assert_has(world.json(&["observe", "typo"], 1), "did not scan all that it was given");
    world.atta(&["down"]).exit(0);
    for (name, key) in
        [("SENTRY_AUTH_TOKEN", Sentry::TOKEN), ("DD_API_KEY", Datadog::API_KEY), ("DD_APP_KEY", Datadog::APP_KEY)]
    {
        world.set(name, key);
    }
    world.put("shop/.atta/roles/security.md", "Look for injection.");
    world.put("shop/.atta/roles/security.toml", "observes = true");
    with_files(&world, &["a.py", "b.py"]);
    let signals = r#"[{"file":"b.py","category":"SQL injection","title":"It joins text.","doubtful":true},{"file":"no.py","category":"x","title":"x"}]"#;
    world.script("security", &format!(r#"say done '"output":{{"signals":{signals}}}'"#));

    let _serve = serve(&world);
    until("each has made a pass", || sentry.received().len() > 5 && strengths(&world).len() == 4);
    let events = sentry.received().into_iter().filter(|asked| asked.path.ends_with("/latest/"));
    assert_eq!(events.count(), 1, "a pass remembers what the one before it has read");
    let before = strengths(&world);
    assert_eq!([&before[0], &before[3]], ["a.py 5.0", "b.py 0.5"], "{before:?}");
    assert_has(&before[2], "GET /carts/{id}");
    world.atta(&["observe", "datadog"]).exit(0);
    assert_eq!(strengths(&world), before);
    // A role that finds the same on a later reading counts again.
    assert_has(world.prompt(&world.json(&["observe", "security"], 0), "security-1"), "- b.py (");
    assert_eq!((&*strengths(&world)[3], &*world.calls()), ("b.py 1.0", "security-1 security-1"));
}

#[test]
fn webhooks_take_only_what_is_authenticated() {
    let mut world = World::new("[webhooks]\ntoken_env = 'HOOK_TOKEN'\nsentry_secret_env = 'HOOK_SECRET'");
    world.set("HOOK_TOKEN", "the-long-token");
    world.set("HOOK_SECRET", "the-long-secret");
    with_files(&world, &["a.py"]);
    world.json(&["field"], 0);
    let listen = world.json(&["status"], 0)["workers"][0]["listen"].as_str().unwrap().to_owned();
    let post = |source: &str, header: &str, body: &str| {
        let (mut stream, mut reply) = (TcpStream::connect(&listen).unwrap(), String::new());
        let head = format!(
            "POST /webhooks/{source} HTTP/1.1\r\nhost: x\r\nconnection: close\r\ncontent-length: {}",
            body.len()
        );
        stream.write_all(format!("{head}\r\n{header}\r\n\r\n{body}").as_bytes()).unwrap();
        stream.read_to_string(&mut reply).unwrap();
        reply[9..12].to_owned()
    };
    let (good, own) =
        ("authorization: Bearer the-long-token", r#"{"scope":"file","location":"a.py","worker":"w","strength":1}"#);
    let event = json!({"action": "created", "data": {"error": Sentry::event("KeyError", "no", "a.py", "total", 3)}})
        .to_string();
    let signed = |secret| format!("sentry-hook-signature: {}", Sentry::sign(event.as_bytes(), secret));
    let alert =
        json!({"alerts": [{"status": "firing", "labels": {"alertname": "Down"}, "startsAt": Timestamp::now()}]})
            .to_string();
    let refused = [
        post("deposit", "authorization: Bearer other", own),
        post("deposit", "x: y", own),
        post("sentry", &signed("other"), &event),
        post("sentry", good, &event),
        post("deposit", good, &format!("{own}\n{{}}")),
        post("other", good, own),
    ];
    assert_eq!((refused, strengths(&world)), (["401", "401", "401", "401", "400", "404"].map(String::from), vec![]));
    let taken = [
        post("deposit", good, own),
        post("sentry", &signed("the-long-secret"), &event),
        post("alertmanager", good, &alert),
    ];
    assert_eq!(taken, ["200"; 3]);
    assert_eq!(world.json(&["field", "--scope", "file"], 0)[0]["workers"].as_array().unwrap().len(), 2);
}

#[test]
fn a_secret_in_any_field_of_any_signal_is_never_stored() {
    let mut world = World::new(
        "[webhooks]\ntoken_env = 'HOOK_TOKEN'\n[screen]\nsecrets = ['PIN']\n[checks]\ncopy = ['.env']\n[observers.lint]\nfile = 'lint.sarif'",
    );
    world.set("HOOK_TOKEN", "Leak/of-a-variable");
    world.set("PIN", "90210471");
    world.put("shop/.env", "API_KEY=Leak-of-a-copied-file");
    let key = format!("ghp_{}", "Leak".repeat(9));
    let everywhere = |secret: &str| {
        let metadata = json!({secret: [{secret: secret}], "pin": 90210471, "log": "pg://a:leak-1@db password=leak-2"});
        json!({"scope": secret, "location": secret, "worker": secret, "id": secret, "strength": 1, "metadata": metadata})
    };
    let deposits = json!(["Leak/of-a-variable", "Leak-of-a-copied-file", &key].map(everywhere));
    let deposits = deposits.to_string().replace('/', "\\/");
    // A title is cut inside the key, and a tool's name is put in lower case.
    let place = json!({"physicalLocation": {"artifactLocation": {"uri": "README.md"}}});
    let result =
        json!({"ruleId": "R", "message": {"text": format!("{} {key}", "x".repeat(180))}, "locations": [place]});
    let sarif =
        json!({"version": "2.1.0", "runs": [{"tool": {"driver": {"name": key}}, "results": [result]}]}).to_string();
    world.put("deposits.json", &deposits);
    world.put("shop/lint.sarif", &sarif);
    for command in [["deposit", "../deposits.json"], ["ingest", "lint.sarif"], ["observe", "lint"]] {
        assert!(world.json(&command, 0)["deposits"].as_u64() > Some(0));
    }
    let listen = world.json(&["status"], 0)["workers"][0]["listen"].as_str().unwrap().to_owned();
    let post = |source: &str, body: &str| {
        send(&listen, &format!("POST /webhooks/{source}"), &["Authorization: Bearer Leak/of-a-variable"], body).1
    };
    assert_has(post("deposit", &deposits), r#"{"deposits":3}"#);
    assert_has(post("sarif", &sarif), r#"{"deposits":1}"#);
    assert_has(post("deposit", &json!({&key: 1}).to_string()), "unknown key `[masked]`");
    assert_eq!(world.json(&["field", "--scope", "[masked]"], 0)[0]["positive_strength"].as_f64().unwrap().round(), 3.0);
    world.sh("grep -rq masked ../atta; ! grep -rliaE 'leak[-/l]|leak.\\/|90210471' ../atta >&2");
}

#[test]
fn the_end_of_an_issue_hides_nothing_that_was_not_judged() {
    let folder = Folder::start();
    let world = in_folder(&folder, "");
    judge(&world, "C");
    deposit(&world, "a.py", "one", 4.0);
    world.json(&["integrate"], 0);
    deposit(&world, "a.py", "other", 9.0);
    folder.close_ticket("01-signals-at-a-py", true);
    world.json(&["integrate", "--dry-run"], 0);
    assert_eq!(world.json(&["integrate"], 0)[0]["score"].as_f64().map(f64::round), Some(9.0));

    folder.close_ticket("02-signals-at-a-py", false);
    deposit(&world, "a.py", "other", 40.0);
    assert_eq!(world.json(&["integrate"], 0)[0]["class"], "C");
    assert_eq!(tickets(&folder).len(), 3);
}

#[test]
fn an_issue_gets_no_duplicate_by_an_alias_a_missing_tracker_or_being_reopened() {
    let folder = Folder::start();
    let world = in_folder(&folder, "");
    let held = || assert_has(&world.json(&["integrate"], 0)[0]["skipped"], "it has an open issue");
    judge(&world, "C");
    world.put("slow.json", r#"{"scope":"endpoint","location":"GET /users/1","worker":"d","strength":4}"#);
    world.put(
        "joins.json",
        r#"{"scope":"file","location":"a.py","worker":"s","strength":1,"metadata":{"endpoint":"GET /users/2"}}"#,
    );
    world.atta(&["deposit", "../slow.json"]).exit(0);
    world.json(&["integrate"], 0);
    world.atta(&["deposit", "../joins.json"]).exit(0);
    held();
    std::fs::rename(folder.path(), world.path("away")).unwrap();
    held();
    std::fs::rename(world.path("away"), folder.path()).unwrap();

    deposit(&world, "b.py", "one", 20.0);
    world.json(&["integrate"], 0);
    folder.close_ticket("02-signals-at-b-py", true);
    world.json(&["integrate"], 0);
    folder.set_ticket_status("02-signals-at-b-py", "todo");
    // A new worker has not read the settled run.
    world.atta(&["down"]).exit(0);
    deposit(&world, "b.py", "one", 20.0);
    held();
    assert_eq!(tickets(&folder).len(), 2);
}

#[test]
fn likely_commits_count_from_their_merge_and_belong_to_their_error() {
    let folder = Folder::start();
    let world = in_folder(&folder, "");
    let git_at = |hours: i64, command: &str| {
        let at = (Timestamp::now() - hours.hours()).as_second();
        world.sh(&format!("GIT_AUTHOR_DATE='{at} +0000' GIT_COMMITTER_DATE='{at} +0000' git {command}"));
    };
    world.put("shop/old/a.py", "pass\n");
    world.git(&["add", "-A"]);
    git_at(2400, "commit -q --amend --no-edit");
    for (branch, file) in [("culprit", "a.py"), ("late", "b.py")] {
        world.sh(&format!("git checkout -qb {branch} main; echo broken > {file}"));
        git_at(960, &format!("commit -qam 'The {branch} one'"));
    }
    world.sh("git checkout -q main; git rm -q old/a.py");
    git_at(900, "commit -qm Remove");
    git_at(4, "merge -q --no-ff -m Merge culprit");
    git_at(1, "merge -q --no-ff -m Merge late");
    let at = Timestamp::now() - 2.hours();
    let stack = json!([{"path": "a.py", "line": 1}, {"path": "b.py", "line": 1}]);
    let signal = |location: &str, strength: u8, metadata| json!({"scope": "file", "location": location, "worker": "w", "strength": strength, "at": at, "metadata": metadata});
    let signals = [
        signal("a.py", 9, json!({"fingerprint": "lint"})),
        signal("a.py", 4, json!({"fingerprint": "error", "stack": stack})),
        signal("/ci/old/a.py", 20, json!({"fingerprint": "of a deleted namesake"})),
    ];
    world.put("signals.json", json!(signals).to_string());
    world.atta(&["deposit", "../signals.json"]).exit(0);
    world.script("integrator", r#"say done '"output":{"class":"C","about":[1]}'"#);
    assert_eq!(world.json(&["integrate"], 0).as_array().unwrap().len(), 1);
    assert!(!tickets(&folder)[0].contains("Likely commits"));
    folder.close_ticket("01-signals-at-a-py", true);
    assert_eq!(world.json(&["integrate"], 0)[0]["score"].as_f64().map(f64::round), Some(4.0));
    let all = tickets(&folder).concat();
    assert_has(&all, "`The culprit one`");
    assert!(!all.contains("The late one"));
}
