//! Finds out how a pytest session ended. A failed test's output may contain whole sessions of another pytest.

use std::collections::BTreeSet;

use atta_text::english;

use super::execution::{Execution, number};
use crate::runner::output::{SUMMARY, before_first};
use crate::runner::shell::is_shell_setup;

atta_text::patterns! {
    flags "m";
    BANNER = r"^!+ (.+) !+$|^(INTERNALERROR)> ";
    /// pytest writes its banner after all such lines.
    SECTION = r"^(=+ .+ =+|-+ .+ -+|_+ .+ _+)$|^(FAILED|ERROR) ";
    DETAILS = r"^=+ (FAILURES|ERRORS) =+$";
    COLLECTED = r"^(?:collecting \.\.\. )?collected ([0-9]+) items?(?:.* / ([0-9]+) selected)?$";
    CRASH = r"^\[gw[0-9]+\] node down: ";
    ADDOPTS = r"^[ \t]*addopts *[=:](.*(?:\n[ \t].*)*)";
    /// A letter such as `r` or `k` takes the rest of the word as its value.
    EXIT_FIRST = r"\A(-[vqsl]*x[[:alpha:]]*|--exitfirst)\z";
    MAXFAIL = r"^!+ stopping after [0-9]+ failures !+$";
}

pub fn stopped(execution: &Execution) -> Option<String> {
    let progress = before_first(&DETAILS, execution.output);
    let reason = match last_banner(execution.output) {
        Some(banner) if banner.contains("stopping after ") => {
            (!all_ran(execution) || sessions(execution) > 1).then(|| english!("runner.pytest_stopped"))?
        }
        Some(banner) if banner.ends_with("during collection") => english!("runner.pytest_did_not_load"),
        Some("INTERNALERROR") => english!("runner.pytest_crashed"),
        Some(banner) if ["Interrupt", "Exit: "].iter().any(|sign| banner.contains(sign)) => {
            english!("runner.pytest_interrupted")
        }
        _ if CRASH.is_match(progress) && !reached_end(progress) => english!("runner.pytest_worker_crashed"),
        _ if sessions(execution) > 1 && execution.commands.has(&["-x", "--exitfirst", "--maxfail"]) => {
            MAXFAIL.is_match(execution.output).then(|| english!("runner.pytest_stopped"))?
        }
        _ => return None,
    };
    Some(reason)
}

/// A pipe or a redirection can hide pytest's banner, so its options count unless the output shows that all tests ran.
pub fn configured_to_stop(execution: &Execution) -> Option<String> {
    let addopts = ADDOPTS.captures_iter(execution.settings).last().map_or("", |found| found.extract::<1>().1[0]);
    let uncommented = addopts.lines().map(|line| line.split('#').next().unwrap_or(line));
    let from_file = uncommented.flat_map(|line| line.split([' ', '\t', '"', '\'', ',', '[', ']']));
    let from_file: Vec<&str> = from_file.filter(|word| !word.is_empty()).collect();
    let exported = execution
        .commands
        .all()
        .filter(|words| is_shell_setup(words))
        .flat_map(|words| words.iter().copied().skip_while(|word| !word.starts_with("PYTEST_ADDOPTS=")));
    let exported: Vec<&str> = exported.collect();
    let failures = execution.failures().count();
    let is_configured = execution.commands.running(&["pytest", "py.test", "tox", "nox", "hatch"]).any(|words| {
        let own = words.split(|word| word.starts_with('|')).next().unwrap_or(words);
        let from_file = if own.iter().any(|word| word.contains("addopts=")) { &[] } else { &from_file[..] };
        (1..=failures).contains(&max_failures(&[from_file, &exported, own].concat()))
    });
    (is_configured && !all_ran(execution)).then(|| english!("runner.pytest_set_to_stop"))
}

/// Returns the limit on failures. The last option wins, and 0 means no limit.
fn max_failures(words: &[&str]) -> usize {
    let limit = |at: usize| match words[at].trim_start_matches("PYTEST_ADDOPTS=").trim_start_matches(['"', '\'']) {
        "--maxfail" => words.get(at + 1).copied(),
        word if EXIT_FIRST.is_match(word) => Some("1"),
        word => word.strip_prefix("--maxfail="),
    };
    (0..words.len()).rev().find_map(limit).map_or(0, |limit| limit.parse().unwrap_or(1))
}

fn reached_end(progress: &str) -> bool {
    progress.lines().any(|line| line.ends_with("[100%]"))
}

fn all_ran(execution: &Execution) -> bool {
    let progress = before_first(&DETAILS, execution.output);
    let collected = COLLECTED.captures(progress).and_then(|found| found.get(2).or(found.get(1)));
    let tests = || execution.cases.iter().map(|(name, _)| name).collect::<BTreeSet<_>>().len();
    reached_end(progress) || collected.is_some_and(|count| number(count.as_str()) == tests())
}

fn sessions(execution: &Execution) -> usize {
    execution.commands.running(&["pytest", "tox", "nox"]).count()
}

fn last_banner(output: &str) -> Option<&str> {
    let mut seen_summary = false;
    for line in output.lines().rev() {
        if let Some(banner) = BANNER.captures(line) {
            return banner.get(1).or(banner.get(2)).map(|words| words.as_str());
        }
        let is_summary = SUMMARY.is_match(line);
        if (is_summary && seen_summary) || (!is_summary && SECTION.is_match(line)) {
            break;
        }
        seen_summary |= is_summary;
    }
    None
}
