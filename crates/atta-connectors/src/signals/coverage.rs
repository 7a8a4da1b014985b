//! Line coverage, from LCOV and Cobertura.

use std::collections::BTreeMap;

use atta_field::meta;
use atta_text::english;
use roxmltree::{Document, Node, ParsingOptions};

use super::finding::{Finding, LONGEST_LOCATION, MOST_FRAMES, fingerprint};
use super::strengths::TEST_GAP;
use crate::cut;

const FEWEST_LINES: usize = 10;
const ENOUGH_PERCENT: usize = 50;
const MOST_RANGES: usize = 20;

/// Says for each line whether any record ran it. A report has a record of the file for each test or class.
type Lines = BTreeMap<u64, bool>;

pub fn lcov(text: &str) -> Result<Vec<Finding>, String> {
    let (mut files, mut open) = (BTreeMap::<&str, Lines>::new(), None);
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        let bad = |cause: &str| format!("line {number}: {cause}");
        match line.split_once(':') {
            _ if line.is_empty() || line.starts_with('#') => {}
            None if line == "end_of_record" => open = None,
            Some(("SF", path)) if path.trim().is_empty() => return Err(bad(&english!("signal.lcov_no_file"))),
            Some(("SF", path)) => open = Some((number, files.entry(path.trim()).or_default())),
            Some(("DA", figures)) => {
                let (_, lines) = open.as_mut().ok_or_else(|| bad(&english!("signal.lcov_line_before_file")))?;
                let mut figures = figures.split(',');
                record(lines, figures.next(), figures.next()).ok_or_else(|| bad(&english!("signal.lcov_bad_line")))?;
            }
            Some((tag, _)) if tag.bytes().all(|byte| byte.is_ascii_uppercase()) => {}
            _ => return Err(bad(&english!("signal.lcov_unknown_line"))),
        }
    }
    if let Some((number, _)) = open {
        return Err(english!("signal.lcov_cut_short", number));
    }
    if files.is_empty() {
        return Err(english!("signal.not_lcov"));
    }
    Ok(files.iter().filter_map(|(path, lines)| gap(path, lines)).collect())
}

pub fn cobertura(text: &str) -> Result<Vec<Finding>, String> {
    if text.contains("<!ENTITY") {
        return Err(english!("signal.xml_entities"));
    }
    // XML allows nothing before its declaration.
    let xml = text.trim_start();
    let skipped = text[..text.len() - xml.len()].matches('\n').count();
    let document = Document::parse_with_options(xml, ParsingOptions { allow_dtd: true, ..Default::default() });
    let document = document.map_err(|error| match error {
        roxmltree::Error::UnclosedRootNode | roxmltree::Error::UnexpectedEndOfStream => {
            english!("signal.xml_cut_short", line = text.lines().count())
        }
        _ => english!("signal.bad_xml", line = error.pos().row as usize + skipped, error),
    })?;
    let root = document.root_element();
    if !root.has_tag_name("coverage") || named(root, "packages").next().is_none() {
        return Err(english!("signal.not_cobertura"));
    }
    let bad = |node: Node, cause: &str| {
        format!("line {}: {cause}", document.text_pos_at(node.range().start).row as usize + skipped)
    };
    let mut files = BTreeMap::<&str, Lines>::new();
    for class in root.descendants().filter(|node| node.has_tag_name("class")) {
        let path = class.attribute("filename").filter(|path| !path.is_empty());
        let lines = files.entry(path.ok_or_else(|| bad(class, &english!("signal.cobertura_no_file")))?).or_default();
        for line in named(class, "lines").flat_map(|lines| named(lines, "line")) {
            record(lines, line.attribute("number"), line.attribute("hits"))
                .ok_or_else(|| bad(line, &english!("signal.cobertura_bad_line")))?;
        }
    }
    let sources = named(root, "sources").flat_map(|sources| named(sources, "source")).filter_map(|node| node.text());
    let sources = sources.map(|source| cut(source.trim().trim_end_matches(['/', '\\']), LONGEST_LOCATION));
    let sources: Vec<_> = sources.filter(|source| !matches!(*source, "" | ".")).take(MOST_FRAMES).collect();
    let gaps = files.iter().filter_map(|(path, lines)| {
        let gap = gap(path, lines)?;
        // The name alone may match several files of the repository.
        let whole: Vec<_> = sources.iter().map(|source| format!("{source}/{path}")).collect();
        Some(gap.frames(whole.iter().map(String::as_str)))
    });
    Ok(gaps.collect())
}

fn named<'a, 'input>(parent: Node<'a, 'input>, name: &'static str) -> impl Iterator<Item = Node<'a, 'input>> {
    parent.children().filter(move |node| node.has_tag_name(name))
}

fn record(lines: &mut Lines, number: Option<&str>, hits: Option<&str>) -> Option<()> {
    // Some tools write a large count as a negative number or with an exponent.
    *lines.entry(number?.trim().parse().ok()?).or_default() |= hits?.trim().parse::<f64>().ok()? != 0.0;
    Some(())
}

fn gap(path: &str, lines: &Lines) -> Option<Finding> {
    let (all, run) = (lines.len(), lines.values().filter(|run| **run).count());
    if all < FEWEST_LINES || run * 100 >= all * ENOUGH_PERCENT || is_test(path) {
        return None;
    }
    let (mut ranges, mut last_ran) = (Vec::<(u64, u64)>::new(), true);
    for (&number, &ran) in lines {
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
