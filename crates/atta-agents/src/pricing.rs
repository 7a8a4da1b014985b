//! Chooses between the price that an agent reports and the price tables.

use atta_config::{Agent, AgentKind, Release};
use atta_wire::Usage;

/// If the token counts are not `whole`, a reported price is better than any table.
pub(crate) fn price(mut usage: Usage, whole: bool, agent: &Agent, release: &Release) -> Usage {
    if usage.model.is_empty() {
        usage.model.clone_from(&agent.model);
    }
    let (reported, own) = (usage.usd.filter(|usd| usd.is_finite() && *usd >= 0.0), release.config.prices.usd(&usage));
    usage.usd = match agent.kind() {
        _ if !whole => reported.or(own),
        // These CLIs estimate from list prices, but the user may pay different ones.
        AgentKind::Claude | AgentKind::Codex | AgentKind::Acp => own.or(reported),
        AgentKind::Command => reported.or(own),
    }
    .or_else(|| release.list_prices.usd(&usage));
    usage
}
