//! Helpers that several trackers use.

use atta_config::mistake;
use atta_config::tracker::{Filter, Settings};
use atta_text::english;
use atta_wire::Problem;

use super::model::{Blocker, BlockerState, Note, Ticket};
use crate::{Environment, Error, Result};

/// The most results that a search returns.
pub const MOST_FOUND: usize = 10;

/// Compares two names without regard to letter case or outer spaces.
pub fn same(one: &str, other: &str) -> bool {
    one.trim().to_lowercase() == other.trim().to_lowercase()
}

/// Parses "12" or "#12".
pub fn number(text: &str) -> Option<u64> {
    let digits = text.trim().strip_prefix('#').unwrap_or(text.trim());
    digits.parse().ok().filter(|number| *number > 0 && !digits.starts_with('+'))
}

/// Parses a key such as "SHOP-12" in any letter case. It returns the part before the number, and the whole key.
pub fn issue_key(text: &str) -> Option<(String, String)> {
    let (project, digits) = text.trim().rsplit_once('-')?;
    let is_project = project.starts_with(|first: char| first.is_ascii_alphabetic())
        && project.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let (project, number) =
        (project.to_uppercase(), number(digits).filter(|_| is_project && !digits.starts_with('#'))?);
    Some((project.clone(), format!("{project}-{number}")))
}

/// Returns the key for "SHOP-12" or "12". "#12" is none, because people write it for a pull request.
pub fn key_in_project(project: &str, text: &str) -> Option<String> {
    let key = issue_key(text).or_else(|| issue_key(&format!("{project}-{}", text.trim())));
    key.filter(|(own, _)| own == project).map(|(_, key)| key)
}

/// Returns a blocker that a key names, given what the tracker has under that key.
pub fn blocker_by_key(project: &str, key: String, found: Option<Ticket>) -> Option<Blocker> {
    match (found, key_in_project(project, &key).is_some()) {
        (Some(ticket), true) => Some(Blocker::of(key, ticket)),
        (Some(ticket), false) => Some(Blocker::outside(key, BlockerState::of(ticket.stage.is_closed()))),
        (None, true) => Some(Blocker::outside(key, BlockerState::Unknown)),
        // A word such as "UTF-8" has the same form.
        (None, false) => None,
    }
}

pub fn numbered(id: &str) -> Result<u64> {
    number(id).ok_or_else(|| no_ticket(id))
}

pub fn no_ticket(id: &str) -> Error {
    Error::NotFound(english!("tracker.no_ticket", id = format!("{id:?}")))
}

pub fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
    Error::Refused(english!(
        "tracker.unknown_name",
        what,
        name = format!("{name:?}"),
        known = format!("{:?}", known.into_iter().collect::<Vec<_>>())
    ))
}

/// Returns false if the note no longer exists, and an error if atta did not write it.
pub fn removable(notes: &[Note], id: &str, me: &str) -> Result<bool> {
    match notes.iter().find(|note| note.id == id) {
        Some(note) if note.author != me => Err(Error::Refused(english!("tracker.foreign_note", id))),
        note => Ok(note.is_some()),
    }
}

/// Refuses an empty filter, because a forgotten filter must not hand a whole project to agents.
pub fn require_filter(filter: &Filter) -> Result<()> {
    let mut terms = filter.labels.iter().chain(&filter.assignee).chain(filter.fields.values()).peekable();
    if terms.peek().is_none() || terms.any(|term| term.trim().is_empty()) {
        return Err(Error::Refused(english!("tracker.empty_filter")));
    }
    Ok(())
}

pub fn missing_key(key: &str) -> Problem {
    mistake(english!("tracker.needs_key", key))
}

/// The configured `project`, for a tracker that requires one.
pub fn project(settings: &Settings) -> Result<&str, Problem> {
    Some(settings.project.as_str()).filter(|name| !name.is_empty()).ok_or_else(|| missing_key("project"))
}

/// The configured `project` in upper case, for a tracker whose tickets have keys such as "SHOP-12".
pub fn project_key(settings: &Settings) -> Result<String, Problem> {
    let project = project(settings)?;
    let key = issue_key(&format!("{}-1", project.trim())).map(|(key, _)| key);
    key.ok_or_else(|| mistake(english!("tracker.bad_project_key", project = format!("{project:?}"))))
}

/// The value of the variable that `token_env` names.
pub fn token(settings: &Settings, environment: Environment) -> Result<String, Problem> {
    (environment.secret)(settings.token_env().ok_or_else(|| missing_key("token_env"))?, "tracker")
}

/// Returns true for the name of a picture that atta has attached as evidence. No other image is ever shown.
pub fn is_picture_name(name: &str) -> bool {
    ["atta-before-", "atta-after-"].iter().any(|start| name.starts_with(start))
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte))
}
