//! Reads the comments, reviews and CI of a run's pull request. Only people with write access and the configured bots
//! count.

use std::collections::HashSet;

use anyhow::Result;
use atta_bus::Bus;
use atta_connectors::forge::{self, Forge, Topic, User, Verdict};
use atta_flow::features::pull_request::ci_log;
use atta_flow::features::pull_request::slash_commands::{PLAIN_REPLY, is_slash_command};
use atta_flow::run::Run;
use atta_screen::secrets::Secrets;
use atta_text::marker::key_in;
use atta_wire::{CiResult, CiState, Comment, CommentPlace, Pull, PullState, State};

use crate::edge::comments::{Comments, PostedComment, WriteAccess};

/// A longer comment is cut off. Some bots write very long ones.
const MAX_TEXT_BYTES: usize = 20_000;

const BOT_GRACE_MICROS: i64 = 5 * 60 * 1_000_000;

/// Converts a pull request. CI results and reviews are left empty, because they need more API calls.
pub(in crate::edge) fn to_wire(pull: &forge::Pull) -> Pull {
    let state = match pull.state {
        forge::PullState::Open => PullState::Open,
        forge::PullState::Merged => PullState::Merged,
        forge::PullState::Closed => PullState::Closed,
    };
    Pull {
        number: pull.number,
        url: pull.url.clone(),
        state: state.into(),
        draft: pull.draft,
        head: pull.head.clone(),
        ..Pull::default()
    }
}

pub(in crate::edge) struct Reader<'a> {
    pub run: &'a Run,

    pub bots: &'a [String],
    pub secrets: &'a Secrets,
    pub access: WriteAccess,
    pub comments: Vec<Comment>,
}

