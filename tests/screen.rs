use serde_json::json;

use crate::support::{TASK, World, assert_has, id, step};

fn token() -> String {
    format!("ghp_{}", "a1B2".repeat(9))
}

#[test]
fn a_secret_is_refused_and_stored_nowhere_and_the_other_work_is_kept() {
    let mut world =
        World::new("[checks]\ntest = 'env'\n[sandbox]\nenv = ['SHOP_*']\n[screen]\nsecrets = ['SHOP_PIN']").checked();
    world.set("SHOP_PIN", "pin-4711");
    world.put("task.md", format!("{TASK}\nUse pin-4711 and pg://shop:pass-0815@db.\n"));
    world.script("artist", &format!(
        r#"if [ -e work.txt ]; then echo >> work.txt; echo "{{\"verdict\":\"done\",\"summary\":\"$SHOP_PIN\",\"output\":{{\"commit_message\":\"$SHOP_PIN\"}}}}"; exit; fi
echo '* -diff' > .gitattributes; echo $SHOP_PIN | tee -a README.md; printf '\0{}' > 'key [1].bin'; plain"#,
        token()
    ));
    let run = world.run(0);
    assert_eq!(world.changed_on(&run), ".gitattributes work.txt");
    assert_has(
        &step(&run, "implement")["failures"],
        "README.md contains the value of SHOP_PIN, key [1].bin contains a GitHub token",
    );
    assert_has(world.atta(&["logs", id(&run)]).out, "SHOP_PIN=[masked]");
    assert_eq!(
        world.sh(
            "git log --all --format=%s -1 --branches='atta/*' --not main; ! grep -rlE 'pin-4711|pass-0815' ../atta/colonies/*/broker"
        ),
        "[masked]\n"
    );
}

#[test]
fn keys_that_were_there_or_are_allowed_are_no_leak() {
    let world = World::new("[screen]\nallow = ['fixtures/**']").alone();
    world.put("shop/old.txt", token());
    world.commit("Add a key");
    world.script("artist", &format!("cp old.txt new.txt; mkdir fixtures; echo {}x > fixtures/key; say done", token()));
    assert_eq!(world.changed_on(&world.run(0)), "fixtures/key new.txt");
}

#[test]
fn protected_paths_escaping_links_and_large_changes_wait_for_a_person() {
    let world = World::new("[screen]\nprotected = ['deploy/**']\nmax_lines = 100").alone();
    world.script("artist-1", "mkdir -p .github/workflows .atta deploy; touch .github/workflows/ci.yml .atta/x atta.toml deploy/prod; ln -s ../outside out; ln -s README.md fine; seq 200 > big; say done");
    world.script("artist-2", "rm -r .github .atta atta.toml big; say done");
    let run = world.run(3);
    assert_eq!((&run["reason"], run["withheld"].as_array().unwrap().len()), (&json!("screen"), 6), "{run}");
    assert_has(&run["question"], "+../outside");
    assert_eq!(world.git(&["branch", "--list", "atta/*"]), "");
    assert_has(world.atta(&["diff", id(&run)]).out, "ci.yml");

    let run = world.json(&["answer", id(&run), "Leave CI alone."], 3);
    assert_has(world.prompt(&run, "artist-2"), "Leave CI alone.");
    assert_eq!(
        run["withheld"],
        json!(["deploy/prod is protected", "out is a link that may leave the tree, to ../outside"])
    );
    let run = world.json(&["approve", id(&run)], 0);
    assert_eq!(world.changed_on(&run), "deploy/prod fine out");

    world.script("artist-3", "echo more > deploy/prod; say done");
    let run = world.json(&["resume", id(&run), "--from", "implement"], 3);
    assert_eq!(run["withheld"], json!(["deploy/prod is protected"]), "an approval covers only what was seen");
}
