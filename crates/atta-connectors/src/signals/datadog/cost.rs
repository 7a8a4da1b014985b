//! Finds the days on which one of Datadog's products cost far more than usual.

use std::collections::BTreeMap;

use atta_field::meta;
use atta_text::english;
use serde_json::Value;

use super::settings::{DAYS, WORKER};
use super::wire::{Charge, Cost, Data};
use crate::Result;
use crate::http::encode;
use crate::json::typed;
use crate::signals::finding::{Finding, day, fingerprint, midnight};
use crate::signals::strengths::COST_SPIKE;

/// Estimates lag by up to 72 hours.
const LAG: i64 = 3;
const USUAL_DAYS: i64 = 7;
const FEWEST_USUAL_DAYS: usize = 3;
/// A spike must rise by this amount, because a tiny cost easily reaches any ratio.
const SMALLEST_RISE: f64 = 10.0;

/// For each product and day, the cost of the month so far.
pub type Totals = BTreeMap<String, BTreeMap<i64, f64>>;

pub fn path(today: i64) -> String {
    let start = midnight(today - LAG - DAYS - USUAL_DAYS - 1).to_string();
    // Datadog gives a row for each day only if the request has an end.
    let (start, end) = (encode(&start), encode(&midnight(today).to_string()));
    format!("/api/v2/usage/estimated_cost?view=summary&cost_aggregation=cumulative&start_date={start}&end_date={end}")
}

pub fn totals(reply: &Value) -> Result<Totals> {
    let mut totals = Totals::new();
    for row in typed::<Data<Cost>>(reply.clone())?.data.into_iter().map(|row| row.attributes) {
        // A reply may list a `total` as well as its parts.
        let mut products = BTreeMap::<String, (Option<f64>, f64)>::new();
        for Charge { product_name, charge_type, cost } in row.charges {
            let (total, parts) = products.entry(product_name).or_default();
            if charge_type == "total" { *total = Some(cost) } else { *parts += cost }
        }
        let day = day(row.date);
        for (product, (total, parts)) in products {
            *totals.entry(product).or_default().entry(day).or_default() += total.unwrap_or(parts);
        }
    }
    Ok(totals)
}

pub fn spikes(totals: &Totals, ratio: f64, today: i64) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (product, so_far) in totals {
        // The first day of a month has no earlier total, and may include the whole month's commitment.
        let cost_on = |day: i64| {
            let first = midnight(day).strftime("%d").to_string() == "01";
            Some((so_far.get(&day)? - so_far.get(&(day - 1))?).max(0.0)).filter(|_| !first)
        };
        for day in today - LAG - DAYS..today - LAG {
            let mut before: Vec<_> = (day - USUAL_DAYS..day).filter_map(cost_on).collect();
            let Some(cost) = cost_on(day).filter(|_| before.len() >= FEWEST_USUAL_DAYS) else { continue };
            before.sort_by(f64::total_cmp);
            let usual = before[before.len() / 2];
            if cost >= usual * ratio && cost - usual >= SMALLEST_RISE {
                let date = midnight(day).strftime("%F");
                let finding =
                    Finding::new(WORKER, COST_SPIKE, fingerprint("datadog", &["cost", product]), "cost", product)
                        .with(meta::TITLE, &english!("signal.cost_title", product))
                        .with(
                            meta::DETAIL,
                            &english!(
                                "signal.cost_detail",
                                cost = format!("{cost:.2}"),
                                date,
                                usual = format!("{usual:.2}")
                            ),
                        );
                findings.push(finding.at(Some(midnight(day))));
            }
        }
    }
    findings
}
