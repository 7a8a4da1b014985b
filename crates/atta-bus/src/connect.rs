//! Connects, and checks the server's version.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use async_nats::jetstream::ErrorCode;
use async_nats::jetstream::context::GetStreamErrorKind;
use async_nats::{ConnectOptions, ServerAddr};
use atta_text::english;
use atta_text::is_name;
use atta_wire::Problem;
use semver::Version;

use crate::Bus;
use crate::clerk_client::ClerkClient;
use crate::streams::{self, IfMissing};
use crate::waits::waiting_for;

/// Earlier servers can lose a replicated stream in a crash.
pub const OLDEST_SERVER: Version = Version::new(2, 10, 23);
/// An older server can start with its Raft sender dead. It then looks healthy, but holds no replica until it is
/// restarted.
const OLDEST_IN_CLUSTER: Version = Version::new(2, 11, 0);

#[derive(Clone, Default)]
pub struct Address {
    /// The URLs of a cluster are separated by commas.
    pub url: String,
    pub token: Option<String>,
    pub user: Option<String>,
    pub password: Option<String>,
    pub credentials_file: Option<PathBuf>,
    pub authority: Option<PathBuf>,
    /// The client's certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    /// The number of replicas for the streams that have to be created.
    pub replicas: usize,
}

impl Address {
    async fn options(&self, server: &ServerAddr) -> Result<ConnectOptions> {
        let in_url =
            server.username().zip(server.password()).map(|(user, password)| (user.to_owned(), password.to_owned()));
        let mut options = match (
            self.user.clone().zip(self.password.clone()).or(in_url),
            self.token.as_deref().or(server.username()),
        ) {
            (Some((user, password)), _) => ConnectOptions::with_user_and_password(user, password),
            (None, Some(token)) => ConnectOptions::with_token(token.to_owned()),
            (None, None) => ConnectOptions::new(),
        };
        // With its own prefix, a broker's permissions can keep one user from reading another user's answers.
        if let Some(user) = self.user.as_deref().filter(|user| is_name(user)) {
            options = options.custom_inbox_prefix(format!("_INBOX.{user}"));
        }
        if let Some(file) = &self.credentials_file {
            options =
                options.credentials_file(file).await.with_context(|| format!("cannot read {}", file.display()))?;
        }
        if let Some(file) = &self.authority {
            options = options.add_root_certificates(file.clone()).require_tls(true);
        }
        if let Some((certificate, key)) = self.identity.clone() {
            options = options.add_client_certificate(certificate, key).require_tls(true);
        }
        // A broker that is frozen or cut off closes nothing, so only a ping shows it.
        Ok(options
            .name("atta")
            .ping_interval(Duration::from_secs(3))
            // The first connection is try number 1, and every command would wait for its delay.
            .reconnect_delay_callback(|tries| Duration::from_millis(50 * tries.saturating_sub(1).min(10) as u64)))
    }
}

/// The cause of the error when the broker is older than [`OLDEST_SERVER`]. Connecting again will not help.
#[derive(Debug)]
pub struct BrokerTooOld;

impl std::fmt::Display for BrokerTooOld {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the broker must be upgraded")
    }
}

impl std::error::Error for BrokerTooOld {}

pub fn check_version(version: &str) -> Result<(), Problem> {
    match Version::parse(version.trim_start_matches('v')) {
        Ok(found) if found >= OLDEST_SERVER => Ok(()),
        _ => Err(Problem::new(
            format!("nats-server {version} is too old: atta needs {OLDEST_SERVER} or later"),
            "`atta setup` installs a suitable one for the local colony",
        )),
    }
}

/// In a pool's account, nothing answers, or the broker says that the account has no JetStream.
async fn reaches_jetstream(client: &async_nats::Client) -> bool {
    match async_nats::jetstream::new(client.clone()).get_stream("ATTA_LOGS").await.map_err(|error| error.kind()) {
        Err(GetStreamErrorKind::JetStream(cause)) => cause.error_code() != ErrorCode::JETSTREAM_NOT_ENABLED_FOR_ACCOUNT,
        result => !matches!(result, Err(GetStreamErrorKind::Request)),
    }
}

