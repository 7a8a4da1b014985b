//! GitHub's rulesets. Classic branch protection is left out, because only administrators may read it.

use serde::Deserialize;

use super::Github;
use crate::Result;
use crate::error::Found;
use crate::forge::BranchRules;
use crate::forge::common::encode_path;

#[derive(Deserialize)]
struct Rule {
    r#type: String,
    ruleset_id: u64,
}

#[derive(Deserialize)]
struct Ruleset {
    current_user_can_bypass: Option<String>,
}

impl Github {
    pub(super) async fn rules(&self, branch: &str) -> Result<Option<BranchRules>> {
        let path = format!("{}/rules/branches/{}?per_page=100", self.repo, encode_path(branch));
        let Some(listed) = self.http.pages::<Rule>(&path, "").await.granted()? else { return Ok(None) };
        let mut rules = BranchRules::default();
        for rule in listed {
            let demand = match rule.r#type.as_str() {
                "required_signatures" => &mut rules.requires_signatures,
                "creation" | "update" | "pull_request" => &mut rules.forbids_push,
                _ => continue,
            };
            // The list also has the rules that the account may bypass.
            let path = format!("{}/rulesets/{}", self.repo, rule.ruleset_id);
            let bypass =
                self.http.get_as::<Ruleset>(&path).await.granted()?.and_then(|set| set.current_user_can_bypass);
            *demand |= !matches!(bypass.as_deref(), Some("always" | "exempt"));
        }
        Ok(Some(rules))
    }
}
