//! GitLab's replies, and their conversion to the common model.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::json;

use crate::cut;
use crate::forge::common::{self, WireComment, some};
use crate::forge::model::{self, Comment, Pull, Review, Thread, Verdict};
use crate::json::nullable;

const DRAFT: &[&str] = &["Draft:", "[Draft]", "(Draft)"];
/// The lowest access level that may push.
const DEVELOPER: u64 = 30;
/// GitLab stores a review's summary and its verdict within this many seconds.
const SUMMARY_SECONDS: i64 = 30;

/// Disables quick actions. GitLab runs one only at the start of a line, after it drops carriage returns, so a space in
/// front prevents it. Markdown does not show the space.
pub fn body(text: &str) -> String {
    let lines = text.replace('\r', "").replace("\n/", "\n /");
    // GitLab may trim the text first, which would remove a space before the first line.
    let guard = if lines.trim_start().starts_with('/') { "<!-- -->\n " } else { "" };
    cut(&format!("{guard}{lines}"), 1_000_000).into()
}

pub fn title(text: &str, draft: bool) -> String {
    let prefix = if draft { "Draft: " } else { "" };
    format!("{prefix}{}", common::without_prefixes(&common::title(text), DRAFT))
}

#[derive(Clone, Default, Deserialize)]
pub struct User {
    pub username: String,
    bot: Option<bool>,
}

impl From<User> for model::User {
    fn from(User { username: login, bot }: User) -> Self {
        // An author has no `bot` field, but the accounts of access tokens have names of a fixed pattern.
        let parts: Vec<_> = login.split('_').collect();
        let named = matches!(parts[..], ["project" | "group", _, bot, ..] if bot.starts_with("bot"));
        Self { bot: bot == Some(true) || named || login.starts_with("service_account_"), login }
    }
}

/// A result of the search for users.
#[derive(Deserialize)]
pub struct Account {
    pub id: u64,
    pub username: String,
}

#[derive(Deserialize)]
pub struct Member {
    access_level: u64,
    state: String,
}

impl Member {
    pub fn may_write(&self) -> bool {
        self.access_level >= DEVELOPER && self.state == "active"
    }
}

#[derive(Deserialize)]
pub struct Project {
    default_branch: String,
    permissions: Option<Permissions>,
}

#[derive(Deserialize)]
struct Permissions {
    #[serde(deserialize_with = "nullable")]
    project_access: Option<Access>,
    #[serde(deserialize_with = "nullable")]
    group_access: Option<Access>,
}

#[derive(Deserialize)]
struct Access {
    access_level: u64,
}

impl From<Project> for model::Repository {
    fn from(project: Project) -> Self {
        let accesses = project.permissions.into_iter().flat_map(|all| [all.project_access, all.group_access]).flatten();
        let can_push = accesses.map(|access| access.access_level >= DEVELOPER).max();
        Self { default_branch: project.default_branch, can_push }
    }
}

#[derive(Deserialize)]
pub struct MergeRequest {
    iid: u64,
    web_url: String,
    state: String,
    title: String,
    #[serde(deserialize_with = "nullable")]
    description: Option<String>,
    #[serde(deserialize_with = "nullable")]
    author: User,
    source_branch: String,
    target_branch: String,
    #[serde(deserialize_with = "nullable")]
    source_project_id: Option<u64>,
    target_project_id: u64,
    #[serde(deserialize_with = "nullable")]
    sha: Option<String>,
    updated_at: String,
    // Which of these a reply has depends on the server's version.
    draft: Option<bool>,
    work_in_progress: Option<bool>,
    detailed_merge_status: Option<String>,
    merge_status: Option<String>,
    has_conflicts: Option<bool>,
    merge_commit_sha: Option<String>,
    squash_commit_sha: Option<String>,
    user_notes_count: Option<u64>,
    /// A list does not have this.
    pub head_pipeline: Option<super::ci::Pipeline>,
}

