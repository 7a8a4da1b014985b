//! Runs the observers that need a checkout. A command gives a report, and a role gives signals.

use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context as _, Result};
use atta_client::intake::{self, Intake};
use atta_client::observe::strengths;
use atta_config::Config;
use atta_connectors::signals::{Context, LARGEST_INPUT, Report};
use atta_field::{Layout, observation};
use atta_flow::features::checks::Standard;
use atta_flow::model::CommitId;
use atta_git::Purpose;
use atta_sandbox::files;
use atta_text::english;
use atta_wire::report::Body;
use atta_wire::{ChecksOrder, ChecksResult, Failure, FailureKind};
use jiff::Timestamp;

use super::checks::command;
use super::workspace::Workspace;
use crate::queue::attempt::ActiveAttempt;

/// What a report has in place of the checkout's own path.
const CHECKOUT: &str = "/checkout/";
/// ruff says only on its standard error that a path does not exist, and writes a clean report.
const RUFF_MISSED: &str = "warning: Failed to lint ";
const PIECE_BYTES: u64 = 64 << 10;

pub(crate) async fn command(attempt: &ActiveAttempt, order: &ChecksOrder, config: &Config) -> Result<Body> {
    let name = order.observer.as_str();
    // A fix that is merged while the command runs is not in what it reads.
    let began = Timestamp::now();
    let scanned = match Scanned::at(attempt, name, &attempt.base_commit(), config).await? {
        Ok(scanned) => scanned,
        Err(failure) => return Ok(Body::Failure(failure)),
    };
    let (mut intake, strengths) = (intake_of(attempt, name), strengths(config));
    let context = Context { observer: name, ..scanned.context(Context::new(began, &strengths, attempt.secrets())) };
    let _turn = atta_supervisor::activity::idle(intake::turn(&scanned.report)).await;
    // A tool that crashes also leaves an empty file.
    if let Err(problem) = intake.read_observed(&scanned.report, &context, scanned.has_succeeded) {
        let place = if problem.line == 0 { scanned.file.clone() } else { format!("{}:{}", scanned.file, problem.line) };
        return Ok(Body::Failure(unreadable(&place, &problem.message, &scanned.tail)));
    }
    attempt.note(std::mem::take(&mut intake.gaps));
    if !order.only_tries {
        store(attempt, intake).await?;
    }
    Ok(Body::Checks(ChecksResult::default()))
}

fn failure(cause: &str) -> Failure {
    Failure::new(FailureKind::Setup, cause.trim_end())
}

fn unreadable(file: &str, cause: &str, tail: &str) -> Failure {
    failure(&format!("{file}: {cause}\n{tail}"))
}

/// The report that an observer's command has written on one commit.
pub(super) struct Scanned {
    pub report: Report,
    pub layout: Layout,
    folder: String,
    file: String,
    tail: String,
    has_succeeded: bool,
}

impl Scanned {
    pub async fn at(
        attempt: &ActiveAttempt,
        name: &str,
        commit: &CommitId,
        config: &Config,
    ) -> Result<Result<Self, Failure>> {
        let observer = config.observer(name).with_context(|| format!("the release has no observer `{name}`"))?;
        let failed = |cause: String| Ok(Err(failure(&cause)));
        let workspace = match Workspace::open(attempt, Purpose::Check, commit, config).await? {
            Ok(workspace) => workspace,
            Err(failure) => return Ok(Err(failure)),
        };
        if let Some(setup) = workspace.set_up(attempt, config).await? {
            return failed(english!(
                "worker.setup_failed",
                command = setup.command,
                detail = setup.detail,
                tail = setup.tail
            ));
        }
        let (root, file) = (workspace.checkout.path(), observer.file.as_ref().map_or("", |file| &file.0));
        files::inside(root, file).map(|stale| files::remove(&stale)).transpose()?;
        // A linter fails when it finds something, so its exit status does not count.
        let tries = command::try_out(attempt, &workspace, &observer.check(name), &[], Standard::default()).await?;
        let missed = tries.log().lines().find(|line| line.starts_with(RUFF_MISSED)).map(str::to_owned);
        let judgement = tries.judge(Standard::default());
        let result = tries.keep(attempt, judgement).await?;
        if !result.ended {
            return failed(english!("worker.observer_did_not_end", command = result.command, detail = result.detail));
        }
        if let Some(line) = missed {
            return failed(english!("worker.observer_missed_a_path", command = result.command, line));
        }
        let mut spool = Report::spool();
        let copied = files::open(root, file, LARGEST_INPUT).and_then(|file| copy_without_root(file, root, &mut spool));
        let report = match copied.and_then(|()| Report::new(spool)) {
            Ok(report) => report,
            Err(error) => return Ok(Err(unreadable(file, &error.to_string(), &result.tail))),
        };
        let layout = Layout::new(workspace.listing.files().map(|(path, _)| path.into_owned()).collect(), CHECKOUT);
        let has_succeeded = result.status() == atta_wire::CheckStatus::Passed;
        Ok(Ok(Self {
            report,
            folder: layout.folder_around(file),
            layout,
            file: file.to_owned(),
            tail: result.tail,
            has_succeeded,
        }))
    }

