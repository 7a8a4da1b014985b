//! Runs the contract on each forge, and tests what is special about each.

use atta_connectors::Error;
use atta_connectors::forge::{CiState, Credential, ForgeKind, Topic, recognise};
use atta_testbed::{self as bed, Ci, Gitea, Hosting, MockForge};
use serde_json::{Value, json};

use crate::{contract, forge, forge_with, open};

#[tokio::test]
async fn gitea_keeps_the_contract() {
    let Some(gitea) = Gitea::start() else { return };
    contract::check(&gitea).await;
}

#[tokio::test]
async fn github_and_gitlab_keep_the_contract_with_small_pages() {
    for host in [MockForge::github(), MockForge::gitlab()] {
        host.set_page_size(2);
        contract::check(&host).await;
    }
}

#[tokio::test]
async fn on_gitea_a_team_that_only_reads_does_not_count_as_writers() {
    let Some(gitea) = Gitea::start() else { return };
    for (name, level, members) in [("readers", "read", &["stranger"][..]), ("writers", "write", &["atta", "reviewer"])]
    {
        let units = json!({ "repo.code": level, "repo.pulls": level, "repo.issues": level });
        let team = json!({ "name": name, "permission": level, "units_map": units, "includes_all_repositories": true });
        let team = gitea.api("owner", "POST", &format!("/orgs/{}/teams", gitea.team), team);
        for member in members {
            gitea.api("owner", "PUT", &format!("/teams/{}/members/{member}", team["id"]), Value::Null);
        }
    }
    let answer = forge(&gitea).may_write("stranger").await;
    assert!(matches!(answer, Err(Error::Forbidden(_))), "{answer:?}");
    assert_eq!(forge(&gitea).may_write("reviewer").await, Ok(true));
    let admin = forge_with(&gitea, Credential::Token(gitea.token("owner")));
    assert_eq!((admin.may_write("stranger").await, admin.may_write("lint-bot").await), (Ok(false), Ok(true)));
}

#[tokio::test]
async fn on_gitea_an_edit_that_loses_to_another_can_be_tried_again() {
    let Some(gitea) = Gitea::start() else { return };
    let forge = forge(&gitea);
    let number = open(&gitea, &*forge, "atta/twice", false).await.number;
    let bodies: Vec<String> = (0..16).map(|count| format!("Edit {count}")).collect();
    let edits = bodies.iter().map(|body| forge.edit_pull(number, "Title", body, false));
    for edited in futures_util::future::join_all(edits).await {
        assert!(matches!(edited, Ok(()) | Err(Error::Down(_))), "{edited:?}");
    }
}

#[tokio::test]
async fn a_github_plan_without_drafts_gets_a_normal_pull_request() {
    let host = MockForge::github();
    host.refuse_drafts();
    let pull = open(&host, &*forge(&host), "work", true).await;
    forge(&host).edit_pull(pull.number, "Still", "", true).await.unwrap();
    assert_eq!((pull.draft, host.pulls()[0].draft, host.pulls().len()), (false, false, 1));
}

#[tokio::test]
async fn a_github_bot_has_one_name_in_reviews_and_in_threads() {
    let host = MockForge::github();
    let forge = forge(&host);
    let number = open(&host, &*forge, "work", false).await.number;
    host.review(
        "lint[bot]",
        number,
        bed::Verdict::Comment,
        "",
        &[bed::LineComment { file: "work.txt", line: 1, body: "a" }],
    );
    let author = forge.reviews(number).await.unwrap().remove(0).author;
    assert_eq!((&*author.login, author.bot), ("lint[bot]", true));
    assert_eq!(forge.threads(number).await.unwrap()[0].comments[0].author, author);
}

#[tokio::test]
async fn no_line_that_atta_writes_is_a_quick_action_on_gitlab() {
    let host = MockForge::gitlab();
    let (forge, text) = (forge(&host), "\n/close\n/merge\r\n\r/approve\n```\n/label x");
    let number = open(&host, &*forge, "work", false).await.number;
    host.review(
        "reviewer",
        number,
        bed::Verdict::Comment,
        "",
        &[bed::LineComment { file: "work.txt", line: 1, body: "a" }],
    );
    let comment = forge.comment(Topic::Pull(number), text).await.unwrap();
    forge.edit_comment(Topic::Pull(number), &comment.id, text).await.unwrap();
    forge.edit_pull(number, "Title", text, false).await.unwrap();
    forge.reply(number, &forge.threads(number).await.unwrap()[0], text).await.unwrap();
    assert_eq!(host.quick_actions(), [""; 0]);
    assert!(["/close", "/merge", "/approve", "/label x"].iter().all(|line| comment.body.contains(line)));
}

#[tokio::test]
async fn outside_statuses_stand_beside_jobs_and_a_long_log_keeps_its_end() {
    for host in [MockForge::github(), MockForge::gitlab()] {
        host.set_ci("abc", "build", Ci::Failed, &format!("{}the end", "noise\n".repeat(200_000)));
        host.set_status("abc", "coverage", Ci::Failed, "12 percent");
        let forge = forge(&host);
        let [job, status] = <[_; 2]>::try_from(forge.ci("abc", None).await.unwrap()).unwrap();
        let log = forge.ci_log(&job).await.unwrap();
        assert!(log.ends_with("the end") && log.len() < 300_000);
        assert_eq!((status.state, forge.rerun(&status).await), (CiState::Failed, Ok(false)));
        assert_eq!(forge.ci_log(&status).await.unwrap(), "12 percent");
    }
}

#[tokio::test]
async fn a_server_under_a_sub_path_is_located() {
    let server = bed::Inbox::start();
    (0..3).for_each(|_| server.answer_next(bed::Answer::text(404, "nothing here")));
    (0..3).for_each(|_| server.answer_next(bed::Answer::json(200, json!({ "version": "1.25.5" }))));
    let remote = recognise(&format!("{}/git/team/shop.git", server.url())).unwrap().locate().await.unwrap();
    assert_eq!(
        (remote.kind, remote.url, &*remote.repo),
        (Some(ForgeKind::Gitea), format!("{}/git", server.url()), "team/shop")
    );
}
