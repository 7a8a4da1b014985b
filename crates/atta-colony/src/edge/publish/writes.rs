//! Carries out a run's writes to the forge and the tracker. Each is looked for first, so any of them may be repeated.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use atta_connectors::Error;
use atta_connectors::forge::{self, CiCheck, NewPull, PullState};
use atta_connectors::tracker::Stage;
use atta_flow::model::WriteKey;
use atta_text::english;
use atta_text::marker::{key_in, mark};
use atta_wire::write::Kind;
use atta_wire::{
    Attachment, BranchOrder, CommentPlace, Delivery, Description, Joined, Move, ThreadReply, Ticket, Write,
};

use super::pictures;
use crate::edge::comments::{Comments, PostedComment, marker_key};
use crate::edge::connections::Connections;
use crate::edge::context::RepoContext;
use crate::edge::deleted::{find_pull, find_ticket};
use crate::edge::triage::{file_issue, join, search, set_aside};
use crate::edge::{investigation, tickets};
use crate::queue::attempt::ActiveAttempt;

pub(in crate::edge) const END: &str = "<!-- atta:end -->";
/// GitHub reruns nothing while a job of the same workflow run waits for a person, which can take any time.
const RERUN_TRIES: u32 = 7;

pub(super) struct Writer<'a> {
    context: &'a RepoContext,
    attempt: &'a ActiveAttempt,
    order: &'a BranchOrder,
    connections: &'a Connections,

    pub pull: Option<forge::Pull>,
    pub deliveries: Vec<Delivery>,
    comments_read: BTreeMap<CommentPlace, Vec<PostedComment>>,
    filed: Option<Ticket>,
    owners: Vec<String>,
    joined: Option<Joined>,
    answer: String,
}

impl<'a> Writer<'a> {
    /// Reads the pull request again, or finds the one that an earlier attempt opened.
    pub async fn begin(
        context: &'a RepoContext,
        attempt: &'a ActiveAttempt,
        order: &'a BranchOrder,
        connections: &'a Connections,
    ) -> Result<Self> {
        let (own, describes) = (
            mark(&attempt.order.run, ""),
            order.writes.iter().any(|write| matches!(write.kind, Some(Kind::Description(_)))),
        );
        let pull = match order.pull {
            0 if !describes => None,
            0 => connections
                .forge()?
                .find_pull(&order.branch)
                .await?
                .filter(|pull| pull.state == PullState::Open || pull.body.contains(own.trim())),
            number => match find_pull(connections.forge()?, number).await? {
                // The next poll reports it as closed. Until then, the run waits as for a forge that is down.
                None if !order.pull_ended => bail!(Error::Down(english!("edge.pull_request_deleted", number))),
                found => found,
            },
        };
        Ok(Self {
            context,
            attempt,
            order,
            connections,
            pull,
            deliveries: Vec::new(),
            comments_read: BTreeMap::new(),
            filed: None,
            owners: Vec::new(),
            joined: None,
            answer: String::new(),
        })
    }

    pub fn pull_has_ended(&self) -> bool {
        self.pull.as_ref().is_some_and(|pull| pull.state != PullState::Open)
    }

    fn pull(&self) -> Result<&forge::Pull> {
        self.pull.as_ref().context("there is no pull request")
    }

