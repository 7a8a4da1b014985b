//! Runs one of the repository's commands and judges it.

use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use atta_config::{Check, FILES};
use atta_flow::checks::{Observed, after_retry, judge};
use atta_flow::junit::{self, Tests};
use atta_flow::text::tail;
use atta_sandbox::{Bounds, Ending, Event, Launch, MAX_OUTPUT_BYTES, Process, files};
use atta_wire::{CheckResult, CheckStatus};

use super::workspace::Workspace;
use super::{services, turns};
use crate::attempt::Attempt;

const TAIL_BYTES: usize = 1500;

/// An error says why the command did not come to its own end.
pub(super) type Exit = Result<i32, String>;

/// In full, or for the files in `focus`. `base` is the same check's result on the base, unless this is the base.
pub(super) async fn run(
    attempt: &Attempt,
    workspace: &Workspace,
    check: &Check<'_>,
    focus: &[String],
    base: Option<&CheckResult>,
) -> Result<CheckResult> {
    let dir = workspace.checkout.path().join(check.dir);
    if !dir.is_dir() {
        return conclude(attempt, check, Err(format!("its folder `{}` does not exist", check.dir)), "", None, base)
            .await;
    }
    let check = &Check::with_focus(check, !focus.is_empty());
    // As arguments, so that no file's name becomes a command or an option.
    let arguments: Vec<String> = focus.iter().map(|file| format!("./{file}")).collect();
    let script = check.run.replace(FILES, if focus.is_empty() { FILES } else { r#""$@""# });
    let play = || async {
        workspace.begin_try().await?;
        let work = once(attempt, workspace, check, workspace.shell(&script, &arguments, &dir), base);
        match services::during(attempt, workspace, &check.services, work).await? {
            Ok(result) => workspace.end_try(attempt, result?).await,
            Err((cause, log)) => conclude(attempt, check, Err(cause), &log, None, base).await,
        }
    };
    let _turns = turns::take(attempt, &check.locks()).await?;
    if attempt.stop.is_cancelled() {
        return conclude(attempt, check, Err("it was stopped".to_owned()), "", None, base).await;
    }
    let mut result = play().await?;
    for _ in 0..check.retries {
        let settled = result.status() != CheckStatus::Failed || !result.ended || !result.rewritten.is_empty();
        if settled || attempt.stop.is_cancelled() {
            break;
        }
        result = after_retry(result, play().await?);
    }
    Ok(CheckResult { focus: focus.to_vec(), ..result })
}

pub(super) async fn once(
    attempt: &Attempt,
    workspace: &Workspace,
    check: &Check<'_>,
    launch: Launch,
    base: Option<&CheckResult>,
) -> Result<CheckResult> {
    let root = workspace.checkout.path();
    let reports = async || match check.junit {
        Some(pattern) => workspace.checkout.matching(pattern).await,
        None => Ok(Vec::new()),
    };
    // A report that is there beforehand proves nothing.
    reports()
        .await?
        .iter()
        .filter_map(|report| files::inside(root, report))
        .try_for_each(|report| files::remove(&report))?;
    attempt.transcript.say(&format!("$ {}", check.run.replace(FILES, &launch.command[4..].join(" "))));
    let (exit, log, denials) = execute(attempt, launch, check.timeout.unwrap_or(attempt.bounds().total)).await?;
    attempt.transcript.say(&exit.clone().err().unwrap_or_default());
    let written = reports().await?;
    let read = |pattern: &str| match written.is_empty() {
        true => Err(format!("it wrote no report at {pattern}")),
        false => {
            written.iter().map(|report| read_report(root, report)).collect::<Result<Vec<_>, _>>().map(junit::merge)
        }
    };
    Ok(CheckResult { denials, ..conclude(attempt, check, exit, &log, check.junit.map(read), base).await? })
}

async fn conclude(
    attempt: &Attempt,
    check: &Check<'_>,
    exit: Exit,
    log: &str,
    report: Option<Result<Tests, String>>,
    base: Option<&CheckResult>,
) -> Result<CheckResult> {
    let log = attempt.secrets().mask(log);
    let tests = match &report {
        Some(Ok(tests)) => attempt.keep(attempt.secrets().mask(&serde_json::to_string(tests)?).as_bytes()).await?,
        _ => String::new(),
    };
    let (name, command, tail) = (check.name.to_owned(), check.run.to_owned(), tail(&log, TAIL_BYTES).to_owned());
    let mut result = judge(
        CheckResult { name, command, tail, tests, ended: exit.is_ok(), ..CheckResult::default() },
        Observed { exit, report },
        base,
    );
    match result.status() {
        CheckStatus::Passed => result.tail.clear(),
        _ => result.log = attempt.keep(log.as_bytes()).await?,
    }
    Ok(result)
}

/// Gives the exit, the output and what the sandbox denied.
pub(super) async fn execute(attempt: &Attempt, launch: Launch, total: Duration) -> Result<(Exit, String, Vec<String>)> {
    // Test suites may be silent for as long as they run.
    let mut process = Process::spawn(launch, Bounds { total, silence: total, ..attempt.bounds() })?;
    let mut log = String::new();
    let exit = drain(&mut process, |line| {
        attempt.transcript.say(line);
        log.extend([line, "\n"]);
    })
    .await;
    let notes = process.take_notes();
    log.extend(notes.iter().map(|note| format!("atta: {note}\n")));
    attempt.note(notes);
    Ok((exit, log, process.denials().to_vec()))
}

pub(super) async fn drain(process: &mut Process, mut hear: impl FnMut(&str)) -> Exit {
    loop {
        match process.next().await {
            Event::Line(_, line) => hear(&line),
            Event::Ended(Ending::Exited(code)) => return Ok(code),
            Event::Ended(Ending::Flooded) => {
                return Err(format!("it printed more than {} MiB", MAX_OUTPUT_BYTES >> 20));
            }
            Event::Ended(Ending::TimedOut(limit) | Ending::Silent(limit)) => {
                return Err(format!("it was still running after {limit:?}"));
            }
            Event::Ended(Ending::Stopped | Ending::Lingered) => return Err("it was stopped".to_owned()),
        }
    }
}

fn read_report(root: &Path, report: &str) -> Result<Tests, String> {
    let xml = files::read(root, report, MAX_OUTPUT_BYTES).map_err(|error| match error.kind() {
        ErrorKind::NotFound => format!("it wrote no report at {report}"),
        _ => format!("its report {report} cannot be read: {error}"),
    })?;
    junit::read(&String::from_utf8_lossy(&xml)).map_err(|error| format!("its report {report} is no JUnit XML: {error}"))
}
