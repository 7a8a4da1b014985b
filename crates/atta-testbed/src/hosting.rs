/// The repository of each mock forge.
pub const REPO: &str = "team/shop";
/// Each user has this permission on the repository.
pub const USERS: [(&str, &str); 5] =
    [("owner", "admin"), ("atta", "write"), ("reviewer", "write"), ("lint-bot", "write"), ("stranger", "read")];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    Issue(u64),
    Pull(u64),
}

impl Topic {
    pub fn number(self) -> u64 {
        let (Self::Issue(number) | Self::Pull(number)) = self;
        number
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Approve,
    RequestChanges,
    Comment,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ci {
    Pending,
    Passed,
    Failed,
    Broken,
}

impl Ci {
    /// Gives the state as a commit status of GitHub or Gitea.
    pub(crate) fn status(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Passed => "success",
            Self::Failed => "failure",
            Self::Broken => "error",
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct LineComment<'a> {
    pub file: &'a str,
    pub line: u32,
    pub body: &'a str,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Said {
    pub author: String,
    pub body: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PullSeen {
    pub number: u64,
    /// This is the title that people see, with a draft's prefix on a forge that uses one.
    pub title: String,
    pub body: String,
    pub branch: String,
    pub head: String,
    pub draft: bool,
    pub open: bool,
    pub merged: bool,
}

/// What people and CI do on a forge that has one repository, with a README.md on `main`, and [`USERS`].
pub trait Hosting: Send + Sync {
    /// Gives "github", "gitlab" or "gitea".
    fn kind(&self) -> &'static str;
    /// Gives the web root. The API is in the usual place under it.
    fn url(&self) -> String;
    fn token(&self, user: &str) -> String;
    fn file_issue(&self, user: &str, title: &str, body: &str) -> u64;
    fn comment(&self, user: &str, on: Topic, body: &str);
    fn review(&self, user: &str, pull: u64, verdict: Verdict, body: &str, lines: &[LineComment]);
    /// On Gitea the result is a commit status, with the log as its description.
    fn set_ci(&self, commit: &str, name: &str, state: Ci, log: &str);
    fn merge(&self, pull: u64);
    fn close(&self, topic: Topic);
    /// Gives the pull requests in any state, oldest first.
    fn pulls(&self) -> Vec<PullSeen>;
    fn comments(&self, on: Topic) -> Vec<Said>;
    /// Gives the line comments and their replies, oldest first.
    fn line_comments(&self, pull: u64) -> Vec<Said>;

    /// Gives the repository's owner and name.
    fn full_name(&self) -> String {
        REPO.to_owned()
    }

    fn issue_url(&self, number: u64) -> String {
        format!(
            "{}/{}{}/issues/{number}",
            self.url(),
            self.full_name(),
            if self.kind() == "gitlab" { "/-" } else { "" }
        )
    }

    /// Gives a URL that has the user's token in it.
    fn clone_url(&self, user: &str) -> String {
        let url = self.url().replacen("://", &format!("://{user}:{}@", self.token(user)), 1);
        format!("{url}/{}.git", self.full_name())
    }

    /// Pushes one file, and gives the commit. A new branch begins at `main`.
    fn commit(&self, user: &str, branch: &str, file: &str, text: &str) -> String {
        crate::git::commit(&self.clone_url(user), user, branch, file, text)
    }
}
