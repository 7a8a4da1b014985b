//! GitHub's objects, with every field that its description requires.

use serde_json::{Value, json};

use crate::mock_forge::ci::{Check, Pipeline};
use crate::mock_forge::world::{Item, Note, Role, World};
use crate::{Answer, Ci, REPO, Topic, Verdict};

pub const NO_DRAFTS: &str = "Draft pull requests are not supported in this repository.";
const LONG_AGO: &str = "2020-01-01T00:00:00Z";

/// Adds the fields that atta does not read. Each of `links` becomes `…_url`, and each of `nulls` is null.
fn padded(mut object: Value, links: &str, nulls: &str) -> Value {
    let unread = json!("https://unread.example.test/");
    let links = links.split_whitespace().map(|name| format!("{name}_url")).chain(["url".into(), "node_id".into()]);
    let links = links.map(|name| (name, unread.clone()));
    for (name, value) in links.chain(nulls.split_whitespace().map(|name| (name.into(), Value::Null))) {
        object.as_object_mut().unwrap().entry(name).or_insert(value);
    }
    object
}

fn fill(object: &mut Value, names: &str, value: Value) {
    names.split_whitespace().for_each(|name| object[name] = value.clone());
}

fn links(names: &str) -> Value {
    names.split(' ').map(|name| (name, json!({ "href": "https://unread.example.test/" }))).collect()
}

fn body(text: &str) -> Value {
    if text.is_empty() { Value::Null } else { json!(text) }
}

pub fn user(login: &str) -> Value {
    let kind = if login.ends_with("[bot]") { "Bot" } else { "User" };
    let links =
        "avatar events followers following gists html organizations received_events repos starred subscriptions";
    padded(json!({ "id": 1, "login": login, "type": kind, "site_admin": false }), links, "gravatar_id")
}

pub fn repository() -> Value {
    let links = "archive assignees blobs branches clone collaborators comments commits compare contents contributors \
        deployments downloads events forks git git_commits git_refs git_tags hooks html issue_comment issue_events \
        issues keys labels languages merges milestones notifications pulls releases ssh stargazers statuses \
        subscribers subscription svn tags teams trees";
    let mut repo =
        json!({ "id": 1, "name": "shop", "full_name": REPO, "owner": user("team"), "default_branch": "main" });
    fill(
        &mut repo,
        "forks forks_count open_issues open_issues_count size stargazers_count watchers watchers_count",
        json!(0),
    );
    fill(&mut repo, "fork archived disabled has_downloads has_pages has_projects has_wiki", json!(false));
    fill(&mut repo, "private has_issues", json!(true));
    padded(repo, links, "description homepage language mirror_url license pushed_at created_at updated_at")
}

pub fn label(name: &str) -> Value {
    padded(
        json!({ "id": 1, "name": name, "color": "ededed", "default": false }),
        "",
        "description archived_at archived_by",
    )
}

pub fn issue(world: &World, item: &Item) -> Value {
    let (number, is_pull) = (item.topic.number(), matches!(item.topic, Topic::Pull(_)));
    let mut issue = json!({
        "id": number + 900, "number": number, "title": item.title, "body": body(&item.body), "user": user(&item.author),
        "html_url": format!("{}/{REPO}/{}/{number}", world.url, if is_pull { "pull" } else { "issues" }),
        "state": if item.open { "open" } else { "closed" }, "locked": false, "labels": [], "comments": 0,
        "created_at": LONG_AGO, "updated_at": item.updated.to_string(), "author_association": "MEMBER",
    });
    if is_pull {
        issue["pull_request"] = padded(json!({}), "diff html patch", "");
    } else {
        let (home, filing) = (format!("{}/api/v3/repos/{REPO}", world.url), &item.filing);
        issue["labels"] = filing.labels.iter().map(|name| label(name)).collect();
        issue["assignees"] = filing.assignees.iter().map(|name| user(name)).collect();
        issue["state_reason"] =
            json!((!item.open).then_some(if filing.unwanted { "not_planned" } else { "completed" }));
        issue["sub_issues_summary"] = json!({ "total": filing.children.len(), "completed": 0, "percent_completed": 0 });
        issue["parent_issue_url"] = json!(world.parent_of(number).map(|parent| format!("{home}/issues/{parent}")));
        issue["repository_url"] = json!(home);
    }
    padded(issue, "comments events labels repository", "assignee closed_at milestone")
}

/// Gives the pull request as it appears in a list.
pub fn pull(world: &World, item: &Item) -> Value {
    let end = |branch: &str, commit: &str| {
        json!({
            "label": format!("team:{branch}"), "ref": branch, "sha": commit, "repo": repository(), "user": user("team"),
        })
    };
    let mut pull = issue(world, item);
    pull.as_object_mut().unwrap().retain(|name, _| name != "pull_request" && name != "comments");
    pull["node_id"] = json!(format!("PR_{}", item.topic.number()));
    pull["head"] = end(&item.branch, &item.head);
    pull["base"] = end(&item.base, world.branches.get(&item.base).unwrap_or(&item.head));
    pull["draft"] = json!(item.draft);
    pull["merged_at"] = json!(item.merged.then(|| item.updated.to_string()));
    // This is a trial merge, so it does not show that the pull request was merged.
    pull["merge_commit_sha"] = json!(item.head);
    pull["_links"] = links("comments commits statuses html issue review_comments review_comment self");
    padded(pull, "commits diff issue patch review_comment review_comments statuses", "auto_merge")
}

