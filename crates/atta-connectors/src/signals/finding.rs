//! The form that every source is converted to. Only this module makes ids and limits the length of fields.

use atta_field::deployments::{PRODUCTION, environment_name};
use atta_field::{Deposit, meta};
use jiff::Timestamp;
use ring::digest;
use serde_json::{Map, Value};

use super::strengths::ACCEPTED;
use super::{Context, privacy};
use crate::cut;

pub const DAY: i64 = 86_400;
pub const LONGEST_LOCATION: usize = 1000;
pub const MOST_FRAMES: usize = 12;
/// The frames of libraries between the failure and the application, innermost first. Intake removes this key.
pub const LIBRARY_FRAMES: &str = "library_frames";

#[derive(Debug, Clone)]
pub struct Finding {
    pub worker: String,
    pub category: &'static str,
    pub fingerprint: String,
    pub scope: &'static str,
    pub location: String,
    /// A finding without a time describes a lasting state, and counts once.
    pub at: Option<Timestamp>,
    /// What the source knows about the harm, as a multiple of the category's strength.
    pub harm: f64,
    /// The id of a scan's finding. Its fingerprint would not do, because two packages can have the same one.
    pub scanned: Option<String>,
    pub event: Option<Event>,
    pub metadata: Map<String, Value>,
}

/// One occurrence of an error. Its id and its user are only counted, and never stored.
#[derive(Debug, Clone)]
pub struct Event {
    pub id: String,
    pub user: Option<String>,
}

impl Finding {
    pub fn new(worker: &str, category: &'static str, fingerprint: String, scope: &'static str, location: &str) -> Self {
        let location = cut(location, LONGEST_LOCATION).replace(char::is_control, " ");
        let (worker, metadata) = (worker.into(), Map::new());
        Self {
            worker,
            category,
            fingerprint,
            scope,
            location,
            at: None,
            harm: 1.0,
            scanned: None,
            event: None,
            metadata,
        }
    }

    pub fn harm(self, harm: f64) -> Self {
        Self { harm, ..self }
    }

    /// Makes it a finding that the next report of `scan` replaces, if that has a finding of this `identity`.
    pub fn in_scan(self, scan: &str, identity: &str) -> Self {
        Self { scanned: Some(fingerprint("scanned", &[scan, identity])), ..self }.set(meta::SCAN, scan)
    }

    /// Sets a metadata field that atta has computed, and that needs no mask.
    pub fn set(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.metadata.insert(key.into(), value.into());
        self
    }

    pub fn at(self, at: Option<Timestamp>) -> Self {
        Self { at, ..self }
    }

    /// Sets a metadata field, with personal data masked. An empty text changes nothing.
    pub fn with(mut self, key: &str, text: &str) -> Self {
        let (text, most) = match key {
            meta::DETAIL => (privacy::mask(text), 2000),
            meta::SQL => (privacy::statement(text), LONGEST_LOCATION),
            meta::URL => (privacy::link(text), 500),
            meta::ENVIRONMENT => (cut(text, 64).replace(char::is_control, " "), 64),
            // A version such as `shop@1.2.3.4` would be taken for an address.
            meta::RELEASE | meta::SERVICE | meta::PROJECT => (cut(text, 200).replace(char::is_control, " "), 200),
            _ => (privacy::mask(text).replace(char::is_control, " "), 200),
        };
        if !text.trim().is_empty() {
            self.metadata.insert(key.into(), cut(text.trim(), most).into());
        }
        self
    }

    /// Makes an error outside production a finding of its own, so that a judgement of one says nothing of the other.
    pub fn in_environment(mut self, environment: &str) -> Self {
        self.metadata.remove(meta::ENVIRONMENT);
        let mut finding = self.with(meta::ENVIRONMENT, environment);
        let name =
            environment_name(finding.metadata.get(meta::ENVIRONMENT).and_then(Value::as_str).unwrap_or_default());
        if name != PRODUCTION {
            finding.fingerprint = format!("{}@{name}", finding.fingerprint);
        }
        finding
    }

    pub fn line(mut self, line: Option<u64>) -> Self {
        self.metadata.extend(line.filter(|line| *line > 0).map(|line| (meta::LINE.into(), line.into())));
        self
    }

    pub fn frames<'a>(mut self, paths: impl IntoIterator<Item = &'a str>) -> Self {
        let mut kept = Vec::new();
        for path in paths.into_iter().map(|path| cut(path, LONGEST_LOCATION)) {
            if kept.len() < MOST_FRAMES && !kept.contains(&path) {
                kept.push(path);
            }
        }
        if !kept.is_empty() {
            self.metadata.insert(meta::FRAMES.into(), kept.into());
        }
        self
    }

    pub fn accepted(self, reason: &str, returns_when: &str) -> Self {
        Self { category: ACCEPTED, harm: 1.0, ..self }.with(meta::REASON, reason).with(meta::RETURNS_WHEN, returns_when)
    }

    /// Returns `None` if the finding's category has no strength.
    pub fn deposit(self, context: &Context) -> Option<Deposit> {
        let (strength, half_life_days) =
            context.strengths.get(self.category).filter(|(strength, _)| *strength != 0.0)?;
        let id = self.id();
        let Self { worker, category, fingerprint, scope, location, at, harm, mut metadata, .. } = self;
        let strength = strength * harm;
        metadata.insert(meta::CATEGORY.into(), category.into());
        metadata.insert(meta::FINGERPRINT.into(), fingerprint.into());
        let worker = context.worker.map_or(worker, str::to_owned);
        // A sender's clock may be ahead, and a deposit from the future would not decay.
        let at = at.map_or(context.now, |at| at.min(context.now));
        Some(Deposit { scope: scope.into(), location, worker, strength, half_life_days, metadata, id, at })
    }

    fn id(&self) -> String {
        let name = self.scanned.as_ref().unwrap_or(&self.fingerprint);
        match self.at {
            _ if self.category == ACCEPTED => format!("{name}:accepted"),
            // An old release that goes on failing must not hide the same error in a new one.
            Some(at) if let Some(release) = self.metadata.get(meta::RELEASE).and_then(Value::as_str) => {
                fingerprint(&format!("{name}:{}", at.strftime("%F")), &[release])
            }
            Some(at) => format!("{name}:{}", at.strftime("%F")),
            None => name.clone(),
        }
    }
}

pub fn fingerprint(source: &str, parts: &[&str]) -> String {
    let hash = digest::digest(&digest::SHA256, parts.join("\0").as_bytes());
    format!("{source}:{}", hex::encode(&hash.as_ref()[..10]))
}

/// Returns the number of days since the Unix epoch, in UTC.
pub fn day(at: Timestamp) -> i64 {
    at.as_second().div_euclid(DAY)
}

/// The start of a day that [`day`] returned.
pub fn midnight(day: i64) -> Timestamp {
    Timestamp::from_second(day * DAY).unwrap_or_default()
}

/// Returns `METHOD /path` or `/path`. The target may have either form, or be a URL.
pub fn endpoint(method: &str, target: &str) -> Option<String> {
    let is_method = |word: &str| (3..=7).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_alphabetic());
    let target = target.trim();
    let (method, target) = target.split_once(' ').filter(|(word, _)| is_method(word)).unwrap_or((method, target));
    let target = target.split(['?', '#']).next()?;
    let path = match target.split_once("://") {
        Some((_, rest)) => rest.find('/').map_or("/", |start| &rest[start..]),
        None => target.starts_with('/').then_some(target)?,
    };
    let path = privacy::mask(path);
    Some(if is_method(method) { format!("{} {path}", method.to_ascii_uppercase()) } else { path })
}
