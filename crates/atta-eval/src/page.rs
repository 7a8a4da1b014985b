//! The report as HTML, for the console and for a file of its own. maud escapes all text.

use atta_text::headline;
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

fn trial(result: &TrialResult, link: &dyn Fn(&str) -> String) -> Markup {
    html! {
        td {
            strong.(format!("eval-{}", result.outcome)) { (result.outcome) }
            @if let Some(run) = &result.run { " " (money(result.usd)) " " a href=(link(run)) { (run) } }
            @if !result.resolved { br; small { (headline(&result.detail, 160)) } }
        }
    }
}

/// `link` returns the address of a run's page.
pub fn body(report: &Report, link: &dyn Fn(&str) -> String) -> Markup {
    html! {
        h1 { "Evaluation " (report.id) }
        p { small { "Started " (format!("{:.16}", report.created_at).replace('T', " ")) " UTC" } }
        @for warning in tables::warnings(report) { p.eval-warning { (warning) } }
        (table(&tables::setups(report), 1))
        p { small { "Wrongly done: atta said that the work is done, and the hidden tests fail." } }
        @for comparison in &report.comparisons { p { (comparison.summary) } }
        h2 { "Quality against cost" }
        (plot::draw(report))
        h2 { "What each step bought" }
        (table(&tables::stages(report), 2))
        p { small {
            "Fixed: the work failed the hidden tests when the step sent it back, and passed afterwards. Broke: the reverse. "
            "A step's cost includes the work that it made other steps do again."
        } }
        h2 { "Trials" }
        div.eval-table tabindex="0" { table {
            thead { tr { th { "Task" } @for setup in &report.setups { th { (setup.name) } } } }
            tbody {
                @for (row, first) in report.setups.iter().take(1).flat_map(|setup| &setup.results).enumerate() {
                    tr {
                        td { (first.instance_id) @if first.repeat > 1 { " (" (first.repeat) ")" } }
                        @for setup in &report.setups { (trial(&setup.results[row], link)) }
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
            body { main { (body(report, link)) } }
        }
    };
    page.into_string()
}
