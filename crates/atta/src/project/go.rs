//! Proposes checks for Go modules.

use atta_text::english;

use super::folder::Folder;
use super::proposal::{Check, Proposal};
use super::shell::{Command, words};
use super::suite::{self, REPORT, Step, StepKind};
use super::usage::Usage;

pub fn propose(folder: &Folder, usage: &Usage) -> Option<Proposal> {
    let mut proposal =
        folder.has("go.mod").then(|| Proposal::of(english!("init.go"), &["**/*_test.go", "**/testdata/**"]))?;
    if folder.has("go.sum") && !folder.has("vendor/modules.txt") {
        proposal.setup.push("go mod download".to_owned());
    }
    let reports = folder.installed("gotestsum");
    let step = |variables: &str, arguments: &Command| {
        let arguments = arguments.without("-failfast --failfast -json").to_string();
        match reports {
            true => Step(StepKind::Reports, words([variables, "gotestsum --junitfile", REPORT, "--", &arguments])),
            false => Step(StepKind::Tests, words([variables, "go test", &arguments])),
        }
    };
    let recognise = |command: &Command| Some(step(&command.parts().0.join(" "), &command.arguments_of("go test")?));
    let all = Command(vec!["./...".to_owned()]);
    let is_whole = |own: &Command| own.has("./...") && !own.has("-run -bench -fuzz -short -c -exec");
    let in_ci = usage.uses("go test").find(is_whole).unwrap_or_else(|| all.clone());
    let steps = usage.test_steps("", &recognise).unwrap_or_else(|| vec![step("", &in_ci)]);
    proposal.checks.push(suite::check(folder, &steps).or(suite::check(folder, &[step("", &all)])));
    proposal.warnings.extend((!reports).then(|| english!("init.install_gotestsum")));

    let linters = [
        ("vet", "go vet ./...", usage.mentions(&["go vet", ") vet", "go-vet"])),
        ("staticcheck", "staticcheck ./...", folder.has("staticcheck.conf") || usage.mentions(&["staticcheck"])),
    ];
    proposal.checks.extend(linters.iter().filter(|linter| linter.2).map(|(name, run, _)| Check::lint(name, *run)));
    if folder.has_prefix(&[".golangci."]) || usage.mentions(&["golangci"]) {
        let lint =
            |flags: &str| Check::lint("golangci-lint", words(["golangci-lint run --allow-parallel-runners", flags]));
        // A newer version than the project uses often reports problems on the base. It can still check the changed
        // lines.
        proposal.checks.push(lint("").or(lint("--new-from-rev=origin/HEAD")));
    }
    let settings: String = folder.paths_with_prefix(".golangci.").map(|name| folder.text(name)).collect();
    let mut formatters = ["gofumpt", "goimports", "gofmt", "go fmt", "go-fmt"].into_iter();
    let used = |name: &&str| usage.mentions(&[name]) || settings.contains(name);
    proposal.checks.extend(formatters.find(used).map(|name| {
        // gofumpt and goimports include gofmt's formatting, so gofmt is a safe fallback.
        Check::format(format!("{} -w .", if folder.installed(name) { name } else { "gofmt" }))
    }));
    Some(proposal)
}
