//! The keys of the known providers, in whatever agent's variables they are.

use anyhow::{Result, bail};
use atta_gateway::Provider;
use atta_text::english;

use super::board::{Board, with_key};
use super::clouds::{Amazon, BEDROCK_KEY};
use crate::known::ALL;

/// Moves each of these keys that is still offered to the agent into the gateway.
pub(super) fn wire(board: &mut Board) -> Result<()> {
    let mut missing = None;
    for known in ALL {
        let is_offered = |name: &&&str| board.offered(name).is_some();
        let (keys, has_address) = (
            Vec::from_iter(known.keys.iter().filter(is_offered)),
            known.addresses.iter().any(|name| is_offered(&name)),
        );
        let own_url = board.setting(known.addresses);
        if keys.is_empty() && !has_address {
            continue;
        } else if own_url.is_none() && known.url.is_empty() {
            keys.into_iter().for_each(|name| board.set(name, board.entrance.placeholder()));
            missing = known.addresses.first();
            continue;
        }
        let key = with_key(board.take_any(known.keys));
        let provider = match own_url {
            Some(url) => Provider::new(&url, key)?,
            None => Provider::new(known.url, key)?.at_own_host(),
        };
        let url = board.add(provider);
        known.addresses.iter().for_each(|name| board.set(name, &url));
        // A local server needs no key, but the gateway needs the placeholder.
        let names = if keys.is_empty() { vec![&known.keys[0]] } else { keys };
        names.into_iter().for_each(|name| board.set_placeholder(name));
    }
    if board.offered(BEDROCK_KEY).is_some() {
        let provider = Amazon::bedrock(board, None).provider(board)?.at_own_host();
        let url = board.add(provider);
        board.set("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", url);
    }
    if let Some(name) = missing.filter(|_| board.plan.providers.is_empty()) {
        bail!(english!("gateway.needs_variable", name));
    }
    Ok(())
}
