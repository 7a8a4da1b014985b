//! What `atta why` matches a question against. With these, it replays only the logs that it shows.

use atta_flow::features::triage;
use atta_flow::run::Run;
use atta_wire::{Summary, digest};

/// These describe a triage run, or a run for a ticket.
#[derive(prost::Message)]
pub struct Clues {
    #[prost(string, tag = "1")]
    pub run: String,
    #[prost(int64, tag = "2")]
    pub created_at: i64,
    /// The place that a triage run judged. It is empty for any other run.
    #[prost(string, tag = "3")]
    pub scope: String,
    #[prost(string, tag = "4")]
    pub location: String,
    /// The URL of the issue that the run filed, or that it works on.
    #[prost(string, tag = "5")]
    pub issue: String,
    /// The branch, and the URLs of the issue that it filed and of its pull request.
    #[prost(string, repeated, tag = "6")]
    names: Vec<String>,
    #[prost(string, repeated, tag = "7")]
    numbers: Vec<String>,
    /// The names of the deposits that it cited, as [`name_of`] gives them.
    #[prost(string, repeated, tag = "8")]
    pub cited: Vec<String>,
    /// The other locations that a triage run has taken in, each after its scope and a space.
    #[prost(string, repeated, tag = "9")]
    also: Vec<String>,
}

pub fn may_have_clues(run: &Summary) -> bool {
    run.flow == triage::FLOW || !run.location.is_empty() || !run.ticket_url.is_empty()
}

pub fn name_of(deposit: &atta_field::Deposit) -> String {
    digest(format!("{}\0{}", deposit.worker, deposit.id))[..16].to_owned()
}

/// Returns the deposits that a triage run cites, at all of its locations.
pub fn cited(run: &Run) -> Vec<atta_field::Deposit> {
    triage::places(run).iter().flat_map(|place| atta_field::triage::cited(place).unwrap_or_default()).collect()
}

impl Clues {
    pub fn of(run: &Run) -> Self {
        let (subject, filed, pull) = (triage::of(run), triage::followed(run), run.pull.latest.as_ref());
        let places = triage::places(run);
        let urls = [filed.map(|issue| issue.url.clone()), pull.map(|pull| pull.url.clone())];
        let numbers = [filed.map(|issue| issue.id.clone()), pull.map(|pull| pull.number.to_string())];
        Self {
            run: run.header.id.to_string(),
            created_at: run.header.created_at.0,
            issue: run.task().ticket().or(filed).map(|issue| issue.url.clone()).unwrap_or_default(),
            names: urls.into_iter().flatten().chain([run.work.branch.clone()]).collect(),
            numbers: numbers.into_iter().flatten().collect(),
            cited: cited(run).iter().map(name_of).collect(),
            also: places.iter().skip(1).map(|place| format!("{} {}", place.scope, place.location)).collect(),
            scope: subject.scope,
            location: subject.location,
        }
    }

    /// Lists the scope and the location of each place of a triage run.
    pub fn places(&self) -> impl Iterator<Item = (&str, &str)> {
        let own = (self.scope.as_str(), self.location.as_str());
        [own].into_iter().chain(self.also.iter().filter_map(|place| place.split_once(' ')))
    }

    pub fn is_triage(&self) -> bool {
        !self.location.is_empty()
    }

    pub fn is_named(&self, thing: &str) -> bool {
        (thing.len() >= 4 && self.run.starts_with(thing))
            || self.names.iter().any(|name| name == thing)
            || self.numbers.iter().any(|number| number == thing.trim_start_matches(['#', '!']))
    }
}
