//! Runs the observers that need a checkout. A command gives a report, and a role gives signals.

use anyhow::{Context as _, Result};
use atta_client::observe::{store_deposits, strengths};
use atta_config::Config;
use atta_connectors::signals::{self, Context, LARGEST_INPUT};
use atta_field::{Deposit, observation};
use atta_git::Purpose;
use atta_sandbox::files;
use atta_text::english;
use atta_wire::report::Body;
use atta_wire::{ChecksResult, Failure, FailureKind};
use jiff::Timestamp;

use super::checks::command;
use super::workspace::Workspace;
use crate::queue::attempt::ActiveAttempt;

pub(crate) async fn command(attempt: &ActiveAttempt, name: &str, config: &Config) -> Result<Body> {
    let observer = config.observer(name).with_context(|| format!("the release has no observer `{name}`"))?;
    let failed = |cause: String| Ok(Body::Failure(Failure::new(FailureKind::Setup, cause.trim_end())));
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
    let context =
        Context { now: Timestamp::now(), strengths: &strengths(config), worker: None, secrets: attempt.secrets() };
    let read = files::read(root, file, LARGEST_INPUT as _).map_err(|error| error.to_string()).and_then(|bytes| {
        // The checkout's path would otherwise become part of each finding's identity.
        let root = regex::escape(&format!("{}/", root.display()));
        let own = regex::bytes::Regex::new(&format!("(file:/*)?{root}")).map_err(|error| error.to_string())?;
        signals::read(&own.replace_all(&bytes, &b"/checkout/"[..]), None, &context)
    });
    match read {
        _ if !result.ended => {
            return failed(english!("worker.observer_did_not_end", command = result.command, detail = result.detail));
        }
        Ok((_, deposits)) => deposit(attempt, name, deposits).await?,
        Err(cause) => return failed(format!("{file}: {cause}\n{}", result.tail)),
    }
    Ok(Body::Checks(ChecksResult::default()))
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
    deposit(
        attempt,
        name,
        real.iter().filter_map(|signal| signal.deposit(name, |category| strengths.get(category), now)).collect(),
    )
    .await
}

async fn deposit(attempt: &ActiveAttempt, name: &str, mut deposits: Vec<Deposit>) -> Result<()> {
    for deposit in &mut deposits {
        deposit.metadata.insert(atta_field::meta::RUN.to_owned(), attempt.order.run.as_str().into());
    }
    let source = format!("observer {name} in run {}", attempt.order.run);
    let count = store_deposits(
        &attempt.worker.bus,
        &attempt.key.repo,
        &attempt.order.track,
        &source,
        deposits,
        attempt.secrets(),
    )
    .await?;
    attempt.note([english!("worker.deposits_left", count)]);
    Ok(())
}
