//! Makes the plan of an evaluation. Every mistake is found here, before anything is spent.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use atta_bus::random_id;
use atta_client::{DEFAULT_FLOW, RepoClient, releases};
use atta_config::{Config, RELEASE_PLACES, Release, is_rule_path};
use atta_eval::plan::{MOST_TRIALS, most_usd};
use atta_eval::task::{self, MAX_FILE_BYTES, PastTask, TaskFile};
use atta_git::origin::Origin;
use atta_sandbox::env::{expand, user_home};
use atta_text::{english, some_of};
use atta_wire::{Base, EvaluatedSetup, EvaluatedTask, Evaluation, Message, Problem, ReleaseFiles, STABLE_TRACK, Task};

use crate::client::Client;
use crate::commands::run::locate_agents;
use crate::exit::problems_of;
use crate::overlay::Overlay;

const MOST_SETUPS: usize = 20;
const MOST_EARLIER: usize = 32;

/// The options that every evaluation takes.
#[derive(clap::Args)]
pub struct Options {
    /// The most that all trials together may cost [default: `run_usd` for each trial]
    #[arg(long, value_name = "USD", value_parser = budget)]
    pub budget: Option<f64>,
    /// Run although the sandbox is off or its network is open, so that an agent could find the fixes
    #[arg(long)]
    pub unsealed: bool,
}

fn budget(text: &str) -> Result<f64, String> {
    let usd = text.trim_start_matches('$').parse::<f64>().ok();
    usd.filter(|usd| usd.is_finite() && *usd >= 0.01).ok_or_else(|| english!("eval.bad_budget"))
}

/// The base and the release that a new run would get now.
pub struct Today {
    pub base: Base,
    pub id: String,
    pub files: ReleaseFiles,
    pub release: Release,
}

impl Today {
    pub async fn read(client: &RepoClient) -> Result<Self> {
        let prepared = client.prepare(DEFAULT_FLOW, "", None, STABLE_TRACK).await?;
        let files = releases::files(&client.bus, &(&prepared.release).into()).await?;
        let release = Release::parse(files.clone())?;
        let has_checks = !release.config.checks.all().is_empty();
        ensure!(has_checks, Problem::new(english!("eval.no_checks"), english!("eval.no_checks_hint")));
        Ok(Self { base: prepared.base.unwrap_or_default(), id: prepared.release, files, release })
    }

    /// Returns the base as it was at an earlier commit. It keeps its names, because a check may use one.
    pub async fn base_at(&self, client: &RepoClient, commit: &str) -> Result<Base> {
        let base = client.prepare(DEFAULT_FLOW, commit, None, STABLE_TRACK).await?.base.unwrap_or_default();
        Ok(Base { branch: self.base.branch.clone(), refs: self.base.refs.clone(), ..base })
    }
}

pub fn read_tasks(file: &Path) -> Result<TaskFile, Problem> {
    let (name, read) = crate::input::read(file, MAX_FILE_BYTES, "");
    let unreadable = |error| Problem::new(english!("eval.cannot_read", error), english!("eval.cannot_read_hint"));
    task::parse(&name, &read.map_err(|error| unreadable(error.to_string()).at(&name, 0))?)
}

/// A flow, with the files that are laid over the repository's.
pub struct Setup {
    pub name: String,
    pub flow: String,
    pub overlay: Overlay,
}

pub struct Wish<'a> {
    pub file: &'a Path,
    pub tasks: Vec<(u32, PastTask)>,
    pub setups: Vec<Setup>,
    pub repeat: u32,
    pub options: &'a Options,
}

