//! Signs a run's commits on the edge, so that no worker needs the key. A signed commit has the same tree and another id.

use std::collections::HashMap;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use atta_sandbox::durable::write_private;
use atta_text::{english, headline};
use atta_wire::{Base, CommitId, Problem};
use tempfile::TempDir;

use super::merge::Packed;
use super::repository::Origin;
use super::settings::Settings;
use crate::git::{Git, trimmed};

/// A signature that takes longer is waiting for a person.
const TIMEOUT: Duration = Duration::from_secs(20);
/// With these, neither `ssh-keygen` nor GnuPG has a terminal or a window in which to ask for a passphrase.
const NO_PROMPT: [(&str, &str); 6] = [
    ("SSH_ASKPASS_REQUIRE", "force"),
    ("SSH_ASKPASS", "false"),
    ("GPG_TTY", "/dev/null"),
    ("DISPLAY", ""),
    ("WAYLAND_DISPLAY", ""),
    ("DBUS_SESSION_BUS_ADDRESS", "disabled:"),
];

pub struct CommitSigner {
    origin: Origin,
    git: Git,
    /// A key from a variable is in this folder for as long as the signer lives.
    _key: Option<TempDir>,
}

fn cannot_sign(cause: impl ToString) -> Problem {
    let cause = headline(&cause.to_string().split_whitespace().collect::<Vec<_>>().join(" "), 400);
    Problem::new(english!("git.cannot_sign", cause), english!("git.cannot_sign_hint"))
}

/// Makes `git` sign with a private key of SSH or OpenPGP, which it puts into `dir`.
async fn use_key(git: Git, key: &str, dir: &TempDir) -> Result<Git> {
    let file = dir.path().join("key");
    write_private(&file, format!("{}\n", key.replace("\r\n", "\n")))?;
    if !key.contains("BEGIN PGP PRIVATE KEY") {
        return Ok(git.set("gpg.format=ssh").set(format!("user.signingKey={}", file.display())));
    }
    let mut import = tokio::process::Command::new("gpg");
    import.args(["--batch", "--status-fd=1", "--import"]).arg(file).env("GNUPGHOME", dir.path());
    let output = import.stdin(Stdio::null()).kill_on_drop(true).output().await.context("cannot run gpg")?;
    let status = trimmed(&output.stdout);
    let imported = status.lines().find_map(|line| line.strip_prefix("[GNUPG:] IMPORT_OK ")?.split(' ').nth(1));
    let id = imported.with_context(|| trimmed(&output.stderr))?;
    Ok(git.env("GNUPGHOME", dir.path()).set("gpg.format=openpgp").set(format!("user.signingKey={id}")))
}

impl Origin {
    /// Returns `None` if there is no `key` and git is not set to sign. `key` comes with its owner's name and address.
    pub async fn signer(&self, key: Option<(&str, (String, String))>) -> Result<Option<CommitSigner>> {
        let git = NO_PROMPT.into_iter().fold(self.git.clone(), |git, (name, value)| git.env(name, value));
        let (git, (name, email), dir) = match key {
            Some((key, owner)) => {
                let dir = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir()?;
                let git = use_key(git, key, &dir).await.map_err(|error| cannot_sign(format!("{error:#}")))?;
                (git, owner, Some(dir))
            }
            None => match Settings::read(&git, &[]).await {
                settings if settings.is_on("commit.gpgsign") => (git, self.author(&settings).await?, None),
                _ => return Ok(None),
            },
        };
        let git = git.env("GIT_COMMITTER_NAME", name).env("GIT_COMMITTER_EMAIL", email);
        Ok(Some(CommitSigner { origin: self.clone(), git, _key: dir }))
    }
}

impl CommitSigner {
    /// Signs a commit that no ref leads to, to see that the key works without a person.
    pub async fn check(&self, base: &Base) -> Result<(), Problem> {
        self.commit([&base.author_name, &base.author_email, ""], &base.tree, &[], "Check the signing key\n")
            .await
            .map(drop)
    }

    /// Signs the commits of the work that are neither published nor in the base. Returns `None` if all are signed,
    /// unless they are to be signed `again`.
    pub async fn sign(
        &self,
        work: &Packed,
        base: &Base,
        published: Option<&CommitId>,
        again: bool,
    ) -> Result<Option<Packed>> {
        let (Packed(head, pack), git) = (work, self.git.offline());
        git.unpack(pack).await?;
        let mut range = vec!["rev-list", "--reverse", "--topo-order", "--end-of-options", &head.commit];
        let known = Vec::from_iter(published.into_iter().chain([&base.commit_id()]).map(|own| format!("^{own}")));
        range.extend(known.iter().map(String::as_str).chain(["--"]));
        let mut signed = HashMap::<String, String>::new();
        for commit in git.text(&range).await?.lines() {
            let raw = git.text(&["cat-file", "commit", commit]).await?;
            let (headers, message) = raw.split_once("\n\n").unwrap_or((&raw, ""));
            let values = |name: &'static str| headers.lines().filter_map(move |line| line.strip_prefix(name));
            if !again
                && values("gpgsig ").next().is_some()
                && values("parent ").all(|parent| !signed.contains_key(parent))
            {
                continue;
            }
            let (name, rest) = values("author ").next().and_then(|own| own.split_once(" <")).unwrap_or_default();
            let (email, date) = rest.split_once("> ").unwrap_or_default();
            let parents = Vec::from_iter(values("parent ").map(|own| signed.get(own).map_or(own, String::as_str)));
            let tree = values("tree ").next().unwrap_or_default();
            let new = self.commit([name, email, date], tree, &parents, &format!("{message}\n")).await?;
            signed.insert(commit.to_owned(), new);
        }
        match signed.remove(&head.commit) {
            Some(commit) => Ok(Some(self.origin.packed(commit.into(), base).await?)),
            None => Ok(None),
        }
    }

    /// `author` has the name, the address and the date. An empty date means now.
    async fn commit(&self, author: [&str; 3], tree: &str, parents: &[&str], message: &str) -> Result<String, Problem> {
        let names = ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"];
        let git = names.into_iter().zip(author).fold(self.git.clone(), |git, (name, value)| git.env(name, value));
        let args =
            Vec::from_iter(["commit-tree", "-S", tree].into_iter().chain(parents.iter().flat_map(|own| ["-p", own])));
        let made = tokio::time::timeout(TIMEOUT, git.with_input(&args, message.as_bytes())).await;
        Ok(trimmed(&made.map_err(|_| cannot_sign(english!("git.signing_timed_out")))?.map_err(cannot_sign)?))
    }
}
