//! `kill -9` loses no finished step, runs none again and leaves no process behind.

use std::process::Stdio;
use std::sync::atomic::Ordering;
use std::time::Duration;

use atta_testbed::{Gitea, Hosting, LineComment, Topic, Verdict};

use crate::support::forge::{assert_no_duplicates, commit, the_pull};
use crate::support::proxy::Proxy;
use crate::support::{Running, TASK, World, alive, assert_has, id, kill, until};

#[test]
fn a_killed_worker_takes_its_agent_with_it_and_only_that_step_runs_again() {
    let world = World::new("[colony]\nlease = '4s'").reviewed();
    world.script(
        "critic",
        r#"(perl -MPOSIX -e 'setsid; exec "sleep", 600' & echo $! > "$here/daemon"); hold critic; plain"#,
    );
    let (run, critic) = (world.start(), world.held("critic"));
    kill(&world.json(&["status"], 0)["workers"][0]["pid"]);
    until("the agent and its daemon are gone", || !alive(&critic) && !alive(&world.read("agent/daemon")));
    world.release("critic");
    let done = world.json(&["wait", id(&run)], 0);
    assert_eq!(world.calls(), "artist-1 critic-1 critic-1");
    assert_eq!(world.file_on(&done, "work.txt"), "round 1");
}

#[test]
fn a_killed_broker_costs_not_even_the_step_under_way() {
    let world = World::new("").alone();
    world.script("artist", "hold artist; plain");
    let run = world.start();
    world.held("artist");
    kill(&world.json(&["status"], 0)["broker"]["pid"]);
    world.release("artist");
    world.json(&["wait", id(&run)], 0);
    assert_eq!(world.calls(), "artist-1");
}

#[test]
fn a_step_that_outlasts_every_timer_runs_once_among_two_workers() {
    let world = World::new("[colony]\nlease = '4s'").alone();
    let serve = || Running(world.atta_command(&["serve"]).stderr(Stdio::null()).spawn().unwrap());
    let _workers = [serve(), serve()];
    until("both workers answer", || world.atta(&["status", "--json"]).out.matches("\"listen\"").count() == 2);
    world.script("artist", "hold artist; plain");
    let run = world.start();
    world.held("artist");
    // The lease is renewed once a second. Eight renewals outlast it, and the time that the broker waits for an ack.
    let first = world.stored("KV_atta_leases").unwrap();
    until("the lease has been renewed eight times", || world.stored("KV_atta_leases") >= Some(first + 8));
    world.release("artist");
    world.json(&["wait", id(&run)], 0);
    assert_eq!(world.calls(), "artist-1");
}

#[test]
fn down_saves_the_work_of_a_step_under_way() {
    let world = World::new("[limits]\nattempts = 1").alone();
    world.script("artist", "if [ ! -e half.txt ]; then touch half.txt; hold artist; fi; plain");
    let (run, artist) = (world.start(), world.held("artist"));
    let status = world.json(&["status"], 0);
    world.atta(&["down"]).exit(0);
    assert!(!alive(&artist));
    until("the colony is gone", || {
        !alive(&status["broker"]["pid"].to_string()) && !alive(&status["workers"][0]["pid"].to_string())
    });
    assert_eq!(world.changed_on(&world.json(&["wait", id(&run)], 0)), "half.txt work.txt");
}

