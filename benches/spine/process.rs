//! Workers that a benchmark starts itself, and a broker for them.

use std::process::{Child, Command, Stdio};

use anyhow::Result;
use atta_bus::Address;

use crate::broker::LocalBroker;
use crate::rig::{Rig, output, program};

pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Process {
    /// `groups` may be followed by other flags.
    pub fn serve(rig: &Rig, groups: &str) -> Result<Self> {
        let mut command = rig.command(&program());
        Ok(Self(command.args(["serve", "--groups"]).args(groups.split(' ')).stderr(Stdio::null()).spawn()?))
    }

    pub fn megabytes(&self) -> Result<f64> {
        megabytes(self.0.id())
    }

    /// Gives the peak memory, or the current memory on a system that records no peak.
    pub fn peak_megabytes(&self) -> Result<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap_or_default();
        match status.lines().find_map(|line| line.strip_prefix("VmHWM:")) {
            Some(peak) => Ok(peak.replace("kB", "").trim().parse::<f64>()? * 1024.0 / 1e6),
            None => self.megabytes(),
        }
    }
}

pub fn megabytes(pid: u32) -> Result<f64> {
    let kilobytes = output(Command::new("ps").args(["-o", "rss=", "-p", &pid.to_string()]))?;
    Ok(kilobytes.trim().parse::<f64>()? * 1024.0 / 1e6)
}

/// Gives the processor time that its threads have used so far. This works only on Linux.
pub fn cpu_seconds(pid: u32) -> Result<f64> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let ticks = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2);
    Ok(ticks.map(str::parse::<f64>).sum::<Result<f64, _>>()? / 100.0)
}

pub async fn with_broker<T>(mut rig: Rig, work: impl AsyncFnOnce(&Rig, &Address) -> Result<T>) -> Result<T> {
    let broker = LocalBroker::new(&rig.path("home"), &rig.path("colony"));
    broker.create_dir()?;
    let address = broker.ensure().await?;
    let url = address.url.replace("://", &format!("://{}@", address.token.as_deref().unwrap_or_default()));
    rig.env.push(("ATTA_NATS_URL", url));
    let measured = work(&rig, &address).await;
    broker.stop().await?;
    measured
}
