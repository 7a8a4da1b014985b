//! The mock forge's data, for both GitHub and GitLab.

use std::collections::{HashMap, VecDeque};

use jiff::{SignedDuration, Timestamp};
use tempfile::TempDir;

use super::app::AppKey;
use super::ci::{Check, Pipeline};
use crate::{Answer, Asked, Ci, Fault, Topic, USERS, Verdict, git};

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Github,
    Gitlab,
}

/// Counts of the requests to the API. Git's requests are not counted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    pub all: u64,
    /// These requests count against the rate limit. A 304 from GitHub does not.
    pub charged: u64,
}

#[derive(Default)]
pub struct Filing {
    pub labels: Vec<String>,
    pub assignees: Vec<String>,
    /// These are GitHub's sub-issues.
    pub children: Vec<u64>,
    pub blocked_by: Vec<String>,
    pub unwanted: bool,
    /// Each upload has its id and its content.
    pub images: Vec<(String, Vec<u8>)>,
}

/// An issue or a pull request.
pub struct Item {
    pub topic: Topic,
    pub author: String,
    pub title: String,
    pub body: String,
    pub open: bool,
    pub updated: Timestamp,
    pub branch: String,
    pub base: String,
    pub head: String,
    pub draft: bool,
    pub merged: bool,
    /// This is true if it has been read since one of its branches moved. The first read finds mergeability unknown.
    pub examined: bool,
    pub filing: Filing,
}

#[derive(Clone, PartialEq)]
pub enum Role {
    Comment,
    Review {
        verdict: Verdict,
        commit: String,
    },
    /// `thread` is the id of the thread's first note.
    Line {
        thread: u64,
        review: u64,
        file: String,
        line: u32,
    },
}

#[derive(Clone)]
pub struct Note {
    pub id: u64,
    pub on: Topic,
    pub author: String,
    pub body: String,
    pub role: Role,
    pub created: Timestamp,
    pub updated: Timestamp,
}

pub struct World {
    pub dialect: Dialect,
    pub url: String,
    pub storage_url: String,
    pub bare: TempDir,
    pub branches: HashMap<String, String>,
    pub items: Vec<Item>,
    pub notes: Vec<Note>,
    pub labels: Vec<String>,
    pub resolved: Vec<u64>,
    pub checks: Vec<Check>,
    pub pipelines: Vec<Pipeline>,
    /// The token lacks the permission for each path that has one of these parts.
    pub forbidden: Vec<String>,
    /// The name and address of each picture that was stored for a text.
    pub pictures: Vec<(String, String)>,
    /// These notes arrive just before the next request for a merge request's threads.
    pub late_notes: Vec<Note>,
    /// The token may only read.
    pub read_only: bool,
    /// A rule for all branches demands signatures. The value says whether atta's account may bypass it.
    pub signature_rule: Option<bool>,
    pub app: Option<AppKey>,
    pub app_tokens: HashMap<String, Timestamp>,
    pub token_life: SignedDuration,
    pub drafts: bool,
    pub page_size: Option<usize>,
    pub allowance: u64,
    /// GitHub counts `search` and `graphql` apart from the other requests.
    pub used_up: Vec<&'static str>,
    pub reset: Timestamp,
    pub faults: VecDeque<Fault>,
    pub counts: Counts,
    pub exchanges: Vec<(Asked, Answer)>,
    pub quick_actions: Vec<String>,
    ids: u64,
}

pub fn now() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap()
}

/// Times are whole seconds, and each change advances them, so that no test depends on how fast it runs.
pub fn advance(time: &mut Timestamp) {
    *time = now().max(*time + SignedDuration::from_secs(1));
}

pub fn permission(user: &str) -> Option<&'static str> {
    USERS.iter().find(|(name, _)| name.eq_ignore_ascii_case(user)).map(|(_, permission)| *permission)
}

