//! Queries Datadog for whole UTC days, so that the result does not depend on the time of the query.

mod cost;
#[cfg(test)]
mod samples;
mod settings;
mod spans;
mod wire;

use std::sync::Arc;

use async_trait::async_trait;
use atta_screen::secrets::Secrets;
use atta_text::english;
use reqwest::header::HeaderValue;
use serde_json::Value;

use self::settings::DAYS;
pub use self::settings::DatadogSettings;
use self::spans::Signal;
use super::finding::{Finding, day};
use super::{Context, Observed, Source};
use crate::http::{Client, Method, Request};
use crate::{Error, Result, Throttle};

const MOST_RETRIES: usize = 2;

/// A pass needs more requests than Datadog allows in a minute, so `throttle` should be one that waits.
pub fn datadog(settings: DatadogSettings, throttle: Arc<dyn Throttle>) -> Result<Arc<dyn Source>> {
    if let Some(name) = settings.queries.keys().find(|name| Signal::ALL.iter().all(|signal| signal.name() != *name)) {
        return Err(Error::Refused(english!("signal.unknown_query", name)));
    }
    if settings.service.trim().is_empty() {
        return Err(Error::Refused(english!("signal.no_service")));
    }
    let mut app_key = HeaderValue::try_from(settings.app_key.trim())
        .map_err(|_| Error::Credential(english!("signal.bad_application_key")))?;
    app_key.set_sensitive(true);
    let http = Client::new("Datadog", &settings.url, throttle)?;
    let http = http.credential("dd-api-key", "", Arc::new(settings.api_key.clone()));
    Ok(Arc::new(Datadog { http, app_key, settings }))
}

struct Datadog {
    http: Client,
    app_key: HeaderValue,
    settings: DatadogSettings,
}

#[derive(Default)]
struct Pass {
    findings: Vec<Finding>,
    notes: Vec<String>,
    answered: bool,
}

#[async_trait]
impl Source for Datadog {
    async fn check(&self) -> Result<()> {
        self.spans(Signal::ALL[0], day(jiff::Timestamp::now()) - 1, &mut Pass::default(), &Secrets::default()).await
    }

    async fn observe(&self, context: &Context<'_>) -> Result<Observed> {
        let (today, mut pass, mut failure) = (day(context.now), Pass::default(), None);
        // The newest day comes first for every signal, so a pass that is cut short loses only what earlier ones saw.
        let spans = (today - DAYS..today).rev().flat_map(|day| Signal::ALL.map(|signal| (Some(signal), day)));
        let mut declined = Vec::new();
        for (signal, day) in spans.chain([(None, today)]) {
            let outcome = match signal {
                _ if declined.contains(&signal) => continue,
                Some(signal) => self.spans(signal, day, &mut pass, context.secrets).await,
                None => self.cost(day, &mut pass).await,
            };
            let Err(error) = outcome else { continue };
            declined.push(signal);
            // Each signal has its own query and permission, so these errors do not affect the other signals.
            let only_this = error.is_declined();
            let rest = if only_this { "" } else { " and all after it" };
            pass.notes.push(format!("{}{rest}: {error}", signal.map_or("cost", Signal::name)));
            failure = Some(failure.filter(|_| only_this).unwrap_or(error));
            if !only_this {
                break;
            }
        }
        match failure {
            Some(error) if !pass.answered => Err(error),
            _ => Ok(Observed { deposits: super::found::deposits(pass.findings, context)?, notes: pass.notes }),
        }
    }
}

impl Datadog {
    async fn spans(&self, signal: Signal, day: i64, pass: &mut Pass, secrets: &Secrets) -> Result<()> {
        let Some(body) = signal.request(&self.settings, day) else { return Ok(()) };
        let mut reply = self.ask(Request::json(Method::POST, "/api/v2/spans/analytics/aggregate", &body)).await?;
        secrets.mask_json(&mut reply);
        pass.findings.extend(signal.read(&reply, &self.settings, day, &mut pass.notes)?);
        pass.answered = true;
        Ok(())
    }

    async fn cost(&self, today: i64, pass: &mut Pass) -> Result<()> {
        if self.settings.cost_spike > 0.0 {
            let reply = self.ask(Request::new(Method::GET, &cost::path(today))).await?;
            pass.findings.extend(cost::spikes(&cost::totals(&reply)?, self.settings.cost_spike, today));
            pass.answered = true;
        }
        Ok(())
    }

    async fn ask(&self, mut request: Request) -> Result<Value> {
        request.write = false;
        request.headers.insert("dd-application-key", self.app_key.clone());
        // The whole organization shares the limit, so a request may be refused. The throttle decides whether to wait.
        for _ in 0..MOST_RETRIES {
            match self.http.send(&request).await {
                Err(Error::Limited { .. }) => {}
                reply => return reply?.json(),
            }
        }
        self.http.send(&request).await?.json()
    }
}
