//! Cuts a command's output down to its failures. It knows no runner, only what the lines of most runners look like.

use std::collections::BTreeSet;

use atta_text::headline;

use crate::features::pull_request::ci_log::without_decoration;

/// Output of this length is shown as it is.
const SHORT_BYTES: usize = 1500;
const LINE_CHARS: usize = 300;
/// A runner's totals and atta's own notes are in the last lines.
const LAST_LINES: usize = 8;
/// A line that is further than this from any failure says nothing about one.
const MAX_DISTANCE: usize = 15;
/// A shorter line, such as a closing brace, may repeat.
const DISTINCTIVE_BYTES: usize = 20;
const GAP: &str = "[…]";

atta_text::patterns! {
    /// Matches progress, and tests that passed.
    FINE = r"^\s*(✓|✔|√|ok\s|PASS\b|--- PASS|=== (RUN|PAUSE|CONT|NAME)|(Compiling|Checking|Download(ing|ed)|Fresh)\s|\[INFO\])|(\.\.\. (ok|ignored)|\sPASSED)\b|^(\S+ )?[.sxXFE]+\s*\[ *[0-9]+%\]$";
    /// Matches a line of a diff, which means nothing without the lines around it.
    DIFF = r"^(E\s)?\s*[-+?] ";
    /// Two lines that differ only in the addresses of objects say the same.
    ADDRESS = r"0x[0-9a-f]{8,}";
    FAILURE = r"(?i)\b(fail(s|ed|ures?|ing)?|panic(ked)?|fatal|traceback|not ok|expected|received|denied|refused)\b|error\b|exception\b|^(E|>)\s|^\s*(●|✕|✗|✖|×|atta:|@@ )|^_{3,} .* _{3,}$|^\s*\S+\.\w+:[0-9]+:";
}

/// Returns about `room` bytes at most. The lines nearest to a failure are kept first, and each only once.
pub(super) fn failures(output: &str, room: usize) -> String {
    let output = without_decoration(output);
    if output.len() <= SHORT_BYTES {
        return output.into_owned();
    }
    let mut seen = BTreeSet::new();
    let lines = output.lines().map(str::trim_end).filter(|line| !line.is_empty()).enumerate();
    let lines: Vec<(usize, &str)> = lines
        .filter(|(_, line)| {
            !FINE.is_match(line)
                && (line.len() < DISTINCTIVE_BYTES || DIFF.is_match(line) || seen.insert(ADDRESS.replace_all(line, "")))
        })
        .collect();

    let distances = distances(&lines);
    let mut nearest: Vec<usize> = (0..lines.len()).filter(|index| distances[*index] <= MAX_DISTANCE).collect();
    nearest.sort_by_key(|index| distances[*index]);
    let shortened = |index: usize| {
        let line = lines[index].1;
        if line.len() > LINE_CHARS { headline(line, LINE_CHARS) } else { line.to_owned() }
    };
    let mut room = room;
    let fits = |index: &usize| room.checked_sub(shortened(*index).len() + 2).inspect(|left| room = *left).is_some();
    let (mut shown, mut next) = (Vec::new(), 0);
    for index in BTreeSet::from_iter(nearest.into_iter().take_while(fits)) {
        shown.extend((lines[index].0 > next).then(|| GAP.to_owned()));
        shown.push(shortened(index));
        next = lines[index].0 + 1;
    }
    shown.join("\n")
}

/// Ranks each line: 0 for the last ones, 1 for a failure, and more for each line between it and the nearest failure.
fn distances(lines: &[(usize, &str)]) -> Vec<usize> {
    let far = MAX_DISTANCE + 1;
    let mut distances = Vec::from_iter(lines.iter().map(|(_, line)| if FAILURE.is_match(line) { 1 } else { far }));
    if !distances.contains(&1) {
        // Nothing looks like a failure, so the end of the output is the best guess.
        return (0..lines.len()).rev().map(|from_end| from_end / LAST_LINES).collect();
    }
    for index in 1..lines.len() {
        distances[index] = distances[index].min(distances[index - 1] + 1);
    }
    // What follows a failure's heading says more than what comes before it.
    for index in (1..lines.len()).rev() {
        distances[index - 1] = distances[index - 1].min(distances[index] + 3);
    }
    distances.iter_mut().rev().take(LAST_LINES).for_each(|distance| *distance = 0);
    distances
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbered(pattern: &str) -> String {
        (0..2000).map(|number| pattern.replace('#', &number.to_string()) + "\n").collect()
    }

    #[test]
    fn an_early_failure_is_kept_and_the_tests_that_passed_are_not() {
        for (failure, passed) in [
            ("____ test_total ____\n>   assert total(1) == 2\nE   assert 3 == 2", "tests/a.py::test_error_# PASSED"),
            ("--- FAIL: TestTotal (0.00s)\n    a_test.go:9: got 3, want 2", "--- PASS: TestError# (0.00s)"),
            ("thread 'total' panicked at src/a.rs:9:5:\n  left: 3\n right: 2", "test error_# ... ok"),
            ("  ● cart › total\n    Expected: 2\n    Received: 3", "  ✓ fails well # (1 ms)"),
            ("not ok 1 - total\n  actual: 3", "ok # - error"),
        ] {
            let output = format!("{}\u{1b}[31m{failure}\u{1b}[0m\n{}1 of 4001", numbered(passed), numbered(passed));
            assert_eq!(failures(&output, 4000), format!("{GAP}\n{failure}\n{GAP}\n1 of 4001"));
        }
    }

    #[test]
    fn a_repeated_failure_is_shown_once_and_chatter_is_left_out() {
        let failure = "E   AssertionError: the total is 3\n";
        let shown = failures(&format!("{}{}", failure.repeat(5), numbered("connecting to node #")), 4000);
        assert_eq!(shown.matches(failure).count(), 1);
        assert!(shown.len() < 700 && shown.ends_with("node 1999"), "{shown}");
    }

    #[test]
    fn a_diff_that_two_failures_share_is_whole_in_both() {
        let diff = "E     - Usage: cli [OPTIONS] NAME\nE     + Usage: cli [OPTIONS] [NAME]\n";
        let output = format!("___ test_a ___\n{diff}___ test_b ___\n{diff}{}", numbered("ok #"));
        assert_eq!(failures(&output, 4000).matches(diff.trim_end()).count(), 2);
    }

    #[test]
    fn any_output_fits() {
        for output in [numbered("a.py:#:1: too long"), numbered("line #"), "error ".repeat(100_000)] {
            assert!((200..4500).contains(&failures(&output, 4000).len()));
        }
    }
}
