//! Lists what `atta learn` proposed, and records a person's decision on a proposal.

use anyhow::{Result, bail};
use atta_bus::{Bus, Index, Journal, RunKey, Sender};
use atta_flow::features::learning::{FLOW, change, proposals};
use atta_flow::model::RepoName;
use atta_flow::run::Run;
use atta_text::english;
use atta_wire::command::Action;
use atta_wire::{Decided, Problem, Proposal, Started, query, query_result};
use schemars::JsonSchema;
use serde::Serialize;

use crate::repo_client::RepoClient;

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ProposalState {
    Open,
    Accepted,
    Rejected,
}

/// Scripts rely on this shape.
#[derive(Serialize, JsonSchema)]
pub struct ProposalView {
    pub id: String,
    pub state: ProposalState,
    pub title: String,
    pub text: String,
    pub paths: Vec<String>,
    pub role: Option<String>,
    pub file: String,
    pub diff: String,
    pub sources: Vec<SourceView>,
    /// Holds the id of the run that made the proposal.
    pub run: String,
    pub created_at: String,
    pub decided_by: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct SourceView {
    pub author: String,
    pub text: String,
    pub file: String,
    pub origin: String,
}

pub fn list(runs: &[Run]) -> Vec<ProposalView> {
    let view = |(run, proposal, decided): (&Run, &Proposal, Option<&Decided>)| {
        let ((file, added), Proposal { id, title, role, paths, text, lessons }) = (change(proposal), proposal.clone());
        let sources = lessons.into_iter().map(|one| SourceView {
            author: one.author,
            text: one.text,
            file: one.file,
            origin: one.origin,
        });
        ProposalView {
            id,
            state: match decided {
                None => ProposalState::Open,
                Some(decided) if decided.accepted => ProposalState::Accepted,
                Some(_) => ProposalState::Rejected,
            },
            title,
            text,
            paths,
            role: Some(role).filter(|role| !role.is_empty()),
            diff: format!("+++ {file}\n{}", added.lines().map(|line| format!("+{line}\n")).collect::<String>()),
            file,
            sources: sources.collect(),
            run: run.header.id.to_string(),
            created_at: atta_flow::view::time(run.status.done_at.unwrap_or(run.status.updated_at)),
            decided_by: decided.map(|decided| decided.by.clone()),
        }
    };
    proposals(runs).map(view).collect()
}

/// Reads the runs that may have proposals, oldest first.
pub async fn runs(bus: &Bus, repo: &RepoName, index: &Index, only_open: bool) -> Result<Vec<Run>> {
    let mut runs = Vec::new();
    for (id, _) in
        index.of(repo).into_iter().filter(|(_, run)| run.open_proposals > 0 || (!only_open && run.flow == FLOW))
    {
        runs.push(bus.journal(RunKey::new(repo, id)).await?.into_run()?);
    }
    Ok(runs)
}

/// Returns the key of the run that offers a proposal. It is derived from the proposal's id, so that run starts once.
pub async fn offer_key(bus: &Bus, repo: &RepoName, proposal: &Proposal) -> Result<RunKey> {
    bus.ticket_run(repo, &format!("\0proposal {}", proposal.id), 0).await
}

/// Accepts or rejects the proposal whose id starts with `prefix`. For an accepted one, it returns the run that offers
/// the change. Accepting again after a failure completes the work.
pub async fn decide(
    client: &RepoClient,
    index: &Index,
    sender: Sender,
    prefix: &str,
    accepted: bool,
    reason: &str,
    dry_run: bool,
) -> Result<Option<RunKey>> {
    let (runs, prefix) = (runs(&client.bus, &client.repo, index, false).await?, prefix.trim().to_lowercase());
    let found: Vec<_> =
        proposals(&runs).filter(|(_, proposal, _)| !prefix.is_empty() && proposal.id.starts_with(&prefix)).collect();
    let [(run, proposal, decided)] = found[..] else {
        return Err(
            Problem::new(english!("cli.unknown_proposal", prefix), english!("cli.unknown_proposal_hint")).into()
        );
    };
    let mut offer = Journal::new(offer_key(&client.bus, &client.repo, proposal).await?);
    let started =
        match accepted && decided.is_none_or(|decided| decided.accepted) && !client.bus.catch_up(&mut offer).await? {
            false => None,
            true => match client.ask(query::Kind::Enact(proposal.clone())).await? {
                Some(query_result::Kind::Start(started)) => Some(started),
                _ => bail!("the edge returned no change"),
            },
        };
    if dry_run {
        return Ok(None);
    }
    if decided.is_none_or(|decided| decided.accepted != accepted) {
        let decision =
            Decided { proposal: proposal.id.clone(), accepted, reason: reason.to_owned(), ..Decided::default() };
        client.command(sender, &RunKey::of(run), 0, Action::Decide(decision)).await?;
    }
    if let Some(started) = started {
        client
            .start(sender, Started { requester: client.requester.clone(), pool: client.pool.clone(), ..started })
            .await?;
    }
    Ok(accepted.then_some(offer.key))
}
