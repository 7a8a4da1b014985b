//! Keeps the files that a check or a script has left as evidence.

use std::path::Path;

use anyhow::Result;
use atta_config::Check;
use atta_sandbox::files;
use atta_text::{Media, decode, english, some_of};
use atta_wire::Attachment;

use crate::agents::workspace::Workspace;
use crate::queue::attempt::ActiveAttempt;

const MOST_FILES: usize = 20;
const LARGEST: usize = 20 << 20;

pub(super) async fn of_check(
    attempt: &ActiveAttempt,
    workspace: &Workspace,
    check: &Check<'_>,
) -> Result<Vec<Attachment>> {
    let (root, mut names) = (workspace.checkout.path(), Vec::new());
    for pattern in check.artifacts.iter().map(|pattern| &pattern.0) {
        let is_folder = root.join(pattern).is_dir();
        names.extend(
            workspace.checkout.matching(&if is_folder { format!("{pattern}/**") } else { pattern.clone() }).await?,
        );
    }
    names.retain(|name| root.join(name).symlink_metadata().is_ok());
    keep(attempt, root, names, &format!("check `{}`", check.name)).await
}

/// `names` start at `root`. Pictures come first, if not all files fit.
pub(super) async fn keep(
    attempt: &ActiveAttempt,
    root: &Path,
    mut names: Vec<String>,
    source: &str,
) -> Result<Vec<Attachment>> {
    names.retain(|name| !name.rsplit('/').next().unwrap_or_default().starts_with('.'));
    names.sort_by_cached_key(|name| (!Media::is_named(name), name.clone()));
    names.dedup();
    let (mut kept, mut left_out, secrets) = (Vec::new(), Vec::new(), attempt.secrets());
    for name in names {
        let Some(Ok(bytes)) = (kept.len() < MOST_FILES).then(|| files::read(root, &name, LARGEST)) else {
            left_out.push(name);
            continue;
        };
        let media = Media::of(&bytes);
        let text = media.is_none().then(|| decode(&bytes).ok()).flatten();
        let blob = attempt.keep(&text.map_or(bytes, |text| secrets.mask(&text).into_owned().into_bytes())).await?;
        let picture_ending = media.and_then(Media::picture_ending).unwrap_or_default().to_owned();
        kept.push(Attachment { name: secrets.mask(&name).into_owned(), blob, picture_ending });
    }
    let (most, mib, names) = (MOST_FILES, LARGEST >> 20, some_of(&left_out));
    attempt.note((!left_out.is_empty()).then(|| english!("attachment.artifacts_left_out", source, most, mib, names)));
    Ok(kept)
}
