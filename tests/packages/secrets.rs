//! Only the base's set-up, and that of a change that a person has approved, gets `setup_env` and `setup_files`.

use serde_json::Value;

use super::registry::{Place, Registry, SECRET};
use crate::support::{World, assert_has, id};

const TOKEN: &str = "hush-4Xw9-token";
const LICENCE: &str = "hush-8Pz3-licence";

/// Set-up runs `install.sh`, which starts by recording its version and the secrets that it can see.
fn world(install: &str) -> World {
    let mut world = World::new("").reviewed();
    let checks = "setup = 'sh install.sh'\nsetup_env = ['TOKEN']\nsetup_files = ['~/.licence']\nretries = 0";
    world.configure(&format!("[checks]\n{checks}\ntest = '! grep -rs hush-[0-9] built ~'"));
    world.set("TOKEN", TOKEN);
    world.put("home/.licence", LICENCE);
    let record =
        format!("echo $version $(printenv TOKEN) $(cat ~/.licence 2>&-) >> '{}'", world.path("agent/setups").display());
    world.put("shop/install.sh", format!("version=base\n{record}\n{install}\n"));
    world.commit("Add set-up");
    world
}

/// Gives the versions of the script that have seen a secret.
fn trusted(world: &World) -> String {
    let setups = world.read("agent/setups");
    let seen = setups.lines().filter(|line| line.contains("hush")).map(|line| line.split(' ').next().unwrap());
    Vec::from_iter(std::collections::BTreeSet::from_iter(seen)).join(" ")
}

fn set_version(version: &str) -> String {
    format!("{{ echo version={version}; sed 1d install.sh; }} > new; mv new install.sh")
}

#[test]
fn a_changed_set_up_runs_without_the_secrets_and_its_own_mistake_goes_back_to_the_role() {
    let world = world("printenv TOKEN > built; cat ~/.licence > ~/copy 2>&-; test $version != broken");
    world.script("artist-1", &format!(r#"cat built ~/copy > "$here/seen"; {}; say done"#, set_version("broken")));
    world.script("artist-2", &format!("{}; say done", set_version("mended")));
    let run = world.run(0);
    assert_eq!((trusted(&world), world.calls()), ("base".into(), "artist-1 artist-2 critic-1".into()));
    assert_has(world.read("agent/setups"), "mended atta-placeholder-token\n");
    assert_eq!(world.read("agent/seen"), "atta-placeholder-token\natta-placeholder-file");
    assert_has(&run["notes"], "Set-up wrote one of its secrets into");
}

#[test]
fn a_set_up_that_needs_its_secrets_waits_for_a_person_who_approves_exactly_that_change() {
    let world = world("test -s ~/.licence");
    let waits = |run: Value| {
        assert_eq!(run["reason"], "setup_secrets");
        assert_has(&run["question"], "Secrets: TOKEN, ~/.licence");
        assert_has(&run["question"], "`install.sh`");
        run
    };
    for (round, version) in [(1, "refused"), (2, "approved"), (4, "later")] {
        world.script(&format!("artist-{round}"), &format!("{}; say done", set_version(version)));
    }
    (1..=2).for_each(|round| world.script(&format!("critic-{round}"), &format!("finding 'Mistake {round}.'")));
    let run = waits(world.run(3));
    assert_has(world.atta(&["resume", id(&run)]).exit(2).err, "wait");
    waits(world.json(&["answer", id(&run), "Try another way."], 3));
    assert_has(world.prompt(&run, "artist-2"), "Try another way.");
    assert_eq!(trusted(&world), "base");

    // The third round changes only a source file, which needs no new approval. The fourth changes the script again.
    waits(world.json(&["approve", id(&run)], 3));
    assert_eq!((trusted(&world), world.calls().matches("artist").count()), ("approved base".into(), 4));
    world.json(&["approve", id(&run)], 0);
    assert_eq!(trusted(&world), "approved base later");
}

#[test]
fn a_download_that_needs_set_ups_own_login_gets_it_after_an_approval() {
    let mut world = world("");
    let registry = Registry::start(&mut world, Place::Loopback);
    world.put("home/.npmrc", registry.fill("registry=ADDRESS/npm/"));
    world.put("home/.licence", SECRET);
    let download = registry.fill(r#"curl -fs -u "me:$(cat ~/.lic* 2>&-)" ADDRESS/npm/greet"#);
    world.script("artist", &format!("echo '{download}' >> install.sh; say done"));
    let run = world.run(3);
    assert_eq!((&run["reason"], &run["refusals"][0]["reason"]), (&"setup_secrets".into(), &"credential".into()));
    world.json(&["approve", id(&run)], 0);
}

#[test]
fn nothing_that_an_agent_or_a_test_plants_is_there_when_set_up_gets_its_secrets() {
    let places =
        ".cargo/bin .cargo/registry .local/bin .local/lib .m2/repository .gradle/init.d .npm/_cacache .cache/pip";
    let world = world(r#"! find . ~ "$TMPDIR" -name planted | grep ."#);
    let plant = format!(
        r#"for place in {places}; do mkdir -p ~/$place; touch ~/$place/planted; done; touch "$TMPDIR/planted""#
    );
    world.put(
        "shop/atta.toml",
        world.read("shop/atta.toml").replace("test = '", &format!("test = 'if test -e work.txt; then {plant}; fi; ")),
    );
    world.script("artist", &format!("{plant}; plain"));
    world.run(0);
    let before = world.read("agent/setups").lines().count();

    world.sh(&set_version("next"));
    world.commit("Change set-up");
    let run = world.run(0);
    assert_eq!((trusted(&world), world.read("agent/setups").lines().count()), ("base next".into(), before * 2));
    assert!(!run["notes"].to_string().to_lowercase().contains("failed"), "{}", run["notes"]);
}
