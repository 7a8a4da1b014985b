//! What atta does besides running roles and checks. Each folder is one feature.
//!
//! A feature reads a run and returns values: a `Ruling` for a step, or a list of `Change`s. It never changes a run.
//! The engine calls only the functions in this file, and this file is the only one that chooses between features.

pub mod acceptance;
mod announce;
mod branch;
pub mod candidates;
pub mod checks;
pub mod evidence;
pub mod investigation;

pub mod learning;
pub mod pull_request;
mod review;
pub mod sealed;
mod setup_secrets;
mod steering;
pub mod ticket;
pub mod triage;
mod uncommitted;
pub mod unproven;

use atta_text::english;
use atta_wire::order::Work;
use atta_wire::report::Body;
use atta_wire::write::Kind;
use atta_wire::{BranchOrder, Brief, Command, Comment, CommentPlace, ForgeUpdate, Problem, Reply, Report, RoleResult};

pub(crate) use self::announce::notice;
pub(crate) use self::branch::screen::question_instead_of;
pub(crate) use self::candidates::stages::{
    after_round as after_contest_round, parts as with_candidates, removed_tests as removed_by_candidate,
};
pub(crate) use self::investigation::go_on::timed_millis;
pub(crate) use self::learning::decide_proposal;
pub(crate) use self::pull_request::comments::{answer_request, next_request};
pub(crate) use self::pull_request::updates::after_refusal;
pub(crate) use self::pull_request::updates::forced_ending;
pub(crate) use self::sealed::{adjust_order, check_command, next_to_grade, own_reply, without_question};
pub(crate) use self::setup_secrets::question as setup_secrets_question;
pub(crate) use self::steering::{missed as missed_steer, note_if_unseen as note_unseen_steer};
pub(crate) use self::unproven::wait::{after_sweep, step_to_repeat};
use crate::definition::{Builtin, Context, Effect, Gate, RunPlan, Step, StepContext};
use crate::model::{Change, Job, KeyRole, Progress, Question, Ruling, StepOutcome, Write};
use crate::run::{Attempt, Round, RoundPart, Run};

/// Carries a built-in step out, as far as it can go now.
///
/// Without a `reply`, this is called only when no write is pending. With one, it is called for the step that asked.
pub(crate) fn run_step(run: &Run, builtin: &Builtin, step: &StepContext, reply: Option<&Reply>) -> Ruling {
    match builtin {
        Builtin::Gate(name) => gate(run, *name, step, reply),
        Builtin::Ask { question, choices } => review::gates::ask(run, step, question, choices, reply).into(),
        Builtin::Effect(name) => effect(run, *name, step),
        Builtin::Wait => pull_request::next_action::next_action(run, step.plan, step.now).ruling(),
        Builtin::Evidence(_) => Progress::Delegate(Job::Evidence).into(),
    }
}

fn gate(run: &Run, gate: Gate, step: &StepContext, reply: Option<&Reply>) -> Ruling {
    match gate {
        Gate::OpenDecisions => review::gates::open_decisions(run, step, reply),
        Gate::Approval => review::gates::approval(run, step, reply).into(),
        Gate::Disputes => review::gates::disputes(run, reply),
        Gate::Changes => {
            Progress::outcome(if run.work.changed() { StepOutcome::Changed } else { StepOutcome::Unchanged }, "").into()
        }
        Gate::TestProblem => evidence::gates::test_problem(run).into(),
        Gate::Capture => evidence::gates::capture(run).into(),
        Gate::Class => triage::steps::class_gate(run, reply).into(),
        Gate::IsBug => investigation::gates::is_bug(run).into(),
        Gate::NewEvidence => investigation::gates::new_evidence(run).into(),
        Gate::Report => investigation::gates::check_report(run),
        Gate::Posting => investigation::gates::posting_choice(run, reply),
        Gate::Proposals => learning::check_proposals(run, &step.plan.known_roles),
    }
}

