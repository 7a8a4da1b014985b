//! Prints a line for each event of a run. On a terminal, a live line also shows the current work.

use std::time::Duration;

use atta_flow::model::{Job, Micros, RunId, Sleep, StepOutcome, Worker};
use atta_flow::run::{Attempt, Run};
use atta_text::{english, headline};
use atta_wire::event::Kind as Event;
use atta_wire::report::Body;
use atta_wire::{Record, Report};
use console::style;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::terminal::{note, safe, tell, warning};
use super::units::{dollars, span, when};

pub struct Progress {
    bar: ProgressBar,
    /// Holds the last message about what the run waits for, so that it is not repeated.
    last_wait: String,
    /// Starts each line, where several runs print to one terminal.
    prefix: String,
}

impl Progress {
    pub fn new(run: Option<&Run>) -> Self {
        let bar = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        if !bar.is_hidden() {
            bar.set_style(
                ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}")
                    .unwrap_or_else(|_| ProgressStyle::default_spinner()),
            );
            bar.enable_steady_tick(Duration::from_millis(120));
        }
        let progress = Self { bar, last_wait: String::new(), prefix: String::new() };
        if let Some(run) = run {
            run.status.sleep().into_iter().for_each(|sleep| tell(&sleeping(sleep)));
            progress.update(run);
        }
        progress
    }

    /// Prints the lines of one run among several, with its id and without a live line.
    pub fn among_others(run: &RunId) -> Self {
        Self { bar: ProgressBar::hidden(), last_wait: String::new(), prefix: format!("run {run}: ") }
    }

    /// Prints a record that has already been applied to `run`.
    pub fn show(&mut self, run: &Run, record: &Record) {
        for event in record.events.iter().filter_map(|event| event.kind.as_ref()) {
            let lines = match event {
                Event::Started(_) => {
                    let heading = english!(
                        "progress.started",
                        id = run.header.id,
                        title = run.task().title,
                        branch = run.work.base.branch,
                        commit = format!("{:.10}", run.work.base.commit)
                    );
                    [safe(&heading)]
                        .into_iter()
                        .chain(super::run::task_criteria(run.task()))
                        .chain(run.dialogue.notes.iter().map(|note| warning(&note.text)))
                        .collect()
                }
                // On a terminal, the live line shows this.
                Event::Ordered(ordered)
                    if self.bar.is_hidden()
                        && Job::from_stored(ordered.job()).is_some_and(|job| job.spec().worker != Worker::Edge) =>
                {
                    run.history
                        .attempt(ordered.attempt.into())
                        .map(|attempt| format!("{}: started", label(run, attempt)))
                        .into_iter()
                        .collect()
                }
                Event::Reported(report) => reported(run, report),
                Event::Slept(sleep)
                    if run.status.sleep().is_some()
                        && std::mem::replace(&mut self.last_wait, sleep.message.clone()) != sleep.message =>
                {
                    vec![sleeping(&sleep.into())]
                }
                Event::Judged(judged) if judged.objects || StepOutcome::of(judged) == StepOutcome::Clean => {
                    vec![safe(&judged.summary)]
                }
                Event::Steered(steered) => vec![safe(&format!("{} steered: {}", steered.by, steered.text))],
                Event::Noted(noted) => vec![safe(&noted.text)],
                Event::Entered(_)
                | Event::Ordered(_)
                | Event::Settled(_)
                | Event::Judged(_)
                | Event::Left(_)
                | Event::Redirected(_)
                | Event::Halting(_)
                | Event::Halted(_)
                | Event::Continued(_)
                | Event::Moved(_)
                | Event::Assumed(_)
                | Event::Ruled(_)
                | Event::Slept(_)
                | Event::Woke(_)
                | Event::Cleared(_)
                | Event::ForgeUpdated(_)
                | Event::Queued(_)
                | Event::Heard(_)
                | Event::Reopened(_)
                | Event::Answered(_)
                | Event::Cast(_)
                | Event::FellBehind(_)
                | Event::ItemCommitted(_)
                | Event::Drafted(_)
                | Event::Proposed(_)
                | Event::Decided(_)
                | Event::Retracked(_)
                | Event::Accepted(_) => Vec::new(),
            };
            lines.iter().for_each(|line| self.bar.suspend(|| tell(&format!("{}{line}", self.prefix))));
        }
        self.update(run);
    }

    fn update(&self, run: &Run) {
        let sleeping = run.status.sleep().into_iter().map(|sleep| format!("waiting ({})", sleep.reason));
        let working: Vec<String> = run.open_attempts().map(|attempt| label(run, attempt)).chain(sleeping).collect();
        self.bar.set_message(english!(
            "progress.spent",
            working = working.join(", "),
            dollars = dollars(Some(run.spent_usd()))
        ));
        self.bar.reset_elapsed();
    }
}

