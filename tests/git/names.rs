//! The base's tags and names in a checkout.

use crate::support::{World, id};

#[test]
fn a_checkout_has_the_tags_that_the_base_reaches_wherever_they_are() {
    let mut world = World::new("");
    world.sh("git tag -a v1 -m One; git tag light; git tag -a outer -m Nested v1 2> /dev/null
              git checkout -qb side; git commit -q --allow-empty -m Side; git tag -a unreached -m No; git checkout -q main");
    world.use_clone("copy", "");
    world.sh("cd ../shop; git commit -q --allow-empty -m Newer; git tag -a v2 -m Two; git tag theirs");
    let refs = world.refs();
    world.solo(
        "git describe; git tag; git cat-file -t v1; git rev-parse -q --verify 'outer^{commit}' > /dev/null",
        &[],
        0,
    );
    assert_eq!(world.seen(), "v2 light outer theirs v1 v2 tag");
    assert_eq!(world.refs(), refs);

    // The worker has this base already.
    world.sh("git tag -d light; cd ../shop; git tag -d light; now=$(git rev-parse HEAD)
              for n in $(seq 3000); do printf 'tag many/%s\\nfrom %s\\ntagger T <t@example.com> 1 +0000\\ndata 1\\nx\\n' $n $now; done | git fast-import --quiet");
    let run = world.solo(
        "git tag | grep -v many/; git for-each-ref --format='%(objecttype)' refs/tags/many | uniq -c",
        &[],
        0,
    );
    assert_eq!(world.seen(), "outer theirs v1 v2 3000 tag");
    assert!(!world.atta(&["--json", "show", id(&run)]).out.contains("many/"));
}

#[test]
fn the_base_has_its_own_names_whatever_they_are() {
    let mut world = World::new("");
    world.sh("git tag v1; for name in work release/1.x base/next; do git branch $name; done");
    world.use_clone("copy", "--origin upstream");
    let script = "git for-each-ref --format='%(refname:short)' refs/heads refs/remotes | grep -v 'origin$\\|HEAD'
                  git commit -q --allow-empty -m Mine; git rev-list --count base..HEAD; git rev-list --count origin/HEAD..HEAD";
    for (base, names) in [
        ("main", "base main work origin/main upstream/main"),
        ("work", "atta-work base work origin/work upstream/work"),
        ("release/1.x", "base release/1.x work origin/release/1.x upstream/release/1.x"),
        ("base/next", "base/next work origin/base/next upstream/base/next"),
        ("upstream/main", "base main work origin/main upstream/main"),
        ("v1", "base work"),
    ] {
        world.solo(script, &["--base", base], 0);
        assert_eq!(world.seen(), format!("{names} 1 1"), "{base}");
    }
    world.sh("git remote remove upstream; git checkout -q --detach");
    world.solo(script, &[], 0);
    assert_eq!(world.seen(), "base work 1 1");
}