/// Says what lets an agent reach more than its checkout.
fn caveats(config: &Config, options: &Options) -> Result<Vec<String>, Problem> {
    let sandbox = &config.sandbox;
    if !sandbox.enabled || sandbox.hosts.opens_everything() {
        let problem = || Problem::new(english!("eval.not_sealed"), english!("eval.not_sealed_hint"));
        return options.unsealed.then(|| vec![english!("eval.unsealed")]).ok_or_else(problem);
    }
    let paths = Vec::from_iter(sandbox.read.iter().chain(&sandbox.write).map(|path| path.0.clone()));
    let paths = (!paths.is_empty()).then(|| english!("eval.shared_paths", paths = some_of(&paths)));
    Ok(paths.into_iter().chain((!sandbox.hosts.is_empty()).then(|| english!("eval.open_hosts"))).collect())
}

/// Returns a folder that a role of the flow may read, and that has the task file with its true fixes.
fn exposes(release: &Release, flow: &str, file: &Path) -> Result<Option<PathBuf>> {
    let (plan, sandbox, home) = (release.plan(flow)?, &release.config.sandbox, user_home());
    let players = plan.roles.keys().flat_map(|role| release.players(role));
    let words = Vec::from_iter(players.flat_map(|(_, agent)| agent.command.clone()));
    let scripts = words.iter().map(Path::new).filter(|word| word.is_absolute() && word.is_file());
    let beside = scripts.filter_map(|script| Some(script.canonicalize().ok()?.parent()?.to_owned()));
    let shared = sandbox.read.iter().chain(&sandbox.write).map(|path| expand(&path.0));
    let shared = shared.filter_map(|path| path.canonicalize().ok());
    // The sandbox never opens the home folder for a script.
    let mut open = beside.filter(|folder| !home.starts_with(folder)).chain(shared);
    Ok(file.canonicalize().ok().and_then(|file| open.find(|folder| file.starts_with(folder))))
}

/// Checks a set-up as it would run today.
fn examine(client: &Client, today: &Today, setup: &Setup) -> Result<(EvaluatedSetup, Release)> {
    let release = Release::parse(setup.overlay.over(&today.files)?)?;
    let (plan, flow) = (release.plan(&setup.flow)?, setup.flow.to_lowercase());
    plan.flow.check_size(&flow)?;
    let only_changes_code =
        plan.roles.values().any(|role| role.writes) && plan.roles.keys().all(|role| !release.roles[role].observes);
    ensure!(only_changes_code, Problem::new(english!("eval.bad_flow", flow), english!("eval.bad_flow_hint")));
    locate_agents(client, &release, &flow)?;
    Ok((EvaluatedSetup { name: setup.name.clone(), flow, trial_usd: release.config.limits().run_usd }, release))
}

struct Planner<'a> {
    client: &'a Client,
    queries: RepoClient,
    today: Today,
    secrets: atta_screen::secrets::Secrets,
    setups: &'a [Setup],
    /// Most tasks have the same rules as the one before, and so the same releases.
    releases: BTreeMap<BTreeMap<String, Vec<u8>>, Vec<String>>,
}

impl Planner<'_> {
    /// A rule that was written after the task's fix may have been learnt from it.
    async fn releases(&mut self, rules: BTreeMap<String, Vec<u8>>) -> Result<Vec<String>> {
        if let Some(known) = self.releases.get(&rules) {
            return Ok(known.clone());
        }
        let timeless = self.today.release.own_files().filter(|(path, _)| !is_rule_path(path));
        let (then, mut ids) = (Release::assemble(timeless.chain(rules.clone()))?, Vec::new());
        for setup in self.setups {
            ids.push(self.client.bus.put_blob(&setup.overlay.over(&then)?.encode_to_vec()).await?);
        }
        Ok(self.releases.entry(rules).or_insert(ids).clone())
    }

    async fn task(&mut self, past: PastTask) -> Result<EvaluatedTask> {
        let (place, commit) = (&self.client.place, &past.base_commit);
        let origin = &place.repository()?.origin;
        let absent = || Problem::new(english!("eval.no_such_commit", commit), english!("eval.no_such_commit_hint"));
        let commit = origin.find_commit(commit).await.ok_or_else(absent)?;
        let (task, _) = atta_flow::task::parse(self.secrets.mask(&past.problem_statement).as_bytes())?;
        let task = Task { title: atta_eval::statement::title(&task.body), ..task };
        let base = Some(self.today.base_at(&self.queries, &commit).await?);
        Ok(EvaluatedTask {
            task: Some(Task { language: self.today.release.config.language.clone(), ..task }),
            base,
            hidden: self.client.bus.put_blob(&past.hidden.encode_to_vec()).await?,
            releases: self.releases(origin.committed_files(&commit, &RELEASE_PLACES, is_rule_path).await?).await?,
            instance_id: past.instance_id,
            depth: origin.depth(&commit).await?,
            earlier: Vec::new(),
        })
    }
}

