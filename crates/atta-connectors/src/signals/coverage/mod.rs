//! Line coverage, from LCOV and Cobertura.

pub mod cobertura;
pub mod lcov;

use atta_field::meta;
use atta_screen::secrets::Secrets;
use atta_text::english;
use indexmap::IndexMap;

use super::finding::{Finding, LONGEST_LOCATION, MOST_FRAMES, fingerprint};
use super::found::{Found, MOST_FINDINGS, TEXT_BYTES};
use super::strengths::TEST_GAP;
use super::texts::{Text, Texts};
use crate::cut;

const FEWEST_LINES: usize = 10;
const ENOUGH_PERCENT: usize = 50;
const MOST_RANGES: usize = 20;

/// Each entry is twice a line's number, plus 1 if the line did not run. A report can have ten million of them.
///
/// A report has a record of the file for each test or class, so a line may have several entries.
type Lines = Vec<u32>;

/// What a report has said so far.
pub struct Coverage<'a> {
    files: IndexMap<Text, Lines>,
    /// The folders that the paths may be relative to.
    sources: Vec<String>,
    texts: Texts,
    secrets: &'a Secrets,
}

impl<'a> Coverage<'a> {
    pub fn new(secrets: &'a Secrets) -> Self {
        Self { files: IndexMap::new(), sources: Vec::new(), texts: Texts::new(TEXT_BYTES), secrets }
    }

    /// Returns the file's number.
    fn file(&mut self, path: &str) -> Result<usize, String> {
        let entry = self.files.entry(self.texts.keep(&self.secrets.mask(path))?);
        let file = entry.index();
        entry.or_default();
        if file < MOST_FINDINGS { Ok(file) } else { Err(english!("signal.too_many_files", most = MOST_FINDINGS)) }
    }

    fn record(&mut self, file: usize, number: Option<&str>, hits: Option<&str>) -> Option<()> {
        // Some tools write a large count as a negative number or with an exponent.
        let missed = hits?.trim().parse::<f64>().ok()? == 0.0;
        self.files[file].push(number?.trim().parse::<u32>().ok()?.checked_mul(2)? + u32::from(missed));
        Some(())
    }

    fn add_source(&mut self, folder: &str) {
        let folder = self.secrets.mask(folder);
        let folder = cut(folder.trim().trim_end_matches(['/', '\\']), LONGEST_LOCATION);
        if !matches!(folder, "" | ".") && self.sources.len() < MOST_FRAMES {
            self.sources.push(folder.to_owned());
        }
    }

    pub fn add_gaps(mut self, found: &mut Found) -> Result<(), String> {
        self.files.sort_unstable_keys();
        for (path, lines) in self.files {
            let Some(gap) = gap(&path, lines) else { continue };
            // The name alone may match several files of the repository.
            let path = cut(&path, LONGEST_LOCATION);
            let whole: Vec<_> = self.sources.iter().map(|source| format!("{source}/{path}")).collect();
            found.add(gap.frames(whole.iter().map(String::as_str)))?;
        }
        Ok(())
    }
}

fn gap(path: &str, mut lines: Lines) -> Option<Finding> {
    // An entry that ran sorts first, so a line counts as run if any record ran it.
    lines.sort_unstable();
    lines.dedup_by_key(|entry| *entry / 2);
    let lines = lines.iter().map(|entry| (u64::from(entry / 2), entry % 2 == 0));
    let (all, run) = (lines.len(), lines.clone().filter(|(_, ran)| *ran).count());
    if all < FEWEST_LINES || run * 100 >= all * ENOUGH_PERCENT || is_test(path) {
        return None;
    }
    let (mut ranges, mut last_ran) = (Vec::<(u64, u64)>::new(), true);
    for (number, ran) in lines {
        if ranges.len() > MOST_RANGES {
            break;
        }
        match ranges.last_mut() {
            _ if ran => {}
            Some((_, end)) if !last_ran => *end = number,
            _ => ranges.push((number, number)),
        }
        last_ran = ran;
    }
    let show = |(from, to): &(u64, u64)| if from == to { from.to_string() } else { format!("{from}-{to}") };
    let shown = ranges.iter().take(MOST_RANGES).map(show).collect::<Vec<_>>().join(", ");
    let more = if ranges.len() > MOST_RANGES { " and more" } else { "" };
    let fingerprint = fingerprint("coverage", &[&path.replace('\\', "/")]);
    let finding = Finding::new("coverage-worker", TEST_GAP, fingerprint, "file", path)
        .with(meta::TITLE, &english!("signal.coverage_title", percent = run * 100 / all))
        .with(meta::DETAIL, &english!("signal.coverage_detail", run, all, shown, more));
    Some(finding.line(ranges.first().map(|(from, _)| *from)))
}

/// Looks only at the file's name and its own folder, because the folders above may belong to the build machine.
fn is_test(path: &str) -> bool {
    let mut parts = path.rsplit(['/', '\\']);
    let name = parts.next().unwrap_or_default();
    name.starts_with("test_")
        || ["_test.", ".test.", "_spec.", ".spec."].iter().any(|mark| name.contains(mark))
        || matches!(parts.next(), Some("test" | "tests" | "__tests__"))
}