fn sleeping(sleep: &Sleep) -> String {
    let until = if sleep.until < Micros::NEVER {
        english!("progress.next_step_by", until = when(sleep.until.0))
    } else {
        String::new()
    };
    safe(&english!("progress.waiting", reason = sleep.reason, message = sleep.message.trim_end_matches('.'), until))
}

fn label(run: &Run, attempt: &Attempt) -> String {
    let path = &match run.history.part_of(attempt) {
        Some(part) if part.candidate > 0 && part.writes => {
            format!("{}, attempt {}", run.name_of(attempt), part.candidate)
        }
        Some(part) if part.candidate > 0 => format!("checks on attempt {}", part.candidate),
        Some(_) | None => run.name_of(attempt).to_owned(),
    };
    match run.history.part_of(attempt).map(|part| (part.role.as_str(), part.round)) {
        None if let Some(observer) = run.task().observer().filter(|_| run.header.trial) => observer.to_owned(),
        None if attempt.job == Job::Baseline => english!("progress.baseline"),
        None => path.to_owned(),
        Some(("", 1)) => path.to_owned(),
        Some(("", round)) => format!("{path} (round {round})"),
        Some((role, 1)) => format!("{path} ({role})"),
        Some((role, round)) => format!("{path} ({role}, round {round})"),
    }
}

fn reported(run: &Run, report: &Report) -> Vec<String> {
    let Some(attempt) = run.history.attempt(report.attempt.into()) else { return Vec::new() };
    let (good, verdict, summary) = match (&report.body, run.history.part_of(attempt)) {
        (Some(Body::Failure(failure)), _) if failure.is_postponement() => {
            (false, format!("postponed ({})", attempt.job.cause(failure.kind())), String::new())
        }
        (Some(Body::Failure(failure)), _) if failure.kind() == atta_wire::FailureKind::Steered => {
            (true, "starts again".to_owned(), String::new())
        }
        (Some(Body::Failure(failure)), _) => {
            (false, format!("failed ({})", attempt.job.cause(failure.kind())), failure.message.clone())
        }
        (_, Some(part)) => {
            let outcome = part.verdict();
            let good = matches!(outcome, Some(StepOutcome::Done | StepOutcome::Pass | StepOutcome::Red));
            (good, outcome.map(|outcome| outcome.to_string()).unwrap_or_default(), part.summary().unwrap_or_default())
        }
        (Some(Body::Checks(result)), None) => {
            (true, "finished".to_owned(), atta_flow::model::check_results::summary(result))
        }
        (_, None) => return report.notes.iter().map(|one| note(&one.text)).collect(),
    };
    let verdict = if good { style(verdict).green() } else { style(verdict).yellow() }.for_stderr();
    let took = span(attempt.ended_at.unwrap_or_default().since(attempt.ordered_at).as_secs_f64());
    let line = english!(
        "progress.ended",
        label = label(run, attempt),
        verdict = verdict.to_string(),
        took,
        summary = safe(&headline(&summary, 110))
    );
    [line.trim_end().to_owned()].into_iter().chain(report.notes.iter().map(|one| note(&one.text))).collect()
}
