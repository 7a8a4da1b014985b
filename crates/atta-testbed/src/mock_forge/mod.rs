//! Mock servers for the parts of GitHub (laid out as Enterprise Server) and GitLab that atta uses, with real git.

mod app;
mod ci;
mod gate;
mod github;
mod gitlab;
mod issues;
mod pictures;
mod replies;
mod world;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

pub use self::app::AppKey;
use self::ci::Pipeline;
pub use self::world::Counts;
use self::world::{Dialect, Note, Role, World};
use crate::background::Background;
use crate::{Answer, Asked, Ci, Fault, Hosting, LineComment, PullSeen, Said, TestAuthority, TlsServer, Topic, Verdict};

pub struct MockForge {
    world: Arc<Mutex<World>>,
    _background: Background,
    _tls: Option<[TlsServer; 2]>,
}

impl MockForge {
    pub fn github() -> Self {
        Self::start(Dialect::Github)
    }

    pub fn gitlab() -> Self {
        Self::start(Dialect::Gitlab)
    }

    fn start(dialect: Dialect) -> Self {
        let (background, world) = (Background::new(), Arc::new(Mutex::new(World::new(dialect))));
        let [url, storage_url] = [gate::answer, gate::storage].map(|answer: fn(&Mutex<World>, Asked) -> Answer| {
            let world = world.clone();
            background.serve(move |asked| answer(&world, asked))
        });
        let forge = Self { world, _background: background, _tls: None };
        forge.world().url = url;
        forge.world().storage_url = storage_url;
        forge
    }

    /// Moves the forge to an address with TLS, whose certificate is from this authority.
    pub fn with_tls(self, authority: &TestAuthority) -> Self {
        let servers = [gate::answer, gate::storage].map(|answer: fn(&Mutex<World>, Asked) -> Answer| {
            let world = self.world.clone();
            TlsServer::start(authority, &[], move |asked| answer(&world, asked))
        });
        self.world().url = servers[0].url();
        self.world().storage_url = servers[1].url();
        Self { _tls: Some(servers), ..self }
    }

    /// Gives the name and address of each stored picture.
    pub fn pictures(&self) -> Vec<(String, String)> {
        self.world().pictures.clone()
    }

    fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }

    pub fn counts(&self) -> Counts {
        self.world().counts
    }

    /// Gives every request to the API, with its answer.
    pub fn exchanges(&self) -> Vec<(Asked, Answer)> {
        self.world().exchanges.clone()
    }

    /// Queues a fault for the next request to the API.
    pub fn fail_next(&self, fault: Fault) {
        self.world().faults.push_back(fault);
    }

    pub fn set_page_size(&self, most: usize) {
        self.world().page_size = Some(most);
    }

    /// Sets how many requests the rate limit still allows, and when it resets.
    pub fn set_allowance(&self, left: u64, reset_in: Duration) {
        let mut world = self.world();
        (world.allowance, world.reset) = (left, world::now() + reset_in);
    }

    /// Uses up GitHub's separate limit for `search` or `graphql`.
    pub fn use_up(&self, resource: &'static str) {
        self.world().used_up.push(resource);
    }

    /// Behaves like a GitHub plan without draft pull requests.
    /// Sends a review on GitLab that arrives after a reader has read the reviews, and before it reads the threads.
    pub fn review_between_reads(&self, user: &str, pull: u64, body: &str, lines: &[LineComment]) {
        let mut world = self.world();
        let known = world.notes.len();
        add_review(&mut world, user, pull, Verdict::RequestChanges, body, lines);
        world.late_notes = world.notes.split_off(known);
    }

    pub fn allow_only_reads(&self) {
        self.world().read_only = true;
    }

    /// Only GitHub lets an account bypass the rule.
    pub fn require_signatures(&self, may_bypass: bool) {
        self.world().signature_rule = Some(may_bypass);
    }

    pub fn refuse_drafts(&self) {
        self.world().drafts = false;
    }

    pub fn install_app(&self, key: &AppKey, token_life: Duration) {
        let mut world = self.world();
        (world.app, world.token_life) = (Some(key.clone()), token_life.try_into().unwrap());
    }

    pub fn expire_app_tokens(&self) {
        self.world().app_tokens.values_mut().for_each(|expires| *expires = world::now());
    }

    /// Sets a result from a CI service outside the forge, which has no log and cannot be run again.
    pub fn set_status(&self, commit: &str, name: &str, state: Ci, description: &str) {
        self.world().add_check(commit, None, name, state, description);
    }

    /// Answers 403 for each path that has this part, as for a token that lacks a permission.
    pub fn forbid(&self, part: &str) {
        self.world().forbidden.push(part.into());
    }

    /// Starts a workflow run or a pipeline that has no job yet, and gives its id.
    pub fn start_pipeline(&self, commit: &str, name: &str, event: &str) -> u64 {
        let (commit, name, event) = (commit.into(), name.into(), event.into());
        self.world().add_pipeline(Pipeline { commit, name, event, ..Pipeline::default() })
    }

    /// Starts GitLab's pipeline for the merged results of a merge request's head.
    pub fn start_merged_results(&self, head: &str) -> u64 {
        let (commit, event) = (format!("merge-of-{head}"), "merge_request_event".into());
        self.world().add_pipeline(Pipeline { commit, event, merges: Some(head.into()), ..Pipeline::default() })
    }

    /// Adds a job that has triggered a child pipeline, without `strategy: depend`. Gives the child's id.
    pub fn start_child(&self, parent: u64, trigger: &str) -> u64 {
        let (commit, name, event) = (self.commit_of(parent), trigger.into(), "parent_pipeline".into());
        self.world().add_pipeline(Pipeline { commit, name, event, parent: Some(parent), ..Pipeline::default() })
    }

    pub fn set_job(&self, pipeline: u64, name: &str, state: Ci, log: &str) {
        let commit = self.commit_of(pipeline);
        self.world().add_check(&commit, Some(pipeline), name, state, log);
    }

    /// Adds a check run that an action has made, as one that shows test results does.
    pub fn add_report(&self, pipeline: u64, name: &str, state: Ci) {
        let commit = self.commit_of(pipeline);
        self.world().add_check(&commit, Some(pipeline), name, state, "").is_report = true;
    }

    /// Adds a job of GitLab with the status `manual` or `created`.
    pub fn hold_job(&self, pipeline: u64, name: &str, status: &'static str) {
        let commit = self.commit_of(pipeline);
        self.world().add_check(&commit, Some(pipeline), name, Ci::Pending, "").held = Some(status);
    }

    /// Ends a pipeline whatever its jobs say, as with an invalid file or a job with `continue-on-error`.
    pub fn end_pipeline(&self, pipeline: u64, outcome: Ci) {
        self.world().pipelines.iter_mut().find(|own| own.id == pipeline).unwrap().outcome = Some(outcome);
    }

    fn commit_of(&self, pipeline: u64) -> String {
        self.world().pipeline(&pipeline.to_string()).unwrap().commit.clone()
    }

    /// Gives the lines that GitLab has taken as quick actions.
    pub fn quick_actions(&self) -> Vec<String> {
        self.world().quick_actions.clone()
    }

    fn said(&self, on: Topic, wanted: impl Fn(&Role) -> bool) -> Vec<Said> {
        let read = |note: &Note| Said { author: note.author.clone(), body: note.body.clone() };
        self.world().notes_on(on).filter(|note| wanted(&note.role)).map(read).collect()
    }
}

