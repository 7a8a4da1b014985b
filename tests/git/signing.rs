//! Commits are signed where git signs, and the key never reaches an agent.

use atta_testbed::Gitea;
use serde_json::json;

use crate::support::forge::{commit, the_pull};
use crate::support::{World, assert_has, branch, have, id};

fn has(program: &str) -> bool {
    have(program, which::which(program).is_ok())
}

#[test]
fn gits_own_key_signs_and_one_that_needs_a_prompt_is_found_first() {
    if !has("ssh-keygen") {
        return;
    }
    let world = World::new("");
    world.sh(r#"mkdir ~/.ssh; cd ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f open; ssh-keygen -q -t ed25519 -N passphrase -f locked
        echo "test@example.com $(cat open.pub)" > signers
        git config --global gpg.format ssh; git config --global commit.gpgsign true
        git config --global gpg.ssh.allowedSignersFile ~/.ssh/signers; git config --global user.signingkey ~/.ssh/locked"#);
    assert_has(world.atta(&["run", "../task.md"]).exit(2).err, "cannot sign");
    assert_eq!(world.calls(), "");

    world.sh("git config --global user.signingkey ~/.ssh/open");
    let key = world.path("home/.ssh/open");
    let run = world.solo(&format!("cat '{}' || echo denied; echo new > work.txt", key.display()), &[], 0);
    assert_eq!(world.seen(), "denied");
    assert_eq!(
        world.git(&["log", "--format=%G? %H", &format!("main..{}", branch(&run))]),
        format!("G {}", commit(&run))
    );
}

#[test]
fn a_key_from_a_variable_can_be_replaced_and_meets_giteas_rule_in_each_round() {
    let (true, Some(gitea)) = (has("gpg") && has("ssh-keygen"), Gitea::start()) else { return };
    let mut world = World::on(&gitea, "ci = 'none'\n[git]\nsigning_key_env = 'SIGNING'").alone();
    let address = gitea.api("atta", "GET", "/user", json!(null))["email"].as_str().unwrap().to_owned();
    world.sh(&format!("gpg -q --batch --passphrase '' --quick-gen-key 'atta <{address}>' ed25519 sign 2>&1"));
    let key = world.sh("gpg --armor --export-secret-keys");
    gitea.api("atta", "POST", "/user/gpg_keys", json!({ "armored_public_key": world.sh("gpg --armor --export") }));
    world.sh("gpgconf --kill all; rm -r ~/.gnupg; ssh-keygen -q -t ed25519 -N '' -f ../unknown");
    world.set("SIGNING", world.read("unknown"));
    let rule = json!({ "rule_name": "atta/*", "enable_push": true, "require_signed_commits": true });
    gitea.repo("owner", "POST", "/branch_protections", rule);

    world.script("artist", "test -z \"${SIGNING:-}\"; plain");
    let refused = world.json(&["run", "../task.md"], 4);
    world.atta(&["down"]).exit(0);
    world.set("SIGNING", key);
    let first = world.json(&["resume", id(&refused)], 0);
    let run = world.json(&["revise", id(&first), "--roles", "artist", "-m", "Once more."], 0);
    assert_eq!(the_pull(&gitea).head, commit(&run));
    world.fetch(&gitea, &run);
    let format = "--format=%ae %ce %(trailers:key=Co-authored-by,valueonly,separator=%x2C)";
    let expected = format!("{address} {address} Test <test@example.com>");
    assert_eq!(Vec::from_iter(world.git(&["log", format, &format!("main..{}", branch(&run))]).lines()), [&expected; 2]);
    assert_eq!(world.git(&["rev-parse", &format!("{}^", branch(&run))]), commit(&first));
}
