mod graphql;
mod issues;
mod shapes;

use serde_json::{Value, json};

use self::shapes::{NO_DRAFTS, invalid};
use super::app::AppKey;
use super::replies::{page, refusal, wrapped_page};
use super::world::{Item, Role, World, now, permission};
use crate::{Answer, Asked, Ci, Topic};

pub fn route(world: &mut World, asked: &Asked, path: &[&str]) -> Option<Answer> {
    let token = asked.header("authorization").trim_start_matches("Bearer ");
    let is_app = world.app.as_ref().and_then(|app| app.verify(token)).is_some();
    let ok = |body| Some(Answer::json(200, body));
    match (asked.method.as_str(), path) {
        _ if asked.header("user-agent").is_empty() => return Some(Answer::text(403, "Send a User-Agent")),
        ("GET", ["signed", name]) => return issues::signed_image(world, asked, name),
        ("GET", ["api", "v3", "meta"]) => return ok(json!({ "installed_version": "3.19.0" })),
        ("GET", ["api", "v3", "repos", "team", "shop", "installation"]) if is_app => return ok(shapes::installation()),
        ("POST", ["api", "v3", "app", "installations", "7", "access_tokens"]) if is_app => {
            let (token, expires) = (format!("installation-token-{}", world.next_id()), now() + world.token_life);
            world.app_tokens.insert(token.clone(), expires);
            return Some(Answer::json(201, json!({ "token": token, "expires_at": expires.to_string() })));
        }
        (_, ["api", "v3" | "graphql", ..]) if !is_app => {}
        _ => return None,
    }
    let Some(user) = world.user_of(token) else { return Some(refusal(401, "Bad credentials")) };
    match &path[1..] {
        ["graphql"] => ok(graphql::answer(world, &user, &asked.json())),
        ["v3", "user"] if user == AppKey::LOGIN => Some(refusal(403, "Resource not accessible by integration")),
        ["v3", "user"] => ok(shapes::user(&user)),
        ["v3", "users", login] => ok(shapes::user(login)),
        ["v3", "repos", "team", "shop", rest @ ..] | ["v3", "repositories", "1", rest @ ..] => {
            issues::route(world, asked, &user, rest).or_else(|| match asked.method.as_str() {
                "GET" => read(world, asked, &user, rest),
                method => write(world, method, &asked.json(), &user, rest),
            })
        }
        ["v3", "search", "issues"] => ok(issues::search(world, &asked.parameter("q")?)),
        _ => None,
    }
}

fn numbered<'a>(world: &'a World, number: &str) -> Option<&'a Item> {
    world.items.iter().find(|item| item.topic.number().to_string() == number)
}

fn counted(world: &World, asked: &Asked, name: &str, items: Vec<Value>) -> Answer {
    let total = items.len();
    wrapped_page(world, asked, items, |page| json!({ "total_count": total, name: page }))
}

