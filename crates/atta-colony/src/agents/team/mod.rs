//! What a team keeps in its repository for coding agents. All of it is read from the base, and none from the branch.

mod findings;
mod rules;
mod servers;
mod skills;

use anyhow::Result;
use atta_agents::Server;
use atta_config::{Agent, Release};
use atta_flow::prompt::Prompt;
use atta_git::Checkout;
use atta_text::english;
use atta_wire::{Brief, Failure, FailureKind};

pub use self::findings::{TeamFinding, examine_team};
use self::rules::Rules;
use self::servers::Catalogue;
use self::skills::Skills;
use super::workspace::Workspace;
use crate::queue::attempt::ActiveAttempt;

/// What a session gets from the team.
pub(super) struct Kit {
    /// This text is the same for every run on the base.
    standing: String,
    brief: String,
    pub servers: Vec<Server>,
    /// The servers' programs start in this checkout of the base.
    pub base: Option<Checkout>,
}

impl Kit {
    /// `changed` lists the files of the change so far. The failure says why one of the agent's servers cannot work.
    pub async fn gather(
        attempt: &ActiveAttempt,
        workspace: &Workspace,
        release: &Release,
        (agent, brief): (&Agent, &Brief),
        changed: &[String],
    ) -> Result<Result<Self, Failure>> {
        let tree = workspace.mirror.tree(&attempt.base_commit()).await?;
        let catalogue = if agent.mcp.is_empty() { Catalogue::default() } else { Catalogue::read(&tree).await? };
        let find =
            |name: &String| Ok(Server { name: name.clone(), settings: catalogue.find(agent, &release.config, name)? });
        let servers = match agent.mcp.iter().map(find).collect::<Result<Vec<_>, atta_wire::Problem>>() {
            Ok(servers) => servers,
            Err(problem) => return Ok(Err(Failure::new(FailureKind::Unavailable, problem.to_string()))),
        };
        let base = match Box::pin(servers::checkout_for(&servers, attempt, &release.config)).await? {
            Ok(base) => base,
            Err(failure) => return Ok(Err(failure)),
        };
        let skills = match agent.skills {
            true => Skills::read(&tree).await?.copy_to(&workspace.scratch.join("skills"))?,
            false => Vec::new(),
        };
        let concerned = rules::concerned(&tree, brief, changed);
        let Rules { everywhere, nested, unread, .. } =
            Rules::read(&tree, release, |folder| concerned.contains(folder)).await?;
        Ok(Ok(Self {
            standing: english!("team.standing", rules = everywhere, guides = rules::guides(&tree)),
            brief: english!("team.brief", rules = nested, unread, skills),
            servers,
            base,
        }))
    }

    pub fn add_to(&self, Prompt { standing, brief }: Prompt) -> Prompt {
        let paragraph = |text: &str| if text.is_empty() { String::new() } else { format!("{text}\n\n") };
        Prompt { standing: standing + &paragraph(&self.standing), brief: paragraph(&self.brief) + &brief }
    }
}
