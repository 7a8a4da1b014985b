//! Reads an issue. The issue says on which days the error happened, and its event says where.

use std::collections::BTreeMap;

use atta_field::meta;
use atta_text::english;
use jiff::Timestamp;
use serde_json::Value;

use super::event;
use super::fields::{WORKER, category, message, of_issue, time};
use super::stack::Frame;
use crate::json::Lenient;
use crate::signals::finding::{Finding, day, endpoint};

const MOST_DAYS: usize = 30;

pub struct Issue<'a> {
    json: &'a Value,
    pub id: String,
    pub archived: bool,
    category: &'static str,
    /// One timestamp for each day on which the error happened.
    pub days: BTreeMap<i64, Timestamp>,
}

pub fn read(json: &Value, status: &str) -> Result<Vec<Finding>, String> {
    Ok(Issue::new(json, status)?.map(|issue| issue.findings(&issue.describe(None))).unwrap_or_default())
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
        let buckets =
            figures["stats"].as_object().into_iter().flat_map(|periods| periods.values()).flat_map(Lenient::items);
        let busy = buckets.filter(|bucket| bucket[1].as_f64() > Some(0.0)).filter_map(|bucket| time(&bucket[0]));
        let mut days: BTreeMap<_, _> =
            busy.map(|at| at.max(first).min(last)).chain([last]).map(|at| (day(at), at)).collect();
        while days.len() > MOST_DAYS {
            days.pop_first();
        }
        Ok(Some(Self { json, id, archived, category, days }))
    }

    pub fn describe(&self, latest: Option<&Value>) -> Finding {
        let fingerprint = of_issue(&self.id);
        if let Some(latest) = latest {
            let finding = event::describe(latest, self.category);
            let location = if finding.scope == "fingerprint" { fingerprint.clone() } else { finding.location.clone() };
            return Finding { fingerprint, location, ..finding };
        }
        let (frame, route) = (Frame::new(&self.json["metadata"]), endpoint("", self.json["culprit"].text()));
        let (scope, location) = match (&frame, &route) {
            (Some(frame), _) => frame.place(),
            (None, Some(route)) => ("endpoint", route.clone()),
            (None, None) => ("fingerprint", fingerprint.clone()),
        };
        let title = message(self.json["title"].text());
        Finding::new(WORKER, self.category, fingerprint, scope, &location)
            .with(meta::TITLE, title)
            .with(meta::DETAIL, &format!("{title}\n{}", frame.as_ref().map(Frame::describe).unwrap_or_default()))
            .with(meta::ENDPOINT, &frame.and(route).unwrap_or_default())
    }

    pub fn findings(&self, described: &Finding) -> Vec<Finding> {
        let finding =
            Finding { category: self.category, ..described.clone() }.with(meta::URL, self.json["permalink"].text());
        if self.archived {
            let finding = finding.at(self.days.values().next_back().copied());
            return vec![finding.accepted(&english!("signal.archived"), &english!("signal.archived_until"))];
        }
        self.days.values().map(|at| finding.clone().at(Some(*at))).collect()
    }
}
