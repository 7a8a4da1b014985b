//! Submodules are checked out or left out, just as git itself would do.

use crate::support::{World, assert_has, branch};

/// The repository has the submodules `lib`, with a tag and a nested `inner`, and `extra`. A fresh clone is in use.
fn with_submodules(config: &str) -> World {
    let mut world = World::new(config);
    world.sh("git config --global protocol.file.allow always
              add() { git submodule add -q ../$1 $1; git commit -qm Link; }
              for name in inner lib extra; do git init -q ../$name; (cd ../$name; echo $name > $name.txt; git add .; git commit -qm Start); done
              (cd ../lib; add inner; git tag -a lib-1 -m One); add lib; add extra");
    world.use_clone("copy", "");
    world
}

#[test]
fn a_submodule_that_git_would_skip_needs_no_access_and_keeps_its_pin() {
    let world = with_submodules("");
    world.sh("mv ../extra ../away");
    assert_has(world.atta(&["run", "../task.md"]).exit(2).err, "git config submodule.extra.update none");
    let script = "git submodule update --init --recursive >&2; find lib extra -name '*.txt' | sort; git status -s; echo new > new.txt";
    for (skip, undo) in [
        ("git config submodule.extra.update none", "git config --unset submodule.extra.update"),
        ("git config submodule.extra.active false", "git config --unset submodule.extra.active"),
        ("git config submodule.active 'l*'", "git config --unset submodule.active"),
        ("git config -f .gitmodules submodule.extra.update none; git commit -qam Optional", ""),
    ] {
        world.sh(skip);
        let run = world.solo(script, &[], 0);
        assert_eq!(
            (world.seen(), world.changed_on(&run)),
            ("lib/inner/inner.txt lib/lib.txt".into(), "new.txt".into()),
            "{skip}"
        );
        assert_eq!(world.git(&["ls-tree", branch(&run), "extra"]), world.git(&["ls-tree", "main", "extra"]));
        world.sh(undo);
    }
    assert_has(
        &world.solo("echo x > extra/mine.txt", &[], 3)["question"],
        "`extra/mine.txt`: it is inside a submodule",
    );
    world.solo("ls extra", &[], 0);
    assert_eq!(world.seen(), "");
}

#[test]
fn the_users_own_addresses_count_and_git_works_inside_a_submodule() {
    let world = with_submodules("");
    world.sh("mv ../extra ../moved; git config submodule.extra.url ../moved
              git config -f .gitmodules submodule.lib.url /no/such/team/lib; git commit -qam Short
              git config \"url.$(dirname \"$PWD\")/.insteadOf\" /no/such/team/");
    let script = "cat extra/extra.txt; git -C lib describe; git -C lib status -s; git -C lib/inner rev-parse HEAD
                  git submodule status --recursive | grep -c '^ '; git submodule -q foreach --recursive 'echo $name'";
    world.solo(script, &[], 0);
    let inner = world.git(&["-C", "../inner", "rev-parse", "HEAD"]);
    assert_eq!(world.seen(), format!("extra lib-1 {inner} 3 extra lib inner"));
}

#[test]
fn a_change_to_a_submodule_is_named_and_never_half_committed() {
    let world = with_submodules("");
    let vendored = "git init -q new; echo n > new/n.txt; git -C new add .; git -C new -c user.name=A -c user.email=a@example.com commit -qm N";
    for (script, named) in [
        ("echo more >> lib/inner/inner.txt", "`lib/inner/inner.txt`: it is inside a submodule"),
        ("git -C lib commit -q --allow-empty -m Moved; git add lib", "`lib`: it adds, moves or removes a submodule"),
        ("git rm -qf extra", "`extra`: it adds, moves or removes"),
        (&format!("{vendored}; git submodule -q add ./new new"), "`new`: it adds, moves or removes"),
    ] {
        let run = world.solo(&format!("{script}; echo kept > kept.txt"), &[], 3);
        assert_has(&run["question"], named);
        assert_eq!(world.changed_on(&run), "kept.txt", "{script}");
    }
}
