mod baseline;

use std::path::Path;

use anyhow::Result;
use atta_bus::Bus;
use atta_client::Repository;
use atta_colony::{Connections, Group};
use atta_config::{Agent, Config, read_config};
use atta_git::Shelf;
use atta_wire::Problem;
use console::style;
use serde::Serialize;
use serde_json::json;

use super::Global;
use crate::broker::program::{find_program, version_of};
use crate::client::Client;
use crate::exit::{Exit, problems_of};
use crate::local::Need;
use crate::output::{print, print_json, safe};
use crate::place::Place;

#[derive(clap::Args)]
pub struct Args {
    /// Do not run set-up and the checks
    #[arg(long)]
    quick: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    Warning,
    Error,
}

#[derive(Serialize)]
struct Line {
    part: String,
    status: Status,
    message: String,
    hint: String,
}

#[derive(Default)]
struct Examination(Vec<Line>);

impl Examination {
    fn note(&mut self, part: &str, status: Status, message: &str, hint: &str) {
        self.0.push(Line { part: part.to_owned(), status, message: message.to_owned(), hint: hint.to_owned() });
    }

    /// Records a part as sound, in the words that `describe` gives, or with what is wrong with it.
    fn test<T>(
        &mut self,
        part: &str,
        result: Result<T, impl Into<anyhow::Error>>,
        describe: impl FnOnce(&T) -> String,
    ) -> Option<T> {
        match result.map_err(Into::into) {
            Ok(value) => {
                self.note(part, Status::Ok, &describe(&value), "");
                Some(value)
            }
            Err(error) => {
                problems_of(&error)
                    .0
                    .iter()
                    .for_each(|problem| self.note(part, Status::Error, &problem.headline(), &problem.hint));
                None
            }
        }
    }

    async fn repository(&mut self, repository: &Repository, place: &Place) {
        let describe = |pinned: &atta_colony::Pinned| {
            format!("runs start from {} at {:.10}", pinned.base.branch, pinned.base.commit)
        };
        let connections = match read_config(&repository.config_file)
            .and_then(|text| Connections::new(text, repository.origin.root(), None))
        {
            Ok(connections) => connections,
            Err(problem) => return self.note("settings", Status::Error, &problem.headline(), &problem.hint),
        };
        // A remote colony's edge has the credentials, and this shell need not.
        let connections = if place.remote.is_none() && self.connections(&connections).await {
            connections
        } else {
            Connections::default()
        };
        let Some(pinned) =
            self.test("settings", atta_colony::pin(repository, "", &place.dir(), &connections).await, describe)
        else {
            return;
        };
        pinned.notes.iter().for_each(|note| self.note("base", Status::Warning, note, ""));
        let (release, config) = (&pinned.release, &pinned.release.config);
        if place.remote.is_none() && config.forge.is_some() == connections.config.forge.is_some() {
            let what = if config.forge.is_some() { "the forge takes a push" } else { "a run's branch can be written" };
            self.test(
                "delivery",
                atta_colony::check_delivery(repository, &pinned.base, config, &connections, true).await,
                |()| what.to_owned(),
            );
        }
        for flow in release.flows() {
            self.test(&format!("flow {flow}"), release.flow(flow), |flow| format!("{} steps", flow.steps.len()));
        }
        // A flow's own mistakes are listed above.
        for problem in release
            .audit()
            .err()
            .into_iter()
            .flat_map(|found| found.0)
            .filter(|problem| !problem.file.contains("/flows/"))
        {
            self.note("definitions", Status::Warning, &problem.headline(), &problem.hint);
        }
        match config.checks.all().iter().map(|check| check.name).collect::<Vec<_>>().join(", ").as_str() {
            "" => self.note(
                "checks",
                Status::Warning,
                "none is configured, so no test will be run",
                "set `test` under [checks] in atta.toml",
            ),
            names => self.note("checks", Status::Ok, names, ""),
        }
        if place.remote.is_some() {
            return;
        }
        if let Some(Some(caveat)) =
            self.test("sandbox", atta_colony::sandbox_caveat(config), |_| "it confines agents and checks".to_owned())
        {
            self.0.pop();
            self.note("sandbox", Status::Warning, &caveat, "");
        }
        for (name, agent) in config.agents().filter(|(name, _)| {
            release.roles.keys().any(|role| release.players(role).iter().any(|(own, _)| own == name))
        }) {
            self.test(&format!("agent {name}"), probe(agent, config, repository).await, String::clone);
        }
        self.variables(config);
        let enough = |free: u64| match free / 1_000_000 {
            free if free >= config.colony.min_free_mb => Ok(free),
            free => Err(Problem::new(
                format!("only {free} MB are free under {}", place.home.display()),
                "free some space, or set ATTA_HOME",
            )
            .into()),
        };
        self.test("disk", Shelf(place.dir()).free_bytes().and_then(enough), |free| format!("{free} MB free"));
    }

