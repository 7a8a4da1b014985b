//! Reads the cover profile of `go test -coverprofile`, one line at a time.

use std::io::BufRead;
use std::ops::RangeInclusive;

use atta_text::english;

use super::{Coverage, each_line};

/// A short block can name any number of lines, so the size of the report does not limit them.
const MOST_LINES: usize = 20_000_000;

pub fn read(text: impl BufRead, coverage: &mut Coverage) -> Result<(), String> {
    let mut total = 0;
    each_line(text, |number, line| {
        // Profiles that were joined have several such headings.
        if line.is_empty() || line.starts_with("mode:") {
            return Ok(());
        }
        let bad = || english!("signal.go_bad_line", number);
        let (path, lines, statements, count) = block(line).ok_or_else(bad)?;
        if statements == 0 {
            return Ok(());
        }
        let file = coverage.file(path)?;
        total += lines.size_hint().0;
        if total > MOST_LINES {
            return Err(english!("signal.go_too_many_lines", most = MOST_LINES));
        }
        lines.into_iter().try_for_each(|line| coverage.record_line(file, line, count == 0)).ok_or_else(bad)
    })
}

/// Parses `PATH:LINE.COLUMN,LINE.COLUMN STATEMENTS COUNT`.
fn block(line: &str) -> Option<(&str, RangeInclusive<u32>, u64, u64)> {
    let (path, figures) = line.rsplit_once(':').filter(|(path, _)| !path.is_empty())?;
    let mut figures = figures.split_whitespace();
    let (from, to) = figures.next()?.split_once(',')?;
    let number = |position: &str| position.split_once('.')?.0.parse().ok();
    Some((path, number(from)?..=number(to)?, figures.next()?.parse().ok()?, figures.next()?.parse().ok()?))
}
