//! Proposes checks for shell scripts that are tested with Bats.

use std::collections::BTreeSet;

use atta_text::english;

use super::folder::Folder;
use super::proposal::Proposal;
use super::shell::{Command, quote, words};
use super::suite::{self, REPORT, Step, StepKind};
use super::usage::Usage;

pub const VARIABLE: &str = "BATS_REPORT_FILENAME=";
pub const FLAGS: &str = "--report-formatter junit --output .";
pub const REPLACED: &str = "--abort --report-formatter= --output= -o=";

pub fn propose(folder: &Folder, usage: &Usage) -> Option<Proposal> {
    let files = folder.paths_with_prefix("").filter(|path| path.ends_with(".bats"));
    let dirs: BTreeSet<&str> = files.map(|path| path.rsplit_once('/').map_or(".", |(dir, _)| dir)).collect();
    // Deeper folders often contain the tests of helper libraries.
    let dirs: Vec<String> = dirs.into_iter().filter(|dir| dir.matches('/').count() < 2).map(quote).collect();
    if dirs.is_empty() || folder.text("package.json").contains("\"bats\"") {
        return None;
    }
    let step = |command: &Command| {
        let mut command = command.without(REPLACED);
        command.0.insert(command.find("bats")? + 1, FLAGS.to_owned());
        Some(Step(StepKind::Reports, words([format!("{VARIABLE}{REPORT}").as_str(), &command.to_string()])))
    };
    let usual = || Some(vec![step(&Command([vec!["bats".to_owned()], dirs].concat()))?]);
    let steps = usage.test_steps("", &step).or_else(usual)?;
    let mut proposal = Proposal::of(english!("init.bats"), &["**/*.bats", "**/{test,tests}/**"]);
    proposal.checks.push(suite::check(folder, &steps));
    Some(proposal)
}