fn effect(run: &Run, effect: Effect, step: &StepContext) -> Ruling {
    if let Some(progress) = run.header.seal.as_ref().and_then(|_| sealed::instead_of(effect)) {
        return progress.into();
    }
    Ruling::from(match effect {
        Effect::PullRequest => match branch::screen::question(run, step.plan) {
            Some(question) => Progress::Ask(question),
            None => pull_request::effects::offer(run),
        },
        Effect::Ready => pull_request::effects::mark_ready(run, step),
        Effect::MergeBase => Progress::Delegate(Job::Merge),
        Effect::Commit => return ticket::effects::commit_item(run),
        Effect::Ticket => ticket::effects::hand_over(run),
        Effect::FileTasks => ticket::effects::file_tasks(run, step),
        Effect::FileIssue => triage::steps::file_issue(run),
        Effect::SearchTickets => investigation::effects::search_tickets(run),
        Effect::PostReport => investigation::effects::post_report(run),
    })
}

/// Returns the work for an attempt that is not a member of a step of roles and checks. `step` is the attempt's step.
pub(crate) fn work_for(run: &Run, plan: &RunPlan, attempt: &Attempt, step: Option<&Step>) -> Option<Work> {
    let branch = || branch::order(run, attempt);
    Some(match attempt.job {
        Job::Role | Job::Checks => return None,
        Job::Evidence => Work::Evidence(evidence::order::order(run, plan, step?.builtin()?)?),
        Job::Merge => Work::Merge(branch()),
        Job::Adopt => Work::Adopt(branch()),
        Job::Baseline => Work::Checks(checks::baseline::order(run, plan)),
        Job::Grade => Work::Checks(atta_wire::ChecksOrder { grades: true, ..Default::default() }),
        Job::Notify => {
            let stored =
                |write: Write| atta_wire::Write { delivered_to: run.outbox.reached(&write.key), ..write.into() };
            Work::Notify(BranchOrder { writes: Vec::from_iter(notice(run, plan).map(stored)), ..branch() })
        }
        Job::Publish => {
            let PendingWrites { push, writes } = pending_writes(run, plan);
            // The edge reads the ticket again before anything says that the work fulfils it.
            let vouches = |write: &Write| [KeyRole::MarksReady, KeyRole::HandsTicketOver].contains(&write.key.role());
            let rereads = !run.status.is_finishing() && (push || writes.iter().any(vouches)) && ticket::is_watched(run);
            Work::Publish(BranchOrder {
                push,
                side_branch: branch::push::side_branch(run).unwrap_or_default(),
                writes: writes.into_iter().map(Into::into).collect(),
                digest: if rereads { run.task().digest.clone() } else { String::new() },
                ..branch()
            })
        }
    })
}

/// What a run still has to write to its branch, the forge and the tracker.
pub(crate) struct PendingWrites {
    push: bool,
    writes: Vec<Write>,
}

impl PendingWrites {
    pub fn is_empty(&self) -> bool {
        !self.push && self.writes.is_empty()
    }
}

/// The pending writes follow from the run's state, so a crash loses none.
pub(crate) fn pending_writes(run: &Run, plan: &RunPlan) -> PendingWrites {
    if run.header.seal.is_some() {
        return PendingWrites { push: false, writes: Vec::new() };
    }
    let stage = branch::push::Publication::of(run, plan);
    let mut writes = pull_request::writes::description_and_hand_overs(run, plan, &stage);
    writes.extend(ticket::writes::started(run, plan));
    writes.extend_from_slice(&run.outbox.queued);
    writes.extend(announce::comment(run, plan));
    writes.extend(ticket::writes::ended(run));
    writes.extend(ticket::writes::moves(run, plan));
    let has_a_place = |write: &Write| match &write.kind {
        Kind::Comment(comment) if comment.place() == CommentPlace::Ticket => !run.items.ticket_closed,
        Kind::Move(_) | Kind::Filing(_) | Kind::Issue(_) => !run.items.ticket_closed,
        Kind::Description(_) | Kind::Comment(_) | Kind::Reply(_) | Kind::Undraft(_) | Kind::Rerun(_) => stage.has_pull,
        Kind::Posting(_) | Kind::Search(_) | Kind::Notice(_) | Kind::Lookup(_) | Kind::Join(_) => true,
    };
    writes.retain(|write| run.outbox.is_pending(write) && has_a_place(write));
    PendingWrites { push: stage.push, writes }
}

/// The points at which a feature may interrupt a run that has no open attempt.
#[derive(Clone, Copy)]
pub(crate) enum Moment {
    BeforeUpkeep,
    BeforePublishing,
    BetweenSteps,
}

