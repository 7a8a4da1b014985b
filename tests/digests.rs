//! Scripts that observe, schedules, folders and the digest.

use atta_testbed::{Folder, Inbox};
use jiff::{Timestamp, ToSpan};
use serde_json::{Value, json};

use crate::support::{World, assert_has, until};

fn deposit(world: &World, deposits: Value) {
    world.put("deposits.json", deposits.to_string());
    world.atta(&["deposit", "../deposits.json"]).exit(0);
}

#[test]
fn the_script_in_the_manual_is_an_observer() {
    let manual = include_str!("../docs/observers.md").split_once("## Your own observer").unwrap().1;
    let block = |kind: &str| manual.split_once(&format!("```{kind}\n")).unwrap().1.split_once("```").unwrap().0;
    let world = World::new(&format!("{}[observers.own]\nfile = 'own.json'", block("toml")));
    world.put("shop/scripts/long_files.py", block("python"));
    world.commit("Add the observer");
    world.json(&["observe", "long-files"], 0);
    assert_eq!(world.json(&["field"], 0), json!([]));
    world.put("shop/app/huge.py", "pass\n".repeat(1001));
    world.commit("Grow");
    world.json(&["observe", "long-files"], 0);
    let place = &world.json(&["field"], 0)[0];
    assert_eq!([&place["location"], &place["workers"][0]], ["app/huge.py", "long-files"]);

    let own = json!({"scope": "file", "location": "README.md", "worker": "w", "strength": 2});
    world.put("shop/own.json", format!("\u{feff}[{own}]\r\n"));
    (0..2).for_each(|_| drop(world.json(&["observe", "own"], 0)));
    assert_eq!(world.json(&["field"], 0)[0]["score"].as_f64().map(f64::round), Some(2.0));
    world.put("shop/own.json", format!("{own}\n{{\"scope\": \"file\"}}"));
    assert_has(world.atta(&["observe", "own"]).exit(2).err, "own.json:2");
}

#[test]
fn a_folder_that_keeps_drawing_trouble_goes_to_its_owner_and_a_digest_tells_each_conflict_once() {
    let (tickets, hook) = (Folder::start(), Inbox::start());
    let mut world = World::new(&format!(
        "[tracker]\nkind = 'files'\nproject = '{}'\n[chat]\nwebhook.url_env = 'HOOK'\n[people]\nann = {{ forge = 'ann', slack = 'U1' }}\n\
         [digest]\ncron = '* * * * * *'\ntime_zone = 'Asia/Tokyo'\n[learn]\nevery = '1s'\n[observers.quality]\ncron = '0 0 29 2 *'",
        tickets.path().display()
    ));
    world.set("HOOK", hook.webhook_url());
    world.put("shop/CODEOWNERS", "/common/ @ann\n");
    (0..10).for_each(|file| world.put(&format!("shop/{}/{file}.py", ["common", "api"][file / 5]), "pass\n"));
    world.commit("Add the code");
    let one = |file: &str, worker: &str, strength: f64, days: i64| json!({"scope": "file", "location": file, "worker": worker, "strength": strength, "at": Timestamp::now() - (24 * days).hours()});
    deposit(&world, (0..5).map(|file| one(&format!("common/{file}.py"), "lint", 1.0, 3 * file)).collect());
    deposit(&world, json!([one("api/5.py", "sentry", 2.0, 0), one("api/5.py", "bob", -2.0, 0)]));
    assert_eq!(world.json(&["field", "--folders"], 0)[0]["location"], "common");
    assert_has(world.atta(&["why", "common/"]).exit(0).out, "lint (2)");
    assert_has(world.atta(&["field", "--conflicts"]).exit(0).out, "api/5.py");

    let result = json!({"verdict": "done", "summary": "It does too much.", "learnings": ["One.", "Two."], "output": {"class": "B1"}});
    world.reply("integrator", result);
    world.script("learner", r#"say done '"output":{"proposals":[]}'"#);
    let _serve = world.serve(&[]);
    let notices = |kind: &str| {
        Vec::from_iter(hook.received().iter().map(|asked| asked.json()).filter(|notice| notice["kind"] == kind))
    };
    until("it has learnt", || world.calls().contains("learner") && !notices("issue").is_empty());
    let count = notices("digest").len();
    until("more digests have come", || notices("digest").len() > count + 2);
    assert_eq!((&notices("issue")[0]["mentions"], world.calls()), (&json!(["U1"]), "integrator-1 learner-1".into()));
    assert_eq!(
        notices("digest").iter().filter(|notice| notice.to_string().contains("against −2.0 from bob")).count(),
        1
    );
    assert_eq!(world.json(&["why", "common"], 0)["matters"][0]["class"], "B2");
    let digest = world.atta(&["digest"]).exit(0).out;
    for part in
        ["quality: silent, because `atta serve` made no pass", "lint: 3 signals", "Signals at common", "api/5.py: +2.0"]
    {
        assert_has(&digest, part);
    }
}