fn read(world: &mut World, asked: &Asked, user: &str, path: &[&str]) -> Option<Answer> {
    let ok = |body| Answer::json(200, body);
    Some(match path {
        [] => {
            let (mut repo, level) = (shapes::repository(), permission(user));
            let push = level.is_some_and(|level| level != "read");
            repo["permissions"] = json!({ "admin": level == Some("admin"), "push": push, "pull": level.is_some() });
            ok(repo)
        }
        ["collaborators", _, "permission"] if permission(user) == Some("read") => refusal(403, "Must have push access"),
        ["collaborators", login, "permission"] => {
            let (level, mut user) = (permission(login)?, shapes::user(login));
            user["role_name"] = json!(level);
            ok(json!({ "permission": level, "role_name": level, "user": user }))
        }
        ["pulls"] => {
            let (state, head) = (asked.parameter("state").unwrap_or("open".into()), asked.parameter("head"));
            // Without an owner, the filter is ignored.
            let head = head.filter(|head| head.contains(':'));
            let wanted = |pull: &&Item| {
                (state == "all" || pull.open == (state == "open"))
                    && head.as_ref().is_none_or(|head| *head == format!("team:{}", pull.branch))
            };
            page(world, asked, world.pulls().rev().filter(wanted).map(|pull| shapes::pull(world, pull)))
        }
        ["pulls", number] => {
            let topic = Topic::Pull(number.parse().ok()?);
            let mergeable = world.mergeable(topic);
            ok(shapes::full_pull(world, topic, mergeable)?)
        }
        ["pulls", number, "reviews"] => {
            page(world, asked, world.notes_on(numbered(world, number)?.topic).filter_map(shapes::review))
        }
        ["issues", number] => ok(shapes::issue(world, numbered(world, number)?)),
        ["issues", number, "comments"] => {
            let notes = world.notes_on(numbered(world, number)?.topic);
            page(world, asked, notes.filter(|note| note.role == Role::Comment).map(shapes::comment))
        }
        ["commits", commit, "check-runs"] => {
            let jobs = world.latest_checks(commit).into_iter().filter(|check| check.pipeline.is_some());
            counted(world, asked, "check_runs", jobs.map(shapes::check_run).collect())
        }
        ["commits", commit, "status"] => {
            let all: Vec<_> =
                world.latest_checks(commit).into_iter().filter(|check| check.pipeline.is_none()).collect();
            let statuses = all.iter().copied().map(shapes::status).collect();
            wrapped_page(world, asked, statuses, |page| shapes::combined_status(commit, &all, page))
        }
        ["actions", "runs"] => {
            let commit = asked.parameter("head_sha")?;
            let runs = world.pipelines.iter().rev().filter(|run| run.commit == commit);
            counted(world, asked, "workflow_runs", runs.map(|run| shapes::workflow_run(world, run)).collect())
        }
        ["actions", "runs", id, "jobs"] => {
            counted(world, asked, "jobs", world.jobs(world.pipeline(id)?).into_iter().map(shapes::job).collect())
        }
        ["actions", "jobs", id, "logs"] => {
            Answer::text(302, "").with("location", format!("{}/{}", world.storage_url, world.job(id)?.id))
        }
        ["rules", "branches", ..] => {
            let rule = |kind| json!({ "type": kind, "ruleset_source_type": "Repository", "ruleset_id": 42 });
            page(world, asked, world.signature_rule.iter().flat_map(|_| ["deletion", "required_signatures"].map(rule)))
        }
        ["rulesets", "42"] => {
            ok(json!({ "id": 42, "current_user_can_bypass": if world.signature_rule? { "always" } else { "never" } }))
        }
        ["git", "ref", name @ ..] if name.first() != Some(&"heads") => {
            let commit = world.git(&["rev-parse", "--verify", &format!("refs/{}", name.join("/"))]).ok()?;
            ok(json!({ "object": { "type": "commit", "sha": commit } }))
        }
        ["git", "ref", "heads", branch @ ..] => {
            ok(json!({ "object": { "type": "commit", "sha": world.branches.get(&branch.join("/"))? } }))
        }
        _ => return None,
    })
}

fn write(world: &mut World, method: &str, sent: &Value, user: &str, path: &[&str]) -> Option<Answer> {
    let [head, base, title, body] =
        ["head", "base", "title", "body"].map(|field| sent[field].as_str().unwrap_or_default());
    Some(match (method, path) {
        _ if body.chars().count() > 65_536 => invalid("Body is too long (maximum is 65536 characters)"),
        (_, ["pulls" | "actions", ..]) if permission(user) == Some("read") => refusal(403, "Resource not accessible"),
        ("POST", ["git", kind]) => super::pictures::git_object(world, kind, sent)?,
        ("POST", ["pulls"]) if sent["draft"] == true && !world.drafts => invalid(NO_DRAFTS),
        ("POST", ["pulls"]) if world.has_open_pull(head, base) => {
            invalid(&format!("A pull request already exists for team:{head}."))
        }
        ("POST", ["pulls"]) => match world.git(&["rev-list", "-1", &format!("refs/heads/{base}..refs/heads/{head}")]) {
            Err(_) => invalid("There is no such branch"),
            Ok(commits) if commits.is_empty() => invalid(&format!("No commits between {base} and {head}")),
            Ok(_) => {
                let topic = world.add_pull(user, [head, base, title, body], sent["draft"] == true);
                Answer::json(201, shapes::full_pull(world, topic, None)?)
            }
        },
        ("PATCH", ["pulls", number]) => {
            let topic = world.item(Topic::Pull(number.parse().ok()?))?.topic;
            let pull = world.touch(topic);
            (pull.title, pull.body) = (title.into(), body.into());
            Answer::json(200, shapes::full_pull(world, topic, None)?)
        }
        ("POST", ["issues", number, "comments"]) => {
            let topic = numbered(world, number)?.topic;
            Answer::json(201, shapes::comment(&world.add_note(topic, user, body, Role::Comment)))
        }
        ("PATCH", ["issues", "comments", id]) => {
            Answer::json(200, shapes::comment(&world.change_note(id, Some(body))?))
        }
        ("DELETE", ["issues", "comments", id]) => world.change_note(id, None).map(|_| Answer::text(204, ""))?,
        ("POST", ["actions", "runs", id, "rerun-failed-jobs"]) => match world.pipeline(id)? {
            run if world.state_of(run) == Ci::Pending => refusal(403, "This workflow is already running"),
            run => {
                let failed = Vec::from_iter(world.jobs(run).into_iter().filter(|job| job.state != Ci::Passed).cloned());
                failed.iter().for_each(|job| _ = world.start_again(job));
                Answer::json(201, json!({}))
            }
        },
        _ => return None,
    })
}
