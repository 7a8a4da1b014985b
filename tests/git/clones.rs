//! Shallow, sparse, partial and SHA-256 clones.

use crate::support::{World, assert_has, branch};

/// The repository's files have old versions, one was renamed and edited, and `far/` lies outside a sparse checkout.
fn with_history() -> World {
    let world = World::new("");
    world.sh("mkdir near far; git branch old; git tag -a v0 -m Zero
              for n in 1 2 3; do seq 100 | sed \"s/^1$/$n/\" > near/a$n; rm -f near/a$((n - 1)); echo far $n > far/b; git add near far; git commit -qm $n; done
              git tag -a v3 -m Three; git checkout -q old; git commit -q --allow-empty -m Old; git checkout -q main");
    world
}

#[test]
fn a_partial_clone_gains_no_file_that_it_lacked() {
    let mut world = with_history();
    let blobs = |world: &World| world.sh("git cat-file --batch-all-objects --batch-check | grep -c blob");
    for (name, options) in [("blobless", "--filter=blob:none --sparse"), ("treeless", "--filter=tree:0")] {
        world.use_clone(name, options);
        world.sh(&format!("cd ../shop; for n in 1 2; do echo {name} $n > far/b; git commit -qam Newer; done"));
        let (before, refs, settings) = (blobs(&world), world.refs(), world.sh("cat .git/config"));
        let run = world.solo(
            "cat far/b; git describe --abbrev=0; git status -s; git log > /dev/null; echo new > far/c",
            &[],
            0,
        );
        assert_eq!(world.seen(), format!("{name} 2 v3"));
        // This makes the field read the renames in the history.
        world.atta(&["field"]).exit(0);
        assert_eq!(blobs(&world).trim().parse::<u32>().unwrap(), before.trim().parse::<u32>().unwrap() + 1, "{name}");
        assert_eq!(
            (world.changed_on(&run), world.refs(), world.sh("cat .git/config")),
            ("far/c".into(), refs, settings)
        );
        // The worker has this commit, but not yet its files.
        world.solo("cat far/b", &["--base", "v3"], 0);
        assert_eq!(world.seen(), "far 3");
        world.git(&["fsck", "--no-progress", "--no-dangling"]);
    }
}

#[test]
fn a_shallow_clone_stays_shallow_until_its_user_deepens_it() {
    let mut world = with_history();
    world.use_clone("shallow", "--depth 1");
    let commits = |world: &World| world.sh("git cat-file --batch-all-objects --batch-check | grep -c commit");
    let script = "git tag; git rev-list --count HEAD; git rev-parse --is-shallow-repository";
    world.solo(script, &[], 0);
    assert_eq!((world.seen(), commits(&world)), ("v3 1 true".into(), "1\n".into()));
    world.solo(script, &["--base", "old"], 0);
    assert_eq!((world.seen(), commits(&world)), ("1 true".into(), "2\n".into()));

    world.git(&["fetch", "-q", "--unshallow", "--tags"]);
    let run = world.solo(&format!("{script}; echo new > new.txt"), &[], 0);
    assert_eq!(world.seen(), "v0 v3 4 false");
    assert_eq!(world.git(&["rev-list", "--count", branch(&run)]), "5");
}

#[test]
fn a_sha256_repository_is_refused_by_name() {
    let world = World::new("");
    world.sh("rm -rf .git; git init -q --object-format=sha256");
    world.commit("Start");
    assert_has(world.atta(&["run", "../task.md"]).exit(2).err, "SHA-256");
    assert_has(world.atta(&["doctor"]).exit(2).out, "SHA-256");
    assert_eq!(world.calls(), "");
}
