//! Prepares the command that resumes a run.

use anyhow::Result;
use atta_flow::run::Run;
use atta_wire::Resume;
use atta_wire::command::Action;

use crate::repo_client::RepoClient;

impl RepoClient {
    /// Builds the action. With `reload`, the run moves to a release of the current flows, prompts and settings.
    pub async fn resume_action(&self, run: &Run, wanted: Resume, reload: bool) -> Result<Action> {
        let release = match reload {
            true => self.prepare(&run.header.flow, &run.work.base.branch, None, &run.placement.track).await?.release,
            false => String::new(),
        };
        Ok(Action::Resume(Resume { release, ..wanted }))
    }

    /// Clears the pauses of the agents in a sleeping run's pool, so that resuming it tries the provider at once.
    pub async fn clear_agent_pauses(&self, run: &Run) -> Result<()> {
        if run.status.sleep().is_some() {
            for pause in self.bus.pauses().await?.iter().filter(|pause| pause.pool == run.placement.pool) {
                self.bus.lift_pause(&pause.pool, &pause.agent).await?;
            }
        }
        Ok(())
    }
}
