//! Finds the repositories whose secret a sender has, and which of them a signal belongs to.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use atta_client::credentials::secret;
use atta_client::intake::Intake;
use atta_client::observe::strengths;
use atta_config::{Config, ObserverKind};
use atta_connectors::signals::Strengths;
use atta_connectors::signature::is_signed;
use atta_field::{Deposit, meta};
use atta_screen::secrets::Secrets;
use atta_text::{english, headline, some_of};
use atta_wire::{Deployment, digest};
use axum::http::{HeaderMap, StatusCode};

use super::body::header;
use super::refusal::{Refusal, bad_request, bad_signature, switched_off, unavailable};
use crate::edge::connections::Connections;
use crate::edge::context::RepoContext;

/// The most names of services that a reply or a log line lists.
const MOST_NAMED: usize = 20;

pub(super) fn count(source: &'static str, repo: &str, outcome: &'static str) {
    metrics::counter!("atta_webhooks_total", "source" => source, "repo" => repo.to_owned(), "outcome" => outcome)
        .increment(1);
}

#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    pub source: &'static str,
    pub contexts: &'a [Arc<RepoContext>],
    /// The repository that `?repo=` names, or else the only one.
    pub default: Option<&'a RepoContext>,
}

pub(super) struct Receiver<'a> {
    pub context: &'a RepoContext,
    pub connections: Arc<Connections>,
}

pub(super) struct Receivers<'a> {
    source: &'static str,
    /// There is at least one. The default comes first.
    pub all: Vec<Receiver<'a>>,
    has_default: bool,
}

impl<'a> Call<'a> {
    /// Returns the repository of a source whose content names none.
    pub fn only(self) -> Result<&'a RepoContext, Refusal> {
        self.default.ok_or_else(|| (StatusCode::NOT_FOUND, english!("edge.webhook_needs_repo")))
    }

    pub fn with_token(self, headers: &HeaderMap) -> Result<Receivers<'a>, Refusal> {
        let (scheme, token) = header(headers, "authorization").split_once(' ').unwrap_or_default();
        // Digests are compared, so that the time taken reveals nothing about the token.
        let fits = |secret: &str| scheme.eq_ignore_ascii_case("bearer") && digest(token.trim()) == digest(secret);
        let found = self.receivers("token_env", |config| Some(&config.webhooks.token_env.as_ref()?.0), fits)?;
        found.ok_or_else(|| (StatusCode::UNAUTHORIZED, english!("edge.webhook_needs_token")))
    }

    pub fn with_signature(self, headers: &HeaderMap, body: &[u8]) -> Result<Receivers<'a>, Refusal> {
        let fits = |secret: &str| is_signed(body, header(headers, "sentry-hook-signature"), secret);
        let found =
            self.receivers("sentry_secret_env", |config| Some(&config.webhooks.sentry_secret_env.as_ref()?.0), fits);
        found?.ok_or_else(bad_signature)
    }

    fn receivers(
        self,
        key: &str,
        variable: impl Fn(&Config) -> Option<&String>,
        fits: impl Fn(&str) -> bool,
    ) -> Result<Option<Receivers<'a>>, Refusal> {
        let (mut verdicts, mut all) = (HashMap::new(), Vec::new());
        if let Some(context) = self.default {
            let connections = context.connections().map_err(unavailable)?;
            let name = variable(&connections.config).ok_or_else(|| switched_off(key))?;
            if !fits(&secret(name, "webhooks").map_err(unavailable)?) {
                return Ok(None);
            }
            verdicts.insert(name.clone(), true);
            all.push(Receiver { context, connections });
        }
        let is_default = |context: &RepoContext| self.default.is_some_and(|default| std::ptr::eq(default, context));
        for context in self.contexts.iter().filter(|context| !is_default(context)) {
            let Ok(connections) = context.connections() else { continue };
            let Some(name) = variable(&connections.config) else { continue };
            if *verdicts.entry(name.clone()).or_insert_with(|| secret(name, "webhooks").is_ok_and(|own| fits(&own))) {
                all.push(Receiver { context, connections });
            }
        }
        if verdicts.is_empty() {
            return Err(switched_off(key));
        }
        Ok((!all.is_empty()).then_some(Receivers { source: self.source, all, has_default: self.default.is_some() }))
    }
}

