//! The audit record: who decided what, when, and by which way.
//!
//! A decision about a run is read from its log. Every other one is stored by itself, with [`record`].

use anyhow::Result;
use atta_bus::{Bus, random_id};
use atta_flow::model::RepoName;
use atta_flow::view::time;
use atta_wire::{Act, CanaryDecision, Via};
use prost::Message;
use schemars::JsonSchema;
use serde::Serialize;

use crate::clock::now;
use crate::repo_client::RepoClient;
use crate::saved::Saved;

/// An act must fit into one message of the broker.
const MOST_TEXT_BYTES: usize = 64 << 10;

/// The names are stored, and scripts read them.
#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Paused,
    Unpaused,
    ClearedAStop,
    ChangedALimit,
    ForgotARepository,
    SetAside,
    TookBackNotNow,
    MadeALink,
    WithdrewLinks,
    SignedIn,
    WasRefusedSignIn,
    SignedOut,
}

impl Kind {
    /// Makes an act that is about the whole colony.
    pub fn by(self, name: &str, via: Via, subject: &str, text: &str) -> Act {
        let cut = |text: &str| text[..text.floor_char_boundary(MOST_TEXT_BYTES)].trim().to_owned();
        let (kind, subject, text) = (self.to_string(), cut(subject), cut(text));
        Act {
            at: now(),
            by: name.to_owned(),
            via: via.into(),
            what: kind.replace('_', " "),
            kind,
            subject,
            text,
            ..Act::default()
        }
    }
}

impl RepoClient {
    /// Makes an act that is about this repository.
    pub fn act(&self, kind: Kind, subject: &str, text: &str) -> Act {
        Act { repo: self.repo.to_string(), ..kind.by(&self.requester, self.via, subject, text) }
    }
}

pub async fn record(bus: &Bus, act: &Act) -> Result<()> {
    bus.record_act(&random_id(20), act).await
}

pub(crate) fn of_canary(repo: &RepoName, decision: &CanaryDecision, via: Via) -> Act {
    Act {
        at: decision.at,
        by: decision.by.clone(),
        via: via.into(),
        repo: repo.to_string(),
        kind: "canary".to_owned(),
        detail: decision.action.clone(),
        what: format!("canary {}", decision.action),
        subject: format!("{} ({}%)", decision.canary, decision.percent),
        text: decision.reason.clone(),
        ..Act::default()
    }
}

#[derive(Message)]
struct OfRun {
    #[prost(message, repeated, tag = "1")]
    acts: Vec<Act>,
}

/// Returns the acts about a repository and about the whole colony, oldest first. `stored` are those from [`record`].
pub async fn list(bus: &Bus, saved: &Saved<'_>, repo: &RepoName, mut stored: Vec<Act>) -> Result<Vec<Act>> {
    stored.retain(|act| act.repo.is_empty() || act.repo == *repo);
    // An earlier version kept a canary's last decisions only with the canary.
    let earlier = bus.canary(repo).await?.decisions.into_iter().map(|one| of_canary(repo, &one, Via::Unspecified));
    let earlier =
        Vec::from_iter(earlier.filter(|one| !stored.iter().any(|act| (act.at, &act.what) == (one.at, &one.what))));
    let runs = saved.facts("acts", repo, |_| true, |run| OfRun { acts: atta_flow::view::acts(run) }).await?;
    stored.extend(runs.into_iter().flat_map(|run| run.acts).chain(earlier));
    stored.sort_by_key(|act| act.at);
    Ok(stored)
}

/// Scripts rely on this shape.
#[derive(Serialize, JsonSchema)]
pub struct Entry {
    pub at: String,
    pub by: String,
    /// Is cli, console, api, mcp, comment, config or atta. It is null if an earlier version made the entry.
    pub via: Option<String>,
    pub repo: Option<String>,
    pub run: Option<String>,
    pub what: String,
    /// Holds what was decided about, as the person saw it.
    pub subject: Option<String>,
    /// Holds the person's own words.
    pub text: Option<String>,
    /// Names the run's work at that time.
    pub commit: Option<String>,
}

impl From<Act> for Entry {
    fn from(act: Act) -> Self {
        let via = (act.via() != Via::Unspecified).then(|| act.via().word());
        let [repo, run, subject, text, commit] =
            [act.repo, act.run, act.subject, act.text, act.commit].map(|text| (!text.is_empty()).then_some(text));
        Self { at: time(act.at), by: act.by, via, repo, run, what: act.what, subject, text, commit }
    }
}

pub fn csv(acts: Vec<Act>) -> String {
    let heading = ["at", "by", "via", "repo", "run", "what", "subject", "text", "commit"].map(str::to_owned);
    let rows =
        acts.into_iter().map(Entry::from).map(|Entry { at, by, via, repo, run, what, subject, text, commit }| {
            [Some(at), Some(by), via, repo, run, Some(what), subject, text, commit].map(Option::unwrap_or_default)
        });
    atta_text::csv([heading].into_iter().chain(rows).map(Vec::from))
}
