//! Passes an input to the code that handles its kind, if its sender may send it.

use atta_text::english;
use atta_wire::command::Action;
use atta_wire::input::Kind;
use atta_wire::{Command, Input, Problem, Record};

use super::decision::Decision;
use crate::definition::{Context, observer};
use crate::features;
use crate::model::Sender;
use crate::run::Run;

/// Applies the decision to `run` and returns its record, or `None` when there is nothing to do.
///
/// `run` is `None` if its log is empty. A refusal leaves `run` as it was. If the record cannot be stored, the caller
/// must throw `run` away.
pub fn decide(
    run: &mut Option<Run>,
    sender: Sender,
    input: &Input,
    context: &Context,
) -> Result<Option<Record>, Problem> {
    let Some(input) = input.kind.as_ref().filter(|input| may_send(sender, input)) else {
        return Err(Problem::new(english!("refusal.wrong_sender"), ""));
    };
    let Some(run) = run else {
        let Kind::Command(Command { id, action: Some(Action::Start(started)), .. }) = input else {
            return Err(Problem::new(english!("refusal.no_run"), english!("refusal.no_run_hint")));
        };
        let mut decision = Decision::new(run.insert(Run::new(started, context.now)), context);
        decision.start(id, started);
        return Ok(decision.conclude());
    };
    let mut decision = Decision::new(run, context);
    match input {
        Kind::Command(command) => decision.command(command)?,
        Kind::Report(report) => decision.report(report, sender),
        Kind::Sweep(sweep) => decision.sweep(sweep),
        Kind::ForgeUpdate(update) => {
            if let Some(news) = features::news_in(decision.run, update) {
                decision.emit(atta_wire::event::Kind::ForgeUpdated(news));
                decision.make(features::after_news(decision.run, context));
            }
            decision.make(features::after_refusal(decision.run, context.plan, &update.refusal));
        }
    }
    Ok(decision.conclude())
}

fn may_send(sender: Sender, input: &Kind) -> bool {
    match input {
        // The field group may only start an observer's pass.
        Kind::Command(command) if sender == Sender::Field => {
            matches!(&command.action, Some(Action::Start(started)) if observer::is_flow_name(&started.flow))
        }
        Kind::Command(_) => sender == Sender::Operator || sender == Sender::Edge,
        Kind::Report(_) => sender == Sender::Agents || sender == Sender::Edge,
        Kind::ForgeUpdate(_) => sender == Sender::Edge,
        Kind::Sweep(_) => sender == Sender::Engine,
    }
}
