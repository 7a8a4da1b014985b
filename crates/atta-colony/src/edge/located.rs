//! Tells which answers of the role `locator` still hold.

use anyhow::Result;
use atta_field::{Alias, locating};
use atta_wire::CommitId;

use super::context::{CheckedAnswers, RepoContext};

/// Returns the scope, the location and the code of each answer whose file is the same in `commit`.
pub(super) async fn aliases(context: &RepoContext, commit: &CommitId) -> Result<Vec<(String, String, Alias)>> {
    let mut entries = context.process.bus.located(&context.repository.name).await?.entries;
    entries.retain(|entry| !entry.file.is_empty() && !commit.is_empty());
    // The field asks before nearly every answer, so git is asked only after a change.
    if let Some(known) =
        Some(context.located.lock()).filter(|known| known.commit == *commit && known.entries == entries)
    {
        return Ok(known.aliases.clone());
    }
    let files = entries.iter().map(|entry| entry.file.clone()).collect();
    let blobs = context.repository.origin.blob_ids(commit, files).await?;
    let aliases = Vec::from_iter(entries.iter().filter_map(|entry| {
        Some((entry.scope.clone(), entry.location.clone(), locating::alias(entry, blobs.get(&entry.file))?))
    }));
    *context.located.lock() = CheckedAnswers { commit: commit.clone(), entries, aliases: aliases.clone() };
    Ok(aliases)
}
