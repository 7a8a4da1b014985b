//! Decides in whose name a run's commits are made, and finds the key that signs them.

use anyhow::Result;
use atta_client::credentials::secret;
use atta_config::Config;
use atta_git::origin::{CommitSigner, Origin};
use atta_wire::{Base, Prepare};

use super::connections::Connections;
use super::errors::unless_down;

/// Returns the name and the address from `[git]`, or else those of atta's account on the forge.
async fn own_name(config: &Config, connections: Option<&Connections>) -> Result<(Option<String>, Option<String>)> {
    let git = &config.git;
    let account = match connections.and_then(|connections| connections.forge().ok()) {
        Some(forge) if git.name.is_none() || git.email.is_none() => Some(forge.author().await?),
        Some(_) | None => None,
    };
    let (name, email) = account.filter(|(_, email)| !email.is_empty()).unzip();
    Ok((git.name.clone().or(name), git.email.clone().or(email)))
}

/// `base` has the user's own git name when this is called. That stays if the forge is down.
pub(super) async fn assign(base: &mut Base, connections: &Connections, query: &Prepare) -> Result<()> {
    let (name, email) = unless_down(own_name(&connections.config, Some(connections)).await)?.unwrap_or_default();
    let ticket_author = unless_down(address_of(&query.ticket_author, connections).await)?.flatten();
    credit(base, name, email, ticket_author.as_ref().unwrap_or(&query.requester));
    Ok(())
}

/// A forge may show atta an address that its owner keeps private, so only `[people]` and no-reply addresses are used.
async fn address_of(ticket_author: &str, connections: &Connections) -> Result<Option<String>> {
    match connections.config.address_of(ticket_author) {
        Some(address) => Ok(Some(address)),
        None if ticket_author.is_empty() || !connections.tracks_on_forge() => Ok(None),
        None => Ok(Some(connections.forge()?.no_reply_address(ticket_author).await?)),
    }
}

/// `requester` is the address of whoever asked for the work.
fn credit(base: &mut Base, name: Option<String>, email: Option<String>, requester: &str) {
    let person = match requester.split_once('@') {
        _ if requester == base.author_email => format!("{} <{requester}>", base.author_name),
        Some((user, _)) if !requester.contains(|c: char| c.is_whitespace() || "<>".contains(c)) => {
            // A no-reply address has the account's number before the login.
            let after_number = user.split_once(['+', '-']).filter(|(number, _)| number.parse::<u64>().is_ok());
            format!("{} <{requester}>", after_number.map_or(user, |(_, login)| login))
        }
        _ => String::new(),
    };
    base.author_name = name.unwrap_or(base.author_name.clone());
    base.author_email = email.unwrap_or(base.author_email.clone());
    base.co_author = if requester == base.author_email { String::new() } else { person };
}

/// Returns `None` if commits are not signed.
pub(super) async fn signer(
    origin: &Origin,
    base: &Base,
    config: &Config,
    connections: Option<&Connections>,
) -> Result<Option<CommitSigner>> {
    let Some(variable) = &config.git.signing_key_env else { return origin.signer(None).await };
    let (name, email) = own_name(config, connections).await?;
    let owner = (name.unwrap_or(base.author_name.clone()), email.unwrap_or(base.author_email.clone()));
    origin.signer(Some((&secret(&variable.0, "git")?, owner))).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_person_who_is_not_the_author_is_credited() {
        let credited = |bot: Option<&str>, requester: &str| {
            let mut base = Base { author_name: "Ann".into(), author_email: "ann@x".into(), ..Base::default() };
            credit(&mut base, bot.map(Into::into), bot.map(|bot| format!("{bot}@x")), requester);
            format!("{} <{}>; {}", base.author_name, base.author_email, base.co_author)
        };
        assert_eq!(credited(None, "ann@x"), "Ann <ann@x>; ");
        assert_eq!(credited(Some("bot"), "ann@x"), "bot <bot@x>; Ann <ann@x>");
        assert_eq!(credited(Some("bot"), "bob@x"), "bot <bot@x>; bob <bob@x>");
        assert_eq!(credited(Some("bot"), "7+bob@x"), "bot <bot@x>; bob <7+bob@x>");
        assert_eq!([credited(Some("bot"), "loop"), credited(Some("bot"), "a@x>\nB: c")], ["bot <bot@x>; "; 2]);
    }
}
