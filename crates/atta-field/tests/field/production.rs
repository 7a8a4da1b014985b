//! Plays errors, judgements, merges, deployments, reverts and refusals in any order. No error that persists is lost.
//!
//! The rules are the real ones. This file stands in for the edge that calls them, the tracker and git.

use std::collections::{BTreeMap, BTreeSet};

use atta_field::triage::watch::{self, News};
use atta_field::triage::{
    Background, Ending, Fixed, Judged, PastTriage, Production, TriageRun, TriageState, cited_by_issues, held, outcome,
    outcome_deposits, task,
};
use atta_field::{Candidate, Settings, deployments};
use atta_wire::{Deployments, HotLocation, Said, State, Ticket, Watch, Watches};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::*;

const ERRORS: [(&str, &str); 3] = [("a.py", "key"), ("a.py", "type"), ("b.py", "zero")];
const REFUSAL: (f64, f64) = (-1.5, 60.0);
const DAY: i64 = 86_400_000_000;

/// What production says about its releases.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Releases {
    Unnamed,
    OnlyDeployments,
    UnknownNames,
    Tags,
}

#[derive(Debug, Clone, Copy)]
enum Verdict {
    Gone,
    Fine,
    /// The issue is about only the strongest finding.
    Issue,
}

#[derive(Debug, Clone)]
enum Action {
    Error { error: usize, staging: bool },
    Hours(u8),
    Pass(Verdict),
    Merge { issue: usize, works: bool },
    Refuse { issue: usize },
    Revert { error: usize },
    Deploy { behind: usize },
}

fn action() -> impl Strategy<Value = Action> {
    let verdict = prop_oneof![3 => Just(Verdict::Gone), 1 => Just(Verdict::Fine), 5 => Just(Verdict::Issue)];
    prop_oneof![
        12 => (0..3_usize, prop::bool::weighted(0.2)).prop_map(|(error, staging)| Action::Error { error, staging }),
        6 => (1..40_u8).prop_map(Action::Hours),
        6 => verdict.prop_map(Action::Pass),
        3 => (0..9_usize, prop::bool::weighted(0.7)).prop_map(|(issue, works)| Action::Merge { issue, works }),
        1 => (0..9_usize).prop_map(|issue| Action::Refuse { issue }),
        1 => (0..3_usize).prop_map(|error| Action::Revert { error }),
        3 => prop_oneof![3 => Just(0), 1 => 1..3_usize].prop_map(|behind| Action::Deploy { behind }),
    ]
}

struct Issue {
    run: TriageRun,
    is_open: bool,
}

struct World {
    releases: Releases,
    now: i64,
    field: Field,
    settings: Settings,
    /// For each commit of the base, which errors it has.
    commits: Vec<[bool; 3]>,
    running: usize,
    deposits: Vec<Deposit>,
    deployments: Deployments,
    watches: Watches,
    issues: Vec<Issue>,
    runs: usize,
    /// The findings that somebody has refused after being shown them.
    refused: BTreeSet<String>,
    happened: BTreeSet<&'static str>,
}

fn commit_id(number: usize) -> String {
    format!("{number:07}")
}

impl World {
    fn new(releases: Releases) -> Self {
        let settings = Settings { environments: [("staging".to_owned(), 0.0)].into(), ..Settings::default() };
        let (mut field, now) = (field(&[]), day(0.0).as_microsecond());
        field.set_settings(settings.clone());
        let (deposits, deployments, watches, issues, refused, happened) = Default::default();
        let (commits, running, runs) = (vec![[true; 3]], 0, 0);
        Self {
            releases,
            now,
            field,
            settings,
            commits,
            running,
            deposits,
            deployments,
            watches,
            issues,
            runs,
            refused,
            happened,
        }
    }

    fn time(&self) -> Timestamp {
        Timestamp::from_microsecond(self.now).unwrap()
    }

    fn store(&mut self, deposits: Vec<Deposit>) {
        for deposit in deposits {
            deployments::seen_in(&deposit).iter().for_each(|seen| deployments::record(&mut self.deployments, seen));
            if self.deposits.iter().all(|known| known.id != deposit.id) {
                self.field.add(self.deposits.len() as u64 + 1, std::slice::from_ref(&deposit));
                self.deposits.insert(0, deposit);
            }
        }
    }