async fn meet_clerk(client: &async_nats::Client, pool: &str) -> Result<Arc<ClerkClient>> {
    let clerk = ClerkClient::new(client.clone());
    let (message, hint) = match clerk.pool().await? {
        Some(own) if own == pool => return Ok(Arc::new(clerk)),
        Some(own) => (
            format!("this broker user belongs to the pool `{own}`, and cannot serve the pool `{pool}`"),
            "give each pool an account of its own, as users.conf shows",
        ),
        None => (
            "no engine has created the streams on this broker yet, or none is running".to_owned(),
            "start `atta serve --groups engine` of this version, and read its log",
        ),
    };
    Err(Problem::new(message, hint).into())
}

impl Bus {
    /// Connects, and creates nothing. If a stream is missing, it waits a few seconds for the engine to create it.
    pub async fn connect(address: &Address) -> Result<Self> {
        Self::open(address, IfMissing::Wait, None).await
    }

    /// Connects a worker that runs only the agents of `pool`. Its account may be a pool's, which needs an engine.
    pub async fn connect_pool(address: &Address, pool: &str) -> Result<Self> {
        Self::open(address, IfMissing::Wait, Some(pool)).await
    }

    /// Connects, and creates the streams that are missing. This is for the engine, and for the command that starts a
    /// local broker.
    pub async fn create(address: &Address) -> Result<Self> {
        Self::open(address, IfMissing::Create { replicas: address.replicas.max(1) }, None).await
    }

    /// Like `create`, but it also connects to a colony that is half restored.
    pub async fn for_restore(address: &Address) -> Result<Self> {
        Self::open(address, IfMissing::Restore { replicas: address.replicas.max(1) }, None).await
    }

    async fn open(address: &Address, if_missing: IfMissing, pool: Option<&str>) -> Result<Self> {
        waiting_for(|| english!("waits.broker"), Box::pin(Self::open_quietly(address, if_missing, pool))).await
    }

    async fn open_quietly(address: &Address, if_missing: IfMissing, pool: Option<&str>) -> Result<Self> {
        let servers = address
            .url
            .split(',')
            .map(|url| url.trim().parse())
            .collect::<Result<Vec<ServerAddr>, _>>()
            .map_err(|error| {
                Problem::new(format!("the broker's URL is wrong: {error}"), "write ATTA_NATS_URL as nats://HOST:PORT")
            })?;
        let place = format!("{}:{}", servers[0].host(), servers[0].port());
        let client = address.options(&servers[0]).await?.connect(servers).await.map_err(|error| {
            Problem::new(
                format!("cannot connect to the broker at {place}: {error}"),
                "make sure that it runs, and check ATTA_NATS_URL and, for TLS, ATTA_NATS_CA",
            )
        })?;
        check_version(&client.server_info().version)
            .map_err(|problem| anyhow::Error::new(BrokerTooOld).context(problem))?;
        if !client.server_info().jetstream {
            return Err(
                Problem::new(format!("the broker at {place} has no JetStream"), "start nats-server with -js").into()
            );
        }
        let may_not_join = Version::parse(&client.server_info().version).is_ok_and(|found| found < OLDEST_IN_CLUSTER);
        let clerk = match pool {
            Some(pool) if !reaches_jetstream(&client).await => Some(meet_clerk(&client, pool).await?),
            Some(_) | None => None,
        };
        let handles = streams::open(client, if_missing, clerk).await.with_context(|| {
            let advice =
                format!(" (a server before {OLDEST_IN_CLUSTER} can fail to join its cluster: restart or upgrade them)");
            format!(
                "cannot open atta's streams on the broker{}",
                if may_not_join && address.replicas > 1 { &advice } else { "" }
            )
        })?;
        Ok(Self(Arc::new(handles)))
    }

    /// In a pool's account, the engine counts as part of the broker, here and in [`Self::connections`].
    pub fn connected(&self) -> bool {
        self.0.client.connection_state() == async_nats::connection::State::Connected
            && self.0.clerk.as_deref().is_none_or(ClerkClient::is_answering)
    }

    /// Returns a number that changes with each reconnection.
    pub fn connections(&self) -> u64 {
        self.0.client.statistics().connects.load(std::sync::atomic::Ordering::Relaxed)
            + self.0.clerk.as_deref().map_or(0, ClerkClient::recoveries)
    }

    pub fn server_version(&self) -> String {
        self.0.client.server_info().version
    }

    pub fn needs_authentication(&self) -> bool {
        self.0.client.server_info().auth_required
    }

    pub async fn flush(&self) -> Result<()> {
        Ok(self.0.client.flush().await?)
    }
}
