//! Gitea's branch protection, which only the repository's administrators may read.

use globset::GlobBuilder;
use serde::Deserialize;

use super::Gitea;
use crate::Result;
use crate::error::Found;
use crate::forge::{BranchRules, Forge};
use crate::json::nullable;

#[derive(Deserialize)]
struct Protection {
    rule_name: String,
    require_signed_commits: bool,
    enable_push: bool,
    enable_push_whitelist: bool,
    #[serde(deserialize_with = "nullable")]
    push_whitelist_usernames: Vec<String>,
    #[serde(deserialize_with = "nullable")]
    push_whitelist_teams: Vec<String>,
}

impl Protection {
    fn covers(&self, branch: &str) -> bool {
        let pattern = GlobBuilder::new(&self.rule_name).literal_separator(true).build();
        self.rule_name.eq_ignore_ascii_case(branch) || pattern.is_ok_and(|glob| glob.compile_matcher().is_match(branch))
    }

    /// A listed team may include the account, so it gets the benefit of the doubt.
    fn lets_push(&self, login: &str) -> bool {
        let is_listed = self.push_whitelist_usernames.iter().any(|name| name.eq_ignore_ascii_case(login));
        self.enable_push && (!self.enable_push_whitelist || is_listed || !self.push_whitelist_teams.is_empty())
    }
}

impl Gitea {
    /// The list is in the order of priority, and only the first rule that matches applies.
    pub(super) async fn rules(&self, branch: &str) -> Result<Option<BranchRules>> {
        let path = format!("{}/branch_protections", self.repo);
        let Some(rules) = self.http.get_as::<Vec<Protection>>(&path).await.granted()? else { return Ok(None) };
        let me = self.me().await?;
        let read = |rule: &Protection| BranchRules {
            requires_signatures: rule.require_signed_commits,
            forbids_push: !rule.lets_push(&me),
        };
        Ok(Some(rules.iter().find(|rule| rule.covers(branch)).map(read).unwrap_or_default()))
    }
}
