//! Finds or makes the saved state that a step starts from: what set-up made, with the base's caches.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use atta_config::{Check, Config, Full};
use atta_git::{Listing, Purpose, SavedState, StateLabel};
use atta_sandbox::{Bounds, Process, files};
use atta_text::english;
use atta_wire::{CheckResult, RunId, digest};

use super::inputs;
use super::setup_secrets::{Failed, Given, SetupSecrets};
use crate::agents::workspace::{Workspace, locks};
use crate::queue::attempt::ActiveAttempt;

/// A build comes at the start of a check, so a slow suite need not run to its end to fill the caches.
const LONGEST_WARM_UP: Duration = Duration::from_secs(15 * 60);
const BUILD_TOOLS: [&str; 6] = ["cargo", "go", "mvn", "./mvnw", "gradle", "./gradlew"];
const BUILD_MANIFESTS: [&str; 5] = ["Cargo.toml", "go.mod", "pom.xml", "build.gradle", "build.gradle.kts"];

/// A state to start from, and set-up's result if it failed.
type Made = (Arc<SavedState>, Option<Failed>);

struct Preparation<'a> {
    workspace: &'a Workspace,
    attempt: &'a ActiveAttempt,
    config: &'a Config,
    /// A digest of the settings that set-up depends on. States with other settings share nothing.
    settings: String,
}

impl Workspace {
    /// Fills the checkout, and runs set-up unless its output for the same inputs is saved. Returns set-up's result if
    /// it failed. If a check's set-up needs a person's approval for its secrets, the error is a `Failure`.
    pub async fn set_up(&self, attempt: &ActiveAttempt, config: &Config) -> Result<Option<CheckResult>> {
        let (checks, pool) = (&config.checks, &attempt.worker.settings.pool);
        let copies: Vec<_> = self.copies.iter().map(|copy| (&copy.path, digest(&copy.content))).collect();
        let given =
            (&checks.setup_env, &checks.setup_files, copies, &self.packages.variables, &self.packages.home_files);
        let settings = digest(format!("{pool} {:?} {given:?} {:?}", checks.setup().map(|own| own.run), config.sandbox));
        let settings = match self.network {
            // A saved set-up downloads nothing, so it is good only while the broker knows the hosts that it needed.
            Some(_) => digest(settings + &attempt.worker.bus.download_hosts_id(&attempt.key.repo).await?),
            None => settings,
        };
        let preparation = Preparation { workspace: self, attempt, config, settings };
        let (saved, failure) = match preparation.run().await {
            Ok(made) => made,
            Err(error) => {
                self.start_afresh(&error).await?;
                preparation.run().await?
            }
        };
        if let Some(failed) = failure.as_ref().filter(|_| self.purpose == Purpose::Check)
            && preparation.lacks_secrets(failed).await?
        {
            return Err(preparation.secrets().question().await?.into());
        }
        self.start_from(saved);
        if let Some(network) = self.network.as_ref().filter(|_| self.purpose != Purpose::Check) {
            network.runs_an_agent();
        }
        Ok(failure.map(|failed| failed.result))
    }
}

