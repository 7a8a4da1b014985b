//! A backup restores a whole colony, also from an earlier format. Old data is deleted unless it exists nowhere else.

use atta_wire::LOG_FORMAT;
use serde_json::{Value, json};

use crate::support::{World, assert_has, id, project, until};

/// This needs only `sh`, so that a stored run can continue wherever it is opened.
pub const CONFIG: &str = r#"
[checks]
named.red.run = "false"
test = '''echo "<testsuite name='shop'><testcase name='opens'/></testsuite>" >report.xml'''
junit = "report.xml"

[agents.default]
command = ["sh", "-c", """
brief=$(cat)
case $ATTA_ROLE-$brief in
artist-*"Ask first"*) echo work >work.txt; seq -s, $((5000 + ATTA_ROUND)) >numbers.txt ;;
artist-*) echo work >work.txt ;;
critic-*"In their words"*) ;;
critic-*"Ask first"*)
    # The second round is stored as an increment.
    test $ATTA_ROUND = 1 && echo '{"verdict":"reject","summary":"One more."}' || echo '{"verdict":"ask","question":"May I?"}'
    exit ;;
esac
echo '{"verdict":"done","summary":"Done.","usage":{"model":"m","input":1,"output":2,"usd":0.5}}'
"""]
"#;

fn fixture(format: u32, ending: &str) -> String {
    project(&format!("tests/fixtures/format-{format}.{ending}")).display().to_string()
}

/// Gives a world whose commit id is the same on every machine.
pub fn world() -> World {
    let world = World::new("");
    world.sh("GIT_COMMITTER_DATE='1700000000 +0000' git commit -q --amend --no-edit --date='1700000000 +0000'");
    world.put("shop/atta.toml", CONFIG);
    world
}

fn fill(world: &World) {
    world.put("shop/atta.toml", format!("roles.artist.candidates = 2{CONFIG}"));
    let first = world.json(&["approve", id(&world.run(3))], 0);
    // This changes nothing, so it is stored as an answer.
    world.json(&["revise", id(&first), "-m", "Why this file?"], 0);
    world.put("home/licence", "a licence");
    let setup =
        "setup = 'test ! -e work.txt || cat ~/licence'\nsetup_files = ['~/licence']\nsetup_paths = ['work.txt']";
    world.put("shop/atta.toml", CONFIG.replace("[checks]", &format!("[checks]\n{setup}")));
    let waiting = world.run(3);
    assert_eq!(waiting["reason"], "setup_secrets");
    world.json(&["approve", id(&waiting)], 0);
    world.put("shop/atta.toml", CONFIG);
    world.put("task.md", "# Ask first\n\n- [ ] 作業ファイルがある\n");
    world.atta(&["steer", id(&world.run(3)), "Keep the numbers."]).exit(0);
    // These deposits are enough to cause a snapshot.
    let one = |id: u32| json!({"scope": "file", "location": "README.md", "worker": "w", "strength": 0.001, "half_life_days": 3650, "id": id.to_string()});
    world.put("many.json", json!((0..5000).map(one).collect::<Vec<_>>()).to_string());
    world.atta(&["deposit", "../many.json"]).exit(0);
    world.json(&["canary", "start", "--config", "atta.toml", "--percent", "1"], 0);
    world.atta(&["pause"]).exit(0);
}

/// Gives what a person can see of the colony.
fn state(world: &World) -> Value {
    let runs = world.json(&["ls"], 0);
    let logs: Vec<Value> = runs.as_array().unwrap().iter().map(|run| world.json(&["logs", id(run)], 0)).collect();
    let field = world.json(&["field", "--at", "2040-01-01T00:00:00Z"], 0);
    let strength = format!("{:.6}", field[0]["positive_strength"].as_f64().unwrap());
    json!({"runs": runs, "logs": logs, "field": strength, "canary": world.json(&["canary", "status"], 0)["decisions"], "stops": world.stops()})
}

fn continues(world: &World, format: u32) {
    world.atta(&["unpause"]).exit(0);
    let done = world.json(&["answer", id(&world.json(&["ls"], 0)[0]), "Yes."], 0);
    assert_eq!(world.file_on(&done, "work.txt"), "work");
    assert!(format < 5 || world.file_on(&done, "numbers.txt").ends_with(",5001,5002"));
}

/// Checks that `now` has all that `then` has. Later releases may add fields.
#[track_caller]
pub fn assert_holds(now: &Value, then: &Value) {
    match then {
        Value::Object(fields) => fields.iter().for_each(|(key, value)| assert_holds(&now[key], value)),
        Value::Array(items) if now.as_array().is_some_and(|own| own.len() == items.len()) => {
            (0..items.len()).for_each(|index| assert_holds(&now[index], &items[index]))
        }
        _ => assert_eq!(now, then),
    }
}

