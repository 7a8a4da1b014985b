//! Measures the time that the sandbox adds to a step.

use anyhow::Result;

use crate::rig::{Rig, median, seconds, verdict};

const STEPS: usize = 40;
const ROUNDS: usize = 9;

fn rig(enabled: bool) -> Result<Rig> {
    let agent = r#"["sh", "-c", """echo '{"verdict":"done","summary":"s"}'"""]"#;
    let step = |number: usize| {
        let next = if number + 1 < STEPS { format!("'s{}'", number + 1) } else { "{ end = 'done' }".to_owned() };
        format!("steps.s{number} = {{ role = 'artist', on.done = {next} }}\n")
    };
    Rig::new([
        ("atta.toml".to_owned(), format!("sandbox.enabled = {enabled}\nagents.default.command = {agent}")),
        (".atta/flows/relay.toml".to_owned(), format!("start = 's0'\n{}", (0..STEPS).map(step).collect::<String>())),
    ])
}

pub fn measure() -> Result<()> {
    let (rigs, mut times) = ([rig(false)?, rig(true)?], [Vec::new(), Vec::new()]);
    for _ in 0..ROUNDS {
        for (rig, times) in rigs.iter().zip(&mut times) {
            times.push(seconds(|| rig.atta(&["run", "../task.md"]))? * 1000.0 / STEPS as f64);
        }
    }
    let [open, confined] = times.map(median);
    println!("\nA step with an instant agent (medians of {ROUNDS} runs of {STEPS} steps, interleaved)");
    println!("  sandbox off           {open:6.1} ms");
    println!("  sandbox on            {confined:6.1} ms  {:5.2}x", confined / open);
    println!("  added                 {:6.1} ms  ({})", confined - open, verdict(confined - open, 20.0));
    Ok(())
}
