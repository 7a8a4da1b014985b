//! Measures the time that the sandbox and its closed network add to a step.

use anyhow::Result;

use crate::rig::{Rig, median, seconds, verdict};

const STEPS: usize = 40;
const ROUNDS: usize = 9;

/// These are the keys under `[sandbox]`. By default, the network is closed.
const SETTINGS: [&str; 3] = ["enabled = false", "hosts = ['*']", ""];

fn rig(setting: &str) -> Result<Rig> {
    let agent = r#"["sh", "-c", """echo '{"verdict":"done","summary":"s"}'"""]"#;
    let step = |number: usize| {
        let next = if number + 1 < STEPS { format!("'s{}'", number + 1) } else { "{ end = 'done' }".to_owned() };
        format!("steps.s{number} = {{ role = 'artist', on.done = {next} }}\n")
    };
    Rig::new([
        ("atta.toml".to_owned(), format!("agents.default.command = {agent}\n[sandbox]\n{setting}")),
        (".atta/flows/relay.toml".to_owned(), format!("start = 's0'\n{}", (0..STEPS).map(step).collect::<String>())),
    ])
}

pub fn measure() -> Result<()> {
    let (rigs, mut times) = (SETTINGS.into_iter().map(rig).collect::<Result<Vec<_>>>()?, SETTINGS.map(|_| Vec::new()));
    for _ in 0..ROUNDS {
        for (rig, times) in rigs.iter().zip(&mut times) {
            times.push(seconds(|| rig.atta(&["run", "../task.md"]))? * 1000.0 / STEPS as f64);
        }
    }
    let [off, open, closed] = times.map(median);
    println!("\nA step with an instant agent (medians of {ROUNDS} runs of {STEPS} steps, interleaved)");
    println!("  sandbox off           {off:6.1} ms");
    println!("  on, network open      {open:6.1} ms  {:5.2}x", open / off);
    println!("  on, network closed    {closed:6.1} ms  {:5.2}x", closed / off);
    println!("  added, closed to off  {:6.1} ms  ({})", closed - off, verdict(closed - off, 25.0));
    Ok(())
}
