//! A mistake, a deleted item or a failing service affects only what depends on it, and is reported.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use atta_bus::Bus;
use atta_client::{RepoClient, Start};
use atta_flow::model::Sender;
use atta_testbed::{Answer, Desk, Folder, Hosting, Inbox, MockForge, Sentry, Topic};
use atta_wire::{Started, Task};
use futures_util::StreamExt;
use serde_json::{Value, json};

use crate::support::forge::the_pull;
use crate::support::serve::{get, send};
use crate::support::{World, assert_has, until};

const BODY: &str = "## Acceptance criteria\n- [ ] work.txt exists\n";

fn folder_tracker(folder: &Folder) -> String {
    format!("[tracker]\nkind = 'files'\nproject = '{}'\nflow = 'relay'\npoll = '200ms'\n", folder.path().display())
}

/// Starts a proxy for `server`, and returns its URL. `filter` may change each request, or answer it with a status.
fn intercept(server: &str, filter: impl Fn(&mut [u8]) -> Option<u16> + Send + Sync + 'static) -> String {
    let (scheme, server) = server.split_once("://").map(|(scheme, rest)| (scheme, rest.to_owned())).unwrap();
    let (listener, filter) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(filter));
    let url = format!("{scheme}://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let Ok(mut upstream) = TcpStream::connect(&server) else { return };
            let (mut from, mut to) = (upstream.try_clone().unwrap(), client.try_clone().unwrap());
            std::thread::spawn(move || (std::io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
            let (filter, mut chunk) = (filter.clone(), vec![0; 1 << 16]);
            std::thread::spawn(move || {
                while let Ok(count @ 1..) = client.read(&mut chunk) {
                    if let Some(status) = filter(&mut chunk[..count]) {
                        let _ = write!(
                            client,
                            "HTTP/1.1 {status} No\r\nconnection: close\r\ncontent-length: 2\r\n\r\n{{}}"
                        );
                        break;
                    }
                    let _ = upstream.write_all(&chunk[..count]);
                }
                upstream.shutdown(Shutdown::Both)
            });
        }
    });
    url
}

fn position(bytes: &[u8], part: &str) -> Option<usize> {
    bytes.windows(part.len()).position(|window| window == part.as_bytes())
}

