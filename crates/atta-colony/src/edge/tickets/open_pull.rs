//! Finds the open pull request that resolves a ticket.

use anyhow::Result;
use regex::Regex;

use crate::edge::comments::{Comments, WriteAccess};
use crate::edge::connections::Connections;

/// Returns the pull request's URL. `id` and `url` are the ticket's.
pub(super) async fn open_pull_of(connections: &Connections, id: &str, url: &str) -> Result<Option<String>> {
    let Some(forge) = connections.config.forge.as_ref().map(|_| connections.forge()).transpose()? else {
        return Ok(None);
    };
    let names = match connections.tracks_on_forge() {
        true => {
            let closes = r"\b(close[sd]?|fix(e[sd])?|resolve[sd]?):?";
            // atta's own description says "refs" for its tickets until their criteria are met.
            let refers = r"<!-- atta:[\w:-]+ -->\s*((closes|refs) #\d+\s+)*refs";
            format!(r"(?i-u)({closes}|{refers}) +#{}\b", regex::escape(id))
        }
        false => format!("{}($|[^0-9A-Za-z])", regex::escape(url)),
    };
    let (names, mut access) = (Regex::new(&names)?, WriteAccess::default());
    for pull in forge.open_pulls().await?.iter().filter(|pull| names.is_match(&pull.body)) {
        // Without this condition, a stranger's pull request could block any ticket.
        if !pull.fork || access.is_granted(Comments::Pull(forge, pull.number), &pull.author.login).await? {
            return Ok(Some(pull.url.clone()));
        }
    }
    Ok(None)
}
