mod baseline;
mod examination;
mod served;
mod services;
mod team;

use std::path::Path;

use anyhow::Result;
use atta_bus::Bus;
use atta_client::Repository;
use atta_colony::{Connections, Group};
use atta_config::{Agent, CONFIG_FILE, Config, ObserverKind};
use atta_git::CheckoutPool;
use atta_sandbox::{Capacity, Limits};
use atta_text::english;
use atta_wire::Problem;
use serde_json::json;

use self::examination::{Examination, Status, show};
use crate::args::Global;
use crate::broker::program::{find_program, version_of};
use crate::client::Client;
use crate::exit::Exit;
use crate::local::Need;
use crate::output::print_json;
use crate::place::Place;

#[derive(clap::Args)]
pub struct Args {
    /// Do not run set-up, the checks and observers' commands
    #[arg(long)]
    quick: bool,
}

impl Examination {
    async fn repository(&mut self, repository: &Repository, place: &Place, is_quick: bool) {
        let describe = |pinned: &atta_colony::Pinned| {
            english!("doctor.base", branch = pinned.base.branch, commit = format!("{:.10}", pinned.base.commit))
        };
        if repository.lacks_config() {
            self.note("settings", Status::Warning, &english!("stop.config_missing", file = CONFIG_FILE), "");
        }
        let connections =
            match repository.config_text().and_then(|text| Connections::new(text, repository.origin.root(), None)) {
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
        pinned.notes.iter().for_each(|note| self.note("base", Status::Warning, &note.text, ""));
        let (release, config) = (&pinned.release, &pinned.release.config);
        // The permissions come first, because git's own error would not name a missing one.
        if let Ok(forge) = connections.forge() {
            self.forge_permissions(forge, &pinned.base.branch).await;
        }
        if place.remote.is_none() && config.forge.is_some() == connections.config.forge.is_some() {
            let what =
                if config.forge.is_some() { english!("doctor.can_push") } else { english!("doctor.can_write_branch") };
            let delivery = atta_colony::check_delivery(repository, &pinned.base, config, &connections, true).await;
            if let (Some(delivery), Ok(forge)) = (self.test("delivery", delivery, |_| what), connections.forge()) {
                self.forge_rules(forge, &pinned.base.branch, &delivery).await;
            }
        }
        for flow in release.flows() {
            self.test(&format!("flow {flow}"), release.flow(flow), |flow| {
                english!("doctor.flow", steps = flow.steps.len())
            });
        }
        // The mistakes in flows were listed above.
        let listed: Vec<_> =
            release.flows().filter_map(|flow| release.flow(flow).err()).flat_map(|found| found.0).collect();
        for problem in release.audit().err().into_iter().flat_map(|found| found.0).filter(|one| !listed.contains(one)) {
            self.note("definitions", Status::Warning, &problem.headline(), &problem.hint);
        }
        match config.checks.all().iter().map(|check| check.name).collect::<Vec<_>>().join(", ").as_str() {
            "" => {
                self.note("checks", Status::Warning, &english!("doctor.no_checks"), &english!("doctor.no_checks_hint"))
            }
            names => self.note("checks", Status::Ok, names, ""),
        }
        self.team(repository, &pinned, place.remote.is_none()).await;
        if place.remote.is_some() {
            return;
        }
        if let Some(Some(caveat)) =
            self.test("sandbox", atta_colony::sandbox_caveat(config), |_| english!("doctor.sandbox"))
        {
            self.0.pop();
            self.note("sandbox", Status::Warning, &caveat, "");
        }
        let limits = Limits::new(atta_colony::wanted_limits(config), Capacity::here());
        self.note("limits", Status::Ok, &limits.summary(), "");
        limits.misfits().iter().for_each(|misfit| self.note("limits", Status::Warning, misfit, ""));
        for (name, agent) in config.agents().filter(|(name, _)| {
            release.roles.keys().any(|role| release.players(role).iter().any(|(own, _)| own == name))
        }) {
            self.test(&format!("agent {name}"), probe(agent, config, repository).await, String::clone);
        }
        self.variables(config);
        self.observers(config, repository, is_quick).await;
        let enough = |free: u64| match free / 1_000_000 {
            free if free >= config.colony.min_free_mb => Ok(free),
            free => Err(Problem::new(
                english!("doctor.low_disk", free, home = place.home.display()),
                english!("doctor.low_disk_hint"),
            )
            .into()),
        };
        self.test("disk", CheckoutPool(place.dir()).free_bytes().and_then(enough), |free| format!("{free} MB free"));
    }

    async fn remote(&mut self, bus: &Bus) {
        if !bus.needs_authentication() {
            self.note("broker", Status::Warning, &english!("doctor.open_broker"), &english!("doctor.open_broker_hint"));
        }
        self.note("broker", Status::Warning, &english!("doctor.broker_sync"), &english!("doctor.broker_sync_hint"));
        let workers = match bus.workers().await {
            Ok(workers) => workers,
            Err(error) => return self.note("workers", Status::Error, &format!("{error:#}"), ""),
        };
        for group in Group::all().map(Group::name) {
            let count = workers.iter().filter(|worker| worker.groups.iter().any(|own| own == group)).count();
            let some = (count > 0)
                .then_some(count)
                .ok_or_else(|| Problem::new(english!("doctor.no_worker"), english!("doctor.no_worker_hint", group)));
            self.test(&format!("group {group}"), some, |count| format!("{count} running"));
        }
    }
}

/// Checks that an agent is installed and logged in. No model is called.
async fn probe(agent: &Agent, config: &Config, repository: &Repository) -> Result<String, Problem> {
    let program = atta_agents::locate(agent, repository.origin.root())?;
    let script = agent.command.get(1).map(Path::new).filter(|path| path.is_absolute() && !path.exists());
    if let Some(script) = script {
        return Err(Problem::new(
            english!("doctor.no_program", script = script.display()),
            english!("doctor.no_program_hint"),
        ));
    }
    atta_agents::check_login(agent, config, &program).await?;
    Ok(program.display().to_string())
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let (place, mut exam) = (Place::here().await?, Examination::default());
    exam.test("git", atta_git::check_version().await, String::clone);
    let is_elsewhere = place.remote.is_some() && place.repository().is_err();
    let describe = |repository: &&Repository| repository.origin.root().display().to_string();
    let repository = if is_elsewhere { None } else { exam.test("repository", place.repository(), describe) };
    let config = repository.and_then(|repository| repository.config().ok());
    if let Some(repository) = repository {
        exam.repository(repository, &place, args.quick).await;
    }
    if let Some(address) = &place.remote {
        if let Some(bus) =
            exam.test("broker", Bus::connect(address).await, |bus| format!("nats-server {}", bus.server_version()))
        {
            exam.remote(&bus).await;
            exam.served_repositories(&bus, global.repo.as_deref()).await;
        }
    } else {
        let program = find_program(&place.home).and_then(|program| {
            Ok(english!("doctor.broker", version = version_of(&program)?, program = program.display()))
        });
        if exam.test("broker", program, String::clone).is_some() && repository.is_some() {
            exam.test("colony", Client::connect_from(place, global, Need::AnyWorker).await, |_| {
                english!("doctor.colony")
            });
        }
    }
    if !args.quick && exam.has_no_error() {
        let trial = crate::trial::run(global, None).await;
        if let Some(run) = exam.test("trial", trial, |run| english!("doctor.checks_started", id = run.header.id)) {
            exam.trial(&run);
            exam.download_hosts(global, &run).await;
        }
        for (name, observer) in config.iter().flat_map(|config| config.observers()) {
            if observer.kind() == ObserverKind::Command {
                exam.command_observer(global, name).await;
            }
        }
    }
    let ok = exam.has_no_error();
    if global.json {
        print_json(&json!({"ok": ok, "parts": exam.0}));
    } else {
        exam.0.iter().for_each(show);
    }
    Ok(if ok { Exit::Done } else { Exit::Mistake })
}
