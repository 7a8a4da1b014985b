use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use atta_bus::random_id;
use atta_client::RepoClient;
use atta_eval::commits::LeftOut;
use atta_eval::task::{MOST_TASKS, PastTask, Source};
use atta_flow::run::Run;
use atta_git::origin::{Origin, PastCommit};
use atta_sandbox::durable::write_private;
use atta_text::{dollars, english, headline};
use atta_wire::{HiddenTests, Message, Problem, SEALED_PREFIX, Started, digest};
use serde::Serialize;
use serde_json::json;

use super::batch::{self, Batch, is_held_up};
use super::candidate::{self, Candidate};
use super::prepare::{Today, read_tasks};
use super::report::write;
use crate::args::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::local::Need;
use crate::output::table::table;
use crate::output::{print, print_json, safe, span, tell, warning};

const MOST_COMMITS: usize = 100_000;

#[derive(clap::Args)]
pub struct Args {
    /// The task file. Tasks that it already has are kept as they are
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Stop when the file has this many tasks
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=MOST_TASKS as i64))]
    max: Option<u32>,
    /// Look only at commits since this day, such as 2026-01-31, or in this last span, such as 90d
    #[arg(long, value_name = "DATE", value_parser = crate::args::since)]
    since: Option<i64>,
    /// Let the role task-writer write each text again, without the solution
    #[arg(long)]
    rewrite: bool,
    /// How many commits to try at once [default: two for each worker]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=256))]
    parallel: Option<u32>,
}

#[derive(Serialize)]
struct Skipped {
    commit: String,
    subject: String,
    reason: LeftOut,
    detail: String,
    run: Option<String>,
}

/// What a candidate's run is for.
enum Purpose {
    Check,
    Rewrite(String, Source),
}

struct Builder<'a> {
    args: &'a Args,
    client: Client,
    queries: RepoClient,
    origin: Origin,
    today: Today,
    /// The release of all runs.
    release: String,
    /// Runs get their ids from this, so a build that is carried on finds them again.
    salt: String,
    batch: Batch<(Candidate, Purpose)>,
    /// This file lists each task that was ever written, so that a deleted one does not come back.
    written: PathBuf,
    tasks: usize,
    commits: usize,
    candidates: usize,
    skipped: Vec<Skipped>,
    /// Why no further run may start.
    stop: Option<String>,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let began = Instant::now();
    let is_new = !args.out.exists();
    let tasks = if is_new { Vec::new() } else { read_tasks(&args.out)?.tasks };
    let client = Client::connect(global, Need::OwnWorker).await?;
    let (origin, queries) = (client.place.repository()?.origin.clone(), client.repo_client().await);
    let today = Today::read(&queries).await?;
    if is_new {
        write(&args.out, "")?;
    }
    let release = client.bus.put_blob(&candidate::with_writer(&today.files)?.encode_to_vec()).await?;
    let unfinished = client.place.dir().join(format!("eval-{:.16}", digest(format!("{:?}", args.out.canonicalize()?))));
    let salt = std::fs::read_to_string(&unfinished).unwrap_or_else(|_| random_id(10));
    std::fs::create_dir_all(client.place.dir()).and_then(|()| write_private(&unfinished, &salt))?;
    if args.rewrite {
        tell(&english!("eval.rewrite_costs", usd = dollars(today.release.config.limits().step_usd)));
    }
    let written = unfinished.with_extension("written");
    let before = if is_new { String::new() } else { std::fs::read_to_string(&written).unwrap_or_default() };
    write_private(&written, &before)?;
    let earlier = tasks.len();
    let ids = tasks.into_iter().map(|(_, task)| task.instance_id);
    let known = BTreeSet::from_iter(ids.chain(before.lines().map(str::to_owned)));
    let mut builder = Builder {
        args: &args,
        client,
        queries,
        origin,
        today,
        release,
        salt,
        batch: Batch::new(),
        written,
        tasks: earlier,
        commits: 0,
        candidates: 0,
        skipped: Vec::new(),
        stop: None,
    };
    let exit = tokio::select! {
        walked = builder.walk(&known) => walked.map(|()| Exit::Done)?,
        _ = tokio::signal::ctrl_c() => Exit::Interrupted,
    };
    let exit = if builder.stop.is_some() { Exit::Stopped } else { exit };
    builder.show(earlier, began, global);
    if exit == Exit::Done {
        atta_sandbox::files::remove(&unfinished)?;
    } else {
        tell(&safe(&english!("eval.build_unfinished", cause = builder.stop)));
    }
    Ok(exit)
}

