//! Runs one of the repository's commands, and stores its result.

use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use atta_config::{Check, FILES};
use atta_flow::features::checks::{Judgement, Reference, Standard, Tests, Try, judge};
use atta_flow::runner::{self, Case, Outcome};
use atta_sandbox::{Bounds, Launch, MAX_OUTPUT_BYTES, Process, files};
use atta_text::{english, tail};
use atta_wire::{Attachment, CheckResult, CheckStatus, TestCounts};
use atta_wire::{Note, NoteKind};

use super::output::{Exit, drain, over_limit};
use super::{artifacts, refusals, services};
use crate::agents::workspace::{Workspace, locks};
use crate::queue::attempt::ActiveAttempt;

const TAIL_BYTES: usize = 1500;
const TEXT_BYTES: usize = 1 << 20;

/// The tries of one check on one commit. They can be judged again when more is known about the base.
pub(crate) struct Tries {
    name: String,
    command: String,
    focus: Vec<String>,
    seen: Vec<Try>,
    logs: Vec<String>,
    /// The files of each try. A command that ran only once has none.
    artifacts: Vec<Vec<Attachment>>,
}

impl Tries {
    fn new(check: &Check, focus: &[String]) -> Self {
        let (name, command) = (check.name.to_owned(), check.run.to_owned());
        Self { name, command, focus: focus.to_vec(), seen: Vec::new(), logs: Vec::new(), artifacts: Vec::new() }
    }

    fn add(&mut self, attempt: &ActiveAttempt, seen: Try, log: &str) {
        let log = attempt.secrets().mask(log).into_owned();
        self.seen.push(Try { tail: tail(&log, TAIL_BYTES).to_owned(), ..seen });
        self.logs.push(log);
    }

    /// Returns the output of the last try.
    pub fn log(&self) -> &str {
        self.logs.last().map_or("", String::as_str)
    }

    pub fn judge(&self, standard: Standard) -> Judgement {
        judge(&self.name, &self.seen, Standard { focused: !self.focus.is_empty(), ..standard })
    }

    /// Stores the tests, and the output unless the check simply passed.
    pub async fn keep(self, attempt: &ActiveAttempt, judgement: Judgement) -> Result<CheckResult> {
        let Judgement { mut result, tests, telling, .. } = judgement;
        if let Some(tests) = tests {
            let (passed, skipped) = (tests.with(Outcome::Passed).count(), tests.with(Outcome::Skipped).count());
            let [passed, failed, skipped] = [passed, tests.failing().count(), skipped].map(|count| count as u32);
            result.counts = Some(TestCounts { passed, failed, skipped });
            result.tests = attempt.keep(&serde_json::to_vec(&tests)?).await?;
        }
        if result.status() == CheckStatus::Passed {
            result.tail.clear();
        } else {
            result.log = attempt.keep(self.logs[telling].as_bytes()).await?;
        }
        let artifacts = self.artifacts.into_iter().nth(telling).unwrap_or_default();
        Ok(CheckResult { command: self.command, focus: self.focus, artifacts, ..result })
    }
}

/// Runs a check where there is nothing to compare it with, as on the base.
pub(crate) async fn run(
    attempt: &ActiveAttempt,
    workspace: &Workspace,
    check: &Check<'_>,
    focus: &[String],
) -> Result<CheckResult> {
    let tries = try_out(attempt, workspace, check, focus, Standard::default()).await?;
    let judgement = tries.judge(Standard::default());
    tries.keep(attempt, judgement).await
}

