//! Saves and describes an investigation's report.

use std::path::PathBuf;

use anyhow::Result;
use atta_flow::features::investigation::file_name;
use atta_flow::run::Run;
use atta_text::english;
use atta_wire::Posting;
use serde_json::{Value, json};

use crate::output::safe;
use crate::place::Place;

/// Saves the report outside the checkout, so that it is never committed by accident. It returns `None` if the run has
/// no report.
pub fn save(place: &Place, run: &Run) -> Result<Option<PathBuf>> {
    let Some(draft) = &run.results.draft else { return Ok(None) };
    let dir = place.dir().join("reports");
    std::fs::create_dir_all(&dir)?;
    atta_sandbox::durable::write_private(&dir.join(file_name(run)), &draft.report)?;
    Ok(Some(dir.join(file_name(run))))
}

pub fn write_as_json(posting: &Posting) -> Value {
    let (url, comment) =
        (posting.ticket.as_ref().map(|ticket| &ticket.url), Some(&posting.comment).filter(|text| !text.is_empty()));
    json!({"url": url, "comment": comment, "file_name": posting.file_name, "file": posting.report})
}

pub fn describe_write(posting: &Posting) -> String {
    let url = posting.ticket.as_ref().map_or("", |ticket| &ticket.url);
    let comment = if posting.comment.is_empty() { "(none)" } else { &posting.comment };
    safe(&english!("cli.report_preview", url, comment, file_name = posting.file_name, report = posting.report))
}
