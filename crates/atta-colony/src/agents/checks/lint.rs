//! Runs the observers' commands to see whether a linter reports the findings that a work item is about.

use anyhow::Result;
use atta_client::intake;
use atta_config::{Config, ObserverKind};
use atta_connectors::signals::{self, Context, Format, Strengths, rule_code};
use atta_field::{Deposit, Mapping, meta};
use atta_flow::features::evidence::lint::names;
use atta_flow::model::CommitId;
use atta_text::english;
use atta_wire::LintFinding;
use jiff::Timestamp;

use crate::agents::observer::Scanned;
use crate::queue::attempt::ActiveAttempt;

#[derive(Clone, Copy, PartialEq)]
enum Seen {
    Absent,
    /// The finding is suppressed, or the tool could not read its file.
    Hidden,
    Reported,
}

pub(super) struct Linters<'a> {
    pub attempt: &'a ActiveAttempt,
    pub config: &'a Config,
}

impl Linters<'_> {
    /// Says what the observer's report has of each finding, or why there is no report.
    async fn look(
        &self,
        observer: &str,
        commit: &CommitId,
        findings: &[LintFinding],
    ) -> Result<Result<Vec<Seen>, String>> {
        let scanned = match Scanned::at(self.attempt, observer, commit, self.config).await? {
            Ok(scanned) => scanned,
            Err(failure) => return Ok(Err(failure.message)),
        };
        let _turn = atta_supervisor::activity::idle(intake::turn(&scanned.report)).await;
        // The configured strengths could switch a category off.
        let (strengths, tree) = (Strengths::default(), scanned.layout.tree(""));
        let context = scanned.context(Context::new(Timestamp::now(), &strengths, self.attempt.secrets()));
        let mut seen = vec![Seen::Absent; findings.len()];
        let note = |deposit: Result<Deposit, String>| {
            let deposit = deposit?;
            if deposit.is_failed_scan() {
                return Err(deposit.text(meta::REASON).to_owned());
            }
            let tool = deposit.worker.trim_start_matches("sarif-");
            for (LintFinding { rule, file, .. }, seen) in findings.iter().zip(&mut seen) {
                let is_there = |path: &str| tree.find(path) == (file.clone(), Mapping::Mapped);
                let is_it =
                    deposit.text(meta::RULE).eq_ignore_ascii_case(rule_code(tool, rule)) && is_there(&deposit.location);
                if is_it && deposit.strength > 0.0 {
                    *seen = Seen::Reported;
                } else if *seen == Seen::Absent && (is_it || deposit.texts(meta::UNREAD).any(is_there)) {
                    *seen = Seen::Hidden;
                }
            }
            Ok(())
        };
        let read = signals::read(&scanned.report, Some(Format::Sarif), &context);
        Ok(read.and_then(|(_, mut deposits)| deposits.try_for_each(note)).map(|()| seen))
    }

    /// Gives each finding the first observer that reports it on `commit`.
    pub async fn confirm(&self, findings: &mut [LintFinding], commit: &CommitId) -> Result<()> {
        for (name, observer) in self.config.observers().filter(|(_, it)| it.kind() == ObserverKind::Command) {
            // A command that measures coverage would take long, and give nothing.
            let file = observer.file.as_ref().map_or("", |file| &file.0).to_lowercase();
            if !(file.contains("sarif") || file.ends_with(".json")) || findings.iter().all(|it| !it.observer.is_empty())
            {
                continue;
            }
            let seen = self.look(name, commit, findings).await?.unwrap_or_else(|cause| {
                self.attempt.note([english!("evidence.linter_failed", observer = name, cause)]);
                Vec::new()
            });
            for (finding, seen) in findings.iter_mut().zip(seen) {
                if seen == Seen::Reported && finding.observer.is_empty() {
                    name.clone_into(&mut finding.observer);
                }
            }
        }
        Ok(())
    }

    /// Returns why the findings do not count as gone on `commit`, if they do not.
    pub async fn objection(&self, findings: &[LintFinding], commit: &CommitId) -> Result<Option<String>> {
        let mut findings = findings.to_vec();
        findings.sort_by(|a, b| a.observer.cmp(&b.observer));
        for own in findings.chunk_by(|a, b| a.observer == b.observer) {
            let observer = &own[0].observer;
            let seen = match self.look(observer, commit, own).await? {
                Ok(seen) => seen,
                Err(cause) => return Ok(Some(english!("evidence.linter_failed", observer, cause))),
            };
            let left = Vec::from_iter(own.iter().zip(seen).filter(|(_, seen)| *seen != Seen::Absent).map(|it| it.0));
            if !left.is_empty() {
                return Ok(Some(english!("evidence.still_reported", findings = names(left))));
            }
        }
        Ok(None)
    }
}