/// Runs a check in full or for the files in `focus`. It repeats the check while it fails by `standard` and has retries
/// left.
pub(crate) async fn try_out(
    attempt: &ActiveAttempt,
    workspace: &Workspace,
    check: &Check<'_>,
    focus: &[String],
    standard: Standard<'_>,
) -> Result<Tries> {
    let check = &check.with_focus(!focus.is_empty());
    let (dir, mut tries) = (workspace.checkout.path().join(check.dir), Tries::new(check, focus));
    // The files are arguments, so that no file's name becomes a command or an option.
    let arguments: Vec<String> = focus.iter().map(|file| format!("./{file}")).collect();
    let script = check.run.replace(FILES, if focus.is_empty() { FILES } else { r#""$@""# });
    let play = async |watched| {
        if attempt.stop.is_cancelled() {
            return Ok((Try::new(Err(english!("worker.command_stopped"))), String::new()));
        }
        workspace.begin_try().await?;
        if !dir.is_dir() {
            return Ok((Try::new(Err(english!("worker.no_folder", dir = check.dir))), String::new()));
        }
        let launch = Launch { watched, ..workspace.shell(&script, &arguments, &dir) };
        let work = observe(attempt, workspace, check, launch);
        let outcome = services::during(attempt, workspace, &check.services, work).await?;
        // A service shares the limits, so it may have passed one before or after the command ran.
        if let Some(excess) = workspace.sandbox.excess() {
            workspace.free_disk(&workspace.listing, &workspace.start()).await?;
            let log = outcome.map_or_else(|(_, log)| Ok(log), |observed| observed.map(|(_, log)| log))?;
            return Ok((Try::new(Err(over_limit(excess))), log));
        }
        let (mut seen, mut log) = match outcome {
            Ok(observed) => observed?,
            Err((cause, log)) => {
                let refused = refusals::explain(attempt, &workspace.collect_refusals(check.name));
                return Ok((Try::new(Err(cause)), log + &refused));
            }
        };
        if let Some(rewrite) = workspace.end_try(attempt, check.run).await? {
            let addition = english!("worker.rewrote_files", diff = rewrite.diff);
            attempt.transcript.say(&addition);
            log += &addition;
            seen.rewritten = rewrite.files;
        }
        anyhow::Ok((seen, log))
    };
    let _locks = locks::take(attempt, &check.locks()).await?;
    for retries_left in (0..=check.retries).rev() {
        // Tests that fail on the base are excused later, so a denial must not go unseen there.
        let (seen, log) = play(retries_left == 0 && check.junit.is_some() && standard.reference.is_none()).await?;
        let is_final = retries_left == 0 || seen.exit.is_err() || !seen.rewritten.is_empty();
        tries.add(attempt, seen, &log);
        tries.artifacts.push(artifacts::of_check(attempt, workspace, check).await?);
        if is_final || attempt.stop.is_cancelled() || tries.judge(standard).result.status() != CheckStatus::Failed {
            break;
        }
    }
    Ok(tries)
}

/// Runs a command once in the checkout as it is, with no services. It either passes or fails.
pub(crate) async fn once(
    attempt: &ActiveAttempt,
    workspace: &Workspace,
    check: &Check<'_>,
    launch: Launch,
) -> Result<CheckResult> {
    let ((seen, log), mut tries) = (observe(attempt, workspace, check, launch).await?, Tries::new(check, &[]));
    tries.add(attempt, seen, &log);
    let judgement = tries.judge(Standard { reference: Some(&Reference::default()), ..Standard::default() });
    tries.keep(attempt, judgement).await
}

/// Returns what was seen of one try, and its output.
async fn observe(
    attempt: &ActiveAttempt,
    workspace: &Workspace,
    check: &Check<'_>,
    launch: Launch,
) -> Result<(Try, String)> {
    let root = workspace.checkout.path();
    let reports = async || match check.junit {
        Some(pattern) => workspace.checkout.matching(pattern).await,
        None => Ok(Vec::new()),
    };
    // A report from before the try proves nothing.
    let stale = reports().await?;
    stale.iter().filter_map(|report| files::inside(root, report)).try_for_each(|report| files::remove(&report))?;
    attempt.transcript.say(&format!("$ {}", check.run.replace(FILES, &launch.command[4..].join(" "))));
    let folder = |name: &str| Some(launch.env.get(std::ffi::OsStr::new(name))?.to_str()?.to_owned());
    let places: Vec<String> =
        [root.to_str().map(str::to_owned), folder("TMPDIR"), folder("HOME")].into_iter().flatten().collect();
    let (exit, mut log, denials) = execute(attempt, launch, check.timeout.unwrap_or(attempt.bounds().total)).await?;
    attempt.transcript.say(&exit.clone().err().unwrap_or_default());
    let mut seen = Try { denials, ..Try::new(exit) };
    let refusals = workspace.collect_refusals(check.name);
    if !refusals.is_empty() {
        let reported = reports().await?.into_iter().filter_map(|report| read_text(root, Path::new(&report)));
        let output = reported.fold(log.clone(), |output, report| output + &report);
        seen.denials.extend(refusals::causes(&refusals, &output));
        log += &refusals::explain(attempt, &refusals);
    }
    if let Some(pattern) = check.junit {
        let cases = read_reports(root, check.dir, pattern, &reports().await?, &places);
        if let Some(cases) = cases.as_ref().ok().filter(|cases| cases.iter().any(|case| case.1 >= Outcome::Failed)) {
            let source = |path: &str| read_text(root, &Path::new(check.dir).join(path));
            let settings = runner::Settings::read(check.run, &source);
            seen.stopped_early =
                runner::stopped_early(check.run, &settings, seen.exit.clone().unwrap_or(1), &log, cases);
        }
        let secrets = attempt.secrets();
        let masked = |(name, outcome): Case| (secrets.mask(&name).into_owned(), outcome);
        seen.report = Some(cases.map(|cases| Tests::from_iter(cases.into_iter().map(masked))));
    }
    Ok((seen, log))
}

/// Returns the exit, the output and what the sandbox denied.
pub(crate) async fn execute(
    attempt: &ActiveAttempt,
    launch: Launch,
    total: Duration,
) -> Result<(Exit, String, Vec<String>)> {
    // Test suites may be silent for as long as they run.
    let mut process = Process::spawn(launch, Bounds { total, silence: total, ..attempt.bounds() })?;
    let mut log = String::new();
    let exit = drain(&mut process, |line| {
        attempt.transcript.say(line);
        log.extend([line, "\n"]);
    })
    .await;
    let denials = process.take_denial_notes().into_iter().map(|text| Note::new(NoteKind::SandboxDenial, text));
    let notes: Vec<Note> = denials.chain(process.take_notes().into_iter().map(Note::from)).collect();
    log.extend(notes.iter().map(|note| format!("atta: {}\n", note.text)));
    attempt.note(notes);
    Ok((exit, log, process.denials().to_vec()))
}

fn read_reports(
    root: &Path,
    dir: &str,
    pattern: &str,
    reports: &[String],
    places: &[String],
) -> Result<Vec<Case>, String> {
    let (mut cases, places) = (Vec::new(), Vec::from_iter(places.iter().map(String::as_str)));
    if reports.is_empty() {
        return Err(english!("worker.no_report_matches", pattern));
    }
    for report in reports {
        let xml = files::open(root, report, MAX_OUTPUT_BYTES).map_err(|error| match error.kind() {
            ErrorKind::NotFound => english!("worker.no_report", report),
            _ => english!("worker.report_unreadable", report, error),
        })?;
        // A runner gives paths from its own folder, which in a workspace is that of its report.
        let folders = [Path::new(report).parent().unwrap_or(Path::new("")), Path::new(dir), Path::new("")];
        let source = |path: &str| folders.iter().find_map(|folder| read_text(root, &folder.join(path)));
        let read = runner::read_report_with(xml, &places, &source);
        let read = read.map_err(|error| english!("worker.report_not_junit", report, error))?;
        let package = package_of(pattern, report);
        cases.extend(read.into_iter().map(|(name, outcome)| (package.clone() + &name, outcome)));
    }
    Ok(cases)
}

/// Returns the prefix for the test names in one of several reports. It is the report's folder, without the fixed
/// folders at the pattern's end.
fn package_of(pattern: &str, report: &str) -> String {
    let fixed = pattern.rsplit('/').skip(1).take_while(|folder| !folder.contains('*')).count();
    let folders: Vec<&str> = report.split('/').collect();
    match folders[..folders.len().saturating_sub(fixed + 1)].join("/") {
        package if package.is_empty() => package,
        package => package + "::",
    }
}

fn read_text(root: &Path, path: &Path) -> Option<String> {
    Some(atta_text::decode_lossy(&files::read(root, path.to_str()?, TEXT_BYTES).ok()?).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reports_of_several_packages_keep_their_tests_apart() {
        let maven = "**/target/surefire-reports/TEST-*.xml";
        for (pattern, report, package) in [
            ("out/report.xml", "out/report.xml", ""),
            ("out/*.xml", "out/a.xml", ""),
            (maven, "target/surefire-reports/TEST-A.xml", ""),
            (maven, "core/target/surefire-reports/TEST-A.xml", "core::"),
            ("packages/*/report.xml", "packages/web/report.xml", "packages/web::"),
        ] {
            assert_eq!(package_of(pattern, report), package);
        }
    }
}