    fn at(&self, file: &str) -> Vec<Deposit> {
        self.deposits.iter().filter(|deposit| deposit.location == file).cloned().collect()
    }

    fn commit(&mut self, errors: &[String], broken: bool) -> String {
        let last = self.commits[self.commits.len() - 1];
        self.commits
            .push(std::array::from_fn(|at| if errors.iter().any(|it| it == ERRORS[at].1) { broken } else { last[at] }));
        commit_id(self.commits.len() - 1)
    }

    fn act(&mut self, action: &Action) {
        self.now += 60_000_000;
        let open = Vec::from_iter((0..self.issues.len()).filter(|number| self.issues[*number].is_open));
        match *action {
            Action::Error { error, staging } if self.commits[self.running][error] => {
                let ((file, name), environment) = (ERRORS[error], if staging { "staging" } else { "production" });
                let is_named = matches!(self.releases, Releases::Tags | Releases::UnknownNames);
                let release = if is_named { format!("v{}", self.running) } else { String::new() };
                let fingerprint = if staging { format!("{name}@staging") } else { name.to_owned() };
                let id = format!("{fingerprint} {release} {}", self.now / DAY);
                let facts = json!({
                    "category": "runtime_error", "grows": true, "fingerprint": fingerprint, "release": release, "environment": environment,
                });
                self.store(vec![Deposit {
                    id,
                    at: self.time(),
                    ..deposit(&format!("file {file}"), "sentry", 2.0, 0.0, facts)
                }]);
            }
            Action::Hours(hours) => self.now += i64::from(hours) * DAY / 24,
            Action::Pass(verdict) => self.pass(verdict),
            Action::Merge { issue, works } if !open.is_empty() => {
                let issue = open[issue % open.len()];
                let fixed = if works { self.issues[issue].run.places[0].findings.clone() } else { Vec::new() };
                let commit = self.commit(&fixed, false);
                self.close(issue, Ending::Done, commit);
            }
            Action::Refuse { issue } if !open.is_empty() => {
                let issue = open[issue % open.len()];
                self.refused.extend(self.issues[issue].run.places[0].findings.clone());
                self.close(issue, Ending::Unwanted, String::new());
            }
            Action::Revert { error } => drop(self.commit(&[ERRORS[error].1.to_owned()], true)),
            Action::Deploy { behind } => {
                self.running = (self.commits.len() - 1).saturating_sub(behind);
                if self.releases == Releases::OnlyDeployments {
                    let names = [&format!("v{}", self.running), &commit_id(self.running), "", ""];
                    deployments::record(&mut self.deployments, &deployments::stated(names, "ci", self.now).unwrap());
                }
            }
            Action::Error { .. } | Action::Merge { .. } | Action::Refuse { .. } => {}
        }
    }