impl World {
    pub fn new(dialect: Dialect) -> Self {
        let bare = tempfile::tempdir().unwrap();
        git(bare.path(), &["init", "-q", "--bare", "-b", "main"]).unwrap();
        git::commit(bare.path().to_str().unwrap(), "owner", "main", "README.md", "# shop\n");
        let mut world = Self {
            dialect,
            url: String::new(),
            storage_url: String::new(),
            bare,
            branches: HashMap::new(),
            items: Vec::new(),
            notes: Vec::new(),
            labels: Vec::new(),
            resolved: Vec::new(),
            checks: Vec::new(),
            pipelines: Vec::new(),
            forbidden: Vec::new(),
            pictures: Vec::new(),
            late_notes: Vec::new(),
            read_only: false,
            signature_rule: None,
            app: None,
            app_tokens: HashMap::new(),
            token_life: SignedDuration::from_hours(1),
            drafts: true,
            page_size: None,
            used_up: Vec::new(),
            allowance: 5000,
            reset: now() + SignedDuration::from_hours(1),
            faults: VecDeque::new(),
            counts: Counts::default(),
            exchanges: Vec::new(),
            quick_actions: Vec::new(),
            // Real ids do not fit in 32 bits either.
            ids: 5_000_000_000,
        };
        world.read_branches();
        world
    }

    pub fn next_id(&mut self) -> u64 {
        self.ids += 1;
        self.ids
    }

    pub fn user_of(&self, token: &str) -> Option<String> {
        if self.app_tokens.get(token).is_some_and(|expires| *expires > now()) {
            return Some(AppKey::LOGIN.into());
        }
        token.strip_prefix("token-of-").filter(|user| permission(user).is_some()).map(Into::into)
    }

    pub fn item(&mut self, topic: Topic) -> Option<&mut Item> {
        self.items.iter_mut().find(|item| item.topic == topic)
    }

    pub fn pulls(&self) -> impl DoubleEndedIterator<Item = &Item> {
        self.items.iter().filter(|item| matches!(item.topic, Topic::Pull(_)))
    }

    pub fn notes_on(&self, topic: Topic) -> impl Iterator<Item = &Note> {
        self.notes.iter().filter(move |note| note.on == topic)
    }

    /// Gives each thread's notes, oldest first.
    pub fn threads(&self, pull: Topic) -> Vec<Vec<&Note>> {
        let of = |first: &Note| {
            self.notes_on(pull)
                .filter(|note| matches!(note.role, Role::Line { thread, .. } if thread == first.id))
                .collect::<Vec<_>>()
        };
        self.notes_on(pull).map(of).filter(|notes| !notes.is_empty()).collect()
    }

    pub fn touch(&mut self, topic: Topic) -> &mut Item {
        let item = self.item(topic).unwrap_or_else(|| panic!("there is no {topic:?}"));
        advance(&mut item.updated);
        item
    }

    /// `kind` is `Topic::Issue` or `Topic::Pull`, which share their numbers on GitHub only.
    pub fn add_item(&mut self, kind: fn(u64) -> Topic, author: &str, title: &str, body: &str) -> &mut Item {
        let rivals =
            self.items.iter().filter(|item| self.dialect == Dialect::Github || kind(item.topic.number()) == item.topic);
        let topic = kind(rivals.count() as u64 + 1);
        self.items.push(Item {
            topic,
            author: author.into(),
            title: title.into(),
            body: body.into(),
            open: true,
            updated: now(),
            branch: String::new(),
            base: String::new(),
            head: String::new(),
            draft: false,
            merged: false,
            examined: false,
            filing: Default::default(),
        });
        self.items.last_mut().unwrap()
    }

    pub fn add_pull(&mut self, author: &str, [branch, base, title, body]: [&str; 4], draft: bool) -> Topic {
        let head = self.branches.get(branch).cloned().unwrap_or_default();
        let pull = self.add_item(Topic::Pull, author, title, body);
        (pull.branch, pull.base, pull.head, pull.draft) = (branch.into(), base.into(), head, draft);
        pull.topic
    }

    pub fn has_open_pull(&self, branch: &str, base: &str) -> bool {
        self.pulls().any(|pull| pull.open && pull.branch == branch && pull.base == base)
    }

    pub fn add_note(&mut self, on: Topic, author: &str, body: &str, mut role: Role) -> Note {
        let id = self.next_id();
        if let Role::Line { thread: thread @ 0, .. } = &mut role {
            *thread = id;
        }
        self.touch(on);
        self.notes.push(Note {
            id,
            on,
            author: author.into(),
            body: body.into(),
            role,
            created: now(),
            updated: now(),
        });
        self.notes.last().unwrap().clone()
    }

    /// Without a body, the comment is deleted.
    pub fn change_note(&mut self, id: &str, body: Option<&str>) -> Option<Note> {
        let place = self.notes.iter().position(|note| note.id.to_string() == id && note.role == Role::Comment)?;
        self.touch(self.notes[place].on);
        let Some(body) = body else { return Some(self.notes.remove(place)) };
        self.notes[place].body = body.into();
        advance(&mut self.notes[place].updated);
        Some(self.notes[place].clone())
    }

