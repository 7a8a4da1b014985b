//! The ways in which GitHub's and GitLab's CI is set up in ordinary repositories.

use atta_connectors::Error;
use atta_connectors::forge::Forge;
use atta_testbed::{Ci, Hosting, MockForge};

use crate::{forge, open};

async fn states(forge: &dyn Forge, commit: &str, pull: Option<u64>) -> String {
    let checks = forge.ci(commit, pull).await.unwrap();
    Vec::from_iter(checks.iter().map(|check| format!("{}={:?}", check.name, check.state))).join(" ")
}

#[tokio::test]
async fn a_token_that_cannot_read_check_runs_sees_the_same_jobs() {
    let host = MockForge::github();
    host.set_ci("abc", "test", Ci::Failed, "off by one");
    let (forge, with_checks) = (forge(&host), forge(&host).ci("abc", None).await.unwrap());
    host.forbid("/check-runs");
    assert_eq!(forge.ci("abc", None).await.unwrap(), with_checks);
    assert_eq!(forge.ci_log(&with_checks[0]).await.unwrap(), "off by one");
    host.forbid("/actions/");
    assert!(matches!(forge.ci("abc", None).await, Err(Error::Forbidden(_))));
}

#[tokio::test]
async fn one_rerun_starts_all_jobs_of_a_matrix_that_failed_fast() {
    let host = MockForge::github();
    for (name, state) in [("linux", Ci::Failed), ("mac", Ci::Broken), ("windows", Ci::Passed)] {
        host.set_ci("abc", name, state, "");
    }
    let forge = forge(&host);
    assert_eq!(forge.rerun(&forge.ci("abc", None).await.unwrap()[0]).await, Ok(true));
    assert_eq!(states(&*forge, "abc", None).await, "linux=Pending mac=Pending windows=Passed");
}

#[tokio::test]
async fn a_job_that_two_events_start_is_the_same_job_as_on_the_base() {
    let host = MockForge::github();
    for (commit, workflow, event) in
        [("base", "CI", "push"), ("head", "CI", "push"), ("head", "CI", "pull_request"), ("head", "Docs", "push")]
    {
        host.set_job(host.start_pipeline(commit, workflow, event), "test", Ci::Failed, "");
    }
    let (base, head) = (forge(&host).ci("base", None).await.unwrap(), forge(&host).ci("head", None).await.unwrap());
    let same = Vec::from_iter(head.iter().filter(|check| check.identity == base[0].identity).map(|check| &check.name));
    assert_eq!(same, ["test (CI, pull_request)", "test (CI, push)"]);
    assert!(head.len() == 3 && head.iter().all(|check| check.aliases == ["test"]), "{head:?}");
}

#[tokio::test]
async fn a_workflow_run_counts_for_what_its_jobs_do_not_show() {
    let host = MockForge::github();
    let forge = forge(&host);
    let [tests, invalid, lenient] =
        ["Tests", "Invalid", "Lenient"].map(|name| host.start_pipeline("abc", name, "push"));
    host.end_pipeline(invalid, Ci::Failed);
    host.set_job(lenient, "nightly", Ci::Failed, "");
    host.end_pipeline(lenient, Ci::Passed);
    assert_eq!(states(&*forge, "abc", None).await, "Invalid=Broken Tests=Pending nightly=Skipped");
    host.set_job(tests, "unit", Ci::Passed, "");
    assert_eq!(states(&*forge, "abc", None).await, "Invalid=Broken nightly=Skipped unit=Passed");
    host.add_report(lenient, "results", Ci::Failed);
    assert_eq!(states(&*forge, "abc", None).await, "Invalid=Broken nightly=Skipped results=Failed unit=Passed");
}

#[tokio::test]
async fn gitlabs_pipeline_for_merged_results_counts_only_for_the_head_that_it_merged() {
    let host = MockForge::gitlab();
    let forge = forge(&host);
    let pull = open(&host, &*forge, "work", false).await;
    host.set_ci(&pull.head, "lint", Ci::Passed, "");
    host.set_job(host.start_merged_results(&pull.head), "test", Ci::Failed, "");
    assert_eq!(states(&*forge, &pull.head, Some(pull.number)).await, "test=Failed");
    let next = host.commit("atta", "work", "work.txt", "fixed\n");
    assert_eq!(states(&*forge, &next, Some(pull.number)).await, "");
}

#[tokio::test]
async fn a_job_of_a_child_pipeline_has_its_log_and_its_rerun() {
    let host = MockForge::gitlab();
    let (forge, parent) = (forge(&host), host.start_pipeline("abc", "", "push"));
    host.set_job(parent, "test", Ci::Passed, "");
    host.set_job(host.start_child(parent, "web"), "test", Ci::Failed, "no total");
    assert_eq!(states(&*forge, "abc", None).await, "test=Passed web / test=Failed");
    let child = forge.ci("abc", None).await.unwrap().remove(1);
    assert_eq!((&*forge.ci_log(&child).await.unwrap(), forge.rerun(&child).await), ("no total", Ok(true)));
    assert_eq!(states(&*forge, "abc", None).await, "test=Passed web / test=Pending");
}

#[tokio::test]
async fn the_jobs_behind_a_manual_one_are_not_waited_for() {
    let host = MockForge::gitlab();
    let pipeline = host.start_pipeline("abc", "", "push");
    host.hold_job(pipeline, "deploy", "created");
    assert_eq!(states(&*forge(&host), "abc", None).await, "deploy=Pending");
    host.hold_job(pipeline, "approve", "manual");
    assert_eq!(states(&*forge(&host), "abc", None).await, "approve=Blocked deploy=Blocked");
}
