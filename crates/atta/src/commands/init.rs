use std::path::Path;

use anyhow::Result;
use atta_config::CONFIG_FILE;
use atta_connectors::forge::{Remote, recognise};
use serde_json::json;

use super::Global;
use crate::exit::Exit;
use crate::output::{print, print_json};
use crate::place::Place;
use crate::project::{Proposal, propose};

const TEMPLATE_FILE: &str = ".atta/task-template.md";

#[derive(clap::Args)]
pub struct Args {
    /// The language of the task template and of what atta's roles write, such as ja [default: each task's own]
    #[arg(long)]
    language: Option<String>,
    /// Print what would be written, and write nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let place = Place::here().await?;
    let root = place.repository()?.origin.root();
    let proposal = propose(root);
    let remote = place.repository()?.origin.remote_url().await.and_then(|url| recognise(&url));
    let forge = match remote {
        Some(remote) => remote.locate().await,
        None => None,
    };
    let japanese =
        args.language.clone().or_else(|| std::env::var("LANG").ok()).is_some_and(|language| language.starts_with("ja"));
    let template = if japanese { atta_flow::task::JAPANESE_TEMPLATE } else { atta_flow::task::TEMPLATE };
    let (mut files, mut lines) = (Vec::new(), Vec::new());
    for (path, text) in [
        (
            CONFIG_FILE,
            config(&proposal, args.language.as_deref()) + &forge.as_ref().map(forge_table).unwrap_or_default(),
        ),
        (TEMPLATE_FILE, template.to_owned()),
    ] {
        let (file, exists) = (root.join(path), root.join(path).exists());
        lines.push(match (exists, args.dry_run) {
            (true, _) => format!("Kept {path}, which is there already."),
            (false, true) => format!("Would write {path}:\n\n{text}"),
            (false, false) => {
                std::fs::create_dir_all(file.parent().unwrap_or(Path::new("")))?;
                std::fs::write(&file, &text)?;
                format!("Wrote {path}.")
            }
        });
        files.push(json!({"path": path, "written": !exists && !args.dry_run}));
    }
    if global.json {
        print_json(
            &json!({"files": files, "setup": proposal.setup, "test": proposal.test, "junit": proposal.junit, "test_files": proposal.test_files, "forge": forge.as_ref().map(|forge| forge.kind)}),
        );
        return Ok(Exit::Done);
    }
    lines.push(match &proposal.test {
        Some(test) => format!("The tests seem to run with `{test}`."),
        None => "No test command was recognised: set `test` under [checks].".to_owned(),
    });
    lines.extend((proposal.test.is_some() && proposal.junit.is_none()).then(|| "That writes no JUnit report, so evidence will be weak. cargo-nextest, gotestsum, jest-junit and rspec_junit_formatter write one.".to_owned()));
    lines.extend(forge.map(|forge| {
        format!(
            "Runs will open pull requests on {}, with the token in {}. Without [forge], they end in a local branch.",
            forge.url,
            token_variable(&forge)
        )
    }));
    lines.push(format!("Next: `atta doctor`, then copy {TEMPLATE_FILE}, fill it in and `atta run` it."));
    print(&lines.join("\n"));
    Ok(Exit::Done)
}

fn config(proposal: &Proposal, language: Option<&str>) -> String {
    let line = |key: &str, value: Option<&str>, example: &str| match value {
        Some(value) => format!("{key} = {}", toml::Value::from(value)),
        None => format!("# {key} = \"{example}\""),
    };
    let checks = [
        line("setup", proposal.setup.as_deref(), "make deps"),
        line("test", proposal.test.as_deref(), "make test"),
        line("junit", proposal.junit.as_deref(), "report.xml"),
        format!(
            "{}test_files = {}",
            if proposal.test_files.is_empty() { "# " } else { "" },
            json!(proposal.test_files)
        ),
    ];
    include_str!("../../templates/atta.toml")
        .replace("# {checks}", &checks.join("\n"))
        .replace("# {language}", &line("language", language, "ja"))
}

fn token_variable(forge: &Remote) -> String {
    format!("{}_TOKEN", json!(forge.kind).as_str().unwrap_or_default().to_uppercase())
}

fn forge_table(forge: &Remote) -> String {
    let (kind, url, repo, token) = (json!(forge.kind), json!(forge.url), json!(forge.repo), token_variable(forge));
    format!(
        "\n[forge]\nkind = {kind}\nurl = {url}\nrepo = {repo}\ntoken_env = \"{token}\"\n# ci = \"none\"  # if this repository has no CI to wait for\n"
    )
}
