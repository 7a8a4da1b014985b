//! Finds the useful part of a CI job's log.

/// Only this many lines after the failure are kept, because runners print pages of clean-up output.
const LINES_AFTER: usize = 10;

atta_text::patterns! {
    /// Matches colour codes, and the time stamps at the start of lines.
    NOISE = r"(?m-u)\x1b\[[0-9;]*[A-Za-z]|^\d{4}-\d\d-\d\dT[\d:.]+Z ";
    FAILURE = r"(?i-u)\b(errors?|fail(ed|ure|ures)?|panicked|exit (code|status) [1-9])\b";
    INFRASTRUCTURE = r"(?i-u)no space left on device|runner has received a shutdown signal|lost communication with the server|job failed \(system failure\)|toomanyrequests|temporary failure in name resolution|could not resolve host";
}

pub(crate) fn without_decoration(log: &str) -> std::borrow::Cow<'_, str> {
    NOISE.replace_all(log, "")
}

/// Removes colours and time stamps, and cuts the log soon after its last sign of failure.
pub fn up_to_failure(log: &str) -> String {
    let log = without_decoration(log);
    let lines: Vec<&str> = log.lines().collect();
    let end = lines.iter().rposition(|line| FAILURE.is_match(line)).map_or(lines.len(), |last| last + 1 + LINES_AFTER);
    lines[..end.min(lines.len())].join("\n")
}

/// Returns true if the runner, its disk or its network failed. `log` must come from [`up_to_failure`].
pub fn blames_infrastructure(log: &str) -> bool {
    INFRASTRUCTURE.is_match(atta_text::tail(log, 2000))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clean_up_after_a_failure_is_left_out() {
        let log =
            format!("2026-01-02T03:04:05.678Z \u{1b}[31mFAILED\u{1b}[0m test_total\n{}", "cleaning\n".repeat(500));
        assert_eq!(up_to_failure(&log), format!("FAILED test_total{}", "\ncleaning".repeat(10)));
    }
}
