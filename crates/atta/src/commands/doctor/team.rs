//! Lists the team's rules, skills and MCP servers that roles get, and those that they do not.

use atta_client::Repository;
use atta_colony::{Pinned, TeamFinding, examine_team};

use super::examination::{Examination, Status};

impl Examination {
    pub(super) async fn team(&mut self, repository: &Repository, pinned: &Pinned, is_worker: bool) {
        let examine = async {
            let tree = repository.origin.tree(&pinned.base.commit.as_str().into()).await?;
            examine_team(&tree, &pinned.release, is_worker).await
        };
        let findings = match examine.await {
            Ok(findings) => findings,
            Err(error) => return self.note("rules", Status::Warning, &format!("{error:#}"), ""),
        };
        for (part, finding) in findings {
            match finding {
                TeamFinding::Found(text) => self.note(part, Status::Ok, &text, ""),
                TeamFinding::LeftOff(text) => self.note(part, Status::Warning, &text, ""),
                TeamFinding::Mistake(problem) => self.note(part, Status::Error, &problem.headline(), &problem.hint),
            }
        }
    }
}
