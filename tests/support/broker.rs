//! Looks into a world's broker directly, which is cheaper and more exact than asking `atta`.

use std::time::Duration;

use async_nats::{Client, ConnectOptions};
use futures_util::StreamExt;
use prost::Message;
use serde_json::Value;

use super::World;

impl World {
    /// Runs `work` with a connection to the world's broker. Returns `None` if the broker is unreachable.
    pub fn with_broker<T>(&self, work: impl AsyncFnOnce(Client) -> Option<T>) -> Option<T> {
        let (url, options) = match self.env.iter().find(|(name, _)| name == "ATTA_NATS_URL") {
            Some((_, url)) => (url.clone(), ConnectOptions::new()),
            None => {
                let folder = std::fs::read_dir(self.path("atta/colonies")).ok()?.next()?.ok()?.path().join("broker");
                let read = |name| std::fs::read_to_string(folder.join(name)).ok();
                (format!("127.0.0.1:{}", read("port")?), ConnectOptions::with_token(read("token")?))
            }
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async { work(options.connect(url).await.ok()?).await })
    }

    /// Waits until a worker renews a lease, and gives what the lease says was spent.
    pub fn leased_usd(&self) -> Option<f64> {
        self.with_broker(async |nats| {
            let mut renewals = nats.subscribe("$KV.atta_leases.>").await.ok()?;
            let renewal = tokio::time::timeout(Duration::from_secs(5), renewals.next()).await.ok()??;
            Some(atta_wire::Lease::decode(renewal.payload).ok()?.spend?.billed_usd())
        })
    }

    /// Gives how many messages a stream has ever stored.
    pub fn stored(&self, stream: &str) -> Option<u64> {
        self.with_broker(async |nats| {
            let info = nats.request(format!("$JS.API.STREAM.INFO.{stream}"), "".into()).await.ok()?;
            serde_json::from_slice::<Value>(&info.payload).ok()?["state"]["last_seq"].as_u64()
        })
    }
}
