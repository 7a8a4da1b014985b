//! Reads an issue. The issue says on which days the error happened, and its event says where.

use std::collections::BTreeMap;

use atta_field::{meta, reach};
use atta_text::english;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::event;
use super::fields::{WORKER, category, message, of_issue, time};
use super::stack::{self, Frame};
use crate::json::Lenient;
use crate::signals::finding::{Finding, day, endpoint};

const MOST_DAYS: usize = 30;
/// A day escalates if it has at least this many events, and this multiple of the peak of the week before.
const ESCALATING_EVENTS: u64 = 10;
const ESCALATING_MULTIPLE: u64 = 3;

#[derive(Clone, Copy, serde::Serialize)]
#[serde(rename_all = "lowercase")]
enum Trend {
    New,
    Regressed,
    Escalating,
}

impl Trend {
    fn factor(self) -> f64 {
        match self {
            Self::New => 1.25,
            Self::Regressed | Self::Escalating => 1.5,
        }
    }
}

/// Sentry writes some counts as text.
fn count(value: &Value) -> u64 {
    value.as_u64().or_else(|| value.text().parse().ok()).unwrap_or(0)
}

pub struct Issue<'a> {
    json: &'a Value,
    pub id: String,
    pub archived: bool,
    category: &'static str,
    /// One timestamp for each day on which the error happened.
    pub days: BTreeMap<i64, Timestamp>,
    /// The events of each day, as far as the histogram has them.
    events: BTreeMap<i64, u64>,
    figures: &'a Value,
}

pub fn read(json: &Value, status: &str) -> Result<Vec<Finding>, String> {
    Ok(Issue::new(json, status)?.map(|issue| issue.findings(&issue.describe(None), "")).unwrap_or_default())
}

impl<'a> Issue<'a> {
    /// Returns `None` for an issue that is resolved or is not an error. Feedback, for example, contains only user data.
    pub fn new(json: &'a Value, status: &str) -> Result<Option<Self>, String> {
        let archived = matches!(status, "ignored" | "archived" | "muted");
        let wanted =
            (archived || matches!(status, "" | "unresolved")) && matches!(json["issueCategory"].text(), "" | "error");
        let Some(category) = category(json["level"].text()).filter(|_| wanted) else { return Ok(None) };
        let id = json["id"].some().ok_or_else(|| english!("signal.issue_without_id"))?;
        let figures = if json["filtered"]["lastSeen"].is_string() { &json["filtered"] } else { json };
        let last = time(&figures["lastSeen"]).ok_or_else(|| english!("signal.issue_bad_time"))?;
        let first = time(&figures["firstSeen"]).unwrap_or(Timestamp::MIN);
        // The histogram covers the days between two polls.
        let (mut days, mut events) = (BTreeMap::new(), BTreeMap::<i64, u64>::new());
        for period in figures["stats"].as_object().into_iter().flat_map(|periods| periods.values()) {
            let mut sums = BTreeMap::<i64, u64>::new();
            for bucket in period.items().iter().filter(|bucket| bucket[1].as_f64() > Some(0.0)) {
                let Some(at) = time(&bucket[0]).map(|at| at.max(first).min(last)) else { continue };
                days.insert(day(at), at);
                sums.entry(day(at))
                    .and_modify(|sum| *sum = sum.saturating_add(count(&bucket[1])))
                    .or_insert(count(&bucket[1]));
            }
            // Two periods cover some of the same days.
            for (day, sum) in sums {
                events.entry(day).and_modify(|known| *known = sum.max(*known)).or_insert(sum);
            }
        }
        days.insert(day(last), last);
        while days.len() > MOST_DAYS {
            days.pop_first();
        }
        Ok(Some(Self { json, id, archived, category, days, events, figures }))
    }

    /// Takes out the events of the same issue in one environment. What remains came from the other environments.
    pub fn leave_out(&mut self, part: &Issue) {
        for day in part.days.keys() {
            let (all, theirs) = (self.events.get(day).copied(), part.events.get(day).copied());
            match all.zip(theirs).map_or(0, |(all, theirs)| all.saturating_sub(theirs)) {
                0 => drop(self.days.remove(day)),
                rest => drop(self.events.insert(*day, rest)),
            }
        }
    }

