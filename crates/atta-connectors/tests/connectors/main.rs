mod app;
mod chat;
mod ci;
mod contract;
mod forges;
mod graphql;
mod http;
mod limits;
mod openapi;
mod rules;
mod signals;
mod tls;
mod trackers;

use std::sync::Arc;

use atta_connectors::LocalThrottle;
use atta_connectors::forge::{Credential, Forge, NewPull, Pull, Settings, connect};
use atta_testbed::Hosting;

fn settings(host: &dyn Hosting, credential: Credential) -> Settings {
    let kind = serde_json::from_value(host.kind().into()).unwrap();
    Settings { kind, url: host.url(), api_url: None, repo: host.full_name(), credential }
}

fn throttle() -> Arc<LocalThrottle> {
    Arc::default()
}

fn forge_with(host: &dyn Hosting, credential: Credential) -> Arc<dyn Forge> {
    connect(settings(host, credential), throttle()).unwrap()
}

fn forge(host: &dyn Hosting) -> Arc<dyn Forge> {
    forge_with(host, Credential::Token(host.token("atta")))
}

fn new_pull(branch: &str, draft: bool) -> NewPull {
    NewPull { branch: branch.into(), base: "main".into(), title: "Fix the till".into(), body: "Why".into(), draft }
}

/// Opens a pull request that adds work.txt, which has three lines.
async fn open(host: &dyn Hosting, forge: &dyn Forge, branch: &str, draft: bool) -> Pull {
    host.commit("atta", branch, "work.txt", &format!("{branch}\ntwo\nthree\n"));
    forge.open_pull(&new_pull(branch, draft)).await.unwrap()
}

/// Waits for something that a server does in the background.
async fn eventually<T>(what: &str, look: impl AsyncFn() -> Option<T>) -> T {
    for _ in 0..1200 {
        if let Some(found) = look().await {
            return found;
        }
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
    panic!("timed out waiting until {what}");
}

/// Gives the path of a maker's API description, in the folder that `make test-descriptions` was given.
fn description(file: &str) -> std::path::PathBuf {
    std::path::Path::new(&std::env::var_os("ATTA_DESCRIPTIONS").expect("ATTA_DESCRIPTIONS names no folder")).join(file)
}
