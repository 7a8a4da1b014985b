//! `atta init` proposes checks for the repository, tries them, and writes `atta.toml`, a task template and an
//! editor's skills.

mod config;
mod editor;
mod summary;
mod trial;

use std::path::Path;

use anyhow::Result;
use atta_config::{CONFIG_FILE, Config};
use atta_connectors::forge::recognise;
use atta_text::{english, some_of};
use serde_json::json;

use crate::args::Global;
use crate::exit::{Exit, problems_of};
use crate::output::{print, print_json, safe};
use crate::place::Place;
use crate::project::{Check, Proposal, Repository, propose};
use editor::Editor;
use trial::Trial;

const TEMPLATE_FILE: &str = ".atta/task-template.md";

#[derive(clap::Args)]
pub struct Args {
    /// The language of the task template and of what atta's roles write, such as ja [default: each task's own]
    #[arg(long)]
    language: Option<String>,
    /// Install the skills and the MCP server for this assistant; with an atta.toml, do only that [default: the ones that the repository has files for, else claude]
    #[arg(long)]
    editor: Option<Editor>,
    /// Print what would be written, and write and run nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not try set-up and the checks on the base
    #[arg(long)]
    quick: bool,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let place = Place::here().await?;
    let origin = &place.repository()?.origin;
    let (root, (tracked, new)) = (origin.root(), origin.tracked_and_new().await?);
    if args.editor.is_some() && root.join(CONFIG_FILE).exists() {
        let (files, lines) = install_editors(&args, root, &place.config()?)?;
        if global.json {
            print_json(&json!({ "files": files }));
        } else {
            print(&safe(&lines.join("\n")));
        }
        return Ok(Exit::Done);
    }
    let files = tracked.into_iter().chain(new.iter().cloned()).collect();
    let mut proposal = propose(&Repository { root, files, installed: &|program| which::which(program).is_ok() });
    warn_about_uncommitted_manifests(&mut proposal, new)?;
    let forge = match origin.remote_url().await.and_then(|url| recognise(&url)) {
        Some(remote) => remote.locate().await,
        None => None,
    };
    let is_new = !root.join(CONFIG_FILE).exists();
    let (trial, exit) = match () {
        () if !is_new => (Trial::not_made(english!("init.config_exists", config_file = CONFIG_FILE)), Exit::Done),
        () if args.dry_run => (Trial::not_made(english!("init.dry_run_given")), Exit::Done),
        () if args.quick => (Trial::not_made(english!("init.quick_given")), Exit::Done),
        () if place.remote.is_some() => (Trial::not_made(english!("init.colony_remote")), Exit::Done),
        () => try_proposal(&mut proposal, global).await,
    };

    let language = args.language.clone().or_else(|| std::env::var("LANG").ok()).unwrap_or_default();
    let template = atta_flow::task::form(atta_text::Language::named(&language));
    let config = config::render(&proposal, args.language.as_deref(), forge.as_ref());
    let (mut files, mut lines) = (Vec::new(), Vec::new());
    for (path, text) in [(CONFIG_FILE, config.as_str()), (TEMPLATE_FILE, template.as_str())] {
        let (file, exists) = (root.join(path), root.join(path).exists());
        lines.push(match (exists, args.dry_run) {
            (true, _) => english!("init.kept", path),
            (false, true) => english!("init.would_write", path, text),
            (false, false) => {
                std::fs::create_dir_all(file.parent().unwrap_or(Path::new("")))?;
                std::fs::write(&file, text)?;
                english!("init.wrote", path)
            }
        });
        files.push(json!({"path": path, "written": !exists && !args.dry_run}));
    }
    let settings = if is_new { Config::from_text(&config) } else { place.config() };
    let installed = install_editors(&args, root, &settings.unwrap_or_default())?;
    files.extend(installed.0);
    lines.extend(installed.1);

    let warnings = summary::warnings(&proposal);
    let next = match (is_new, args.dry_run) {
        (false, _) => english!("init.next_move_config", config_file = CONFIG_FILE),
        (true, true) => english!("init.next_init"),
        (true, false) => summary::next_step(&proposal, &trial, TEMPLATE_FILE),
    };
    if global.json {
        let test = proposal.test();
        print_json(&json!({
            "files": files, "setup": proposal.setup_command(), "test": test.map(Check::run_from_root),
            "junit": test.and_then(|test| test.junit.as_ref()), "test_files": proposal.test_files,
            "forge": forge.as_ref().map(|forge| forge.kind), "format": proposal.format_command(),
            "found": proposal.found, "checks": proposal.checks, "left_out": proposal.left_out,
            "trial": trial, "warnings": warnings, "next": next,
        }));
        return Ok(exit);
    }
    lines.extend(summary::findings(&proposal, &trial));
    lines.extend(trial.not_made.iter().map(|why| english!("init.not_tried", why)));
    let has_problems = trial.blocks_runs || !proposal.left_out.is_empty();
    lines.extend(trial.runs.first().filter(|_| has_problems).map(|run| english!("init.whole_output", run)));
    lines.extend(warnings.iter().map(|warning| format!("warning: {warning}")));
    lines.extend(
        forge
            .filter(|_| is_new)
            .map(|forge| english!("init.forge", url = forge.url, variable = config::token_variable(&forge))),
    );
    lines.push(format!("Next: {next}"));
    print(&safe(&lines.join("\n")));
    Ok(exit)
}

/// Returns the JSON and the line for each file.
fn install_editors(args: &Args, root: &Path, config: &Config) -> Result<(Vec<serde_json::Value>, Vec<String>)> {
    let mut all = Vec::new();
    for editor in args.editor.map_or_else(|| Editor::usual(root), |editor| vec![editor]) {
        all.extend(editor.install(root, config, args.dry_run)?);
    }
    Ok(all.into_iter().map(|one| (json!({"path": one.path, "written": one.is_written}), one.line)).unzip())
}

/// Tries the proposal. It returns no error, because the file is written even if the trial fails.
async fn try_proposal(proposal: &mut Proposal, global: &Global) -> (Trial, Exit) {
    let mut trial = Trial::default();
    let (result, exit) = tokio::select! {
        result = trial.run(proposal, global) => (result, Exit::Done),
        _ = tokio::signal::ctrl_c() => {
            (Err(anyhow::anyhow!(english!("init.interrupted"))), Exit::Interrupted)
        }
    };
    trial.not_made = result.err().map(|error| {
        let messages = problems_of(&error).0.into_iter().map(|problem| match problem.hint.as_str() {
            "" => problem.headline(),
            hint => format!("{}\nhint: {hint}", problem.headline()),
        });
        messages.collect::<Vec<_>>().join("\n")
    });
    (trial, exit)
}

fn warn_about_uncommitted_manifests(proposal: &mut Proposal, mut new: Vec<String>) -> Result<()> {
    let usual = Config::from_text("")?.checks;
    new.retain(|path| usual.setup_reads(path) && !path.contains("node_modules/"));
    let warning = english!("init.uncommitted", new = some_of(&new));
    proposal.warnings.extend((!new.is_empty()).then_some(warning));
    Ok(())
}