impl Receiver<'_> {
    pub fn secrets(&self) -> Secrets {
        atta_client::known_secrets(&self.connections.config, Some(self.context.repository.origin.root()))
    }

    pub async fn store(&self, source: &'static str, intake: Intake<'_>) -> Result<usize, Refusal> {
        let (process, repo) = (&self.context.process, &self.context.repository.name);
        process.touch();
        let stored = intake.store(&process.bus, repo, &process.settings.track).await.map_err(unavailable)?;
        count(source, repo, "taken");
        Ok(stored)
    }

    /// Says whether its Sentry observers read the project. It is `None` unless they all list their projects.
    fn reads(&self, project: &str) -> Option<bool> {
        let observers = self.connections.config.observers().map(|(_, observer)| observer);
        let lists = Vec::from_iter(observers.filter(|it| it.kind() == ObserverKind::Sentry).map(|it| &it.projects.0));
        let listed = || lists.iter().flat_map(|list| list.iter());
        if listed().any(|own| own.eq_ignore_ascii_case(project)) {
            return Some(true);
        }
        // A project's number cannot be compared with its name.
        let is_number = |name: &str| name.parse::<i64>().is_ok();
        let is_sure =
            lists.iter().all(|list| !list.is_empty()) && listed().all(|own| is_number(own) == is_number(project));
        (is_sure && !lists.is_empty() && !project.is_empty()).then_some(false)
    }
}

pub(super) enum Route {
    To(usize),
    /// The repository reads other projects.
    Ignored,
    Unknown,
}

impl<'a> Receivers<'a> {
    pub fn route(&self, service: &str, project: &str) -> Route {
        let with = |claims: &dyn Fn(&Receiver) -> bool| self.all.iter().position(claims);
        let names = || [service, project].into_iter().filter(|name| !name.is_empty());
        let claimed = names()
            .find_map(|name| with(&|one| one.connections.config.service(name).is_some()))
            .or_else(|| with(&|one| one.reads(project) == Some(true)));
        let namesake = || names().find_map(|name| with(&|one| one.context.repository.name.eq_ignore_ascii_case(name)));
        match (claimed, self.has_default) {
            (Some(number), _) => Route::To(number),
            (None, true) if self.all[0].reads(project) != Some(false) => Route::To(0),
            (None, true) => namesake().filter(|number| *number > 0).map_or(Route::Ignored, Route::To),
            (None, false) => namesake().map_or(Route::Unknown, Route::To),
        }
    }

    pub fn sorter<'r>(&'r self) -> Sorter<'r, 'a> {
        let (intakes, ignored, unknown) = Default::default();
        Sorter { receivers: self, intakes, ignored, unknown }
    }
}

/// Gives each deposit of a shared webhook to its repository, with that repository's strengths.
pub(super) struct Sorter<'r, 'a> {
    receivers: &'r Receivers<'a>,
    intakes: BTreeMap<usize, (Intake<'static>, Strengths)>,
    /// The names of the projects and services whose signals go nowhere.
    ignored: BTreeSet<String>,
    unknown: BTreeSet<String>,
}

pub(super) struct Sorted {
    pub deposits: usize,
    pub ignored: Vec<String>,
    /// Says which signals belong to no repository, if there are any.
    pub unrouted: Option<String>,
}

impl Sorter<'_, '_> {
    fn intake(&mut self, number: usize) -> &mut (Intake<'static>, Strengths) {
        let Receivers { source, all, .. } = self.receivers;
        self.intakes.entry(number).or_insert_with(|| {
            let receiver = &all[number];
            (Intake::new(format!("webhook {source}"), &receiver.secrets()), strengths(&receiver.connections.config))
        })
    }

    /// The deposit must have the default strength.
    pub fn add(&mut self, deposit: Deposit) -> Result<(), Refusal> {
        let left = match self.receivers.route(deposit.text(meta::SERVICE), deposit.text(meta::PROJECT)) {
            Route::To(number) => {
                let (intake, strengths) = self.intake(number);
                let added = strengths.apply(deposit).map_or(Ok(()), |deposit| intake.add(deposit));
                return added.map_err(|problem| bad_request(problem.message));
            }
            Route::Ignored => &mut self.ignored,
            Route::Unknown => &mut self.unknown,
        };
        if left.len() < MOST_NAMED {
            left.insert(headline(deposit.services().last().unwrap_or("(no service)"), 60));
        }
        Ok(())
    }

    pub fn saw(&mut self, deployment: Deployment) {
        if let Route::To(number) = self.receivers.route(&deployment.service, "") {
            self.intake(number).0.saw(deployment);
        }
    }

    pub async fn store(self) -> Result<Sorted, Refusal> {
        let (Receivers { source, all, .. }, mut deposits) = (self.receivers, 0);
        for (number, (intake, _)) in self.intakes {
            deposits += all[number].store(source, intake).await?;
        }
        let (ignored, repo) = (Vec::from_iter(self.ignored), all[0].context.repository.name.as_str());
        if !ignored.is_empty() {
            tracing::info!(repo, source, "a webhook about other projects was ignored: {}", some_of(&ignored));
            count(source, repo, "ignored");
        }
        let unknown = Some(Vec::from_iter(self.unknown)).filter(|names| !names.is_empty());
        let unrouted = unknown.map(|names| english!("edge.webhook_unrouted", names = some_of(&names)));
        if let Some(cause) = &unrouted {
            tracing::warn!(source, "{cause}");
            count(source, "", "unrouted");
        }
        Ok(Sorted { deposits, ignored, unrouted })
    }
}
