//! Reads one event, in the form that an SDK sends or in the form that the API returns.

use atta_field::meta;
use atta_text::english;
use serde_json::Value;

use super::fields::{WORKER, category, message, of_issue, time};
use super::stack::{self, Frame};
use crate::cut;
use crate::json::Lenient;
use crate::signals::finding::{Event, Finding, LIBRARY_FRAMES, endpoint, fingerprint};
use crate::signals::privacy;

const FRAMES_SHOWN: usize = 8;
const FRAMES_REPORTED: usize = 50;
const CAUSES_SHOWN: usize = 3;

pub fn read(event: &Value) -> Result<Option<Finding>, String> {
    if !event.is_object() {
        return Err(english!("signal.event_not_object"));
    }
    let is_error = !matches!(event["type"].text(), "transaction" | "feedback" | "replay_event" | "generic");
    let Some(category) = category(tag(event, "level")).filter(|_| is_error) else { return Ok(None) };
    let stated = ["timestamp", "dateCreated", "datetime"].into_iter().find(|key| !event[key].is_null());
    let at = stated.map(|key| time(&event[key]).ok_or_else(|| english!("signal.event_bad_time", key)));
    let finding = describe(event, category).in_environment(environment(event)).at(at.transpose()?);
    Ok(Some(Finding { event: Some(occurrence(event)), ..finding }))
}

pub fn occurrence(event: &Value) -> Event {
    let user = ["id", "email", "username", "ip_address"].into_iter().find_map(|key| event["user"][key].some());
    let id = event["event_id"].some().or_else(|| event["eventID"].some()).unwrap_or_else(|| event.to_string());
    Event { id, user }
}

pub fn environment(event: &Value) -> &str {
    tag(event, "environment")
}

/// A webhook has the project's name only in the event's address.
fn project(event: &Value) -> Option<String> {
    let in_url = event["url"].text().split_once("/api/0/projects/").and_then(|(_, rest)| rest.split('/').nth(1));
    in_url.map(str::to_owned).or_else(|| event["project"].some()).or_else(|| event["projectID"].some())
}

/// The caller adds the environment.
pub fn describe(event: &Value, category: &'static str) -> Finding {
    let exceptions = values(part(event, "exception"));
    let frames = frames(event, exceptions);
    let ranked = stack::best_first(&frames);
    let title = exceptions.last().map(headline).filter(|title| !title.is_empty());
    let title = title.unwrap_or_else(|| logged(event, ["formatted", "message"]).to_owned());
    let fingerprint = issue_id(event).map_or_else(|| grouped(event, exceptions, &ranked), |id| of_issue(&id));
    let (route, sql) = (route(event), query(event, exceptions));

    let mut detail = vec![short(&title)];
    detail.extend(
        exceptions
            .iter()
            .rev()
            .skip(1)
            .take(CAUSES_SHOWN)
            .map(|cause| english!("signal.caused_by", cause = short(&headline(cause)))),
    );
    let best = ranked.first().copied();
    // The application's frame is always shown, although it may be far from the failure in a library.
    let shown = frames
        .iter()
        .enumerate()
        .filter(|(index, frame)| *index < FRAMES_SHOWN || best.is_some_and(|best| std::ptr::eq(best, *frame)));
    detail.extend(shown.map(|(_, frame)| frame.describe()));

    let (scope, location) = match (best, &route) {
        (Some(best), _) => best.place(),
        (None, Some(route)) => ("endpoint", route.clone()),
        (None, None) => ("fingerprint", fingerprint.clone()),
    };
    let finding = Finding::new(WORKER, category, fingerprint, scope, &location)
        .with(meta::TITLE, title.lines().next().unwrap_or(&english!("signal.event_without_message")))
        .with(meta::DETAIL, &detail.join("\n"))
        .with(meta::URL, event["web_url"].text())
        .with(meta::SERVICE, tag(event, "service"))
        .with(meta::PROJECT, &project(event).unwrap_or_default())
        .with(meta::RELEASE, event["release"]["version"].as_str().unwrap_or_else(|| tag(event, "release")))
        .with(meta::HOST, tag(event, "server_name"))
        .set(meta::GROWS, true);
    let Some(best) = best else { return finding };
    let finding = match stack::of_libraries(&frames) {
        frames if frames.is_empty() => finding,
        frames => finding.set(LIBRARY_FRAMES, serde_json::json!(frames)),
    };
    finding
        .line(best.line)
        .set(meta::STACK, stack::for_the_field(&frames))
        .with(meta::ENDPOINT, &route.unwrap_or_default())
        .with(meta::SQL, sql.unwrap_or_default())
}

pub fn stack_of(event: &Value) -> Vec<atta_field::Frame> {
    serde_json::from_value(stack::for_the_field(&frames(event, values(part(event, "exception"))))).unwrap_or_default()
}

pub fn as_report(event: &Value) -> String {
    let exceptions = values(part(event, "exception"));
    let mut errors: Vec<String> = exceptions.iter().rev().map(|one| short(&headline(one))).collect();
    errors.extend(errors.is_empty().then(|| short(logged(event, ["formatted", "message"]))));
    let tags = ["environment", "release", "os", "browser", "device", "runtime"]
        .map(|name| (name, tag(event, name).to_owned()));
    let facts =
        tags.into_iter().chain(route(event).map(|route| ("endpoint", route))).filter(|(_, value)| !value.is_empty());
    let facts: String = facts.map(|(name, value)| format!("- {name}: {}\n", short(&value))).collect();
    let stack: String = frames(event, exceptions)
        .iter()
        .take(FRAMES_REPORTED)
        .map(|frame| format!("- {}\n", frame.describe()))
        .collect();
    english!("signal.event_report", errors = errors.join("\n\nCaused by: "), facts, stack)
}

