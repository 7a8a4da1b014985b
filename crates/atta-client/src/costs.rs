//! Adds up the usage of all runs of a repository.

use anyhow::Result;
use atta_flow::model::RepoName;
use atta_flow::run::Run;
use atta_flow::view::Breakdown;
use atta_wire::Spend;
use prost::Message;

use crate::saved::Saved;

#[derive(Message)]
struct Sessions {
    #[prost(message, repeated, tag = "1")]
    sessions: Vec<Session>,
}

#[derive(Message)]
struct Session {
    #[prost(string, tag = "1")]
    role: String,
    #[prost(message, optional, tag = "2")]
    spend: Option<Spend>,
}

fn sessions(run: &Run) -> Sessions {
    let sessions =
        Breakdown::sessions(run).map(|(role, spend)| Session { role: role.to_owned(), spend: spend.cloned() });
    Sessions { sessions: sessions.collect() }
}

pub async fn of_all_runs(saved: &Saved<'_>, repo: &RepoName) -> Result<Breakdown> {
    let runs = saved.facts("sessions", repo, |_| true, sessions).await?;
    let sessions = runs.iter().flat_map(|run| &run.sessions);
    Ok(Breakdown::of_sessions(sessions.map(|session| (session.role.as_str(), session.spend.as_ref()))))
}
