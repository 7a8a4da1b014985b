//! Proposes checks for Ruby projects.

use atta_text::english;

use super::folder::Folder;
use super::proposal::{Check, Proposal};
use super::suite::{self, REPORT, Step, StepKind};
use super::usage::Usage;

const RSPEC: &str = "bundle exec rspec --no-fail-fast";

pub fn propose(folder: &Folder, _: &Usage) -> Option<Proposal> {
    let gems = folder.text("Gemfile") + &folder.text("Gemfile.lock");
    let found = folder.has(".rspec") || gems.contains("rspec");
    let mut proposal = found.then(|| Proposal::of(english!("init.ruby"), &["**/spec/**"]))?;
    proposal.setup.push("bundle install".to_owned());
    let step = if gems.contains("rspec_junit_formatter") {
        Step(StepKind::Reports, format!("{RSPEC} --format progress --format RspecJunitFormatter --out {REPORT}"))
    } else {
        proposal.warnings.push(english!("init.add_rspec_formatter"));
        Step(StepKind::Tests, RSPEC.to_owned())
    };
    proposal.checks.push(suite::check(folder, &[step]));
    proposal.checks.extend(folder.has(".rubocop.yml").then(|| Check::lint("rubocop", "bundle exec rubocop")));
    Some(proposal)
}
