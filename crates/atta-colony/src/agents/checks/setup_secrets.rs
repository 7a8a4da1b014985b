//! Runs set-up with its secrets or with placeholders. Only the base, and work that a person has approved, get the secrets.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use atta_config::{Check, Config};
use atta_flow::model::CommitId;
use atta_git::Listing;
use atta_net::Trust;
use atta_sandbox::env::{Env, user_home};
use atta_text::{decode_lossy, english, some_of};
use atta_wire::{CheckResult, CheckStatus, Failure, FailureKind, Note, NoteKind};

use super::command;
use crate::agents::workspace::{Workspace, packages};
use crate::queue::attempt::ActiveAttempt;

const FILES_SHOWN: usize = 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Given {
    Secrets,
    Placeholders,
}

pub(super) struct Failed {
    pub result: CheckResult,
    /// A host asked for a login that the proxy could not add.
    pub lacked_login: bool,
}

#[derive(Clone, Copy)]
pub(super) struct SetupSecrets<'a> {
    pub workspace: &'a Workspace,
    pub attempt: &'a ActiveAttempt,
    pub config: &'a Config,
}

impl SetupSecrets<'_> {
    fn variables(&self) -> Env {
        atta_agents::passed_on(self.config.checks.setup_env.iter().map(String::as_str), self.config)
    }

    /// Returns the names of the secrets that this worker has.
    fn names(&self) -> Vec<String> {
        let variables = self.variables().into_keys().filter(|name| !self.is_shared(name));
        let files = self.config.checks.setup_files.iter().map(|file| format!("~/{}", file.0));
        variables.map(|name| name.display().to_string()).chain(files).collect()
    }

    /// Returns true if every command gets this variable as it is, so that it is no secret of set-up's.
    fn is_shared(&self, name: &std::ffi::OsStr) -> bool {
        self.workspace.env.get(name) == std::env::var_os(name).as_ref()
    }

    pub fn exist(&self) -> bool {
        self.config.checks.setup().is_some() && !self.names().is_empty()
    }

    /// Returns the commits that people have approved, the latest first.
    pub async fn approved(&self) -> Result<Vec<CommitId>> {
        let (mirror, mut commits) = (&self.workspace.mirror, Vec::new());
        for checkpoint in self.attempt.order.approved_setups.iter().rev() {
            if !mirror.has(&checkpoint.commit_id()) {
                mirror.import_checkpoint(&checkpoint.commit_id(), &self.attempt.pack_of(checkpoint).await?).await?;
            }
            commits.push(checkpoint.commit_id());
        }
        Ok(commits)
    }

    fn is_head_approved(&self) -> bool {
        self.attempt.order.approved_setups.iter().any(|approved| approved.tree == self.attempt.head.tree)
    }

    /// The work gets the secrets only exactly as it was approved. For evidence, atta itself mixes the files of several
    /// commits. Such a commit gets them if each of its files is from the base or is approved.
    pub async fn for_commit(&self, commit: &CommitId) -> Result<Given> {
        let (attempt, mirror) = (self.attempt, &self.workspace.mirror);
        let is_trusted = if *commit == attempt.base_commit() {
            true
        } else if !self.exist() || attempt.order.approved_setups.is_empty() {
            false
        } else if *commit == attempt.head_commit() {
            self.is_head_approved()
        } else {
            let mut unknown = BTreeSet::from_iter(mirror.changed_paths(&attempt.base_commit(), commit).await?);
            for approved in self.approved().await? {
                unknown = &unknown & &BTreeSet::from_iter(mirror.changed_paths(&approved, commit).await?);
            }
            unknown.is_empty()
        };
        Ok(if is_trusted { Given::Secrets } else { Given::Placeholders })
    }

    /// Runs set-up in the checkout as it is.
    pub async fn run(&self, setup: &Check<'_>, given: Given) -> Result<Option<Failed>> {
        let Self { workspace, attempt, config } = *self;
        let mut variables = self.variables();
        for (name, value) in variables.iter_mut().filter(|(name, _)| given != Given::Secrets && !self.is_shared(name)) {
            *value = workspace.packages.stand_in(&name.to_string_lossy(), &value.to_string_lossy()).into();
        }
        let change = |env: &mut Env| {
            packages::add_variables(env, &workspace.packages, config, given == Given::Secrets);
            env.extend(variables);
        };
        let mut launch = workspace.shell_with(change, setup.run, &[], workspace.checkout.path());
        let files = if given == Given::Secrets { &config.checks.setup_files[..] } else { &[] };
        for file in files {
            workspace.sandbox.link_into_home(&mut launch, &file.0, &user_home().join(&file.0))?;
        }
        let trust = workspace.network.as_ref().map(|network| network.proxy.trust());
        if let Some(network) = &workspace.network {
            network.registries.take_denials();
            network.registries.take_skipped_index();
            network.registries.keep_own_logins(given == Given::Secrets);
            if given == Given::Secrets && trust == Some(Trust::Branch) {
                network.proxy.set_trust(Trust::Approved);
            }
        }
        let result = command::once(attempt, workspace, setup, launch).await;
        if let Some((network, trust)) = workspace.network.as_ref().zip(trust) {
            network.registries.keep_own_logins(false);
            network.proxy.set_trust(trust);
        }
        files.iter().try_for_each(|file| workspace.sandbox.reset_home_file(&file.0))?;
        let mut result = result?;
        let skipped = workspace.network.as_ref().and_then(|network| network.registries.take_skipped_index());
        if let Some(host) = skipped.filter(|_| result.status() == CheckStatus::Passed) {
            result.set_status(CheckStatus::Failed);
            result.detail = english!("packages.skipped_index", host = host.to_string());
        }
        Ok((result.status() != CheckStatus::Passed).then(|| self.explain(result, given)))
    }

    /// Adds notes about the logins that a failed set-up may have lacked.
    fn explain(&self, result: CheckResult, given: Given) -> Failed {
        let workspace = self.workspace;
        let denials = workspace.network.as_ref().map(|network| network.registries.take_denials()).unwrap_or_default();
        let denied = denials.iter().map(|(host, had_login)| english!("packages.denied", host, had_login = *had_login));
        let missing = packages::missing_logins(&workspace.packages, self.config, given == Given::Secrets);
        let concern_pip = missing.concern_pip;
        let unproxied =
            missing.hosts.iter().map(|host| english!("packages.not_proxied", host = host.to_string(), concern_pip));
        self.attempt.note(denied.chain(unproxied).map(|text| Note::new(NoteKind::Local, text)));
        Failed { result, lacked_login: denials.iter().any(|(_, had_login)| !had_login) }
    }

    /// Takes the secrets out of what set-up has written, because agents and the branch's code will start from that.
    pub async fn scrub(&self, listing: &Arc<Listing>) -> Result<()> {
        let (root, files) = self.workspace.checkout.unsaved_files(listing).await?;
        let packages = self.workspace.packages.clone();
        let changed = tokio::task::spawn_blocking(move || packages.placeholders.scrub(&root, &files)).await??;
        let shown = |name: &PathBuf| match name.strip_prefix("home") {
            Ok(rest) => format!("~/{}", rest.display()),
            Err(_) => name.iter().skip(1).collect::<PathBuf>().display().to_string(),
        };
        let files = some_of(&Vec::from_iter(changed.iter().map(shown)));
        let note = || Note::new(NoteKind::Local, english!("packages.scrubbed", files));
        self.attempt.note((!changed.is_empty()).then(note));
        Ok(())
    }

    /// Returns false if an approval could not change what set-up gets.
    pub async fn may_ask(&self, commit: &CommitId) -> Result<bool> {
        Ok(self.exist() && !self.is_head_approved() && self.for_commit(commit).await? == Given::Placeholders)
    }

    /// Returns true if set-up's output, or a line that the change adds, refers to one of the secrets.
    pub async fn are_named(&self, failed: &CheckResult) -> Result<bool> {
        let attempt = self.attempt;
        let diff = self.workspace.mirror.diff(&attempt.base_commit(), &attempt.head.commit).await?;
        let added: String = decode_lossy(&diff).split_inclusive('\n').filter(|line| line.starts_with('+')).collect();
        let text = added + &failed.tail;
        let is_named = |name: &String| text.contains(name.trim_start_matches("~/"));
        Ok(failed.tail.contains(atta_packages::PLACEHOLDER) || self.names().iter().any(is_named))
    }

    /// Returns the failure with which the run waits for a person.
    pub async fn question(&self) -> Result<Failure> {
        let (attempt, setup) = (self.attempt, self.config.checks.setup().map(|setup| setup.run).unwrap_or_default());
        let mut changed = self.workspace.mirror.changed_paths(&attempt.base_commit(), &attempt.head_commit()).await?;
        changed.sort_by_key(|path| !self.config.checks.setup_reads(path));
        let more = changed.split_off(changed.len().min(FILES_SHOWN)).len();
        let message = english!("packages.needs_secrets", setup, secrets = self.names(), changed, more);
        Ok(Failure::new(FailureKind::SetupSecrets, message))
    }
}
