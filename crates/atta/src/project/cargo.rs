//! Proposes checks for Rust projects.

use atta_text::english;

use super::folder::{Folder, items, strings, workspace_folders};
use super::proposal::{Check, Proposal};
use super::shell::{Command, quote, run_all, split, words};
use super::suite::{self, Step, StepKind};
use super::usage::Usage;

const SETTINGS: &str = r#"printf '[profile.default.junit]\npath = "junit.xml"' > "$TMPDIR/nextest.toml""#;
const NEXTEST: &str = r#"cargo nextest run --no-fail-fast --tool-config-file "atta:$TMPDIR/nextest.toml""#;

pub fn propose(folder: &Folder, usage: &Usage) -> Option<Proposal> {
    let manifest = folder.has("Cargo.toml").then(|| folder.data("Cargo.toml"))?;
    let kind = if manifest["workspace"].is_object() {
        english!("init.cargo_workspace")
    } else {
        english!("init.cargo_package")
    };
    let mut proposal = Proposal::of(kind, &["**/tests/**", "**/tests.rs"]);
    proposal.setup.push("cargo fetch".to_owned());
    let scope = scope(usage);
    let is_runner =
        |command: &Command| ["cargo test", "cargo nextest"].iter().any(|c| command.arguments_of(c).is_some());
    let from_makefile =
        usage.test_steps("", &|command| is_runner(command).then(|| Step(StepKind::Tests, command.to_string())));
    // The Makefile's other steps keep their order, and one command for all tests replaces its test steps.
    let around = |run: String| {
        let mut steps = from_makefile.clone().unwrap_or_default();
        let first = steps.iter().position(Step::is_test).unwrap_or_default();
        steps.retain(|step| !step.is_test());
        steps.insert(first, Step(StepKind::Tests, run));
        suite::check(folder, &steps).run
    };
    let plain = Check::tests(around(format!("cargo test --no-fail-fast {scope}")), None);
    if folder.installed("cargo-nextest") {
        let (own, has_library) = targets(folder);
        let filter: Vec<String> = own.iter().map(|name| format!("not binary(={name})")).collect();
        let filter = if own.is_empty() { String::new() } else { format!("-E {}", quote(&filter.join(" & "))) };
        let run = around(format!("{SETTINGS} && {}", words([NEXTEST, &scope, &filter, "--no-tests=pass"])));
        proposal.checks.push(Check::tests(run, Some(&report(folder))).or(plain));
        let rest = |targets: &str| Check::tests(format!("cargo test --no-fail-fast {scope} {targets}"), None);
        proposal.checks.extend(has_library.then(|| rest("--doc").named("doctests")));
        let own: Vec<String> = own.iter().map(|name| format!("--test {}", quote(name))).collect();
        proposal.checks.extend((!own.is_empty()).then(|| rest(&own.join(" ")).named("own-harness")));
    } else {
        proposal.checks.push(plain);
        proposal.warnings.push(english!("init.install_nextest"));
    }
    proposal.checks.extend(variants(from_makefile.as_deref().unwrap_or_default()));
    proposal.checks.extend(clippy(folder, usage));
    if folder.has_any(&["rustfmt.toml", ".rustfmt.toml"]) || usage.mentions(&["cargo fmt", "rustfmt", "id: fmt"]) {
        proposal.checks.push(Check::format("cargo fmt --all"));
    }
    Some(proposal)
}

/// Proposes a check for the Makefile's test commands that differ from the main check in more than packages and
/// features.
fn variants(from_makefile: &[Step]) -> Option<Check> {
    let covered = "cargo test nextest run --workspace --all --exclude= --all-features --features= -F= --doc --lib --tests --locked --no-fail-fast --verbose -v --quiet -q";
    let commands = from_makefile.iter().filter(|step| step.is_test()).filter_map(|step| split(&step.1)?.pop());
    let others: Vec<String> =
        commands.filter(|own| !own.without(covered).0.is_empty()).map(|own| own.to_string()).collect();
    (!others.is_empty()).then(|| Check::tests(run_all(&others), None).named("test-variants"))
}

/// Returns the package and feature flags of the project's broadest `cargo test` command.
fn scope(usage: &Usage) -> String {
    let calls = ["cargo test", "cargo nextest run", "cargo hack test", "cargo llvm-cov"];
    let uses: Vec<Command> = calls.iter().flat_map(|call| usage.uses(call)).collect();
    let only = |command: &Command, flags: &[&str]| {
        let pairs = command.0.iter().zip(command.0.iter().skip(1).map(Some).chain([None]));
        let kept = pairs.filter_map(|(word, next)| match word.split_once('=') {
            Some((flag, _)) => flags.contains(&flag).then(|| word.clone()),
            None => Some(format!("{word} {}", next.filter(|_| flags.contains(&word.as_str()))?)),
        });
        Some(kept.collect::<Vec<_>>().join(" ")).filter(|kept| !kept.is_empty())
    };
    let whole = || uses.iter().filter(|own| !own.has("-p --package --manifest-path --no-default-features"));
    let features = match uses.iter().any(|own| own.has("--all-features --each-feature --feature-powerset")) {
        true => Some("--all-features".to_owned()),
        false => whole().filter_map(|own| only(own, &["--features", "-F"])).max_by_key(String::len),
    };
    let excluded = whole().find_map(|own| only(own, &["--exclude"]));
    words(["--workspace", &excluded.unwrap_or_default(), &features.unwrap_or_default()])
}

/// Returns the tests with a custom harness, which nextest cannot list, and whether any package can have doctests.
fn targets(folder: &Folder) -> (Vec<String>, bool) {
    let workspace = &folder.data("Cargo.toml")["workspace"];
    let members = workspace_folders(folder.folders_containing("Cargo.toml"), strings(&workspace["members"]));
    let (mut own, mut has_library) = (Vec::new(), false);
    for package in members.iter().map(|dir| folder.at(dir)).chain([folder.clone()]) {
        let manifest = package.data("Cargo.toml");
        let tests = items(&manifest["test"]).filter(|test| test["harness"] == false && test["test"] != false);
        own.extend(tests.filter_map(|test| Some(test["name"].as_str()?.to_owned())));
        has_library |= package.has("src/lib.rs") || manifest["lib"].is_object();
    }
    (own, has_library)
}

/// Returns the path of nextest's report. The project's own nextest settings override atta's.
fn report(folder: &Folder) -> String {
    let settings = folder.data(".config/nextest.toml");
    let store = settings["store"]["dir"].as_str().unwrap_or("target/nextest");
    format!("{store}/default/{}", settings["profile"]["default"]["junit"]["path"].as_str().unwrap_or("junit.xml"))
}

fn clippy(folder: &Folder, usage: &Usage) -> Option<Check> {
    let uses = usage.uses("cargo clippy").filter(|own| !own.has("--fix --message-format --target -p --package"));
    let strictest = uses.max_by_key(|own| own.0.iter().any(|word| word.starts_with("-D") || word == "--deny"));
    let configured = folder.has_any(&["clippy.toml", ".clippy.toml"])
        || folder.text("Cargo.toml").contains("lints.clippy")
        || usage.mentions(&["clippy"]);
    let usual = configured.then(|| "--workspace --all-targets -- -D warnings".to_owned());
    let arguments = strictest.map(|own| own.to_string()).or(usual)?;
    Some(Check::lint("clippy", words(["cargo clippy", &arguments])))
}
