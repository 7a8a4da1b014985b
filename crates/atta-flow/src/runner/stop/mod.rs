//! Finds out whether a command gave up before it had run all tests.
//! Tests can print anything, so a runner's words count only in the place where the runner writes them.

mod javascript;
mod launchers;
mod pytest;
#[cfg(test)]
mod tests;
mod unreported;

use super::commands::{Commands, RUNNERS};
use super::output::{self, SUMMARY, after_last};
use super::{Case, Outcome, Settings};

patterns! {
    NEXTEST = r"^ +Summary \[.*\] ([0-9]+)(?:/([0-9]+))? tests? run: ";
    CARGO = r"^error: test failed, to rerun pass ";
    GO_FAILURE = r"^(=== FAIL: |FAIL\t)";
    GO_CRASH = r"^(panic|fatal error): .*\n(.*\n){0,20}goroutine [0-9]+ .*\[";
    GO_UNFINISHED = r"^=== FAIL: .* \(unknown\)$";
    BATS = r"^# bats warning: Executed ([0-9]+) instead of expected ([0-9]+) tests$";
    BATS_TEST = r"^(not )?ok [0-9]+ ";
    FAIL_FAST_SETTING = r"^[ \t]*(--fail-fast\r?$|failFast *= *true|<skipAfterFailureCount> *[1-9])";
    KILLED = concat!(
        r"^(.*: (line [0-9]+: )? *[0-9]+ )?(Killed|Terminated|Segmentation fault|Aborted)( \(core dumped\))?(  .*)?$|",
        r"^make.*\*\*\* \[.*\] (Error (124|137|143)|Killed|Terminated)$|^npm (error|ERR!) signal SIG|^\++ Timeout \++$|",
        r"^timeout: sending signal ",
    );
}

/// What is known of a command that had failing tests.
struct Run<'a> {
    commands: &'a Commands<'a>,
    settings: &'a str,
    /// The output of one package, or that of the command itself.
    output: &'a str,
    cases: &'a [Case],
    status: i32,
}

impl Run<'_> {
    fn failures(&self) -> impl Iterator<Item = &str> {
        self.cases.iter().filter(|(_, outcome)| *outcome >= Outcome::Failed).map(|(name, _)| name.as_str())
    }
}

/// For a command that had failing tests: why it may have left tests out, as a clause for people.
pub fn stopped_early(command: &str, settings: &Settings, status: i32, output: &str, cases: &[Case]) -> Option<String> {
    let (commands, streams) = (Commands::follow(command, settings), output::streams(output));
    let whole: String = streams.values().map(String::as_str).collect();
    let run = |output| Run { commands: &commands, settings: &settings.text, output, cases, status };
    let by_output = [pytest::stopped, javascript::stopped, javascript::left_out, cargo, go, bats, killed];
    (streams.values().find_map(|output| by_output.iter().find_map(|rule| rule(&run(output)))))
        .or_else(|| launchers::gave_up(&run(&streams[""]), &streams))
        .or_else(|| javascript::told_to_bail(&run(&streams[""])))
        .or_else(|| told_to_fail_fast(&run(&streams[""])))
        .or_else(|| pytest::told_to_stop(&run(&whole)))
        .or_else(|| javascript::exited(&run(&whole)))
        .or_else(|| unreported::failure(&run(&whole)))
}

fn number(digits: &str) -> usize {
    digits.parse().unwrap_or(usize::MAX)
}

fn cargo(run: &Run) -> Option<String> {
    if CARGO.is_match(after_last(&SUMMARY, run.output)) && !run.commands.has(&["--no-fail-fast"]) {
        return Some("cargo stopped at the first test program that failed".to_owned());
    }
    let summary = NEXTEST.captures_iter(run.output).last()?;
    Some(format!("nextest ran only {} of {} tests", &summary[1], summary.get(2)?.as_str()))
}

fn go(run: &Run) -> Option<String> {
    let is_go =
        run.commands.running(&["go", "gotestsum"]).next().is_some() || run.commands.running(&RUNNERS).next().is_none();
    let crashed = || GO_UNFINISHED.is_match(run.output) || GO_CRASH.is_match(run.output);
    (is_go && GO_FAILURE.is_match(run.output) && crashed())
        .then(|| "a Go test ended its whole package with a panic, an exit or a timeout".to_owned())
}

fn bats(run: &Run) -> Option<String> {
    let warning = BATS.captures(after_last(&BATS_TEST, run.output))?;
    // The tests after a failed `setup_file` are like those of a file that did not load.
    let explained = run.failures().any(|name| name.ends_with("setup_file failed")) && !run.commands.has(&["--abort"]);
    (number(&warning[1]) < number(&warning[2]) && !explained)
        .then(|| format!("Bats ran only {} of {} tests", &warning[1], &warning[2]))
}

fn killed(run: &Run) -> Option<String> {
    let mut last_lines = after_last(&SUMMARY, run.output).lines().filter(|line| !line.is_empty()).rev().take(4);
    last_lines.any(|line| KILLED.is_match(line)).then(|| "the runner was killed or ran out of time".to_owned())
}

/// These runners do not say whether any test was left.
fn told_to_fail_fast(run: &Run) -> Option<String> {
    let flags = [
        "-failfast",
        "-test.failfast",
        "--failfast",
        "--fail-fast",
        "--stop-on-failure",
        "--stop-on-defect",
        "-Dsurefire.skipAfterFailureCount",
    ];
    let told = run.commands.has(&flags)
        || run.commands.all().flatten().any(|word| word.starts_with("GOFLAGS=") && word.ends_with("-failfast"))
        || FAIL_FAST_SETTING.is_match(run.settings);
    (told && !run.commands.has(&["--no-fail-fast"]) && !NEXTEST.is_match(run.output))
        .then(|| "the runner is set to stop at a failure".to_owned())
}
