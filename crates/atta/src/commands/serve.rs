use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use atta_bus::{Address, BrokerTooOld, Bus};
use atta_client::sign_in::Signer;
use atta_client::{DEFAULT_POOL, Repository};
use atta_colony::{Group, Process, Settings};
use atta_config::{CONFIG_FILE, colony_config, read_config};
use atta_text::{is_name, suggest};
use atta_wire::{CANARY_TRACK, Problem, STABLE_TRACK};
use backon::{ConstantBuilder, Retryable};
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::console_host::ConsoleHost;
use crate::exit::Exit;
use crate::local::SharedMembership;
use crate::place::Place;

/// A port that is free at one loopback address may be taken at the other.
const PORT_TRIES: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    /// The groups of actors to run: engine, agents, field, edge [default: all]
    #[arg(long, value_delimiter = ',', value_parser = group, value_name = "G,…")]
    groups: Vec<Group>,
    /// Where /healthz, /readyz, /metrics and the edge's console are served [default: a port on loopback]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// The configuration [default: atta.toml at the repository's root]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// With `canary`, it runs only agents and observers, and only for a canary
    #[arg(long, default_value = STABLE_TRACK, value_parser = [STABLE_TRACK, CANARY_TRACK])]
    track: String,
    /// The pool whose agents and checks it runs, in a colony with your own broker
    #[arg(long, value_name = "NAME", default_value = DEFAULT_POOL, value_parser = name)]
    pool: String,
    /// How many steps it runs at once on each agent, and how many checks [default: `slots` in atta.toml]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    slots: Option<u16>,
    /// Serve this pool of the local colony, and exit when no longer needed
    #[arg(long, hide = true, value_name = "POOL")]
    background: Option<String>,
}

fn group(name: &str) -> Result<Group, String> {
    Group::all().find(|group| group.name() == name).ok_or_else(|| suggest(name, Group::all().map(Group::name)))
}

fn name(name: &str) -> Result<String, &'static str> {
    is_name(name).then(|| name.to_owned()).ok_or("use letters, digits, - and _")
}

/// Retries for a minute, because the broker, or the engine that creates its streams, may start after this process.
async fn connect(address: &Address, settings: &Settings) -> Result<Bus> {
    let once = || async {
        match settings.groups[..] {
            [Group::Agents] => Bus::connect_pool(address, &settings.pool).await,
            _ if settings.runs(Group::Engine) => Bus::create(address).await,
            _ => Bus::connect(address).await,
        }
    };
    let deadline = Instant::now() + Duration::from_secs(60);
    once.retry(ConstantBuilder::new().with_delay(Duration::from_secs(2)).without_max_times())
        .when(|error| Instant::now() < deadline && !error.is::<BrokerTooOld>())
        .notify(|error, _| tracing::warn!("{error:#}"))
        .await
}

/// Without `--listen`, an edge reuses the port that it had first, so that links to its console keep working.
async fn listen(address: Option<&str>, settings: &Settings) -> Result<(TcpListener, Option<TcpSocket>)> {
    let (file, is_edge) = (settings.dir.join("console-port"), settings.groups.contains(&Group::Edge));
    let bind = async |address: &str| {
        let listener = TcpListener::bind(address).await?;
        let reserved = if is_edge { reserve_other_loopback(listener.local_addr()?)? } else { None };
        std::io::Result::Ok((listener, reserved))
    };
    if let Some(address) = address {
        let refusal =
            |error| Problem::new(format!("cannot listen on {address}: {error}"), "give --listen a free HOST:PORT");
        return Ok(bind(address).await.map_err(refusal)?);
    }
    let first: Option<u16> = std::fs::read_to_string(&file).ok().and_then(|port| port.parse().ok());
    let mut bound = bind(&format!("127.0.0.1:{}", first.filter(|_| is_edge).unwrap_or(0))).await;
    for _ in 0..PORT_TRIES {
        if bound.is_err() {
            bound = bind("127.0.0.1:0").await;
        }
    }
    let (listener, reserved) = bound?;
    if is_edge && first.is_none() {
        std::fs::write(file, listener.local_addr()?.port().to_string())?;
    }
    Ok((listener, reserved))
}

/// A name under `.localhost` stands for both loopback addresses. A server on the console's port at the other address
/// would get the sign-in. This socket keeps that port and accepts nothing, so browsers go on to the console.
fn reserve_other_loopback(own: SocketAddr) -> std::io::Result<Option<TcpSocket>> {
    let (socket, other) = match own.ip() {
        IpAddr::V4(Ipv4Addr::LOCALHOST | Ipv4Addr::UNSPECIFIED) => (TcpSocket::new_v6(), Ipv6Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::LOCALHOST) => (TcpSocket::new_v4(), Ipv4Addr::LOCALHOST.into()),
        IpAddr::V4(_) | IpAddr::V6(_) => return Ok(None),
    };
    match socket.and_then(|socket| socket.bind(SocketAddr::new(other, own.port())).map(|()| socket)) {
        Err(error) if error.kind() == std::io::ErrorKind::AddrInUse => Err(error),
        // Any other error means that the machine does not have that address.
        reserved => Ok(reserved.ok()),
    }
}

