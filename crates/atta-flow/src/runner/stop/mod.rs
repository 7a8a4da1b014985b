//! Finds out whether a command stopped before it had run all tests. Tests can print anything, so a runner's message
//! counts only at the position where the runner prints it.

mod execution;
mod javascript;
mod launchers;
mod pytest;
#[cfg(test)]
mod tests;
mod unreported;

use atta_text::english;

use self::execution::{Execution, number};
use super::commands::{Commands, RUNNERS};
use super::output::{self, SUMMARY, after_last};
use super::{Case, Settings};

atta_text::patterns! {
    flags "m";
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

/// Returns the reason why a command with failing tests may not have run all tests. The text is a clause for a message.
pub fn stopped_early(command: &str, settings: &Settings, status: i32, output: &str, cases: &[Case]) -> Option<String> {
    let (commands, streams) = (Commands::follow(command, &settings.text, &settings.scripts), output::streams(output));
    let whole: String = streams.values().map(String::as_str).collect();
    let execution = |output| Execution { commands: &commands, settings: &settings.text, output, cases, status };
    let by_output = [pytest::stopped, javascript::stopped, javascript::unreported_failure, cargo, go, bats, killed];
    (streams.values().find_map(|output| by_output.iter().find_map(|rule| rule(&execution(output)))))
        .or_else(|| launchers::stopped(&execution(&streams[""]), &streams))
        .or_else(|| javascript::configured_to_bail(&execution(&streams[""])))
        .or_else(|| configured_to_fail_fast(&execution(&streams[""])))
        .or_else(|| pytest::configured_to_stop(&execution(&whole)))
        .or_else(|| javascript::exited(&execution(&whole)))
        .or_else(|| unreported::failure(&execution(&whole)))
}

fn cargo(execution: &Execution) -> Option<String> {
    if CARGO.is_match(after_last(&SUMMARY, execution.output)) && !execution.commands.has(&["--no-fail-fast"]) {
        return Some(english!("runner.cargo_stopped"));
    }
    let summary = NEXTEST.captures_iter(execution.output).last()?;
    Some(english!("runner.nextest_stopped", ran = &summary[1], total = summary.get(2)?.as_str()))
}

fn go(execution: &Execution) -> Option<String> {
    let is_go = execution.commands.running(&["go", "gotestsum"]).next().is_some()
        || execution.commands.running(&RUNNERS).next().is_none();
    let crashed = || GO_UNFINISHED.is_match(execution.output) || GO_CRASH.is_match(execution.output);
    (is_go && GO_FAILURE.is_match(execution.output) && crashed()).then(|| english!("runner.go_package_ended"))
}

fn bats(execution: &Execution) -> Option<String> {
    let warning = BATS.captures(after_last(&BATS_TEST, execution.output))?;
    // The tests after a failed `setup_file` are treated like the tests of a file that did not load.
    let explained =
        execution.failures().any(|name| name.ends_with("setup_file failed")) && !execution.commands.has(&["--abort"]);
    (number(&warning[1]) < number(&warning[2]) && !explained)
        .then(|| english!("runner.bats_stopped", ran = &warning[1], total = &warning[2]))
}

fn killed(execution: &Execution) -> Option<String> {
    let mut last_lines = after_last(&SUMMARY, execution.output).lines().filter(|line| !line.is_empty()).rev().take(4);
    last_lines.any(|line| KILLED.is_match(line)).then(|| english!("runner.killed"))
}

/// These runners do not report whether any tests were left, so the flag alone counts.
fn configured_to_fail_fast(execution: &Execution) -> Option<String> {
    let flags = [
        "-failfast",
        "-test.failfast",
        "--failfast",
        "--fail-fast",
        "--stop-on-failure",
        "--stop-on-defect",
        "-Dsurefire.skipAfterFailureCount",
    ];
    let is_configured = execution.commands.has(&flags)
        || execution.commands.all().flatten().any(|word| word.starts_with("GOFLAGS=") && word.ends_with("-failfast"))
        || FAIL_FAST_SETTING.is_match(execution.settings);
    (is_configured && !execution.commands.has(&["--no-fail-fast"]) && !NEXTEST.is_match(execution.output))
        .then(|| english!("runner.set_to_stop"))
}
