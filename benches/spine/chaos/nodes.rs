//! The brokers and the workers, and the faults that are injected into them.

use std::fs::File;
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result};
use atta_testbed::Disk;
use rustix::process::{Pid, Signal, kill_process};

use super::link::{Cut, link};
use crate::process::Process;
use crate::rig::Rig;

const GROUPS: [&str; 7] = ["engine", "engine", "agents", "agents", "agents", "edge,field", "edge,field"];
/// The images are sparse, so they take only the space that is used.
const DISK_MB: u32 = 2048;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Killed,
    Frozen,
    CutOff,
    PowerCut,
}

impl Fault {
    pub const ALL: [Self; 4] = [Self::Killed, Self::Frozen, Self::CutOff, Self::PowerCut];
}

pub struct Node {
    command: Command,
    process: Process,
    cut: Cut,
    /// This comes after the process, which must end before its disk is unmounted.
    disk: Arc<Disk>,
}

impl Node {
    /// The node keeps its state on a disk of its own, which is mounted at the rig's `name`.
    fn start(mut command: Command, rig: &Rig, name: &str, logs: &Path, cut: Cut) -> Result<Self> {
        let disk = Disk::new(&rig.path(name), DISK_MB).context("a power cut needs root and a loop device")?.into();
        command.stderr(File::options().create(true).append(true).open(logs.join(format!("{name}.log")))?);
        Ok(Self { process: Process(command.spawn()?), command, cut, disk })
    }

    pub async fn strike(&mut self, fault: Fault) -> Result<()> {
        match fault {
            Fault::Killed => self.process.0.kill()?,
            Fault::Frozen => kill_process(Pid::from_child(&self.process.0), Signal::STOP)?,
            Fault::CutOff => self.cut.store(true, Ordering::SeqCst),
            Fault::PowerCut => {
                let (disk, process) = (self.disk.clone(), self.process.0.id());
                // The runs are started from this thread, and must go on meanwhile.
                tokio::task::spawn_blocking(move || disk.cut_power(&[process])).await?;
            }
        }
        Ok(())
    }

    /// A process that has ended is started again, as Kubernetes would do.
    pub fn heal(&mut self) -> Result<()> {
        self.cut.store(false, Ordering::SeqCst);
        match self.process.0.try_wait()? {
            Some(_) => self.process = Process(self.command.spawn()?),
            None => kill_process(Pid::from_child(&self.process.0), Signal::CONT)?,
        }
        Ok(())
    }
}

pub fn urls(ports: &[u16]) -> String {
    ports.iter().map(|port| format!("nats://127.0.0.1:{port}")).collect::<Vec<_>>().join(",")
}

/// Starts the brokers, and also gives their client ports.
pub fn brokers(rig: &Rig, logs: &Path) -> Result<(Vec<Node>, Vec<u16>)> {
    let held = (0..6).map(|_| TcpListener::bind("127.0.0.1:0")).collect::<Result<Vec<_>, _>>()?;
    let ports = held.iter().map(|port| Ok(port.local_addr()?.port())).collect::<Result<Vec<u16>>>()?;
    let (cuts, mut configs): ([Cut; 3], _) = (Default::default(), Vec::new());
    for own in 0..3 {
        let to = |other: usize| link(ports[3 + other], vec![cuts[own].clone(), cuts[other].clone()], false);
        // Brokers tell each other their addresses, and those must not bypass the links.
        let nowhere = link(ports[3 + own], vec![Cut::new(true.into())], false)?;
        configs.push(format!(
            "server_name: b{own}\nlisten: 127.0.0.1:{}\njetstream {{ store_dir: '../broker-{own}', sync_interval: always }}\n\
             cluster {{ name: chaos, listen: 127.0.0.1:{}, advertise: '127.0.0.1:{nowhere}', no_advertise: true, routes: ['{}'] }}\n",
            ports[own], ports[3 + own], urls(&[to((own + 1) % 3)?, to((own + 2) % 3)?]).replace(',', "', '")
        ));
    }
    drop(held);
    let (program, mut nodes) = (std::env::var("ATTA_NATS_SERVER")?, Vec::new());
    for (own, (config, cut)) in configs.into_iter().zip(cuts).enumerate() {
        let (mut command, file) = (rig.command(&program), rig.path(&format!("broker-{own}.conf")));
        std::fs::write(&file, config)?;
        command.arg("-c").arg(file);
        nodes.push(Node::start(command, rig, &format!("broker-{own}"), logs, cut)?);
    }
    Ok((nodes, ports[..3].to_vec()))
}

/// Each worker has its own home and its own links.
pub fn workers(rig: &Rig, ports: &[u16], unfenced: bool, logs: &Path) -> Result<Vec<Node>> {
    let worker = |(number, groups): (usize, &str)| {
        let (mut command, cut) = (rig.command(env!("CARGO_BIN_EXE_atta")), Cut::default());
        let links = ports.iter().map(|port| link(*port, vec![cut.clone()], unfenced)).collect::<Result<Vec<_>>>()?;
        command.args(["serve", "--groups", groups]).env("ATTA_HOME", rig.path(&format!("worker-{number}/home")));
        command.env("ATTA_NATS_URL", urls(&links)).env("ATTA_NATS_REPLICAS", "3");
        Node::start(command, rig, &format!("worker-{number}"), logs, cut)
    };
    GROUPS.into_iter().enumerate().map(worker).collect()
}
