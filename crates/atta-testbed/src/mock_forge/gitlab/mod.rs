mod issues;
mod quick_actions;
mod shapes;

use serde_json::{Value, json};

use self::quick_actions::without_quick_actions;
use super::replies::{page, refusal};
use super::world::{Item, Note, Role, World, permission};
use crate::{Answer, Asked, Ci, REPO, Topic, USERS, Verdict};

pub fn route(world: &mut World, asked: &Asked, path: &[&str]) -> Option<Answer> {
    let ["api", "v4", path @ ..] = path else { return None };
    let Some(user) = world.user_of(asked.header("private-token")) else {
        return Some(refusal(401, "401 Unauthorized"));
    };
    if let ["projects", REPO, rest @ ..] = path
        && let Some(answer) = issues::route(world, asked, &user, rest)
    {
        return Some(answer);
    }
    match (asked.method.as_str(), path) {
        ("GET", ["user"]) => {
            let mut own = shapes::user(&user);
            (own["name"], own["commit_email"]) = (json!(user), json!(format!("{user}@example.test")));
            Some(Answer::json(200, own))
        }
        ("GET", ["users"]) => {
            let wanted = asked.parameter("username").unwrap_or_default();
            let users = USERS.iter().filter(|(name, _)| wanted.is_empty() || name.eq_ignore_ascii_case(&wanted));
            Some(page(world, asked, users.map(|(name, _)| shapes::user(name))))
        }
        (method, ["projects", REPO, list @ ("issues" | "merge_requests"), number, rest @ ..]) => {
            let kind = if *list == "issues" { Topic::Issue } else { Topic::Pull };
            let topic = world.item(kind(number.parse().ok()?))?.topic;
            if method == "GET" {
                read_topic(world, asked, topic, rest)
            } else {
                write_topic(world, asked, &user, topic, rest)
            }
        }
        ("GET", ["projects", REPO, rest @ ..]) => read(world, asked, &user, rest),
        ("POST", ["projects", REPO, ..]) if permission(&user) == Some("read") => Some(refusal(403, "403 Forbidden")),
        ("POST", ["projects", REPO, "uploads"]) => Some(super::pictures::upload(world, asked)),
        ("POST", ["projects", REPO, "merge_requests"]) => open(world, &user, &asked.json()),
        ("POST", ["projects", REPO, "jobs", id, "retry"]) => Some(match world.job(id)? {
            job if job.state == Ci::Pending => refusal(403, "403 Forbidden - Job is not retryable"),
            job => Answer::json(201, shapes::job(world.start_again(&job))),
        }),
        _ => None,
    }
}

fn read(world: &World, asked: &Asked, user: &str, path: &[&str]) -> Option<Answer> {
    let ok = |body| Answer::json(200, body);
    Some(match path {
        [] => {
            let access = json!({ "access_level": shapes::access_level(permission(user)?) });
            ok(json!({
                "id": 1, "default_branch": "main", "permissions": { "project_access": null,
                "group_access": access },
            }))
        }
        ["push_rule"] if permission(user) != Some("admin") => refusal(403, "403 Forbidden"),
        ["push_rule"] => ok(json!(world.signature_rule.map(|_| json!({ "id": 1, "reject_unsigned_commits": true })))),
        ["members", "all", id] => {
            let (name, permission) = USERS.get(id.parse::<usize>().ok()?)?;
            ok(json!({ "username": name, "state": "active", "access_level": shapes::access_level(permission) }))
        }
        ["merge_requests"] => {
            let (open_only, branch) =
                (asked.parameter("state").is_some_and(|state| state == "opened"), asked.parameter("source_branch"));
            let wanted =
                |pull: &&Item| (pull.open || !open_only) && branch.as_ref().is_none_or(|branch| *branch == pull.branch);
            page(world, asked, world.pulls().rev().filter(wanted).map(|pull| shapes::request(world, pull, None)))
        }
        // Child pipelines are in no list, and neither are their jobs.
        ["pipelines"] => {
            let commit = asked.parameter("sha")?;
            let own = world.pipelines.iter().rev().filter(|own| own.commit == commit && own.parent.is_none());
            page(world, asked, own.map(|own| shapes::pipeline(world, own)).chain(shapes::external(world, &commit)))
        }
        ["pipelines", id, "jobs"] => {
            page(world, asked, world.jobs(world.pipeline(id)?).into_iter().rev().map(shapes::job))
        }
        ["pipelines", id, "bridges"] => {
            let children =
                world.pipelines.iter().filter(|child| child.parent.is_some_and(|own| own.to_string() == *id));
            page(world, asked, children.map(|child| shapes::bridge(world, child)))
        }
        ["repository", "commits", commit] => {
            let merge = world.pipelines.iter().find(|pipeline| pipeline.commit == *commit)?;
            ok(json!({ "id": commit, "parent_ids": [world.branches["main"], merge.merges.as_ref()?] }))
        }
        ["repository", "commits", commit, "statuses"] => {
            let children = || world.pipelines.iter().filter(|own| own.commit == *commit && own.parent.is_some());
            let checks = world.latest_checks(commit).into_iter();
            let jobs = checks.filter(|check| children().all(|child| Some(child.id) != check.pipeline));
            page(world, asked, jobs.map(shapes::job).chain(children().map(|child| shapes::bridge(world, child))))
        }
        ["repository", "branches", branch] => {
            ok(json!({ "name": branch, "commit": { "id": world.branches.get(*branch)? } }))
        }
        ["jobs", id, "trace"] => Answer::text(200, world.job(id)?.log),
        _ => return None,
    })
}

