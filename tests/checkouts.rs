//! What one try leaves behind has no effect on the next.

use serde_json::Value;

use crate::support::{World, assert_has, id, kill, step};

/// `$R` in the configuration is a folder that all commands may write.
fn world(config: &str, files: &[(&str, &str)]) -> World {
    let world = World::new("").checked();
    for (path, text) in files {
        world.put(&format!("shop/{path}"), text);
    }
    world.commit("Add the project");
    configure(&world, config);
    world
}

fn configure(world: &World, config: &str) {
    world.configure(&config.replace("$R", &format!("\"{}\"", world.path("agent").display())));
}

/// Takes the lines that commands have added to a file in `$R`.
fn take(world: &World, file: &str) -> String {
    let lines = world.read(&format!("agent/{file}")).lines().collect::<Vec<_>>().join(" ");
    world.put(&format!("agent/{file}"), "");
    lines
}

fn status(run: &Value) -> &str {
    step(run, "checks")["checks"][0]["status"].as_str().unwrap()
}

const INSTALL: &str = "mkdir -p deps/a deps/b deps/locked ~/.cargo/registry
for name in a/x b/x changed same-time deleted mode link locked/x; do echo $name > deps/$name; done
ln -s changed deps/alias; echo crate > ~/.cargo/registry/dep; echo tool > ~/tool
touch -d 2020-01-01 deps/same-time; chmod 555 deps/locked\n";

/// This script adds a checksum of everything that the command can see to a file.
const LOOK: &str = r#"(find . ~ "$TMPDIR" -name .git -prune -o -printf '%P %y %m %l\n' | grep -v -e spoil -e work.txt | sort
cat README.md deps/*/x deps/changed deps/same-time ~/tool ~/.cargo/registry/dep; stat -c %y deps/same-time; ls .git
) 2>&1 | cksum | tr -d ' ' >> "$1"
"#;

const SPOIL: &str = "echo more >> deps/changed; echo SAME-TIME > deps/same-time; touch -d 2020-01-01 deps/same-time
rm deps/deleted deps/link deps/alias; ln -s /etc deps/link; mkdir deps/alias; chmod 777 deps/mode
mv deps/a deps/c; mv deps/b deps/a; mv deps/c deps/b; chmod 755 deps/locked; echo new > deps/locked/x; touch deps/locked/y
chmod 555 deps/locked; mkdir -p dist/empty src/.git ~/.cargo/registry/new .git/planted; mkfifo dist/pipe; chmod 0 dist
echo evil > ~/.cargo/registry/dep; rm ~/tool; touch ~/.bashrc \"$TMPDIR/left\"; chmod 444 README.md; chmod 700 src\n";

#[test]
fn nothing_that_a_branch_wrote_reaches_a_retry_another_run_or_the_next_worker() {
    let world = world(
        "[checks]\nsetup = 'sh install.sh; echo ran >> $R/setups'\ntest = 'sh look.sh $R/seen; [ ! -e spoil ] || . ./spoil'",
        &[("install.sh", INSTALL), ("look.sh", LOOK), ("src/lib.c", ""), (".gitignore", "deps\ndist\n")],
    );
    let look = "sh look.sh \"$here/seen\"";
    world.put("agent/spoil", format!("{SPOIL}false"));
    world.script("artist-1", &format!("{look}; cp \"$here/spoil\" .; sh spoil || true; say done"));
    world.script("artist-2", &format!("{look}; rm spoil; plain"));
    world.run(0);

    let wait = format!("case $PWD in */check-*) touch '{}/spoilt'; sleep 600; esac", world.path("agent").display());
    world.put("agent/spoil", format!("{SPOIL}{wait}"));
    let run = world.start();
    crate::support::until("the check has done its harm", || world.path("agent/spoilt").exists());
    kill(&world.json(&["status"], 0)["workers"][0]["pid"]);
    world.json(&["cancel", id(&run)], 0);
    world.script("artist-1", &format!("{look}; plain"));
    world.run(0);

    let seen = take(&world, "seen");
    let seen: Vec<&str> = seen.split(' ').collect();
    assert!(seen.len() == 10 && seen.iter().all(|own| *own == seen[0]), "{seen:?}");
    assert_eq!(take(&world, "setups"), "ran ran", "once for the checks, and once for the roles");
}

#[test]
fn set_up_runs_again_for_what_it_read_and_never_keeps_a_branchs_work() {
    let install = "for name in $(cat requirements.txt); do touch ~/.cache/pip/$name; done; cp -r src dist; git describe --always --dirty";
    let config = |more: &str| {
        format!(
            "[checks]\nsetup = 'mkdir -p ~/.cache/pip; {install}; {more}'\n\
             test = 'diff -r src dist && echo $(ls ~/.cache/pip | tr -d \"\\n\") >> $R/seen'"
        )
    };
    let log = "case $PWD in */check-*) echo ran >> $R/setups; esac";
    let world = world(&config(log), &[("requirements.txt", "a\n"), ("src/sum.js", "1\n")]);
    let run = |script: &str| {
        world.script("artist", &format!("{script}; plain"));
        assert_eq!(status(&world.run(0)), "passed");
        (take(&world, "setups"), take(&world, "seen"))
    };
    assert_eq!(run("echo b >> requirements.txt"), ("ran ran".into(), "a ab".into()));
    assert_eq!(run("echo More. >> README.md"), (String::new(), "a".into()));
    assert_eq!(run("echo 2 > src/sum.js"), ("ran".into(), "a".into()));
    assert_eq!(run("echo 3 > src/new.js"), ("ran".into(), "a".into()));

    configure(&world, &config("touch ~/.cache/pip/z"));
    world.atta(&["doctor"]).exit(0);
    configure(&world, &config("true"));
    world.atta(&["doctor"]).exit(0);
    assert_eq!(take(&world, "seen"), "az a");
}

