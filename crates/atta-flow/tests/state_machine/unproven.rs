//! Runs whose check proves nothing.

use atta_flow::features::checks::{consults_approvals, update_approvals};

use super::*;

fn check(status: CheckStatus, unproven: Unproven) -> CheckResult {
    CheckResult { name: "test".into(), status: status.into(), unproven: unproven.into(), ..CheckResult::default() }
}

impl World {
    /// The flow starts at the step `a`.
    fn with_flow(config: &str, steps: &str) -> Self {
        let files =
            [("atta.toml", config.to_owned()), (".atta/flows/own.toml", format!("start = 'a'\nsteps = {{ {steps} }}"))];
        let release = Release::assemble(files.map(|(path, text)| (path.to_owned(), text.into_bytes()))).unwrap();
        let playbook = Release::parse(release).unwrap().playbook("own").unwrap();
        let mut world = Self { playbook, run: Run::default(), log: Vec::new(), ..Self::new(false) };
        world.deliver(0);
        world
    }

    fn reason(&self) -> &str {
        self.run.halt.as_ref().map_or("", |halt| &halt.reason)
    }

    fn roles_paid(&self) -> usize {
        self.run.attempts.iter().filter(|attempt| attempt.job == Job::Role).count()
    }

    /// Delivers the last input, and keeps the repository's approvals as the conductor does.
    fn conduct(&mut self, stored: &mut Approvals) {
        let consults = consults_approvals(&self.run, &self.sent.last().unwrap().1);
        let records = self.log.len();
        self.approvals = if consults { stored.approvals.clone() } else { Vec::new() };
        self.deliver(self.sent.len() - 1);
        for record in self.log[records..].iter().filter(|_| consults) {
            update_approvals(stored, &self.run, record, &self.playbook.checks);
        }
    }

    /// Plays on with good roles and these results of checks, until the run halts for something else than its design.
    fn play(&mut self, stored: &mut Approvals, base: &CheckResult, head: &CheckResult) {
        loop {
            let open = self.run.open_attempts().next().cloned();
            match open {
                Some(attempt) if matches!(attempt.job, Job::Baseline | Job::Checks) => {
                    let checks = vec![if attempt.job == Job::Baseline { base } else { head }.clone()];
                    let body = Some(Body::Checks(ChecksResult { checks }));
                    let report = Report { attempt: attempt.number, body, ..Report::default() };
                    self.sent.push((Sender::Agents, Input { kind: Some(input::Kind::Report(report)) }));
                }
                Some(attempt) => self.report(&attempt, 0),
                None if self.reason() == "approval" => self.command(Action::Approve(Approve::default())),
                None => return,
            }
            self.conduct(stored);
        }
    }

    fn tell(&mut self, stored: &mut Approvals, action: Action) {
        self.command(action);
        self.conduct(stored);
    }
}

#[test]
fn an_approval_holds_until_the_check_passes_on_the_base_or_its_command_changes() {
    let (base, head) =
        (check(CheckStatus::Failed, Unproven::NoReport), check(CheckStatus::Inherited, Unproven::NoReport));
    let (green, stored) = (check(CheckStatus::Passed, Unproven::Unspecified), &mut Approvals::default());
    let run = |stored: &mut Approvals, command: &str, base: &CheckResult, head: &CheckResult| {
        let mut world = World::new(false);
        world.playbook.checks[0].command = command.into();
        world.play(stored, base, head);
        world
    };
    let (mut first, mut beside) = (run(stored, "t", &base, &head), run(stored, "t", &base, &head));
    assert_eq!((first.reason(), first.roles_paid(), beside.reason()), ("unproven", 0, "unproven"));
    first.tell(stored, Action::Approve(Approve::default()));
    first.play(stored, &base, &head);
    assert_eq!((first.reason(), first.run.replies.len()), ("completed", 1), "only the design's approval is for roles");
    assert_eq!((first.log[0].format, first.log[1].format), (1, 2));
    assert!(first.run.notes.iter().any(|note| note.contains("may prove nothing")));

    beside.wake();
    beside.conduct(stored);
    beside.play(stored, &base, &head);
    assert_eq!((beside.reason(), run(stored, "t", &base, &head).reason()), ("completed", "completed"));

    let approved = stored.clone();
    assert_eq!(run(stored, "t", &green, &green).reason(), "completed");
    assert_eq!(run(stored, "t", &base, &head).reason(), "unproven");
    *stored = approved;
    assert_eq!(run(stored, "other", &base, &head).reason(), "unproven");
    assert_eq!(run(stored, "t", &base, &head).reason(), "unproven");
}

