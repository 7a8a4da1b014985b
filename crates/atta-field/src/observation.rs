//! Makes the task for a role that observes, and turns its result into deposits.

use atta_text::{english, headline, slug};
use atta_wire::{Task, digest};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Deposit, Hotspot, meta};

#[derive(Deserialize)]
pub struct Signal {
    pub file: String,
    line: Option<u64>,
    category: String,
    title: String,
    detail: Option<String>,
    doubtful: Option<bool>,
}

/// Each of `files` comes with the reason why it was chosen. `hot` are endpoints and queries, the hottest first. The task
/// names one for the file that has its code, so that the role knows what to look for.
pub fn task(observer: &str, files: &[(String, String)], hot: &[Hotspot]) -> Task {
    let title = english!("deposit.observer_title", observer);
    let serves = |file: &String| {
        let place = hot.iter().find(|it| it.score > 0.0 && it.code.as_ref().is_some_and(|code| code.file == *file))?;
        let location = headline(&place.location, 200).escape_debug().to_string();
        Some(format!("; {}", english!("deposit.serves", scope = place.scope, location)))
    };
    let line = |(file, why): &(String, String)| {
        format!("- {} ({why}{})\n", file.escape_debug(), serves(file).unwrap_or_default())
    };
    let files: String = files.iter().map(line).collect();
    let body = english!("deposit.observer_task", title, files);
    Task { title, body, origin: Some(atta_wire::task::Origin::Observer(observer.to_owned())), ..Task::default() }
}

pub fn signals(output: &str) -> Vec<Signal> {
    let output: Value = serde_json::from_str(output).unwrap_or_default();
    Vec::deserialize(&output["signals"]).unwrap_or_default()
}

impl Signal {
    /// A model describes a finding differently each time, so only the file and the category identify it. It counts
    /// once in each `run`, however often that run's step is tried.
    pub fn deposit(
        &self,
        (observer, run): (&str, &str),
        weigh: impl Fn(&str) -> Option<(f64, f64)>,
        at: Timestamp,
    ) -> Option<Deposit> {
        let category = Some(slug(&self.category, 40).replace('-', "_"))
            .filter(|word| !word.is_empty())
            .unwrap_or("finding".to_owned());
        let doubtful = self.doubtful == Some(true);
        let (strength, half_life_days) = if doubtful {
            weigh("doubtful")?
        } else {
            weigh(&category).filter(|(strength, _)| *strength >= 0.0).or(weigh("finding"))?
        };
        let location = self.file.trim_start_matches("./").to_owned();
        let fingerprint = format!("{observer}:{category}:{:.12}", digest(&location));
        let facts = [
            (meta::CATEGORY, json!(category)),
            (meta::FINGERPRINT, json!(fingerprint)),
            (meta::TITLE, json!(headline(&self.title, 200))),
            (meta::DETAIL, json!(self.detail.as_ref().map(|detail| detail.chars().take(600).collect::<String>()))),
            (meta::LINE, json!(self.line)),
        ];
        let metadata = facts
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key.to_owned(), value))
            .collect();
        let id = format!("{fingerprint}:{run}{}", if doubtful { ":doubtful" } else { "" });
        (strength > 0.0).then(|| Deposit {
            scope: "file".to_owned(),
            location,
            worker: observer.to_owned(),
            strength,
            half_life_days,
            metadata,
            id,
            at,
        })
    }
}