pub fn full_pull(world: &World, topic: Topic, mergeable: Option<bool>) -> Option<Value> {
    let item = world.pulls().find(|pull| pull.topic == topic)?;
    let mut pull = pull(world, item);
    fill(&mut pull, "additions changed_files comments commits deletions review_comments", json!(0));
    pull["merged"] = json!(item.merged);
    pull["maintainer_can_modify"] = json!(false);
    pull["mergeable"] = json!(mergeable);
    pull["mergeable_state"] = json!(match mergeable {
        None => "unknown",
        Some(false) => "dirty",
        Some(true) if item.draft => "draft",
        Some(true) => "clean",
    });
    Some(padded(pull, "", "merged_by"))
}

pub fn comment(note: &Note) -> Value {
    let [created, updated] = [note.created, note.updated].map(|time| time.to_string());
    let comment = json!({
        "id": note.id, "user": user(&note.author), "body": note.body, "created_at": created, "updated_at": updated,
    });
    padded(comment, "html issue", "")
}

pub fn review(note: &Note) -> Option<Value> {
    let Role::Review { verdict, commit } = &note.role else { return None };
    let state = match verdict {
        Verdict::Approve => "APPROVED",
        Verdict::RequestChanges => "CHANGES_REQUESTED",
        Verdict::Comment => "COMMENTED",
    };
    let review = json!({
        "id": note.id, "user": user(&note.author), "body": note.body, "state": state, "commit_id": commit,
        "author_association": "MEMBER", "_links": links("html pull_request"),
    });
    Some(padded(review, "html pull_request", ""))
}

/// Gives the status and the conclusion.
fn progress(state: Ci) -> (&'static str, Option<&'static str>) {
    match state {
        Ci::Pending => ("in_progress", None),
        Ci::Passed | Ci::Failed => ("completed", Some(state.status())),
        Ci::Broken => ("completed", Some("timed_out")),
    }
}

/// A check suite has another id than its workflow run.
fn suite_of(run: u64) -> u64 {
    run + 1_000_000
}

pub fn workflow_run(world: &World, run: &Pipeline) -> Value {
    let (status, conclusion) = progress(world.state_of(run));
    let workflow = world.pipelines.iter().position(|other| other.name == run.name);
    let shape = json!({
        "id": run.id, "name": run.name, "display_title": run.name, "event": run.event, "head_sha": run.commit,
        "status": if conclusion.is_none() && world.jobs(run).is_empty() { "pending" } else { status },
        "conclusion": conclusion, "workflow_id": workflow, "check_suite_id": suite_of(run.id), "run_number": 1,
        "path": ".github/workflows/ci.yml", "created_at": LONG_AGO, "updated_at": LONG_AGO, "pull_requests": [],
        "repository": repository(), "head_repository": repository(),
    });
    padded(shape, "html jobs logs check_suite cancel rerun artifacts workflow", "head_branch head_commit")
}

pub fn job(check: &Check) -> Value {
    let (status, conclusion) = progress(check.state);
    let job = json!({
        "id": check.id, "run_id": check.pipeline, "name": check.name, "head_sha": check.commit, "status": status,
        "conclusion": conclusion, "created_at": LONG_AGO, "started_at": LONG_AGO, "labels": [],
        "steps": Vec::from_iter((!check.is_report).then(|| {
            json!({ "name": "Run", "number": 1, "status": status, "conclusion": conclusion })
        })),
    });
    let nulls = "workflow_name head_branch completed_at runner_id runner_name runner_group_id runner_group_name";
    padded(job, "html run check_run", nulls)
}

pub fn check_run(check: &Check) -> Value {
    let (status, conclusion) = progress(check.state);
    let app = json!({
        "id": 1, "slug": "github-actions", "name": "GitHub Actions", "owner": user("github"), "permissions": {},
        "events": [], "created_at": LONG_AGO, "updated_at": LONG_AGO,
    });
    let run = json!({
        "id": check.id, "name": check.name, "head_sha": check.commit, "status": status, "conclusion": conclusion,
        "output": padded(json!({ "annotations_count": 0 }), "annotations", "title summary text"),
        "app": padded(app, "external html", "description"), "check_suite": { "id": check.pipeline.map(suite_of) },
        "pull_requests": [],
    });
    padded(run, "html details", "started_at completed_at external_id")
}

pub fn combined_status(commit: &str, all: &[&Check], page: &[Value]) -> Value {
    let any = |state| all.iter().any(|check| check.state == state);
    let state = match any(Ci::Failed) || any(Ci::Broken) {
        true => "failure",
        false if all.is_empty() || any(Ci::Pending) => "pending",
        false => "success",
    };
    let combined = json!({
        "state": state, "sha": commit, "total_count": all.len(), "statuses": page, "repository": repository(),
    });
    padded(combined, "commit", "")
}

pub fn status(check: &Check) -> Value {
    let mut status = json!({
        "id": check.id, "context": check.name, "state": check.state.status(), "description": body(&check.log),
    });
    fill(&mut status, "created_at updated_at", json!(LONG_AGO));
    padded(status, "avatar", "target_url")
}

pub fn installation() -> Value {
    let installation = json!({
        "id": 7, "app_id": 4242, "app_slug": "atta-app", "target_id": 1, "target_type": "Organization", "events": [],
        "repository_selection": "selected", "created_at": LONG_AGO, "updated_at": LONG_AGO,
        "permissions": { "contents": "write", "pull_requests": "write", "issues": "write" },
    });
    padded(installation, "access_tokens html repositories", "account single_file_name suspended_by suspended_at")
}

pub fn invalid(message: &str) -> Answer {
    let errors = json!([{ "resource": "PullRequest", "code": "custom", "message": message }]);
    Answer::json(
        422,
        json!({ "message": "Validation Failed", "errors": errors, "documentation_url": "https://docs.example.test" }),
    )
}