#[test]
fn what_only_the_change_shows_waits_before_any_reviewer_and_can_be_sent_back() {
    let (empty, stored) = (check(CheckStatus::Passed, Unproven::NothingPassed), &mut Approvals::default());
    let mut world = World::new(false);
    world.play(stored, &empty, &empty);
    assert_eq!((world.reason(), world.roles_paid()), ("unproven", 3));
    world.tell(stored, Action::Answer(Answer { text: "Add a test.".into() }));
    world.play(stored, &empty, &check(CheckStatus::Passed, Unproven::Unspecified));
    assert_eq!((world.reason(), world.roles_paid(), stored.approvals.len()), ("completed", 6, 0));
}

#[test]
fn resuming_tries_the_base_again_and_is_no_way_around() {
    let (base, head) =
        (check(CheckStatus::Failed, Unproven::NoReport), check(CheckStatus::Inherited, Unproven::NoReport));
    let (green, stored) = (check(CheckStatus::Passed, Unproven::Unspecified), &mut Approvals::default());
    let mut world = World::new(false);
    world.play(stored, &base, &head);
    for from in ["", "implement", "follow"] {
        world.tell(stored, Action::Resume(Resume { from: from.into(), ..Resume::default() }));
        world.play(stored, &base, &head);
        assert_eq!((world.reason(), world.roles_paid()), ("unproven", 0), "{from}");
    }
    world.tell(stored, Action::Resume(Resume { from: "design".into(), ..Resume::default() }));
    world.play(stored, &green, &green);
    assert_eq!(world.reason(), "completed");
}

#[test]
fn a_result_does_not_speak_for_later_work() {
    let (green, stored) = (check(CheckStatus::Passed, Unproven::Unspecified), &mut Approvals::default());
    let mut world = World::new(false);
    world.playbook.checks[0].selective = true;
    world.play(stored, &green, &check(CheckStatus::Inherited, Unproven::NoReport));
    assert_eq!(world.reason(), "unproven");
    world.tell(stored, Action::Answer(Answer { text: "Leave those files alone.".into() }));
    world.play(stored, &green, &CheckResult { name: "other".into(), ..green.clone() });
    assert_eq!(world.reason(), "completed");

    let steps = "a = { check = 'all', on = { pass = 'b', fail = 'b' } }, b = { role = 'artist', on.done.end = 'done' }";
    let mut world = World::with_flow("checks.test = 't'", steps);
    world.play(stored, &green, &green);
    assert_eq!(world.run.notes, ["check `test` did not run on the final work"]);
}

#[test]
fn a_run_that_is_done_says_what_did_not_run() {
    let (green, stored) = (check(CheckStatus::Passed, Unproven::Unspecified), &mut Approvals::default());
    let mut world = World::new(false);
    world.play(stored, &green, &check(CheckStatus::Skipped, Unproven::Unspecified));
    assert_eq!(world.reason(), "completed");
    assert_eq!(world.run.notes, ["check `test` did not run in full: it is left to CI"]);
    let mut world = World::with_flow("", "a = { role = 'artist', on.done.end = 'done' }");
    world.play(stored, &green, &green);
    assert_eq!(world.reason(), "completed");
    assert_eq!(world.run.notes, ["no check is configured, so no test ran"]);
}
