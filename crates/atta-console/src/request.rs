//! Extracts who makes a request and for which repository, and defines how a request is refused.

use std::collections::HashMap;
use std::sync::Arc;

use atta_bus::{Bus, RunKey, random_id};
use atta_client::stops::StopView;
use atta_client::{RepoClient, Repository};
use atta_flow::model::RepoName;
use atta_flow::run::Run;
use atta_text::is_name;
use atta_warden::stops::Reason;
use atta_wire::{Act, Problem, Problems, digest};
use axum::extract::{FromRequestParts, Query, RawPathParams};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Json, RequestPartsExt};
use serde_json::{Value, json};

use crate::app::App;
use crate::person::{Person, Repos};

/// This fits the largest task, with room for JSON's escapes.
pub(crate) const MAX_BODY_BYTES: usize = 2 * atta_flow::task::MAX_TASK_BYTES;

pub(crate) type Reply<T> = Result<T, Refusal>;

pub(crate) struct Refusal {
    pub status: StatusCode,
    pub problems: Vec<Problem>,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>, hint: &str) -> Self {
        Self { status, problems: vec![Problem::new(message, hint)] }
    }

    pub fn read_only() -> Self {
        Self::new(StatusCode::FORBIDDEN, say!("console.read_only"), &say!("console.read_only_hint"))
    }
}

impl<E: Into<anyhow::Error>> From<E> for Refusal {
    fn from(error: E) -> Self {
        let error = error.into();
        match (error.downcast_ref::<Problem>(), error.downcast_ref::<Problems>()) {
            (Some(problem), _) => Self { status: StatusCode::BAD_REQUEST, problems: vec![problem.clone()] },
            (_, Some(problems)) => Self { status: StatusCode::BAD_REQUEST, problems: problems.0.clone() },
            _ => Self::new(StatusCode::SERVICE_UNAVAILABLE, format!("{error:#}"), &say!("console.try_again_hint")),
        }
    }
}

impl Refusal {
    pub fn json(&self) -> Value {
        let errors: Vec<_> =
            self.problems.iter().map(|problem| json!({"message": problem.headline(), "hint": problem.hint})).collect();
        json!({"errors": errors})
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, Json(self.json())).into_response()
    }
}

pub(crate) struct Caller {
    pub app: Arc<App>,
    pub person: Person,
    pub repository: Repository,
    /// Holds the id in the request's path, if there is one.
    pub id: String,
    /// A request that is sent again with the same `Idempotency-Key` has the same id. It is in hex.
    pub request_id: String,
}

impl FromRequestParts<Arc<App>> for Caller {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Reply<Self> {
        let query = Query::<HashMap<String, String>>::try_from_uri(&parts.uri).map(|query| query.0).unwrap_or_default();
        let unknown = || Refusal::new(StatusCode::UNAUTHORIZED, say!("console.not_signed_in"), "");
        let mut person: Person = parts.extensions.get().cloned().ok_or_else(unknown)?;
        // A repository that the person may not read looks like one that does not exist.
        let is_meant =
            |name: &RepoName| person.reads.has(name) && query.get("repo").is_none_or(|wanted| *wanted == *name);
        let served = app.host.repositories().iter().find(|own| is_meant(&own.name));
        let repository = served.cloned().ok_or_else(|| {
            Refusal::new(
                StatusCode::NOT_FOUND,
                say!("console.no_such_repository"),
                &say!("console.no_such_repository_hint"),
            )
        })?;
        let id = parts
            .extract::<RawPathParams>()
            .await
            .ok()
            .and_then(|path| Some(path.iter().next()?.1.to_owned()))
            .unwrap_or_default();
        person.operates = person.acts_in.has(&repository.name);
        if parts.method == Method::POST && !person.operates {
            return Err(Refusal::read_only());
        }
        let key = parts
            .headers
            .get("idempotency-key")
            .map_or_else(|| random_id(16).into_bytes(), |key| key.as_bytes().to_vec());
        let request_id = digest(format!("{:?}", (&person.name, &parts.uri, key)));
        Ok(Self { app: app.clone(), person, repository, id, request_id })
    }
}

impl Caller {
    pub fn bus(&self) -> &Bus {
        self.app.host.bus()
    }

    pub fn repo(&self) -> &RepoName {
        &self.repository.name
    }

    pub fn client(&self) -> RepoClient {
        RepoClient { via: self.person.via, ..self.app.host.client(self.repo(), &self.person.name) }
    }

    /// Returns the repositories that the person may read. No page or route may tell them of another.
    pub fn repositories(&self) -> impl Iterator<Item = &Repository> {
        self.app.host.repositories().iter().filter(|one| self.person.reads.has(&one.name))
    }

    pub fn reads_all(&self) -> bool {
        self.person.reads == Repos::All
    }

    /// Only an operator of all repositories may do what affects them all.
    pub fn operates_colony(&self) -> bool {
        self.person.acts_in == Repos::All
    }

    /// A stop that several repositories share may name any of them, so only a reader of all gets its details.
    pub fn veil(&self, stop: &mut StopView) {
        if !(stop.repo.is_some() || self.reads_all() || stop.reason() == Reason::Paused) {
            (stop.subject, stop.message) = (None, String::new());
        }
    }

    /// Does the work and records it, unless this request has done so before.
    pub async fn once(&self, act: Act, work: impl Future<Output = Reply<()>>) -> Reply<()> {
        if !self.bus().has_act(&self.request_id).await? {
            work.await?;
            self.bus().record_act(&self.request_id, &act).await?;
        }
        Ok(())
    }

    pub fn key(&self) -> Reply<RunKey> {
        is_name(&self.id).then(|| RunKey::new(self.repo(), &self.id)).ok_or_else(no_run)
    }

    pub async fn run(&self) -> Reply<Run> {
        self.bus().journal(self.key()?).await?.run.ok_or_else(no_run)
    }

    /// Builds a link to a page of the console, for the same repository.
    pub fn url(&self, path: &str, query: &[(&str, &str)]) -> String {
        let repo = self.repositories().nth(1).and(Some(("repo", self.repo().as_str())));
        let pairs = repo.iter().chain(query).filter(|(_, value)| !value.is_empty());
        let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
        if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
    }
}

fn no_run() -> Refusal {
    Refusal::new(StatusCode::NOT_FOUND, say!("console.no_such_run"), &say!("console.no_such_run_hint"))
}