impl From<MergeRequest> for Pull {
    fn from(request: MergeRequest) -> Self {
        // The detailed status names only the first obstacle, so only the older fields show a draft's conflict.
        let mergeable = match (request.detailed_merge_status.as_deref(), request.merge_status.as_deref()) {
            (Some("checking" | "unchecked" | "preparing" | "commits_status"), _) => None,
            (Some("mergeable"), _) | (_, Some("can_be_merged")) => Some(true),
            (Some("conflict"), _) => Some(false),
            (_, Some("cannot_be_merged")) if request.has_conflicts == Some(true) => Some(false),
            _ => None,
        };
        let MergeRequest { state, title, description, sha, .. } = request;
        let changing = json!([request.updated_at, state, title, description, sha, request.user_notes_count]);
        Self {
            number: request.iid,
            url: request.web_url,
            state: common::pull_state(&state, state == "merged"),
            draft: request.draft == Some(true) || request.work_in_progress == Some(true),
            title: common::without_prefixes(&title, DRAFT).into(),
            body: description.unwrap_or_default(),
            author: request.author.into(),
            branch: request.source_branch,
            fork: request.source_project_id != Some(request.target_project_id),
            head: sha.unwrap_or_default(),
            merge_commit: request.squash_commit_sha.or(request.merge_commit_sha),
            base: request.target_branch,
            mergeable,
            stamp: common::stamp(&changing),
        }
    }
}

#[derive(Deserialize)]
pub struct Note {
    #[serde(flatten)]
    comment: WireComment<User>,
    system: bool,
    r#type: Option<String>,
    position: Option<Position>,
    resolved: Option<bool>,
}

#[derive(Clone, Default, Deserialize)]
struct Position {
    new_path: Option<String>,
    old_path: Option<String>,
    new_line: Option<i64>,
}

