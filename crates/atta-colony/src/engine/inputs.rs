//! The conductor's loop. It takes one input at a time, and sets aside those that cannot be handled.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use atta_bus::{Bus, QueuedMessage, Unreadable};
use atta_flow::model::Sender;
use atta_supervisor::activity::{self, idle};
use atta_supervisor::{Panic, catch_panic};
use atta_text::english;
use atta_wire::command::Action;
use atta_wire::{Command, Input, Problem, Receipt, input};
use tracing::Instrument;

use super::conductor::Conductor;
use super::set_aside;
use crate::runtime::process::Process;
use crate::telemetry::trace;

/// An error that may be temporary gets this many tries. They are seconds apart, and need a broker that answers.
const TRIES: u32 = 4;
/// An input that still comes back has made the conductor hang or the process die, so it is not tried again now.
const DELIVERIES: u32 = 2 * TRIES;

pub(super) async fn run(worker: Arc<Process>) -> Result<()> {
    let (bus, mut conductor) = (&worker.bus, Conductor::new(worker.clone()));
    let mut inputs = bus.inputs().await?;
    loop {
        let message = idle(inputs.next()).await?;
        let (key, _) = message.origin();
        let _working = activity::working_for(&key.run, &format!("run {}", key.run));
        match take(bus, &mut conductor, &message).instrument(trace::decision(&key)).await {
            Ok(()) => message.ack().await?,
            Err(error) => tracing::warn!(
                repo = key.repo.as_str(),
                run = key.run.as_str(),
                "an input will be tried again: {error:#}"
            ),
        }
    }
}

/// Handles an input or sets it aside. After an error, the input must stay in the queue.
async fn take(bus: &Bus, conductor: &mut Conductor, message: &QueuedMessage) -> Result<()> {
    let (key, _) = message.origin();
    let (sender, input) = match read(message).await {
        Ok(read) => read,
        Err(error) if is_final(message, &error) => {
            return set_aside::store(bus, message, None, &format!("{error:#}")).await;
        }
        Err(error) => return Err(error),
    };
    let command = if let Some(input::Kind::Command(command)) = &input.kind { Some(command) } else { None };
    let cancel = command.filter(|command| is_cancel(command, sender));
    // No edge would carry out the last writes of a repository that is forgotten.
    let is_abandoned = cancel.is_some() && bus.is_forgotten(&key.repo).await?;
    let handled = match message.deliveries() {
        _ if is_abandoned => set_aside::force_cancel(bus, &key, cancel).await.map(|ended| ended.and_then(Result::err)),
        ..=DELIVERIES => catch_panic(conductor.conduct(&key, sender, &input)).await,
        _ => Err(anyhow!("handling it has not finished in {DELIVERIES} tries")),
    };
    let (refusal, gave_up) = match handled {
        Ok(refusal) => {
            if message.is_retry() {
                set_aside::handled(bus, message).await?;
            }
            (refusal, cancel.is_some())
        }
        Err(error) if !is_final(message, &error) => return Err(error),
        Err(error) => match catch_panic(set_aside::force_cancel(bus, &key, cancel)).await {
            Ok(Some(cancelled)) => (cancelled.err(), true),
            Err(error) if !is_final(message, &error) => return Err(error),
            Ok(None) | Err(_) => {
                let cause = error.downcast_ref().map_or_else(|| format!("{error:#}"), Problem::headline);
                set_aside::store(bus, message, Some(&input), &cause).await?;
                let message = english!("refusal.set_aside", run = key.run, cause);
                (Some(Problem::new(message, english!("refusal.set_aside_hint"))), false)
            }
        },
    };
    if gave_up {
        set_aside::dismiss(bus, Some(&key)).await?;
    }
    if let Some(command) = command
        && let Err(error) = bus.send_receipt(&command.receipt_to, &Receipt { refusal }).await
    {
        tracing::warn!(repo = key.repo.as_str(), run = key.run.as_str(), "cannot send a receipt: {error:#}");
    }
    Ok(())
}

async fn read(message: &QueuedMessage) -> Result<(Sender, Input)> {
    let unknown = |what: &str| Unreadable(format!("this version does not know its {what}"));
    let sender = message.origin().1.ok_or_else(|| unknown("sender"))?;
    let input: Input = message.read().await?;
    input.kind.as_ref().ok_or_else(|| unknown("kind"))?;
    Ok((sender, input))
}

/// Returns true if trying again soon will not help.
fn is_final(message: &QueuedMessage, error: &anyhow::Error) -> bool {
    error.is::<Unreadable>() || error.is::<Panic>() || message.deliveries() >= TRIES
}

/// Returns true for a command to cancel that comes from a sender who may give it.
fn is_cancel(command: &Command, sender: Sender) -> bool {
    let may_cancel = match sender {
        Sender::Operator | Sender::Edge => true,
        Sender::Engine | Sender::Agents | Sender::Field => false,
    };
    may_cancel && matches!(command.action, Some(Action::Cancel(_)))
}
