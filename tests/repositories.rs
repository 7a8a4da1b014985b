//! Repositories that are not the simple case.

use crate::support::{World, assert_has, branch, have};

#[test]
fn the_base_is_the_remotes_default_branch_freshly_fetched() {
    let world = World::new("").alone();
    world.sh(
        "git clone -q . ../up; cd ../up; git branch -m trunk; cd ../shop; git remote add origin ../up; git fetch -q
              cd ../up; echo 1 > newer.txt; git add .; git commit -qm Newer",
    );
    let refs = world.git(&["for-each-ref", "refs/remotes"]);
    let run = world.run(0);
    assert_eq!((run["base"].as_str(), world.file_on(&run, "newer.txt")), (Some("trunk"), "1".into()));
    assert_eq!(world.git(&["for-each-ref", "refs/remotes"]), refs);
    assert_eq!(
        world.json(&["run", "../task.md", "--base", "main"], 0)["base_commit"],
        world.git(&["rev-parse", "main"])
    );

    world.sh("rm -rf ../up");
    assert_has(&world.run(0)["notes"], "could not be reached");
}

#[test]
fn submodules_are_populated_recursively_or_named_before_any_model_call() {
    let world = World::new("[checks]\ntest = 'test -e vendor/lib/inner/inner.txt'").checked();
    world.sh("add() { git -c protocol.file.allow=always submodule add -q \"$@\"; git commit -qm Link; }
              for name in inner lib; do git init -q ../$name; (cd ../$name; echo $name > $name.txt; git add .; git commit -qm Start); done
              (cd ../lib; add ../inner inner); add ../lib vendor/lib
              (cd ../lib; echo later > lib.txt; git commit -qam Later)");
    world.sh("mv ../inner ../away");
    assert_has(world.atta(&["run", "../task.md"]).exit(2).err, "submodule `vendor/lib/inner` cannot be fetched");
    assert_eq!(world.calls(), "");

    world.sh("mv ../away ../inner");
    world.script(
        "artist",
        "cat vendor/lib/lib.txt vendor/lib/inner/inner.txt > seen.txt; echo x > vendor/lib/new.txt; say done",
    );
    let run = world.run(3);
    assert_eq!((world.changed_on(&run), world.file_on(&run, "seen.txt")), ("seen.txt".into(), "lib\ninner".into()));
    assert_has(&run["question"], "`vendor/lib/new.txt`: it is inside a submodule");
    assert!(!run["notes"].to_string().contains("already fails"));
}

#[test]
fn lfs_files_are_pointers_or_content_and_never_committed_whole() {
    let world = World::new("").alone();
    if !have("git-lfs", which::which("git-lfs").is_ok()) {
        return;
    }
    world.sh("git lfs install; git lfs track '*.bin'; echo big > model.bin");
    world.commit("Add a model");
    world.script("artist", "head -n 1 model.bin > seen.txt; echo bigger > model.bin; echo new > other.bin; say done");
    assert_has(world.file_on(&world.run(3), "seen.txt"), "git-lfs.github.com");
    world.configure("[git]\nlfs = 'content'");
    let run = world.run(3);
    assert_eq!((world.changed_on(&run), world.file_on(&run, "seen.txt")), ("seen.txt".into(), "big".into()));
    for file in ["model.bin", "other.bin"] {
        assert_has(&run["question"], &format!("`{file}`: it belongs in Git LFS"));
    }
}

#[test]
fn no_hook_runs_or_refuses_the_commit() {
    let world = World::new("").alone();
    let plant = r#"mkdir -p .git/hooks; for hook in pre-commit reference-transaction post-index-change; do
                   printf '#!/bin/sh\nexit 1\n' > .git/hooks/$hook; chmod +x .git/hooks/$hook; done"#;
    world.sh(plant);
    world.script("artist", &format!("{plant}; git config core.worktree /nowhere; plain"));
    let run = world.run(0);
    assert_eq!(world.git(&["rev-parse", branch(&run)]), run["commit"]);
    assert_eq!(world.changed_on(&run), "work.txt");
}

#[test]
fn every_kind_of_change_survives_the_trip_also_from_a_shallow_clone() {
    let mut world = World::new("");
    world.sh("mkdir dir; echo a > dir/a; echo b > file; echo c > tool");
    world.commit("More");
    world.sh("git clone -q --depth 1 \"file://$PWD\" ../店; cp atta.toml ../店");
    world.repo = world.path("店");
    let changes =
        "rm -r dir file README.md; echo a > dir; mkdir file; echo b > 'file/注文 *.txt'; chmod +x tool; ln -s tool link
                   printf '\\0\\1' > binary; git init -q made; echo d > made/d; git log > /dev/null; say done";
    world.script("artist", changes);
    let run = world.run(0);
    let listed =
        world.git(&["-c", "core.quotePath=false", "ls-tree", "-r", "--format=%(objectmode) %(path)", branch(&run)]);
    assert_eq!(listed, "100644 binary\n100644 dir\n100644 file/注文 *.txt\n120000 link\n100644 made/d\n100755 tool");
    world.put("change.diff", world.atta(&["diff", crate::support::id(&run)]).out);
    assert_eq!(
        world.sh("git apply --index ../change.diff; git write-tree").trim(),
        world.git(&["rev-parse", &format!("{}^{{tree}}", branch(&run))])
    );
}

#[test]
fn a_repository_that_will_not_do_is_refused_with_a_remedy() {
    let world = World::new("");
    let refused = |dir: &str| {
        crate::support::Said::from(
            world.atta_command(&["run", "../task.md"]).current_dir(world.path(dir)).output().unwrap(),
        )
        .exit(2)
        .err
    };
    assert_has(refused("home"), "not in a git checkout");
    assert_has(world.atta(&["run", "../task.md", "--base", "nope"]).exit(2).err, "no branch or commit `nope`");
    world.git(&["branch", "atta"]);
    assert_has(refused("shop"), "git branch -m atta");
    world.sh("git branch -qD atta; git update-ref -d HEAD");
    assert_has(refused("shop"), "no commit yet");
}

#[test]
fn moved_files_stay_whatever_ignores_them_and_untouched_ones_stay_untouched() {
    let world = World::new("").alone();
    world.sh("mkdir old; echo x > old/sample.log; printf 'a\\r\\n' > dos.txt; git add old dos.txt; git commit -qm More
              printf 'version https://git-lfs.github.com/spec/v1\\noid sha256:0\\nsize 1\\n' > old/logo.png; git add old
              echo '*.log' > .gitignore; printf '*.txt text\\n*.png filter=lfs\\n' > .gitattributes; git add .git?*; git commit -qm Rules");
    world.script(
        "artist",
        "touch dos.txt; mv old new; echo '*.bin filter=lfs' > new/.gitattributes; echo raw > new/m.bin; say done",
    );
    assert_eq!(
        world.changed_on(&world.run(3)),
        "new/.gitattributes new/logo.png new/sample.log old/logo.png old/sample.log"
    );
}

#[test]
fn an_oversized_change_is_refused_and_what_it_hid_from_git_reaches_no_later_run() {
    let world = World::new("[limits]\nattempts = 1").alone();
    world.script(
        "artist",
        "mkdir web; echo .env > web/.gitignore; touch web/.env; head -c 25000000 /dev/zero > README.md; say done",
    );
    let run = world.run(1);
    assert_eq!((run["reason"].as_str(), run["branch"].as_str()), (Some("diff_too_large"), None));
    assert_has(&run["message"], "README.md");
    world.script("artist", "plain");
    assert_eq!(world.changed_on(&world.run(0)), "work.txt");
}

#[test]
fn a_linked_worktree_goes_by_the_main_checkouts_settings() {
    let mut world = World::new("");
    world.git(&["worktree", "add", "-q", "../linked"]);
    world.repo = world.path("linked");
    assert_eq!(world.run(0)["base"], "linked");
}
