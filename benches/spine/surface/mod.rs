//! Times every command, API route and MCP tool, on a small and on a large colony.

pub mod colony;
mod editor;
#[allow(dead_code, reason = "only the test of completeness looks a probe up")]
mod probes;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use self::colony::{Colony, Size};
use self::editor::Editor;
use self::probes::{PROBES, Probe};
use crate::process::Process;
use crate::rig::{Api, is_chosen, median, program, seconds, verdict};

const SMALL: Size = Size { runs: 20, files: 100, deposits: 100 };
const READ_MILLIS: f64 = 100.0;
/// After three calls, a probe is repeated only until it has taken this long.
const ENOUGH: Duration = Duration::from_secs(3);

pub async fn measure() -> Result<()> {
    let runs = std::env::var("RUNS").map_or(Ok(10_000), |runs| runs.parse())?;
    let large = Size { runs, files: 2 * runs, deposits: 20 * runs };
    let mut callers = [Caller::of(Colony::new(SMALL).await?)?, Caller::of(Colony::new(large).await?)?];
    println!(
        "\nEvery command, route and tool with {} and with {runs} runs (ms: the median, and the first)",
        SMALL.runs
    );
    let mut failures = 0;
    for probe in PROBES.iter().filter(|probe| is_chosen(probe.call)) {
        let name = probe.call.split(" {").next().unwrap_or_default();
        match callers.each_mut().map(|caller| caller.time(probe)) {
            [Ok((small, _)), Ok((large, first))] => {
                let target = if probe.only_reads { verdict(small.max(large), READ_MILLIS) } else { String::new() };
                println!("  {name:48.48} {small:8.1} {large:8.1} {first:8.1}  {target}");
            }
            [Err(error), _] | [_, Err(error)] => {
                failures += 1;
                println!("  {name:48.48} FAILED: {error:#}");
            }
        }
    }
    ensure!(failures == 0, "{failures} probes have failed");
    Ok(())
}

struct Caller {
    editor: Editor,
    api: Api,
    colony: Colony,
}

impl Caller {
    fn of(colony: Colony) -> Result<Self> {
        // The field server answers once it has read all deposits.
        colony.prepare("atta field; settle")?;
        Ok(Self { editor: Editor::of(&colony.rig)?, api: Api::of(&colony.rig)?, colony })
    }

    /// Gives the median and the first time, in milliseconds.
    fn time(&mut self, probe: &Probe) -> Result<(f64, f64)> {
        let (mut millis, start, times) = (Vec::new(), Instant::now(), if probe.only_reads { 11 } else { 3 });
        while millis.len() < times && (millis.len() < 3 || start.elapsed() < ENOUGH) {
            let it = if probe.before.is_empty() { String::new() } else { self.colony.prepare(probe.before)? };
            let call = probe.call.replace("$DONE", &self.colony.done).replace("$IT", &it);
            millis.push(seconds(|| self.call(&call))? * 1000.0);
        }
        let first = millis[0];
        Ok((median(millis), first))
    }

    fn call(&mut self, call: &str) -> Result<()> {
        let (kind, rest) = call.split_once(' ').context("a probe has no name")?;
        let ((name, body), rig) = (rest.split_once(' ').unwrap_or((rest, "")), &self.colony.rig);
        match (kind, name) {
            // These two never end, so their time is until they answer.
            ("atta", "mcp") => Editor::of(rig).map(drop),
            ("atta", "serve") => {
                let mut worker = Process::serve(rig, "engine,agents,edge,field")?;
                while !rig.atta(&["status"]).is_ok_and(|status| status["workers"][0].is_object()) {
                    ensure!(worker.0.try_wait()?.is_none(), "the worker has ended");
                }
                Ok(())
            }
            // A local colony has only the repository that it serves, so this times the refusal.
            ("atta", "forget") => {
                let status = rig.command(&program()).args(rest.split(' ')).output()?.status;
                ensure!(status.code() == Some(2), "it was not refused");
                Ok(())
            }
            ("atta", _) => match rig.command(&program()).args(rest.split(' ')).output()? {
                output if output.status.success() => Ok(()),
                output => bail!("{}", String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).trim()),
            },
            ("tool", _) => self.editor.call(name, serde_json::from_str(body)?),
            (method, path) => self.api.call(method, path, body.as_bytes()),
        }
    }
}