    fn production(&self) -> Production<'_> {
        let (deployments, settings) = (&self.deployments.deployments, &self.settings);
        Production { deployments, settings, service: &str::to_owned, grace: DAY, now: self.now }
    }

    fn settle(&mut self, run: &TriageRun, ending: Option<Ending>) -> Watch {
        let outcome = outcome(run, ending, None).unwrap();
        self.store(outcome_deposits(run, &outcome, REFUSAL, self.time()));
        let issue = run.issue.clone().map(|url| Ticket { url, ..Ticket::default() });
        Watch { run: run.id.clone(), issue, findings: watch::watched(run), fixed_at: self.now, ..Watch::default() }
    }

    fn close(&mut self, number: usize, ending: Ending, commit: String) {
        let run = self.issues[number].run.clone();
        self.issues[number].is_open = false;
        match self.watches.watches.iter().position(|watch| watch.run == run.id) {
            Some(at) => {
                let reopened = self.watches.watches.remove(at);
                let deposits = self.at(&run.places[0].location);
                self.store(self.production().close(&reopened, &deposits, ending, REFUSAL));
                self.watches
                    .watches
                    .extend((ending == Ending::Done).then(|| watch::again(&reopened, commit, self.now)));
                self.happened.insert("closed again");
            }
            None => {
                let new = Watch { commit, ..self.settle(&run, Some(ending)) };
                if ending == Ending::Done {
                    watch::begin(&mut self.watches, &new);
                }
            }
        }
    }

    fn follow(&mut self, known: Watch) -> Watch {
        let (deposits, production) = (self.at(&known.findings[0].location), self.production());
        let number = |source: &str| {
            let tag = source.strip_prefix('v').filter(|_| self.releases == Releases::Tags);
            tag.unwrap_or(source).parse::<usize>().ok()
        };
        let has_fix = |source: &str| Some((source.to_owned(), number(source)? >= number(&known.commit)?));
        let fixed = Fixed::from_iter(production.to_look_up(&known, &deposits).into_iter().filter_map(has_fix));
        let assessment = production.assess(&known, &deposits, &fixed);
        let next = assessment.news.as_ref().map_or(known.clone(), |news| watch::told(&known, news, self.now));
        let what = match assessment.news {
            Some(News::Back(..)) if known.issue.is_some() => "reopened",
            Some(News::Back(..)) => "refuted",
            Some(News::Gone(_)) => "gone since",
            Some(News::RolledBack(_)) => "rolled back",
            Some(News::NotDeployed(_)) => "not deployed",
            None if assessment.cooling.is_empty() => "nothing",
            None => "expected",
        };
        let cooling = assessment.cooling;
        self.store(cooling);
        self.happened.insert(what);
        self.issues
            .iter_mut()
            .filter(|it| what == "reopened" && it.run.id == known.run)
            .for_each(|it| it.is_open = true);
        next
    }

    fn known(&self) -> Vec<PastTriage> {
        let past = |issue: &Issue| {
            let HotLocation { scope, location, findings, digest, .. } = issue.run.places[0].clone();
            let standing = TriageState::Open { url: issue.run.id.clone(), fixing: false };
            let places = vec![Judged { scope, location, digest, findings }];
            PastTriage { places, ties: Default::default(), has_joined: false, at: 0, standing }
        };
        self.issues.iter().filter(|issue| issue.is_open).map(past).collect()
    }

    fn pass(&mut self, verdict: Verdict) {
        let (watches, now) = (std::mem::take(&mut self.watches.watches), self.now);
        for known in watches.into_iter().filter(|known| !watch::is_over(known, now)) {
            let next = if known.returned_at > 0 { known } else { self.follow(known) };
            self.watches.watches.push(next);
        }
        for mut candidate in self.field.candidates(self.time(), 9) {
            let (known, time, place) = (self.known(), self.time(), candidate.hotspot.clone());
            if let Some(cited) = cited_by_issues(&candidate, &known)
                && let Some(rest) = self.field.candidate_without(time, &place.scope, &place.location, &cited)
            {
                candidate = rest;
                self.happened.insert("judged beside an open issue");
            }
            if held(&candidate, &known).is_none() {
                self.judge(&candidate, verdict);
            }
        }
    }

    fn judge(&mut self, candidate: &Candidate, verdict: Verdict) {
        let background = Background {
            deposits: &self.at(&candidate.hotspot.location),
            open_issues: &[],
            tree: &tree(),
            settings: &self.settings,
            links: None,
            commits: &Default::default(),
            loop_tracker: Default::default(),
            people_tracker: Default::default(),
            language: "en",
            held: false,
        };
        let mut place = task(candidate, &background).hot_location().unwrap().clone();
        let came_back = watch::came_back(&self.watches, (&place.scope, &place.location), &place.findings);
        let (is_issue, gone) = match verdict {
            Verdict::Gone => (came_back, !came_back),
            Verdict::Fine => (place.returned, false),
            Verdict::Issue => (true, false),
        };
        match verdict {
            Verdict::Issue => place.findings = vec![place.signals[0].fingerprint.clone()],
            Verdict::Fine if !is_issue => self.refused.extend(place.signals.iter().map(|it| it.fingerprint.clone())),
            Verdict::Fine | Verdict::Gone => {}
        }
        self.runs += 1;
        let id = format!("run{}", self.runs);
        let (issue, accepted) = (is_issue.then(|| id.clone()), (!is_issue).then(String::new));
        let run =
            TriageRun { id, state: State::Done, created_at: self.now, places: vec![place], accepted, gone, issue };
        if is_issue {
            return self.issues.push(Issue { run, is_open: true });
        }
        let new = Watch { commit: commit_id(self.commits.len() - 1), ..self.settle(&run, None) };
        if gone {
            watch::begin(&mut self.watches, &new);
        }
    }

    fn open_issues(&self, error: &str) -> usize {
        let cites = |issue: &&Issue| issue.run.places[0].findings.iter().any(|finding| finding == error);
        self.issues.iter().filter(|issue| issue.is_open).filter(cites).count()
    }

    /// Every error of the running code occurs each day, and the integrator calls it gone whenever it may.
    fn persist(&mut self) -> Vec<&'static str> {
        for _ in 0..8 {
            (0..3).for_each(|error| self.act(&Action::Error { error, staging: false }));
            [Action::Pass(Verdict::Gone), Action::Hours(24)].iter().for_each(|action| self.act(action));
        }
        let persisting = (0..3).filter(|error| self.commits[self.running][*error]).map(|error| ERRORS[error].1);
        persisting.filter(|error| self.open_issues(error) == 0 && !self.refused.contains(*error)).collect()
    }

    /// The issue, or else the field's history, says that the running code lacks the fix, and that is true.
    fn awaits_deployment(&self, error: &str) -> bool {
        self.watches.watches.iter().any(|watch| {
            let is_said = watch.issue.is_none()
                || watch.said() == Said::NotDeployed
                || self.releases != Releases::OnlyDeployments;
            is_said && watch.findings.iter().any(|it| it.fingerprint == error) && commit_id(self.running) < watch.commit
        })
    }
}

