//! Recognises a query by the fields that it names.

use serde_json::{Value, json};

use crate::mock_forge::world::{Note, Role, World};
use crate::{Topic, Verdict};

pub fn answer(world: &mut World, user: &str, request: &Value) -> Value {
    let error = |kind, message| json!({ "data": null, "errors": [{ "type": kind, "message": message }] });
    let query = request["query"].as_str().unwrap_or_default();
    if query.contains("convertPullRequestToDraft") && !world.drafts {
        return error("UNPROCESSABLE", super::shapes::NO_DRAFTS);
    }
    let data = data(world, user, query, &request["variables"]);
    data.map_or_else(|| error("NOT_FOUND", "Could not resolve to a node"), |data| json!({ "data": data }))
}

fn data(world: &mut World, user: &str, query: &str, variables: &Value) -> Option<Value> {
    let node = |prefix| variables["id"].as_str()?.strip_prefix(prefix)?.parse::<u64>().ok();
    for (mutation, draft) in [("markPullRequestReadyForReview", false), ("convertPullRequestToDraft", true)] {
        if query.contains(mutation) {
            let pull = world.item(Topic::Pull(node("PR_")?))?.topic;
            world.touch(pull).draft = draft;
            return Some(json!({ mutation: { "pullRequest": { "id": variables["id"] } } }));
        }
    }
    if query.contains("viewer") {
        return Some(json!({ "viewer": { "login": user } }));
    }
    if query.contains("reviewThreads") {
        let pull = world.item(Topic::Pull(variables["number"].as_u64()?))?.topic;
        let threads = world.threads(pull).iter().filter_map(|notes| thread(world, notes, &Value::Null)).collect();
        return Some(json!({
            "repository": { "pullRequest": { "reviewThreads": connection(world, threads, &variables["after"]) } },
        }));
    }
    let first = world.notes.iter().find(|note| Some(note.id) == node("PRRT_"))?.clone();
    if query.contains("resolveReviewThread") {
        world.resolved.push(first.id);
        Some(json!({ "resolveReviewThread": { "thread": { "id": variables["id"] } } }))
    } else if query.contains("addPullRequestReviewThreadReply") {
        // GitHub gives each reply a review of its own.
        let Role::Line { thread, file, line, .. } = first.role else { return None };
        let commit = world.item(first.on)?.head.clone();
        let review = world.add_note(first.on, user, "", Role::Review { verdict: Verdict::Comment, commit }).id;
        let reply =
            world.add_note(first.on, user, variables["body"].as_str()?, Role::Line { thread, review, file, line });
        Some(json!({ "addPullRequestReviewThreadReply": { "comment": { "id": format!("PRRC_{}", reply.id) } } }))
    } else {
        let notes = world.threads(first.on).into_iter().find(|notes| notes[0].id == first.id)?;
        Some(json!({ "node": thread(world, &notes, &variables["after"])? }))
    }
}

fn thread(world: &World, notes: &[&Note], after: &Value) -> Option<Value> {
    let Role::Line { thread, file, line, .. } = &notes[0].role else { return None };
    Some(json!({
        "id": format!("PRRT_{thread}"), "isResolved": world.resolved.contains(thread), "path": file, "line": line,
        "originalLine": line,
        "comments": connection(world, notes.iter().filter_map(|note| comment(note)).collect(), after),
    }))
}

fn comment(note: &Note) -> Option<Value> {
    let Role::Line { review, .. } = note.role else { return None };
    let (kind, login) =
        note.author.strip_suffix("[bot]").map_or(("User", note.author.as_str()), |login| ("Bot", login));
    Some(json!({
        "fullDatabaseId": note.id.to_string(), "state": "SUBMITTED", "body": note.body, "lastEditedAt": null,
        "createdAt": note.created.to_string(), "author": { "__typename": kind, "login": login },
        "pullRequestReview": { "fullDatabaseId": review.to_string() },
    }))
}

fn connection(world: &World, nodes: Vec<Value>, after: &Value) -> Value {
    let start = after.as_str().and_then(|after| after.parse().ok()).unwrap_or(0).min(nodes.len());
    let end = nodes.len().min(start + world.page_size.unwrap_or(50));
    json!({
        "nodes": nodes[start..end], "pageInfo": { "hasNextPage": end < nodes.len(), "endCursor": end.to_string() },
    })
}
