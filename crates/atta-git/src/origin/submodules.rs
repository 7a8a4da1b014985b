//! Gathers each submodule's pinned commit, so that a missing one stops a run before it costs anything.

use std::collections::VecDeque;
use std::path::Path;

use anyhow::Result;
use atta_wire::{Problem, Submodule};

use super::Origin;
use super::base::FETCH;
use crate::git::Git;
use crate::mirror::init_bare;

impl Origin {
    pub(super) async fn submodules(
        &self,
        commit: &str,
        remote: Option<&str>,
        sources: &Path,
    ) -> Result<Vec<Submodule>> {
        let mut queue = VecDeque::from_iter(declared(&self.git, commit).await?);
        if queue.is_empty() {
            return Ok(Vec::new());
        }
        let own_url = match remote {
            Some(remote) => self.git.text(&["remote", "get-url", "--", remote]).await?,
            None => self.root.display().to_string(),
        };
        queue.iter_mut().for_each(|(_, url)| *url = resolve(&own_url, url));
        init_bare(sources).await?;
        let store = Git::as_user(sources).env("GIT_DIR", sources);
        let mut found = Vec::new();
        while let Some((submodule, url)) = queue.pop_front() {
            self.gather(&store, &submodule, &url).await?;
            for (nested, nested_url) in declared(&store, &submodule.commit).await? {
                queue.push_back((
                    Submodule { path: format!("{}/{}", submodule.path, nested.path), ..nested },
                    resolve(&url, &nested_url),
                ));
            }
            found.push(submodule);
        }
        Ok(found)
    }

    /// From the user's own copy if that has the commit, else from its URL.
    async fn gather(&self, store: &Git, submodule: &Submodule, url: &str) -> Result<(), Problem> {
        let (commit, local) = (&submodule.commit, self.root.join(&submodule.path).display().to_string());
        let keep = format!("refs/atta/{commit}");
        let (exact, all) = (format!("{commit}:{keep}"), format!("+refs/heads/*:refs/seen/{commit}/*"));
        let mut cause = "the commit is not there".to_owned();
        for (source, refspec) in [(local.as_str(), &exact), (url, &exact), (url, &all)] {
            if store.commit_of(commit).await.is_some() {
                return Ok(());
            }
            if let Err(error) = store.bytes(&[&FETCH[..], &["--update-shallow", "--", source, refspec]].concat()).await
            {
                cause = atta_flow::text::headline(&error.to_string(), 300);
            }
        }
        store.commit_of(commit).await.map(drop).ok_or_else(|| {
            let hint = "see that `git submodule update --init --recursive` works here";
            Problem::new(format!("submodule `{}` cannot be fetched at {commit}: {cause}", submodule.path), hint)
        })
    }
}

/// The submodules that a commit both declares and pins, each with its URL.
async fn declared(git: &Git, commit: &str) -> Result<Vec<(Submodule, String)>> {
    let entries =
        git.list(&["config", "-z", "--blob", &format!("{commit}:.gitmodules"), "--list"]).await.unwrap_or_default();
    let entries: Vec<(&str, &str)> = entries.iter().filter_map(|entry| entry.split_once('\n')).collect();
    let mut found = Vec::new();
    for (name, path) in
        entries.iter().filter_map(|(key, path)| Some((key.strip_suffix(".path")?, path.trim_end_matches('/'))))
    {
        let url = entries.iter().find(|(key, _)| key.strip_suffix(".url") == Some(name)).map_or("", |(_, url)| url);
        let listed = git.list(&["ls-tree", "-z", commit, "--", path]).await.unwrap_or_default();
        let pinned = listed.first().and_then(|entry| entry.strip_prefix("160000 commit ")?.split_once('\t'));
        found.extend(pinned.map(|(commit, path)| {
            (
                Submodule {
                    path: path.to_owned(),
                    commit: commit.to_owned(),
                    name: name.trim_start_matches("submodule.").to_owned(),
                },
                url.to_owned(),
            )
        }));
    }
    Ok(found)
}

/// A URL that starts with `./` or `../` is relative to the parent repository's.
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
