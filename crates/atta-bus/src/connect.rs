//! Connects, checks the server's version, and makes the streams that are missing.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use async_nats::jetstream::stream::{Config, RetentionPolicy, Stream};
use async_nats::jetstream::{self, Context, kv, object_store};
use async_nats::{ConnectOptions, ServerAddr};
use atta_wire::Problem;
use semver::Version;

use crate::subjects::{DEPOSIT, INPUT, LOG, TRANSCRIPT, WORK};
use crate::{Bus, Handles};

/// Earlier servers can lose a replicated stream in a crash.
pub const OLDEST_SERVER: Version = Version::new(2, 10, 23);

const DAY: Duration = Duration::from_secs(24 * 3600);
const FOR_EVER: Duration = Duration::ZERO;
/// The sweeper queues again what is still owed after this.
const ORDER_AGE: Duration = DAY;
/// Longer than an order lasts, so that a late copy of one still finds its lease and its payload.
const ORDER_AFTERLIFE: Duration = DAY.saturating_mul(2);

#[derive(Clone)]
pub struct Address {
    pub url: String,
    pub token: Option<String>,
}

pub fn check_version(version: &str) -> Result<(), Problem> {
    match Version::parse(version.trim_start_matches('v')) {
        Ok(found) if found >= OLDEST_SERVER => Ok(()),
        _ => Err(Problem::new(
            format!("nats-server {version} is too old: atta needs {OLDEST_SERVER} or later"),
            "`atta setup` installs a suitable one for the local colony",
        )),
    }
}

impl Bus {
    pub async fn connect(address: &Address) -> Result<Self> {
        let server: ServerAddr = address.url.parse().map_err(|error| {
            Problem::new(format!("the broker's URL is wrong: {error}"), "write ATTA_NATS_URL as nats://HOST:PORT")
        })?;
        let options = match (&address.token, server.username(), server.password()) {
            (Some(token), ..) => ConnectOptions::with_token(token.clone()),
            (None, Some(user), Some(password)) => {
                ConnectOptions::with_user_and_password(user.to_owned(), password.to_owned())
            }
            (None, Some(token), None) => ConnectOptions::with_token(token.to_owned()),
            (None, None, _) => ConnectOptions::new(),
        };
        let place = format!("{}:{}", server.host(), server.port());
        let options =
            options.name("atta").reconnect_delay_callback(|tries| Duration::from_millis(50 * tries.min(10) as u64));
        let client = options.connect(server).await.map_err(|error| {
            Problem::new(
                format!("cannot connect to the broker at {place}: {error}"),
                "see that it runs, and check ATTA_NATS_URL",
            )
        })?;
        check_version(&client.server_info().version)?;
        if !client.server_info().jetstream {
            return Err(
                Problem::new(format!("the broker at {place} has no JetStream"), "start nats-server with -js").into()
            );
        }
        let handles = open(client).await.context("cannot open atta's streams on the broker")?;
        Ok(Self(Arc::new(handles)))
    }

    pub fn connected(&self) -> bool {
        self.0.client.connection_state() == async_nats::connection::State::Connected
    }

    /// Changes whenever the connection is made anew.
    pub fn connections(&self) -> u64 {
        self.0.client.statistics().connects.load(std::sync::atomic::Ordering::Relaxed)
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

async fn open(client: async_nats::Client) -> Result<Handles> {
    let js = jetstream::new(client.clone());
    Ok(Handles {
        logs: stream(&js, "ATTA_LOGS", LOG, RetentionPolicy::Limits, FOR_EVER).await?,
        inputs: stream(&js, "ATTA_INPUTS", INPUT, RetentionPolicy::WorkQueue, FOR_EVER).await?,
        work: stream(&js, "ATTA_WORK", WORK, RetentionPolicy::WorkQueue, ORDER_AGE).await?,
        transcripts: stream(&js, "ATTA_TRANSCRIPTS", TRANSCRIPT, RetentionPolicy::Limits, FOR_EVER).await?,
        leases: bucket(&js, "atta_leases", ORDER_AFTERLIFE).await?,
        state: bucket(&js, "atta_state", FOR_EVER).await?,
        blobs: store(&js, "atta_blobs", FOR_EVER).await?,
        transfers: store(&js, "atta_transfers", ORDER_AFTERLIFE).await?,
        deposits: stream(&js, "ATTA_DEPOSITS", DEPOSIT, RetentionPolicy::Limits, FOR_EVER).await?,
        snapshots: store(&js, "atta_field", FOR_EVER).await?,
        asked_keeper: false.into(),
        jetstream: js,
        client,
    })
}

async fn stream(
    js: &Context,
    name: &str,
    prefix: &str,
    retention: RetentionPolicy,
    max_age: Duration,
) -> Result<Stream<()>> {
    let config = Config {
        name: name.to_owned(),
        subjects: vec![format!("{prefix}.>")],
        retention,
        max_age,
        ..Config::default()
    };
    js.get_or_create_stream(config).await?;
    Ok(js.get_stream_no_info(name).await?)
}

async fn bucket(js: &Context, name: &str, max_age: Duration) -> Result<kv::Store> {
    match js.get_key_value(name).await {
        Ok(bucket) => Ok(bucket),
        Err(_) => Ok(js
            .create_key_value(kv::Config { bucket: name.to_owned(), history: 1, max_age, ..kv::Config::default() })
            .await?),
    }
}

async fn store(js: &Context, name: &str, max_age: Duration) -> Result<object_store::ObjectStore> {
    match js.get_object_store(name).await {
        Ok(store) => Ok(store),
        Err(_) => Ok(js
            .create_object_store(object_store::Config { bucket: name.to_owned(), max_age, ..Default::default() })
            .await?),
    }
}
