//! Measures the peak memory for the largest reports, and for their refusals.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use atta_connectors::signals::LARGEST_INPUT;
use atta_field::limits::{FILE_BYTES, FILE_DEPOSITS};

use super::{growth, shapes};
use crate::process::{Process, with_broker};
use crate::rig::{Api, Rig, is_chosen, program, verdict};

const MOST_MEGABYTES: f64 = 256.0;
const AT_ONCE: usize = 4;
const TOKEN: &str = "a-token-for-the-benchmark";

/// A name, the webhook's source, the status of the reply, and the body.
type Post = (&'static str, &'static str, u16, fn() -> Vec<u8>);

const POSTS: &[Post] = &[
    ("SARIF", "sarif", 200, || largest(shapes::sarif, LARGEST_INPUT).into()),
    ("SARIF in UTF-16", "sarif", 200, || {
        let text = format!("\u{feff}{}", largest(shapes::sarif, LARGEST_INPUT / 2));
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    }),
    ("SARIF of the most findings", "sarif", 200, || shapes::varied_sarif(200_000).into()),
    ("SARIF of too many findings", "sarif", 400, || largest(shapes::varied_sarif, LARGEST_INPUT).into()),
    ("LCOV", "coverage", 200, || largest(shapes::lcov, LARGEST_INPUT).into()),
    ("Cobertura", "coverage", 200, || largest(shapes::cobertura, LARGEST_INPUT).into()),
    ("Alertmanager", "alertmanager", 200, || largest(shapes::alerts, LARGEST_INPUT).into()),
    ("deposits", "deposit", 200, || largest(shapes::deposits, LARGEST_INPUT).into()),
    ("one deposit that is too large", "deposit", 400, || {
        format!(r#"{{"metadata": {{"rows": [{}0]}}}}"#, r#"{"a":0},"#.repeat(LARGEST_INPUT / 9)).into()
    }),
];

/// Gives the input at nearly `bytes`. Numbers get longer as it grows, so the first guess is too large.
fn largest(shape: fn(usize) -> String, bytes: usize) -> String {
    let guess = bytes / shape(1000).len() * 1000;
    shape(guess * (bytes / 1000 * 995) / shape(guess).len())
}

fn row(name: &str, bytes: usize, megabytes: f64) {
    println!("  {name:52} {:4} MiB {megabytes:5.0} MB  ({})", bytes >> 20, verdict(megabytes, MOST_MEGABYTES));
}

pub async fn measure() -> Result<()> {
    println!("\nThe peak memory for the largest reports");
    for (name, source, status, body) in POSTS {
        let name = format!("{AT_ONCE} webhooks at once: {name}");
        if is_chosen(&name) {
            let (body, mut rig) = (body(), Rig::of(&[("atta.toml", "webhooks.token_env = 'HOOK'")])?);
            rig.env.push(("HOOK", TOKEN.to_owned()));
            row(&name, body.len(), with_broker(rig, async |rig, _| post(rig, source, *status, &body)).await?);
        }
    }
    let wide = |text: String| text.replace("never used", &"never used".repeat(9));
    let files: [(_, _, &dyn Fn() -> String); 2] = [
        ("atta ingest: Sentry", "ingest", &|| largest(shapes::sentry, LARGEST_INPUT)),
        ("atta deposit", "deposit", &|| wide(shapes::deposits(FILE_DEPOSITS))),
    ];
    for (name, command, text) in files.into_iter().filter(|(name, ..)| is_chosen(name)) {
        let text = text();
        ensure!(text.len() <= FILE_BYTES, "the file is too large");
        let rig = Rig::of(&[("a.py", ""), ("../report", &text)])?;
        row(name, text.len(), with_broker(rig, async |rig, _| read_file(rig, command)).await?);
    }
    if is_chosen("a check: JUnit") {
        let files = growth::junit_check(450_000);
        let bytes = files.iter().map(|(_, text)| text.len()).sum();
        let peak = with_broker(growth::rig(files)?, async |rig, _| {
            let _others = Process::serve(rig, "engine,edge,field")?;
            let worker = Process::serve(rig, "agents")?;
            growth::command(rig, growth::RUN)?;
            worker.peak_megabytes()
        });
        row("a check: JUnit", bytes, peak.await?);
    }
    Ok(())
}

/// The field server is left out, because its memory depends on what is stored and not on the reading.
fn post(rig: &Rig, source: &str, status: u16, body: &[u8]) -> Result<f64> {
    let worker = Process::serve(rig, "engine,edge")?;
    let api = Api { token: TOKEN.to_owned(), ..Api::of(rig)? };
    let send = || api.send("POST", &format!("/webhooks/{source}"), body);
    for reply in std::thread::scope(|scope| [(); AT_ONCE].map(|()| scope.spawn(send)).map(|sender| sender.join())) {
        let (got, reply) = reply.ok().context("a sender has panicked")??;
        ensure!(got == status, "{reply}");
    }
    worker.peak_megabytes()
}

fn read_file(rig: &Rig, command: &str) -> Result<f64> {
    let _worker = Process::serve(rig, "engine")?;
    let mut reader = Process(rig.command(&program()).args([command, "../report"]).stdout(Stdio::null()).spawn()?);
    let mut peak = 0.0_f64;
    while reader.0.try_wait()?.is_none() {
        peak = peak.max(reader.peak_megabytes().unwrap_or_default());
        std::thread::sleep(Duration::from_millis(5));
    }
    ensure!(reader.0.wait()?.success(), "`atta {command}` has failed");
    Ok(peak)
}
