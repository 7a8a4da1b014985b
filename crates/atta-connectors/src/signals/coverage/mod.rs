//! Line coverage, from LCOV, Cobertura, JaCoCo and Go.

pub mod go;
pub mod lcov;
pub mod xml;

use std::io::{BufRead, Read};

use atta_field::location::is_test;
use atta_field::meta;
use atta_screen::secrets::Secrets;
use atta_text::{NotText, english};
use indexmap::IndexMap;

use super::Context;
use super::finding::{Finding, LONGEST_LOCATION, MOST_FRAMES, fingerprint};
use super::found::{Found, MOST_FINDINGS, TEXT_BYTES};
use super::strengths::TEST_GAP;
use super::texts::{Text, Texts};
use crate::cut;

const WORKER: &str = "coverage-worker";
/// A report speaks only for the files that it lists, so this scan never ends. Each file's result replaces its last one.
const SCAN: &str = "coverage";
const LINE_BYTES: u64 = 1 << 20;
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
        self.record_line(file, number?.trim().parse().ok()?, missed)
    }

    fn record_line(&mut self, file: usize, number: u32, missed: bool) -> Option<()> {
        self.files[file].push(number.checked_mul(2)? + u32::from(missed));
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
        let &Context { layout, folder, .. } = found.context;
        let base = |source: &str| layout.base(source, folder, self.files.keys().map(|path| &**path));
        let mut bases: Vec<_> = self.sources.iter().map(|source| base(source)).collect();
        bases.extend(bases.is_empty().then(|| base("")));
        let tree = layout.tree("");
        for (written, lines) in self.files.into_iter().filter(|(path, _)| !is_test(last_two(&path.replace('\\', "/"))))
        {
            let path = cut(&written, LONGEST_LOCATION);
            let location = bases.iter().find(|base| base.has(path)).unwrap_or(&bases[0]).resolve(path);
            // If the file was not found, the field may still find it under one of the sources.
            let whole: Vec<_> = self.sources.iter().map(|source| format!("{source}/{path}")).collect();
            let (file, _) = tree.find(&location);
            let finding = Finding::new(
                WORKER,
                TEST_GAP,
                fingerprint("coverage", &[&written.replace('\\', "/")]),
                "file",
                &location,
            );
            found.add(gap(finding.in_scan(SCAN, &file), &whole, lines))?;
        }
        Ok(())
    }
}

/// Passes each line to `read`, trimmed and with its number.
fn each_line(mut text: impl BufRead, mut read: impl FnMut(usize, &str) -> Result<(), String>) -> Result<(), String> {
    let mut bytes = Vec::new();
    for number in 1_usize.. {
        bytes.clear();
        match (&mut text)
            .take(LINE_BYTES + 1)
            .read_until(b'\n', &mut bytes)
            .map_err(|error| NotText::explain(&error))?
        {
            0 => break,
            length if length as u64 > LINE_BYTES => {
                return Err(english!("text.part_too_large", line = number, mib = LINE_BYTES >> 20));
            }
            _ => read(number, str::from_utf8(&bytes).unwrap_or_default().trim())?,
        }
    }
    Ok(())
}

/// For a file without a gap, the finding has no strength. It withdraws the gap of an earlier report.
fn gap(finding: Finding, other_paths: &[String], mut lines: Lines) -> Finding {
    // An entry that ran sorts first, so a line counts as run if any record ran it.
    lines.sort_unstable();
    lines.dedup_by_key(|entry| *entry / 2);
    let lines = lines.iter().map(|entry| (u64::from(entry / 2), entry % 2 == 0));
    let (all, run) = (lines.len(), lines.clone().filter(|(_, ran)| *ran).count());
    let finding = finding.with(meta::TITLE, &english!("signal.coverage_title", percent = run * 100 / all.max(1)));
    if all < FEWEST_LINES || run * 100 >= all * ENOUGH_PERCENT {
        return finding.harm(0.0);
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
    let detail = english!("signal.coverage_detail", run, all, shown, more);
    finding
        .frames(other_paths.iter().map(String::as_str))
        .with(meta::DETAIL, &detail)
        .line(ranges.first().map(|(from, _)| *from))
}

/// Returns the file's name and its own folder, because the folders above may belong to the build machine.
fn last_two(path: &str) -> &str {
    path.rmatch_indices('/').nth(1).map_or(path, |(slash, _)| &path[slash + 1..])
}
