//! Runs one of the repository's commands and judges it.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use atta_config::{Check, Config};
use atta_flow::checks::{Observed, judge};
use atta_flow::junit;
use atta_flow::text::tail;
use atta_git::Checkout;
use atta_sandbox::{Bounds, Ending, Event, Launch, MAX_OUTPUT_BYTES, Process, env};
use atta_wire::{CheckResult, CheckStatus};

use crate::attempt::Attempt;

const TAIL_BYTES: usize = 1500;

/// `base` is the same check's result on the base, unless this is the base.
pub(super) async fn run(
    attempt: &Attempt,
    checkout: &Checkout,
    check: &Check<'_>,
    config: &Config,
    base: Option<&CheckResult>,
) -> Result<CheckResult> {
    let root = checkout.path();
    if let Some(report) = check.junit {
        // A report that is there beforehand proves nothing.
        let _ = std::fs::remove_file(root.join(report));
    }
    attempt.transcript.say(&format!("$ {}", check.run));
    let (exit, log) = execute(attempt, root, check, config).await?;
    let observed = Observed { exit, report: check.junit.map(|report| failed_tests(root, report)) };
    let (name, command, tail) = (check.name.to_owned(), check.run.to_owned(), tail(&log, TAIL_BYTES).to_owned());
    let mut result = judge(CheckResult { name, command, tail, ..CheckResult::default() }, observed, base);
    match result.status() {
        CheckStatus::Passed => result.tail.clear(),
        _ => result.log = attempt.keep(log.as_bytes()).await?,
    }
    Ok(result)
}

async fn execute(
    attempt: &Attempt,
    root: &Path,
    check: &Check<'_>,
    config: &Config,
) -> Result<(Result<i32, String>, String)> {
    let (dir, mut log) = (root.join(check.dir), String::new());
    if !dir.is_dir() {
        return Ok((Err(format!("its folder `{}` does not exist", check.dir)), log));
    }
    let mut env = env::allowed(config.sandbox.env.iter().map(String::as_str));
    env.extend([("CI".into(), "true".into()), ("ATTA_RUN".into(), attempt.order.run.clone().into())]);
    // Test suites may be silent for as long as they run.
    let total = check.timeout.unwrap_or(attempt.bounds().total);
    let command = ["sh", "-c", check.run].map(str::to_owned).into();
    let mut process = Process::spawn(
        Launch { command, dir: &dir, env, stdin: None },
        Bounds { total, silence: total, ..attempt.bounds() },
    )?;
    let exit = loop {
        match process.next().await {
            Event::Line(_, line) => {
                attempt.transcript.say(&line);
                log.extend([&line, "\n"]);
            }
            Event::Ended(Ending::Exited(code)) => break Ok(code),
            Event::Ended(Ending::Flooded) => break Err(format!("it printed more than {} MiB", MAX_OUTPUT_BYTES >> 20)),
            Event::Ended(Ending::TimedOut(limit) | Ending::Silent(limit)) => {
                break Err(format!("it was still running after {limit:?}"));
            }
            Event::Ended(Ending::Stopped | Ending::Lingered) => break Err("it was stopped".to_owned()),
        }
    };
    Ok((exit, log))
}

fn failed_tests(root: &Path, report: &str) -> Result<BTreeSet<String>, String> {
    let file = root.join(report);
    match file.metadata() {
        Ok(about) if about.is_file() && about.len() <= MAX_OUTPUT_BYTES as u64 => {}
        Ok(_) => return Err(format!("its report {report} is not a file of at most {} MiB", MAX_OUTPUT_BYTES >> 20)),
        Err(_) => return Err(format!("it wrote no report at {report}")),
    }
    let xml = std::fs::read(file).map_err(|error| format!("its report {report} cannot be read: {error}"))?;
    junit::failed_tests(&String::from_utf8_lossy(&xml))
        .map_err(|error| format!("its report {report} is no JUnit XML: {error}"))
}
