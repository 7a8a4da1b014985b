//! Runs the observers that need a checkout. A command gives a report, and a role gives signals.

use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context as _, Result};
use atta_client::intake::{self, Intake};
use atta_client::observe::strengths;
use atta_config::Config;
use atta_connectors::signals::{Context, LARGEST_INPUT, Report};
use atta_field::{Layout, observation};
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
const PIECE_BYTES: u64 = 64 << 10;

pub(crate) async fn command(attempt: &ActiveAttempt, order: &ChecksOrder, config: &Config) -> Result<Body> {
    let name = order.observer.as_str();
    let observer = config.observer(name).with_context(|| format!("the release has no observer `{name}`"))?;
    let failed = |cause: String| Ok(Body::Failure(Failure::new(FailureKind::Setup, cause.trim_end())));
    // A fix that is merged while the command runs is not in what it reads.
    let began = Timestamp::now();
    let workspace = match Workspace::open(attempt, Purpose::Check, &attempt.base_commit(), config).await? {
        Ok(workspace) => workspace,
        Err(failure) => return Ok(Body::Failure(failure)),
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
    // A linter fails when it finds something, so only its report counts.
    let result = command::run(attempt, &workspace, &observer.check(name), &[]).await?;
    if !result.ended {
        return failed(english!("worker.observer_did_not_end", command = result.command, detail = result.detail));
    }
    let unreadable = |cause: String| failed(format!("{file}: {cause}\n{}", result.tail));
    let mut spool = Report::spool();
    let copied = files::open(root, file, LARGEST_INPUT).and_then(|file| copy_without_root(file, root, &mut spool));
    let report = match copied.and_then(|()| Report::new(spool)) {
        Ok(report) => report,
        Err(error) => return unreadable(error.to_string()),
    };
    let layout = &Layout::new(workspace.listing.files().map(|(path, _)| path.into_owned()).collect(), CHECKOUT);
    let (strengths, folder) = (strengths(config), &layout.folder_around(file));
    let context = Context { layout, folder, observer: name, ..Context::new(began, &strengths, attempt.secrets()) };
    let (mut intake, _turn) = (intake_of(attempt, name), atta_supervisor::activity::idle(intake::turn(&report)).await);
    if let Err(problem) = intake.read_signals(&report, None, &context) {
        return unreadable(problem.message);
    }
    if !order.only_tries {
        store(attempt, intake).await?;
    }
    Ok(Body::Checks(ChecksResult::default()))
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
    let mut deposits = real.iter().filter_map(|signal| signal.deposit(name, |category| strengths.get(category), now));
    deposits.try_for_each(|deposit| intake.add(deposit))?;
    store(attempt, intake).await
}

fn intake_of<'a>(attempt: &'a ActiveAttempt, name: &str) -> Intake<'a> {
    let run = attempt.order.run.as_str();
    Intake::new(format!("observer {name} in run {run}"), attempt.secrets()).in_run(run)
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
