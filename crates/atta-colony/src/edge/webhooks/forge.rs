//! The forge's webhook.

use atta_client::credentials::secret;
use atta_connectors::forge::webhook::{Subject, is_authentic};
use axum::extract::Request;

use super::body::{self, SMALL_BYTES};
use super::receivers::count;
use super::refusal::{Refusal, bad_signature, switched_off, unavailable};
use crate::edge::context::RepoContext;

/// Makes the follower, and for an issue also the ticket loop, look at the forge now.
pub(super) async fn prompt(context: &RepoContext, request: Request) -> Result<(), Refusal> {
    let (connections, (head, body)) = (context.connections().map_err(unavailable)?, request.into_parts());
    let config = &connections.config;
    let (Some(forge), Some(name)) = (&config.forge, &config.webhooks.forge_secret_env) else {
        return Err(switched_off("forge_secret_env"));
    };
    let secret = secret(&name.0, "webhooks").map_err(unavailable)?;
    let body = body::read(body, SMALL_BYTES).await?.whole()?;
    if !is_authentic(forge.kind, &head.headers, &body, &secret) {
        return Err(bad_signature());
    }
    let (subject, mut prompts) = (Subject::of(&body), context.prompts.lock());
    prompts.pulls.get_or_insert_default().extend(subject.pull);
    prompts.tickets |= subject.is_issue;
    context.process.news.tell(&context.repository.name);
    count("forge", &context.repository.name, "taken");
    Ok(())
}
