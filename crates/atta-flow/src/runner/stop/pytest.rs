//! Reads how a pytest session ended. A failed test's output may hold whole sessions of another pytest.

use super::{Run, number};
use crate::runner::output::{SUMMARY, before_first};

patterns! {
    BANNER = r"^!+ (.+) !+$|^(INTERNALERROR)> ";
    /// pytest writes its banner after all such lines.
    SECTION = r"^(=+ .+ =+|-+ .+ -+|_+ .+ _+)$|^(FAILED|ERROR) ";
    DETAILS = r"^=+ (FAILURES|ERRORS) =+$";
    COLLECTED = r"^(?:collecting \.\.\. )?collected ([0-9]+) items?(?:.* / ([0-9]+) selected)?$";
    CRASH = r"^\[gw[0-9]+\] node down: ";
    MAXFAIL = r"^!+ stopping after [0-9]+ failures !+$";
}

pub fn stopped(run: &Run) -> Option<String> {
    let progress = before_first(&DETAILS, run.output);
    let reached_end = progress.lines().any(|line| line.ends_with("[100%]"));
    let reason = match last_banner(run.output) {
        Some(banner) if banner.contains("stopping after ") => {
            let collected = COLLECTED.captures(progress).and_then(|found| found.get(2).or(found.get(1)));
            let all_ran = reached_end || collected.is_some_and(|count| number(count.as_str()) == run.cases.len());
            (!all_ran || sessions(run) > 1).then_some("stopped at a failure (-x or --maxfail)")?
        }
        Some(banner) if banner.ends_with("during collection") => "ran no test, because a file did not load",
        Some("INTERNALERROR") => "crashed",
        Some(banner) if ["Interrupt", "Exit: "].iter().any(|sign| banner.contains(sign)) => "was interrupted",
        _ if CRASH.is_match(progress) && !reached_end => "gave up after one of its workers crashed",
        _ if sessions(run) > 1 && run.commands.has(&["-x", "--exitfirst", "--maxfail"]) => {
            MAXFAIL.is_match(run.output).then_some("stopped at a failure (-x or --maxfail)")?
        }
        _ => return None,
    };
    Some(format!("pytest {reason}"))
}

fn sessions(run: &Run) -> usize {
    run.commands.running(&["pytest", "tox", "nox"]).count()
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
