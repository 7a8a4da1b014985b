//! Looks up the files and lines that an investigating role cites.

use std::collections::HashMap;

use anyhow::Result;
use atta_flow::features::investigation::cited;
use atta_flow::model::CommitId;
use atta_git::Mirror;
use atta_wire::RoleResult;
use serde_json::Value;

/// At most this many files with the same name are read to find a line.
const MOST_WITH_ONE_NAME: usize = 10;

/// Returns the cited places that the commit does not have. A role may also cite the attachments, which are not in the
/// commit.
pub(crate) async fn absent(
    mirror: &Mirror,
    commit: &CommitId,
    result: &RoleResult,
    exhibits: &[(String, String)],
) -> Result<Vec<String>> {
    let mut places = cited(&result.summary, &serde_json::from_str::<Value>(&result.output)?);
    places.retain(|place| !exhibits.iter().any(|(name, path)| *name == place.file || path.ends_with(&place.file)));
    let files = if places.is_empty() { Vec::new() } else { mirror.files(commit).await? };
    let (mut lengths, mut absent) = (HashMap::new(), Vec::new());
    for place in places {
        let begins = |before: &str| {
            before.is_empty()
                || before.ends_with('/')
                || (place.in_prose && !before.ends_with(|c: char| c.is_ascii_alphanumeric()))
        };
        let is_it = |path: &&String| path.strip_suffix(place.file.trim_start_matches('/')).is_some_and(begins);
        let ending = place.file.rsplit('.').next().unwrap_or_default();
        let is_host = place.in_prose
            && !place.file.contains('/')
            && !files.iter().any(|(path, _)| path.rsplit(['.', '/']).next() == Some(ending));
        let mut found = is_host;
        for path in files.iter().map(|(path, _)| path).filter(is_it).take(MOST_WITH_ONE_NAME) {
            if !lengths.contains_key(path) {
                lengths.extend([(path, mirror.text_of(commit, path).await.lines().count())]);
            }
            found |= place.line.is_none_or(|line| (1..=lengths[path]).contains(&(line as usize)));
        }
        absent.extend((!found).then(|| place.to_string()));
    }
    Ok(absent)
}
