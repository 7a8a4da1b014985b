//! Fetches the pinned commit of each submodule, so that a missing commit stops a run before it spends money.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use anyhow::Result;
use atta_text::english;
use atta_wire::{CommitId, Problem, Submodule, digest};

use super::repository::{FETCH, Origin};
use super::settings::Settings;
use crate::git::Git;
use crate::mirror::init_bare;

const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";
/// These settings control how git connects to another repository.
const TRANSPORT: [&str; 7] = ["url.", "http.", "credential.", "protocol.", "ssh.", "core.sshcommand", "core.gitproxy"];

/// A repository that has submodules. It is the user's repository or one of its submodules.
struct Parent {
    /// The prefix is empty, or it ends with a slash.
    prefix: String,
    commit: CommitId,
    url: String,
    /// The user's copy of the repository, if there is one, has its git data here.
    git_dir: PathBuf,
    settings: Settings,
}

struct Declared {
    submodule: Submodule,
    url: String,
    git_dir: PathBuf,
    /// This is true if `git submodule update --init` would skip the submodule.
    is_optional: bool,
}

/// Returns the ref prefix under which atta stores the tags of the submodule at this path.
pub(super) fn tag_folder(path: &str) -> String {
    format!("refs/tags-of/{}/", &digest(path)[..16])
}

impl Origin {
    pub(super) async fn submodules(
        &self,
        commit: &CommitId,
        remote: Option<&str>,
        sources: &Path,
    ) -> Result<Vec<Submodule>> {
        if self.git.text(&["ls-tree", commit, "--", ".gitmodules"]).await?.is_empty() {
            return Ok(Vec::new());
        }
        let settings = Settings::read(&self.git, &[]).await;
        let store = self.store(sources, &settings).await?;
        let url = remote.and_then(|remote| settings.all(&format!("remote.{remote}.url")).next());
        let url = url.map_or_else(|| self.root.display().to_string(), str::to_owned);
        let top =
            Parent { prefix: String::new(), commit: commit.clone(), url, git_dir: self.common_dir.clone(), settings };
        let (mut queue, mut found) = (VecDeque::from(declared(&self.git, &top).await?), Vec::new());
        while let Some(next) = queue.pop_front() {
            if self.fetch_submodule(&store, &next).await? {
                let Declared { submodule, url, git_dir, .. } = next;
                let settings = Settings::read(&store, &["--file", &git_dir.join("config").to_string_lossy()]).await;
                let (prefix, commit) = (format!("{}/", submodule.path), submodule.commit_id());
                queue.extend(declared(&store, &Parent { prefix, commit, url, git_dir, settings }).await?);
                found.push(submodule);
            }
        }
        Ok(found)
    }

    /// Opens atta's own repository for submodules. It uses the connection settings of the user's repository.
    async fn store(&self, sources: &Path, settings: &Settings) -> Result<Git> {
        init_bare(sources).await?;
        let store = self.git.clone().env("GIT_DIR", sources);
        let known = Settings::read(&store, &[]).await;
        let is_transport = |(key, _): &&(String, String)| TRANSPORT.iter().any(|start| key.starts_with(start));
        let missing = settings.0.iter().filter(is_transport).filter(|entry| !known.0.contains(entry));
        Ok(missing.fold(store, |store, (key, value)| store.set_privately(key, value)))
    }

