//! All subjects. Their tokens are ids and validated names, never text from outside.

use std::fmt;

use atta_flow::model::{RepoName, RunId};

use atta_flow::model::Sender;

pub(crate) const LOG: &str = "atta.v1.log";
pub(crate) const INPUT: &str = "atta.v1.input";
pub(crate) const WORK: &str = "atta.v1.work";
pub(crate) const TRANSCRIPT: &str = "atta.v1.transcript";
pub(crate) const QUERY: &str = "atta.v1.query";
pub(crate) const FETCH: &str = "atta.v1.fetch";
pub(crate) const DEPOSIT: &str = "atta.v1.deposit";
pub(crate) const FIELD: &str = "atta.v1.field";
pub(crate) const HEARTBEAT: &str = "atta.v1.heartbeat";
pub(crate) const CONSOLE: &str = "atta.v1.console";
pub(crate) const PING: &str = "atta.v1.ping";
pub(crate) const EDGE_PING: &str = "atta.v1.edge";
pub(crate) const LANE: &str = "atta.v1.lane";
/// A pool's account publishes to these subjects.
pub(crate) const POOL_CLERK: &str = "atta.v1.pool.clerk";
pub(crate) const POOL_HEARTBEAT: &str = "atta.v1.pool.heartbeat";
pub(crate) const POOL_FETCH: &str = "atta.v1.pool.fetch";
/// Its imports turn the first two into `POOLS.<pool>.clerk` and `POOLS.<pool>.heartbeat`.
pub(crate) const POOLS: &str = "atta.v1.pools";

pub(crate) fn pool_of(subject: &str) -> Option<&str> {
    subject.strip_prefix(POOLS)?.split('.').nth(1)
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RunKey {
    pub repo: RepoName,
    pub run: RunId,
}

impl RunKey {
    pub fn of(run: &atta_flow::run::Run) -> Self {
        Self::new(&run.header.repo, &run.header.id)
    }

    /// Makes the error for a run that has no log.
    pub fn unknown(&self) -> atta_wire::Problem {
        atta_wire::Problem::new(format!("there is no run {}", self.run), "`atta ls` lists the runs")
    }

    pub fn new(repo: &RepoName, run: impl Into<RunId>) -> Self {
        Self { repo: repo.clone(), run: run.into() }
    }

    /// Reads the key from a subject that ends in `<repo>.<run>`.
    pub(crate) fn ending(subject: &str) -> Self {
        let mut tokens = subject.rsplit('.');
        let run = tokens.next().unwrap_or_default();
        Self { repo: tokens.next().unwrap_or_default().into(), run: run.into() }
    }
}

impl fmt::Display for RunKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.repo, self.run)
    }
}

/// Returns the subject of an input. Each kind of sender has its own, so a broker's permissions can tell them apart.
pub(crate) fn input_subject(sender: Sender, key: &RunKey) -> String {
    format!("{INPUT}.{}.{key}", <&str>::from(sender))
}

pub(crate) fn sender_of(subject: &str) -> Option<Sender> {
    subject.strip_prefix(INPUT)?.split('.').nth(1)?.parse().ok()
}

/// A queue of orders.
#[derive(Debug, Clone, Copy)]
pub struct Lane<'a> {
    /// `None` matches all pools.
    pub pool: Option<&'a str>,
    pub track: &'a str,
    pub name: &'a str,
    /// `None` matches all repositories.
    pub repo: Option<&'a RepoName>,
}

impl Lane<'_> {
    pub(crate) fn tokens(&self) -> [&str; 4] {
        [self.pool.unwrap_or("*"), self.track, self.name, self.repo.map_or("*", RepoName::as_str)]
    }

    pub(crate) fn subject(&self) -> String {
        let [pool, track, name, repo] = self.tokens();
        format!("{WORK}.{pool}.{track}.{name}.{repo}")
    }
}

/// The tokens in the subject of an order.
pub(crate) struct OrderSubject<'a> {
    pub pool: &'a str,
    pub track: &'a str,
    pub lane: &'a str,
    repo: &'a str,
    run: &'a str,
}

impl<'a> OrderSubject<'a> {
    pub fn parse(subject: &'a str) -> Self {
        let mut tokens = subject.strip_prefix(WORK).unwrap_or_default().split('.').skip(1);
        let [pool, track, lane, repo, run] = std::array::from_fn(|_| tokens.next().unwrap_or_default());
        Self { pool, track, lane, repo, run }
    }

    pub fn repo(&self) -> RepoName {
        self.repo.into()
    }

    pub fn is_sealed(&self) -> bool {
        self.run.starts_with(atta_wire::SEALED_PREFIX)
    }

    pub fn key(&self) -> RunKey {
        RunKey { repo: self.repo(), run: self.run.into() }
    }
}