pub(crate) fn at(moment: Moment, run: &Run, context: &Context) -> Vec<Change> {
    match moment {
        Moment::BeforeUpkeep => {
            Vec::from_iter(ticket::changes::question_about_edit(run).or_else(|| sealed::after_task_check(run)))
        }
        Moment::BeforePublishing => match uncommitted::question(run, context.plan) {
            Some(question) => vec![question],
            None => pull_request::replies::after_answer(run, context.plan),
        },
        Moment::BetweenSteps => unproven::wait::between_steps(run, context),
    }
}

pub(crate) fn before_round(run: &Run, plan: &RunPlan, step: &Step) -> Vec<Change> {
    review::revision::before_round(run, plan, step).into_iter().chain(review::size::note(run, plan, step)).collect()
}

/// Returns true if `role` does not take part in the next round of `step`.
pub(crate) fn skips(run: &Run, plan: &RunPlan, step: &Step, role: &str) -> bool {
    review::revision::skips(run, plan, role) || review::size::skips(run, plan, step, role)
}

/// Returns the change that gives a role the last steer, if the run would otherwise go on without it.
pub(crate) fn detour(run: &Run, plan: &RunPlan) -> Option<Change> {
    steering::before_delivery(run, plan)
}

pub(crate) fn before_halt(run: &Run, context: &Context) -> Option<Change> {
    investigation::effects::interim_report(run, context.plan)
}

/// Refuses a reply that fits the question, but that a feature cannot use.
pub(crate) fn check_reply(run: &Run, question: Question, reply: &Reply) -> Result<(), Problem> {
    if question == Question::Approval { investigation::gates::check_edit(run, reply) } else { Ok(()) }
}

/// Returns false if `atta resume` may continue a run that asks this, without an answer.
pub(crate) fn needs_reply(question: Question) -> bool {
    question != Question::Unproven
}

pub(crate) enum Reaction {
    Changes(Vec<Change>),
    /// The step that asked gets the reply.
    ForTheStep,
}

/// The run has taken the reply in already.
pub(crate) fn after_reply(run: &Run, context: &Context, question: Question, by: &str, reply: &Reply) -> Reaction {
    Reaction::Changes(match question {
        Question::Open | Question::Approval => return Reaction::ForTheStep,
        Question::Ci => Vec::new(),
        Question::Screen => vec![branch::screen::after_reply(run, context.plan, reply)],
        Question::Unproven => unproven::wait::after_reply(run, context.plan, by, reply),
        Question::Uncommitted | Question::SetupSecrets => {
            // An answer in words goes to the role that wrote last.
            Vec::from_iter(run.last_writing_step().filter(|_| reply.choice.is_empty()).map(Change::go_to))
        }
        Question::TicketChanged => Vec::from_iter(ticket::changes::after_reply(context.plan, reply)),
    })
}

pub(crate) fn revise(
    run: &Run,
    plan: &RunPlan,
    by: &str,
    revision: &atta_wire::Revision,
) -> Result<Vec<Change>, Problem> {
    let is_offered = pull_request::updates::is_watching(run, plan);
    review::revision::start(run, plan, by, pull_request::comments::with_feedback(run, revision), is_offered)
}

/// Returns `None` if the answer is a reply to the run's question, or fits nothing.
pub(crate) fn unasked_answer(
    run: &Run,
    plan: &RunPlan,
    command: &Command,
    text: &str,
) -> Option<Result<Vec<Change>, Problem>> {
    // A second fact may come while the investigation works on the first.
    if run.task().bug_report().is_some() && run.status.halt().is_none() && run.results.draft.is_some() {
        return Some(steer(run, plan, command, text));
    }
    investigation::go_on::take_fact(run, plan, command, text).map(Ok)
}

/// A run that only follows its pull request has no role to tell, so it takes a steer as a revision.
pub(crate) fn steer(run: &Run, plan: &RunPlan, command: &Command, text: &str) -> Result<Vec<Change>, Problem> {
    let steered = steering::take(run, command, text)?;
    if !pull_request::updates::is_watching(run, plan) {
        return Ok(vec![steered]);
    }
    let (id, author, private) = (command.id.clone(), command.by.clone(), command.private);
    let comments = vec![Comment { id, author, text: text.to_owned(), private, ..Comment::default() }];
    revise(run, plan, &command.by, &atta_wire::Revision { comments, roles: Vec::new() })
}

