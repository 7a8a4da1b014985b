//! Keeps an input that cannot be handled from blocking anything else.
//!
//! The input leaves the queue and is stored. A stop shows it, and it is tried again until it is handled or a person
//! cancels its run. Cancelling needs neither the run's release nor an intact log.

use anyhow::Result;
use atta_bus::{Bus, QueuedMessage, RunKey};
use atta_client::now;
use atta_flow::model::{AttemptNo, Halt, RepoName};
use atta_text::{english, headline, is_name};
use atta_warden::set_aside::{add, remove, show, shown, take_due};
use atta_warden::stops::Reason;
use atta_wire::command::Action;
use atta_wire::event::Kind as Event;
use atta_wire::{Command, Failure, FailureKind, Input, Problem, Record, Report, SetAsideInput, State, Stops, input};

use crate::runtime::process::Process;

const CAUSE_CHARS: usize = 300;

/// Returns the run that an input belongs to, if that run exists.
async fn owner(bus: &Bus, message: &QueuedMessage) -> Result<Option<RunKey>> {
    let (key, _) = message.origin();
    let exists = is_name(&key.repo) && is_name(&key.run) && bus.has_log(&key).await?;
    Ok(exists.then_some(key))
}

/// Stores an input and raises its stop. `input` is the decoded message, if it could be decoded.
pub(super) async fn store(bus: &Bus, message: &QueuedMessage, input: Option<&Input>, cause: &str) -> Result<()> {
    let kind = input.and_then(|input| input.kind.as_ref());
    let entry = SetAsideInput {
        cause: headline(cause, CAUSE_CHARS),
        tried_at: now(),
        attempt: if let Some(input::Kind::Report(report)) = kind { report.attempt } else { 0 },
        is_sweep: matches!(kind, Some(input::Kind::Sweep(_))),
        ..bus.keep_input(message).await?
    };
    tracing::error!(subject = entry.subject, blob = entry.blob, "an input was set aside: {cause}");
    let run = owner(bus, message).await?;
    // `atta unpause` clears only the stop. The inputs that it showed must not return with the next stop, because one
    // of them may start a run that nobody wants any more.
    if run.is_none() && !bus.stops().await?.stops.iter().any(|stop| Reason::of(stop) == Reason::BadInput) {
        dismiss(bus, None).await?;
    }
    bus.update_set_aside(run.as_ref(), |list| add(list, &entry)).await?;
    update_stop(bus, run.as_ref()).await
}

/// Forgets an input whose retry has succeeded.
pub(super) async fn handled(bus: &Bus, message: &QueuedMessage) -> Result<()> {
    // The run may not have existed when the input was set aside.
    for run in [None].into_iter().chain(owner(bus, message).await?.map(Some)) {
        let forget = |list: &mut atta_wire::SetAside| {
            let before = list.inputs.len();
            remove(list, &message.identity());
            list.inputs.len() < before
        };
        if bus.update_set_aside(run.as_ref(), forget).await? {
            update_stop(bus, run.as_ref()).await?;
        }
    }
    Ok(())
}

/// Stops retrying the inputs that a person has given up.
pub(super) async fn dismiss(bus: &Bus, run: Option<&RunKey>) -> Result<()> {
    let dismissed = bus.update_set_aside(run, |list| std::mem::take(&mut list.inputs)).await?;
    if dismissed.is_empty() {
        return Ok(());
    }
    dismissed
        .iter()
        .for_each(|input| tracing::info!(subject = input.subject, blob = input.blob, "an input was dismissed"));
    update_stop(bus, run).await
}

/// Makes the stop match the list. It repeats if another engine has changed the list meanwhile.
async fn update_stop(bus: &Bus, run: Option<&RunKey>) -> Result<()> {
    let owner = run.map(|key| (&key.repo, &key.run));
    let mut list = bus.set_aside(run).await?;
    loop {
        bus.update_stops(|stops| show(stops, owner, &list, now())).await?;
        let before = std::mem::replace(&mut list, bus.set_aside(run).await?);
        if before.inputs.len() == list.inputs.len() {
            return Ok(());
        }
    }
}

/// Queues the inputs that are due for another try.
pub(super) async fn retry(worker: &Process, stops: &Stops) -> Result<()> {
    let bus = &worker.bus;
    for (stop, run) in shown(stops) {
        let run = run.map(|run| RunKey::new(&RepoName::from(&stop.repo), run));
        let changed_at = worker.started_at.max(stops.lifted.get(&stop.repo).copied().unwrap_or(0));
        let take = |list: &mut atta_wire::SetAside| (take_due(list, changed_at, now()), list.inputs.is_empty());
        let (due, is_empty) = bus.update_set_aside(run.as_ref(), take).await?;
        // An engine may have died between emptying the list and clearing the stop.
        if is_empty {
            update_stop(bus, run.as_ref()).await?;
        }
        for input in due {
            bus.retry_input(&input).await?;
        }
    }
    Ok(())
}

/// Ends a run as cancelled without its flow, so nothing more is published or written outside.
///
/// It does so if `cancel` is a person's command to cancel, or if the run is being cancelled already.
/// Returns `None` if neither is true, and otherwise the result for the command's receipt.
pub(super) async fn force_cancel(
    bus: &Bus,
    key: &RunKey,
    cancel: Option<&Command>,
) -> Result<Option<Result<(), Problem>>> {
    loop {
        let mut journal = bus.salvage(key.clone()).await?;
        let Some(run) = &journal.run else { return Ok(None) };
        let halting = run.status.pending_halt().cloned().filter(|halt| halt.state == State::Cancelled);
        let ordered = cancel.map(|command| match &command.action {
            Some(Action::Cancel(cancel)) => Halt::cancelled(&command.by, &cancel.reason),
            _ => Halt::cancelled(&command.by, ""),
        });
        let Some(mut halt) = ordered.or(halting) else { return Ok(None) };
        if run.state() == State::Done && !journal.is_salvaged {
            return Ok(Some(Err(Problem::new(english!("refusal.done_already", run = key.run), ""))));
        } else if run.state() == State::Cancelled {
            return Ok(Some(Ok(())));
        }
        halt.message += &english!("worker.cancelled_unhandled");
        let open: Vec<AttemptNo> = run.open_attempts().map(|attempt| attempt.number).collect();
        // A version that can read the whole log may know other results for the attempts that look open here.
        let ended = open.iter().filter(|_| !journal.is_salvaged).map(|attempt| {
            Event::Reported(Report::failed(
                attempt.get(),
                Failure::new(FailureKind::Interrupted, english!("worker.run_cancelled")),
            ))
        });
        let events =
            ended.chain([Event::Halted(halt.into())]).map(|kind| atta_wire::Event { kind: Some(kind) }).collect();
        let command = cancel.map(|command| command.id.clone()).unwrap_or_default();
        let record = Record { format: 1, at: now(), command, events };
        journal.take_in(&record)?;
        for attempt in open {
            bus.recall(key, attempt).await?;
        }
        if bus.append(&mut journal, &record).await? {
            return Ok(Some(Ok(())));
        }
    }
}