    /// Fetches the submodule's commit from the user's copy, or else from its URL. Returns false if the submodule is
    /// skipped.
    async fn fetch_submodule(&self, store: &Git, declared: &Declared) -> Result<bool, Problem> {
        let (Submodule { path, commit, name }, url) = (&declared.submodule, &declared.url);
        let checked_out = self.root.join(path).join(".git");
        if declared.is_optional && !checked_out.exists() {
            return Ok(false);
        }
        let (exact, all) = (format!("{commit}:refs/atta/{commit}"), format!("+refs/heads/*:refs/seen/{commit}/*"));
        let tags = format!("+refs/tags/*:{}*", tag_folder(path));
        let copies = [&checked_out, &declared.git_dir].into_iter().filter(|copy| copy.exists());
        let mut ways: Vec<(String, &str)> = copies.map(|copy| (copy.display().to_string(), &*exact)).collect();
        ways.extend([(url.clone(), &*exact), (url.clone(), &*all)].into_iter().filter(|_| !declared.is_optional));
        let mut cause = english!("git.commit_missing");
        for (source, refspec) in ways {
            if store.commit_of(commit).await.is_some() {
                return Ok(true);
            }
            if let Err(error) =
                store.bytes(&[&FETCH[..], &["--update-shallow", "--", &source, refspec, &tags]].concat()).await
            {
                cause = atta_text::headline(&error.to_string(), 300);
            }
        }
        let is_there = store.commit_of(commit).await.is_some();
        if is_there || declared.is_optional {
            return Ok(is_there);
        }
        let hint = english!("git.submodule_missing_hint", name);
        Err(Problem::new(english!("git.submodule_missing", path, commit, cause), hint))
    }
}

/// Returns the submodules that a commit both declares and pins. As in git, the user's settings override `.gitmodules`.
async fn declared(git: &Git, parent: &Parent) -> Result<Vec<Declared>> {
    let (own, commit) = (&parent.settings, parent.commit.as_str());
    let shared = Settings::read(git, &["--blob", &format!("{commit}:.gitmodules")]).await;
    let patterns: Vec<&str> = own.all("submodule.active").collect();
    let active = match patterns[..] {
        [] | ["."] => None,
        _ => Some(
            git.list(&[&["diff-tree", "-r", "-z", "--name-only", EMPTY_TREE, commit, "--"], &patterns[..]].concat())
                .await?,
        ),
    };
    let mut found = Vec::new();
    for (key, path) in &shared.0 {
        let Some(name) = key.strip_prefix("submodule.").and_then(|key| key.strip_suffix(".path")) else { continue };
        let listed = git.list(&["ls-tree", "-z", commit, "--", path.trim_end_matches('/')]).await.unwrap_or_default();
        let pinned = listed.first().and_then(|entry| entry.strip_prefix("160000 commit ")?.split_once('\t'));
        let Some((pin, path)) = pinned else { continue };
        let key = |what: &str| format!("submodule.{name}.{what}");
        let setting = |what: &str| own.get(&key(what)).or(shared.get(&key(what))).unwrap_or_default();
        let is_active = match own.get(&key("active")) {
            Some(value) => !["false", "no", "off", "0"].contains(&&*value.to_ascii_lowercase()),
            None => active.as_ref().is_none_or(|paths| paths.iter().any(|own| own == path)),
        };
        found.push(Declared {
            submodule: Submodule {
                path: format!("{}{path}", parent.prefix),
                commit: pin.to_owned(),
                name: name.to_owned(),
            },
            url: resolve(&parent.url, setting("url")),
            git_dir: parent.git_dir.join("modules").join(name),
            is_optional: !is_active || setting("update") == "none",
        });
    }
    Ok(found)
}

/// Resolves a URL that starts with `./` or `../` against the URL of the parent repository.
fn resolve(parent: &str, url: &str) -> String {
    let parent = parent.trim_end_matches('/');
    match (url.strip_prefix("../"), url.strip_prefix("./")) {
        (Some(rest), _) => resolve(parent.rfind(['/', ':']).map_or("", |end| &parent[..=end]), &format!("./{rest}")),
        (_, Some(rest)) if rest.starts_with("../") => resolve(parent, rest),
        (_, Some(rest)) => format!("{parent}{}{rest}", if parent.ends_with(':') { "" } else { "/" }),
        _ => url.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::resolve;

    #[test]
    fn relative_urls_follow_the_parent() {
        assert_eq!(resolve("https://example.com/team/shop.git", "../lib.git"), "https://example.com/team/lib.git");
        assert_eq!(resolve("git@example.com:team/shop.git", "../../other/lib"), "git@example.com:other/lib");
        assert_eq!(resolve("/srv/shop", "https://example.com/lib"), "https://example.com/lib");
    }
}
