//! Detects early stops of programs that start several runners: Maven, Gradle, pnpm, Turborepo, make and the shell.

use std::collections::BTreeMap;

use atta_text::english;

use super::execution::{Execution, number};
use crate::runner::commands::is_runner;
use crate::runner::output::{SUMMARY, after_last};
use crate::runner::shell::is_shell_setup;

atta_text::patterns! {
    flags "m";
    MAVEN_SKIPPED = r"^\[INFO\] (.*?) \.* ?SKIPPED$";
    MAVEN_CRASH = r"^\[ERROR\] .*(The forked VM terminated without properly saying goodbye|There was a timeout .*the fork)";
    MAVEN_RESUME = r"^\[ERROR\] +mvn <[a-z]+> -rf :";
    pub GRADLE = r"^Execution failed for task '(:[^']*)'\.$";
    GRADLE_PROJECTS = r#"^include[ (]+["']"#;
    PNPM = r"^[^[:word:]\n]*ERR_PNPM_RECURSIVE_(RUN|EXEC)_FIRST_FAIL";
    PNPM_SCOPE = r"^Scope: (?:all )?([0-9]+) ";
    pub TURBO = r"^ Tasks: +([0-9]+) successful, ([0-9]+) total\n.*\n.*\nFailed: +(.*)";
    TURBO_SCOPE = r"^ *• Running .* in ([0-9]+) packages$";
    MAKE = r"^g?make(?:\[[0-9]+\])?: \*\*\* \[(?:.*: )?(.*)\] Error [0-9]+$";
}

/// `streams` has the output of each package, and the launcher's own output.
pub fn stopped(execution: &Execution, streams: &BTreeMap<String, String>) -> Option<String> {
    let ending = after_last(&SUMMARY, execution.output);
    (maven(execution, ending).or_else(|| gradle(execution, ending)))
        .or_else(|| pnpm(execution, ending, streams))
        .or_else(|| turbo(execution, ending, streams.len() - 1))
        .or_else(|| make(execution, ending))
        .or_else(|| chain(execution))
}

fn maven(execution: &Execution, ending: &str) -> Option<String> {
    let reactor = ending.rsplit_once("[INFO] Reactor Summary").map(|(_, modules)| modules);
    if let Some(module) = reactor.and_then(|modules| MAVEN_SKIPPED.captures(modules)) {
        return Some(english!("runner.maven_skipped_module", module = &module[1]));
    }
    let before_failsafe = ending.contains("Failed to execute goal org.apache.maven.plugins:maven-surefire-plugin")
        && execution.settings.contains("maven-failsafe-plugin")
        && execution.commands.has(&["verify", "install", "integration-test"]);
    let reason = match () {
        () if MAVEN_CRASH.is_match(ending) => english!("runner.maven_crashed"),
        // With --quiet, Maven does not list its modules.
        () if reactor.is_none() && MAVEN_RESUME.is_match(ending) => english!("runner.maven_stopped"),
        () if before_failsafe => english!("runner.maven_no_integration_tests"),
        () => return None,
    };
    Some(reason)
}

fn gradle(execution: &Execution, ending: &str) -> Option<String> {
    let task = GRADLE.captures(ending)?;
    let several_projects = task[1].matches(':').count() > 1 || GRADLE_PROJECTS.is_match(execution.settings);
    (several_projects && !execution.commands.has(&["--continue"]))
        .then(|| english!("runner.gradle_stopped", task = &task[1]))
}

fn pnpm(execution: &Execution, ending: &str, streams: &BTreeMap<String, String>) -> Option<String> {
    let ended = streams.values().filter(|stream| matches!(stream.lines().last(), Some("Done" | "Failed"))).count();
    let some_left = match PNPM_SCOPE.captures(execution.output) {
        Some(scope) => ended.max(1) < number(&scope[1]),
        None => execution.commands.running(&["pnpm"]).flatten().any(|word| ["-r", "--recursive"].contains(word)),
    };
    (some_left && PNPM.is_match(ending)).then(|| english!("runner.pnpm_stopped"))
}

fn turbo(execution: &Execution, ending: &str, started: usize) -> Option<String> {
    let [successful, total, failed] = TURBO.captures(ending)?.extract().1;
    let cancelled = number(successful).saturating_add(failed.split(", ").count()) < number(total);
    let unstarted = TURBO_SCOPE.captures(execution.output).is_some_and(|scope| started.max(1) < number(&scope[1]));
    let continues = execution.commands.all().flatten().any(|word| ["--continue", "--continue=always"].contains(word));
    ((cancelled || unstarted) && !continues).then(|| english!("runner.turborepo_stopped"))
}

fn make(execution: &Execution, ending: &str) -> Option<String> {
    let target = MAKE.captures_iter(ending).last()?.extract::<1>().1[0];
    let continues = execution.commands.has(&["-k", "--keep-going"]);
    let later_goal = execution.commands.running(&["make"]).any(|words| {
        let mut later = words.iter().skip_while(|word| **word != target).skip(1);
        later.any(|word| word.starts_with(char::is_alphabetic) && !word.contains('='))
    });
    let later_step = execution.commands.rules.iter().any(|rule| {
        let at = rule.needs.iter().position(|need| *need == target);
        at.is_some_and(|at| !rule.recipe.is_empty() || (at + 1 < rule.needs.len() && !continues))
    });
    (later_step || (later_goal && !continues)).then(|| english!("runner.make_stopped", target))
}

/// In `a && b`, after `set -e`, or in a recipe with two lines, a failing test in the first command prevents the second
/// from starting.
fn chain(execution: &Execution) -> Option<String> {
    let tests = |words: &[&str]| execution.commands.starts_tests(words);
    // Each runner that ran has printed a summary.
    let ended = SUMMARY.find_iter(execution.output).count();
    let runners = execution.commands.all().filter(|words| is_runner(words)).count();
    let is_cut_short =
        |iterations: usize| iterations > 1 && ended < iterations.saturating_add(runners.saturating_sub(1));
    if let Some((words, _)) =
        execution.commands.looped.iter().find(|(words, iterations)| tests(words) && is_cut_short(*iterations))
    {
        return Some(english!("runner.loop_stops", list = words.join(" ")));
    }
    execution.commands.chains.iter().find_map(|chain| {
        let chain: Vec<_> = chain.iter().filter(|words| !is_shell_setup(words)).collect();
        let (last, before) = chain.split_last()?;
        let earlier = before.iter().filter(|words| tests(words)).count();
        (earlier > 0 && (!tests(last) || ended < runners.max(earlier + 1)))
            .then(|| english!("runner.chained", command = last.join(" ")))
    })
}