impl Note {
    /// Returns false for system notes and for comments on a line.
    pub fn is_conversation(&self) -> bool {
        !self.system && !matches!(self.r#type.as_deref(), Some("DiffNote" | "LegacyDiffNote"))
    }

    /// A slash command is heard as a comment, so it must not also be part of a review or a thread.
    fn is_remark(&self) -> bool {
        self.is_conversation() && !self.text().trim_start().starts_with('/')
    }

    fn text(&self) -> &str {
        self.comment.body.as_deref().unwrap_or_default()
    }

    fn verdict(&self) -> Option<Verdict> {
        match self.text() {
            _ if !self.system => None,
            "requested changes" => Some(Verdict::ChangesRequested),
            "left review comments" => Some(Verdict::Commented),
            "approved this merge request" => Some(Verdict::Approved),
            _ => None,
        }
    }
}

impl From<Note> for Comment {
    fn from(note: Note) -> Self {
        note.comment.into()
    }
}

#[derive(Deserialize)]
pub struct Approvals {
    #[serde(deserialize_with = "nullable")]
    approved_by: Vec<Approval>,
}

#[derive(Deserialize)]
struct Approval {
    #[serde(deserialize_with = "nullable")]
    user: User,
}

/// Splits a merge request's notes into comments and reviews. GitLab has no review objects. A system note gives each
/// verdict, and a review's summary is an ordinary note that its author wrote just before that.
pub fn comments_and_reviews(notes: Vec<Note>) -> (Vec<Comment>, Vec<Review>) {
    let (mut comments, mut reviews) = (Vec::<Note>::new(), Vec::new());
    for note in notes {
        let Some(verdict) = note.verdict() else {
            comments.extend(Some(note).filter(Note::is_conversation));
            continue;
        };
        let Comment { id, author, at, .. } = note.into();
        let is_summary = |own: &mut Note| {
            let seconds = at.duration_since(own.comment.created_at).as_secs();
            own.is_remark() && own.comment.user.username == author.login && seconds <= SUMMARY_SECONDS
        };
        let body = comments.pop_if(is_summary).and_then(|summary| summary.comment.body).unwrap_or_default();
        reviews.push(Review { id, author, verdict, body, commit: None, at: Some(at) });
    }
    (common::convert(comments), reviews)
}

impl Approvals {
    /// Leaves out the approvals that no longer count.
    pub fn standing(self, mut reviews: Vec<Review>) -> Vec<Review> {
        let mut standing: BTreeSet<_> = self.approved_by.into_iter().map(|approval| approval.user.username).collect();
        reviews.reverse();
        reviews.retain(|review| review.verdict != Verdict::Approved || standing.remove(&review.author.login));
        reviews.reverse();
        reviews
    }
}

#[derive(Deserialize)]
pub struct Discussion {
    id: String,
    notes: Vec<Note>,
}

impl Discussion {
    /// Returns `None` for a single comment, and for the replies to a comment by `me`.
    pub fn thread(mut self, me: &str) -> Option<Thread> {
        self.notes.retain(|note| !note.system);
        let first = self.notes.first()?;
        if first.is_conversation() && (first.resolved.is_none() || first.comment.user.username == me) {
            return None;
        }
        let position = first.position.clone().unwrap_or_default();
        let resolved = self.notes.iter().all(|note| note.resolved == Some(true));
        self.notes.retain(|note| !note.is_conversation() || note.is_remark());
        Some(Thread {
            id: self.id,
            file: some(position.new_path).or(position.old_path).unwrap_or_default(),
            line: common::line(position.new_line),
            resolved,
            review: None,
            comments: common::convert(self.notes),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::typed;

    const AT: &str = "2026-01-01T00:00:00.000Z";

    #[test]
    fn a_forks_branch_of_the_same_name_is_not_ours_and_an_open_one_comes_first() {
        let request = |number, project, state| {
            let request = json!({
                "iid": number, "state": state, "source_branch": "work", "target_branch": "main",
                "source_project_id": project, "target_project_id": 1, "author": null, "web_url": "", "title": "",
                "description": null, "sha": null, "updated_at": AT,
            });
            Pull::from(typed::<MergeRequest>(request).unwrap())
        };
        let found =
            common::best_pull([request(3, 2, "opened"), request(2, 1, "closed"), request(1, 1, "opened")], "work");
        assert_eq!(found.unwrap().number, 1);
    }

    #[test]
    fn a_thread_outside_the_diff_counts_unless_atta_began_it() {
        let thread = |first: &str, resolved: Option<bool>| {
            let note = |by, body| {
                json!({
                    "id": 1, "system": false, "type": resolved.map(|_| "DiscussionNote"), "resolved": resolved,
                    "body": body, "author": { "username": by }, "created_at": AT, "updated_at": AT,
                })
            };
            let notes = [note(first, "Rename it"), note("bob", "/atta cancel")];
            let thread = typed::<Discussion>(json!({ "id": "d", "notes": notes })).unwrap().thread("atta")?;
            Some((thread.file, Vec::from_iter(thread.comments.into_iter().map(|comment| comment.body))))
        };
        assert_eq!(thread("ann", Some(false)), Some((String::new(), vec!["Rename it".to_owned()])));
        assert_eq!([thread("ann", None), thread("atta", Some(false))], [None, None]);
    }

    #[test]
    fn a_withdrawn_approval_is_not_a_review() {
        let note = |id, by| {
            json!({
                "id": id, "system": true, "body": "approved this merge request", "author": { "username": by },
                "created_at": AT, "updated_at": AT,
            })
        };
        let notes = typed(json!([note(1, "ann"), note(2, "bob"), note(3, "ann")])).unwrap();
        let approvals: Approvals = typed(json!({ "approved_by": [{ "user": { "username": "ann" } }] })).unwrap();
        let standing = approvals.standing(comments_and_reviews(notes).1);
        assert_eq!(standing.iter().map(|review| &review.id).collect::<Vec<_>>(), ["3"]);
    }
}
