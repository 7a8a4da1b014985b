//! Reads replies that were recorded from GitHub, and edge cases.

use atta_testbed::{have, shared};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{ci, graphql, wire};
use crate::Error;
use crate::forge::common::{self, Permission};
use crate::forge::{CiCheck, CiOrigin, CiState, Comment, Pull, PullState, Verdict};
use crate::json::typed;

fn sample<T: DeserializeOwned>(name: &str, pointer: &str) -> T {
    let file = std::fs::read(shared(&format!("samples/github/{name}.json"))).unwrap();
    typed(serde_json::from_slice::<Value>(&file).unwrap().pointer(pointer).unwrap().clone()).unwrap()
}

fn check(run: ci::CheckRun) -> CiCheck {
    ci::checks(vec![run], Vec::new()).remove(0)
}

fn check_run(id: u64, suite: u64, status: &str, conclusion: &str) -> ci::CheckRun {
    let run = json!({
        "id": id, "name": "test", "status": status, "conclusion": conclusion, "check_suite": { "id": suite },
        "app": null, "html_url": null, "output": { "title": null, "summary": null, "text": null },
    });
    typed(run).unwrap()
}

/// Its check suite has the same id as the run.
fn workflow_run(id: u64, workflow: u64, name: &str, conclusion: &str) -> ci::WorkflowRun {
    let run = json!({
        "id": id, "workflow_id": workflow, "name": name, "event": "push", "status": "completed",
        "conclusion": conclusion, "check_suite_id": id, "html_url": "",
    });
    typed(run).unwrap()
}

#[test]
fn recorded_replies_are_understood() {
    if !have("../shared", shared("samples/github").exists()) {
        return;
    }
    let pull = Pull::from(sample::<wire::Pull>("pull-mergeable-clean", ""));
    assert_eq!((pull.number, pull.state, pull.mergeable, pull.fork), (309, PullState::Open, Some(true), false));
    assert_eq!((&*pull.branch, &*pull.base, &pull.head[..7]), ("test/mergeable_branch", "main", "b036909"));
    assert_eq!(Pull::from(sample::<wire::Pull>("pull-mergeable-null", "")).mergeable, None);

    assert_eq!(sample::<wire::Review>("pull-reviews", "/0").standing(), None, "it is pending");
    let review = sample::<wire::Review>("webhook-pull_request_review-submitted", "/review").standing().unwrap();
    assert_eq!((review.verdict, &*review.author.login), (Verdict::Commented, "Codertocat"));

    let comment = Comment::from(sample::<wire::Comment>("webhook-issue_comment-created", "/comment"));
    assert_eq!((&*comment.author.login, comment.author.bot, comment.edited), ("Codertocat", false, false));
    assert!(!common::can_write(&sample::<Permission>("permission-read", "").permission));

    let job = check(sample("check-runs", "/check_runs/0"));
    assert_eq!((&*job.id, &*job.name, job.state), ("job:514982790", "build-only (Java 17)", CiState::Passed));
    let other = check(sample("webhook-check_run-completed", "/check_run"));
    assert_eq!([job.origin, other.origin], [CiOrigin::Job { id: 514_982_790, run: None }, CiOrigin::Other]);
    assert!(other.id.starts_with("check:") && other.state != CiState::Pending, "{}", other.id);
    let recorded = sample::<ci::Job>("actions-jobs", "/jobs/0").check_run(&workflow_run(1, 1, "CI", ""));
    assert!(matches!(check(recorded), CiCheck { origin: CiOrigin::Job { .. }, state: CiState::Passed, .. }));
    let statuses = ci::statuses(sample("combined-status", "/statuses"));
    assert_eq!(statuses.iter().map(|check| check.state).collect::<Vec<_>>(), [CiState::Failed, CiState::Passed]);

    assert!(graphql::data(sample("graphql-mark-ready", "")).is_ok());
    let refusal = graphql::data(sample("graphql-error-with-200", ""));
    assert!(matches!(refusal, Err(Error::Refused(why)) if why.contains("verified email")));
}

#[test]
fn nulls_and_unknown_values_are_accepted_but_a_missing_field_is_not() {
    let at = "2026-01-01T00:00:00Z";
    let comment = json!({ "id": 1, "user": null, "body": null, "created_at": at, "updated_at": at });
    let comment = Comment::from(typed::<wire::Comment>(comment).unwrap());
    assert_eq!((&*comment.author.login, &*comment.body), ("", ""));
    let state = |status, conclusion| check(check_run(1, 1, status, conclusion)).state;
    assert_eq!((state("dozing", ""), state("completed", "vanished")), (CiState::Pending, CiState::Broken));

    let review = json!({ "id": 1, "state": "PONDERED", "user": null, "body": null, "commit_id": null });
    assert_eq!(typed::<wire::Review>(review.clone()).unwrap().standing().unwrap().verdict, Verdict::Commented);
    for field in review.as_object().unwrap().keys() {
        let mut partial = review.clone();
        partial.as_object_mut().unwrap().remove(field);
        assert!(matches!(typed::<wire::Review>(partial), Err(Error::Down(why)) if why.contains(field)), "{field}");
    }
}

#[test]
fn a_workflow_shows_as_a_check_only_while_it_has_not_started() {
    let runs =
        [(1, "a", "action_required"), (2, "a", "success"), (3, "b", "action_required"), (4, "c", "startup_failure")];
    let runs = runs.map(|(id, name, conclusion)| workflow_run(id, id.max(2), name, conclusion));
    let states: Vec<_> =
        ci::checks(Vec::new(), runs.into()).into_iter().map(|check| (check.name, check.state)).collect();
    assert_eq!(states, [("b".into(), CiState::Blocked), ("c".into(), CiState::Broken)]);
}

#[test]
fn jobs_of_one_name_in_two_workflows_both_stay_and_a_rerun_replaces_its_own() {
    let runs = |count| {
        let all = [(1, 10, "failure"), (2, 20, "failure"), (3, 20, "success"), (4, 21, "skipped")];
        all[..count].iter().map(|(id, suite, end)| check_run(*id, *suite, "completed", end)).collect()
    };
    let flows =
        [(10, 1, "Linux"), (20, 2, "Mac"), (21, 2, "Mac")].map(|(id, flow, name)| workflow_run(id, flow, name, ""));
    let checks = ci::checks(runs(4), flows.into());
    let seen: Vec<_> = checks.iter().map(|check| (&*check.name, check.state)).collect();
    assert_eq!(seen, [("test (Linux, push)", CiState::Failed), ("test (Mac, push)", CiState::Skipped)]);
    let by_suite: Vec<_> = ci::checks(runs(3), Vec::new()).iter().map(|check| check.state).collect();
    assert_eq!(by_suite, [CiState::Failed, CiState::Passed]);
}
