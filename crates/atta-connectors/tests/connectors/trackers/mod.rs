pub mod contract;
mod files;
mod forges;
mod notion;
mod redmine;

use std::fmt::Debug;
use std::sync::Arc;

use atta_connectors::forge::Credential;
use atta_connectors::tracker::{
    Filter, NewTicket, NotionProperties, Settings, Source, States, Ticket, Tracker, connect,
};
use atta_connectors::{Error, Result};
use atta_testbed::{Hosting, LABEL, Notion};

use crate::{settings, throttle};

pub fn on_forge(host: &dyn Hosting) -> Source {
    Source::Forge(settings(host, Credential::Token(host.token("atta"))))
}

pub fn on_notion(notion: &Notion, parent: Option<&str>) -> Source {
    let properties = NotionProperties { parent: parent.map(Into::into), ..NotionProperties::default() };
    Source::Notion {
        api_url: Some(notion.api_url()),
        token: Notion::TOKEN.into(),
        database: Notion::DATABASE.into(),
        properties,
    }
}

fn labelled() -> Filter {
    Filter { labels: vec![LABEL.into()], ..Filter::default() }
}

fn by_field(name: &str, value: &str) -> Filter {
    Filter { fields: [(name.into(), value.into())].into(), ..Filter::default() }
}

fn tracker_with(source: &Source, filter: Filter, states: States) -> Arc<dyn Tracker> {
    connect(Settings { source: source.clone(), filter, states }, throttle()).unwrap()
}

fn tracker(source: &Source) -> Arc<dyn Tracker> {
    tracker_with(source, labelled(), States::default())
}

fn new_ticket(key: &str, parent: Option<&str>) -> NewTicket {
    let (title, body) = (format!("Task {key}"), "Plain words.".into());
    NewTicket { key: key.into(), title, body, parent: parent.map(Into::into), matches_filter: true }
}

fn ids(tickets: Result<Vec<Ticket>>) -> Vec<String> {
    tickets.unwrap().into_iter().map(|ticket| ticket.id).collect()
}

#[track_caller]
fn refused(result: Result<impl Debug>, words: &str) {
    assert!(
        matches!(&result, Err(Error::Refused(why)) if why.contains(words)),
        "{result:?} is no refusal with {words:?}"
    );
}
