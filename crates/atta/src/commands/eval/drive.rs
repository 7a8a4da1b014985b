//! Starts an evaluation's trials in turn, while its budget lasts.

use anyhow::Result;
use atta_client::evaluations;
use atta_eval::plan::{Trial, trials};
use atta_eval::report::Report;
use atta_eval::trial::TrialResult;
use atta_flow::run::Run;
use atta_text::{dollars, english, headline};
use atta_wire::Evaluation;

use super::batch::{self, Batch, is_held_up};
use crate::client::Client;
use crate::exit::Exit;
use crate::output::{safe, span, tell, warning};

pub fn announce(evaluation: &Evaluation) {
    let Evaluation { setups, tasks, budget_usd, .. } = evaluation;
    let setups = Vec::from_iter(setups.iter().map(|setup| (&setup.name, dollars(setup.trial_usd))));
    let (tasks, trials, usd) = (tasks.len(), trials(evaluation).count(), dollars(*budget_usd));
    tell(&safe(&english!("eval.announcement", tasks, trials, usd, setups)));
}

fn has_ended(run: &Run) -> bool {
    run.status.halt().is_some() && !is_held_up(run)
}

async fn start_all(client: &mut Client, evaluation: &Evaluation, parallel: usize) -> Result<()> {
    let (mut batch, mut waiting, mut spent, mut ended) = (Batch::<Trial>::new(), Vec::new(), 0.0, 0);
    let runs = evaluations::runs(&client.bus, &client.repo, evaluation).await?;
    for (trial, run) in trials(evaluation).zip(&runs) {
        match run {
            Some(run) if has_ended(run) => (spent, ended) = (spent + run.spent_usd(), ended + 1),
            Some(_) => batch.add(client, trial.start(0.0), trial).await?,
            None => waiting.push(trial),
        }
    }
    // The oldest task goes first, because a later base may start from its caches.
    waiting.sort_by_key(|trial| trial.of_task().depth);
    waiting.reverse();
    loop {
        while let Some(&trial) = waiting.last().filter(|_| batch.len() < parallel)
            && let Some(usd) = trial.allowance(spent + batch.most_usd(), batch.len() > 0)
        {
            batch.add(client, trial.start(usd), trial).await?;
            waiting.pop();
        }
        let Some((run, trial)) = batch.next(client).await? else { break };
        (spent, ended) = (spent + run.spent_usd(), ended + 1);
        if is_held_up(&run) {
            waiting.clear();
        }
        let result = TrialResult::of(&trial, Some(&run));
        tell(&safe(&english!(
            "eval.trial_ended",
            number = ended,
            total = runs.len(),
            task = result.instance_id,
            setup = trial.of_setup().name,
            outcome = result.outcome.to_string(),
            time = span(result.seconds),
            run = result.run,
            detail = if result.resolved { String::new() } else { headline(&result.detail, 200) },
        )));
    }
    if !waiting.is_empty() {
        tell(&warning(&english!("eval.budget_spent", usd = dollars(evaluation.budget_usd))));
    }
    Ok(())
}

/// Stores the plan, and runs the trials that have not ended. The status says whether the report is of any use.
pub async fn carry_out(client: &mut Client, evaluation: &Evaluation, parallel: Option<u32>) -> Result<(Report, Exit)> {
    client.bus.set_evaluation(&client.repo, evaluation).await?;
    announce(evaluation);
    tell(&english!("eval.started", id = evaluation.id));
    let parallel = match parallel {
        Some(parallel) => parallel as usize,
        None => batch::usual_size(client).await?,
    };
    let is_interrupted = tokio::select! {
        started = start_all(client, evaluation, parallel) => started.map(|()| false)?,
        _ = tokio::signal::ctrl_c() => true,
    };
    let report = Report::of(evaluation, &evaluations::runs(&client.bus, &client.repo, evaluation).await?);
    let exit = if is_interrupted {
        Exit::Interrupted
    } else if !report.complete {
        Exit::Stopped
    } else if report.setups.iter().all(|setup| setup.judged == 0) {
        Exit::Failed
    } else {
        Exit::Done
    };
    Ok((report, exit))
}
