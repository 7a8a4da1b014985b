//! What `atta doctor` asks a forge: missing permissions, and the rules of a branch.

use atta_connectors::forge::{BranchRules, Credential};
use atta_testbed::{Gitea, Hosting, MockForge};
use serde_json::{Value, json};

use crate::{forge, forge_with, trackers};

const SIGNED: BranchRules = BranchRules { requires_signatures: true, forbids_push: false };

#[tokio::test]
async fn a_token_that_only_reads_is_found_and_trying_it_writes_nothing() {
    for host in [MockForge::github(), MockForge::gitlab()] {
        let (forge, tracker) = (forge(&host), trackers::tracker(&trackers::on_forge(&host)));
        let missing = async || [forge.missing_permissions("main").await, tracker.missing_permissions().await];
        assert_eq!(missing().await, [Ok(vec![]), Ok(vec![])]);
        assert!(host.pulls().is_empty() && tracker.ticket("1").await.is_err());
        host.allow_only_reads();
        assert_eq!(missing().await.map(|names| names.unwrap().len()), [1, 1]);
    }
}

#[tokio::test]
async fn a_rule_counts_unless_the_account_may_bypass_it_or_not_read_it() {
    let github = MockForge::github();
    for (may_bypass, rules) in [(false, SIGNED), (true, BranchRules::default())] {
        github.require_signatures(may_bypass);
        assert_eq!(forge(&github).branch_rules("atta/a-b").await, Ok(Some(rules)));
    }
    let gitlab = MockForge::gitlab();
    let maintainer = forge_with(&gitlab, Credential::Token(gitlab.token("owner")));
    assert_eq!(maintainer.branch_rules("atta/a-b").await, Ok(Some(BranchRules::default())));
    gitlab.require_signatures(false);
    assert_eq!(maintainer.branch_rules("atta/a-b").await, Ok(Some(SIGNED)));
    assert_eq!(forge(&gitlab).branch_rules("atta/a-b").await, Ok(None));
}

#[tokio::test]
async fn giteas_scopes_and_rules_are_read() {
    let Some(gitea) = Gitea::start() else { return };
    assert_eq!(forge(&gitea).missing_permissions("main").await, Ok(vec![]));
    assert_eq!(gitea.repo("owner", "GET", "/issues?state=all", Value::Null), json!([]));
    for (scope, missing) in [("write:repository", "comment on"), ("write:issue", "open or edit")] {
        let wanted = json!({ "name": format!("{}-{scope}", gitea.team), "scopes": [scope] });
        let token = gitea.api("atta", "POST", "/users/atta/tokens", wanted)["sha1"].as_str().unwrap().to_owned();
        let names = forge_with(&gitea, Credential::Token(token)).missing_permissions("main").await.unwrap();
        assert!(matches!(&names[..], [only] if only.contains(missing)), "{names:?}");
    }

    let signed = json!({ "rule_name": "atta/*", "enable_push": true, "require_signed_commits": true });
    for rule in [signed, json!({ "rule_name": "*" })] {
        gitea.repo("owner", "POST", "/branch_protections", rule);
    }
    let owner = forge_with(&gitea, Credential::Token(gitea.token("owner")));
    let closed = BranchRules { forbids_push: true, ..BranchRules::default() };
    for (branch, rules) in [("atta/a-b", SIGNED), ("main", closed), ("feature/a", BranchRules::default())] {
        assert_eq!(owner.branch_rules(branch).await, Ok(Some(rules)), "{branch}");
    }
    assert_eq!(forge(&gitea).branch_rules("atta/a-b").await, Ok(None));
}
