//! Writes a digest as plain text, for a terminal or for chat.

use atta_field::{Conflict, Movement};
use atta_text::{Language, dollars, headline, message, some_of};

use super::{Digest, Matter, Merged, Seen, Silence};

/// In a short list, a chat's limit leaves this much room for each text.
const SHORT_CHARS: usize = 70;
const CHARS: usize = 400;

impl Digest {
    /// Conflicts and observers may need a person, so more of them are listed than of other things.
    pub fn most_conflicts(most: usize) -> usize {
        most.saturating_mul(3)
    }

    pub fn title(&self, language: Language) -> String {
        let [since, until] = [self.since, self.until].map(|time| time.strftime("%F %R").to_string());
        message!(language, "digest.title", since, until)
    }

    /// Lists at most `most` things in each section, and counts the others.
    pub fn text(&self, language: Language, most: usize) -> String {
        let chars = if most == usize::MAX { CHARS } else { SHORT_CHARS };
        let short = |text: &str| headline(&Vec::from_iter(text.split_whitespace()).join(" "), chars);
        let cut = |mut lines: Vec<String>, most: usize| {
            let count = lines.len().saturating_sub(most);
            lines.truncate(most);
            lines.extend((count > 0).then(|| message!(language, "digest.more", count)));
            lines
        };
        let seen = |one: &Seen| {
            message!(
                language,
                "digest.seen",
                name = short(&one.name),
                signals = one.signals,
                locations = one.locations,
                is_disabled = one.silent == Some(Silence::Disabled),
                has_not_passed = one.silent == Some(Silence::NoPass),
                found_nothing = one.silent == Some(Silence::NothingFound),
                error = one.error.as_deref().map(short),
            )
        };
        let moved = |list: &[Movement]| {
            cut(
                list.iter()
                    .map(|one| format!("{}: {:.1} → {:.1}", short(&one.location), one.before, one.score))
                    .collect(),
                most,
            )
        };
        let conflict = |one: &Conflict| {
            message!(
                language,
                "digest.conflict",
                location = short(&one.hotspot.location),
                positive = format!("{:.1}", one.hotspot.positive_strength),
                reported_by = short(&some_of(&one.reported_by)),
                negative = format!("{:.1}", one.hotspot.negative_mass),
                refused_by = short(&some_of(&one.refused_by)),
            )
        };
        let matters = |list: &[Matter]| {
            let line = |one: &Matter| match (&one.title, &one.issue) {
                (Some(title), Some(url)) => format!("{} {url}", short(title)),
                (None, Some(url)) => format!("{} {url}", short(&one.locations.join(", "))),
                (_, None) => format!("{}: {}", short(&one.locations.join(", ")), short(&one.reason)),
            };
            cut(list.iter().map(line).collect(), most)
        };
        let merged = |one: &Merged| format!("{} {}", short(&one.title), one.pr_url);
        message!(
            language,
            "digest.text",
            observers = cut(self.observers.iter().map(seen).collect(), Self::most_conflicts(most)),
            rose = moved(&self.rose),
            cooled = moved(&self.cooled),
            conflicts = cut(self.conflicts.iter().map(conflict).collect(), Self::most_conflicts(most)),
            fine = matters(&self.judged_fine),
            filed = matters(&self.filed),
            joined = matters(&self.joined),
            merged = cut(self.merged.iter().map(merged).collect(), most),
            usd = dollars(self.cost.usd),
            runs = self.cost.runs,
            unknown_runs = self.cost.unknown_runs,
        )
        .trim_end()
        .to_owned()
    }
}
