//! Counts the requests that a hundred idle pull requests cause, on the mock server for GitHub.

use std::time::Duration;

use anyhow::{Result, ensure};
use atta_testbed::{Hosting, MockForge, REPO};

use crate::rig::{Rig, verdict};

const PULLS: usize = 100;
const POLLS: usize = 240;
/// This is the number at the default poll interval of 30 seconds. The benchmark polls faster, which changes no count.
const POLLS_AN_HOUR: f64 = 120.0;
const ALLOWANCE: f64 = 5000.0;

pub fn measure() -> Result<()> {
    let github = MockForge::github();
    let agent =
        r#"["sh", "-c", """[ $ATTA_ROLE != artist ] || touch $ATTA_RUN; echo '{"verdict":"done","summary":"s"}'"""]"#;
    let config = format!(
        "agents.default.command = {agent}\nforge = {{ kind = 'github', url = '{}', repo = '{REPO}', ci = 'none', poll = '100ms' }}",
        github.url()
    );
    let mut rig = Rig::new([("atta.toml".to_owned(), config)])?;
    rig.env.push(("GITHUB_TOKEN", github.token("atta")));
    github.set_allowance(1_000_000, Duration::from_secs(3600));
    for _ in 0..PULLS {
        rig.atta(&["run", "../task.md"])?;
    }
    // GraphQL uses POST for reads too.
    let is_write = |method: &str, path: &str, body: &[u8]| {
        method != "GET" && (!path.ends_with("/graphql") || String::from_utf8_lossy(body).contains("mutation"))
    };
    let writes = github.exchanges().iter().filter(|(one, _)| is_write(&one.method, &one.path, &one.body)).count();
    println!("\nWrites to the API for each relay's pull request: {:.1}", writes as f64 / PULLS as f64);
    let polls = || {
        github
            .exchanges()
            .iter()
            .filter(|(asked, _)| asked.path.ends_with("/pulls") && asked.query.contains("state=open"))
            .count()
    };
    let after = |more: usize| {
        let start = polls();
        while polls() < start + more {
            std::thread::sleep(Duration::from_millis(200));
        }
        anyhow::Ok((polls(), github.counts(), rig.atta(&["cost"])?["total"]["attempts"].as_u64().unwrap_or(0)))
    };
    let (before, end) = (after(5)?, after(POLLS)?);
    ensure!(github.pulls().iter().filter(|pull| pull.open).count() == PULLS, "not all pull requests are open");
    let hourly = |count: u64| count as f64 / (end.0 - before.0) as f64 * POLLS_AN_HOUR;
    let (all, charged) = (hourly(end.1.all - before.1.all), hourly(end.1.charged - before.1.charged));
    println!("\n{PULLS} idle pull requests, in an hour (from {} polls)", end.0 - before.0);
    println!("  requests              {all:6.0}  ({})", verdict(all, ALLOWANCE / 5.0));
    println!("  of those, not a 304   {charged:6.0}");
    println!("  agent sessions        {:6}", end.2 - before.2);
    Ok(())
}
