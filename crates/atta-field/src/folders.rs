//! Adds files up to folders, and compares each folder with the rest of the repository.

use std::collections::{BTreeMap, BTreeSet};

use atta_wire::Growth;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::history::is_ranked;
use crate::judge::Purpose;
use crate::location::{FILE, FOLDER, folders_of};
use crate::reading::Reading;
use crate::{DAY, Field, Hotspot, Mapping};

/// A folder's pace is measured over so many days.
pub const PACE_DAYS: u32 = 28;
const WEEKS: i64 = 8;
const HOTTEST_FILES: usize = 8;
/// A folder that holds more than this part of the source files, as `src` does, stands for the whole repository.
pub(crate) const MOST_OF_ALL: f64 = 0.9;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Folder {
    /// The sums over the folder's files, with those of its subfolders.
    #[serde(flatten)]
    pub hotspot: Hotspot,
    /// Its source files, without tests.
    pub files: usize,
    pub hottest_files: Vec<String>,
    /// Its score eight weeks ago, seven weeks ago, and so on until now.
    pub scores: Vec<f64>,
    /// The sources with new signals here in at least two of the last eight weeks.
    pub returning: Vec<Returning>,
    pub signals: Pace,
    pub refusals: Pace,
    /// This is null if git's history is too short.
    pub growth: Option<Gain>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Returning {
    pub worker: String,
    pub weeks: u32,
}

/// The new deposits of the last 28 days.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Pace {
    pub count: usize,
    pub per_file: f64,
    /// The same figure for the rest of the repository.
    pub rest_per_file: f64,
}

/// The bytes of source code, now and 28 days ago.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Gain {
    pub bytes: u64,
    pub bytes_before: u64,
    pub rest_bytes: u64,
    pub rest_bytes_before: u64,
}

impl Gain {
    /// Returns the gain of the folder and of the rest, as a percentage with its sign. What is new has none.
    pub fn percentages(&self) -> [Option<String>; 2] {
        [(self.bytes, self.bytes_before), (self.rest_bytes, self.rest_bytes_before)]
            .map(|(now, before)| (before > 0).then(|| format!("{:+.0}%", 100.0 * (now as f64 / before as f64 - 1.0))))
    }
}

impl Folder {
    pub fn set_growth(&mut self, growth: &Growth) {
        let [now, before] = [&growth.now, &growth.before].map(|sizes| {
            let [own, all] = [self.hotspot.location.as_str(), ""].map(|name| sizes.get(name).copied().unwrap_or(0));
            (own, all.saturating_sub(own))
        });
        let gain = Gain { bytes: now.0, bytes_before: before.0, rest_bytes: now.1, rest_bytes_before: before.1 };
        self.growth = (!growth.before.is_empty()).then_some(gain);
    }
}

/// What the deposits of one file say about time.
#[derive(Default)]
struct Tally<'a> {
    signals: usize,
    refusals: usize,
    /// For each source, a bit for each week in which it had a new signal.
    weeks: BTreeMap<&'a str, u8>,
}

pub(crate) fn sum(name: &str, files: &[&Reading]) -> Hotspot {
    let add = |part: fn(&Reading) -> f64| files.iter().fold(0.0, |sum, file| sum + part(file));
    let (positive, negative) = (add(|file| file.totals.positive), add(|file| file.totals.negative));
    let workers = BTreeSet::from_iter(files.iter().flat_map(|file| file.hotspot().workers));
    Hotspot {
        scope: FOLDER.to_owned(),
        location: name.to_owned(),
        current_strength: positive - negative,
        positive_strength: positive,
        negative_mass: negative,
        total_variation: positive + negative,
        conflict_ratio: crate::reading::conflict_ratio(positive, negative),
        workers: workers.into_iter().collect(),
        score: add(score),
        mapping: Mapping::Mapped,
        code: None,
    }
}

/// A refusal of one file says nothing about the others, so no file lowers its folder's score.
fn score(file: &Reading) -> f64 {
    file.totals.score().max(0.0)
}

