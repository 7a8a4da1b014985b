//! Chooses and fetches the commit that a run starts from.

use std::path::Path;

use anyhow::Result;
use atta_text::{english, headline};
use atta_wire::{Base, CommitId, Problem, digest};
use atta_wire::{Note, NoteKind};

use super::repository::{FETCH, Origin};
use super::settings::Settings;
use super::tags::TagSet;

const SHA1_DIGITS: usize = 40;

/// The base of a new run, with its tags and with notes for the user.
pub struct ResolvedBase {
    pub base: Base,
    /// This is the blob that `base.tags` names.
    pub tags: Vec<u8>,
    pub notes: Vec<Note>,
}

/// The base branch on the remote.
pub(super) struct RemoteTip {
    pub branch: String,
    pub commit: CommitId,
    /// This is empty unless the tags were requested and the remote answered.
    tags: TagSet,
}

fn sha256() -> Problem {
    Problem::new(english!("git.sha256"), english!("git.sha256_hint"))
}

impl Origin {
    /// Resolves the base of a new run. If `wanted` is empty, this uses the remote's default branch, or else the current
    /// branch. `sources` is the repository in which atta stores submodules.
    pub async fn base(&self, wanted: &str, lfs_content: bool, sources: &Path) -> Result<ResolvedBase> {
        let (resolved, uncommitted) =
            tokio::join!(self.resolve(wanted, lfs_content, sources), self.uncommitted(&[":!atta.toml", ":!.atta"]));
        let mut resolved = resolved?;
        resolved
            .notes
            .extend((!uncommitted.is_empty()).then(|| Note::new(NoteKind::Local, english!("git.uncommitted"))));
        Ok(resolved)
    }

    async fn resolve(&self, wanted: &str, lfs_content: bool, sources: &Path) -> Result<ResolvedBase> {
        let (format, current, settings, remote) = tokio::join!(
            self.git.text(&["rev-parse", "--show-object-format"]),
            self.current_branch(),
            Settings::read(&self.git, &[]),
            self.remote(),
        );
        if format? != "sha1" {
            return Err(sha256().into());
        }
        let (mut notes, mut about_checkout) = (Vec::new(), Vec::new());
        let (asked, remote_name) = (self.forge.as_ref().or(remote.as_ref()), remote.as_deref().unwrap_or("origin"));
        let theirs = match asked {
            Some(asked) => self.remote_tip(asked, remote_name, wanted, true, &mut notes).await,
            None => None,
        };
        if theirs.as_ref().is_some_and(|tip| tip.commit.len() != SHA1_DIGITS) {
            return Err(sha256().into());
        }
        let branch = match &theirs {
            Some(tip) => tip.branch.clone(),
            None if wanted.is_empty() => current.clone().unwrap_or_else(|| "HEAD".to_owned()),
            None => wanted.to_owned(),
        };
        let commit = self
            .choose_base_commit(&branch, theirs.as_ref().map(|tip| tip.commit.clone()), &mut about_checkout)
            .await?;
        if wanted.is_empty() && current.as_ref().is_some_and(|current| *current != branch) {
            notes.push(english!("git.default_branch", branch));
        }
        let (author, filters, refs, tree, submodules) = tokio::join!(
            self.author(&settings),
            self.user_filter_rules(&settings),
            self.refs_for(&branch, theirs.is_some() || current.as_ref() == Some(&branch), remote_name),
            self.git.tree_of(&commit),
            self.submodules(&commit, remote.as_deref(), sources),
        );
        if lfs_content {
            self.fetch_lfs(&commit, remote.as_deref()).await?;
        }
        let (author_name, author_email) = author?;
        let (tree, submodules) = (tree?, submodules?);
        let mut base = Base {
            branch,
            commit: commit.into(),
            tree,
            submodules,
            lfs_content,
            author_name,
            author_email,
            refs,
            filters,
            ignores_case: settings.is_on("core.ignorecase"),
            ..Base::default()
        };
        let tags = self.tags_with(&base, asked.cloned().zip(theirs.map(|tip| tip.tags)), sources, &mut notes).await?;
        if !tags.is_empty() {
            base.tags = digest(&tags);
        }
        let local = about_checkout.into_iter().map(|text| Note::new(NoteKind::Local, text));
        Ok(ResolvedBase { base, tags, notes: notes.into_iter().map(Note::from).chain(local).collect() })
    }

