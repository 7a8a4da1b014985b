//! Finds evaluations, and reads their runs.

use anyhow::Result;
use atta_bus::{Bus, RunKey};
use atta_eval::plan::trials;
use atta_flow::model::RepoName;
use atta_flow::run::Run;
use atta_text::{english, is_name, some_of};
use atta_wire::{Evaluation, Problem};

/// Finds an evaluation by its id or by an unambiguous start of it. Without an id, it returns the newest.
pub async fn find(bus: &Bus, repo: &RepoName, id: Option<&str>) -> Result<Evaluation> {
    let wanted = id.unwrap_or_default().trim().to_lowercase();
    if is_name(&wanted)
        && let Some(evaluation) = bus.evaluation(repo, &wanted).await?
    {
        return Ok(evaluation);
    }
    let mut all = bus.evaluations(repo).await?;
    let ids = some_of(&Vec::from_iter(all.iter().map(|own| own.id.clone())));
    all.retain(|own| own.id.starts_with(&wanted));
    if all.is_empty() || (all.len() > 1 && id.is_some()) {
        return Err(Problem::new(english!("eval.unknown", id), english!("eval.unknown_hint", ids)).into());
    }
    Ok(all.swap_remove(0))
}

/// Returns the run of each trial, in the plan's order. A trial that has not started has none.
pub async fn runs(bus: &Bus, repo: &RepoName, evaluation: &Evaluation) -> Result<Vec<Option<Run>>> {
    let keys = Vec::from_iter(trials(evaluation).map(|trial| RunKey::new(repo, trial.run())));
    Ok(bus.journals(keys).await?.into_iter().map(|journal| journal.run).collect())
}
