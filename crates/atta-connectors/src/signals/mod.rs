//! Converts production signals and static findings to deposits. An id is derived from the content, so reading the same
//! input again adds nothing.

mod alertmanager;
mod coverage;
mod datadog;
mod documents;
mod finding;
mod format;
mod found;
pub mod otlp;
mod privacy;
mod report;
mod sarif;
mod sentry;
mod source;
mod strengths;
mod texts;

use std::io::{BufRead, Read};

use atta_field::Deposit;
use atta_text::{NotText, TextReader, english};

use self::coverage::{Coverage, go, lcov, xml};
pub use self::datadog::{DatadogSettings, datadog};
pub use self::finding::LIBRARY_FRAMES;
pub use self::format::Format;
use self::found::Found;
pub use self::report::Report;
pub use self::sarif::rule_code;
pub use self::sentry::{SentryIssue, SentrySettings, sentry, sentry_issue};
pub use self::source::{Context, Observed, Source};
pub use self::strengths::Strengths;

/// The most bytes that [`read`] takes.
pub const LARGEST_INPUT: usize = 64 << 20;

/// Reads all of a file or a webhook's body, or fails. Without a `format`, the format is detected from the content.
pub fn read(
    report: &Report,
    format: Option<Format>,
    context: &Context,
) -> Result<(Format, impl Iterator<Item = Result<Deposit, String>> + use<>), String> {
    if report.bytes() > LARGEST_INPUT as u64 {
        return Err(english!("signal.too_large", mib = LARGEST_INPUT >> 20));
    }
    let mut magic = [0; 2];
    if report.reader().read_exact(&mut magic).is_ok() && magic == [0x1f, 0x8b] {
        return Err(english!("signal.compressed"));
    }
    // An envelope may have binary attachments, and gives their lengths in bytes. So it is first tried undecoded.
    if matches!(format, None | Some(Format::Sentry)) && documents::is_enveloped(report.reader()) {
        let mut found = Found::new(context);
        if let Ok(format) = documents::read(|| report.reader(), format, context.secrets, &mut found) {
            return Ok((format, found.into_deposits()?));
        }
    }
    let mut found = Found::new(context);
    // A parser's error may quote the report.
    let format =
        read_text(report, format, context, &mut found).map_err(|cause| context.secrets.mask(&cause).into_owned())?;
    Ok((format, found.into_deposits()?))
}

fn read_text(report: &Report, format: Option<Format>, context: &Context, found: &mut Found) -> Result<Format, String> {
    let text = || TextReader::exact(report.reader());
    let start = start_of(text()).map_err(|error| NotText::explain(&error))?;
    let format = match format {
        _ if start.is_empty() => return Err(english!("signal.empty")),
        None if start.starts_with('<') => Some(Format::Cobertura),
        None if start.starts_with("mode:") => Some(Format::Go),
        None if ["TN:", "SF:", "#"].iter().any(|tag| start.starts_with(tag)) => Some(Format::Lcov),
        None if !start.starts_with(['{', '[']) => return Err(english!("signal.unknown_format")),
        format => format,
    };
    let mut coverage = Coverage::new(context.secrets);
    let format = match format {
        Some(Format::Lcov) => lcov::read(text(), &mut coverage).map(|()| Format::Lcov),
        Some(Format::Go) => go::read(text(), &mut coverage).map(|()| Format::Go),
        Some(Format::Cobertura | Format::Jacoco) => xml::read(text(), &mut coverage),
        Some(Format::Sentry | Format::Sarif | Format::Alertmanager) | None => {
            return documents::read(text, format, context.secrets, found);
        }
    }?;
    coverage.add_gaps(found).map(|()| format)
}

/// Returns the first few characters after any white space.
fn start_of(mut text: impl BufRead) -> std::io::Result<String> {
    let mut start = String::new();
    while start.len() < 5 {
        let piece = text.fill_buf()?;
        if piece.is_empty() {
            break;
        }
        let bytes = piece.len();
        start = (start + &String::from_utf8_lossy(piece)).trim_start().to_owned();
        text.consume(bytes);
    }
    Ok(start)
}
