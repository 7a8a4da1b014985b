//! Asks a role for the code of a hot endpoint or query that no frame has shown, and checks its answer.

use atta_text::{english, headline};
use atta_wire::{LocatedCode, Task};
use jiff::Timestamp;
use serde::Deserialize;

use crate::location::{ENDPOINT, SQL, words_of};
use crate::reading::Reading;
use crate::{Alias, Field, Hotspot, LearntFrom, Mapping};

pub const FLOW: &str = "locate";
const ROLE: &str = "locator";
/// All answers of a repository are stored as one value, so a longer query is not asked about.
const LONGEST_LOCATION: usize = 1200;
pub const MOST_ANSWERS: usize = 400;
/// If the role has found nothing, it is asked again after this time.
const RETRY_MICROS: i64 = 14 * 86_400_000_000;

#[derive(Debug, Deserialize)]
pub struct Answer {
    pub file: String,
    pub line: u64,
    function: Option<String>,
}

impl Field {
    /// Returns the endpoints and queries without code that reach half the threshold. Together with their file's own
    /// signals, they may reach all of it.
    pub fn unlocated(&mut self, now: Timestamp, limit: usize) -> Vec<Hotspot> {
        self.settle(now);
        let read = |place: usize| {
            let (scope, location) = self.locations.name(place);
            let is_wanted = matches!(scope.as_str(), ENDPOINT | SQL) && location.len() <= LONGEST_LOCATION;
            let is_unknown = self.locations.places[place].mapping != Mapping::Mapped;
            let reading = (is_wanted && is_unknown).then(|| self.read(place, now, None)).flatten();
            reading.filter(|reading| reading.effective_score() >= self.settings.threshold / 2.0)
        };
        self.hottest(limit, true, read).iter().map(Reading::hotspot).collect()
    }
}

pub fn task(place: &Hotspot) -> Task {
    let title = headline(&english!("field.locate_title", location = place.location), 200);
    let body = english!("field.locate_task", title, scope = place.scope, location = place.location) + "\n";
    Task { title, body, origin: Some(atta_wire::task::Origin::Observer(ROLE.to_owned())), ..Task::default() }
}

impl Answer {
    pub fn read(output: &serde_json::Value) -> Option<Self> {
        let answer = Self::deserialize(output).ok().filter(|answer| !answer.file.contains(char::is_control))?;
        Some(Self { file: answer.file.trim().trim_start_matches("./").to_owned(), ..answer })
    }

    /// Returns the entry with this answer, if the file has code at that line and has a word of the route or the query.
    pub fn check(self, asked: &LocatedCode, blob: String, text: &str) -> Option<LocatedCode> {
        text.lines().nth(usize::try_from(self.line).ok()?.checked_sub(1)?).filter(|line| !line.trim().is_empty())?;
        // A model's name or a convention may spell the route's or the table's word in another way.
        let letters = |text: &str| text.to_lowercase().replace(['_', '-'], "");
        let (whole, words) = (letters(&format!("{}\n{text}", self.file)), words_of(&asked.scope, &asked.location));
        let is_there =
            |word: &String| whole.contains(letters(word).trim_end_matches("ies").trim_end_matches(['e', 's']));
        let is_name =
            |name: &String| name.len() <= 200 && !name.contains(char::is_control) && text.contains(name.as_str());
        let function = self.function.filter(is_name).unwrap_or_default();
        let entry = LocatedCode { file: self.file, line: self.line, function, blob, ..asked.clone() };
        (words.is_empty() || words.iter().any(is_there)).then_some(entry)
    }
}

/// Returns the alias that an entry gives while its file has the content `blob`.
pub fn alias(entry: &LocatedCode, blob: Option<&String>) -> Option<Alias> {
    (blob == Some(&entry.blob)).then(|| Alias {
        file: entry.file.clone(),
        function: Some(entry.function.clone()).filter(|name| !name.is_empty()),
        line: Some(entry.line),
        learnt_from: Some(LearntFrom::Role),
    })
}

/// Returns true if the role is to be asked again. `holds` says whether the entry still gives an alias.
pub fn is_outdated(entry: &LocatedCode, holds: bool, now: i64) -> bool {
    entry.answered_at != 0 && !holds && (!entry.file.is_empty() || now - entry.answered_at > RETRY_MICROS)
}
