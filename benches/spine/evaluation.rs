//! Measures atta's own share of a trial: the agent and the tests take no time, and there is no set-up.

use anyhow::{Result, ensure};
use serde_json::json;

use crate::rig::{Rig, seconds, verdict};

const FILES: usize = 1000;
const TASKS: usize = 10;
const CONFIG: &str = r#"
[checks]
test = "sh tests/all.sh"
[agents.default]
command = ["sh", "-c", '''echo fixed >> src/0/0.txt; echo '{"verdict":"done","summary":"s"}' ''']
"#;

pub fn measure() -> Result<()> {
    let files = (0..FILES)
        .map(|number| (format!("src/{}/{}.txt", number / 50, number % 50), format!("{number}\n").repeat(200)));
    let own =
        [("atta.toml", CONFIG), ("tests/all.sh", "true\n")].map(|(path, text)| (path.to_owned(), text.to_owned()));
    let (rig, mut tasks) = (Rig::new(files.chain(own))?, String::new());
    for number in 0..TASKS {
        // Each task has a base of its own, so it starts without a mirror or a checkout.
        let base =
            rig.sh("git -c user.name=b -c user.email=b@localhost commit -q --allow-empty -m More; git rev-parse HEAD")?;
        let patch = |line: &str, file: &str| rig.sh(&format!("echo '{line}' >>{file}; git diff; git checkout -q ."));
        let task = json!({
            "instance_id": number.to_string(), "base_commit": base.trim(), "problem_statement": "Fix it", "FAIL_TO_PASS": ["test"],
            "patch": patch("fixed", "src/0/0.txt")?, "test_patch": patch("grep -q fixed src/0/0.txt", "tests/all.sh")?,
        });
        tasks += &format!("{task}\n");
    }
    std::fs::write(rig.path("tasks.jsonl"), tasks)?;
    let run = seconds(|| rig.atta(&["run", "../task.md", "--flow=solo"]))?;
    let all = seconds(|| {
        let report = rig.atta(&["eval", "run", "../tasks.jsonl", "--flow=solo", "--parallel=1"])?;
        ensure!(report["setups"][0]["resolved"] == TASKS, "{report}");
        Ok(())
    })?;
    let trial = all / TASKS as f64;
    println!("\nAn evaluation with an instant agent on {FILES} files ({TASKS} tasks, one trial at a time)");
    println!("  a first ordinary run  {run:6.2} s");
    println!("  a trial               {trial:6.2} s  {:5.2}x  (seconds; {})", trial / run, verdict(trial, 2.0));
    Ok(())
}
