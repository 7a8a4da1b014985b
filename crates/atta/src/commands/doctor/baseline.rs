//! Reports what a trial run found out about set-up and the checks on the base.

use atta_bus::RunKey;
use atta_flow::model::Halt;
use atta_flow::run::Run;
use atta_text::english;
use atta_wire::{CheckResult, CheckStatus, Problem, State, Unproven};

use super::examination::{Examination, Status};
use crate::args::Global;
use crate::client::Client;
use crate::local::Need;

fn failure(run: &Run) -> Option<&Halt> {
    run.status.halt().filter(|halt| halt.state != State::Done)
}

impl Examination {
    pub(super) fn trial(&mut self, run: &Run) {
        if let Some(halt) = failure(run) {
            self.note("checks", Status::Error, &halt.message, &english!("doctor.cannot_run_hint"));
        }
        run.evidence.baseline.iter().flat_map(|baseline| &baseline.checks).for_each(|check| self.check(check));
        let denials = run
            .dialogue
            .notes
            .iter()
            .filter(|note| note.kind == atta_wire::NoteKind::SandboxDenial)
            .map(|note| &note.text);
        denials.for_each(|note| self.note("sandbox", Status::Warning, note, ""));
        let refusals = run.refusals.describe(atta_text::Language::English, usize::MAX);
        if !refusals.is_empty() {
            self.note("network", Status::Warning, &refusals.join("\n"), &english!("closed_network.doctor_hint"));
        }
    }

    pub(super) async fn command_observer(&mut self, global: &Global, name: &str) {
        let tried = crate::trial::observer(global, name).await.and_then(|run| {
            failure(&run).map_or(Ok(()), |halt| {
                Err(Problem::new(&halt.message, english!("doctor.observer_failed_hint", name)).into())
            })
        });
        self.test(&format!("observer {name}"), tried, |()| english!("doctor.observer_reports"));
    }

    /// Lists the hosts that the base has opened for branches and agents.
    pub(super) async fn download_hosts(&mut self, global: &Global, run: &Run) {
        let read = async {
            let client = Client::connect(global, Need::AnyWorker).await?;
            client.bus.download_hosts(&RunKey::of(run).repo).await
        };
        let hosts = read.await.map(Vec::from_iter);
        if !hosts.as_ref().is_ok_and(Vec::is_empty) {
            self.test("downloads", hosts, |hosts| english!("closed_network.remembered", hosts));
        }
    }

    fn check(&mut self, check: &CheckResult) {
        let part = format!("check {}", check.name);
        let hint = match (check.status(), check.unproven()) {
            (CheckStatus::Passed, Unproven::Unspecified) => {
                return self.note(&part, Status::Ok, &english!("doctor.passes"), "");
            }
            (_, Unproven::Unspecified) => english!("doctor.known_failures_hint"),
            (_, Unproven::NothingPassed) => english!("doctor.nothing_passes_hint"),
            (_, Unproven::NoReport | Unproven::StoppedEarly | Unproven::Denied) => {
                english!("doctor.unproven_hint")
            }
        };
        let tests: String = check.failed_tests.iter().map(|test| format!("\n  fails: {test}")).collect();
        let evidence = if tests.is_empty() { format!("\n{}", check.tail) } else { tests };
        let message = english!("doctor.result", status = check.status().word(), detail = check.detail, evidence);
        self.note(&part, Status::Warning, message.trim_end(), &hint);
    }
}
