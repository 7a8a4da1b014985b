//! Reads LCOV, one line at a time.

use std::io::{BufRead, Read};

use atta_text::{NotText, english};

use super::Coverage;

const LINE_BYTES: u64 = 1 << 20;

pub fn read(mut text: impl BufRead, coverage: &mut Coverage) -> Result<(), String> {
    let (mut bytes, mut open) = (Vec::new(), None);
    for number in 1_usize.. {
        bytes.clear();
        match (&mut text)
            .take(LINE_BYTES + 1)
            .read_until(b'\n', &mut bytes)
            .map_err(|error| NotText::explain(&error))?
        {
            0 => break,
            read if read as u64 > LINE_BYTES => {
                return Err(english!("text.part_too_large", line = number, mib = LINE_BYTES >> 20));
            }
            _ => {}
        }
        let line = str::from_utf8(&bytes).unwrap_or_default().trim();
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
    }
    match open {
        Some((number, _)) => Err(english!("signal.lcov_cut_short", number)),
        None if coverage.files.is_empty() => Err(english!("signal.not_lcov")),
        None => Ok(()),
    }
}
