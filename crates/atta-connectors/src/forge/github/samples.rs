//! Replies that GitHub really gave, read through the mapping.

use atta_testbed::{have, shared};
use serde_json::{Value, json};

use super::{graphql, wire};
use crate::Error;
use crate::forge::{CiState, PullState, Verdict, common};
use crate::json::Lenient;

fn sample(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(shared(&format!("samples/github/{name}.json"))).unwrap()).unwrap()
}

#[test]
fn recorded_replies_are_understood() {
    if !have("../shared", shared("samples/github").exists()) {
        return;
    }
    let pull = wire::pull(&sample("pull-mergeable-clean")).unwrap();
    assert_eq!((pull.number, pull.state, pull.mergeable, pull.fork), (309, PullState::Open, Some(true), false));
    assert_eq!((&*pull.branch, &*pull.base, &pull.head[..7]), ("test/mergeable_branch", "main", "b036909"));
    assert_eq!(wire::pull(&sample("pull-mergeable-null")).unwrap().mergeable, None);

    assert_eq!(wire::review(&sample("pull-reviews")[0]), None, "it is pending");
    let review = wire::review(&sample("webhook-pull_request_review-submitted")["review"]).unwrap();
    assert_eq!((review.verdict, &*review.author.login), (Verdict::Commented, "Codertocat"));

    let issue = &sample("issues-list")[0];
    let issue = common::issue(issue, wire::user(&issue["user"])).unwrap();
    assert_eq!((issue.number, &*issue.body, issue.open), (13, "", true));
    let comment = wire::comment(&sample("webhook-issue_comment-created")["comment"]).unwrap();
    assert_eq!((&*comment.author.login, comment.author.bot, comment.edited), ("Codertocat", false, false));
    assert!(!common::can_write(&sample("permission-read")["permission"]));

    let job = wire::check_run(&sample("check-runs")["check_runs"][0]).unwrap();
    assert_eq!((&*job.id, &*job.name, job.state), ("job:514982790", "build-only (Java 17)", CiState::Passed));
    let other = wire::check_run(&sample("webhook-check_run-completed")["check_run"]).unwrap();
    assert!(other.id.starts_with("check:") && other.state != CiState::Pending, "{other:?}");
    let statuses = common::latest(sample("combined-status")["statuses"].items(), wire::status).unwrap();
    assert_eq!(statuses.iter().map(|check| check.state).collect::<Vec<_>>(), [CiState::Failed, CiState::Passed]);

    assert!(graphql::data(&sample("graphql-mark-ready")).is_ok());
    let refusal = graphql::data(&sample("graphql-error-with-200"));
    assert!(matches!(refusal, Err(Error::Refused(why)) if why.contains("verified email")));
}

#[test]
fn nulls_and_new_words_are_accepted() {
    let comment =
        wire::comment(&json!({ "id": 1, "user": null, "body": null, "created_at": "2026-01-01T00:00:00Z" })).unwrap();
    assert_eq!((&*comment.author.login, &*comment.body), ("", ""));
    assert_eq!(wire::review(&json!({ "id": 1, "state": "PONDERED" })).unwrap().verdict, Verdict::Commented);
    let state = |status, conclusion| {
        wire::check_run(&json!({ "id": 1, "status": status, "conclusion": conclusion })).unwrap().state
    };
    assert_eq!((state("dozing", ""), state("completed", "vanished")), (CiState::Pending, CiState::Broken));
}

#[test]
fn a_workflow_shows_as_a_check_only_while_it_has_not_started() {
    let runs =
        [(1, "a", "action_required"), (2, "a", "success"), (3, "b", "action_required"), (4, "c", "startup_failure")];
    let runs = runs.map(|(id, name, end)| json!({ "id": id, "name": name, "status": "completed", "conclusion": end }));
    let states: Vec<_> = wire::unstarted(&runs).unwrap().into_iter().map(|check| (check.name, check.state)).collect();
    assert_eq!(states, [("b".into(), CiState::Blocked), ("c".into(), CiState::Broken)]);
}

#[test]
fn namesakes_from_two_workflows_both_stay_and_a_rerun_replaces_its_own() {
    let runs = [(1, 10, "failure"), (2, 20, "failure"), (3, 20, "success"), (4, 21, "skipped")].map(|(id, suite, end)| {
        json!({ "id": id, "name": "test", "status": "completed", "conclusion": end, "check_suite": { "id": suite } })
    });
    let flows = [(10, 1, "Linux"), (20, 2, "Mac"), (21, 2, "Mac")]
        .map(|(suite, id, name)| json!({ "check_suite_id": suite, "workflow_id": id, "name": name, "event": "push" }));
    let checks = wire::check_runs(&runs, &flows).unwrap();
    let seen: Vec<_> = checks.iter().map(|check| (&*check.name, check.state)).collect();
    assert_eq!(seen, [("test (Linux, push)", CiState::Failed), ("test (Mac, push)", CiState::Skipped)]);
    let by_suite: Vec<_> = wire::check_runs(&runs[..3], &[]).unwrap().iter().map(|check| check.state).collect();
    assert_eq!(by_suite, [CiState::Failed, CiState::Passed]);
}
