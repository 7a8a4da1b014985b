//! The cost page: spending by day, person, model, role, repository and merged pull request.

use std::collections::HashMap;
use std::sync::Arc;

use atta_client::costs::{By, Row};
use atta_flow::model::Micros;
use atta_flow::view::{Totals, median};
use maud::{Markup, html};

use super::frame::Page;
use super::parts::{dollars, empty, external_link, period, run_link, user_text};
use crate::records::{self, CostQuery};
use crate::request::{Caller, Reply};

const MOST_ROWS: usize = 15;
const MOST_DAYS: i64 = 366;

fn usd(row: &Row) -> f64 {
    row.usage.usd.unwrap_or(0.0)
}

/// An amount that lacks some sessions' prices is a lower bound.
fn amount(usage: &Totals) -> String {
    let mark = if usage.usd.is_some() && !usage.complete { "+" } else { "" };
    usage.usd.map_or_else(|| say!("page_records.unknown"), |usd| format!("{}{mark}", atta_text::dollars(usd)))
}

/// Draws a bar for each day, so that a day without spending is a gap.
fn chart(rows: &[Row], days: u16) -> Markup {
    let today = Micros(atta_client::now()).day();
    let name = |back: i64| format!("{:.10}", Micros((today - back) * Micros::PER_DAY).to_string());
    let by_name: HashMap<&str, &Row> = rows.iter().map(|row| (row.name.as_str(), row)).collect();
    let since_first = || (0..MOST_DAYS).rfind(|back| by_name.contains_key(name(*back).as_str())).unwrap_or(0) + 1;
    let count = if days == 0 { since_first() } else { days.into() }.clamp(7, MOST_DAYS);
    let top = rows.iter().map(usd).fold(0.01, f64::max);
    html! { figure.curve {
        span.quiet { (dollars(Some(top))) }
        svg viewBox=(format!("0 0 {} 100", count * 10)) preserveAspectRatio="none" role="img" aria-label=(say!("page_records.spending_by_day")) {
            @for back in 0..count { @if let Some(row) = by_name.get(name(back).as_str()) {
                @let height = (usd(row) / top * 100.0).max(1.0);
                rect.spent x=((count - 1 - back) * 10 + 1) y=(format!("{:.1}", 100.0 - height)) width="8" height=(format!("{height:.1}")) { title { (row.name) ": " (amount(&row.usage)) } }
            } }
        }
        figcaption.quiet { span { (name(count - 1)) } span { (name(0)) " (UTC)" } }
    } }
}

fn table(rows: &[Row], most: usize, name: impl Fn(&str) -> Markup) -> Markup {
    let top = rows.iter().map(usd).fold(0.01, f64::max);
    html! {
        table.costs { tbody { @for row in rows.iter().take(most) { tr {
            th scope="row" { (name(&row.name)) }
            td { progress max=(top) value=(usd(row)) aria-hidden="true" {} }
            td.figure { (amount(&row.usage)) }
        } } } }
        @if rows.len() > most { p.quiet { (say!("page_records.these_are_first_most", most, count = rows.len())) } }
    }
}

pub(super) async fn page(caller: Arc<Caller>, CostQuery { days, .. }: CostQuery) -> Reply<Page> {
    let spending = records::spending(&caller, days, false).await?;
    let repos = match caller.repositories().count() {
        1 => Vec::new(),
        _ => records::spending(&caller, days, true).await?.by(By::Repo),
    };
    let (total, by_day, pulls, index) =
        (spending.total(), spending.by(By::Day), spending.by(By::Pr), caller.app.host.index().await?);
    let card = |by: By, heading: String, content: Markup| {
        let csv = caller.url("/cost.csv", &[("by", &by.to_string()), ("days", &days.to_string())]);
        html! { section.card { header { h2 { (heading) } a.quiet href=(csv) aria-label=(format!("CSV: {heading}")) { "CSV" } } (content) } }
    };
    let plain = |by: By, heading: String| card(by, heading, table(&spending.by(by), MOST_ROWS, user_text));
    let pull = |url: &str| {
        let run = index.entries(caller.repo()).find(|(_, run)| run.pr_url == url);
        html! { @if let Some((id, run)) = run { (run_link(&caller, id, &run.title)) " " } span.quiet { (external_link(url, &say!("page.pull_request"))) } }
    };
    let body = html! {
        div.heading data-slow {
            h1 { (say!("page.cost")) }
            form autocomplete="off" data-at-once { input type="hidden" name="repo" value=(caller.repo()); (period(days)) }
        }
        dl.figures.card {
            div { dt { (say!("page_records.spent")) } dd { (amount(&total)) } }
            div { dt { (say!("page_records.agent_sessions")) } dd { (total.attempts) } }
            div { dt { (say!("page_records.merged_pull_requests")) } dd { (pulls.len()) } }
            div { dt { (say!("page_records.their_median_cost")) } dd { (dollars(median(pulls.iter().filter_map(|row| row.usage.usd)))) } }
        }
        @if total.attempts == 0 { (empty(&say!("page_records.nothing_was_spent_in"), "")) } @else {
            (card(By::Day, say!("page_records.by_day"), html! { (chart(&by_day, days)) details { summary { (say!("page_records.as_table")) } (table(&by_day, usize::MAX, user_text)) } }))
            div.halves { (plain(By::Person, say!("page_records.by_person"))) (plain(By::Model, say!("page_records.by_model"))) (plain(By::Role, say!("page_records.by_role")))
                @if !pulls.is_empty() { (card(By::Pr, say!("page_records.merged_pull_requests"), table(&pulls, MOST_ROWS, pull))) }
            }
        }
        @if !repos.is_empty() { (card(By::Repo, say!("page_records.by_repository"), table(&repos, MOST_ROWS, user_text))) }
        p.quiet {
            @if !total.complete { (say!("page_records.marks_amount_that_may")) " " }
            @if total.notional_usd > 0.0 { (say!("page_records.subscription_covers_usd_of", usd = dollars(Some(total.notional_usd)))) " " }
            (say!("page_records.trials_and_evaluations_are"))
        }
    };
    Ok(Page { title: say!("page.cost"), body })
}
