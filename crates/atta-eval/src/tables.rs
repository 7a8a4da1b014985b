//! The tables and sentences of a report, which the terminal and the page both show.

use std::collections::BTreeMap;

use atta_text::{Language, age, dollars, english, headline, message, some_of};

use crate::report::{Report, SetupReport};
use crate::trial::Outcome;

/// The first row is the heading.
pub type Table = Vec<Vec<String>>;

fn table<const N: usize>(heading: &str, rows: impl Iterator<Item = [String; N]>) -> Table {
    [heading.split(" | ").map(str::to_owned).collect()].into_iter().chain(rows.map(Vec::from)).collect()
}

pub(crate) fn money(usd: Option<f64>) -> String {
    usd.map_or_else(|| "?".to_owned(), dollars)
}

pub(crate) fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

pub fn setups(report: &Report, language: Language) -> Table {
    let row = |own: &SetupReport| {
        let at_least = if own.usd_complete || own.usd.is_none() { "" } else { "≥" };
        [
            own.name.clone(),
            message!(language, "eval_page.part_of", part = own.resolved, whole = own.judged),
            own.share.map_or_else(|| "?".to_owned(), percent),
            own.interval.map(percent).join("–"),
            format!("{at_least}{}", money(own.usd)),
            if own.resolved == 0 { "–".to_owned() } else { format!("{at_least}{}", money(own.usd_per_resolved)) },
            own.sessions.to_string(),
            age(own.seconds.round() as i64),
            own.questions.to_string(),
            message!(language, "eval_page.part_of", part = own.false_done, whole = own.done),
        ]
    };
    table(&message!(language, "eval_page.setups_heading"), report.setups.iter().map(row))
}

pub fn stages(report: &Report, language: Language) -> Table {
    let all = report.setups.iter().flat_map(|setup| setup.stages.iter().map(move |stage| (setup, stage)));
    let rows = all.map(|(setup, own)| {
        let [rounds, sent_back, fixed, broke, sessions] =
            [own.rounds, own.sent_back, own.fixed, own.broke, own.sessions].map(|count| count.to_string());
        [setup.name.clone(), own.step.clone(), rounds, sent_back, fixed, broke, sessions, money(own.usd)]
    });
    table(&message!(language, "eval_page.stages_heading"), rows)
}

/// Says which trials count for no set-up, by cause, and what weakens the result.
pub fn warnings(report: &Report) -> Vec<String> {
    let mut faults = BTreeMap::<String, Vec<String>>::new();
    for result in report.setups.iter().flat_map(|setup| &setup.results).filter(|own| own.outcome == Outcome::Fault) {
        faults.entry(headline(&result.detail, 200)).or_default().extend(result.run.clone());
    }
    let faults = faults.iter().map(|(cause, runs)| english!("eval.faults", cause, runs = some_of(runs)));
    let count: usize = report.setups.iter().map(|setup| setup.unfinished).sum();
    let unfinished = (count > 0).then(|| english!("eval.unfinished", count, id = report.id));
    faults.chain(unfinished).chain(report.caveats.iter().cloned()).collect()
}
