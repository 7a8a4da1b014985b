//! Draws a location's score over time, with the threshold.

use atta_field::Curve;
use maud::{Markup, html};

pub(super) fn draw(Curve { days, scores }: &Curve, threshold: f64) -> Markup {
    let top = scores.iter().fold(threshold * 1.2, |top, score| top.max(*score)).max(1.0).ceil();
    let bottom = scores.iter().fold(0.0, |bottom: f64, score| bottom.min(*score)).floor();
    let y = |score: f64| format!("{:.1}", 98.0 - (score - bottom) / (top - bottom) * 96.0);
    let line: String = scores.iter().enumerate().map(|(x, score)| format!("L{x} {}", y(*score))).collect();
    let width = scores.len().max(2) - 1;
    html! {
        figure.curve {
            span.quiet { (top) }
            svg viewBox=(format!("0 0 {width} 100")) preserveAspectRatio="none" role="img" aria-label=(say!("page_field.its_score_over_time")) {
                path.score d=(format!("M0 {zero}{line}L{width} {zero}", zero = y(0.0))) {}
                path.threshold d=(format!("M0 {}H{width}", y(threshold))) {}
            }
            span.quiet { (bottom) }
            figcaption.quiet { span { (say!("page_field.days_days_ago", days)) } span { (say!("page_field.dashed_line_is_threshold")) } span { (say!("page_field.now")) } }
        }
    }
}