    fn trend(&self, on: i64) -> Option<Trend> {
        let peak = self.events.range(on - 7..on).map(|(_, events)| *events).max();
        let events = self.events.get(&on).copied().unwrap_or(0);
        let rises = events >= ESCALATING_EVENTS && peak.is_some_and(|peak| events / ESCALATING_MULTIPLE >= peak);
        // Sentry's own word is about the present, so it applies only to the last day.
        match if self.days.keys().next_back() == Some(&on) { self.json["substatus"].text() } else { "" } {
            "regressed" => Some(Trend::Regressed),
            stated if rises || stated == "escalating" => Some(Trend::Escalating),
            "new" => Some(Trend::New),
            _ => None,
        }
    }

    fn on_day(&self, finding: Finding, on: i64) -> Finding {
        let (users, trend) = (count(&self.figures["userCount"]), self.trend(on));
        // The last day gets the rest of the count, if the histogram lacks it.
        let rest = self.events.values().fold(count(&self.figures["count"]), |rest, known| rest.saturating_sub(*known));
        let events = self.events.get(&on).copied().unwrap_or(rest.max(1));
        let finding = finding.harm(reach(events, users) * trend.map_or(1.0, Trend::factor));
        let lifetime = time(&self.json["lifetime"]["firstSeen"]).or_else(|| time(&self.json["firstSeen"]));
        let facts = [
            (meta::GROWS, json!(true)),
            (meta::EVENTS, json!(events)),
            (meta::USERS, json!(Some(users).filter(|users| *users > 0))),
            (meta::FIRST_SEEN, json!(lifetime)),
            (meta::TREND, json!(trend)),
        ];
        facts
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .fold(finding, |finding, (key, value)| finding.set(key, value))
    }

    pub fn describe(&self, latest: Option<&Value>) -> Finding {
        let fingerprint = of_issue(&self.id);
        if let Some(latest) = latest {
            let finding = event::describe(latest, self.category);
            let location = if finding.scope == "fingerprint" { fingerprint.clone() } else { finding.location.clone() };
            return Finding { fingerprint, location, ..finding }.at(time(&latest["dateCreated"]));
        }
        let (frame, route) = (Frame::new(&self.json["metadata"]), endpoint("", self.json["culprit"].text()));
        let (scope, location) = match (&frame, &route) {
            (Some(frame), _) => frame.place(),
            (None, Some(route)) => ("endpoint", route.clone()),
            (None, None) => ("fingerprint", fingerprint.clone()),
        };
        let title = message(self.json["title"].text());
        let finding = Finding::new(WORKER, self.category, fingerprint, scope, &location)
            .with(meta::TITLE, title)
            .with(meta::DETAIL, &format!("{title}\n{}", frame.as_ref().map(Frame::describe).unwrap_or_default()));
        let Some(frame) = frame else { return finding };
        finding.set(meta::STACK, stack::for_the_field(&[frame])).with(meta::ENDPOINT, &route.unwrap_or_default())
    }

    pub fn findings(&self, described: &Finding, environment: &str) -> Vec<Finding> {
        let finding = Finding { category: self.category, ..described.clone() }
            .with(meta::URL, self.json["permalink"].text())
            .with(meta::PROJECT, self.json["project"]["slug"].text())
            .in_environment(environment);
        if self.archived {
            let finding = finding.at(self.days.values().next_back().copied());
            return vec![finding.accepted(&english!("signal.archived"), &english!("signal.archived_until"))];
        }
        let on_day = |(on, at): (&i64, &Timestamp)| {
            let mut finding = self.on_day(finding.clone().at(Some(*at)), *on);
            // The latest event says nothing of the release or the machine on other days.
            if described.at.map(day) != Some(*on) {
                finding.metadata.retain(|key, _| ![meta::RELEASE, meta::HOST].contains(&key.as_str()));
            }
            finding
        };
        self.days.iter().map(on_day).collect()
    }
}