impl Builder<'_> {
    fn id_of(&self, commit: &PastCommit) -> String {
        format!("{}-{:.12}", self.client.repo, commit.id)
    }

    async fn walk(&mut self, known: &BTreeSet<String>) -> Result<()> {
        let (tip, most) = (self.today.base.commit_id(), self.args.max.map_or(MOST_TASKS, |max| max as usize));
        let parallel = match self.args.parallel {
            Some(parallel) => parallel as usize,
            None => batch::usual_size(&self.client).await?,
        };
        if self.origin.find_commit(&tip).await.is_none() {
            return Err(Problem::new(
                english!("eval.no_such_commit", commit = tip),
                english!("eval.no_such_commit_hint"),
            )
            .into());
        }
        for commit in self.origin.history(&tip, self.args.since.unwrap_or(0), MOST_COMMITS).await? {
            while self.batch.len() >= parallel.min(most.saturating_sub(self.tasks)) && self.take_result().await? {}
            if self.tasks >= most || self.stop.is_some() {
                break;
            }
            self.commits += 1;
            if !known.contains(&self.id_of(&commit)) {
                self.consider(commit).await?;
            }
        }
        while self.take_result().await? {}
        Ok(())
    }

    fn started(&self, candidate: &Candidate, purpose: &str) -> Started {
        let name = digest(format!("{} {} {} {purpose}", self.salt, self.release, candidate.commit.id));
        let (id, requester) = (format!("{SEALED_PREFIX}{name:.12}"), self.queries.requester.clone());
        Started { id, release: self.release.clone(), requester, ..Started::default() }
    }

    async fn consider(&mut self, commit: PastCommit) -> Result<()> {
        let candidate = match candidate::patches(&self.origin, &commit, &self.today.release.config).await? {
            Ok(hidden) => Candidate { commit, hidden },
            Err(reason) => {
                self.skip(&commit, reason, &reason.describe(), None);
                return Ok(());
            }
        };
        self.candidates += 1;
        match self.today.base_at(&self.queries, candidate.parent()).await {
            Ok(base) => {
                let started = Started { base: Some(base), ..self.started(&candidate, "check") };
                let started = candidate.check(&self.queries, started).await?;
                self.batch.add(&mut self.client, started, (candidate, Purpose::Check)).await?;
            }
            Err(error) => self.skip(&candidate.commit, LeftOut::Fault, &format!("{error:#}"), None),
        }
        Ok(())
    }

    /// Returns false if no run is left.
    async fn take_result(&mut self) -> Result<bool> {
        let Some((run, (candidate, purpose))) = self.batch.next(&mut self.client).await? else { return Ok(false) };
        let message = run.status.halt().map(|halt| halt.message.clone()).unwrap_or_default();
        match (purpose, candidate::rewritten(&run)) {
            _ if is_held_up(&run) => self.stop = Some(message),
            (Purpose::Check, _) => self.checked(candidate, &run, &message).await?,
            (Purpose::Rewrite(..), Some(text)) => self.keep(&candidate, &text, Source::ModelWritten).await?,
            (Purpose::Rewrite(text, source), None) => {
                tell(&warning(&english!("eval.not_rewritten", run = run.header.id, message = headline(&message, 200))));
                self.keep(&candidate, &text, source).await?;
            }
        }
        Ok(true)
    }

    async fn checked(&mut self, mut candidate: Candidate, run: &Run, message: &str) -> Result<()> {
        let grade = run.grading.grades.get(&run.work.base.tree);
        if let Some(reason) = grade.map_or(Some(LeftOut::Fault), |grade| LeftOut::of(grade.flaw())) {
            self.skip(&candidate.commit, reason, message, Some(run));
            return Ok(());
        }
        let found = self.client.bus.blob(&grade.context("the run has no grade")?.found).await?;
        let HiddenTests { fail_to_pass, pass_to_pass, .. } = HiddenTests::decode(found.as_slice())?;
        candidate.hidden = HiddenTests { fail_to_pass, pass_to_pass, ..candidate.hidden };
        let config = &self.today.release.config;
        let (text, source) = candidate.text(&self.origin, &self.queries, config).await?;
        let text = self.client.place.secrets()?.mask(&text).into_owned();
        if !self.args.rewrite {
            return self.keep(&candidate, &text, source).await;
        }
        let started = Started { base: Some(run.work.base.clone()), ..self.started(&candidate, "rewrite") };
        let started = candidate.rewrite(&text, config.limits().step_usd, started);
        self.batch.add(&mut self.client, started, (candidate, Purpose::Rewrite(text, source))).await
    }

    async fn keep(&mut self, candidate: &Candidate, text: &str, source: Source) -> Result<()> {
        let commit = &candidate.commit;
        if text.is_empty() {
            self.skip(commit, LeftOut::NoMessage, &LeftOut::NoMessage.describe(), None);
            return Ok(());
        }
        let task = PastTask {
            instance_id: self.id_of(commit),
            base_commit: candidate.parent().to_string(),
            problem_statement: candidate.with_new_names(&self.origin, text).await,
            source: Some(source),
            hidden: candidate.hidden.clone(),
        };
        // A person may have edited the file since the last task was written.
        let mut text = read_tasks(&self.args.out)?.text;
        text.extend((!text.is_empty() && !text.ends_with('\n')).then_some('\n'));
        write(&self.args.out, &(text + &task.to_line(&self.client.repo, &commit.committed_at)))?;
        writeln!(File::options().append(true).open(&self.written)?, "{}", task.instance_id)?;
        self.tasks += 1;
        let (failing, passing) = (task.hidden.fail_to_pass.len(), task.hidden.pass_to_pass.len());
        progress(commit, &english!("eval.kept", number = self.tasks, failing, passing));
        Ok(())
    }

    fn skip(&mut self, commit: &PastCommit, reason: LeftOut, detail: &str, run: Option<&Run>) {
        let run = run.map(|run| run.header.id.to_string());
        // Most commits change no test, and a line for each would hide the candidates.
        if ![LeftOut::NoTests, LeftOut::NoCode].contains(&reason) {
            progress(commit, &english!("eval.left_out", detail = headline(detail, 200), run));
        }
        let (subject, detail) = (headline(&commit.message, 200), detail.to_owned());
        self.skipped.push(Skipped { commit: commit.id.to_string(), subject, reason, detail, run });
    }

    fn show(&self, earlier: usize, began: Instant, global: &Global) {
        let mut left_out = BTreeMap::<LeftOut, usize>::new();
        self.skipped.iter().for_each(|skipped| *left_out.entry(skipped.reason).or_default() += 1);
        let (Self { tasks, commits, candidates, .. }, file) = (self, self.args.out.display().to_string());
        let (added, seconds) = (tasks - earlier, began.elapsed().as_secs_f64());
        if global.json {
            return print_json(&json!({
                "file": file, "tasks": tasks, "added": added, "commits": commits, "candidates": candidates,
                "seconds": seconds, "left_out": left_out, "skipped": self.skipped,
            }));
        }
        print(&safe(&english!("eval.built", file, tasks, added, commits, candidates, time = span(seconds))));
        let mut rows = vec![vec!["COMMITS".to_owned(), "LEFT OUT BECAUSE".to_owned()]];
        rows.extend(left_out.iter().map(|(reason, count)| vec![count.to_string(), reason.describe()]));
        if !left_out.is_empty() {
            print(&format!("\n{}", table(&rows, 0..1)));
        }
    }
}

fn progress(commit: &PastCommit, result: &str) {
    tell(&safe(&format!("{:.10} {}: {result}", commit.id, headline(&commit.message, 60))));
}