#[test]
fn a_backup_brings_a_colony_back_on_another_machine_and_a_waiting_run_continues() {
    let (old, new) = (world(), world());
    let worker = old.serve(&[]);
    fill(&old);
    let listen = old.worker(&worker)["listen"].clone();
    until("the field has a snapshot", || {
        crate::support::serve::get(listen.as_str().unwrap(), "/metrics").1.contains("atta_field_snapshot_deposits{")
    });
    let (before, file) = (state(&old), old.path("colony.backup").display().to_string());
    assert_eq!(old.json(&["backup", &file], 0)["runs"], 3);
    if std::env::var_os("UPDATE_FIXTURES").is_some() {
        std::fs::copy(&file, fixture(LOG_FORMAT, "backup")).unwrap();
        let lasting = json!({"runs": before["runs"], "field": before["field"], "canary": before["canary"], "stops": before["stops"]});
        std::fs::write(fixture(LOG_FORMAT, "json"), format!("{lasting}\n")).unwrap();
    }
    assert_has(old.atta(&["restore", &file]).exit(2).err, "--force");

    let whole = std::fs::read(&file).unwrap();
    for (bytes, cause) in
        [(&whole[..whole.len() - 99], "damaged or cut short"), (b"atta backup 2\n", "a newer atta"), (b"", "no backup")]
    {
        new.put("bad", bytes);
        assert_has(new.atta(&["restore", "../bad"]).exit(2).err, cause);
    }
    new.run(3);
    new.json(&["restore", &file, "--force"], 0);
    assert_eq!(state(&new), before);
    continues(&new, LOG_FORMAT);
}

#[test]
fn what_each_format_stored_opens_whole() {
    for format in 1..=LOG_FORMAT {
        let world = world();
        world.json(&["restore", &fixture(format, "backup")], 0);
        assert_holds(
            &state(&world),
            &serde_json::from_slice(&std::fs::read(fixture(format, "json")).unwrap()).unwrap(),
        );
        world.put("shop/atta.toml", format!("colony.keep_transcripts = '1ms'{CONFIG}"));
        world.json(&["gc"], 0);
        world.put("shop/atta.toml", CONFIG);
        assert_has(world.atta(&["diff", id(&world.json(&["ls"], 0)[1])]).exit(0).out, "+work");
        continues(&world, format);
        if format >= 2 {
            let next = world.json(&["run", "../task.md"], 0);
            assert_has(&next["notes"], "check `red` may prove nothing");
        }
    }
}

#[test]
fn a_step_that_was_under_way_at_the_backup_runs_again() {
    let world = World::new("").alone();
    world.script("artist", "hold artist; plain");
    let run = world.start();
    world.held("artist");
    world.json(&["backup", "../colony.backup"], 0);
    world.json(&["restore", "../colony.backup", "--force"], 0);
    world.release("artist");
    world.json(&["wait", id(&run)], 0);
    assert_eq!(world.calls(), "artist-1 artist-1");
}

#[test]
fn a_restore_that_breaks_off_leaves_a_local_colony_whole_and_closes_another_until_it_is_repeated() {
    let (mut world, whole) = (world(), fixture(1, "backup"));
    // The checksum is right, so the restore begins. It fails at the last stream, which is cut short.
    let bytes = std::fs::read(&whole).unwrap();
    let cut = &bytes[..bytes.len() - 200];
    let sum = atta_wire::digest(cut);
    let sum = (0..64).step_by(2).map(|at| u8::from_str_radix(&sum[at..at + 2], 16).unwrap());
    world.put("cut.backup", [cut.to_vec(), sum.collect()].concat());

    let run = world.run(3);
    world.atta(&["restore", "../cut.backup", "--force"]).exit(1);
    assert_eq!(world.json(&["ls"], 0)[0]["id"], id(&run));
    assert_eq!(world.sh("find ../atta -name restoring"), "");
    world.atta(&["down"]).exit(0);
    // A file system that cannot exchange two names is in this state if the restore is killed between its renames.
    world.sh("cd ../atta/colonies/*; mv broker/data broker/data.replaced; mkdir -p restoring/broker/data");
    world.atta(&["down"]).exit(0);
    assert_eq!(world.json(&["ls"], 0)[0]["id"], id(&run));
    world.atta(&["down"]).exit(0);

    let _broker = world.own_broker();
    world.atta(&["restore", "../cut.backup"]).exit(1);
    assert_has(world.atta(&["ls"]).exit(2).err, "half restored");
    world.json(&["restore", &whole], 0);
    assert_eq!(world.json(&["ls"], 0).as_array().unwrap().len(), 2);
}
