//! A colony that the oldest supported version stored goes on under this one, in place and from a backup.
//!
//! `make test-upgrade` builds that version, and names it in `ATTA_OLDEST`. The colony is then made afresh, and
//! `UPDATE_FIXTURES=1` stores it. Otherwise the stored colony is used, and this version stands in for an old worker.

use serde_json::{Value, json};

use crate::backup::assert_holds;
use crate::support::{World, alive, assert_has, id, kill, project, step, until};

/// The artist waits if its worker has `HOLD`, and its task says so.
const SLOW_ARTIST: &str =
    r#"artist-*"Take long"*) echo work >work.txt; [ -z "${HOLD:-}" ] || { echo holding >&2; sleep 600; } ;;"#;

fn world() -> World {
    let world = crate::backup::world();
    let config = crate::backup::CONFIG
        .replace("named.red.run = \"false\"", "")
        .replace("[agents.default]", "[colony]\nlease = '2s'\n[agents.default]\nslots = 1\nenv = ['HOLD']")
        .replace("artist-*)", &format!("{SLOW_ARTIST}\nartist-*)"));
    world.put("shop/atta.toml", config);
    world
}

/// Uses the old program to bring four runs to their states: done, waiting, in a step, and queued.
fn fill(world: &mut World, old: &str) -> Value {
    let new = std::mem::replace(&mut world.program, vec![old.to_owned()]);
    world.set("HOLD", 1);
    let start = |title: &str, flags: &[&str], code| {
        world.put("task.md", format!("# {title}\n\nAdd the work file.\n"));
        world.json(&[&["run", "../task.md"], flags].concat(), code)
    };
    let (done, waiting) = (start("Be quick", &[], 0), start("Ask first", &[], 3));
    let working = start("Take long", &["--detach"], 0);
    until("the artist works", || world.atta(&["logs", id(&working)]).out.contains("holding"));
    let queued = start("Be next", &["--detach"], 0);
    until("a step is queued", || world.json(&["status"], 0)["queues"].to_string().contains("agent-default"));
    let listed = world.json(&["ls"], 0);
    let of = |run: &Value| listed.as_array().unwrap().iter().find(|one| one["id"] == run["id"]).unwrap().clone();
    world.json(&["backup", "../oldest.backup"], 0);
    let runs = json!({"done": of(&done), "waiting": of(&waiting), "working": id(&working), "queued": id(&queued)});
    (world.program, world.env) = (new, Vec::new());
    runs
}

/// Leaves the colony in the world's home as a crash would, with `oldest.backup` beside it. Gives its runs.
fn stored_colony(world: &mut World) -> Value {
    let archive = project("tests/fixtures/oldest-colony.tar.gz").display().to_string();
    match std::env::var("ATTA_OLDEST") {
        Ok(old) => {
            let runs = fill(world, &old);
            world.put("runs.json", runs.to_string());
            world.sh("cd ../atta/colonies/*; ls workers; cat broker/pid").split_whitespace().for_each(kill);
            if std::env::var_os("UPDATE_FIXTURES").is_some() {
                world.sh(&format!(
                    "cd ..; mkdir -p colony/broker; cp -R atta/colonies/*/broker/data colony/broker/
                    tar --owner=0 --group=0 -czf '{archive}' colony oldest.backup runs.json"
                ));
            }
        }
        Err(_) => {
            // The name of a colony's folder ends with a hash of the repository's path.
            let sum = atta_wire::digest(world.repo.canonicalize().unwrap().join(".git").to_str().unwrap());
            world.sh(&format!(
                "cd ..; tar -xzf '{archive}'; mkdir -p atta/colonies; mv colony atta/colonies/shop-{sum:.10}"
            ));
        }
    }
    serde_json::from_str(&world.read("runs.json")).unwrap()
}

fn assert_goes_on(world: &World, runs: &Value) {
    let listed = world.json(&["ls"], 0);
    assert_eq!(listed.as_array().unwrap().len(), 4);
    for then in [&runs["done"], &runs["waiting"]] {
        assert_holds(listed.as_array().unwrap().iter().find(|now| now["id"] == then["id"]).unwrap(), then);
    }
    assert_has(world.atta(&["diff", id(&runs["done"])]).exit(0).out, "+work");
    let answered = world.json(&["answer", id(&runs["waiting"]), "Yes."], 0);
    let [working, queued] = ["working", "queued"].map(|run| world.json(&["wait", runs[run].as_str().unwrap()], 0));
    for run in [&answered, &working, &queued] {
        assert_eq!(world.file_on(run, "work.txt"), "work");
    }
    // Each of the five roles is paid once, so no finished step has run again.
    assert_eq!([&working, &queued].map(|run| run["usage"]["total"]["usd"].clone()), [2.5, 2.5]);
}

#[test]
fn the_oldest_versions_colony_goes_on_in_place_and_from_its_backup() {
    let (mut same, other) = (world(), world());
    let runs = stored_colony(&mut same);
    other.json(&["restore", same.path("oldest.backup").to_str().unwrap()], 0);
    assert_goes_on(&same, &runs);
    assert_goes_on(&other, &runs);
}

fn oldest_or(program: &[String]) -> Vec<String> {
    std::env::var("ATTA_OLDEST").map_or(program.to_vec(), |old| vec![old])
}

/// Starts a run whose artist has written a file, and waits.
fn start_a_draft(world: &World) -> Value {
    world.script("artist", "[ -e draft.txt ] || { echo draft >draft.txt; hold artist; }; plain");
    let run = world.start();
    world.held("artist");
    run
}

#[test]
fn a_new_program_stops_an_older_local_worker_and_takes_over_its_step() {
    let mut world = World::new("").alone();
    let new = world.program.clone();
    world.program = oldest_or(&new);
    let (run, old_worker) = (start_a_draft(&world), world.sh("cd ../atta/colonies/*/workers; truncate -s 0 *; ls"));
    world.program = new;
    // Another environment needs another worker, as another program does.
    world.set("GIT_AUTHOR_NAME", "Other");
    world.script("artist", "plain");
    world.run(0);
    assert!(!alive(&old_worker));
    assert_eq!(world.changed_on(&world.json(&["wait", id(&run)], 0)), "draft.txt work.txt");
}

#[test]
fn a_pause_for_an_upgrade_gets_a_step_back_with_its_changes_and_ends_with_the_next_engine() {
    let mut world = World::new("").alone();
    let _broker = world.own_broker();
    let new = world.program.clone();
    world.program = oldest_or(&new);
    let old_worker = world.serve(&[]);
    let run = start_a_draft(&world);
    world.program = new;
    assert_eq!(world.json(&["pause", "--for-upgrade", "0"], 0)["unanswered"], 0);
    assert_eq!((world.stops(), world.calls()), ("paused".into(), "artist-1".into()));
    drop(old_worker);

    let _new_worker = world.serve(&[]);
    let done = world.json(&["wait", id(&run)], 0);
    assert_eq!(world.changed_on(&done), "draft.txt work.txt");
    assert_has(&step(&done, "implement")["failures"], "stopped from outside");
}
