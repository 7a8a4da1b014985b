//! Makes a local colony with a history. A few runs are real, and the others are copies of their logs.

use anyhow::{Context, Result};
use atta_bus::{Bus, Journal, RunKey, random_id};
use atta_client::triage_history;
use atta_flow::model::RepoName;
use atta_wire::task::Origin;
use atta_wire::{Record, event};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::json;

use crate::broker::LocalBroker;
use crate::rig::{REPO, Rig, program, project};
use crate::scale::ASK;

const CHOOSE: &str = "start = 'ask'\nsteps.ask = { ask = 'May it?', choices = ['approve'], on.approve.end = 'done' }";
const SETTINGS: &str = "checks.test = 'true'
tracker.kind = 'files'
observers.coverage.file = 'lcov.info'
limits = { day_usd = 1e6, colony_day_usd = 1e6 }";
const LCOV: &str = "SF:src/part0/module_3.py\nDA:1,0\nend_of_record\n";

/// Nine runs in ten are finished relays. Of the others, half wait for an answer, and half have filed an issue.
#[derive(Clone, Copy)]
pub struct Size {
    pub runs: usize,
    pub files: usize,
    pub deposits: usize,
}

pub struct Colony {
    pub rig: Rig,
    /// The id of a finished relay.
    pub done: String,
}

fn path(number: usize) -> String {
    format!("src/part{}/module_{number}.py", number / 100)
}

impl Colony {
    pub async fn new(size: Size) -> Result<Self> {
        Self::with_revisions(size, 0).await
    }

    /// A person has asked each finished relay for this many revisions.
    pub async fn with_revisions(size: Size, revisions: usize) -> Result<Self> {
        let agent = std::fs::read_to_string(project("benches/spine/surface/agent.sh"))?;
        let own = [
            ("atta.toml", &*format!("agents.default.command = ['sh', '-c', {}]\n{SETTINGS}", json!(agent))),
            (".atta/flows/choose.toml", CHOOSE),
            ("lcov.info", LCOV),
            ("tickets/1.md", "---\nstatus: done\n---\n# The first ticket\n"),
            ASK,
        ]
        .map(|(path, text)| (path.to_owned(), text.to_owned()));
        let mut rig = Rig::new((0..size.files).map(|number| (path(number), "x = 1\n".to_owned())).chain(own))?;
        rig.env.push(("ATTA", program()));
        let deposit = |number: usize, strength: f64| {
            let metadata = json!({"category": "finding", "title": "A name is not used", "line": number % 300 + 1});
            let location = path(number % size.files);
            json!({"scope": "file", "location": location, "worker": "lint", "strength": strength, "metadata": metadata})
                .to_string()
        };
        let weak = (0..size.deposits).map(|number| deposit(number, 0.1));
        std::fs::write(rig.path("deposits.json"), Vec::from_iter(weak.chain([deposit(1, 9.0)])).join("\n"))?;
        std::fs::write(rig.path("deposit.json"), deposit(2, 0.1))?;
        std::fs::write(rig.path("lcov.info"), LCOV)?;
        let done = rig.atta(&["run", "../task.md"])?["id"].as_str().context("no run")?.to_owned();
        for _ in 0..revisions {
            rig.atta(&["revise", &done, "-m", "Round the total only once, after the tax has been added."])?;
        }
        let colony = Self { rig, done };
        let waiting =
            colony.prepare("waiting ask; atta deposit ../deposits.json; atta integrate; atta learn; atta down")?;
        colony.copy_runs(&waiting, size.runs).await?;
        Ok(colony)
    }

    /// Runs a script that may use the functions of `prepare.sh`, and gives what it prints.
    pub fn prepare(&self, script: &str) -> Result<String> {
        let functions = project("benches/spine/surface/prepare.sh");
        Ok(self.rig.sh(&format!(". '{}'; {script}", functions.display())).context(script.to_owned())?.trim().to_owned())
    }

    /// No worker may run meanwhile, because it would continue a copy that is half written.
    async fn copy_runs(&self, waiting: &str, runs: usize) -> Result<()> {
        let folder = std::fs::read_dir(self.rig.path("home/colonies"))?.next().context("no colony")??.path();
        let broker = LocalBroker::new(&self.rig.path("home"), &folder);
        let (bus, repo) = (Bus::create(&broker.ensure().await?).await?, RepoName::from(REPO));
        let relay = records(&bus, RunKey::new(&repo, &self.done)).await?;
        let question = records(&bus, RunKey::new(&repo, waiting)).await?;
        let triage = records(&bus, triage_history::key(&bus, &repo, 0).await?).await?;
        let add = async |number: usize| match number % 20 {
            0 => copy(&bus, &moved(&triage, number), triage_history::key(&bus, &repo, number / 20).await?).await,
            1 => copy(&bus, &question, RunKey::new(&repo, random_id(10))).await,
            _ => copy(&bus, &relay, RunKey::new(&repo, random_id(10))).await,
        };
        let copied = stream::iter(3..runs).map(add).buffer_unordered(16).try_collect::<()>().await;
        broker.stop().await.and(copied)
    }
}

async fn records(bus: &Bus, key: RunKey) -> Result<Vec<Record>> {
    let (mut journal, mut records) = (Journal::new(key), Vec::new());
    while let Some(record) = bus.read_next(&mut journal).await? {
        records.push(record);
    }
    journal.run()?;
    Ok(records)
}

/// Gives a triage run a file and deposits of its own, because a real colony judges few places twice.
fn moved(records: &[Record], file: usize) -> Vec<Record> {
    let mut records = records.to_vec();
    if let Some(event::Kind::Started(started)) = &mut records[0].events[0].kind
        && let Some(Origin::HotLocation(subject)) = started.task.as_mut().and_then(|task| task.origin.as_mut())
    {
        subject.location = path(file);
        subject.deposits = subject.deposits.replace(r#""id":""#, &format!(r#""id":"{file}-"#));
    }
    records
}

async fn copy(bus: &Bus, records: &[Record], key: RunKey) -> Result<()> {
    let mut journal = Journal::new(key);
    for mut record in records.iter().cloned() {
        if let Some(event::Kind::Started(started)) = record.events.first_mut().and_then(|first| first.kind.as_mut()) {
            started.id = journal.key.run.to_string();
        }
        journal.take_in(&record)?;
        bus.append(&mut journal, &record).await?;
    }
    Ok(())
}
