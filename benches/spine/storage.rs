//! Measures what finished runs leave behind once their retention has passed, and whether they slow a colony down.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::rig::{Rig, median, output, seconds, verdict};

const RUNS: usize = 2000;
/// The base moves after each batch of this many runs.
const BATCH: usize = 20;
/// This many runs of a batch are triage runs.
const TRIAGE: usize = 2;
const AT_ONCE: usize = 3;
const TURNS: usize = 9;
const DIFF_BYTES: usize = 2700;
/// A running broker rewrites its mostly empty files every two minutes.
const COMPACTION: Duration = Duration::from_secs(125);

/// The check fails in a run's first round, with 130 KB of output. Each agent prints 27 KB.
const CONFIG: &str = r#"
limits.day_steps = 100000
integrator.enabled = false
tracker = { kind = "files", project = "tickets" }

[checks]
retries = 0
junit = "report.xml"
test = '''head -c 100000 /dev/urandom | base64
test ! -e broken || failure='<failure/>'
echo "<testsuite><testcase name='works'>$failure</testcase></testsuite>" > report.xml; test -z "$failure"'''

[agents.default]
command = ["sh", "-c", '''head -c 20000 /dev/urandom | base64 >&2
case $ATTA_ROLE-$ATTA_ROUND in
artist-1) head -c 900 /dev/urandom | od -An -tx1 > work.txt; touch broken ;;
artist-*) rm broken ;;
integrator-*) echo '{"verdict":"done","summary":"s","output":{"class":"A"}}'; exit ;;
esac
echo '{"verdict":"done","summary":"s"}' ''']
"#;
const EXPIRED: &str = "colony = { keep_transcripts = '1ms', keep_checkouts = '1ms' }";

fn source(batch: usize, number: usize) -> String {
    format!("src/{batch}-{number}.txt")
}

fn run(rig: &Rig) -> Result<()> {
    rig.atta(&["run", "../task.md"]).map(drop)
}

fn add_batches(rig: &Rig, batches: Range<usize>) -> Result<()> {
    for batch in batches {
        rig.sh(&format!(
            "echo {batch} > version; git add version
            git -c user.name=b -c user.email=b@localhost -c gc.auto=0 commit -qm More"
        ))?;
        std::thread::scope(|scope| {
            let share = || (0..(BATCH - TRIAGE) / AT_ONCE).try_for_each(|_| run(rig));
            let threads: [_; AT_ONCE] = std::array::from_fn(|_| scope.spawn(share));
            threads.into_iter().try_for_each(|thread| thread.join().expect("a run's thread panicked"))
        })?;
        let deposit = |n| json!({"scope": "file", "location": source(batch, n), "worker": "w", "strength": 4});
        std::fs::write(rig.path("deposits.json"), json!(Vec::from_iter((1..=TRIAGE).map(deposit))).to_string())?;
        rig.atta(&["deposit", "../deposits.json"])?;
        let judged = rig.atta(&["integrate"])?;
        ensure!(judged.as_array().is_some_and(|runs| runs.len() == TRIAGE), "the integrator did this: {judged}");
    }
    Ok(())
}

fn kilobytes(rig: &Rig, folder: &str) -> Result<f64> {
    Ok(rig.sh(&format!("du -skc {folder} | tail -n 1 | cut -f 1"))?.trim().parse::<f64>()? * 1.024)
}

/// Returns the size of atta's home before and after `atta gc`, and that command's time.
fn expire(rig: &Rig) -> Result<[f64; 3]> {
    rig.atta(&["down"])?;
    let before = kilobytes(rig, "../home")?;
    std::fs::write(rig.path("repo/atta.toml"), format!("{EXPIRED}{CONFIG}"))?;
    let took = seconds(|| rig.atta(&["gc"]))?;
    std::fs::write(rig.path("repo/atta.toml"), CONFIG)?;
    Ok([before, kilobytes(rig, "../home")?, took])
}

pub fn measure() -> Result<()> {
    let runs = std::env::var("BENCH_RUNS").map_or(Ok(RUNS), |runs| runs.parse())?;
    let batches = (runs / BATCH).max(2);
    let rig = || {
        let sources = (0..batches).flat_map(|batch| (1..=TRIAGE).map(move |n| (source(batch, n), "code\n")));
        let files = sources.chain([("atta.toml".to_owned(), CONFIG), ("tickets/.keep".to_owned(), "")]);
        Rig::new(files.map(|(path, text)| (path, text.to_owned())))
    };
    let rigs = [rig()?, rig()?];
    add_batches(&rigs[0], 0..1)?;
    add_batches(&rigs[1], 0..batches)?;

    let ([few_before, few_after, _], [many_before, many_after, took]) = (expire(&rigs[0])?, expire(&rigs[1])?);
    rigs.iter().try_for_each(|rig| rig.atta(&["field"]).map(drop))?;
    std::thread::sleep(COMPACTION);
    let (few, many) = (kilobytes(&rigs[0], "../home")?, kilobytes(&rigs[1], "../home")?);
    let diffs = (DIFF_BYTES * (BATCH - TRIAGE)) as f64 / BATCH as f64 / 1000.0;
    let each = |few: f64, many: f64| (many - few) / ((batches - 1) * BATCH) as f64;
    let left = each(few, many) - diffs;
    println!("\n{BATCH} finished runs against {}: storage for each run, beyond its diff", batches * BATCH);
    println!("  within retention  {:7.1} KB", each(few_before, many_before) - diffs);
    println!("  after atta gc     {:7.1} KB  (it took {took:.1} s)", each(few_after, many_after) - diffs);
    println!("  two minutes later {left:7.1} KB  ({})", verdict(left, 100.0));
    for stream in ["ATTA_LOGS", "OBJ_atta_blobs", "ATTA_TRANSCRIPTS"] {
        let size = |rig| kilobytes(rig, &format!("../home/colonies/*/broker/data/jetstream/*/streams/{stream}"));
        println!("    {stream:16} {:6.1} KB", each(size(&rigs[0])?, size(&rigs[1])?));
    }

    let row = |name: &str, time: &dyn Fn(&Rig) -> Result<f64>| {
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..TURNS {
            rigs.iter().zip(&mut times).try_for_each(|(rig, own)| time(rig).map(|took| own.push(took * 1000.0)))?;
        }
        let [few, many] = times.map(median);
        println!("  {name:34} {few:7.1} {many:7.1} ms  {:.2}x", many / few);
        anyhow::Ok(())
    };
    let command = |rig: &Rig, args: &[&str]| seconds(|| output(rig.command(env!("CARGO_BIN_EXE_atta")).args(args)));
    row("a run", &|rig| seconds(|| run(rig)))?;
    row("atta ls --limit 20", &|rig| command(rig, &["ls", "--limit", "20"]))?;
    row("atta ls, with a line for each run", &|rig| command(rig, &["ls"]))?;
    row("an integrator's pass", &|rig| command(rig, &["integrate"]))?;
    row("a new worker's first pass", &|rig| {
        rig.atta(&["down"]).and_then(|_| rig.atta(&["field"]))?;
        command(rig, &["integrate"])
    })
}
