//! Makes one pass of an observer, for a command or for the schedule.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use atta_bus::{Sender, random_id};
use atta_config::{Config, Observer, ObserverKind, mistake};
use atta_connectors::signals::{self, Context, DatadogSettings, Observed, SentryIssue, SentrySettings, Strengths};
use atta_connectors::{LocalThrottle, PatientThrottle};
use atta_field::history::HISTORY;
use atta_field::location::{ENDPOINT, SQL};
use atta_field::triage::likely_commits;
use atta_field::{Tree, observation};
use atta_flow::definition::observer::flow_name;
use atta_flow::definition::role::Role;
use atta_flow::run::Run;
use atta_supervisor::activity;
use atta_text::{Language, NotText, decode, english, suggest};
use atta_wire::task::Origin;
use atta_wire::{Problem, Started, Task};
use jiff::Timestamp;
use parking_lot::Mutex;

use crate::credentials::secret;
use crate::history;
use crate::intake::{self, Intake};
use crate::known_secrets::known_secrets;
use crate::repo_client::RepoClient;
use crate::repository::Repository;

/// A command's run ends before its first step, so any flow works for it.
const COMMAND_FLOW: &str = "observe-quality";
const BUILTIN: &str = "quality";
/// A reading role is told of at most so many endpoints, and so many queries.
const HOT_PLACES: usize = 100;

pub enum Pass {
    Done {
        deposits: usize,
        notes: Vec<String>,
    },
    /// The observer is a command or a role. A run was started, so that an agent worker executes it in its sandbox.
    Started(Box<Run>),
}

/// One repository's connections to Sentry and Datadog, by observer. A connection remembers what it has read, so a later
/// pass goes on where the last one stopped.
#[derive(Default)]
pub struct Sources(Mutex<BTreeMap<String, KeptSource>>);

struct KeptSource {
    settings: String,
    source: Arc<dyn signals::Source>,
}

impl Sources {
    fn of(&self, name: &str, observer: &Observer) -> Result<Arc<dyn signals::Source>, Problem> {
        let (mut kept, settings) = (self.0.lock(), format!("{observer:?}"));
        if kept.get(name).is_none_or(|known| known.settings != settings) {
            kept.insert(name.to_owned(), KeptSource { settings, source: connect(name, observer)? });
        }
        Ok(kept[name].source.clone())
    }
}

pub fn strengths(config: &Config) -> Strengths {
    let mut strengths = Strengths::default();
    config.strengths().for_each(|(category, own)| strengths.set(&category, own.strength, own.half_life_days));
    strengths
}

/// Returns the observers of atta.toml, and the repository's own roles that observe.
pub fn observers(repository: &Repository, config: &Config) -> BTreeMap<String, Observer> {
    let files = std::fs::read_dir(repository.origin.root().join(".atta/roles")).into_iter().flatten().flatten();
    let roles = files.filter_map(|file| {
        let name = file.file_name().to_str()?.to_lowercase().strip_suffix(".toml")?.to_owned();
        let text = decode(&std::fs::read(file.path()).ok()?).ok()?;
        let role = Role::parse("", atta_flow::definition::Source { path: &name, text: &text }).ok()?;
        role.observes.then(|| (name, Observer::default()))
    });
    roles.chain(config.observers().map(|(name, observer)| (name.to_lowercase(), observer.clone()))).collect()
}

pub async fn observe(
    client: &RepoClient,
    sender: Sender,
    repository: &Repository,
    name: &str,
    sources: &Sources,
) -> Result<Pass> {
    let (config, name) = (repository.last_valid_config().map_or_else(|| repository.config(), Ok)?, name.to_lowercase());
    let mut known = observers(repository, &config);
    known.entry(BUILTIN.to_owned()).or_default();
    known.entry(HISTORY.to_owned()).or_insert_with(|| Observer::of_kind(ObserverKind::History));
    let unknown =
        || Problem::new(english!("signal.unknown_observer", name), suggest(&name, known.keys().map(String::as_str)));
    let (observer, strengths) = (known.get(&name).ok_or_else(unknown)?, strengths(&config));
    let secrets = &known_secrets(&config, Some(repository.origin.root()));
    let context = Context { observer: &name, ..Context::new(Timestamp::now(), &strengths, secrets) };
    let mut intake = Intake::new(format!("observer {name} at {:.0}", context.now), secrets).of_observer(&name);
    let Observed { deposits, notes } = match observer.kind() {
        ObserverKind::Command | ObserverKind::Role => return start(client, sender, &name, observer).await,
        ObserverKind::File => {
            let path = observer.file.as_ref().map_or("", |file| &file.0);
            let opened = File::open(repository.origin.root().join(Path::new(path)));
            let opened = opened.and_then(|file| Ok((file.metadata()?, signals::Report::new(file)?)));
            let (file, report) = opened.map_err(|error| Problem::new(NotText::explain(&error), "").at(path, 0))?;
            // A report from before a fix must not count as one that still finds the fault.
            let written = Timestamp::new(file.ctime(), file.ctime_nsec() as i32)?.min(context.now);
            let layout = &history::checkout_layout(&repository.origin).await?;
            let context = Context { now: written, layout, folder: &layout.folder_around(path), ..context };
            let _turn = intake::turn(&report).await;
            let may_be_empty = path.ends_with(".jsonl") || path.ends_with(".ndjson");
            let placed = |problem: Problem| Problem { file: path.to_owned(), ..problem };
            intake.read_observed(&report, &context, may_be_empty).map_err(placed)?;
            Observed { notes: std::mem::take(&mut intake.gaps), ..Observed::default() }
        }
        ObserverKind::Sentry | ObserverKind::Datadog => sources.of(&name, observer)?.observe(&context).await?,
        ObserverKind::History => history::observe(&repository.origin, &config, &strengths, context.now).await?,
    };
    deposits.into_iter().try_for_each(|deposit| intake.add(deposit))?;
    Ok(Pass::Done { deposits: intake.store(&client.bus, &client.repo, &client.track).await?, notes })
}

