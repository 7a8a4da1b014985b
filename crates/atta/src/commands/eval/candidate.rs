//! Turns a past commit into a task: its patches, the run that tries them, and its text.

use anyhow::Result;
use atta_client::RepoClient;
use atta_config::{Config, Release};
use atta_eval::commits::{self, LeftOut};
use atta_eval::statement;
use atta_eval::task::Source;
use atta_flow::model::CommitId;
use atta_flow::run::Run;
use atta_git::origin::{Origin, PastCommit};
use atta_text::{english, headline};
use atta_wire::query::Kind as Query;
use atta_wire::{HiddenTests, Message, ReleaseFiles, Seal, Started, Task};

use crate::output::{tell, warning};

const MOST_MESSAGES: usize = 10;
const WRITER_FLOW: &str = "write-task";
const WRITER_FLOW_TEXT: &str = "start = 'write'\n[steps.write]\nrole = 'task-writer'\non.done = { end = 'done' }\n";

pub struct Candidate {
    pub commit: PastCommit,
    pub hidden: HiddenTests,
}

/// Returns the patches of a commit that changes both tests and code.
pub async fn patches(origin: &Origin, commit: &PastCommit, config: &Config) -> Result<Result<HiddenTests, LeftOut>> {
    let Some(parent) = commit.parents.first() else { return Ok(Err(LeftOut::NoParent)) };
    let changed = origin.changed_between(parent, &commit.id).await?;
    let (tests, rest) = match commits::split(changed, |path| config.checks.is_test(path)) {
        Ok(paths) => paths,
        Err(reason) => return Ok(Err(reason)),
    };
    let (patch, test_patch) =
        tokio::try_join!(origin.patch_of(parent, &commit.id, &rest), origin.patch_of(parent, &commit.id, &tests))?;
    Ok(commits::patch_text(patch).and_then(|patch| {
        Ok(HiddenTests { patch, test_patch: commits::patch_text(test_patch)?, ..HiddenTests::default() })
    }))
}

/// Adds the flow in which a role writes a task's text.
pub fn with_writer(today: &ReleaseFiles) -> Result<ReleaseFiles> {
    let flow = (format!(".atta/flows/{WRITER_FLOW}.toml"), WRITER_FLOW_TEXT.into());
    Ok(Release::overlay(today, &Release::assemble([flow])?, None)?)
}

/// Returns the text that the writer gave.
pub fn rewritten(run: &Run) -> Option<String> {
    let part = run.history.parts().next_back().filter(|_| run.state() == atta_wire::State::Done)?;
    Some(part.output()["task"].as_str()?.trim().to_owned()).filter(|text| !text.is_empty())
}

impl Candidate {
    pub fn parent(&self) -> &CommitId {
        &self.commit.parents[0]
    }

    /// Makes `started` the run that finds out whether the tests fail before the fix and pass after it.
    pub async fn check(&self, client: &RepoClient, started: Started) -> Result<Started> {
        let hidden = client.bus.put_blob(&self.hidden.encode_to_vec()).await?;
        Ok(Started {
            flow: atta_client::DEFAULT_FLOW.to_owned(),
            task: Some(Task { title: english!("eval.candidate_title", commit = self.commit.id), ..Task::default() }),
            seal: Some(Seal { hidden, judge: started.release.clone(), is_candidate: true, ..Seal::default() }),
            ..started
        })
    }

    /// Makes `started` the run in which a role writes the text again.
    pub fn rewrite(&self, text: &str, usd: f64, started: Started) -> Started {
        let body = english!("eval.to_rewrite", text, patch = self.hidden.patch, test_patch = self.hidden.test_patch);
        Started {
            flow: WRITER_FLOW.to_owned(),
            task: Some(Task { title: statement::title(text), body, ..Task::default() }),
            seal: Some(Seal { usd, ..Seal::default() }),
            ..started
        }
    }

    /// Returns the text of the tickets that the commit closes, or else its messages.
    pub async fn text(&self, origin: &Origin, client: &RepoClient, config: &Config) -> Result<(String, Source)> {
        let merged = origin.merged_by(&self.commit, MOST_MESSAGES).await?.into_iter().map(|own| own.message);
        let messages = Vec::from_iter([self.commit.message.clone()].into_iter().chain(merged));
        let mut tickets = Vec::new();
        for ticket in statement::linked_tickets(&messages).into_iter().filter(|_| config.has_tracker()) {
            match client.read_task(Query::TicketText(ticket.to_owned())).await {
                Ok(read) => tickets.extend(read.task.map(|task| format!("# {}\n\n{}", task.title, task.body))),
                Err(error) => {
                    tell(&warning(&english!("eval.ticket_unread", ticket, error = headline(&error.to_string(), 200))))
                }
            }
        }
        let (texts, source) = if tickets.is_empty() { (messages, Source::Commit) } else { (tickets, Source::Ticket) };
        Ok((statement::from_texts(&texts), source))
    }

    pub async fn with_new_names(&self, origin: &Origin, text: &str) -> String {
        let mut new = Vec::new();
        for shared in statement::shared_names(&self.hidden) {
            if shared.is_defined || !origin.has_word(self.parent(), &shared.name).await {
                new.push(shared);
            }
        }
        statement::with_names(text, &new)
    }
}
