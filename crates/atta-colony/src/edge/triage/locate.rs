//! Starts a run of the role `locator` for each hot endpoint or query without code, and keeps the answers that hold.

use anyhow::Result;
use atta_bus::{RunKey, Sender};
use atta_client::RepoClient;
use atta_field::locating::{self, Answer, MOST_ANSWERS};
use atta_flow::model::RunId;
use atta_text::{decode_lossy, english};
use atta_wire::{Choice, LocatedCode, State};

use super::outcomes::Outcomes;
use crate::edge::located;

/// Only so many of the hottest are looked at, and so many runs work at once.
const HOTTEST: usize = 20;
const AT_ONCE: usize = 3;
const FILE_BYTES: u64 = 4 << 20;

impl Outcomes<'_> {
    async fn store(&self, entry: &LocatedCode) -> Result<()> {
        let put = |located: &mut atta_wire::Located| {
            located.entries.retain(|own| (&own.scope, &own.location) != (&entry.scope, &entry.location));
            located.entries.push(entry.clone());
            located.entries.drain(..located.entries.len().saturating_sub(MOST_ANSWERS));
        };
        self.bus().update_located(&self.context.repository.name, put).await
    }

    /// Checks and stores the answers of the runs that have ended.
    pub async fn read_answers(&self) -> Result<()> {
        let (repo, origin) = (&self.context.repository.name, &self.context.repository.origin);
        let mut entries = self.bus().located(repo).await?.entries;
        entries.retain(|entry| entry.answered_at == 0 && !self.dry_run);
        for asked in entries {
            let run = self.bus().salvage(RunKey::new(repo, &asked.run)).await?.run;
            if run.as_ref().is_some_and(|run| matches!(run.state(), State::Running | State::Stopped)) {
                continue;
            }
            let answer =
                run.iter().flat_map(|run| run.history.parts().rev()).find_map(|part| Answer::read(&part.output()));
            let mut entry = LocatedCode { answered_at: atta_client::now(), ..asked };
            if let Some(answer) = answer {
                let file = origin.blob(&self.surroundings().await?.base, &answer.file, FILE_BYTES).await?;
                match file.and_then(|(blob, bytes)| answer.check(&entry, blob, &decode_lossy(&bytes))) {
                    Some(checked) => entry = checked,
                    None => {
                        tracing::warn!(run = entry.run, "the code that this run names does not fit, and is not used")
                    }
                }
            }
            self.store(&entry).await?;
        }
        Ok(())
    }

    /// Returns a choice for each location whose code is being looked for.
    pub async fn locate(&self, client: &RepoClient, may_start: bool) -> Result<Vec<Choice>> {
        let (bus, repo, mut choices) = (&client.bus, &client.repo, Vec::<Choice>::new());
        let places = bus.unlocated(repo, HOTTEST).await?;
        if places.is_empty() {
            return Ok(choices);
        }
        let (entries, index) = (bus.located(repo).await?.entries, self.context.process.index().await?);
        let aliases = located::aliases(self.context, &self.surroundings().await?.base).await?;
        for place in places {
            let name = (&place.scope, &place.location);
            let earlier = entries.iter().find(|entry| (&entry.scope, &entry.location) == name);
            let holds = aliases.iter().any(|(scope, location, _)| (scope, location) == name);
            let is_at_work = |entry: &&LocatedCode| {
                let run = index.get(repo, &RunId::from(&entry.run));
                entry.answered_at == 0 && run.is_some_and(|run| run.state() != State::Stopped)
            };
            let run = if let Some(entry) = earlier.filter(is_at_work) {
                entry.run.clone()
            } else if !may_start || earlier.is_some_and(|it| !locating::is_outdated(it, holds, atta_client::now())) {
                continue;
            } else if let Some(last) = choices.get(AT_ONCE - 1) {
                last.waits_for.clone()
            } else {
                // The id follows from the question, so two workers cannot both start the run.
                let series = format!("\0locate {name:?} {}", earlier.map_or("", |entry| &entry.run));
                let id = bus.ticket_run(repo, &series, 0).await?.run;
                let (started, _) = client.draft(id.clone(), locating::task(&place), locating::FLOW, "").await?;
                client.start(Sender::Edge, started).await?;
                let (scope, location) = (place.scope.clone(), place.location.clone());
                self.store(&LocatedCode { scope, location, run: id.to_string(), ..LocatedCode::default() }).await?;
                id.to_string()
            };
            let (skipped, waits_for) = (english!("field.skipped_locating", run), run);
            let (scope, location, score) = (place.scope, place.location, place.score);
            choices.push(Choice { scope, location, score, skipped, waits_for, ..Choice::default() });
        }
        Ok(choices)
    }
}