    /// Those of the parts that only `atta serve` uses, which may have another environment than this shell.
    fn variables(&mut self, config: &Config) {
        let proxy = config.console.proxy.iter().map(|proxy| proxy.secret_env.0.as_str());
        for name in config.signal_credentials().chain(proxy) {
            if std::env::var(name).is_ok_and(|value| !value.trim().is_empty()) {
                self.note("variable", Status::Ok, &format!("{name} is set; it was not tried"), "");
            } else {
                self.note(
                    "variable",
                    Status::Warning,
                    &format!("{name} is not set, and atta.toml needs it"),
                    "set it for `atta serve`",
                );
            }
        }
    }

    /// Whether the forge works.
    async fn connections(&mut self, connections: &Connections) -> bool {
        for chat in &connections.chats {
            self.test("chat", chat.clone(), |_| "it is configured; nothing was sent".to_owned());
        }
        if connections.config.tracker.kind.is_some() {
            let checked = async { anyhow::Ok(connections.tracker()?.check().await?) };
            self.test("tracker", checked.await, |()| "its credential, project and states are in order".to_owned());
        }
        connections.config.forge.is_some()
            && self.test("forge", connections.check_forge().await, |me| format!("atta acts as {me}")).is_some()
    }

    fn is_sound(&self) -> bool {
        self.0.iter().all(|line| line.status != Status::Error)
    }

    async fn remote(&mut self, bus: &Bus) {
        if !bus.needs_authentication() {
            self.note(
                "broker",
                Status::Warning,
                "it asks for no credential, so anyone who reaches it can approve runs",
                "give it a user or a token",
            );
        }
        self.note(
            "broker",
            Status::Warning,
            "a client cannot see whether it syncs each write",
            "set `sync_interval: always` in its jetstream block",
        );
        let workers = bus.workers().await.unwrap_or_default();
        for group in Group::ALL.map(Group::name) {
            let count = workers.iter().filter(|worker| worker.groups.iter().any(|own| own == group)).count();
            let some = (count > 0).then_some(count).ok_or_else(|| {
                Problem::new("no worker runs this group", format!("start `atta serve --groups {group}`"))
            });
            self.test(&format!("group {group}"), some, |count| format!("{count} running"));
        }
    }
}

/// Costs nothing: no model is called.
async fn probe(agent: &Agent, config: &Config, repository: &Repository) -> Result<String, Problem> {
    let program = atta_agents::locate(agent, repository.origin.root())?;
    let script = agent.command.get(1).map(Path::new).filter(|path| path.is_absolute() && !path.exists());
    if let Some(script) = script {
        return Err(Problem::new(format!("{} does not exist", script.display()), "correct its `command` in atta.toml"));
    }
    atta_agents::check_login(agent, config, &program).await?;
    Ok(program.display().to_string())
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let (place, mut exam) = (Place::here().await?, Examination::default());
    exam.test("git", atta_git::check_version().await, String::clone);
    let is_elsewhere = place.remote.is_some() && global.repo.is_some() && place.repository().is_err();
    let describe = |repository: &&Repository| repository.origin.root().display().to_string();
    let repository = if is_elsewhere { None } else { exam.test("repository", place.repository(), describe) };
    if let Some(repository) = repository {
        exam.repository(repository, &place).await;
    }
    if let Some(address) = &place.remote {
        if let Some(bus) =
            exam.test("broker", Bus::connect(address).await, |bus| format!("nats-server {}", bus.server_version()))
        {
            exam.remote(&bus).await;
        }
    } else {
        let program = find_program(&place.home)
            .and_then(|program| Ok(format!("nats-server {} at {}", version_of(&program)?, program.display())));
        if exam.test("broker", program, String::clone).is_some() && repository.is_some() {
            exam.test("colony", Client::connect_from(place, global, Need::Look).await, |_| {
                "the broker and a worker answer".to_owned()
            });
        }
    }
    if !args.quick && exam.is_sound() {
        let trial = crate::trial::run(global, None).await;
        exam.test("trial", trial, |run| {
            format!("set-up and the checks were started; `atta logs {}` has their output", run.id)
        })
        .inspect(|run| exam.trial(run));
    }
    let sound = exam.is_sound();
    if global.json {
        print_json(&json!({"ok": sound, "parts": exam.0}));
    } else {
        exam.0.iter().for_each(show);
    }
    Ok(if sound { Exit::Done } else { Exit::Mistake })
}

fn show(line: &Line) {
    let mark = match line.status {
        Status::Ok => style("ok     ").green(),
        Status::Warning => style("warning").yellow(),
        Status::Error => style("error  ").red(),
    };
    let hint = if line.hint.is_empty() { String::new() } else { format!("\n        hint: {}", line.hint) };
    print(&format!("{mark} {}", safe(&format!("{}: {}{hint}", line.part, line.message))));
}