    pub fn add_pipeline(&mut self, pipeline: Pipeline) -> u64 {
        let id = self.next_id();
        self.pipelines.push(Pipeline { id, ..pipeline });
        id
    }

    pub fn pipeline(&self, id: &str) -> Option<&Pipeline> {
        self.pipelines.iter().find(|pipeline| pipeline.id.to_string() == id)
    }

    pub fn add_check(&mut self, commit: &str, pipeline: Option<u64>, name: &str, state: Ci, log: &str) -> &mut Check {
        let (id, commit, name, log) = (self.next_id(), commit.into(), name.into(), log.into());
        self.checks.push(Check { id, commit, pipeline, name, state, log, held: None, is_report: false });
        self.checks.last_mut().unwrap()
    }

    pub fn start_again(&mut self, job: &Check) -> &Check {
        self.add_check(&job.commit, job.pipeline, &job.name, Ci::Pending, "")
    }

    pub fn latest_checks(&self, commit: &str) -> Vec<&Check> {
        let of_commit = || self.checks.iter().filter(|check| check.commit == commit);
        let replaces =
            |new: &Check, old: &Check| (&new.name, new.pipeline) == (&old.name, old.pipeline) && new.id > old.id;
        of_commit().filter(|check| !of_commit().any(|other| replaces(other, check))).collect()
    }

    pub fn jobs(&self, pipeline: &Pipeline) -> Vec<&Check> {
        self.latest_checks(&pipeline.commit).into_iter().filter(|job| job.pipeline == Some(pipeline.id)).collect()
    }

    /// A pipeline without jobs has not begun.
    pub fn state_of(&self, pipeline: &Pipeline) -> Ci {
        let jobs = self.jobs(pipeline);
        let worst_first = [Ci::Pending, Ci::Failed, Ci::Broken, Ci::Passed];
        let worst = worst_first.into_iter().find(|state| jobs.iter().any(|job| job.state == *state));
        pipeline.outcome.or(worst).unwrap_or(Ci::Pending)
    }

    pub fn job(&self, id: &str) -> Option<Check> {
        self.checks.iter().find(|check| check.pipeline.is_some() && check.id.to_string() == id).cloned()
    }

    /// Call this after a push or a merge.
    pub fn read_branches(&mut self) {
        let refs = self.git(&["for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads"]).unwrap();
        let branches =
            refs.lines().filter_map(|line| line.split_once(' ')).map(|(name, head)| (name.into(), head.into()));
        let before = std::mem::replace(&mut self.branches, branches.collect());
        for pull in self.items.iter_mut().filter(|item| item.open && matches!(item.topic, Topic::Pull(_))) {
            pull.examined &= before.get(&pull.base) == self.branches.get(&pull.base);
            match self.branches.get(&pull.branch) {
                Some(head) if *head == pull.head => continue,
                Some(head) => (pull.head, pull.examined) = (head.clone(), false),
                None => pull.open = false,
            }
            advance(&mut pull.updated);
        }
    }

    pub fn mergeable(&mut self, topic: Topic) -> Option<bool> {
        let pull = self.item(topic).filter(|pull| pull.open)?;
        let (base, head) = (pull.base.clone(), pull.head.clone());
        std::mem::replace(&mut pull.examined, true)
            .then(|| self.git(&["merge-tree", "--write-tree", &base, &head]).is_ok())
    }

    pub fn merge(&mut self, topic: Topic) -> Result<(), String> {
        let pull = self.item(topic).filter(|pull| pull.open && !pull.draft).ok_or("it is closed, or a draft")?;
        let (base, head) = (format!("refs/heads/{}", pull.base), pull.head.clone());
        let tree = self.git(&["merge-tree", "--write-tree", &base, &head]).map_err(|_| "it conflicts")?;
        let commit = self.git(&["commit-tree", &tree, "-p", &base, "-p", &head, "-m", "Merge"])?;
        self.git(&["update-ref", &base, &commit])?;
        let pull = self.touch(topic);
        (pull.open, pull.merged) = (false, true);
        self.read_branches();
        Ok(())
    }

    pub fn git(&self, arguments: &[&str]) -> Result<String, String> {
        git(self.bare.path(), arguments)
    }
}
