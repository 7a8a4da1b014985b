//! Reads from git what the field needs: the base's files, its troubled files, and the likely commits of an error.

use anyhow::Result;
use atta_config::Config;
use atta_connectors::signals::{Observed, Strengths};
use atta_field::history::{self, COMMITS, HISTORY, SUSPECT_DAYS, SUSPECT_FRAMES, Suspect};
use atta_field::{Frame, Layout};
use atta_git::origin::Origin;
use atta_text::english;
use atta_wire::CommitId;
use jiff::Timestamp;

/// Returns the commit that a run would start from, or `None` if there is no commit yet.
pub async fn base(origin: &Origin, config: &Config) -> Result<Option<CommitId>> {
    origin.base_commit(&config.base, origin.remote_base(&config.base).await).await
}

/// Returns the files of the checkout, in which a report was made.
pub async fn checkout_layout(origin: &Origin) -> Result<Layout> {
    Ok(Layout::new(origin.tracked().await?, &origin.root().to_string_lossy()))
}

pub async fn observe(origin: &Origin, config: &Config, strengths: &Strengths, now: Timestamp) -> Result<Observed> {
    let Some(commit) = base(origin, config).await? else { return Ok(Observed::default()) };
    let (commits, sizes) = (origin.changes(&commit, COMMITS).await?, origin.sizes(&commit).await?);
    Ok(Observed {
        deposits: history::deposits(&commits, &sizes, strengths.get(HISTORY).unwrap_or_default(), now),
        notes: Vec::from_iter(origin.is_shallow().then(|| english!("field.history_is_shallow"))),
    })
}

/// `frames` are the repository's own, innermost first, and `first` is the time of the error's first event.
pub async fn suspects(origin: &Origin, base: &CommitId, frames: &[Frame], first: Timestamp) -> Result<Vec<Suspect>> {
    let (frames, until) = (&frames[..frames.len().min(SUSPECT_FRAMES)], first.as_second());
    // The oldest commit of a shallow clone would seem to have written every line.
    if frames.is_empty() || origin.is_shallow() {
        return Ok(Vec::new());
    }
    let files: Vec<&str> = frames.iter().map(|frame| frame.path.as_str()).collect();
    let (commits, mut blamed) = (origin.changes_before(base, &files, until, SUSPECT_DAYS).await?, Vec::new());
    for frame in frames.iter().filter(|_| !commits.is_empty()) {
        let author = match frame.line {
            Some(line) => origin.line_author(base, &frame.path, line, until).await,
            None => None,
        };
        blamed.push((frame.clone(), author));
    }
    Ok(history::suspects(&blamed, &commits))
}
