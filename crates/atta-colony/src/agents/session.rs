//! What surrounds an agent's session: the services, people's steers, and previews of its work.

use anyhow::Result;
use atta_agents::{Outcome, Request, Watcher};
use atta_config::Release;
use atta_flow::prompt::Prompt;
use atta_git::Purpose;
use atta_text::{english, tail};
use atta_wire::Spend;

use super::checks::services;
use super::preview;
use super::workspace::{Workspace, locks};
use crate::queue::attempt::ActiveAttempt;

/// A role is shown this much of a failed service's output.
const TROUBLE_BYTES: usize = 2000;

impl Watcher for ActiveAttempt {
    fn said(&self, text: &str) {
        self.transcript.say(text);
    }

    fn spent(&self, spend: Spend) {
        let mut known = self.spend.lock();
        if known.as_ref().map_or(&[][..], |known| &known.models) != spend.models {
            self.renew_now.notify_one();
        }
        *known = Some(spend);
    }

    fn logged_in(&self, tokens: Vec<String>) {
        *self.login_tokens.lock() = tokens;
    }
}

pub(super) struct Session<'a> {
    pub attempt: &'a ActiveAttempt,
    pub workspace: &'a Workspace,
    pub release: &'a Release,
    pub request: &'a Request<'a>,
    /// The role's edits will be committed.
    pub keeps_edits: bool,
}

impl Session<'_> {
    /// If a service fails to start, the role works without any, because its task may be to repair that service.
    pub async fn play(&self) -> Result<Outcome> {
        let Self { attempt, workspace, release, .. } = *self;
        let wanted =
            if workspace.purpose == Purpose::Read { Default::default() } else { release.config.checks.for_roles() };
        let _locks = locks::take(attempt, &wanted.locks()).await?;
        // An attempt that was stopped may lack a lock, so it must not touch the services.
        if wanted.services.is_empty() || attempt.stop.is_cancelled() {
            return self.play_with(&[], "").await;
        }
        let (names, before) =
            (Vec::from_iter(wanted.services.iter().map(|(name, _)| *name)), workspace.checkout.new_places().await?);
        let begin = async |names: &[&str], trouble: &str| {
            let made = workspace.checkout.never_commit_new_since(&before).await?;
            attempt.note(made.filter(|_| self.keeps_edits));
            self.play_with(names, trouble).await
        };
        match services::during(attempt, workspace, &wanted.services, begin(&names, "")).await? {
            Ok(outcome) => outcome,
            Err((cause, log)) => {
                attempt.note([english!("team.services_failed", role = self.request.role, cause)]);
                begin(&[], &format!("{cause}\n{}", tail(&log, TROUBLE_BYTES))).await
            }
        }
    }

    async fn play_with(&self, services: &[&str], trouble: &str) -> Result<Outcome> {
        let Self { attempt, workspace, release, request, keeps_edits } = *self;
        workspace.checkout.begin_work(release.config.checks.copy.iter().map(|path| path.0.as_str()))?;
        let services = english!("team.services", services, slot = workspace.slot, trouble);
        // A steer that came during set-up needs no second session.
        let (steers, last_steer) =
            request.new_steers(request.last_steer).unwrap_or((String::new(), request.last_steer));
        let parts = [&steers, &services, &request.prompt.brief].into_iter().filter(|part| !part.is_empty());
        let brief = Vec::from_iter(parts.map(String::as_str)).join("\n\n");
        let prompt = Prompt { standing: request.prompt.standing.clone(), brief };
        attempt.transcript.prompt(prompt.whole());
        let request = Request { prompt: &prompt, last_steer, ..request.clone() };
        let session = atta_agents::play(&request, release, attempt.bounds(), attempt);
        Ok(if keeps_edits { preview::during(attempt, workspace, session).await } else { session.await })
    }
}
