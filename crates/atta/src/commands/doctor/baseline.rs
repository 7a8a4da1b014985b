//! What a trial run says of set-up and the checks on the base.

use atta_flow::run::Run;
use atta_wire::{CheckStatus, State};

use super::{Examination, Status};

impl Examination {
    pub(super) fn trial(&mut self, run: &Run) {
        if let Some(halt) = run.halt.as_ref().filter(|halt| halt.state() != State::Done) {
            self.note(
                "checks",
                Status::Error,
                &halt.message,
                "install what is missing, or mend [checks] or [sandbox] in atta.toml",
            );
        }
        for check in run.baseline.iter().flat_map(|baseline| &baseline.checks) {
            let part = format!("check {}", check.name);
            match check.status() {
                CheckStatus::Passed => self.note(&part, Status::Ok, "it passes on the base", ""),
                _ => self.note(
                    &part,
                    Status::Warning,
                    &format!("{} on the base ({})\n{}", check.status().word(), check.detail, check.tail.trim_end()),
                    "a run will not hold this against its change",
                ),
            }
        }
        let denials = run.notes.iter().filter(|note| note.starts_with("the sandbox") && note.contains("denied"));
        denials.for_each(|note| self.note("sandbox", Status::Warning, note, ""));
    }
}
