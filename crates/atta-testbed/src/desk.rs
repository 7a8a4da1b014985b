use crate::Said;

/// A ticket matches the filter if it has this label. On Redmine it is a category, and on Notion a tag.
pub const LABEL: &str = "atta";

/// What people do in a tracker that has the users `atta`, `owner` and `stranger`. The default user is `owner`.
pub trait Desk: Send + Sync {
    /// Gives "github", "gitlab", "gitea", "redmine", "notion", "jira", "linear" or "files".
    fn tracker(&self) -> &'static str;
    /// Gives the new ticket's id. On GitLab and Gitea, a child is added to the task list in its parent's body.
    fn file_ticket(&self, user: &str, title: &str, body: &str, matching: bool, parent: Option<&str>) -> String;
    /// Replaces the whole body.
    fn edit_ticket(&self, id: &str, body: &str);
    /// On a forge, `status` is "open", "closed" or a label. A label replaces those that begin with `atta:`.
    fn set_ticket_status(&self, id: &str, status: &str);
    /// Closes the ticket as completed, or else as unwanted.
    fn close_ticket(&self, id: &str, completed: bool);
    /// Says with the tracker's own link that the ticket is blocked by another.
    fn block(&self, id: &str, by: &str);
    fn assign(&self, id: &str, user: &str);
    fn say(&self, user: &str, id: &str, text: &str);
    /// On a forge, this gives "closed", or else the last label other than [`LABEL`], or else "open".
    fn ticket_status(&self, id: &str) -> String;
    /// Gives the notes as they are stored, with their markers, oldest first.
    fn ticket_notes(&self, id: &str) -> Vec<Said>;
    fn ticket_url(&self, id: &str) -> String;

    /// Marks the discussion as resolved, if the tracker has such a thing.
    fn resolve_notes(&self, _id: &str) {}

    /// Gives the tracker's name for the user.
    fn account(&self, user: &str) -> String {
        user.into()
    }
}

pub fn forge_status(open: bool, labels: &[String]) -> String {
    let label = labels.iter().rfind(|name| *name != LABEL);
    if open { label.map_or("open", String::as_str) } else { "closed" }.into()
}

pub fn with_task(body: &str, child: u64) -> String {
    format!("{body}\n- [ ] #{child}")
}
