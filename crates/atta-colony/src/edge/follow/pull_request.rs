//! Reads the comments, reviews and CI of a run's pull request. Only people with write access and the configured bots
//! count.

use anyhow::Result;
use atta_bus::Bus;
use atta_connectors::forge::{self, Comment, Forge, Topic, User, Verdict};
use atta_flow::features::pull_request::slash_commands::is_order;
use atta_flow::features::pull_request::{HALT, ci_log};
use atta_flow::run::Run;
use atta_screen::secrets::Secrets;
use atta_text::marker::key_in;
use atta_wire::{CiResult, CiState, Pull, PullState, Remark, Venue};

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
    pub remarks: Vec<Remark>,
}

impl Reader<'_> {
    /// Returns the bot's name as it is written in atta.toml, if the user is a configured bot.
    fn bot(&self, user: &User) -> Option<&String> {
        let bare = |login: &str| login.to_lowercase().trim_end_matches("[bot]").to_owned();
        self.bots
            .iter()
            .find(|bot| bot.eq_ignore_ascii_case(&user.login) || (user.bot && bare(bot) == bare(&user.login)))
    }

    fn comment(&self, id: String, author: &str, text: &str) -> Remark {
        let text = self.secrets.mask(text).replace("\r\n", "\n");
        let text = text[..text.floor_char_boundary(MAX_TEXT_BYTES)].to_owned();
        Remark { id, author: author.to_owned(), text, venue: Venue::Pull.into(), ..Remark::default() }
    }

    async fn add_if_new(&mut self, on: Comments<'_>, remark: Remark) -> Result<()> {
        if self.run.outside.is_new(&remark) && self.access.is_granted(on, &remark.author).await? {
            self.remarks.push(remark);
        }
        Ok(())
    }

    /// Reads the slash commands. Each is tied to the last question above it, so that it cannot answer a later one.
    pub async fn slash_commands(&mut self, on: Comments<'_>) -> Result<()> {
        let (posted, venue) =
            (on.read().await?, if matches!(on, Comments::Pull(..)) { Venue::Pull } else { Venue::Ticket });
        let own = |posted: &PostedComment| {
            posted.key.as_ref().and_then(|key| key.strip_prefix(&self.run.id)?.strip_prefix(':').map(str::to_owned))
        };
        // On a ticket, the comments above this run's first comment were meant for an earlier run.
        let first = if venue == Venue::Ticket {
            posted.iter().position(|posted| own(posted).is_some()).unwrap_or(posted.len())
        } else {
            0
        };
        let (mut halt, mut commands) = (0, Vec::new());
        for posted in &posted[first..] {
            match own(posted) {
                Some(key) => {
                    halt = key.strip_prefix(HALT).and_then(|rest| rest.split('-').next()?.parse().ok()).unwrap_or(halt)
                }
                None if posted.key.is_none()
                    && is_order(&posted.body)
                    && !posted.author.bot
                    && self.bot(&posted.author).is_none() =>
                {
                    let id = format!("{}-{}", venue.as_str_name(), posted.id);
                    commands.push(Remark {
                        halt,
                        venue: venue.into(),
                        ..self.comment(id, &posted.author.login, &posted.body)
                    });
                }
                None => {}
            }
        }
        for command in commands {
            self.add_if_new(on, command).await?;
        }
        Ok(())
    }

    /// Reads the comments, reviews and threads.
    pub async fn discussion(&mut self, forge: &dyn Forge, pull: &mut Pull) -> Result<()> {
        let on = Comments::Pull(forge, pull.number);
        self.slash_commands(on).await?;
        let (reviews, threads) = (forge.reviews(pull.number).await?, forge.threads(pull.number).await?);
        (pull.findings, pull.reviewed_by) = Default::default();
        for review in &reviews {
            let remark = self.comment(format!("review-{}", review.id), &review.author.login, &review.body);
            let says_something = !review.body.trim().is_empty() && key_in(&review.body).is_none();
            match self.bot(&review.author) {
                Some(bot) => {
                    pull.reviewed_by.extend((review.commit.as_ref() == Some(&pull.head)).then(|| bot.clone()));
                    // If a bot's review has threads, its text only summarizes them.
                    let alone = !threads.iter().any(|thread| thread.review.as_ref() == Some(&review.id));
                    pull.findings.extend(
                        (says_something && alone && review.verdict == Verdict::ChangesRequested).then_some(remark),
                    );
                }
                None if says_something
                    && (review.verdict != Verdict::Approved || is_order(&review.body))
                    && !review.author.bot =>
                {
                    self.add_if_new(on, remark).await?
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
                let remark = self.comment(format!("line-{}", comment.id), &comment.author.login, &comment.body);
                let remark =
                    Remark { thread: thread.id.clone(), file: thread.file.clone(), line: thread.line, ..remark };
                match self.bot(&comment.author) {
                    // A bot's reply to atta's reply starts no further round.
                    Some(_) => pull.findings.extend((index == 0).then_some(remark)),
                    None if comment.author.bot || (approved && index == 0) => {}
                    None => self.add_if_new(on, remark).await?,
                }
            }
        }
        // Some bots only leave a comment. On a draft, or soon after a push, such a comment may only say that no review
        // was done.
        if !self.bots.is_empty() && !pull.draft {
            let since_push = |comment: &&Comment| {
                (self.run.outside.pushed_at..atta_client::now() - BOT_GRACE_MICROS)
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
        let (checks, known) = (forge.ci(&pull.head).await?, std::mem::take(&mut pull.ci));
        let (mut on_base, mut on_newest) = (Vec::new(), Vec::new());
        if checks.iter().any(|check| check.state == forge::CiState::Failed) {
            on_base = forge.ci(&self.run.base.commit).await?;
            // Some CI systems test the merge of the branch with the base.
            if let Some(newest) = newest_base.filter(|newest| *newest != self.run.base.commit) {
                on_newest = forge.ci(newest).await?;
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
            // Gitea Actions puts the event after the job's name.
            let job = |name: &str| name.trim_end_matches(" (push)").trim_end_matches(" (pull_request)").to_owned();
            let has = |checks: &[forge::CiCheck], state| {
                checks.iter().any(|other| job(&other.name) == job(&check.name) && other.state == state)
            };
            let inherited = state == CiState::Failed
                && [&on_base, &on_newest].iter().any(|checks| has(checks, forge::CiState::Failed));
            let mended = inherited && has(&on_newest, forge::CiState::Passed);
            let mut result = CiResult {
                id: check.id.clone(),
                name: check.name.clone(),
                state: state.into(),
                url: check.url.clone(),
                inherited,
                mended,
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
