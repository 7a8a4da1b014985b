//! Go.

use super::folder::Folder;
use super::habits::Habits;
use super::proposal::{Check, Proposal};
use super::shell::{Command, words};
use super::suite::{self, Does, REPORT, Step};

pub fn propose(folder: &Folder, habits: &Habits) -> Option<Proposal> {
    let mut proposal =
        folder.has("go.mod").then(|| Proposal::of("a Go module", &["**/*_test.go", "**/testdata/**"]))?;
    if folder.has("go.sum") && !folder.has("vendor/modules.txt") {
        proposal.setup.push("go mod download".to_owned());
    }
    let reports = folder.installed("gotestsum");
    let step = |variables: &str, arguments: &Command| {
        let arguments = arguments.without("-failfast --failfast -json").to_string();
        match reports {
            true => Step(Does::Reports, words([variables, "gotestsum --junitfile", REPORT, "--", &arguments])),
            false => Step(Does::Tests, words([variables, "go test", &arguments])),
        }
    };
    let recognise = |command: &Command| Some(step(&command.parts().0.join(" "), &command.arguments_of("go test")?));
    let all = Command(vec!["./...".to_owned()]);
    let is_whole = |own: &Command| own.has("./...") && !own.has("-run -bench -fuzz -short -c -exec");
    let in_ci = habits.uses("go test").find(is_whole).unwrap_or_else(|| all.clone());
    let steps = habits.test_steps("", &recognise).unwrap_or_else(|| vec![step("", &in_ci)]);
    proposal.checks.push(suite::check(folder, &steps).or(suite::check(folder, &[step("", &all)])));
    proposal.warnings.extend((!reports).then(|| "Install gotestsum to get a report of each Go test.".to_owned()));

    let linters = [
        ("vet", "go vet ./...", habits.mentions(&["go vet", ") vet", "go-vet"])),
        ("staticcheck", "staticcheck ./...", folder.has("staticcheck.conf") || habits.mentions(&["staticcheck"])),
    ];
    proposal.checks.extend(linters.iter().filter(|linter| linter.2).map(|(name, run, _)| Check::lint(name, *run)));
    if folder.has_starting(&[".golangci."]) || habits.mentions(&["golangci"]) {
        let lint =
            |flags: &str| Check::lint("golangci-lint", words(["golangci-lint run --allow-parallel-runners", flags]));
        // A newer version than the project's often finds faults on the base. It can still judge the changed lines.
        proposal.checks.push(lint("").or(lint("--new-from-rev=origin/HEAD")));
    }
    let settings: String = folder.starting(".golangci.").map(|name| folder.text(name)).collect();
    let mut formatters = ["gofumpt", "goimports", "gofmt", "go fmt", "go-fmt"].into_iter();
    let used = |name: &&str| habits.mentions(&[name]) || settings.contains(name);
    proposal.checks.extend(formatters.find(used).map(|name| {
        // The other two format as gofmt does, and do more.
        Check::format(format!("{} -w .", if folder.installed(name) { name } else { "gofmt" }))
    }));
    Some(proposal)
}