fn read_topic(world: &mut World, asked: &Asked, topic: Topic, path: &[&str]) -> Option<Answer> {
    let mergeable = if path.is_empty() && matches!(topic, Topic::Pull(_)) { world.mergeable(topic) } else { None };
    let item = world.items.iter().find(|item| item.topic == topic)?;
    let shape = |note: &Note| shapes::note(world, note);
    Some(match (topic, path) {
        (Topic::Issue(_), []) => Answer::json(200, shapes::issue(world, item)),
        (Topic::Pull(_), []) => {
            let mut request = shapes::request(world, item, mergeable);
            // After a push, this stays the pipeline of the former head for a while.
            let own = world.pipelines.iter().filter(|own| own.merges.is_some() || own.commit == item.head);
            let newest = own.filter(|own| own.parent.is_none()).max_by_key(|own| (own.merges.is_some(), own.id));
            request["head_pipeline"] = json!(newest.map(|newest| shapes::pipeline(world, newest)));
            Answer::json(200, request)
        }
        (_, ["notes"]) => {
            let mut notes: Vec<_> = world.notes_on(topic).map(shape).collect();
            if asked.parameter("sort").is_none_or(|sort| sort != "asc") {
                notes.reverse();
            }
            page(world, asked, notes)
        }
        (_, ["discussions"]) => {
            let single =
                world.notes_on(topic).filter(|note| !matches!(note.role, Role::Line { .. })).map(|note| vec![note]);
            let discussion = |notes: Vec<&Note>| {
                json!({
                    "id": format!("d{}", notes[0].id), "notes": notes.into_iter().map(shape).collect::<Value>(),
                })
            };
            page(world, asked, single.chain(world.threads(topic)).map(discussion))
        }
        // A push takes approvals away.
        (Topic::Pull(_), ["approvals"]) => {
            let holds = Role::Review { verdict: Verdict::Approve, commit: item.head.clone() };
            let by = world
                .notes_on(topic)
                .filter(|note| note.role == holds)
                .map(|note| json!({ "user": shapes::user(&note.author) }));
            Answer::json(200, json!({ "approved_by": by.collect::<Value>() }))
        }
        _ => return None,
    })
}

fn write_topic(world: &mut World, asked: &Asked, user: &str, topic: Topic, path: &[&str]) -> Option<Answer> {
    let sent = asked.json();
    let body = without_quick_actions(world, sent.get("body").unwrap_or(&sent["description"]));
    let first = |id: &str| world.notes_on(topic).find(|note| format!("d{}", note.id) == id).cloned();
    let (status, note) = match (asked.method.as_str(), path) {
        _ if body.chars().count() > 1_000_000 => return Some(refusal(400, "400 Bad request - Note is too long")),
        ("PUT", []) => {
            let (pull, title) = (world.touch(topic), sent["title"].as_str()?);
            (pull.title, pull.body, pull.draft) = (title.into(), body, is_draft(title));
            return read_topic(world, asked, topic, &[]);
        }
        ("POST", ["notes"]) => (201, world.add_note(topic, user, &body, Role::Comment)),
        ("PUT", ["notes", id]) => (200, world.change_note(id, Some(&body))?),
        ("DELETE", ["notes", id]) => return world.change_note(id, None).map(|_| Answer::text(204, "")),
        ("POST", ["discussions", id, "notes"]) => {
            let role = first(id)?.role;
            (201, world.add_note(topic, user, &body, role))
        }
        ("PUT", ["discussions", id]) if sent["resolved"] == true => {
            let thread = first(id)?.id;
            world.resolved.push(thread);
            return Some(Answer::json(200, json!({ "id": id })));
        }
        _ => return None,
    };
    Some(Answer::json(status, shapes::note(world, &note)))
}

fn open(world: &mut World, user: &str, sent: &Value) -> Option<Answer> {
    let [branch, base, title] =
        ["source_branch", "target_branch", "title"].map(|field| sent[field].as_str().unwrap_or_default());
    if branch == base {
        return Some(refusal(422, "You can't use same project/branch for source and target"));
    }
    if world.has_open_pull(branch, base) {
        return Some(Answer::json(
            409,
            json!({ "message": ["Another open merge request already exists for this source branch"] }),
        ));
    }
    if !world.branches.contains_key(branch) || !world.branches.contains_key(base) {
        return Some(Answer::json(400, json!({ "message": { "source_branch": ["does not exist"] } })));
    }
    let body = without_quick_actions(world, &sent["description"]);
    world.add_pull(user, [branch, base, title, &body], is_draft(title));
    Some(Answer::json(201, shapes::request(world, world.items.last()?, None)))
}

fn is_draft(title: &str) -> bool {
    ["draft:", "[draft]", "(draft)"].iter().any(|prefix| title.to_lowercase().starts_with(prefix))
}
