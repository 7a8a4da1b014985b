//! Reads the audit record and the costs, for the pages, the API and CSV files.

use atta_client::audit;
use atta_client::costs::{self, By, Row, Spending};
use atta_flow::model::Micros;
use atta_text::fold;
use atta_wire::Act;
use axum::extract::Query;
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::request::{Caller, Reply};

pub(crate) const ACTS_PAGE: usize = 50;

/// Returns the start of a period of whole days (UTC) that ends today. Zero days stand for all time.
pub(crate) fn since(days: u16) -> i64 {
    if days == 0 { 0 } else { (Micros(atta_client::now()).day() + 1 - i64::from(days)) * Micros::PER_DAY }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct ActFilter {
    /// Keeps this many days (UTC), today included. The default is all.
    pub days: u16,
    /// Keeps the entries that have all of these words.
    pub q: String,
    pub offset: usize,
}

/// Returns the acts that match, newest first.
pub(crate) async fn acts(caller: &Caller, filter: &ActFilter) -> Reply<Vec<Act>> {
    let known = caller.app.acts.lock().last_key_value().map_or(0, |(sequence, _)| *sequence);
    let fresh = caller.bus().acts_after(known).await?;
    let stored = {
        let mut all = caller.app.acts.lock();
        all.extend(fresh);
        // An act about the whole colony, such as a link, may name other repositories.
        all.values()
            .filter(|act| act.repo == *caller.repo() || (act.repo.is_empty() && caller.reads_all()))
            .cloned()
            .collect()
    };
    let mut acts = audit::list(caller.bus(), &caller.app.host.saved(), caller.repo(), stored).await?;
    let (since, words) = (since(filter.days), fold(&filter.q));
    let has_words = |act: &Act| {
        let text = [&act.by, &act.run, &act.what, &act.subject, &act.text].map(String::as_str).join(" ");
        let text = if text.is_ascii() { text.to_ascii_lowercase() } else { fold(&text) };
        words.split_whitespace().all(|word| text.contains(word))
    };
    acts.retain(|act| act.at >= since && (words.is_empty() || has_words(act)));
    acts.reverse();
    Ok(acts)
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct CostQuery {
    /// Counts this many days (UTC), today included. The default is 30, and 0 counts all.
    #[serde(default = "a_month")]
    pub days: u16,
    /// The default is `day`. `repo` covers all that you may read, and `pr` the merged pull requests.
    pub by: Option<By>,
}

fn a_month() -> u16 {
    30
}

/// Reads the spending of the caller's repository, or of all that they may read.
pub(crate) async fn spending(caller: &Caller, days: u16, of_all: bool) -> Reply<Spending> {
    let repos = Vec::from_iter(
        caller.repositories().map(|one| one.name.clone()).filter(|name| of_all || name == caller.repo()),
    );
    Ok(Spending::read(&caller.app.host.saved(), &repos, since(days)).await?)
}

pub(crate) async fn cost(caller: Caller, CostQuery { days, by }: CostQuery) -> Reply<Vec<Row>> {
    Ok(spending(&caller, days, by == Some(By::Repo)).await?.by(by.unwrap_or(By::Day)))
}

/// Without the byte order mark, Excel reads Japanese as Shift_JIS.
fn download(csv: &str) -> Response {
    ([("content-type", "text/csv; charset=utf-8"), ("content-disposition", "attachment")], format!("\u{feff}{csv}"))
        .into_response()
}

pub(crate) async fn audit_csv(caller: Caller, Query(filter): Query<ActFilter>) -> Reply<Response> {
    Ok(download(&audit::csv(acts(&caller, &filter).await?)))
}

pub(crate) async fn cost_csv(caller: Caller, Query(query): Query<CostQuery>) -> Reply<Response> {
    Ok(download(&costs::csv(&cost(caller, query).await?)))
}
