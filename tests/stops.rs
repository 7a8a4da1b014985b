//! The colony stops itself, notifies chat once, and continues when the cause is gone.

use std::collections::BTreeSet;
use std::pin::pin;
use std::time::Duration;

use atta_testbed::{Desk, Folder, Hosting, Inbox, MockForge, Sentry, Topic};
use futures_util::StreamExt;
use serde_json::{Value, json};

use crate::support::{World, assert_has, id, until};

const CHAT: &str = "[chat.webhook]\nurl_env = 'HOOK'\n";

fn told(config: &str) -> (World, Inbox) {
    let (mut world, inbox) = (World::new(&format!("{CHAT}{config}")), Inbox::start());
    world.set("HOOK", inbox.webhook_url());
    (world, inbox)
}

/// Gives the titles of the notices about stops.
fn notices(inbox: &Inbox) -> Vec<String> {
    let all = inbox.received().into_iter().map(|asked| asked.json());
    all.filter(|notice| notice["kind"].as_str().unwrap().starts_with("stop"))
        .map(|notice| notice["title"].as_str().unwrap().to_owned())
        .collect()
}

fn costs(world: &World, role: &str, usd: f64) {
    world.script(role, &format!(r#"plain >/dev/null; say done '"usage":{{"model":"m","usd":{usd}}}'"#));
}

#[test]
fn a_days_budget_stops_runs_on_all_replicas_is_announced_once_and_clears_by_itself() {
    let (world, inbox) = told("[limits]\nday_usd = 1");
    let world = world.reviewed();
    costs(&world, "artist", 1.0);
    let workers = [world.serve(&[]), world.serve(&[])];
    let runs = [world.run(4), world.run(4)];
    until("chat is told", || !notices(&inbox).is_empty());
    drop(workers);
    let _again = world.serve(&[]);
    assert_has(
        world.atta(&["status"]).out,
        "today's budget of $1.00 is used up\n  atta starts no run by itself. It clears at midnight",
    );
    world.configure(&format!("{CHAT}[limits]\nday_usd = 9"));
    runs.iter().for_each(|run| drop(world.done(run)));
    assert_eq!((notices(&inbox), world.stops()), (vec!["repository shop: day_usd".to_owned()], String::new()));
}

#[test]
fn a_step_a_ticket_and_a_day_of_unpriced_sessions_have_budgets() {
    let folder = Folder::start();
    let world = World::new(&format!(
        "[tracker]\nkind = 'files'\nproject = '{}'\n[limits]\nstep_usd = 0.75\nticket_usd = 1.5\nday_steps = 7",
        folder.path().display()
    ));
    costs(&world, "director", 1.0);
    world.script("curator", "say fail");
    let url = format!(
        "file://{}",
        folder.ticket_url(&folder.file_ticket("owner", "Work", "Do it.", true, None)).trim_start_matches("file://")
    );
    let first = world.json(&["run", &url], 1);
    world.json(&["cancel", id(&first)], 0);
    let second = world.json(&["run", &url], 4);
    assert_eq!(
        (&second["reason"], &second["message"]),
        (&json!("ticket_usd"), &json!("the ticket's runs have spent $2.00 of $1.50"))
    );
    assert_eq!([&first, &second].map(|run| world.input(run, "director-1")["budget_usd"].clone()), [0.75, 0.5]);

    world.script("curator", "plain");
    world.run(0);
    assert_eq!((&world.run(4)["reason"], world.stops()), (&json!("day_steps"), "day_steps".into()));
}

#[test]
fn a_full_disk_stops_a_run_before_it_spends_and_the_run_continues_once_there_is_room() {
    let world = World::new("[colony]\nmin_free_mb = 999999999999").alone();
    let idle = "atta/colonies/another/repos/another/checkouts/write-0/tree/file";
    world.put(idle, "This is atta's own.");
    let (_others, full) = (world.serve(&["--groups", "engine,edge"]), world.serve(&["--groups", "agents"]));
    let run = world.run(4);
    assert!(!world.path(idle).exists());
    assert_eq!((&run["reason"], world.calls(), world.stops()), (&json!("low_disk"), String::new(), "low_disk".into()));
    full.signal(rustix::process::Signal::TERM);
    world.configure("");
    let _roomy = world.serve(&["--groups", "agents"]);
    world.done(&run);
}

#[test]
fn pause_stops_new_steps_and_writes_across_a_restart() {
    let mut world = World::new("").alone();
    world.script("artist", "hold artist; plain");
    let before = (world.own_broker().0, world.serve(&[]));
    let run = world.start();
    world.held("artist");
    world.atta(&["pause", "--reason", "release day"]).exit(0);
    let other = world.start();
    world.release("artist");
    world.once(&run, "its role has finished", |now| now["steps"][0]["verdict"] == "done");
    drop(before);

    // A paused lane gives its order back, and the broker announces that. One order is a step, and one a write.
    let _broker = world.own_broker();
    let _worker = world.with_broker(async |nats| {
        let returned = nats.subscribe("$JS.EVENT.ADVISORY.CONSUMER.MSG_NAKED.ATTA_WORK.>").await.unwrap();
        nats.flush().await.unwrap();
        let (worker, mut lanes) = (world.serve(&[]), BTreeSet::new());
        let mut returned = pin!(returned.take_until(tokio::time::sleep(Duration::from_secs(120))));
        while lanes.len() < 2 {
            lanes.insert(returned.next().await.expect("each lane gives its order back").subject.to_string());
        }
        Some(worker)
    });
    assert_has(
        world.atta(&["status"]).out,
        "test@example.com has paused all new steps and outside writes: release day",
    );
    assert_eq!((world.git(&["branch", "--list", "atta/*"]), world.calls()), (String::new(), "artist-1".into()));
    world.atta(&["unpause"]).exit(0);
    [run, other].iter().for_each(|run| drop(world.json(&["wait", id(run)], 0)));
}

fn started(summary: &Value) -> usize {
    summary["runs"].as_array().unwrap().len()
}

#[test]
fn failures_in_a_row_block_the_ticket_loop_until_a_person_clears_the_stop() {
    let folder = Folder::start();
    let (world, inbox) = told(&format!(
        "[tracker]\nkind = 'files'\nflow = 'relay'\nproject = '{}'\n[limits]\nfailures = 2",
        folder.path().display()
    ));
    (0..3).for_each(|number| drop(folder.file_ticket("owner", &format!("Work {number}"), "Do it.", true, None)));
    world.script("director", "say fail");
    let summary = world.json(&["loop", "--once"], 1);
    assert_eq!(started(&summary), 2);
    assert_has(&summary["tickets"][0]["skipped"], "2 runs in a row have failed");
    until("chat is told", || notices(&inbox) == ["repository shop: failures"]);
    assert_eq!(world.json(&["unpause"], 0)["stops"], json!([]));
    assert_eq!(started(&world.json(&["loop", "--once"], 1)), 3);
}

#[test]
fn open_and_rejected_pull_requests_block_the_ticket_loop() {
    let github = MockForge::github();
    let world =
        World::on(&github, "ci = 'none'\n[tracker]\nflow = 'relay'\n[limits]\nopen_pull_requests = 1\nrejections = 1")
            .alone();
    let run = world.run(0);
    github.file_ticket("owner", "More", "Do it.", true, None);
    assert_eq!((started(&world.json(&["loop", "--once"], 4)), world.stops()), (0, "open_pull_requests".into()));
    github.close(Topic::Pull(github.pulls()[0].number));
    world.once(&run, "it is closed", |now| now["reason"] == "closed");
    assert_eq!((started(&world.json(&["loop", "--once"], 4)), world.stops()), (0, "rejections".into()));
    world.atta(&["unpause"]).exit(0);
    assert_eq!(started(&world.json(&["loop", "--once"], 0)), 1);
}

#[test]
fn a_flood_is_kept_but_not_acted_on_and_repeats_are_no_flood() {
    let folder = Folder::start();
    let world = World::new(&format!(
        "[tracker]\nkind = 'files'\nproject = '{}'\n[limits]\ndeposits_an_hour = 10",
        folder.path().display()
    ));
    world.put("shop/a.py", "");
    world.commit("Add a file");
    let deposit = |worker: &str, file: &str, count: u32| {
        let one =
            |id: u32| json!({"scope": "file", "location": file, "worker": worker, "strength": 5, "id": id.to_string()});
        world.put("some.json", json!((0..count).map(one).collect::<Vec<_>>()).to_string());
        world.atta(&["deposit", "../some.json"]).exit(0);
        world.json(&["field"], 0)
    };
    world.json(&["integrate", "--dry-run"], 0);
    (0..3).for_each(|_| drop(deposit("calm", "README.md", 8)));
    assert_eq!((deposit("wild", "a.py", 11).as_array().unwrap().len(), world.stops()), (2, "flood".into()));
    let choices = world.json(&["integrate", "--dry-run"], 0);
    let skipped = |file: &str| {
        choices.as_array().unwrap().iter().find(|choice| choice["location"] == file).unwrap()["skipped"].clone()
    };
    assert_has(skipped("a.py"), "over 10 deposits in an hour");
    assert_eq!(skipped("README.md"), Value::Null);
}

#[test]
fn an_observer_with_an_expired_key_or_no_worker_is_reported() {
    let sentry = Sentry::start();
    let (mut world, inbox) = told(&format!(
        "[observers.sentry]\nurl = '{}'\norganization = '{}'\nevery = '2s'",
        sentry.url(),
        Sentry::ORGANIZATION
    ));
    world.set("SENTRY_AUTH_TOKEN", Sentry::TOKEN);
    let (_others, field) = (world.serve(&["--groups", "engine,edge"]), world.serve(&["--groups", "field"]));
    until("it has made a pass", || !sentry.received().is_empty());
    field.signal(rustix::process::Signal::TERM);
    until("it is missed", || world.stops() == "missed_schedule");
    sentry.expire_key();
    let _field = world.serve(&["--groups", "field"]);
    until("chat is told of both", || {
        notices(&inbox) == ["observer sentry: missed_schedule", "observer sentry: failing"]
    });
    assert_has(&world.json(&["status"], 0)["observers"][0]["error"], "401");
}

#[test]
fn a_queued_step_gets_only_what_the_day_has_left_when_it_starts() {
    let mut world = World::new("");
    let (_broker, _) = world.own_broker();
    costs(&world, "director", 1.0);
    let _others = world.serve(&["--groups", "engine,edge"]);
    let runs = [(); 3].map(|()| world.start());
    world.configure("[limits]\nday_usd = 0.5\n[colony]\nmin_free_mb = 1000000000");
    until("the limit is live", || world.atta(&["status"]).out.contains("$0.50"));
    let _full = world.serve(&["--groups", "agents"]);
    world.configure("[limits]\nday_usd = 0.5");
    // The next step must not start before the first one's cost is counted.
    world.script("director", &format!("hold first\n{}", world.read("agent/director.sh")));
    let agents = world.serve(&["--groups", "agents", "--slots", "1"]);
    world.held("first");
    agents.signal(rustix::process::Signal::TERM);
    until("it drains", || world.worker(&agents)["draining"] == true);
    world.release("first");
    until("the day is spent", || world.stops().contains("day_usd"));
    let _agents = world.serve(&["--groups", "agents"]);
    for run in &runs {
        assert_eq!(world.json(&["wait", id(run)], 4)["reason"], "day_usd");
    }
    assert_eq!(world.calls(), "director-1");
    assert_has(world.sh("cat ../agent/input-*"), r#""budget_usd":0.5"#);
}
