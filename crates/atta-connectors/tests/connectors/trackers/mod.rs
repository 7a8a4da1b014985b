mod configuration;
pub mod contract;
mod files;
mod forges;
pub mod keyed;
mod notion;
mod redmine;

use std::fmt::Debug;
use std::sync::Arc;

use atta_config::Config;
use atta_connectors::tracker::{Filter, NewTicket, States, Ticket, Tracker, connect};
use atta_connectors::{Environment, Error, Result};
use atta_testbed::{Hosting, LABEL, Notion};
use atta_wire::Problem;

use crate::throttle;

/// An atta.toml, and the value of every secret that it names.
#[derive(Clone)]
pub struct Source {
    config: String,
    token: String,
}

pub fn on_forge(host: &dyn Hosting) -> Source {
    let config =
        format!("forge = {{ kind = '{}', url = '{}', repo = '{}' }}", host.kind(), host.url(), host.full_name());
    Source { config, token: host.token("atta") }
}

pub fn on_notion(notion: &Notion, parent: Option<&str>) -> Source {
    let parent = parent.map(|name| format!("properties.parent = '{name}'")).unwrap_or_default();
    let config = format!(
        "[tracker]\nkind = 'notion'\napi_url = '{}'\nproject = '{}'\n{parent}",
        notion.api_url(),
        Notion::DATABASE
    );
    Source { config, token: Notion::TOKEN.into() }
}

fn labelled() -> Filter {
    Filter { labels: vec![LABEL.into()], ..Filter::default() }
}

fn by_field(name: &str, value: &str) -> Filter {
    Filter { fields: [(name.into(), value.into())].into(), ..Filter::default() }
}

fn tracker_with(source: &Source, filter: Filter, states: States) -> Arc<dyn Tracker> {
    let mut config = Config::from_text(&source.config).unwrap();
    (config.tracker.filter, config.tracker.states) = (filter, states);
    let secret = |_: &str, _: &str| Ok::<_, Problem>(source.token.clone());
    let environment = Environment { root: ".".as_ref(), secret: &secret, throttle: &|_, _| throttle() };
    connect(&config.tracker, config.forge.as_ref(), environment).unwrap()
}

pub fn tracker(source: &Source) -> Arc<dyn Tracker> {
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