#[test]
fn a_one_line_change_compiles_no_dependency_and_is_never_taken_for_fresh() {
    let package = |name: &str| {
        format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n[lib]\ndoctest = false\n")
    };
    let mut world = world(
        "",
        &[
            ("Cargo.toml", "[workspace]\nmembers = ['app']\nresolver = '2'\n"),
            (".gitignore", "target\n"),
            ("app/src/lib.rs", "pub const N: u8 = 1;\n#[test]\nfn small() { assert!(N < dep::LIMIT); }\n"),
        ],
    );
    world.put("agent/dep/Cargo.toml", package("dep"));
    world.put("agent/dep/src/lib.rs", "pub const LIMIT: u8 = 5;\n");
    world.sh("cd ../agent/dep && git init -q && git add . && git commit -qm Start");
    let address = format!("file://{}", world.path("agent/dep").display()).replace(' ', "%20");
    world.put("shop/app/Cargo.toml", format!("{}[dependencies]\ndep.git = '{address}'\n", package("app")));
    if std::env::var_os("RUSTUP_HOME").is_none() {
        world.set("RUSTUP_HOME", std::env::home_dir().unwrap().join(".rustup").display());
    }
    world.sh("CARGO_HOME=\"$HOME/own-cargo\" cargo generate-lockfile");
    world.commit("Add a dependency");
    let cargo = "cargo test > \"$TMPDIR/out\" 2>&1; code=$?; grep -oE \"(Compiling|Updating) [a-z]+\" \"$TMPDIR/out\"";
    configure(
        &world,
        &format!(
            "[checks]\nretries = 0\ntest = '{cargo} >> $R/work; test ! -e left && touch left; exit $(($code + $?))'"
        ),
    );

    world.script(
        "artist-1",
        &format!("sed -i 's/= 1/= 9/' app/src/lib.rs; ({cargo} > \"$here/role\") || true; say done"),
    );
    world.script("artist-2", "sed -i 's/= 9/= 2/' app/src/lib.rs; say done");
    let run = world.run(0);
    assert_has(world.prompt(&run, "artist-2"), "test: failed");
    assert_eq!((status(&run), &*world.changed_on(&run)), ("passed", "app/src/lib.rs"));
    assert_eq!(take(&world, "role"), "Compiling app");
    let cold = "Updating git Compiling dep Compiling app";
    assert_eq!(take(&world, "work"), format!("{cold} {cold} Compiling app Compiling app"));

    // The dependency can no longer be fetched, and the new base has a new manifest.
    world.sh("rm -rf ../agent/dep; echo '# More' >> Cargo.toml");
    world.commit("Change the manifest");
    world.script("artist-1", "plain");
    assert_eq!(status(&world.run(0)), "passed");
    assert_eq!(take(&world, "work").replace("Compiling app", "").trim(), "");
}

#[test]
fn a_checkout_that_never_ran_the_base_gets_the_bases_caches_first() {
    let world = world(
        "[checks]\ntest = 'echo \"[$(cat target/built)]\" >> $R/seen; mkdir -p target; cp README.md target/built'",
        &[("Cargo.toml", ""), (".gitignore", "target\n")],
    );
    world.script("artist", "echo Changed. > README.md; say done");
    world.run(0);
    world.sh("rm -rf ../atta/colonies/*/repos/*/checkouts/check-0");
    take(&world, "seen");
    world.run(0);
    assert_eq!(take(&world, "seen"), "[] [A shop.]");
}

#[test]
fn the_formatter_edits_only_the_roles_files_and_a_check_may_not() {
    let world = world(
        "[checks]\nformat = 'sed -i s/ugly/neat/ *.txt; touch litter; false'\ntest = 'sed -i s/wrong/right/ *.txt'",
        &[("old.txt", "ugly wrong\n"), ("edited.txt", "ugly\n")],
    );
    world.script("artist-1", "echo more >> edited.txt; echo 'ugly wrong' > new.txt; say done");
    world.script("artist-2", "echo 'ugly right' > new.txt; say done");
    let run = world.run(0);
    assert_has(world.prompt(&run, "artist-2"), "-neat wrong\n+neat right");
    assert_eq!(world.changed_on(&run), "edited.txt new.txt");
    assert_eq!([world.file_on(&run, "edited.txt"), world.file_on(&run, "new.txt")], ["neat\nmore", "neat right"]);
    assert_has(&step(&run, "implement")["notes"], "the formatter");

    configure(&world, "[checks]\nformat = 'no-such-formatter'");
    assert_has(world.atta(&["doctor"]).exit(0).out, "(format): failed on the base (a command was not found");
    configure(&world, "[checks]\nformat = ': > new.txt; yes $(printf %09999d 0)'");
    assert_eq!(world.file_on(&world.run(0), "new.txt"), "ugly wrong", "a formatter that is cut short leaves no edit");
    configure(&world, "[checks]\nformat = 'no-such-formatter < new.txt > next; mv next new.txt'");
    let run = world.run(0);
    assert_eq!(world.file_on(&run, "new.txt"), "ugly wrong");
    assert_has(&run["steps"], "the formatter emptied new.txt");
}
