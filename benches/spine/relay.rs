//! Measures a whole relay with an instant agent in a large repository, and the memory of an idle worker.

use anyhow::Result;

use crate::rig::{Rig, median, seconds, verdict};

const FILES: usize = 20_000;
const ROUNDS: usize = 7;

const CONFIG: &str = r#"
[checks]
test = "true"

[agents.default]
command = ["sh", "-c", '''[ $ATTA_ROLE != artist ] || echo $ATTA_RUN >> src/0/0.txt; echo '{"verdict":"done","summary":"s"}' ''']
"#;

pub fn measure() -> Result<()> {
    let files = (0..FILES).map(|number| {
        (format!("src/{}/{}.txt", number / 50, number % 50), format!("line of file {number}\n").repeat(50))
    });
    let rig = Rig::new(files.chain([("atta.toml".to_owned(), CONFIG.to_owned())]))?;
    let relay = || seconds(|| rig.atta(&["run", "../task.md"]));
    let cold = relay()?;
    let (mut relays, mut worktrees) = (Vec::new(), Vec::new());
    for round in 0..ROUNDS {
        worktrees.push(seconds(|| rig.sh(&format!("git worktree add -q --detach ../tree-{round}")))?);
        relays.push(relay()?);
    }
    let (warm, worktree) = (median(relays), median(worktrees));
    println!("\nA relay with an instant agent on {FILES} files (medians of {ROUNDS}, interleaved)");
    println!("  git worktree add      {worktree:6.2} s");
    println!("  atta, warm checkouts  {warm:6.2} s  {:5.2}x  ({})", warm / worktree, verdict(warm / worktree, 2.0));
    println!("  atta, first run       {cold:6.2} s  {:5.2}x  ({})", cold / worktree, verdict(cold / worktree, 4.0));

    std::thread::sleep(std::time::Duration::from_secs(3));
    let status = rig.atta(&["status"])?;
    let megabytes = |pid: &serde_json::Value| {
        anyhow::Ok(rig.sh(&format!("ps -o rss= -p {pid}"))?.trim().parse::<f64>()? * 1024.0 / 1e6)
    };
    let worker = megabytes(&status["workers"][0]["pid"])?;
    println!("\nResident memory when idle, after those runs");
    println!("  atta serve            {worker:6.1} MB  ({})", verdict(worker, 50.0));
    println!("  nats-server           {:6.1} MB", megabytes(&status["broker"]["pid"])?);
    Ok(())
}