impl Reader<'_> {
    /// Returns the bot's name as it is written in atta.toml, if the user is a configured bot.
    fn bot(&self, user: &User) -> Option<&String> {
        let bare = |login: &str| login.to_lowercase().trim_end_matches("[bot]").to_owned();
        self.bots
            .iter()
            .find(|bot| bot.eq_ignore_ascii_case(&user.login) || (user.bot && bare(bot) == bare(&user.login)))
    }

    fn comment(&self, id: String, author: &str, text: &str) -> Comment {
        let text = self.secrets.mask(text).replace("\r\n", "\n");
        let text = text[..text.floor_char_boundary(MAX_TEXT_BYTES)].to_owned();
        Comment { id, author: author.to_owned(), text, place: CommentPlace::Pull.into(), ..Comment::default() }
    }

    async fn add_if_new(&mut self, on: Comments<'_>, comment: Comment) -> Result<()> {
        if self.run.pull.is_new(&comment) && self.access.is_granted(on, &comment.author).await? {
            self.comments.push(comment);
        }
        Ok(())
    }

    /// Reads the slash commands. Each is tied to the last question above it, so that it cannot answer a later one.
    pub async fn slash_commands(&mut self, on: Comments<'_>, posted: &[PostedComment]) -> Result<()> {
        let place = if matches!(on, Comments::Pull(..)) { CommentPlace::Pull } else { CommentPlace::Ticket };
        let run = self.run;
        let own = |posted: &PostedComment| posted.write_key(&run.header.id);
        // On a ticket, the comments above this run's first comment were meant for an earlier run.
        let first = if place == CommentPlace::Ticket {
            // If this run's comments are hidden, the others count from its start, unless an earlier run has answered them.
            let is_old = |posted: &PostedComment| posted.has_marker() || !posted.is_since(run.header.created_at);
            let since_start = || posted.iter().rposition(is_old).map_or(0, |last| last + 1);
            posted.iter().position(|posted| own(posted).is_some()).unwrap_or_else(since_start)
        } else {
            0
        };
        let (mut halt, mut commands, mut replies) = (0, Vec::new(), Vec::new());
        let question_is_shown =
            posted.iter().any(|posted| own(posted).and_then(|key| key.halt_number()) == Some(run.status.halts));
        for posted in &posted[first..] {
            halt = own(posted).and_then(|key| key.halt_number()).unwrap_or(halt);
            if posted.has_marker() || posted.author.bot || self.bot(&posted.author).is_some() {
                continue;
            }
            let halt =
                if !question_is_shown && posted.is_since(run.status.halted_at) { run.status.halts } else { halt };
            let read = |text: &str| Comment {
                halt,
                private: posted.private,
                place: place.into(),
                ..self.comment(place.stored_id(&posted.id), &posted.author.login, text)
            };
            if is_slash_command(&posted.body) {
                commands.push(read(&posted.body));
            } else if run.state() == State::Waiting && halt == run.status.halts && !posted.private {
                replies.push(read(PLAIN_REPLY));
            }
        }
        let known = self.comments.len();
        for command in commands {
            self.add_if_new(on, command).await?;
        }
        let has_order = self.comments.len() > known;
        // One answer serves all that a person has written since the last one.
        let mut authors = HashSet::new();
        for reply in replies.into_iter().rev().filter(|reply| !has_order && authors.insert(reply.author.clone())) {
            self.add_if_new(on, reply).await?;
        }
        Ok(())
    }

    /// Reads the comments, reviews and threads.
    pub async fn discussion(&mut self, forge: &dyn Forge, pull: &mut Pull) -> Result<()> {
        let (comments, findings) = (self.comments.len(), pull.findings.clone());
        self.read_discussion(forge, pull).await?;
        // One reading takes several requests, so it may have only a part of a review that was sent meanwhile. That review
        // would start two rounds.
        if self.comments.len() > comments || pull.findings.iter().any(|finding| !findings.contains(finding)) {
            self.comments.truncate(comments);
            self.read_discussion(forge, pull).await?;
        }
        Ok(())
    }

    async fn read_discussion(&mut self, forge: &dyn Forge, pull: &mut Pull) -> Result<()> {
        let on = Comments::Pull(forge, pull.number);
        self.slash_commands(on, &on.read().await?).await?;
        let (reviews, threads) = (forge.reviews(pull.number).await?, forge.threads(pull.number).await?);
        (pull.findings, pull.reviewed_by) = Default::default();
        for review in &reviews {
            let comment = self.comment(format!("review-{}", review.id), &review.author.login, &review.body);
            let says_something = !review.body.trim().is_empty() && key_in(&review.body).is_none();
            match self.bot(&review.author) {
                Some(bot) => {
                    let is_of_head = review.commit.as_ref() == Some(&pull.head)
                        || review.at.is_some_and(|at| at.as_microsecond() >= self.run.work.pushed_at.0);
                    pull.reviewed_by.extend(is_of_head.then(|| bot.clone()));
                    // If a bot's review has threads, its text only summarizes them.
                    let alone = !threads.iter().any(|thread| thread.review.as_ref() == Some(&review.id));
                    pull.findings.extend(
                        (says_something && alone && review.verdict == Verdict::ChangesRequested).then_some(comment),
                    );
                }
                None if says_something
                    && (review.verdict != Verdict::Approved || is_slash_command(&review.body))
                    && !review.author.bot =>
                {
                    self.add_if_new(on, comment).await?
                }
                None => {}
            }
        }
        for thread in threads.iter().filter(|thread| !thread.resolved) {
            let approved = reviews
                .iter()
                .any(|review| Some(&review.id) == thread.review.as_ref() && review.verdict == Verdict::Approved);
            for (index, comment) in
                thread.comments.iter().enumerate().filter(|(_, comment)| key_in(&comment.body).is_none())
            {
                let read = self.comment(format!("line-{}", comment.id), &comment.author.login, &comment.body);
                let read = Comment { thread: thread.id.clone(), file: thread.file.clone(), line: thread.line, ..read };
                match self.bot(&comment.author) {
                    // A bot's reply to atta's reply starts no further round.
                    Some(_) => pull.findings.extend((index == 0).then_some(read)),
                    None if comment.author.bot || (approved && index == 0) => {}
                    None => self.add_if_new(on, read).await?,
                }
            }
        }
        // Some bots only leave a comment. On a draft, or soon after a push, such a comment may only say that no review
        // was done.
        if !self.bots.is_empty() && !pull.draft {
            let since_push = |comment: &&forge::Comment| {
                (self.run.work.pushed_at.0..atta_client::now() - BOT_GRACE_MICROS)
                    .contains(&comment.at.as_microsecond())
            };
            let comments = forge.comments(Topic::Pull(pull.number)).await?;
            pull.reviewed_by
                .extend(comments.iter().filter(since_push).filter_map(|comment| self.bot(&comment.author)).cloned());
        }
        pull.reviewed_by.sort();
        pull.reviewed_by.dedup();
        Ok(())
    }

    /// Updates `pull.ci`, which holds the results of the last poll. `newest_base` is the current commit of the base
    /// branch.
    pub async fn ci(&self, forge: &dyn Forge, bus: &Bus, pull: &mut Pull, newest_base: Option<&str>) -> Result<()> {
        let (checks, known) = (forge.ci(&pull.head, Some(pull.number)).await?, std::mem::take(&mut pull.ci));
        let (mut on_base, mut on_newest) = (Vec::new(), Vec::new());
        if checks.iter().any(|check| check.state == forge::CiState::Failed) {
            on_base = forge.ci(&self.run.work.base.commit, None).await?;
            // Some CI systems test the merge of the branch with the base.
            if let Some(newest) = newest_base.filter(|newest| *newest != self.run.work.base.commit) {
                on_newest = forge.ci(newest, None).await?;
            }
        }
        for check in checks {
            let state = match check.state {
                forge::CiState::Pending => CiState::Pending,
                forge::CiState::Passed => CiState::Passed,
                forge::CiState::Failed => CiState::Failed,
                forge::CiState::Broken => CiState::Broken,
                forge::CiState::Blocked => CiState::Blocked,
                forge::CiState::Skipped => CiState::Skipped,
            };
            let has = |checks: &[forge::CiCheck], state| {
                checks.iter().any(|other| other.identity == check.identity && other.state == state)
            };
            let inherited = state == CiState::Failed
                && [&on_base, &on_newest].iter().any(|checks| has(checks, forge::CiState::Failed));
            let fixed_on_base = inherited && has(&on_newest, forge::CiState::Passed);
            let mut result = CiResult {
                id: check.id.clone(),
                name: check.name.clone(),
                aliases: check.aliases.clone(),
                state: state.into(),
                url: check.url.clone(),
                inherited,
                fixed_on_base,
                log: String::new(),
            };
            if let Some(known) =
                known.iter().find(|known| known.id == check.id && !known.log.is_empty() && state == CiState::Failed)
            {
                (result.state, result.log) = (known.state, known.log.clone());
            } else if state == CiState::Failed {
                let log = ci_log::up_to_failure(&forge.ci_log(&check).await?);
                result.set_state(if ci_log::blames_infrastructure(&log) { CiState::Broken } else { state });
                result.log = bus.put_blob(self.secrets.mask(&log).as_bytes()).await?;
            }
            pull.ci.push(result);
        }
        pull.ci.sort_by(|a, b| (&a.name, &a.id).cmp(&(&b.name, &b.id)));
        Ok(())
    }
}
