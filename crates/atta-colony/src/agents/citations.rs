//! Looks up the files and lines that an investigating role cites.

use std::collections::HashMap;

use anyhow::Result;
use atta_flow::investigation::cited;
use atta_git::Mirror;
use serde_json::Value;

/// So many files of one name are read to find a line.
const NAMESAKES: usize = 10;

/// Those that the commit lacks. `exhibits` are not in it, and may be cited all the same.
pub(super) async fn absent(
    mirror: &Mirror,
    commit: &str,
    output: &str,
    exhibits: &[(String, String)],
) -> Result<Vec<String>> {
    let mut places = cited(&serde_json::from_str::<Value>(output)?);
    places.retain(|place| !exhibits.iter().any(|(name, path)| *name == place.file || path.ends_with(&place.file)));
    let files = if places.is_empty() { Vec::new() } else { mirror.files(commit).await? };
    let (mut lengths, mut absent) = (HashMap::new(), Vec::new());
    for place in places {
        let is_it = |path: &&String| {
            path.strip_suffix(&place.file).is_some_and(|folder| folder.is_empty() || folder.ends_with('/'))
        };
        let mut found = false;
        for path in files.iter().map(|(path, _)| path).filter(is_it).take(NAMESAKES) {
            if !lengths.contains_key(path) {
                lengths.extend([(path, mirror.text_of(commit, path).await.lines().count())]);
            }
            found |= place.line.is_none_or(|line| (1..=lengths[path]).contains(&(line as usize)));
        }
        absent.extend((!found).then(|| place.to_string()));
    }
    Ok(absent)
}
