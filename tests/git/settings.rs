//! atta works wherever the user's own git does.

use crate::support::{World, branch, id};

const SETTINGS: &str = "safe.bareRepository=explicit color.ui=always log.showSignature=true diff.noprefix=true \
    diff.external=false diff.renames=copies core.autocrlf=true core.safecrlf=true fetch.prune=true fetch.pruneTags=true \
    fetch.recurseSubmodules=true submodule.recurse=true transfer.fsckObjects=true gpg.program=false \
    push.followTags=true core.splitIndex=true core.untrackedCache=true core.abbrev=12 status.showUntrackedFiles=no \
    i18n.commitEncoding=latin1 i18n.logOutputEncoding=UTF-16 column.ui=always core.fileMode=false core.symlinks=false \
    core.ignoreCase=true core.ignoreStat=true grep.patternType=perl log.follow=true pack.packSizeLimit=1m";

/// The remote has moved on, and the run makes changes that a leaked setting would hide or alter.
#[track_caller]
fn works(world: &World, label: &str) {
    world.sh(&format!(
        "cd ../shop; export HOME=/nonexistent GIT_CONFIG_COUNT=0 GIT_CONFIG_PARAMETERS=; unset GIT_DIR GIT_WORK_TREE
         git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m Newer
         git -c user.name=A -c user.email=a@example.com tag -a {label} -m Tag"
    ));
    let refs = world.refs();
    let script = "git describe; printf 'a\\r\\n' > dos.txt; echo more >> README.md; echo x > Readme.md; chmod +x README.md; ln -s dos.txt link";
    let run = world.solo(script, &[], 0);
    assert_eq!((world.seen(), world.refs()), (label.to_owned(), refs));
    let listed = world.git(&["ls-tree", "-r", "--format=%(objectmode) %(objectsize) %(path)", branch(&run)]);
    assert_eq!(listed, "100755 13 README.md\n100644 2 Readme.md\n100644 3 dos.txt\n120000 7 link", "{label}");
    assert!(world.atta(&["diff", id(&run)]).out.contains("--- a/README.md\n+++ b/README.md\n@@ -1 +1,2 @@\n A shop."));
}

#[test]
fn no_setting_or_variable_of_the_users_git_sways_a_run() {
    let mut world = World::new("");
    world.use_clone("copy", "");
    world.sh(
        "git tag mine; git replace --graft HEAD 2> /dev/null || true; git update-ref refs/remotes/origin/stale HEAD",
    );
    let pairs = || SETTINGS.split_whitespace().filter_map(|setting| setting.split_once('='));
    for (key, value) in pairs() {
        world.git(&["config", "--file", "../home/more", key, value]);
    }
    world.git(&["config", "--global", "includeIf.gitdir:copy/.path", "more"]);
    world.git(&["config", "--global", "safe.bareRepository", "explicit"]);
    works(&world, "files");

    world.use_clone("other", "");
    for (number, (key, value)) in pairs().enumerate() {
        world.set(&format!("GIT_CONFIG_KEY_{number}"), key);
        world.set(&format!("GIT_CONFIG_VALUE_{number}"), value);
        world.set("GIT_CONFIG_COUNT", number + 1);
    }
    let variables = "GIT_DEFAULT_REF_FORMAT=reftable GIT_DEFAULT_HASH=sha256 GIT_LITERAL_PATHSPECS=1 GIT_DIFF_OPTS=-u0 \
        GIT_EXTERNAL_DIFF=false GIT_INDEX_VERSION=4 GIT_AUTHOR_NAME=Pair";
    variables
        .split_whitespace()
        .filter_map(|pair| pair.split_once('='))
        .for_each(|(name, value)| world.set(name, value));
    works(&world, "variables");
    assert_eq!(world.sh("git for-each-ref --format='%(authorname)' refs/heads/atta"), "Pair\n");
}

#[test]
fn any_layout_of_the_users_repository_will_do() {
    let mut world = World::new("");
    let mut layouts = vec![
        ("separate", "--separate-git-dir ../separate.git", ""),
        ("borrowing", "--reference .", "git sparse-checkout set --sparse-index none"),
        ("forked", "--origin upstream", "git remote add fork ../nowhere"),
        (
            "mirroring",
            "",
            "git config remote.origin.fetch '+refs/*:refs/copy/*'; git config remote.origin.tagOpt --tags",
        ),
    ];
    // Git has had this format since 2.45.
    let has_reftable =
        world.sh("git init -q --ref-format=reftable ../probe 2> /dev/null && echo yes || true") == "yes\n";
    layouts.extend(has_reftable.then_some(("reftable", "--ref-format=reftable", "")));
    for (name, options, more) in layouts {
        world.use_clone(name, options);
        world.sh(more);
        works(&world, name);
    }
    world.use_clone("nameless", "");
    world.sh("mv .git ../elsewhere.git");
    world.set("GIT_DIR", world.path("elsewhere.git").display());
    world.set("GIT_WORK_TREE", world.repo.display().to_string());
    works(&world, "variables");
}