fn add_review(world: &mut World, user: &str, pull: u64, verdict: Verdict, body: &str, lines: &[LineComment]) {
    let on = Topic::Pull(pull);
    // On GitLab a review's summary is an ordinary comment.
    if world.dialect == Dialect::Gitlab && !body.is_empty() {
        world.add_note(on, user, body, Role::Comment);
    }
    let commit = world.touch(on).head.clone();
    let review = world.add_note(on, user, body, Role::Review { verdict, commit }).id;
    for at in lines {
        world.add_note(on, user, at.body, Role::Line { thread: 0, review, file: at.file.into(), line: at.line });
    }
}

impl Hosting for MockForge {
    fn kind(&self) -> &'static str {
        if self.world().dialect == Dialect::Github { "github" } else { "gitlab" }
    }

    fn url(&self) -> String {
        self.world().url.clone()
    }

    fn token(&self, user: &str) -> String {
        format!("token-of-{user}")
    }

    fn file_issue(&self, user: &str, title: &str, body: &str) -> u64 {
        self.world().add_item(Topic::Issue, user, title, body).topic.number()
    }

    fn comment(&self, user: &str, on: Topic, body: &str) {
        self.world().add_note(on, user, body, Role::Comment);
    }

    fn review(&self, user: &str, pull: u64, verdict: Verdict, body: &str, lines: &[LineComment]) {
        add_review(&mut self.world(), user, pull, verdict, body, lines);
    }

    fn set_ci(&self, commit: &str, name: &str, state: Ci, log: &str) {
        let first = self.world().pipelines.iter().find(|pipeline| pipeline.commit == commit).map(|first| first.id);
        self.set_job(first.unwrap_or_else(|| self.start_pipeline(commit, "CI", "push")), name, state, log);
    }

    fn merge(&self, pull: u64) {
        let merged = self.world().merge(Topic::Pull(pull));
        merged.unwrap_or_else(|why| panic!("#{pull} cannot be merged: {why}"));
    }

    fn close(&self, topic: Topic) {
        self.world().touch(topic).open = false;
    }

    fn pulls(&self) -> Vec<PullSeen> {
        let read = |pull: &world::Item| PullSeen {
            number: pull.topic.number(),
            title: pull.title.clone(),
            body: pull.body.clone(),
            branch: pull.branch.clone(),
            head: pull.head.clone(),
            draft: pull.draft,
            open: pull.open,
            merged: pull.merged,
        };
        self.world().pulls().map(read).collect()
    }

    fn comments(&self, on: Topic) -> Vec<Said> {
        self.said(on, |role| *role == Role::Comment)
    }

    fn line_comments(&self, pull: u64) -> Vec<Said> {
        self.said(Topic::Pull(pull), |role| matches!(role, Role::Line { .. }))
    }
}
