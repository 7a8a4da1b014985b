use std::process::Stdio;

use atta_config::Release;
use serde_json::json;

use crate::support::{Said, World, assert_has, id, nats_server, project};

#[test]
fn init_writes_files_that_atta_accepts_and_overwrites_nothing() {
    let world = World::new("");
    world.sh(r#"rm atta.toml; echo '{"scripts":{"test":"jest"}}' > package.json; touch package-lock.json"#);
    world.atta(&["init", "--dry-run"]).exit(0);
    assert!(!world.path("shop/atta.toml").exists());
    assert_eq!(world.json(&["init", "--language", "ja"], 0)["setup"], "npm ci");
    let config = atta_config::Config::from_text(&world.read("shop/atta.toml")).unwrap();
    assert_eq!((config.language.as_str(), config.checks.all()[0].run), ("ja", "npm test"));
    assert_has(world.read("shop/.atta/task-template.md"), "受け入れ条件");
    assert_has(world.atta(&["run", ".atta/task-template.md"]).exit(2).err, "the task is empty");
    world.configure("");
    assert_has(world.atta(&["init"]).exit(0).out, "Kept atta.toml");
    world.atta(&["doctor"]).exit(0);
}

#[test]
fn mistakes_exit_with_2_and_name_file_line_and_remedy_before_anything_runs() {
    let world = World::new("");
    let refused = |args: &[&str]| world.atta(&[&["run", "../task.md"], args].concat()).exit(2).err;
    world.put("shop/.atta/flows/mine.toml", "start = 'a'\n\n[steps.a]\nrole = 'artiste'\non.done = { end = 'done' }");
    assert_has(
        refused(&["--flow", "mine"]),
        ".atta/flows/mine.toml:4: unknown role `artiste`\nhint: did you mean `artist`?",
    );
    assert_has(refused(&["--flow", "realy"]), "did you mean `relay`?");
    assert_has(world.atta(&["doctor"]).exit(2).out, "mine.toml:4");
    assert_has(world.atta(&["run", "missing.md"]).exit(2).err, "missing.md: cannot read the task");
    assert_has(&world.json(&["show", "zz*"], 2)["errors"][0]["hint"], "atta ls");
    world.configure("[limits]\nreview_round = 2");
    assert_has(refused(&[]), "atta.toml:2: unknown key `review_round`\nhint: did you mean `review_rounds`?");
    world.put("shop/atta.toml", "[agents.default]\ncommand = ['no-such-agent']");
    assert_has(refused(&[]), "`no-such-agent` was not found");
    assert_eq!(world.json(&["ls"], 0), json!([]));
}

#[test]
fn a_pipe_gets_plain_lines_and_a_thin_task_a_warning() {
    let world = World::new("");
    world.put("task.md", "fix it");
    world.atta(&["run", "../task.md", "--dry-run"]).exit(0);
    let stdin = Stdio::from(std::fs::File::open(world.path("task.md")).unwrap());
    let said = Said::from(world.atta_command(&["run", "-"]).stdin(stdin).output().unwrap()).exit(0);
    assert!(!(said.err.clone() + &said.out).contains(['\u{1b}', '\r']));
    assert_has(&said.err, "warning: the task is thin");
    assert_has(&said.err, "implement (artist): done");
    assert_has(&said.out, "Branch: atta/");

    let runs = world.json(&["ls", "--mine"], 0);
    assert_eq!(runs.as_array().unwrap().len(), 1);
    assert_has(world.atta(&["ls"]).out, "fix it");
    assert_has(world.atta(&["logs", id(&runs[0]), "-f"]).exit(0).out, "editor says done");
    assert_has(world.atta(&["logs", id(&runs[0]), "--prompts", "--step", "design"]).out, "# Your role: director");
    assert_has(world.atta(&["completions", "bash"]).exit(0).out, "--approve-design");
}

#[test]
fn the_demo_fixes_the_examples() {
    let mut world = World::new("");
    let Some(_) = world.python() else { return };
    let mut demo = world.command("sh", &[project("scripts/demo.sh").to_str().unwrap(), env!("CARGO_BIN_EXE_atta")]);
    let said =
        Said::from(demo.env("TMPDIR", world.path("home")).env("ATTA_NATS_SERVER", nats_server()).output().unwrap())
            .exit(0);
    assert!(
        [
            "replies are scripted",
            "test: passed",
            "+fn shares_are_fair_and_add_up",
            "class B1, filed as",
            "+def test_a_coupon_takes_its_share_off",
            "solo did better on 0, and relay on 1",
        ]
        .iter()
        .all(|part| said.out.contains(part)),
        "{}",
        said.out
    );
}

/// `UPDATE_DOCS=1 cargo test` regenerates the page.
#[test]
fn the_command_reference_is_the_help_text() {
    let world = World::new("");
    let help = |args: &[&str]| world.atta(args).exit(0).out;
    let overview = help(&["--help"]);
    let mut page = format!("# Commands\n\nThis page is generated from `atta --help`.\n\n```text\n{overview}```\n");
    let listed = |text: &str, parent: &str| {
        let lines = text.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
        let names = lines.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        names.filter(|name| !["", "help"].contains(name)).map(|name| format!("{parent}{name}")).collect::<Vec<_>>()
    };
    let mut names = listed(&overview, "");
    while !names.is_empty() {
        let name = names.remove(0);
        let text = help(&name.split(' ').chain(["--help"]).collect::<Vec<_>>());
        names.splice(..0, listed(&text, &format!("{name} ")));
        crate::probes::assert_probed(&format!("atta {name}"));
        let own = text.split("Options of every command:").next().unwrap().trim_end();
        page += &format!("\n## atta {name}\n\n```text\n{own}\n```\n");
    }
    let file = project("docs/commands.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&file, &page).unwrap();
    }
    assert!(std::fs::read_to_string(file).unwrap() == page, "docs/commands.md is stale: run UPDATE_DOCS=1 make test");
}

/// A TOML example is a flow if it has a start, a role if it has a role's keys, and otherwise a part of atta.toml.
#[test]
fn every_toml_example_in_the_docs_is_accepted() {
    let pages = std::fs::read_dir(project("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages =
        pages.chain([project("README.md")]).filter(|page| page.extension().is_some_and(|ending| ending == "md"));
    let mut files = Vec::new();
    for page in pages {
        for block in std::fs::read_to_string(&page).unwrap().split("```toml\n").skip(1) {
            let example = block.split("```").next().unwrap();
            let keys: toml::Table = example.parse().unwrap_or_else(|error| panic!("{page:?}: {error}"));
            let file = match ["start", "reviews", "writes", "output"].into_iter().find(|key| keys.contains_key(*key)) {
                Some("start") => ".atta/flows/relay.toml",
                Some(_) => ".atta/roles/critic.toml",
                None => "atta.toml",
            };
            let release = Release::parse(Release::assemble([(file.to_owned(), example.into())]).unwrap());
            let release = release.unwrap_or_else(|problem| panic!("{page:?}: {problem:?}"));
            release.flow("relay").unwrap_or_else(|problems| panic!("{page:?}: {problems:?}"));
            if page.ends_with("flows.md") && keys.contains_key("start") && !files.contains(&file) {
                let world = World::new("");
                world.put(&format!("shop/{file}"), example);
                world.run(0);
            }
            files.push(file);
        }
    }
    assert!(files.len() >= 15 && files.contains(&".atta/flows/relay.toml"), "only these were found: {files:?}");
}

#[test]
fn doctor_names_a_missing_script_and_the_variables_that_serving_needs() {
    let world =
        World::new("[webhooks]\ntoken_env = 'HOOK'\n[observers.sentry]\norganization = 'acme'\nprojects = ['shop']");
    let said = world.atta(&["doctor", "--quick"]).exit(0).out;
    ["HOOK is not set", "SENTRY_AUTH_TOKEN is not set"].into_iter().for_each(|part| assert_has(&said, part));
    world.sh("rm ../agent/agent.sh");
    assert_has(world.atta(&["doctor", "--quick"]).exit(2).out, "agent.sh does not exist");
}
