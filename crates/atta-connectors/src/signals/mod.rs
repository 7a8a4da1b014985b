//! Converts production signals and static findings to deposits. An id is derived from the content, so reading the same
//! input again adds nothing.

mod alertmanager;
mod coverage;
mod datadog;
mod documents;
mod finding;
mod privacy;
mod sarif;
mod sentry;
mod source;
mod strengths;

use atta_field::Deposit;
use atta_text::{Decoded, NotText, english};
use serde::{Deserialize, Serialize};

pub use self::datadog::{DatadogSettings, datadog};
use self::documents::{Document, Documents};
pub use self::sentry::{SentrySettings, sentry, sentry_issue};
pub use self::source::{Context, Observed, Source};
pub use self::strengths::Strengths;

/// The most bytes that [`read`] takes.
pub const LARGEST_INPUT: usize = 64 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Sentry,
    Sarif,
    Alertmanager,
    Lcov,
    Cobertura,
}

/// Reads all of a file or a webhook's body, or fails. Without a `format`, the format is detected from the content.
pub fn read(bytes: &[u8], format: Option<Format>, context: &Context) -> Result<(Format, Vec<Deposit>), String> {
    if bytes.len() > LARGEST_INPUT {
        return Err(english!("signal.too_large", mib = LARGEST_INPUT >> 20));
    }
    if bytes.starts_with(&[0x1f, 0x8b]) {
        return Err(english!("signal.compressed"));
    }
    // An envelope may have binary attachments, and gives their lengths in bytes. So it is split before it is decoded.
    if matches!(format, None | Some(Format::Sentry))
        && str::from_utf8(bytes).map_or(true, |text| text.contains('\0'))
        && let Some(documents) = documents::split(bytes).ok().filter(|documents| documents.enveloped)
    {
        return from_json(documents, format, context)
            .map(|(format, findings)| (format, finding::deposits(findings, context)));
    }
    let text = Decoded::exact(bytes).map_err(|cause| format!("{cause}; {}", NotText::hint()))?.text;
    let start = text.trim_start();
    if start.is_empty() {
        return Err(english!("signal.empty"));
    }
    let format = match format {
        None if start.starts_with('<') => Some(Format::Cobertura),
        None if ["TN:", "SF:", "#"].iter().any(|tag| start.starts_with(tag)) => Some(Format::Lcov),
        None if !start.starts_with(['{', '[']) => return Err(english!("signal.unknown_format")),
        format => format,
    };
    let (format, findings) = match format {
        Some(Format::Lcov) => (Format::Lcov, coverage::lcov(&context.secrets.mask(&text))?),
        Some(Format::Cobertura) => (Format::Cobertura, coverage::cobertura(&context.secrets.mask(&text))?),
        Some(Format::Sentry | Format::Sarif | Format::Alertmanager) | None => {
            from_json(documents::split(text.as_bytes())?, format, context)?
        }
    };
    Ok((format, finding::deposits(findings, context)))
}

fn from_json(
    mut documents: Documents,
    format: Option<Format>,
    context: &Context,
) -> Result<(Format, Vec<finding::Finding>), String> {
    for (_, document) in &mut documents.values {
        if let Document::Other(value) = document {
            context.secrets.mask_json(value);
        }
    }
    let format = match (format, documents.values.first().map(|(_, document)| document)) {
        (Some(format), _) => format,
        (_, Some(Document::Sarif(_))) => Format::Sarif,
        (_, Some(Document::Other(first))) if first.get("alerts").is_some() => Format::Alertmanager,
        (_, Some(Document::Other(first))) if sentry::recognises(first) => Format::Sentry,
        _ if documents.enveloped => Format::Sentry,
        _ => return Err(english!("signal.unknown_format")),
    };
    if documents.enveloped && format != Format::Sentry {
        return Err(english!("signal.unexpected_envelope"));
    }
    let read = |document: &Document| match (format, document) {
        (Format::Sarif, Document::Sarif(log)) => sarif::read(log, context.secrets),
        (Format::Sarif, Document::Other(_)) => Err(english!("signal.no_runs")),
        (Format::Alertmanager, Document::Other(value)) => alertmanager::read(value),
        (Format::Sentry, Document::Other(value)) => sentry::read(value),
        (Format::Lcov | Format::Cobertura, _) | (_, Document::Sarif(_)) => Err(english!("signal.other_format")),
    };
    let mut findings = Vec::new();
    for (line, document) in &documents.values {
        let placed = |cause| if documents.values.len() > 1 { format!("line {line}: {cause}") } else { cause };
        findings.extend(read(document).map_err(placed)?);
    }
    Ok((format, findings))
}
