//! Finds the commit that a deployed release was built from.
//!
//! Strangers can choose a release's name. So it is only compared with the names of tags, and git gets only commit ids.

use atta_wire::CommitId;

use super::repository::Origin;
use super::tags::TagSet;

const SHORTEST_ID: usize = 7;

/// The tags of a repository and of its forge.
pub struct ReleaseTags(TagSet);

fn is_id(text: &str) -> bool {
    (SHORTEST_ID..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Returns the tags that a release such as `shop@1.2.3+45` may have, the most exact one first.
fn tag_names(release: &str) -> Vec<String> {
    let (name, version) = release.rsplit_once('@').unwrap_or(("", release));
    let version = version.split('+').next().unwrap_or_default().trim_start_matches('v');
    let own = ["@", "-", "-v", "/", "/v"].map(|joint| format!("{name}{joint}{version}"));
    [release.to_owned()].into_iter().chain(own).chain([format!("v{version}"), version.to_owned()]).collect()
}

impl Origin {
    pub async fn release_tags(&self) -> ReleaseTags {
        let own = self.git.try_text(&["show-ref", "--dereference", "--tags"]).await.unwrap_or_default();
        let theirs = match &self.forge {
            Some(url) => self.run_on_forge(&["ls-remote", "--tags", "--", url]).await.unwrap_or_default(),
            None => String::new(),
        };
        ReleaseTags(TagSet::parse(&own).or(TagSet::parse(&theirs)))
    }

    /// Returns the commit with this id. It is fetched from the forge if the id is whole.
    pub async fn obtain(&self, id: &str) -> Option<CommitId> {
        if !is_id(id) {
            return None;
        } else if matches!(id.len(), 40 | 64) {
            // A commit that the forge lacks is simply not found.
            let _ = self.fetch_by(id, &id.into()).await;
        }
        self.git.commit_of(id).await.filter(|commit| commit.starts_with(&id.to_lowercase()))
    }

    /// Takes a commit's id, a name that ends with one, or a tag's name or version.
    pub async fn release_commit(&self, release: &str, tags: &ReleaseTags) -> Option<CommitId> {
        let last = release.rsplit(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default();
        // `git describe` puts a `g` before the id.
        if let Some(commit) = self.obtain(last.strip_prefix('g').unwrap_or(last)).await {
            return Some(commit);
        }
        self.obtain(tag_names(release).iter().find_map(|name| tags.0.commit_of(name))?).await
    }

    /// Says whether `release` contains `fix`. It is `None` if this clone cannot tell.
    pub async fn contains(&self, release: &CommitId, fix: &str) -> Option<bool> {
        let has_it = self.git.is_ancestor(&self.obtain(fix).await?, release).await;
        (has_it || !self.is_shallow()).then_some(has_it)
    }

    /// Returns a file's text at a commit, if it is no larger than `most` bytes.
    pub async fn text_at(&self, commit: &CommitId, file: &str, most: u64) -> Option<String> {
        let (git, name) = (self.git.offline(), format!("{commit}:{file}"));
        git.try_text(&["cat-file", "-s", &name]).await?.parse().ok().filter(|bytes: &u64| *bytes <= most)?;
        Some(atta_text::decode_lossy(&git.bytes(&["cat-file", "blob", &name]).await.ok()?).to_string())
    }
}
