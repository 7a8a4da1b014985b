//! Reports what a trial run found out about set-up and the checks on the base.

use atta_flow::run::Run;
use atta_wire::{CheckResult, CheckStatus, State, Unproven};

use super::examination::{Examination, Status};

impl Examination {
    pub(super) fn trial(&mut self, run: &Run) {
        if let Some(halt) = run.status.halt().filter(|halt| halt.state != State::Done) {
            self.note(
                "checks",
                Status::Error,
                &halt.message,
                "install what is missing, or fix [checks] or [sandbox] in atta.toml",
            );
        }
        run.evidence.baseline.iter().flat_map(|baseline| &baseline.checks).for_each(|check| self.check(check));
        let denials = run
            .dialogue
            .notes
            .iter()
            .filter(|note| note.kind == atta_wire::NoteKind::SandboxDenial)
            .map(|note| &note.text);
        denials.for_each(|note| self.note("sandbox", Status::Warning, note, ""));
    }

    fn check(&mut self, check: &CheckResult) {
        let part = format!("check {}", check.name);
        let hint = match (check.status(), check.unproven()) {
            (CheckStatus::Passed, Unproven::Unspecified) => {
                return self.note(&part, Status::Ok, "it passes on the base", "");
            }
            (_, Unproven::Unspecified) => "a run will not count these failures against its change",
            (_, Unproven::NothingPassed) => "a run in which no test passes will wait as `unproven`",
            (_, Unproven::NoReport | Unproven::StoppedEarly | Unproven::Denied) => {
                "a run will wait as `unproven` until this is fixed, or a person approves it"
            }
        };
        let tests: String = check.failed_tests.iter().map(|test| format!("\n  fails: {test}")).collect();
        let evidence = if tests.is_empty() { format!("\n{}", check.tail) } else { tests };
        let message = format!("{} on the base ({}){evidence}", check.status().word(), check.detail);
        self.note(&part, Status::Warning, message.trim_end(), hint);
    }
}