impl Preparation<'_> {
    async fn run(&self) -> Result<Made> {
        let (workspace, listing) = (self.workspace, &self.workspace.listing);
        let (is_base, builders) = (self.is_base(listing), self.builders());
        let mut found = self.find(listing).await?;
        let needs_base = match &found {
            Some(label) => label.run.is_none() && builders.iter().any(|check| !label.warmed_by.contains(check.run)),
            None => !is_base || !builders.is_empty(),
        };
        if needs_base {
            // Set-up runs on the base where it can, so that other runs may use what it makes.
            let base = workspace.checkout.listing(&self.attempt.base_commit()).await?;
            if !builders.is_empty() || self.inputs(&base, &[]) == self.inputs(listing, &[]) {
                match self.prepare_base(&base, &builders).await? {
                    Some(failed) if is_base => return self.enter(failed).await,
                    _ => found = self.find(listing).await?,
                }
            }
        }
        if found.is_none() && !is_base {
            found = self.prepare_approved().await?;
        }
        self.enter(self.load_or_make(found, listing).await?).await
    }

    fn secrets(&self) -> SetupSecrets<'_> {
        SetupSecrets { workspace: self.workspace, attempt: self.attempt, config: self.config }
    }

    /// Runs set-up on an approved commit with the same inputs, so that later work on the sources needs no new approval.
    async fn prepare_approved(&self) -> Result<Option<StateLabel>> {
        let listing = &self.workspace.listing;
        if !self.secrets().exist() || self.secrets().for_commit(&listing.commit).await? == Given::Secrets {
            return Ok(None);
        }
        for commit in self.secrets().approved().await? {
            let approved = self.workspace.checkout.listing(&commit).await?;
            if self.inputs(&approved, &[]) == self.inputs(listing, &[]) {
                self.load_or_make(self.find(&approved).await?, &approved).await?;
                return self.find(listing).await;
            }
        }
        Ok(None)
    }

    /// Returns true if a failed set-up seems to need its secrets. Any other failure is for the role to fix.
    async fn lacks_secrets(&self, failed: &Failed) -> Result<bool> {
        let (workspace, secrets) = (self.workspace, self.secrets());
        let Some(setup) = self.config.checks.setup().filter(|_| !self.attempt.stop.is_cancelled()) else {
            return Ok(false);
        };
        // A set-up that ran out of time or memory has a cause that a secret does not remove.
        if !failed.result.ended || !secrets.may_ask(&workspace.listing.commit).await? {
            return Ok(false);
        } else if failed.lacked_login || secrets.are_named(&failed.result).await? {
            return Ok(true);
        }
        self.attempt.transcript.say(&english!("packages.trying_the_base"));
        // A cache that was filled with the secrets would hide the need for them.
        self.fill(&workspace.checkout.listing(&self.attempt.base_commit()).await?, &Arc::default()).await?;
        Ok(secrets.run(&setup, Given::Placeholders).await?.is_some())
    }

    async fn enter(&self, made: Made) -> Result<Made> {
        self.workspace.restore(&self.workspace.listing, &made.0).await.map(|()| made)
    }

    fn is_base(&self, listing: &Listing) -> bool {
        listing.commit == self.attempt.base.commit
    }

    fn inputs(&self, listing: &Listing, opened: &[String]) -> String {
        // Tools take the project's version from the tags.
        format!("{} {}", inputs::digest_of(listing.files(), &self.config.checks, opened), self.attempt.base.tags)
    }

    /// Returns the checks whose caches must be warm before the step starts. On the base, the checks warm them as they
    /// run.
    fn builders(&self) -> Vec<Check<'_>> {
        let listing = &self.workspace.listing;
        if self.is_base(listing) && self.workspace.purpose == Purpose::Check {
            return Vec::new();
        }
        let builds = |check: &Check| {
            let manifests = BUILD_MANIFESTS.map(|name| std::path::Path::new(check.dir).join(name));
            check.run.split_whitespace().any(|word| BUILD_TOOLS.contains(&word))
                || manifests.iter().any(|manifest| listing.has(manifest))
        };
        self.config.checks.all().into_iter().filter(|check| check.full != Full::Ci && builds(check)).collect()
    }

    async fn labels(&self) -> Result<impl Iterator<Item = StateLabel>> {
        Ok(self.workspace.checkout.labels().await?.into_iter().filter(|label| label.settings == self.settings))
    }

    /// Finds a saved state. One that a branch's set-up made is used only by that run, and never for the base.
    async fn find(&self, listing: &Listing) -> Result<Option<StateLabel>> {
        let may_use = |run: &RunId| *run == self.attempt.key.run && !self.is_base(listing);
        let opened = |label: &StateLabel| if self.watches() { label.opened.clone() } else { Vec::new() };
        let mut labels = self.labels().await?.filter(|label| label.run.as_ref().is_none_or(may_use));
        Ok(labels.find(|label| label.inputs == self.inputs(listing, &opened(label))))
    }

    /// Returns true if the files that set-up opens are recorded. A role changes the sources anyway, so only checks need
    /// an exact set-up.
    fn watches(&self) -> bool {
        self.workspace.purpose == Purpose::Check && !self.config.checks.has_setup_paths()
    }

    async fn load_or_make(&self, found: Option<StateLabel>, listing: &Arc<Listing>) -> Result<Made> {
        match found {
            Some(label) => Ok((self.workspace.checkout.load(label).await?, None)),
            None => self.make(listing).await,
        }
    }

    /// Gives this checkout the base's state with warm caches. Returns what was made if set-up failed.
    async fn prepare_base(&self, base: &Arc<Listing>, builders: &[Check<'_>]) -> Result<Option<Made>> {
        let (mut saved, failure) = self.load_or_make(self.find(base).await?, base).await?;
        if failure.is_some() {
            return Ok(Some((saved, failure)));
        }
        for check in builders {
            if !saved.label.warmed_by.contains(check.run) && !self.attempt.stop.is_cancelled() {
                saved = self.warm_up(base, saved, check).await?;
            }
        }
        Ok(None)
    }

    /// Runs a check on the base only for its caches, which are tied to the path at which they were made.
    async fn warm_up(&self, base: &Arc<Listing>, saved: Arc<SavedState>, check: &Check<'_>) -> Result<Arc<SavedState>> {
        let (workspace, attempt) = (self.workspace, self.attempt);
        workspace.restore(base, &saved).await?;
        let dir = workspace.checkout.path().join(check.dir);
        let _locks = locks::take(attempt, &check.locks()).await?;
        attempt.transcript.say(&format!("running `{}` on the base once, to fill this checkout's caches", check.name));
        let total = check.timeout.unwrap_or(attempt.bounds().total).min(LONGEST_WARM_UP);
        let bounds = Bounds { total, silence: total, ..attempt.bounds() };
        let _ = super::output::drain(&mut Process::spawn(workspace.shell(check.run, &[], &dir), bounds)?, |_| {}).await;
        workspace.collect_refusals(check.name);
        workspace.free_disk(base, &saved).await?;
        if attempt.stop.is_cancelled() {
            return Ok(saved);
        }
        workspace.checkout.save_caches(base, &saved, check.run).await
    }

    /// Runs set-up on a checkout that holds only the commit, the copied files and the caches of the last base.
    async fn make(&self, listing: &Arc<Listing>) -> Result<Made> {
        let checkout = &self.workspace.checkout;
        let caches = match self.labels().await?.find(|label| label.run.is_none()) {
            Some(label) => checkout.load(label).await?.only_caches(listing),
            None => SavedState::default(),
        };
        let caches = Arc::new(caches);
        self.fill(listing, &caches).await?;
        let (secrets, given) = (self.secrets(), self.secrets().for_commit(&listing.commit).await?);
        let (failure, opened) = match self.config.checks.setup() {
            Some(setup) if self.watches() => checkout.watch(listing, secrets.run(&setup, given)).await?,
            Some(setup) => (secrets.run(&setup, given).await, Vec::new()),
            None => (Ok(None), Vec::new()),
        };
        let failure = failure?;
        if failure.is_some() {
            self.workspace.free_disk(listing, &caches).await?;
        }
        if given == Given::Secrets && secrets.exist() {
            secrets.scrub(listing).await?;
        }
        // A role works in what a failed set-up left. No later step does, since no inputs match that state.
        let inputs = if failure.is_none() { self.inputs(listing, &opened) } else { String::new() };
        let run = (failure.is_some() || !self.is_base(listing)).then(|| self.attempt.key.run.clone());
        let label = StateLabel { settings: self.settings.clone(), inputs, opened, run, ..StateLabel::default() };
        Ok((checkout.save(listing, label).await?, failure))
    }

    async fn fill(&self, listing: &Arc<Listing>, caches: &Arc<SavedState>) -> Result<()> {
        self.workspace.restore(listing, caches).await?;
        for copy in &self.workspace.copies {
            let path = files::make_way(self.workspace.checkout.path(), &copy.path)?;
            std::fs::write(&path, &copy.content)?;
            std::fs::set_permissions(path, copy.permissions.clone())?;
        }
        Ok(())
    }
}