    /// Returns the refs that point to the base in a checkout. A base that was given as a commit or a tag has none.
    async fn refs_for(&self, given: &str, is_branch: bool, remote: &str) -> Vec<String> {
        let full = match is_branch {
            true => format!("refs/heads/{given}"),
            false => {
                let args = ["rev-parse", "--quiet", "--verify", "--symbolic-full-name", "--end-of-options", given];
                self.git.try_text(&args).await.unwrap_or_default()
            }
        };
        let tracked = || Some(full.strip_prefix("refs/remotes/")?.split_once('/')?.1);
        let Some(name) = full.strip_prefix("refs/heads/").or_else(tracked) else { return Vec::new() };
        let mut refs = vec![format!("refs/heads/{name}"), format!("refs/remotes/origin/{name}")];
        refs.extend((remote.split('/').next() != Some("origin")).then(|| format!("refs/remotes/{remote}/{name}")));
        refs
    }

    /// Returns the branch's name and its commit on the remote. If the remote does not answer, the last fetched commit
    /// is used.
    pub(super) async fn remote_tip(
        &self,
        asked: &str,
        remote: &str,
        wanted: &str,
        with_tags: bool,
        notes: &mut Vec<String>,
    ) -> Option<RemoteTip> {
        let error = match self.fetch_tip(asked, wanted, with_tags).await {
            Ok(tip) => return tip,
            Err(error) => headline(&error.to_string(), 200),
        };
        notes.push(english!("git.remote_unreachable", remote, error));
        let tracking = format!("refs/remotes/{remote}/");
        let name = match wanted {
            "" => self.git.try_text(&["symbolic-ref", "--quiet", &format!("{tracking}HEAD")]).await?,
            branch => format!("{tracking}{branch}"),
        };
        let (branch, commit) = (name.strip_prefix(&tracking)?.to_owned(), self.git.commit_of(&name).await?);
        Some(RemoteTip { branch, commit, tags: TagSet::default() })
    }

    async fn fetch_tip(&self, remote: &str, wanted: &str, with_tags: bool) -> Result<Option<RemoteTip>> {
        let name = if wanted.is_empty() { "HEAD".to_owned() } else { format!("refs/heads/{wanted}") };
        let listed = self.list_remote(remote, &[&name, "refs/tags/*"][..1 + usize::from(with_tags)]).await?;
        let mut values = listed
            .lines()
            .filter_map(|line| line.split_once('\t'))
            .filter(|(_, named)| *named == name)
            .map(|(value, _)| value);
        let (branch, commit) = match (values.next(), values.next()) {
            (Some(link), Some(commit)) => (link.trim_start_matches("ref: refs/heads/"), commit),
            (Some(commit), None) if !wanted.is_empty() => (wanted, commit),
            _ => return Ok(None),
        };
        if commit.len() == SHA1_DIGITS && self.git.commit_of(commit).await.is_none() {
            // In a shallow clone, fetching a new branch would otherwise download its whole history.
            let copies = ["for-each-ref", &format!("refs/heads/{branch}"), &format!("refs/remotes/*/{branch}")];
            let is_new = !self.shallow_ends().is_empty() && self.git.text(&copies).await?.is_empty();
            let depth: &[&str] = if is_new { &["--depth=1"] } else { &[] };
            self.git.bytes(&[&FETCH, depth, &["--", remote, &format!("refs/heads/{branch}")]].concat()).await?;
        }
        Ok(Some(RemoteTip { branch: branch.to_owned(), commit: commit.into(), tags: TagSet::parse(&listed) }))
    }

    pub(super) async fn choose_base_commit(
        &self,
        branch: &str,
        theirs: Option<CommitId>,
        notes: &mut Vec<String>,
    ) -> Result<CommitId, Problem> {
        match (self.git.commit_of(&format!("refs/heads/{branch}")).await, theirs) {
            (Some(ours), Some(theirs)) if self.forge.is_some() => {
                let ahead = !self.git.is_ancestor(&ours, &theirs).await;
                notes.extend(ahead.then(|| english!("git.ahead_of_forge", branch)));
                Ok(theirs)
            }
            (Some(ours), Some(theirs)) if ours == theirs || self.git.is_ancestor(&theirs, &ours).await => Ok(ours),
            (Some(ours), Some(theirs)) if !self.git.is_ancestor(&ours, &theirs).await => {
                notes.push(english!("git.diverged", branch));
                Ok(theirs)
            }
            (_, Some(commit)) | (Some(commit), None) => Ok(commit),
            (None, None) => match self.git.commit_of(branch).await {
                Some(commit) => Ok(commit),
                // A colony's own clone of a forge's repository has no HEAD.
                None if self.forge.is_none() && self.git.commit_of("HEAD").await.is_none() => {
                    Err(Problem::new(english!("git.no_commit"), english!("git.no_commit_hint")))
                }
                None => Err(Problem::new(english!("git.no_base", branch), english!("git.no_base_hint"))),
            },
        }
    }
}
