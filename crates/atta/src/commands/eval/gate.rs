//! Evaluates a canary's release before it gets any real run.

use std::path::PathBuf;

use anyhow::{Result, bail};
use atta_client::DEFAULT_FLOW;
use atta_eval::comparison::Verdict;
use atta_text::english;
use atta_wire::{CANARY_TRACK, STABLE_TRACK};

use super::drive::carry_out;
use super::prepare::{self, Options, Setup, Wish};
use super::report::describe;
use crate::client::Client;
use crate::exit::Exit;
use crate::output::tell;
use crate::overlay::Overlay;

#[derive(clap::Args)]
#[command(mut_arg("budget", |arg| arg.requires("eval")), mut_arg("unsealed", |arg| arg.requires("eval")))]
pub struct Gate {
    /// First run stable and the canary on this task file, and do not start if the canary is shown to be worse
    #[arg(long, value_name = "FILE", requires = "config")]
    eval: Option<PathBuf>,
    /// The flow of that evaluation [default: relay]
    #[arg(long, requires = "eval")]
    flow: Option<String>,
    #[command(flatten)]
    options: Options,
}

impl Gate {
    /// An evaluation that did not end, or that left most tasks unjudged, proves nothing, so it refuses the canary too.
    pub async fn pass(&self, client: &mut Client, canary: &Overlay) -> Result<()> {
        let Some(file) = &self.eval else { return Ok(()) };
        let flow = self.flow.as_deref().unwrap_or(DEFAULT_FLOW);
        let setups = [(STABLE_TRACK, Overlay::default()), (CANARY_TRACK, canary.clone())];
        let setups =
            setups.map(|(name, overlay)| Setup { name: name.to_owned(), flow: flow.to_owned(), overlay }).into();
        let wish = Wish { file, tasks: prepare::read_tasks(file)?.tasks, setups, repeat: 1, options: &self.options };
        let evaluation = prepare::plan(client, wish).await?;
        let (report, exit) = carry_out(client, &evaluation, None).await?;
        tell(&format!("{}\n", describe(&report)));
        let comparison = &report.comparisons[0];
        if comparison.verdict == Verdict::Worse {
            bail!(english!("eval.canary_worse", id = report.id));
        } else if exit != Exit::Done || comparison.tasks * 2 <= evaluation.tasks.len() {
            bail!(english!("eval.canary_unproven", id = report.id));
        }
        Ok(())
    }
}