#[test]
fn a_mistake_in_the_settings_raises_a_stop_and_does_not_hide_a_lowered_budget() {
    let observer = "[observers.lint]\nfile = 'lint.sarif'\nevery = '1s'";
    let world = World::new(observer);
    world.put("shop/lint.sarif", r#"{"version": "2.1.0", "runs": []}"#);
    let _worker = world.serve(&[]);
    let status = || world.json(&["status"], 0);
    until("the observer is listed", || status()["observers"][0]["name"] == "lint");

    world.configure(&format!("{observer}\n[limits]\nday_usd = 1\nreview_runds = 2"));
    until("the mistake raises a stop", || world.stops().contains("config"));
    let broken = status();
    let stop = broken["stops"].as_array().unwrap().iter().find(|stop| stop["reason"] == "config").unwrap();
    assert_eq!((&broken["day_usd"], &stop["holds"]), (&json!(1.0), &json!(true)));
    assert_has(&stop["message"], "review_runds");
    assert_has(world.read("serve.log"), "review_runds");
    let passed_at = &broken["observers"][0]["passed_at"];
    until("the observer makes another pass", || status()["observers"][0]["passed_at"] != *passed_at);

    world.configure(&format!("{observer}\n[limits]\nday_usd = 200"));
    until("the stop clears", || !world.stops().contains("config"));
    assert_eq!(status()["day_usd"], 200.0);
}

#[test]
fn a_deleted_ticket_cancels_its_run() {
    let folder = Folder::start();
    let (world, ticket) = (World::new(&folder_tracker(&folder)), folder.file_ticket("owner", "One", BODY, true, None));
    world.script("director", "hold design");
    let run = world
        .json(&["run", &format!("file://{}", folder.path().join(format!("{ticket}.md")).display()), "--detach"], 0);
    world.held("design");
    std::fs::remove_file(folder.path().join(format!("{ticket}.md"))).unwrap();
    let run = world.once(&run, "it has halted", |now| now["state"] != "running");
    assert_eq!((&run["state"], &run["reason"]), (&json!("cancelled"), &json!("ticket_closed")));
    assert_eq!(world.calls(), "director-1");
}

#[test]
fn a_pull_request_is_followed_while_its_tracker_fails_and_counts_as_closed_once_deleted() {
    let (github, folder, deleted) = (MockForge::github(), Folder::start(), Arc::new(AtomicBool::new(false)));
    let (world, is_deleted) = (World::on(&github, "").alone(), deleted.clone());
    let url = intercept(&github.url(), move |request| {
        (is_deleted.load(Ordering::SeqCst) && position(request, "/pulls/").is_some()).then_some(404)
    });
    world.use_forge(&github, &url, &folder_tracker(&folder));
    let ticket = folder.file_ticket("owner", "One", BODY, true, None);
    let run = world.offered(
        &world
            .json(&["run", &format!("file://{}", folder.path().join(format!("{ticket}.md")).display()), "--detach"], 0),
    );

    assert_has(&run["ticket_url"], &ticket);

    // A tracker that has gone as a whole must not be taken for a deleted ticket.
    std::fs::rename(folder.path(), folder.path().with_extension("away")).unwrap();
    deleted.store(true, Ordering::SeqCst);
    github.close(Topic::Pull(the_pull(&github).number));
    let run = world.once(&run, "the pull request has ended", |now| now["pr_outcome"] == "rejected");
    std::fs::rename(folder.path().with_extension("away"), folder.path()).unwrap();
    assert_ne!(run["reason"], "ticket_closed");
}

#[test]
fn each_chat_gets_a_notice_once_whatever_the_others_do() {
    let (slack, hook) = (Inbox::start(), Inbox::start());
    let mut world = World::new("[chat]\nslack.webhook_env = 'SLACK'\nwebhook.url_env = 'HOOK'");
    world.set("SLACK", slack.webhook_url());
    world.set("HOOK", hook.webhook_url());
    world.script("director", r#"say ask '"question":"Which?"'"#);
    hook.answer_next(Answer::text(503, "busy"));
    assert_has(world.atta(&["run", "../task.md"]).exit(3).err, "chat_down");
    assert_eq!((slack.received().len(), hook.received().len()), (1, 2));

    hook.answer_next(Answer::text(503, "busy"));
    world.json(&["pause"], 0);
    until("the webhook gets the stop on the second try", || hook.received().len() == 4);
    assert_eq!(slack.received().len(), 2);
    assert_eq!(hook.received()[3].json()["kind"], "stop");
}

#[test]
fn a_ticket_that_cannot_be_read_holds_up_no_other() {
    let github = MockForge::github();
    let [hidden, failing] = ["Hidden", "Failing"].map(|title| github.file_ticket("owner", title, BODY, false, None));
    for (title, parent) in [("Unknown", Some(&failing)), ("Orphan", Some(&hidden)), ("Plain", None)] {
        github.file_ticket("owner", title, BODY, true, parent.map(String::as_str));
    }
    let url = intercept(&github.url(), move |request| {
        let reads = |ticket: &str| position(request, &format!("/issues/{ticket} HTTP")).is_some();
        reads(&hidden).then_some(403).or(reads(&failing).then_some(422))
    });
    let world = World::on(&github, "");
    world.use_forge(&github, &url, "");
    let list = world.json(&["loop", "--dry-run"], 0);
    let tickets = list["tickets"].as_array().unwrap().iter();
    let startable: Vec<_> = tickets.map(|ticket| json!([ticket["title"], ticket["skipped"].is_null()])).collect();
    assert_eq!(json!(startable), json!([["Unknown", false], ["Orphan", true], ["Plain", true]]), "{list}");
    assert_has(&list["tickets"][0]["skipped"], "could not be read");
}

#[test]
fn a_triage_pass_does_not_read_settled_runs_again() {
    let folder = Folder::start();
    let mut world = World::new(&folder_tracker(&folder));
    world.set("ATTA_LOG", "warn,atta_colony::edge=debug");
    world.script("integrator", r#"say done '"output":{"class":"A"}'"#);
    let deposit = json!({"scope": "file", "location": "README.md", "worker": "w", "strength": 4, "metadata": {"fingerprint": "f"}});
    world.put("deposit.json", deposit.to_string());
    world.atta(&["deposit", "../deposit.json"]).exit(0);
    assert_eq!(world.json(&["integrate"], 0)[0]["class"], "A");
    assert_eq!(world.json(&["integrate"], 0), json!([]));
    world.atta(&["down"]).exit(0);
    assert_eq!(world.json(&["integrate"], 0), json!([]));
    let passes = world.sh("grep -ho 'read [0-9]* of [0-9]*' ../atta/colonies/*/worker.log");
    // On a slow machine, a scheduled pass may come between these.
    assert!(passes.contains("read 1 of 1") && passes.ends_with(&"read 0 of 1\n".repeat(4)), "{passes}");
}

#[test]
fn a_poll_reads_only_some_failed_runs_and_still_notices_a_closed_ticket() {
    const RUNS: usize = 14;
    let github = MockForge::github();
    let world = World::on(&github, "[tracker]\nflow = 'relay'\n[limits]\nfailures = 100");
    world.script("director", "say fail");
    let tickets: Vec<_> = (0..RUNS).map(|_| github.file_ticket("owner", "One", BODY, true, None)).collect();
    let summary = world.json(&["loop", "--once", "--parallel", "4"], 1);
    let failed = summary["runs"].as_array().unwrap().iter().filter(|run| run["state"] == "failed");
    assert_eq!(failed.count(), RUNS, "{summary}");

    let address = world.json(&["status"], 0)["workers"][0]["listen"].as_str().unwrap().to_owned();
    let polls = || {
        let metrics = get(&address, "/metrics").1;
        let line = metrics.lines().find(|line| line.starts_with("atta_forge_polls_total"));
        line.map_or(0, |line| line.rsplit(' ').next().unwrap().parse::<usize>().unwrap())
    };
    let reads = || github.exchanges().iter().filter(|(asked, _)| asked.path.contains("/comments")).count();
    let settled = polls() + 1;
    until("a poll has seen all halts", || polls() > settled);
    let (first_poll, first_reads) = (polls(), reads());
    until("ten more polls are done", || polls() >= first_poll + 10);
    let (read, polled) = (reads() - first_reads, polls() + 1 - first_poll);
    assert!(read > 0 && read <= 10 * polled, "{read} reads in {polled} polls");

    github.close_ticket(&tickets[0], false);
    world.once(&summary["runs"][0], "the oldest run is cancelled", |now| now["reason"] == "ticket_closed");
}

#[tokio::test]
async fn a_refused_start_is_an_error_unless_the_id_is_really_taken() {
    let mut world = World::new("");
    let (_broker, url) = world.own_broker();
    let _worker = world.serve(&["--groups", "engine,edge"]);
    let bus = Bus::connect(&atta_bus::Address { url, replicas: 1, ..Default::default() }).await.unwrap();
    let [repo, pool, track, requester] = ["shop", "default", "stable", "test"].map(str::to_owned);
    let client = RepoClient { via: atta_wire::Via::Cli, bus, repo: repo.into(), pool, track, requester };
    let task = Task { title: "One".to_owned(), ..Task::default() };
    let (started, _) = client.draft("first".to_owned(), task, "relay", "").await.unwrap();

    // An engine of another version may lack a flow that the edge accepted.
    let refused = client.start(Sender::Operator, Started { flow: "unknown".to_owned(), ..started.clone() }).await;
    assert_has(refused.err().expect("the start is refused"), "unknown");
    assert!(matches!(client.start(Sender::Operator, started.clone()).await.unwrap(), Start::New(_)));
    assert!(matches!(client.start(Sender::Operator, started).await.unwrap(), Start::IdTaken(_)));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_inbox_that_waits_for_the_broker_delays_no_other_page() {
    let mut world = World::new("");
    let ((_broker, url), slow) = (world.own_broker(), Arc::new(AtomicBool::new(false)));
    drop(world.serve(&["--groups", "engine"]));
    // The next read of the limits is sent to this test instead of the broker's API.
    let is_slow = slow.clone();
    let proxy = intercept(&url, move |sent| {
        let key = position(sent, "limits.shop").filter(|_| is_slow.swap(false, Ordering::SeqCst))?;
        let api = sent[..key].windows(7).rposition(|window| window == b"$JS.API")?;
        sent[api..api + 7].copy_from_slice(b"delayed");
        None
    });
    let mut command = world.atta_command(&["serve", "--groups", "edge"]);
    command.env("ATTA_NATS_URL", proxy);
    let worker = world.serve_with(command);
    until("the limits are published", || !world.json(&["status"], 0)["day_usd"].is_null());
    let address = world.worker(&worker)["listen"].as_str().unwrap().to_owned();
    let token = format!("Authorization: Bearer {}", world.json(&["console"], 0)["token"].as_str().unwrap());
    let read = move |path: &str| {
        let (_, body) = send(&address, &format!("GET /api/v1{path}"), &[&token, &format!("Host: {address}")], "");
        serde_json::from_str::<Value>(&body).unwrap()
    };
    let nats = async_nats::connect(url).await.unwrap();
    let mut delayed = nats.subscribe("delayed.>").await.unwrap();
    nats.flush().await.unwrap();

    slow.store(true, Ordering::SeqCst);
    let read_inbox = read.clone();
    let inbox = std::thread::spawn(move || read_inbox("/inbox"));
    let request = tokio::time::timeout(Duration::from_secs(60), delayed.next()).await.unwrap().unwrap();
    assert_eq!((&read("/runs")["total"], inbox.is_finished()), (&json!(0), false));
    let subject = request.subject.replacen("delayed", "$JS.API", 1);
    nats.publish_with_reply(subject, request.reply.unwrap(), request.payload).await.unwrap();
    nats.flush().await.unwrap();
    assert_eq!(inbox.join().unwrap()["total_runs"], 0);
}

#[test]
fn the_commands_loop_and_observe_are_restarted_when_they_are_stuck() {
    let (github, sentry, hangs) = (MockForge::github(), Sentry::start(), Arc::new(AtomicBool::new(false)));
    let [forge_url, sentry_url] = [github.url(), sentry.url()].map(|server| {
        let hangs = hangs.clone();
        intercept(&server, move |_| {
            if hangs.swap(false, Ordering::SeqCst) {
                loop {
                    std::thread::park();
                }
            }
            None
        })
    });
    let mut world = World::on(&github, "");
    world.set("SENTRY_AUTH_TOKEN", Sentry::TOKEN);
    let observer =
        format!("url = '{sentry_url}'\norganization = '{}'\nprojects = '{}'", Sentry::ORGANIZATION, Sentry::PROJECT);
    world.use_forge(&github, &forge_url, &format!("[colony]\nstuck = '2s'\n[observers.sentry]\n{observer}"));
    world.json(&["loop", "--once"], 0);
    for command in [["loop", "--once"], ["observe", "sentry"]] {
        hangs.store(true, Ordering::SeqCst);
        assert_has(world.atta(&command).exit(0).err, "it is stuck");
    }
}