/// The kills hit the runs at whatever step they are in.
#[test]
fn repeated_kills_of_worker_and_broker_leave_each_step_with_one_result() {
    let world = World::new("[checks]\ntest = 'true'\n[limits]\nworker_losses = 10\n[colony]\nlease = '4s'").reviewed();
    world.script("critic", r#"if [ "$ATTA_ROUND" -lt 3 ]; then finding "bug $ATTA_ROUND"; else plain; fi"#);
    let (mut runs, mut finished) = (Vec::new(), Vec::new());
    for round in 0..6_u64 {
        runs.push(world.start());
        let status = world.json(&["status"], 0);
        // This pause only spreads the kills over the steps.
        std::thread::sleep(Duration::from_millis(round * 137 % 400));
        for run in world.json(&["ls"], 0).as_array().unwrap() {
            for step in run["steps"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|step| step["role"].is_string() && step["verdict"].is_string())
            {
                let input = world.path(&format!(
                    "agent/input-{}-{}-{}.json",
                    id(run),
                    step["role"].as_str().unwrap(),
                    step["round"]
                ));
                finished.push((input.metadata().unwrap().modified().unwrap(), input));
            }
        }
        if round % 3 != 0 {
            kill(&status["broker"]["pid"]);
        }
        if round % 3 != 1 {
            status["workers"].as_array().unwrap().iter().for_each(|worker| kill(&worker["pid"]));
        }
    }
    let mut attempts = 0;
    for run in &runs {
        let done = world.json(&["wait", id(run)], 0);
        assert_eq!(world.file_on(&done, "work.txt"), "round 1\nround 2\nround 3");
        let played: Vec<_> = done["steps"].as_array().unwrap().iter().filter(|step| step["role"].is_string()).collect();
        assert_eq!(played.len(), 3 * 2);
        for step in played {
            assert_eq!(step["attempts"], step["failures"].as_array().unwrap().len() + 1, "{step}");
            attempts += step["attempts"].as_u64().unwrap() as usize;
        }
    }
    assert!(world.calls().split(' ').count() <= attempts, "an agent ran that no log accounts for");
    assert!(!finished.is_empty());
    for (started, input) in finished {
        assert_eq!(input.metadata().unwrap().modified().unwrap(), started, "{input:?} was finished, and ran again");
    }
}

#[test]
fn a_result_that_no_conductor_had_read_yet_is_not_lost() {
    let world = World::new("").alone();
    let serve =
        |groups| Running(world.atta_command(&["serve", "--groups", groups]).stderr(Stdio::null()).spawn().unwrap());
    let (engine, others) = (serve("engine"), serve("agents,edge"));
    until("both workers answer", || world.atta(&["status", "--json"]).out.matches("\"listen\"").count() == 2);
    world.script("artist", "hold artist; plain");
    let run = world.start();
    world.held("artist");
    drop(engine);
    let inputs = world.stored("ATTA_INPUTS").unwrap();
    world.release("artist");
    until("the report is stored", || world.stored("ATTA_INPUTS") > Some(inputs));
    drop(others);
    kill(&world.json(&["status"], 0)["broker"]["pid"]);
    world.json(&["wait", id(&run)], 0);
    assert_eq!(world.calls(), "artist-1");
}

#[test]
fn a_queue_whose_numbers_the_broker_has_lost_is_read_from_its_start() {
    let world = World::new("").alone();
    world.run(0);
    world.atta(&["down"]).exit(0);
    world.sh("rm ../atta/colonies/*/broker/data/jetstream/*/streams/ATTA_WORK/msgs/*");
    let run = world.start();
    world.once(&run, "it is done", |now| now["state"] == "done");
    // A newer server repairs its consumers by itself.
    if world.sh(r#""$ATTA_NATS_SERVER" --version"#).contains("v2.10.") {
        assert!(world.sh("cat ../atta/colonies/*/worker.log").contains("has lost its place"));
    }
}

#[test]
fn a_kill_before_and_after_each_write_leaves_one_of_each() {
    let Some(gitea) = Gitea::start() else { return };
    let world = World::on(&gitea, "").alone();
    let proxy = Proxy::to(&gitea.url(), &world, true);
    world.use_forge(&gitea, &proxy.url, "ci = 'none'\n[colony]\nlease = '1s'");
    let issue = gitea.file_issue("owner", "Add the work file", TASK);
    world.script("artist-1", r#"say ask '"question":"Which file?"'"#);
    let start = ["run", &gitea.issue_url(issue).replace(&gitea.url(), &proxy.url)];
    // The claim is written before there is a run, so the person starts again after each of its two kills.
    for _ in 0..2 {
        assert_has(world.atta(&start).err, "went away before it answered");
    }
    let run = world.json(&start, 3);
    let run = world.json(&["answer", id(&run), "work.txt"], 0);
    let on = Topic::Pull(the_pull(&gitea).number);
    gitea.review(
        "reviewer",
        on.number(),
        Verdict::Comment,
        "",
        &[LineComment { file: "work.txt", line: 1, body: "More." }],
    );
    world.once(&run, "it is revised", |now| now["commit"] != run["commit"]);
    let run = world.json(&["wait", id(&run)], 0);

    assert_eq!((the_pull(&gitea).head, the_pull(&gitea).draft), (commit(&run).to_owned(), false));
    let (comments, lines) = (gitea.comments(on), gitea.line_comments(on.number()));
    assert_eq!((comments.len(), lines.len(), gitea.comments(Topic::Issue(issue)).len()), (3, 2, 2), "{comments:?}");
    assert_no_duplicates(comments.into_iter().map(|said| said.body));
    assert!(proxy.kills.load(Ordering::SeqCst) >= 2 * 12);
}
