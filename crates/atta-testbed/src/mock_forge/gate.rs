//! What all routes share: git, faults, rate limits and ETags.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Mutex;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::SignedDuration;
use serde_json::json;

use super::replies::refusal;
use super::world::{Dialect, World, now, permission};
use super::{github, gitlab};
use crate::{Answer, Asked, Fault, REPO};

pub fn answer(world: &Mutex<World>, asked: Asked) -> Answer {
    if let Some(path) = asked.path.strip_prefix(&format!("/{REPO}.git")) {
        return git(world, path, &asked);
    }
    let world = &mut *world.lock().unwrap();
    world.counts.all += 1;
    if asked.path.ends_with("/discussions") {
        world.notes.append(&mut world.late_notes);
    }
    let answer = match world.faults.pop_front() {
        None => metered(world, &asked),
        Some(Fault::LostReply) => {
            metered(world, &asked);
            Answer::text(504, "<html>Gateway time-out</html>")
        }
        Some(Fault::Outage) => Answer::text(502, "<html>Bad gateway</html>"),
        Some(Fault::LoginPage) => Answer::text(200, "<html>Sign in</html>"),
        Some(Fault::TooMany { seconds }) => Answer::text(429, "Retry later").with("retry-after", seconds),
        Some(Fault::SecondaryLimit) => refusal(403, "You have exceeded a secondary rate limit."),
        Some(Fault::TryAgain) if world.dialect == Dialect::Gitlab => refusal(409, "409 Conflict: Resource lock"),
        Some(Fault::TryAgain) if asked.path == "/api/graphql" => Answer::json(
            200,
            json!({ "errors": [{ "type": "UNPROCESSABLE", "message": "was submitted too quickly" }] }),
        ),
        Some(Fault::TryAgain) => {
            let error =
                json!({ "resource": "IssueComment", "code": "unprocessable", "message": "was submitted too quickly" });
            Answer::json(422, json!({ "message": "Validation Failed", "errors": [error] }))
        }
    };
    world.exchanges.push((asked, answer.clone()));
    answer
}

fn git(world: &Mutex<World>, path: &str, asked: &Asked) -> Answer {
    let basic = BASE64_STANDARD.decode(asked.header("authorization").trim_start_matches("Basic ")).unwrap_or_default();
    let password = String::from_utf8_lossy(&basic).split_once(':').map(|(_, password)| password.to_owned());
    let Some(user) = password.and_then(|password| world.lock().unwrap().user_of(&password)) else {
        return Answer::text(401, "").with("www-authenticate", "Basic realm=\"git\"");
    };
    let pushes = path.ends_with("git-receive-pack") || asked.query.ends_with("git-receive-pack");
    if pushes && permission(&user) == Some("read") {
        return Answer::text(403, "Write access to repository not granted.");
    }
    let bare = world.lock().unwrap().bare.path().to_owned();
    let answer = crate::git::serve(&bare, path, &user, asked);
    if pushes && asked.method == "POST" {
        world.lock().unwrap().read_branches();
    }
    answer
}

fn metered(world: &mut World, asked: &Asked) -> Answer {
    if world.reset <= now() {
        (world.allowance, world.reset) = (5000, now() + SignedDuration::from_hours(1));
    }
    let resource =
        ["graphql", "search"].into_iter().find(|name| asked.path.split('/').take(4).any(|part| part == *name));
    if let Some(resource) = resource.filter(|name| world.used_up.contains(name)) {
        let answer = refusal(403, "API rate limit exceeded").with("x-ratelimit-resource", resource);
        return answer.with("x-ratelimit-remaining", 0).with("x-ratelimit-reset", world.reset.as_second());
    }
    let answer = match (world.dialect, world.allowance) {
        (Dialect::Github, 0) if asked.path == "/api/graphql" => {
            Answer::json(200, json!({ "errors": [{ "type": "RATE_LIMITED", "message": "API rate limit exceeded" }] }))
        }
        (Dialect::Github, 0) => refusal(403, "API rate limit exceeded"),
        (Dialect::Gitlab, 0) => Answer::text(429, "Retry later"),
        (Dialect::Gitlab, _) if world.read_only && asked.method != "GET" => {
            Answer::json(403, json!({ "error": "insufficient_scope", "scope": "api" }))
        }
        _ if world.read_only && asked.method != "GET" => {
            refusal(403, "Resource not accessible by personal access token")
        }
        _ if world.forbidden.iter().any(|part| asked.path.contains(part)) => {
            refusal(403, "Resource not accessible by personal access token")
        }
        (Dialect::Github, _) => conditional(world, asked, github::route),
        (Dialect::Gitlab, _) => conditional(world, asked, gitlab::route),
    };
    if world.allowance > 0 && (answer.status != 304 || world.dialect == Dialect::Gitlab) {
        world.allowance -= 1;
        world.counts.charged += 1;
    }
    let prefix = if world.dialect == Dialect::Github { "x-ratelimit" } else { "ratelimit" };
    let figures = [("limit", 5000), ("remaining", world.allowance), ("reset", world.reset.as_second() as u64)];
    figures.iter().fold(answer, |answer, (name, figure)| answer.with(&format!("{prefix}-{name}"), figure))
}

fn conditional(world: &mut World, asked: &Asked, route: fn(&mut World, &Asked, &[&str]) -> Option<Answer>) -> Answer {
    let decode = |part| percent_encoding::percent_decode_str(part).decode_utf8_lossy();
    let parts: Vec<_> = asked.path.split('/').skip(1).map(decode).collect();
    let answer = route(world, asked, &parts.iter().map(AsRef::as_ref).collect::<Vec<_>>());
    let answer = answer.unwrap_or_else(|| refusal(404, "Not Found"));
    if asked.method != "GET" || answer.status != 200 {
        return answer;
    }
    // As on the real forges, the ETag covers only the body, unless a client could not know that a page is full.
    let mut hasher = DefaultHasher::new();
    (&answer.body, world.page_size.map(|_| &answer.headers)).hash(&mut hasher);
    let etag = format!("W/\"{:x}\"", hasher.finish());
    if asked.header("if-none-match") == etag { Answer::text(304, "") } else { answer }.with("etag", etag)
}

/// Job logs are on another host. Like the real one, it refuses a request that has a token.
pub fn storage(world: &Mutex<World>, asked: Asked) -> Answer {
    match world.lock().unwrap().job(&asked.path[1..]) {
        _ if asked.headers.contains_key("authorization") => Answer::text(401, "a token was sent to another host"),
        Some(job) => Answer::text(200, job.log),
        None => Answer::text(404, ""),
    }
}