    fn comments(&self, place: CommentPlace) -> Result<Comments<'a>> {
        match (place, &self.order.ticket) {
            (CommentPlace::Ticket, Some(ticket)) => {
                Ok(Comments::Ticket(self.connections.tracker_for(ticket)?, &ticket.id))
            }
            (CommentPlace::Ticket, None) | (CommentPlace::Pull | CommentPlace::Unspecified, _) => {
                Ok(Comments::Pull(self.connections.forge()?, self.pull()?.number))
            }
        }
    }

    pub async fn deliver_all(&mut self) -> Result<()> {
        // After a pull request has ended, nothing is written until the engine knows about that.
        let end_is_unreported = self.pull_has_ended() && !self.order.pull_ended;
        for write in self.order.writes.iter().filter(|_| !end_is_unreported) {
            // The next attempt may already be further along, and a late write would undo its work.
            if self.attempt.stop.is_cancelled() {
                break;
            }
            // A write is dropped if the write that it depends on could not be done.
            let orphaned = self.deliveries.iter().any(|earlier| {
                earlier.unable && WriteKey::parse(&write.key).requires() == Some(WriteKey::parse(&earlier.key))
            });
            let done = match if orphaned { Ok(false) } else { self.deliver(write).await } {
                // A deleted thread or a locked issue must not block the run forever.
                Err(error)
                    if matches!(
                        (&write.kind, error.downcast_ref()),
                        (Some(Kind::Comment(_) | Kind::Reply(_)), Some(Error::Refused(_) | Error::NotFound(_)))
                    ) =>
                {
                    self.attempt.note([english!("delivery.comment_failed", error)]);
                    false
                }
                done => done?,
            };
            self.deliveries.push(Delivery {
                ticket: self.filed.take(),
                owners: std::mem::take(&mut self.owners),
                joined: self.joined.take(),
                answer: std::mem::take(&mut self.answer),
                ..write.delivered(!done)
            });
        }
        for place in self.comments_read.keys() {
            self.comments(*place)?.remove_duplicates().await?;
        }
        Ok(())
    }

    /// Returns false if the write can never be done.
    async fn deliver(&mut self, write: &Write) -> Result<bool> {
        let (key, secrets) = (marker_key(&self.attempt.key.run, &write.key), self.attempt.secrets());
        match &write.kind {
            Some(Kind::Description(description)) => self.describe(description, &write.pictures).await?,
            Some(Kind::Comment(comment)) => {
                let comments = self.comments(comment.place())?;
                if !self.comments_read.contains_key(&comment.place()) {
                    let known = comments.read().await?;
                    self.comments_read.extend([(comment.place(), known)]);
                }
                let known = &self.comments_read[&comment.place()];
                let earlier = known.iter().find(|posted| posted.key.as_ref() == Some(&key));
                let (body, earlier) = (secrets.mask(&comment.body), earlier.map_or("", |posted| &posted.body));
                let body = pictures::put_in(self.attempt, comments, &body, &write.pictures, earlier).await?;
                comments.put(known, &key, &body, !write.version.is_empty()).await?;
            }
            Some(Kind::Reply(reply)) => return self.reply(&key, reply).await,
            Some(Kind::Undraft(commit)) if *commit != self.attempt.head.commit => return Ok(false),
            Some(Kind::Undraft(_)) => {
                let pull = self.pull()?.clone();
                if pull.draft {
                    self.connections.forge()?.edit_pull(pull.number, &pull.title, &pull.body, false).await?;
                    self.pull = Some(forge::Pull { draft: false, ..pull });
                }
            }
            Some(Kind::Rerun(asked)) => {
                let number = self.pull.as_ref().map(|pull| pull.number);
                let current: Vec<CiCheck> = self.connections.forge()?.ci(&self.attempt.head.commit, number).await?;
                // If the check is gone, it has already been started again.
                let Some(check) = current.iter().find(|check| check.id == asked.id) else { return Ok(true) };
                return match self.connections.forge()?.rerun(check).await {
                    Err(Error::Down(_)) if self.order.failures >= RERUN_TRIES => Ok(false),
                    started => Ok(started?),
                };
            }
            Some(Kind::Move(wanted)) => return self.move_ticket(wanted).await,
            Some(Kind::Filing(filing)) => {
                let (root, origin) = (self.context.repository.origin.root(), self.order.ticket.as_ref());
                self.attempt
                    .note([tickets::file_tasks::file(self.connections, root, &key, origin, filing, secrets).await?]);
            }
            Some(Kind::Issue(_) | Kind::Join(_)) if set_aside::stops_filing(self.context, self.attempt).await? => {
                return Ok(false);
            }
            Some(Kind::Issue(wanted)) => {
                let (ticket, owners) =
                    file_issue::file(self.context, self.attempt, self.connections, key, wanted).await?;
                (self.filed, self.owners) = (Some(ticket), owners);
            }
            Some(Kind::Join(wanted)) => {
                match join::join(self.context, self.attempt, self.connections, &wanted.reference).await? {
                    Ok(joined) => self.joined = Some(joined),
                    Err(cause) => self.answer = cause,
                }
            }
            Some(Kind::Lookup(lookup)) => {
                let found = search::search(self.connections, &lookup.terms, &lookup.shown).await?;
                self.attempt.note(Some(found.failure).filter(|failure| !failure.is_empty()));
                self.answer = found.text;
            }
            Some(Kind::Search(search)) => self.answer = investigation::search(self.connections, search).await?,
            Some(Kind::Posting(posting)) => self.answer = investigation::post(self.connections, &key, posting).await?,
            Some(Kind::Notice(_)) | None => return Ok(false),
        }
        Ok(true)
    }

    async fn move_ticket(&self, wanted: &Move) -> Result<bool> {
        let tracker = self.connections.tracker()?;
        let stage = match wanted.stage() {
            atta_wire::Stage::InProgress => Stage::InProgress,
            atta_wire::Stage::InReview => Stage::InReview,
            atta_wire::Stage::Merged => Stage::Merged,
            atta_wire::Stage::Todo | atta_wire::Stage::Unspecified => Stage::Todo,
        };
        // A ticket that a person closed or deleted is left alone. A child that atta closed itself is reopened if its
        // work is given up. A merge may have closed the ticket before it lost its label.
        let now = find_ticket(tracker, &wanted.ticket).await?.map_or(Stage::Dropped, |ticket| ticket.stage);
        let reopens = stage == Stage::Todo && self.connections.config.tracker.review_closes();
        if now == Stage::Dropped || (now == Stage::Merged && stage != Stage::Merged && !reopens) {
            return Ok(false);
        }
        match tracker.set_stage(&wanted.ticket, stage).await {
            // Some workflows allow no way back.
            Err(Error::Refused(cause)) if stage == Stage::Todo => {
                self.attempt.note([english!("delivery.ticket_not_moved", ticket = wanted.ticket, cause)])
            }
            moved => moved?,
        }
        Ok(true)
    }

    /// Writes atta's part of the description. The title, and what people wrote above or below that part, stay as they
    /// are.
    async fn describe(&mut self, description: &Description, shown: &[Attachment]) -> Result<()> {
        let (run, secrets) = (&self.attempt.order.run, self.attempt.secrets());
        let (text, marked) = (secrets.mask(&description.body), |text: &str| format!("{}\n\n{END}", mark(run, text)));
        // Gitea attaches a picture to a pull request, so that has to exist first.
        if self.pull.is_none() {
            let (branch, base) = (self.order.branch.clone(), self.attempt.base.branch.clone());
            let (title, body) = (secrets.mask(&description.title).into(), marked(&pictures::without(&text, shown)));
            self.pull =
                Some(self.connections.forge()?.open_pull(&NewPull { branch, base, title, body, draft: true }).await?);
            if shown.is_empty() {
                return Ok(());
            }
        }
        let (pull, on) = (self.pull()?.clone(), self.comments(CommentPlace::Pull)?);
        let own = marked(&pictures::put_in(self.attempt, on, &text, shown, &pull.body).await?);
        let body = match pull.body.split_once(mark(run, "").trim()) {
            Some((above, rest)) => format!("{above}{own}{}", rest.rsplit_once(END).map_or("", |(_, below)| below)),
            None => format!("{}\n\n{own}", pull.body).trim_start().to_owned(),
        };
        if body != pull.body {
            self.connections.forge()?.edit_pull(pull.number, &pull.title, &body, pull.draft).await?;
            self.pull = Some(forge::Pull { body, ..pull });
        }
        Ok(())
    }

    async fn reply(&self, key: &str, reply: &ThreadReply) -> Result<bool> {
        let number = self.pull()?.number;
        let Some(thread) =
            self.connections.forge()?.threads(number).await?.into_iter().find(|thread| thread.id == reply.thread)
        else {
            return Ok(false);
        };
        if !thread.comments.iter().any(|comment| key_in(&comment.body) == Some(key)) {
            self.connections
                .forge()?
                .reply(number, &thread, &mark(key, &self.attempt.secrets().mask(&reply.body)))
                .await?;
        }
        if reply.resolve && !thread.resolved {
            self.connections.forge()?.resolve(number, &thread).await?;
        }
        Ok(true)
    }
}