    pub fn context<'a>(&'a self, context: Context<'a>) -> Context<'a> {
        Context { layout: &self.layout, folder: &self.folder, ..context }
    }
}

/// The checkout's path would otherwise become part of each finding's identity.
fn copy_without_root(mut report: impl Read, root: &Path, into: &mut impl Write) -> io::Result<()> {
    let root = format!("{}/", root.display());
    let own =
        regex::bytes::Regex::new(&format!("(file:/{{0,8}})?{}", regex::escape(&root))).map_err(io::Error::other)?;
    let (mut piece, longest) = (Vec::new(), root.len() + "file:".len() + 8);
    loop {
        let is_last = (&mut report).take(PIECE_BYTES).read_to_end(&mut piece)? == 0;
        // A path that starts near the end of a piece may go on in the next one.
        let (safe, mut done) = (if is_last { piece.len() } else { piece.len().saturating_sub(longest) }, 0);
        for found in own.find_iter(&piece).take_while(|found| found.start() < safe) {
            into.write_all(&[&piece[done..found.start()], CHECKOUT.as_bytes()].concat())?;
            done = found.end();
        }
        into.write_all(&piece[done..safe.max(done)])?;
        piece.drain(..safe.max(done));
        if is_last {
            return Ok(());
        }
    }
}

/// Signals about files that the repository does not have are left out.
pub(crate) async fn role(
    attempt: &ActiveAttempt,
    workspace: &Workspace,
    name: &str,
    output: &str,
    config: &Config,
) -> Result<()> {
    let (strengths, now) = (strengths(config), Timestamp::now());
    let is_real = |signal: &observation::Signal| {
        files::inside(workspace.checkout.path(), signal.file.trim_start_matches("./"))
            .is_some_and(|file| file.is_file())
    };
    let (real, unreal): (Vec<_>, Vec<_>) = observation::signals(output).into_iter().partition(is_real);
    attempt.note(unreal.iter().map(|signal| english!("worker.signal_without_file", file = signal.file)));
    let mut intake = intake_of(attempt, name);
    let mut deposits = real
        .iter()
        .filter_map(|signal| signal.deposit((name, &attempt.order.run), |category| strengths.get(category), now));
    deposits.try_for_each(|deposit| intake.add(deposit))?;
    store(attempt, intake).await
}

fn intake_of<'a>(attempt: &'a ActiveAttempt, name: &str) -> Intake<'a> {
    let run = attempt.order.run.as_str();
    Intake::new(format!("observer {name} in run {run}"), attempt.secrets()).in_run(run).of_observer(name)
}

async fn store(attempt: &ActiveAttempt, intake: Intake<'_>) -> Result<()> {
    let count = intake.store(&attempt.worker.bus, &attempt.key.repo, &attempt.order.track).await?;
    attempt.note([english!("worker.deposits_left", count)]);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_checkout_is_renamed_wherever_a_piece_ends() {
        for before in (0..50).map(|less| "x".repeat(PIECE_BYTES as usize - less)) {
            let (report, mut copy) = (format!("{before} file:///own/a.py /own/b.py"), Vec::new());
            copy_without_root(report.as_bytes(), Path::new("/own"), &mut copy).unwrap();
            assert_eq!(String::from_utf8(copy).unwrap(), format!("{before} /checkout/a.py /checkout/b.py"));
        }
    }
}
