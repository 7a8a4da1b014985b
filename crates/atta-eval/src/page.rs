//! The report as HTML, for the console and for a file of its own. maud escapes all text.

use atta_text::{Language, headline, message};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::plot;
use crate::report::Report;
use crate::tables::{self, Table, money};
use crate::trial::TrialResult;

/// The console allows no style inside a page, so it serves this with its own.
pub const STYLE: &str = include_str!("../assets/report.css");
const FRAME_STYLE: &str = include_str!("../assets/frame.css");

/// The first `names` columns have text, and the others figures.
fn table(rows: &Table, names: usize) -> Markup {
    html! {
        div.eval-table tabindex="0" { table {
            thead { tr { @for (at, cell) in rows[0].iter().enumerate() { th.number[at >= names] { (cell) } } } }
            tbody { @for row in &rows[1..] {
                tr { @for (at, cell) in row.iter().enumerate() { td.number[at >= names] { (cell) } } }
            } }
        } }
    }
}

fn trial(result: &TrialResult, language: Language, link: &dyn Fn(&str) -> String) -> Markup {
    html! {
        td {
            strong.(format!("eval-{}", result.outcome)) { (message!(language, "eval_page.outcome", outcome = result.outcome.to_string())) }
            @if let Some(run) = &result.run { " " (money(result.usd)) " " a href=(link(run)) { (run) } }
            @if !result.resolved { br; small { (headline(&result.detail, 160)) } }
        }
    }
}

/// `link` returns the address of a run's page.
pub fn body(report: &Report, language: Language, link: &dyn Fn(&str) -> String) -> Markup {
    html! {
        h1 { (message!(language, "eval_page.title", id = report.id)) }
        p { small { (message!(language, "eval_page.started", time = format!("{:.16}", report.created_at).replace('T', " "))) } }
        @for warning in tables::warnings(report) { p.eval-warning { (warning) } }
        (table(&tables::setups(report, language), 1))
        p { small { (message!(language, "eval_page.wrongly_done")) } }
        @for comparison in &report.comparisons { p { (comparison.summary) } }
        h2 { (message!(language, "eval_page.quality")) }
        (plot::draw(report, language))
        h2 { (message!(language, "eval_page.steps")) }
        (table(&tables::stages(report, language), 2))
        p { small { (message!(language, "eval_page.steps_note")) } }
        h2 { (message!(language, "eval_page.trials")) }
        div.eval-table tabindex="0" { table {
            thead { tr { th { (message!(language, "eval_page.task")) } @for setup in &report.setups { th { (setup.name) } } } }
            tbody {
                @for (row, first) in report.setups.iter().take(1).flat_map(|setup| &setup.results).enumerate() {
                    tr {
                        td { (first.instance_id) @if first.repeat > 1 { " (" (first.repeat) ")" } }
                        @for setup in &report.setups { (trial(&setup.results[row], language, link)) }
                    }
                }
            }
        } }
    }
}

/// Returns a page that loads nothing.
pub fn document(report: &Report, link: &dyn Fn(&str) -> String) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "Evaluation " (report.id) " · atta" }
                style { (PreEscaped(FRAME_STYLE)) (PreEscaped(STYLE)) }
            }
            body { main { (body(report, Language::English, link)) } }
        }
    };
    page.into_string()
}
