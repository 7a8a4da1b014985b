//! What the edge group does and reports, with the forge and the tracker that it writes to.

use atta_wire::report::Body;
use atta_wire::write::Kind as Wanted;
use atta_wire::*;

#[derive(Clone, Default)]
pub struct Edge {
    /// Each write that was made, oldest first.
    pub writes: Vec<Write>,
    /// The branch of each push, oldest first.
    pub pushes: Vec<String>,
    /// The pull request as the forge has it.
    pub pull: Option<Pull>,
    /// The screen has these concerns about every commit.
    pub concerns: Vec<Concern>,
    /// A search for related tickets finds this.
    pub related: String,
}

impl Edge {
    pub fn publish(&mut self, order: &Order, publish: &BranchOrder) -> Report {
        let concerns = self.concerns.iter().filter(|concern| publish.push && !publish.cleared.contains(&concern.key));
        let concerns: Vec<Concern> = concerns.cloned().collect();
        if !concerns.is_empty() {
            return Report { body: Some(Body::Withheld(Withheld { concerns })), ..Report::default() };
        }
        let (side_branch, mut head) = (publish.push && !publish.side_branch.is_empty(), order.published.clone());
        let branch = if side_branch { &publish.side_branch } else { &publish.branch };
        self.pushes.extend(publish.push.then(|| branch.clone()));
        if publish.push && !side_branch {
            head.clone_from(&order.head);
            self.move_head(&head.as_ref().unwrap().commit);
        }
        let deliveries = publish.writes.iter().map(|write| self.write(write, head.as_ref())).collect();
        let is_about_pull = |write: &Write| matches!(write.kind, Some(Wanted::Description(_) | Wanted::Undraft(_)));
        // The publisher does not read CI results or reviews.
        let pull = self.pull.clone().filter(|_| publish.writes.iter().any(is_about_pull)).map(|pull| {
            let Pull { number, url, state, draft, head, .. } = pull;
            Pull { number, url, state, draft, head, ..Pull::default() }
        });
        let published = Published { branch: if publish.push { branch.clone() } else { String::new() }, side_branch };
        Report { deliveries, pull, body: Some(Body::Published(published)), ..Report::default() }
    }

    /// A new commit has no CI results or reviews yet.
    pub fn move_head(&mut self, commit: &str) {
        if let Some(pull) = self.pull.as_mut().filter(|pull| pull.head != commit) {
            (pull.head, pull.ci, pull.reviewed_by, pull.mergeable) = (commit.to_owned(), vec![], vec![], Some(true));
        }
    }

    fn write(&mut self, write: &Write, head: Option<&Checkpoint>) -> Delivery {
        let mut delivery = write.delivered(false);
        match write.kind.as_ref().unwrap() {
            Wanted::Description(_) if self.pull.is_none() => {
                self.pull = Some(Pull {
                    number: 1,
                    url: "https://forge.test/pulls/1".into(),
                    state: PullState::Open.into(),
                    draft: true,
                    head: head.unwrap().commit.clone(),
                    mergeable: Some(true),
                    stamp: "seen".into(),
                    ..Pull::default()
                });
            }
            Wanted::Undraft(_) => self.pull.as_mut().unwrap().draft = false,
            Wanted::Issue(_) => delivery.ticket = Some(super::ticket("9")),
            Wanted::Search(_) | Wanted::Lookup(_) => delivery.answer.clone_from(&self.related),
            Wanted::Join(join) if join.reference == "7" => {
                delivery.joined = Some(Joined { ticket: Some(super::ticket("7")), is_pull: false });
            }
            Wanted::Join(_) => delivery.answer = "there is no such issue".into(),
            _ => {}
        }
        self.writes.push(write.clone());
        delivery
    }

    /// Gives the writes of one kind, oldest first.
    pub fn written<'a, T>(&'a self, pick: impl Fn(&'a Wanted) -> Option<T>) -> Vec<T> {
        self.writes.iter().filter_map(|write| pick(write.kind.as_ref()?)).collect()
    }

    pub fn comments(&self, place: CommentPlace) -> String {
        let on_venue = |write: &Wanted| match write {
            Wanted::Comment(comment) if comment.place() == place => Some(comment.body.clone()),
            _ => None,
        };
        self.written(on_venue).join("\n\n")
    }

    /// Gives the current description of the pull request.
    pub fn description(&self) -> &str {
        let all =
            self.written(|write| if let Wanted::Description(description) = write { Some(description) } else { None });
        &all.last().expect("no pull request was opened").body
    }

    /// Gives the stage that a ticket was last moved to.
    pub fn stage(&self, ticket: &str) -> Stage {
        let moves = self.written(|write| if let Wanted::Move(moved) = write { Some(moved) } else { None });
        moves.iter().rfind(|moved| moved.ticket == ticket).map_or(Stage::Unspecified, |moved| moved.stage())
    }
}
