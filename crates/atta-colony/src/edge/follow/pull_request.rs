//! One look at a run's pull request or ticket. Only people with write access, and the configured bots, are heard.

use anyhow::Result;
use atta_bus::Bus;
use atta_connectors::forge::{self, Comment, Forge, Topic, User, Verdict};
use atta_flow::features::pull_request::slash_commands::is_order;
use atta_flow::features::pull_request::{HALT, ci_log};
use atta_flow::run::Run;
use atta_screen::secrets::Secrets;
use atta_wire::{CiResult, CiState, Pull, PullState, Remark, Venue};

use crate::edge::comments::{Conversation, Said, Writers, key_in};

/// Of a remark. Bots write pages.
const MAX_TEXT_BYTES: usize = 20_000;

const BOT_GRACE: i64 = 5 * 60 * 1_000_000;

/// Without what takes further requests.
pub(in crate::edge) fn outline(pull: &forge::Pull) -> Pull {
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

pub(in crate::edge) struct Look<'a> {
    pub run: &'a Run,

    pub bots: &'a [String],
    pub secrets: &'a Secrets,
    pub writers: Writers,
    pub remarks: Vec<Remark>,
}

impl Look<'_> {
    /// Its name as configured.
    fn bot(&self, user: &User) -> Option<&String> {
        let bare = |login: &str| login.to_lowercase().trim_end_matches("[bot]").to_owned();
        self.bots
            .iter()
            .find(|bot| bot.eq_ignore_ascii_case(&user.login) || (user.bot && bare(bot) == bare(&user.login)))
    }

    fn remark(&self, id: String, author: &str, text: &str) -> Remark {
        let text = self.secrets.mask(text).replace("\r\n", "\n");
        let text = text[..text.floor_char_boundary(MAX_TEXT_BYTES)].to_owned();
        Remark { id, author: author.to_owned(), text, venue: Venue::Pull.into(), ..Remark::default() }
    }

    async fn hear(&mut self, on: Conversation<'_>, remark: Remark) -> Result<()> {
        if self.run.outside.is_new(&remark) && self.writers.include(on, &remark.author).await? {
            self.remarks.push(remark);
        }
        Ok(())
    }

    /// An order is tied to the last question above it, so that it answers no later one.
    pub async fn orders(&mut self, on: Conversation<'_>) -> Result<()> {
        let (said, venue) =
            (on.read().await?, if matches!(on, Conversation::Pull(..)) { Venue::Pull } else { Venue::Ticket });
        let own = |said: &Said| {
            said.key.as_ref().and_then(|key| key.strip_prefix(&self.run.id)?.strip_prefix(':').map(str::to_owned))
        };
        // On a ticket, those above this run's first comment were for an earlier run.
        let first = if venue == Venue::Ticket {
            said.iter().position(|said| own(said).is_some()).unwrap_or(said.len())
        } else {
            0
        };
        let (mut halt, mut orders) = (0, Vec::new());
        for said in &said[first..] {
            match own(said) {
                Some(key) => {
                    halt = key.strip_prefix(HALT).and_then(|rest| rest.split('-').next()?.parse().ok()).unwrap_or(halt)
                }
                None if said.key.is_none()
                    && is_order(&said.body)
                    && !said.author.bot
                    && self.bot(&said.author).is_none() =>
                {
                    let id = format!("{}-{}", venue.as_str_name(), said.id);
                    orders.push(Remark {
                        halt,
                        venue: venue.into(),
                        ..self.remark(id, &said.author.login, &said.body)
                    });
                }
                None => {}
            }
        }
        for order in orders {
            self.hear(on, order).await?;
        }
        Ok(())
    }

    /// Comments, reviews and threads.
    pub async fn discussion(&mut self, forge: &dyn Forge, pull: &mut Pull) -> Result<()> {
        let on = Conversation::Pull(forge, pull.number);
        self.orders(on).await?;
        let (reviews, threads) = (forge.reviews(pull.number).await?, forge.threads(pull.number).await?);
        (pull.findings, pull.reviewed_by) = Default::default();
        for review in &reviews {
            let remark = self.remark(format!("review-{}", review.id), &review.author.login, &review.body);
            let says_something = !review.body.trim().is_empty() && key_in(&review.body).is_none();
            match self.bot(&review.author) {
                Some(bot) => {
                    pull.reviewed_by.extend((review.commit.as_ref() == Some(&pull.head)).then(|| bot.clone()));
                    // Otherwise its text only sums up its threads.
                    let alone = !threads.iter().any(|thread| thread.review.as_ref() == Some(&review.id));
                    pull.findings.extend(
                        (says_something && alone && review.verdict == Verdict::ChangesRequested).then_some(remark),
                    );
                }
                None if says_something
                    && (review.verdict != Verdict::Approved || is_order(&review.body))
                    && !review.author.bot =>
                {
                    self.hear(on, remark).await?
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
                let remark = self.remark(format!("line-{}", comment.id), &comment.author.login, &comment.body);
                let remark =
                    Remark { thread: thread.id.clone(), file: thread.file.clone(), line: thread.line, ..remark };
                match self.bot(&comment.author) {
                    // A bot's answer to atta's answer starts no further round.
                    Some(_) => pull.findings.extend((index == 0).then_some(remark)),
                    None if comment.author.bot || (approved && index == 0) => {}
                    None => self.hear(on, remark).await?,
                }
            }
        }
        // Some bots only comment. But on a draft, or just now, that may say that they have not reviewed.
        if !self.bots.is_empty() && !pull.draft {
            let since_push = |comment: &&Comment| {
                (self.run.outside.pushed_at..atta_client::now() - BOT_GRACE).contains(&comment.at.as_microsecond())
            };
            let comments = forge.comments(Topic::Pull(pull.number)).await?;
            pull.reviewed_by
                .extend(comments.iter().filter(since_push).filter_map(|comment| self.bot(&comment.author)).cloned());
        }
        pull.reviewed_by.sort();
        pull.reviewed_by.dedup();
        Ok(())
    }

    /// `pull.ci` is what was seen before, and `newest_base` where the base branch is now.
    pub async fn ci(&self, forge: &dyn Forge, bus: &Bus, pull: &mut Pull, newest_base: Option<&str>) -> Result<()> {
        let (checks, known) = (forge.ci(&pull.head).await?, std::mem::take(&mut pull.ci));
        let (mut on_own, mut on_newest) = (Vec::new(), Vec::new());
        if checks.iter().any(|check| check.state == forge::CiState::Failed) {
            on_own = forge.ci(&self.run.base.commit).await?;
            // Some CI tests the branch's merge with the base.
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
                && [&on_own, &on_newest].iter().any(|checks| has(checks, forge::CiState::Failed));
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