#[test]
fn an_error_that_persists_ends_in_an_open_issue_a_knowing_refusal_or_a_fix_on_its_way() {
    let (mut runner, mut happened) = (TestRunner::deterministic(), BTreeMap::<_, usize>::new());
    let kinds = [Releases::Unnamed, Releases::OnlyDeployments, Releases::UnknownNames, Releases::Tags];
    for releases in kinds.into_iter().cycle().take(600) {
        let actions = prop::collection::vec(action(), 20..90).new_tree(&mut runner).unwrap().current();
        let mut world = World::new(releases);
        for action in &actions {
            world.act(action);
            assert!(ERRORS.iter().all(|(_, error)| world.open_issues(error) <= 1), "twice: {releases:?} {actions:?}");
        }
        let unreported = world.persist();
        assert!(
            unreported.iter().all(|error| world.awaits_deployment(error)),
            "{unreported:?}: {releases:?} {actions:?}"
        );
        // Once everything is deployed, no reason is left.
        world.act(&Action::Revert { error: 0 });
        world.act(&Action::Deploy { behind: 0 });
        assert_eq!(world.persist(), [""; 0], "{releases:?} {actions:?}");
        world.happened.into_iter().for_each(|what| *happened.entry(what).or_default() += 1);
    }
    assert!(happened.len() == 9 && happened.values().all(|count| *count >= 3), "{happened:?}");
}

#[test]
fn an_old_release_is_expected_to_fail_and_one_with_the_fix_reopens_the_issue_at_once() {
    let (mut world, error) = (World::new(Releases::Tags), Action::Error { error: 0, staging: false });
    let mut play = |actions: &[&Action]| {
        actions.iter().for_each(|action| world.act(action));
        world.act(&Action::Pass(Verdict::Issue));
        (world.issues.len(), world.open_issues("key"))
    };
    let (day, deploy) = (&Action::Hours(24), &Action::Deploy { behind: 0 });
    assert_eq!(play(&[&error, day, &error]), (1, 1));
    assert_eq!(play(&[&Action::Merge { issue: 0, works: true }, day, &error, day, &error, day, &error]), (1, 0));
    assert_eq!(play(&[deploy, &error]), (1, 0));
    assert_eq!(play(&[&Action::Revert { error: 0 }, deploy, &Action::Error { error: 0, staging: true }]), (1, 0));
    assert_eq!(play(&[&error]), (1, 1));
}