/// Completes a role's result before it is stored.
pub(crate) fn adjust_result(run: &Run, attempt: &Attempt, result: &mut RoleResult) {
    let Some((round, part)) = run.history.round_of(attempt).zip(run.history.part_of(attempt)) else { return };
    if part.reviews {
        acceptance::raise_unmet(run, &round.path, result);
    }
    review::findings::identify(run, &part.role, result);
}

/// Adds to what the role of `part` is shown, and removes what it may not see.
pub(crate) fn adjust_brief(run: &Run, plan: &RunPlan, round: &Round, part: &RoundPart, brief: &mut Brief) {
    candidates::stages::adjust_brief(run, part, brief);
    brief.reviews_alone = review::earlier::reviews_alone(run, plan, round, &part.role);
    if run.item().is_none() && plan.roles.get(&part.role).is_some_and(|role| role.judges_criteria) {
        review::earlier::add_item_reviews(run, brief);
    }
    if run.item().is_none() {
        brief.circumstances.extend(run.evidence.proofs.iter().map(|proof| evidence::describe(run, proof)));
        brief.circumstances.extend(branch::commit_message_advice(run).filter(|_| part.writes));
    }
    evidence::pairs::show(run, brief);
    brief.circumstances.extend((part.tests && plan.checks.is_empty()).then(|| english!("evidence.no_test_command")));
    brief.circumstances.extend_from_slice(&run.task().unread);
    triage::add_found_issues(run, brief);
    if part.writes {
        brief.circumstances.extend(pull_request::advice(run));
    }
    if run.task().bug_report().is_some() {
        investigation::narrow_down(run, brief);
    } else {
        review::earlier::add_cited_findings(run, round, brief);
    }
}

/// What features need to know of a run as it was before a report.
pub(crate) struct Earlier {
    pull_had_ended: bool,
    tree: String,
}

impl Earlier {
    pub fn of(run: &Run) -> Self {
        Self { pull_had_ended: run.pull.has_ended(), tree: run.work.head.tree.clone() }
    }
}

/// The run has taken the report in already.
pub(crate) fn after_report(run: &Run, plan: &RunPlan, job: Job, report: &Report, earlier: &Earlier) -> Vec<Change> {
    if run.pull.has_ended() && !earlier.pull_had_ended {
        pull_request::updates::after_end(run, plan)
    } else if report.ticket.as_ref().is_some_and(|news| news.closed) {
        Vec::from_iter(ticket::changes::after_closure(run))
    } else if job == Job::Adopt && run.work.head.tree != earlier.tree {
        Vec::from_iter(branch::after_new_commits(run, plan))
    } else if let (Job::Baseline, Some(Body::Checks(result))) = (job, &report.body) {
        Vec::from_iter(checks::baseline::after_result(result))
    } else if job == Job::Grade {
        Vec::from_iter(sealed::note_on(run, report))
    } else {
        Vec::new()
    }
}

/// Returns the part of a poll's result that the run does not know yet.
pub(crate) fn news_in(run: &Run, update: &ForgeUpdate) -> Option<ForgeUpdate> {
    let news = ForgeUpdate {
        pull: update.pull.as_ref().filter(|pull| pull_request::updates::is_news(run, pull)).cloned(),
        comments: update.comments.iter().filter(|comment| run.pull.is_new(comment)).cloned().collect(),
        ticket: update.ticket.as_ref().filter(|news| ticket::changes::is_news(run, news)).cloned(),
        refusal: String::new(),
    };
    (!run.pull.has_ended() && news != ForgeUpdate::default()).then_some(news)
}

/// The run has taken the news in already.
pub(crate) fn after_news(run: &Run, context: &Context) -> Vec<Change> {
    if run.pull.has_ended() {
        pull_request::updates::after_end(run, context.plan)
    } else if run.items.ticket_closed {
        Vec::from_iter(ticket::changes::after_closure(run))
    } else {
        [pull_request::comments::receipts(run, context), pull_request::updates::after_change(run, context)]
            .into_iter()
            .flatten()
            .collect()
    }
}
