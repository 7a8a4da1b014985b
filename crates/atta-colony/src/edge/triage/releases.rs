//! Maps releases to commits, for one pass of the integrator.

use anyhow::Result;
use atta_field::triage::{Fixed, Production, RELEASE_COMMIT, RELEASE_SOURCE};
use atta_field::{Candidate, Deposit, Settings, Tree};
use atta_git::origin::{Origin, ReleaseTags};
use atta_wire::{CommitId, Deployment};
use tokio::sync::OnceCell;

use crate::edge::connections::Connections;
use crate::edge::context::RepoContext;

/// A stack is read at its release for this many of a candidate's errors.
const MOST_READ: usize = 3;
const LINES_AROUND: usize = 3;
const LONGEST_LINE: usize = 160;
const LARGEST_FILE: u64 = 2 << 20;
/// Strangers can make up releases, and each costs a call to git.
const MOST_LOOKED_UP: usize = 200;

pub(super) enum FixedBy {
    /// The integrator has found the fault gone in this commit.
    Commit(String),
    /// This has the number of the merged pull request, unless a person has only closed the issue.
    Pull(Option<u64>),
}

pub(super) struct Releases<'a> {
    context: &'a RepoContext,
    connections: &'a Connections,
    deployments: Vec<Deployment>,
    settings: Settings,
    service: Box<dyn Fn(&str) -> String + Send + Sync + 'a>,
    /// The forge is asked only if a release has to be looked up.
    fetched: OnceCell<Fetched>,
}

struct Fetched {
    origin: Origin,
    base: Option<CommitId>,
    tags: ReleaseTags,
}

impl<'a> Releases<'a> {
    pub async fn read(context: &'a RepoContext, connections: &'a Connections) -> Result<Self> {
        let (config, deployments) =
            (&connections.config, context.process.bus.deployments(&context.repository.name).await?);
        let service = Box::new(|name: &str| config.service(name).map_or(name, |(own, _)| own).to_lowercase());
        Ok(Self {
            context,
            connections,
            deployments,
            settings: config.field_settings(),
            service,
            fetched: OnceCell::new(),
        })
    }

    pub fn production(&self) -> Production<'_> {
        let grace = self.connections.config.integrator.deploy_grace().as_micros() as i64;
        let Self { deployments, settings, service, .. } = self;
        Production { deployments, settings, service, grace, now: atta_client::now() }
    }

    /// Fails if the forge does not answer, because a release would then be taken for an unknown one.
    async fn fetched(&self) -> Result<&Fetched> {
        let fetch = async || {
            let (own, config) = (&self.context.repository.origin, &self.connections.config);
            let origin =
                if config.forge.is_some() { self.connections.at_forge(own, false).await? } else { own.clone() };
            let tip = origin.remote_base(&config.base).await;
            anyhow::ensure!(tip.is_some() || config.forge.is_none(), "the base could not be fetched from the forge");
            anyhow::Ok(Fetched {
                base: origin.base_commit(&config.base, tip).await?,
                tags: origin.release_tags().await,
                origin,
            })
        };
        self.fetched.get_or_try_init(fetch).await
    }

    /// Returns the commit by which a pull request came into the base. Without one, that is the base's present commit.
    pub async fn fix_commit(&self, pull: Option<u64>) -> Result<String> {
        let Fetched { origin, base, .. } = self.fetched().await?;
        let (base, mut named) = (base.clone().unwrap_or_default(), Vec::new());
        if let Some(number) = pull {
            let pull = crate::edge::deleted::find_pull(self.connections.forge()?, number).await?;
            named.extend(pull.into_iter().flat_map(|pull| pull.merge_commit.into_iter().chain([pull.head])));
        }
        for commit in named {
            if origin.contains(&base, &commit).await == Some(true) {
                return Ok(commit);
            }
        }
        Ok(base.into())
    }

    async fn commit_of(&self, source: &str) -> Result<Option<CommitId>> {
        let Fetched { origin, tags, .. } = self.fetched().await?;
        Ok(origin.release_commit(source, tags).await)
    }

    pub async fn with_fix(&self, fix: &str, sources: Vec<&str>) -> Result<Fixed> {
        let mut fixed = Fixed::new();
        for source in sources.into_iter().take(MOST_LOOKED_UP) {
            let Some(commit) = self.commit_of(source).await? else { continue };
            let has_fix = self.fetched().await?.origin.contains(&commit, fix).await;
            fixed.extend(has_fix.map(|has_fix| (source.to_owned(), has_fix)));
        }
        Ok(fixed)
    }

    /// Adds to the latest deposit of each strong error its release's commit, and the failing code as it was there.
    pub async fn read_stacks(&self, candidate: &Candidate, deposits: &mut [Deposit], tree: &Tree) -> Result<()> {
        for finding in candidate.findings.iter().take(MOST_READ) {
            let is_its = |it: &&mut Deposit| it.strength > 0.0 && it.finding() == finding.fingerprint;
            let Some(deposit) = deposits.iter_mut().find(is_its) else { continue };
            let Some(source) = self.production().source_of(deposit).map(str::to_owned) else { continue };
            let Some(commit) = self.commit_of(&source).await? else { continue };
            let Some(frame) = tree.stack_of(deposit).and_then(|stack| tree.own_frames(&stack).into_iter().next())
            else {
                continue;
            };
            let Some(text) = self.fetched().await?.origin.text_at(&commit, &frame.path, LARGEST_FILE).await else {
                continue;
            };
            let text = self.connections.secrets().mask(&text);
            let is_near =
                |number: &usize| frame.line.is_some_and(|line| number.abs_diff(line as usize) <= LINES_AROUND);
            let lines = (1..).zip(text.lines()).filter(|(number, _)| is_near(number));
            let lines =
                lines.map(|(number, line)| format!("\n{number}| {}", &line[..line.floor_char_boundary(LONGEST_LINE)]));
            deposit.metadata.insert(RELEASE_SOURCE.to_owned(), lines.collect::<String>().into());
            deposit.metadata.insert(RELEASE_COMMIT.to_owned(), String::from(commit).into());
        }
        Ok(())
    }
}
