//! Problems that would block the delivery of a result are found before any model is paid.

use atta_testbed::{Gitea, Hosting};
use serde_json::json;

use crate::support::forge::the_pull;
use crate::support::{World, assert_has};

#[track_caller]
fn is_refused(world: &World, words: &str) {
    assert_has(world.atta(&["run", "../task.md"]).exit(2).err, words);
    assert_has(world.atta(&["doctor", "--quick"]).exit(2).out, words);
    assert_eq!(world.calls(), "");
}

#[test]
fn a_branch_that_could_not_be_written_is_found_first() {
    let world = World::new("");
    for (harm, words, repair) in [
        ("git branch atta; git pack-refs --all", "a branch named `atta`", "git branch -qD atta"),
        (
            "rm -rf .git/logs/refs/heads/atta; touch .git/logs/refs/heads/atta",
            "logs/refs/heads/atta",
            "rm .git/logs/refs/heads/atta",
        ),
        (
            "rm -rf .git/refs/heads/atta; echo torn > .git/refs/heads/atta",
            "could not be created",
            "rm .git/refs/heads/atta",
        ),
        ("git config user.name '<>'", "cannot commit under your name", "git config --unset user.name"),
    ] {
        world.sh(harm);
        is_refused(&world, words);
        world.sh(repair);
    }
    // File permissions do not apply to root.
    if !rustix::process::geteuid().is_root() {
        for folder in [".git/objects", ".git/refs/heads"] {
            world.sh(&format!("rm -rf .git/refs/heads/atta; chmod a-w {folder}"));
            is_refused(&world, folder);
            world.sh(&format!("chmod u+w {folder}"));
        }
    }
    let refs = world.git(&["for-each-ref"]);
    assert_has(world.atta(&["doctor", "--quick"]).exit(0).out, "a run's branch can be written");
    assert_eq!(world.git(&["for-each-ref"]), refs);
}

#[test]
fn a_forge_that_would_not_take_the_result_is_found_first() {
    let Some(gitea) = Gitea::start() else { return };
    let mut world = World::on(&gitea, "ci = 'none'");
    let (url, settings) = (gitea.clone_url("owner"), format!("/repos/{}", gitea.full_name()));

    // The account may push, so only git itself finds out that this token may not.
    let scopes = json!({ "name": "reader", "scopes": ["read:repository", "write:issue", "read:user"] });
    world.set("FORGE_TOKEN", gitea.api("atta", "POST", "/users/atta/tokens", scopes)["sha1"].as_str().unwrap());
    is_refused(&world, "could not be pushed");
    world.set("FORGE_TOKEN", gitea.token("atta"));
    for (key, broken, words) in
        [("archived", true, "archived"), ("has_pull_requests", false, "no pull request could be opened")]
    {
        gitea.api("owner", "PATCH", &settings, json!({ key: broken }));
        is_refused(&world, words);
        gitea.api("owner", "PATCH", &settings, json!({ key: !broken }));
    }
    world.git(&["push", "-q", &url, "main:atta"]);
    is_refused(&world, "a branch named `atta` on the forge");
    world.git(&["push", "-q", &url, ":atta"]);

    let config = world.read("shop/atta.toml");
    world.git(&["branch", "unpushed"]);
    world.put("shop/atta.toml", format!("base = 'unpushed'\n{config}"));
    is_refused(&world, "the forge has no branch `unpushed`");
    world.put("shop/atta.toml", config.replace("/shop'", "/absent'"));
    is_refused(&world, "absent");
    world.put("shop/atta.toml", &config);

    // A shallow, partial clone that is behind can still deliver, and a local branch `atta` does not block it.
    gitea.commit("owner", "main", "old.txt", "first");
    world.sh(&format!(
        "git clone -q --depth 1 --filter=blob:none '{url}' ../copy; cp atta.toml ../copy; git -C ../copy branch atta"
    ));
    let skipped = gitea.commit("owner", "main", "old.txt", "second");
    gitea.commit("owner", "main", "old.txt", "third");
    world.atta(&["down"]);
    world.repo = world.path("copy");
    let settings = world.read("copy/.git/config");
    assert_eq!(world.run(0)["commit"], the_pull(&gitea).head);
    assert_has(world.git(&["rev-list", "--objects", "--no-walk", "--missing=print", &skipped]), "?");
    assert_eq!(world.read("copy/.git/config"), settings);
}