/// Tries the key and the query of an observer that reads a service. It makes no deposit.
pub async fn check(name: &str, observer: &Observer) -> Result<()> {
    Ok(connect(name, observer)?.check().await?)
}

fn sentry_settings(name: &str, observer: &Observer) -> Result<SentrySettings, Problem> {
    let own = observer.clone();
    Ok(SentrySettings {
        url: own.url.map_or("https://sentry.io".to_owned(), |url| url.0),
        organization: own.organization,
        projects: own.projects.0,
        environments: own.environments.0,
        query: own.query,
        token: secret(observer.keys()[0], &format!("observers.{name}"))?,
    })
}

/// Returns the observer whose Sentry has the issue at this URL, and the issue's id.
pub fn sentry_of<'a>(config: &'a Config, url: &'a str) -> Option<(&'a str, &'a Observer, &'a str)> {
    let (site, rest) = url.split_once("/issues/")?;
    let owns = |(_, observer): &(&str, &Observer)| {
        let (site, own) = (site.to_lowercase(), observer.organization.to_lowercase());
        observer.kind() == ObserverKind::Sentry
            && (site.ends_with(&format!("/organizations/{own}")) || site.ends_with(&format!("//{own}.sentry.io")))
    };
    let (name, observer) = config.observers().find(owns)?;
    Some((name, observer, rest.split(['/', '?', '#']).next()?))
}

/// Reads a Sentry issue as a bug report. It returns `None` if the URL belongs to no observer's Sentry.
pub async fn sentry_issue(repository: Option<&Repository>, config: &Config, url: &str) -> Result<Option<String>> {
    let Some((name, observer, id)) = sentry_of(config, url) else { return Ok(None) };
    let SentryIssue { mut report, stack, first_seen } =
        signals::sentry_issue(sentry_settings(name, observer)?, id, Arc::new(LocalThrottle::default())).await?;
    if let Some((Repository { origin, .. }, first)) = repository.zip(first_seen)
        && let Some(base) = history::base(origin, config).await?
    {
        let frames = Tree::new(origin.base_files(&base).await?).own_frames(&stack);
        let suspects = history::suspects(origin, &base, &frames, first).await?;
        report = format!("{}\n\n{}", report.trim_end(), likely_commits(&suspects, first, None, Language::named("en")));
    }
    Ok(Some(report))
}

fn connect(name: &str, observer: &Observer) -> Result<Arc<dyn signals::Source>, Problem> {
    let own = observer.clone();
    let key = |index: usize| secret(observer.keys()[index], &format!("observers.{name}"));
    let url = |usual: &str| observer.url.as_ref().map_or(usual, |url| &url.0).to_owned();
    let source = if observer.kind() == ObserverKind::Sentry {
        signals::sentry(sentry_settings(name, observer)?, Arc::new(LocalThrottle::default()))
    } else {
        let settings = DatadogSettings {
            url: url("https://api.datadoghq.com"),
            api_key: key(0)?,
            app_key: key(1)?,
            service: own.service,
            environment: own.environments.0.into_iter().next(),
            slow_ms: own.slow_ms.map_or(1000.0, |ms| ms.0.into()),
            slow_sql_ms: own.slow_sql_ms.map_or(500.0, |ms| ms.0.into()),
            min_count: own.min_count.map_or(10, |count| count.0.into()),
            cost_spike: own.cost_spike.unwrap_or(0.0),
            queries: own.queries,
        };
        signals::datadog(settings, Arc::new(PatientThrottle::new(activity::sleep)))
    };
    source.map_err(mistake)
}

/// Returns the task of a run that executes an observer's command.
pub fn command_task(name: &str) -> Task {
    let (origin, title) = (Some(Origin::Observer(name.to_owned())), english!("start_run.observer_title", name));
    Task { origin, title, ..Task::default() }
}

async fn start(client: &RepoClient, sender: Sender, name: &str, observer: &Observer) -> Result<Pass> {
    let (trial, (budget, shares)) = (observer.kind() == ObserverKind::Command, observer.budget());
    let (task, flow) = if trial {
        (command_task(name), COMMAND_FLOW.to_owned())
    } else {
        let files = client.bus.explore(&client.repo, budget, shares, crate::clock::now() as u64).await?;
        if files.is_empty() {
            return Ok(Pass::Done { deposits: 0, notes: vec![english!("start_run.no_source_file")] });
        }
        let mut hot = client.bus.field(&client.repo, HOT_PLACES, Some(ENDPOINT), None).await?;
        hot.extend(client.bus.field(&client.repo, HOT_PLACES, Some(SQL), None).await?);
        hot.sort_by(|a, b| b.score.total_cmp(&a.score));
        (observation::task(name, &files, &hot), flow_name(name))
    };
    let (started, _) = client.draft(random_id(10), task, &flow, "").await?;
    let run = client.start(sender, Started { trial, ..started }).await?.into_journal().into_run()?;
    Ok(Pass::Started(Box::new(run)))
}