/// Names the earlier bases of each task, so that its trials can start from their caches.
async fn link_bases(origin: &Origin, tasks: &mut [EvaluatedTask]) {
    let (mut tasks, mut chain) = (Vec::from_iter(tasks), Vec::<String>::new());
    tasks.sort_by_key(|task| task.depth);
    for task in tasks {
        let base = task.base.as_ref().map(Base::commit_id).unwrap_or_default();
        if let Some(last) = chain.last()
            && !origin.is_ancestor(&last.into(), &base).await
        {
            chain.clear();
        }
        task.earlier = chain[chain.len().saturating_sub(MOST_EARLIER)..].to_vec();
        chain.push(base.into());
    }
}

pub async fn plan(client: &Client, wish: Wish<'_>) -> Result<Evaluation> {
    let Wish { file, tasks, setups, repeat, options } = wish;
    let file = file.display().to_string();
    ensure!(!tasks.is_empty(), Problem::new(english!("eval.no_tasks"), english!("eval.cannot_read_hint")).at(&file, 0));
    ensure!(
        setups.len() <= MOST_SETUPS && tasks.len() * setups.len() * repeat as usize <= MOST_TRIALS,
        Problem::new(
            english!("eval.too_many_trials", most = MOST_TRIALS, setups = MOST_SETUPS),
            english!("eval.too_many_trials_hint")
        )
    );
    let queries = client.repo_client().await;
    let today = Today::read(&queries).await?;
    let mut evaluation = Evaluation {
        id: random_id(8),
        created_at: atta_client::now(),
        requester: queries.requester.clone(),
        judge: today.id.clone(),
        repeat,
        ..Evaluation::default()
    };
    let mut weaknesses = BTreeSet::new();
    for setup in &setups {
        let (examined, release) = examine(client, &today, setup)?;
        weaknesses.extend(caveats(&release.config, options)?);
        if let Some(folder) = exposes(&release, &setup.flow, Path::new(&file))? {
            let message = english!("eval.tasks_exposed", folder = folder.display().to_string());
            ensure!(options.unsealed, Problem::new(&message, english!("eval.tasks_exposed_hint")).at(&file, 0));
            weaknesses.insert(message);
        }
        evaluation.setups.push(examined);
    }
    let most = most_usd(&evaluation.setups, tasks.len(), repeat);
    (evaluation.budget_usd, evaluation.caveats) =
        (options.budget.unwrap_or(most).min(most), Vec::from_iter(weaknesses));
    let mut planner = Planner {
        client,
        queries,
        today,
        secrets: client.place.secrets()?,
        setups: &setups,
        releases: BTreeMap::new(),
    };
    for (line, task) in tasks {
        let at_line = |error: anyhow::Error| match problems_of(&error) {
            (mut problems, crate::exit::Exit::Mistake) => {
                let problem = problems.remove(0);
                Problem::new(problem.headline(), problem.hint).at(&file, line).into()
            }
            _ => error,
        };
        evaluation.tasks.push(planner.task(task).await.map_err(at_line)?);
    }
    link_bases(&client.place.repository()?.origin, &mut evaluation.tasks).await;
    Ok(evaluation)
}