impl Field {
    /// Reads each of the repository's files that has deposits.
    pub(crate) fn files(&self, now: Timestamp, at: Option<Timestamp>) -> Vec<Reading<'_>> {
        let places = self.locations.places.iter().enumerate();
        let files = places.filter(|(_, (name, place))| name.0 == FILE && place.mapping == Mapping::Mapped);
        files.filter_map(|(place, _)| self.read(place, now, at)).collect()
    }

    /// Counts the source files of each folder. The empty name stands for the repository.
    pub(crate) fn sizes(&self) -> BTreeMap<&str, usize> {
        let mut sizes = BTreeMap::from([("", 0)]);
        for file in self.tree.sources().filter(|file| is_ranked(file)) {
            folders_of(file).chain([""]).for_each(|folder| *sizes.entry(folder).or_default() += 1);
        }
        sizes
    }

    pub(crate) fn by_folder<'a, 'r>(&'a self, files: &'r [Reading<'a>]) -> BTreeMap<&'a str, Vec<&'r Reading<'a>>> {
        let mut folders = BTreeMap::<&str, Vec<&Reading>>::new();
        for file in files {
            folders_of(&self.locations.name(file.place).1).for_each(|name| folders.entry(name).or_default().push(file));
        }
        folders
    }

    fn tallies(&self, time: i64) -> BTreeMap<usize, Tally<'_>> {
        let mut tallies = BTreeMap::<usize, Tally>::new();
        for mark in self.ledger.marks.all().iter().filter(|mark| mark.at > time - WEEKS * 7 * DAY as i64) {
            let Some(term) = self.term(mark, None, 1.0, time) else { continue };
            let days = (time - term.since).div_euclid(DAY as i64);
            if term.purpose != Purpose::Plain || term.strength == 0.0 || !(0..WEEKS * 7).contains(&days) {
                continue;
            }
            let (tally, is_recent) = (tallies.entry(self.outermost(mark.site)).or_default(), days < PACE_DAYS.into());
            tally.refusals += usize::from(is_recent && mark.strength < 0.0);
            if mark.strength > 0.0 {
                tally.signals += usize::from(is_recent);
                *tally.weeks.entry(term.worker).or_default() |= 1 << (days / 7);
            }
        }
        tallies
    }

    /// Returns the hottest folders, or the one with this `name`. Past scores read every deposit of a folder, so they are
    /// left out unless they are asked for.
    pub fn folders(
        &mut self,
        now: Timestamp,
        top: usize,
        name: Option<&str>,
        at: Option<Timestamp>,
        with_scores: bool,
    ) -> Vec<Folder> {
        self.settle(now);
        let (files, sizes, time) = (self.files(now, at), self.sizes(), at.unwrap_or(now));
        let (mut folders, size) = (self.by_folder(&files), |name: &str| sizes.get(name).copied().unwrap_or(0));
        if let Some(name) = name.map(|name| name.trim().trim_start_matches("./").trim_end_matches('/')) {
            folders.retain(|own, _| *own == name);
            if let Some((name, _)) = sizes.get_key_value(name).filter(|_| !name.is_empty()) {
                folders.entry(name).or_default();
            }
        } else {
            // A folder is left out if it only repeats one of its subfolders, or the whole repository.
            folders.retain(|name, files| {
                let below =
                    files.iter().map(|file| self.locations.name(file.place).1[name.len() + 1..].split_once('/'));
                let below = BTreeSet::from_iter(below.map(|parts| parts.map(|(subfolder, _)| subfolder)));
                below.contains(&None) || (below.len() > 1 && size(name) as f64 <= MOST_OF_ALL * size("") as f64)
            });
        }
        let total = |files: &[&Reading]| files.iter().fold(0.0, |sum, file| sum + score(file));
        let mut folders = Vec::from_iter(folders.into_iter().map(|(name, files)| (total(&files), name, files)));
        folders.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (tallies, mut past) = (self.tallies(time.as_microsecond()), BTreeMap::new());
        let count = |files: &[&Reading], part: fn(&Tally) -> usize| -> usize {
            files.iter().filter_map(|file| tallies.get(&file.place)).map(part).sum()
        };
        let parts: [fn(&Tally) -> usize; 2] = [|tally| tally.signals, |tally| tally.refusals];
        let all = parts.map(|part| count(&Vec::from_iter(&files), part));
        let describe = |(total, name, mut files): (f64, &str, Vec<&Reading>)| {
            files.sort_by(|a, b| a.before(b));
            let [signals, refusals] = [0, 1].map(|kind| {
                let count = count(&files, parts[kind]);
                let each = |count: usize, files: usize| count as f64 / files.max(1) as f64;
                Pace {
                    count,
                    per_file: each(count, size(name)),
                    rest_per_file: each(all[kind] - count, size("") - size(name)),
                }
            });
            let mut weeks = BTreeMap::<&str, u8>::new();
            for (worker, own) in files.iter().filter_map(|file| tallies.get(&file.place)).flat_map(|it| &it.weeks) {
                *weeks.entry(worker).or_default() |= own;
            }
            let returning =
                weeks.iter().map(|(name, it)| Returning { worker: (*name).to_owned(), weeks: it.count_ones() });
            let mut returning = Vec::from_iter(returning.filter(|source| source.weeks > 1));
            returning.sort_by_key(|source| std::cmp::Reverse(source.weeks));
            let mut then = |back: i64, place: usize| {
                let at = time - SignedDuration::from_hours(back * 7 * 24);
                *past
                    .entry((back, place))
                    .or_insert_with(|| self.read(place, now, Some(at)).map_or(0.0, |it| score(&it)))
            };
            let scores = (1..=WEEKS)
                .rev()
                .map(|back| files.iter().map(|file| then(back, file.place)).fold(0.0, |sum, own| sum + own));
            let hottest = files.iter().take(HOTTEST_FILES).filter(|file| score(file) > 0.0);
            Folder {
                scores: if with_scores { scores.chain([total]).collect() } else { Vec::new() },
                hottest_files: hottest.map(|file| self.locations.name(file.place).1.clone()).collect(),
                hotspot: sum(name, &files),
                files: size(name),
                returning,
                signals,
                refusals,
                growth: None,
            }
        };
        folders.into_iter().take(top).map(describe).collect()
    }
}
