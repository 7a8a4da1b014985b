//! The webhook by which a pipeline says what it has deployed.

use atta_client::deployments::DeploymentView;
use atta_field::deployments::stated;
use atta_text::english;
use axum::extract::Request;
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::body::{self, SMALL_BYTES};
use super::receivers::{Call, Route, count};
use super::refusal::{Refusal, bad_request, unavailable};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Deployed {
    release: String,
    commit: Option<String>,
    service: Option<String>,
    environment: Option<String>,
}

pub(super) async fn take(call: Call<'_>, request: Request) -> Result<Value, Refusal> {
    let (head, body) = request.into_parts();
    let receivers = call.with_token(&head.headers)?;
    let text = atta_text::decode_lossy(&body::read(body, SMALL_BYTES).await?.whole()?).to_string();
    let Deployed { release, commit, service, environment } =
        serde_json::from_str(&receivers.all[0].secrets().mask(&text))
            .map_err(|cause| bad_request(english!("edge.webhook_bad_deployment", cause)))?;
    let [commit, service, environment] = [commit, service, environment].map(Option::unwrap_or_default);
    let deployment = stated([&release, &commit, &service, &environment], "webhook", atta_client::now())
        .map_err(|problem| bad_request(problem.to_string()))?;
    let Route::To(number) = receivers.route(&deployment.service, "") else {
        return Err((StatusCode::NOT_FOUND, english!("edge.webhook_unrouted", names = deployment.service)));
    };
    let context = receivers.all[number].context;
    let repo = &context.repository.name;
    context.process.bus.record_deployments(repo, std::slice::from_ref(&deployment)).await.map_err(unavailable)?;
    count(call.source, repo, "taken");
    Ok(json!(DeploymentView::new(repo, deployment)))
}