pub async fn run(args: Args) -> Result<Exit> {
    let _telemetry = atta_colony::telemetry::start()?;
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let place = Place::here().await?;
    let settings = settings(&args, &place).await.map_err(|error| naming_file(error, &args))?;
    let (bus, membership) = match &place.remote {
        Some(address) => tokio::select! {
            bus = connect(address, &settings) => (bus?, None),
            _ = terminate.recv() => return Ok(Exit::Done),
            _ = interrupt.recv() => return Ok(Exit::Done),
        },
        None => place
            .local_colony()?
            .join(args.background.is_some())
            .await
            .map(|(bus, membership)| (bus, Some(membership)))?,
    };
    std::fs::create_dir_all(&settings.dir)?;
    let (listener, _reserved) = listen(args.listen.as_deref(), &settings).await?;
    tracing::info!(pool = settings.pool, listen = %listener.local_addr()?, "serving");
    let (worker, stop) = (Process::new(bus, settings), CancellationToken::new());
    let membership = membership.map(SharedMembership::new);
    let more = Vec::from_iter(membership.as_ref().map(|membership| membership.child(&worker)));
    let until_unwanted = async {
        let _stop = stop.drop_guard_ref();
        let terminated = async {
            terminate.recv().await;
            // The worker does not drain after `atta down`, and a second signal ends the drain.
            if !place.local_colony().is_ok_and(|colony| place.remote.is_none() && colony.was_shut_down()) {
                tracing::info!("draining");
                tokio::select! { () = worker.drain() => {}, _ = terminate.recv() => {} }
            }
        };
        tokio::select! {
            () = terminated => {}
            _ = interrupt.recv() => {}
            () = stop.cancelled() => {}
        }
    };
    let serve = async {
        let _stop = stop.drop_guard_ref();
        let routes = if worker.settings.groups.contains(&Group::Edge) {
            atta_console::routes(ConsoleHost(worker.clone()), Signer::of(&worker.settings.dir)?)
        } else {
            Default::default()
        };
        atta_colony::serve(worker.clone(), listener, routes, more, stop.clone()).await
    };
    let (served, ()) = tokio::join!(serve, until_unwanted);
    tracing::info!("stopped");
    if let Some(membership) = membership {
        membership.leave().await?;
    }
    if worker.must_restart() {
        tracing::info!("starting again, because the broker has another state");
        let mut arguments = std::env::args_os();
        let name = arguments.next().unwrap_or_default();
        return Err(std::process::Command::new(std::env::current_exe()?).arg0(name).args(arguments).exec().into());
    }
    served.map(|()| Exit::Done)
}

/// A mistake in the settings is reported under the name that their file really has.
fn naming_file(error: anyhow::Error, args: &Args) -> anyhow::Error {
    match (error.downcast_ref::<Problem>(), &args.config) {
        (Some(problem), Some(file)) if problem.file == CONFIG_FILE => {
            Problem { file: file.display().to_string(), ..problem.clone() }.into()
        }
        _ => error,
    }
}

async fn settings(args: &Args, place: &Place) -> Result<Settings> {
    let allowed = |group: &Group| args.track == STABLE_TRACK || matches!(group, Group::Agents | Group::Field);
    if let Some(group) = args.groups.iter().find(|group| !allowed(group)) {
        return Err(
            Problem::new(format!("the group `{}` has no canary", group.name()), "use --groups agents,field").into()
        );
    }
    let groups: Vec<Group> = Group::all()
        .filter(|group| allowed(group) && (args.groups.is_empty() || args.groups.contains(group)))
        .collect();
    let file = match (&args.config, &place.repository) {
        (Some(file), _) if !file.is_file() => {
            return Err(Problem::new(format!("{} is not a file", file.display()), "correct --config").into());
        }
        (Some(file), _) => std::path::absolute(file)?,
        (None, Ok(repository)) => repository.config_file.clone(),
        (None, Err(_)) => CONFIG_FILE.into(),
    };
    let own = place.repository.as_ref().ok().map(|repository| repository.with_config_file(file.clone()));
    let text = own.as_ref().map_or_else(|| read_config(&file), Repository::config_text);
    let config = match text.and_then(|text| colony_config(&text)) {
        // A later mistake must not block runs that have pinned their settings. The edge reports the mistake.
        Err(_) if args.background.is_some() => own.and_then(|own| own.last_valid_config()).unwrap_or_default(),
        config => config?,
    };
    let mut repositories = Vec::new();
    if [Group::Edge, Group::Field].iter().any(|group| groups.contains(group)) {
        for (name, _) in read_config(&file)
            .and_then(|text| atta_config::repos(&text))
            .or_else(|problem| args.background.as_ref().map(|_| Vec::new()).ok_or(problem))?
        {
            repositories.push(Repository::listed(&name, &file, &place.dir()).await?);
        }
        if place.remote.is_none() && !repositories.is_empty() {
            return Err(Problem::new("[[repos]] is for a colony with your own broker", "set ATTA_NATS_URL").into());
        } else if repositories.is_empty() && (groups.contains(&Group::Edge) || place.repository.is_ok()) {
            repositories.push(place.repository()?.with_config_file(file.clone()));
        }
    }
    let pool = args.background.clone().unwrap_or_else(|| args.pool.clone());
    Ok(Settings {
        slots: args.slots.map(Into::into),
        groups,
        broker_url: place.remote.as_ref().map(|address| address.url.clone()),
        pool,
        track: args.track.clone(),
        home: place.home.clone(),
        checkout: place.repository.as_ref().ok().map(|repository| repository.origin.clone()),
        dir: place.dir(),
        config,
        repositories,
        adopts: place.remote.is_none(),
        background: args.background.is_some(),
    })
}
