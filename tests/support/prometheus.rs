//! The real Prometheus.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::serve::get;
use super::{Running, World, have, project, until};

pub struct Prometheus {
    address: String,
    _process: Running,
}

impl Prometheus {
    pub fn program(name: &str) -> PathBuf {
        project(".tools/bin").join(name)
    }

    pub fn scraping(world: &World, targets: &[String]) -> Option<Self> {
        have("Prometheus", Self::program("prometheus").exists()).then_some(())?;
        let job = json!({"job_name": "atta", "scrape_interval": "1s", "static_configs": [{"targets": targets}]});
        world.put("prometheus.json", json!({"scrape_configs": [job]}).to_string());
        let arguments =
            ["--config.file=../prometheus.json", "--storage.tsdb.path=../tsdb", "--web.listen-address=127.0.0.1:0"];
        let log = std::fs::File::create(world.path("prometheus.log")).unwrap();
        let process = Running(world.command(Self::program("prometheus"), &arguments).stderr(log).spawn().unwrap());
        let address = || {
            Some(world.read("prometheus.log").split_once("\"Listening on\" address=")?.1.split_once('\n')?.0.to_owned())
        };
        until("Prometheus listens", || address().is_some());
        Some(Self { address: address()?, _process: process })
    }

    /// Gives the value of each series.
    pub fn query(&self, query: &str) -> Vec<f64> {
        let encoded: String = query.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let reply: Value =
            serde_json::from_str(&get(&self.address, &format!("/api/v1/query?query={encoded}")).1).unwrap_or_default();
        let series = reply["data"]["result"].as_array().into_iter().flatten();
        series.map(|one| one["value"][1].as_str().unwrap().parse().unwrap()).collect()
    }
}
