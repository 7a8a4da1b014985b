//! Draws each set-up's share of resolved tasks against the cost of a trial.

use atta_text::{Language, dollars, headline, message};
use maud::{Markup, html};

use crate::report::{Report, SetupReport};
use crate::tables::percent;

const LEFT: f64 = 56.0;
const RIGHT: f64 = 700.0;
const TOP: f64 = 16.0;
const BOTTOM: f64 = 270.0;
const TICKS: [f64; 5] = [0.0, 0.25, 0.5, 0.75, 1.0];
const LINE_HEIGHT: f64 = 16.0;

/// If the price of a set-up is unknown, the agents' time stands for the cost of all.
pub fn draw(report: &Report, language: Language) -> Markup {
    let shown = Vec::from_iter(report.setups.iter().filter_map(|setup| Some((setup, setup.share?))));
    let is_priced = shown.iter().all(|(setup, _)| setup.usd.is_some());
    let cost = |setup: &SetupReport| {
        let started = setup.results.iter().filter(|result| result.sessions > 0).count().max(1);
        setup.usd.filter(|_| is_priced).unwrap_or(setup.agent_seconds) / started as f64
    };
    // The room on the right is for the last point's name.
    let widest = shown.iter().map(|(setup, _)| cost(setup)).fold(0.001, f64::max) * 4.0 / 3.0;
    let x = |part: f64| (LEFT + part * (RIGHT - LEFT)).round();
    let y = |share: f64| (BOTTOM - share * (BOTTOM - TOP)).round();
    let axis = message!(language, "eval_page.axis", is_priced);
    let mut labels = Vec::<(f64, f64)>::new();
    for (setup, share) in &shown {
        let (left, mut top) = (x(cost(setup) / widest) + 10.0, y(*share) + 4.0);
        while labels.iter().any(|own| (own.0 - left).abs() < 150.0 && (own.1 - top).abs() < LINE_HEIGHT) {
            top += if *share > 0.5 { LINE_HEIGHT } else { -LINE_HEIGHT };
        }
        labels.push((left, top));
    }
    html! {
        svg.eval-plot viewBox="0 0 730 320" role="img" aria-label=(message!(language, "eval_page.plot")) {
            @for tick in TICKS {
                line.rule x1=(LEFT) x2=(RIGHT) y1=(y(tick)) y2=(y(tick)) {}
                text.tick x=(LEFT - 8.0) y=(y(tick) + 4.0) text-anchor="end" { (percent(tick)) }
                text.tick x=(x(tick)) y=(BOTTOM + 20.0) text-anchor="middle" {
                    @if is_priced { (dollars(tick * widest)) } @else { (format!("{:.2}", tick * widest)) }
                }
            }
            text.tick x=(x(0.5)) y=(BOTTOM + 42.0) text-anchor="middle" { (axis) }
            @for ((setup, share), (left, top)) in shown.iter().zip(labels) {
                @let at = x(cost(setup) / widest);
                line.range x1=(at) x2=(at) y1=(y(setup.interval[0])) y2=(y(setup.interval[1])) {}
                circle cx=(at) cy=(y(*share)) r="5" { title { (setup.name) ": " (percent(*share)) } }
                text x=(left) y=(top) { (headline(&setup.name, 24)) }
            }
        }
    }
}
