//! Reads LCOV, one line at a time.

use std::io::BufRead;

use atta_text::english;

use super::{Coverage, each_line};

pub fn read(text: impl BufRead, coverage: &mut Coverage) -> Result<(), String> {
    let mut open = None;
    each_line(text, |number, line| {
        let bad = |cause: &str| format!("line {number}: {cause}");
        match line.split_once(':') {
            _ if line.is_empty() || line.starts_with('#') => {}
            None if line == "end_of_record" => open = None,
            Some(("SF", path)) if path.trim().is_empty() => return Err(bad(&english!("signal.lcov_no_file"))),
            Some(("SF", path)) => open = Some((number, coverage.file(path.trim())?)),
            Some(("DA", figures)) => {
                let (_, file) = open.ok_or_else(|| bad(&english!("signal.lcov_line_before_file")))?;
                let mut figures = figures.split(',');
                coverage
                    .record(file, figures.next(), figures.next())
                    .ok_or_else(|| bad(&english!("signal.lcov_bad_line")))?;
            }
            Some((tag, _)) if tag.bytes().all(|byte| byte.is_ascii_uppercase()) => {}
            _ => return Err(bad(&english!("signal.lcov_unknown_line"))),
        }
        Ok(())
    })?;
    match open {
        Some((number, _)) => Err(english!("signal.lcov_cut_short", number)),
        None if coverage.files.is_empty() => Err(english!("signal.not_lcov")),
        None => Ok(()),
    }
}
