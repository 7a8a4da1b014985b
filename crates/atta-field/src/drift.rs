//! Makes a candidate of a folder that keeps drawing trouble, although none of those files is a candidate itself.

use std::collections::BTreeSet;

use atta_text::{Language, message};
use jiff::Timestamp;
use serde_json::json;

use crate::folders::{MOST_OF_ALL, sum};
use crate::history::is_ranked;
use crate::judge::{Purpose, judge};
use crate::location::FOLDER;
use crate::reading::Reading;
use crate::{Candidate, DAY, Deposit, Field, Finding, Folder, Hotspot, PACE_DAYS, meta};

/// The fingerprint and the source of a folder's one finding. Refusing or fixing it leaves the files' findings alone.
pub const DRIFT: &str = "drift";
const LEAST_FILES: usize = 4;
/// Its signals must have come on so many days, of which the first and the last are at least a week apart.
const LEAST_DAYS: usize = 3;
/// Each of its files must draw this many times as much as a file of the rest.
const DENSER: f64 = 2.0;
const MOST_CANDIDATES: usize = 3;

impl Field {
    /// Returns the hottest first.
    pub fn drifting_folders(&mut self, now: Timestamp) -> Vec<Candidate> {
        self.settle(now);
        let mut files = self.files(now, None);
        files.retain(|file| {
            let score = file.effective_score();
            score > 0.0 && score < self.settings.threshold && is_ranked(&self.locations.name(file.place).1)
        });
        if files.len() < LEAST_FILES {
            return Vec::new();
        }
        let heat = |files: &[&Reading]| files.iter().map(|file| file.effective_score()).sum::<f64>();
        let (sizes, all, mut folders) = (self.sizes(), heat(&Vec::from_iter(&files)), self.by_folder(&files));
        folders.retain(|name, files| {
            let (own, size) = (heat(files), sizes.get(name).copied().unwrap_or(0) as f64);
            let whole = sizes[""] as f64;
            own >= self.settings.threshold
                && size <= MOST_OF_ALL * whole
                && own * (whole - size) >= DENSER * (all - own) * size
                && self.lasting(files, i64::MIN).is_some()
        });
        let is_innermost = |name: &str| {
            let start = format!("{name}/");
            !folders.range(start.as_str()..).next().is_some_and(|(next, _)| next.starts_with(&start))
        };
        let candidate = |(name, files): (&&str, &Vec<&Reading>)| {
            let newest = self.lasting(files, self.unrefused_since(name, now).filter(|_| is_innermost(name))?)?;
            let (strength, newest) = (heat(files), Timestamp::from_microsecond(newest).ok()?);
            let finding =
                Finding { fingerprint: DRIFT.to_owned(), worker: DRIFT.to_owned(), strength, minor: false, newest };
            let hotspot = Hotspot { score: strength, ..sum(name, files) };
            Some(Candidate { hotspot, findings: vec![finding], overrules: Vec::new() })
        };
        let mut candidates = Vec::from_iter(folders.iter().filter_map(candidate));
        candidates.sort_by(|a, b| b.hotspot.score.total_cmp(&a.hotspot.score));
        candidates.truncate(MOST_CANDIDATES);
        candidates
    }

    /// Returns the time of the folder's last fix, or `None` while the folder is refused.
    fn unrefused_since(&self, folder: &str, now: Timestamp) -> Option<i64> {
        let Some(place) = self.locations.find(&self.tree, FOLDER, folder) else { return Some(i64::MIN) };
        let (mut terms, now) = (self.terms(place, i64::MAX), now.as_microsecond());
        judge(&mut terms, now, &self.settings);
        let fixes = terms.iter().filter(|term| term.purpose == Purpose::Fix).map(|term| term.mark.at);
        let is_refused = terms.iter().any(|term| term.refuses_until(now, &self.settings).is_some());
        (!is_refused).then(|| fixes.max().unwrap_or(i64::MIN))
    }

    /// Returns the time of the newest signal, if enough files have drawn signals for long enough since `after`.
    fn lasting(&self, files: &[&Reading], after: i64) -> Option<i64> {
        let (mut times, mut troubled) = (BTreeSet::new(), 0);
        for file in files {
            let mut terms = self.terms(file.place, i64::MAX);
            judge(&mut terms, file.time, &self.settings);
            terms.retain(|term| term.role.is_live() && term.since > after);
            troubled += usize::from(!terms.is_empty());
            times.extend(terms.iter().map(|term| term.since));
        }
        let days = BTreeSet::from_iter(times.iter().map(|time| time / DAY as i64));
        let lasts = days.len() >= LEAST_DAYS && days.last()? - days.first()? >= 7;
        times.last().copied().filter(|_| lasts && troubled >= LEAST_FILES)
    }
}

impl Folder {
    /// Says how the folder develops, in a few lines.
    pub fn describe(&self, language: Language) -> String {
        let ([gained, rest_gained], each) =
            (self.growth.as_ref().map(|it| it.percentages()).unwrap_or_default(), |it: f64| format!("{it:.2}"));
        message!(
            language,
            "field.folder",
            scores = Vec::from_iter(self.scores.iter().map(|score| format!("{score:.1}"))),
            returning =
                Vec::from_iter(self.returning.iter().map(|source| format!("{} ({})", source.worker, source.weeks))),
            days = PACE_DAYS,
            signals = self.signals.count,
            signals_each = each(self.signals.per_file),
            rest_signals = each(self.signals.rest_per_file),
            refusals = self.refusals.count,
            refusals_each = each(self.refusals.per_file),
            rest_refusals = each(self.refusals.rest_per_file),
            has_past = self.growth.is_some(),
            gained,
            rest_gained,
            hottest = self.hottest_files,
        )
    }

    /// Returns the deposit that stands for the folder's finding in a triage task. It is never stored in the field.
    pub fn as_deposit(&self, finding: &Finding, language: Language) -> Deposit {
        let title = message!(language, "field.folder_title", folder = self.hotspot.location, files = self.files);
        let facts = [(meta::FINGERPRINT, DRIFT), (meta::TITLE, &title), (meta::DETAIL, &self.describe(language))];
        Deposit {
            scope: FOLDER.to_owned(),
            location: self.hotspot.location.clone(),
            worker: DRIFT.to_owned(),
            strength: finding.strength,
            half_life_days: PACE_DAYS.into(),
            metadata: facts.into_iter().map(|(key, value)| (key.to_owned(), json!(value))).collect(),
            id: DRIFT.to_owned(),
            at: finding.newest,
        }
    }
}
