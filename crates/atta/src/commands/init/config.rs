//! Writes a proposal as `atta.toml`.

use atta_connectors::forge::Remote;
use atta_text::english;
use serde_json::json;

use crate::project::{Check, Kind, Proposal, TEST};

/// In a trial, a check prints this marker if its own set-up steps fail.
pub const NOT_INSTALLED: &str = "atta-init:not-installed";

fn line(key: &str, value: &str) -> String {
    format!("{key} = {}", toml::Value::from(value))
}

fn line_or_example(key: &str, value: Option<&str>, example: &str) -> String {
    value.map_or_else(|| format!("# {}", line(key, example)), |value| line(key, value))
}

fn table(check: &Check) -> String {
    let dir = Some(check.dir.as_str()).filter(|dir| !dir.is_empty());
    let keys = [("run", Some(check.run.as_str())), ("dir", dir), ("junit", check.junit.as_deref())];
    let lines: String = keys.iter().filter_map(|(key, value)| Some(format!("\n{}", line(key, (*value)?)))).collect();
    format!("\n[checks.named.{}]{lines}", check.name)
}

pub fn render(proposal: &Proposal, language: Option<&str>, forge: Option<&Remote>) -> String {
    let test = proposal.test();
    let unused = if proposal.test_files.is_empty() { "# " } else { "" };
    let mut checks = vec![
        line_or_example("setup", proposal.setup_command().as_deref(), "make deps"),
        line_or_example("test", test.map(Check::run_from_root).as_deref(), "make test"),
        line_or_example("junit", test.and_then(|test| test.junit.as_deref()), "report.xml"),
        line_or_example("format", proposal.format_command().as_deref(), "make format"),
        format!("{unused}test_files = {}", json!(proposal.test_files)),
    ];
    checks.extend(proposal.checks.iter().filter(|check| check.name != TEST && check.kind != Kind::Format).map(table));
    for left in &proposal.left_out {
        let text = english!("init.left_out_comment", name = left.name, reason = left.reason, run = left.run);
        checks.push(crate::output::safe(&text).lines().map(|line| format!("\n# {line}")).collect());
    }
    let text = include_str!("../../../templates/atta.toml")
        .replace("# {language}", &line_or_example("language", language, "ja"))
        .replace("# {checks}", &checks.join("\n"));
    text + &forge.map(forge_table).unwrap_or_default()
}

/// Builds the configuration for a trial. Each check runs its own set-up steps, so a tool that cannot be installed fails
/// only that check.
pub fn for_trial(setup: &[String], checks: &[Check]) -> String {
    let with_setup = |check: &Check| match check.setup.join(" && ").as_str() {
        "" => table(check),
        setup => table(&check.with_command(format!("{setup} || {{ echo {NOT_INSTALLED}; exit 127; }}; {}", check.run))),
    };
    format!("[checks]\n{}{}", line("setup", &setup.join(" && ")), checks.iter().map(with_setup).collect::<String>())
}

pub fn token_variable(forge: &Remote) -> String {
    format!("{}_TOKEN", json!(forge.kind).as_str().unwrap_or_default().to_uppercase())
}

fn forge_table(forge: &Remote) -> String {
    let (kind, url, repo, token) = (json!(forge.kind), json!(forge.url), json!(forge.repo), token_variable(forge));
    format!(
        "\n[forge]\nkind = {kind}\nurl = {url}\nrepo = {repo}\ntoken_env = \"{token}\"\n# ci = \"none\"  # if this repository has no CI to wait for\n"
    )
}
