//! Finds out which forge, repository and issue an address refers to.

use std::sync::Arc;
use std::time::Duration;

use url::Url;

use super::{ForgeKind, Settings};
use crate::LocalThrottle;
use crate::http::Client;
use crate::json::Lenient;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Remote {
    /// The kind is known only for public hosts. [`probe`] asks other servers.
    pub kind: Option<ForgeKind>,
    pub url: String,
    /// The whole path. For a server under a sub-path it starts with that sub-path, until [`Remote::locate`] removes it.
    pub repo: String,
}

impl Remote {
    /// Asks the server which kind it is, and finds where its root ends and the repository's name starts.
    pub async fn locate(mut self) -> Option<Self> {
        while self.kind.is_none() {
            self.kind = probe(&self.url).await;
            if self.kind.is_none() {
                let (folder, repo) = self.repo.split_once('/').filter(|(_, rest)| rest.contains('/'))?;
                self = Self { kind: None, url: format!("{}/{folder}", self.url), repo: repo.to_owned() };
            }
        }
        Some(self)
    }
}

/// Reads an http(s), ssh or scp-like remote. A user and a password are dropped.
pub fn recognise(remote_url: &str) -> Option<Remote> {
    let text = remote_url.trim();
    let url = if text.contains("://") {
        Url::parse(text).ok()?
    } else {
        // Git reads a slash before the colon as a local path, and a single letter as a drive.
        let (host, path) = text.split_once(':').filter(|(host, _)| host.len() > 1 && !host.contains('/'))?;
        Url::parse(&format!("ssh://{host}/{path}")).ok()?
    };
    let host = url.host_str()?.to_lowercase();
    let (kind, root) = match (host.as_str(), url.scheme()) {
        ("github.com" | "www.github.com" | "ssh.github.com", _) => {
            (Some(ForgeKind::Github), "https://github.com".into())
        }
        ("gitlab.com" | "www.gitlab.com" | "altssh.gitlab.com", _) => {
            (Some(ForgeKind::Gitlab), "https://gitlab.com".into())
        }
        ("codeberg.org" | "gitea.com", _) => (Some(ForgeKind::Gitea), format!("https://{host}")),
        _ if host.ends_with(".ghe.com") => (Some(ForgeKind::Github), format!("https://{host}")),
        (_, "http" | "https") => (None, url.origin().ascii_serialization()),
        (_, "ssh" | "git+ssh" | "git") => (None, format!("https://{host}")),
        _ => return None,
    };
    let path = url.path().trim_matches('/');
    let repo = path.strip_suffix(".git").unwrap_or(path);
    repo.contains('/').then(|| Remote { kind, url: root, repo: repo.to_owned() })
}

/// Asks which kind of forge answers at a web root. No credential is sent.
pub async fn probe(url: &str) -> Option<ForgeKind> {
    let http = Client::new("the forge", url, Arc::new(LocalThrottle::default())).ok()?;
    let ask = async |path| {
        let reply = tokio::time::timeout(Duration::from_secs(10), http.peek(path)).await.ok()?.ok()?;
        Some((reply.json().ok()?, reply))
    };
    let (gitea, gitlab, github) = tokio::join!(ask("/api/v1/version"), ask("/api/v4/version"), ask("/api/v3/meta"));
    // A server that requires a login is recognised by the form of its refusal.
    if github.is_some_and(|(json, reply)| {
        json["installed_version"].is_string() || reply.headers.contains_key("x-github-request-id")
    }) {
        Some(ForgeKind::Github)
    } else if gitea
        .is_some_and(|(json, _)| json["version"].is_string() || json["message"].text().contains("Only signed in user"))
    {
        Some(ForgeKind::Gitea)
    } else if gitlab.is_some_and(|(json, _)| json["revision"].is_string() || json["message"] == "401 Unauthorized") {
        Some(ForgeKind::Gitlab)
    } else {
        None
    }
}

/// Returns the issue's number if the URL is that of an issue in this repository.
pub fn issue_number(settings: &Settings, url: &str) -> Option<u64> {
    let (root, url) = (Url::parse(&settings.url).ok()?, Url::parse(url.trim()).ok()?);
    if (root.host(), root.port()) != (url.host(), url.port()) || !matches!(url.scheme(), "http" | "https") {
        return None;
    }
    let repo = format!("{}/{}/", root.path().trim_end_matches('/'), settings.repo).to_lowercase();
    let path = url.path().to_lowercase();
    let (list, number) = path.strip_prefix(&repo)?.trim_end_matches('/').rsplit_once('/')?;
    let issues =
        list == "issues" || (settings.kind == ForgeKind::Gitlab && matches!(list, "-/issues" | "-/work_items"));
    (issues && number.bytes().all(|byte| byte.is_ascii_digit())).then(|| number.parse().ok())?
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::forge::Credential;

    fn settings(kind: ForgeKind, url: &str) -> Settings {
        Settings {
            kind,
            url: url.into(),
            api_url: None,
            repo: "Team/shop".into(),
            credential: Credential::Token("t".into()),
        }
    }

    #[test]
    fn remotes_are_read_in_every_form() {
        for (remote, kind, url, repo) in [
            ("git@GitHub.com:team/shop.git", Some(ForgeKind::Github), "https://github.com", "team/shop"),
            ("ssh://git@ssh.github.com:443/team/shop", Some(ForgeKind::Github), "https://github.com", "team/shop"),
            ("https://me:secret@gitlab.com/a/b/c.git/\n", Some(ForgeKind::Gitlab), "https://gitlab.com", "a/b/c"),
            ("codeberg.org:team/shop", Some(ForgeKind::Gitea), "https://codeberg.org", "team/shop"),
            ("http://me:secret@git.test:3000/team/shop.git", None, "http://git.test:3000", "team/shop"),
            ("ssh://git@git.test:2222/team/shop.git", None, "https://git.test", "team/shop"),
        ] {
            assert_eq!(recognise(remote), Some(Remote { kind, url: url.into(), repo: repo.into() }));
        }
        for remote in
            ["", "/srv/team/shop.git", "../a:b/c", "C:/team/shop", "file:///team/shop", "https://github.com/team"]
        {
            assert_eq!(recognise(remote), None, "{remote}");
        }
    }

    #[test]
    fn only_this_repositorys_issues_have_a_number() {
        let number = |kind, url| issue_number(&settings(kind, "https://git.test/sub/"), &format!("https://{url}"));
        for url in ["git.test/sub/team/shop/issues/7", "GIT.test/sub/TEAM/Shop/issues/7/?a=b#issuecomment-1"] {
            assert_eq!(number(ForgeKind::Gitea, url), Some(7));
        }
        assert_eq!(number(ForgeKind::Gitlab, "git.test/sub/team/shop/-/issues/7"), Some(7));
        for url in [
            "git.test/sub/team/shop/pulls/7",
            "git.test/sub/team/shop2/issues/7",
            "git.test/sub/team/shop/inner/-/issues/7",
            "git.test/sub/team/shop/issues/+7",
            "git.test:8443/sub/team/shop/issues/7",
            "other.test/sub/team/shop/issues/7",
        ] {
            assert_eq!(number(ForgeKind::Gitlab, url), None, "{url}");
        }
    }

    #[test]
    fn githubs_api_has_its_own_host_except_on_a_server_of_ones_own() {
        let api = |url| settings(ForgeKind::Github, url).api();
        assert_eq!(api("https://github.com/"), "https://api.github.com");
        assert_eq!(api("https://acme.ghe.com"), "https://api.acme.ghe.com");
        assert_eq!(api("https://git.test"), "https://git.test/api/v3");
    }
}
