use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::background::{Answer, Asked, Background};
use crate::{items, text};

/// A mock server for Datadog's span aggregation and estimated cost.
pub struct Datadog {
    url: String,
    state: Arc<Mutex<State>>,
    _background: Background,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Spans {
    Served,
    /// The request was answered with a 5xx status.
    Failed,
    Sql,
}

#[derive(Default)]
struct State {
    /// Each entry has the resource, the time and each span's milliseconds.
    spans: Vec<(Spans, String, Timestamp, Vec<f64>)>,
    /// The keys are the date and then the product.
    costs: BTreeMap<String, BTreeMap<String, f64>>,
    exchanges: Vec<(Asked, Answer)>,
    scripted: VecDeque<Option<Answer>>,
    expired: bool,
    /// The queries of spans that this minute still allows, if they are limited.
    spans_left: Option<u32>,
}

impl Datadog {
    pub const API_KEY: &str = "datadog-api-key-for-tests";
    pub const APP_KEY: &str = "datadog-app-key-for-tests";

    pub fn start() -> Self {
        let (background, state) = (Background::new(), Arc::new(Mutex::new(State::default())));
        let served = state.clone();
        let url = background.serve(move |asked| {
            let mut state = served.lock().unwrap();
            let answer = state.scripted.pop_front().flatten().unwrap_or_else(|| state.answer(&asked));
            state.exchanges.push((asked, answer.clone()));
            answer
        });
        Self { url, state, _background: background }
    }

    pub fn url(&self) -> String {
        self.url.clone()
    }

    /// The spans belong to every service and environment. atta sees them once their UTC day is over.
    pub fn add_spans(&self, kind: Spans, resource: &str, at: Timestamp, count: usize, milliseconds: f64) {
        self.state.lock().unwrap().spans.push((kind, resource.into(), at, vec![milliseconds; count]));
    }

    /// Sets what the product cost on that one day.
    pub fn add_cost(&self, product: &str, on: Timestamp, cost: f64) {
        let costs = &mut self.state.lock().unwrap().costs;
        *costs.entry(on.strftime("%F").to_string()).or_default().entry(product.into()).or_default() += cost;
    }

    pub fn fail_next(&self, answer: Answer) {
        self.fail_after(0, answer);
    }

    /// Queues `good` usual answers, and then this one.
    pub fn fail_after(&self, good: usize, answer: Answer) {
        self.state.lock().unwrap().scripted.extend(vec![None; good].into_iter().chain([Some(answer)]));
    }

    /// The next query times out, which Datadog reports in a response with status 200.
    pub fn time_out_next(&self) {
        self.fail_next(Answer::json(200, json!({ "data": [], "meta": { "status": "timeout" } })));
    }

    /// Starts a minute in which Datadog answers this many queries of spans. The real limit is five.
    pub fn start_minute(&self, queries: u32) {
        self.state.lock().unwrap().spans_left = Some(queries);
    }

    pub fn expire_key(&self) {
        self.state.lock().unwrap().expired = true;
    }

    pub fn exchanges(&self) -> Vec<(Asked, Answer)> {
        self.state.lock().unwrap().exchanges.clone()
    }
}

impl State {
    fn answer(&mut self, asked: &Asked) -> Answer {
        let keys = (asked.header("dd-api-key"), asked.header("dd-application-key"));
        match (asked.method.as_str(), asked.path.as_str()) {
            _ if self.expired || keys != (Datadog::API_KEY, Datadog::APP_KEY) => {
                Answer::json(403, json!({ "errors": ["Forbidden"] }))
            }
            ("POST", "/api/v2/spans/analytics/aggregate") => {
                let answer = match self.spans_left {
                    Some(0) => Answer::json(429, json!({ "errors": ["Too many requests"] })),
                    _ => self.aggregate(&asked.json()["data"]["attributes"]),
                };
                let Some(left) = &mut self.spans_left else { return answer };
                *left = left.saturating_sub(1);
                answer
                    .with("x-ratelimit-name", "spans_public_api")
                    .with("x-ratelimit-remaining", left)
                    .with("x-ratelimit-reset", 60)
            }
            ("GET", "/api/v2/usage/estimated_cost") => {
                let start = asked.parameter("start_date").unwrap_or_default();
                // Only an end gives the cost day by day.
                self.cost(&start, &asked.parameter("end_date").unwrap_or(start.clone()))
            }
            _ => Answer::json(404, json!({ "errors": ["Not found"] })),
        }
    }

    fn aggregate(&self, request: &Value) -> Answer {
        let query = text(&request["filter"]["query"]);
        let kinds: &[Spans] = match (query.contains("type:sql"), query.contains("status_code")) {
            (true, _) => &[Spans::Sql],
            (_, true) => &[Spans::Failed],
            _ => &[Spans::Served, Spans::Failed],
        };
        let [from, to] = ["from", "to"].map(|end| text(&request["filter"][end]).parse::<i64>().unwrap());
        let mut groups = BTreeMap::<&str, Vec<f64>>::new();
        for (kind, resource, at, durations) in &self.spans {
            if kinds.contains(kind) && (from..=to).contains(&at.as_millisecond()) && !durations.is_empty() {
                groups.entry(resource).or_default().extend(durations);
            }
        }
        groups.values_mut().for_each(|durations| durations.sort_by(f64::total_cmp));
        let measure = |how: &Value, durations: &[f64]| match how["aggregation"].as_str() {
            Some("pc95") => durations[(durations.len() * 95).div_ceil(100) - 1] * 1e6,
            _ => durations.len() as f64,
        };
        let (mut groups, grouping) = (Vec::from_iter(groups), &request["group_by"][0]);
        if grouping["sort"]["type"] == "measure" {
            groups.sort_by(|a, b| measure(&grouping["sort"], &b.1).total_cmp(&measure(&grouping["sort"], &a.1)));
        }
        groups.truncate(grouping["limit"].as_u64().unwrap_or(10) as usize);
        let buckets = groups.iter().map(|(resource, durations)| {
            let computes = items(&request["compute"]).iter().enumerate();
            let compute: Value = computes.map(|(index, how)| (format!("c{index}"), measure(how, durations))).collect();
            let attributes = json!({ "by": { "resource_name": resource }, "compute": compute });
            json!({ "type": "bucket", "id": resource, "attributes": attributes })
        });
        Answer::json(200, json!({ "data": Vec::from_iter(buckets), "meta": { "status": "done" } }))
    }

    fn cost(&self, start: &str, end: &str) -> Answer {
        let (mut rows, mut month, mut so_far) = (Vec::new(), "", BTreeMap::<&str, f64>::new());
        for (date, products) in &self.costs {
            if month != &date[..7] {
                (month, so_far) = (&date[..7], BTreeMap::new());
            }
            for (product, cost) in products {
                *so_far.entry(product).or_default() += cost;
            }
            let charges = so_far.iter().flat_map(|(product, cost)| {
                ["on_demand", "total"].map(|kind| json!({ "product_name": product, "charge_type": kind, "cost": cost }))
            });
            let attributes = json!({ "date": format!("{date}T00:00:00Z"), "charges": Vec::from_iter(charges) });
            if (start.get(..10)..=end.get(..10)).contains(&Some(date.as_str())) {
                rows.push(json!({ "type": "cost_by_org", "id": date, "attributes": attributes }));
            }
        }
        Answer::json(200, json!({ "data": rows }))
    }
}