/// Masks the text before it shortens it, because half an address would not be recognised.
fn short(text: &str) -> String {
    cut(&privacy::mask(text), 300).to_owned()
}

fn part<'a>(event: &'a Value, name: &str) -> &'a Value {
    let entry = event["entries"].items().iter().find(|entry| entry["type"] == name);
    entry.map_or(&event[name], |entry| &entry["data"])
}

fn values(part: &Value) -> &[Value] {
    part.get("values").unwrap_or(part).items()
}

pub fn tag<'a>(event: &'a Value, name: &str) -> &'a str {
    let tags = &event["tags"];
    let listed = tags.items().iter().find_map(|tag| match tag {
        Value::Array(_) if tag[0] == name => tag[1].as_str(),
        _ if tag["key"] == name => tag["value"].as_str(),
        _ => None,
    });
    event[name].as_str().or(tags[name].as_str()).or(listed).unwrap_or_default()
}

fn frames(event: &Value, exceptions: &[Value]) -> Vec<Frame> {
    let threads = values(part(event, "threads"));
    let flagged = |flag: &str| threads.iter().find(|thread| thread[flag] == true);
    let thread = flagged("crashed").or_else(|| flagged("current")).or(threads.first());
    let mut frames = stack::frames(exceptions);
    if frames.is_empty() {
        frames = part(event, "stacktrace")["frames"].items().iter().rev().filter_map(Frame::new).collect();
    }
    if frames.is_empty() { stack::frames(thread.map_or(&[], std::slice::from_ref)) } else { frames }
}

fn headline(exception: &Value) -> String {
    let parts = [cut(exception["type"].text(), 200), message(exception["value"].text())];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
}

fn logged<'a>(event: &'a Value, keys: [&str; 2]) -> &'a str {
    let entries = [&event["logentry"], part(event, "message")];
    let texts = entries.into_iter().flat_map(|entry| [&entry[keys[0]], &entry[keys[1]], entry]);
    message(texts.chain([&event["title"]]).map(Lenient::text).find(|text| !text.is_empty()).unwrap_or_default())
}

fn issue_id(event: &Value) -> Option<String> {
    let in_url = || Some(event["issue_url"].as_str()?.trim_end_matches('/').rsplit_once("/issues/")?.1.to_owned());
    event["groupID"].some().or_else(|| event["issue_id"].some()).or_else(in_url)
}

/// Makes a fingerprint for an event that Sentry has not yet put into an issue.
fn grouped(event: &Value, exceptions: &[Value], ranked: &[&Frame]) -> String {
    let mut parts: Vec<_> = event["fingerprint"].items().iter().filter_map(Lenient::some).collect();
    let stated = parts.len();
    parts.retain(|part| part.replace(' ', "") != "{{default}}");
    if parts.is_empty() || parts.len() < stated {
        let raised = exceptions.last();
        parts.extend(raised.and_then(|raised| raised["type"].some()));
        // Unless the application's frame is known, two callers of one library function would be one error.
        let telling = if ranked.first().is_some_and(|best| best.is_vouched_for()) { &ranked[..1] } else { ranked };
        let names = Vec::from_iter(telling.iter().map(|frame| frame.name())).join("\n");
        parts.push(Some(names).filter(|names| !names.is_empty()).unwrap_or_else(|| {
            let text = raised
                .map_or_else(|| logged(event, ["message", "formatted"]), |raised| message(raised["value"].text()));
            let constant = |word: &&str| !word.contains(|c: char| c.is_ascii_digit());
            privacy::mask(text).split_whitespace().filter(constant).collect::<Vec<_>>().join(" ")
        }));
    }
    // Two services can have the same file and function.
    parts.extend(project(event).or_else(|| Some(tag(event, "service").to_owned()).filter(|name| !name.is_empty())));
    fingerprint("sentry", &parts.iter().map(String::as_str).collect::<Vec<_>>())
}

pub fn route(event: &Value) -> Option<String> {
    let request = part(event, "request");
    let (method, transaction) = (request["method"].text(), tag(event, "transaction"));
    // The transaction is the route's pattern. A path without a method is only the page that a browser showed.
    let route = endpoint(method, transaction).or_else(|| endpoint(method, request["url"].text()));
    route.filter(|route| !route.starts_with('/'))
}

/// Returns the SQL statement that failed. The last query counts only if the error came from the database.
fn query<'a>(event: &'a Value, exceptions: &'a [Value]) -> Option<&'a str> {
    let quoted = exceptions.iter().rev().find_map(|exception| {
        let (_, rest) = exception["value"].text().split_once("[SQL: ")?;
        Some(rest.split_once("]\n").map_or(rest.trim_end_matches(']'), |(sql, _)| sql))
    });
    let of_database = exceptions.iter().any(|exception| {
        let name = format!("{}.{}", exception["module"].text(), exception["type"].text()).to_lowercase();
        ["sql", "psycopg", ".db.", "database", "pg::", "activerecord::statement", "queryexception"]
            .iter()
            .any(|mark| name.contains(mark))
    });
    let is_query = |crumb: &&Value| matches!(crumb["category"].text().split('.').next(), Some("query" | "sql" | "db"));
    let last = values(part(event, "breadcrumbs")).iter().rfind(is_query).filter(|_| of_database);
    quoted.or_else(|| last.and_then(|crumb| crumb["data"]["sql"].as_str().or(crumb["message"].as_str())))
}
