//! Decides in whose name a run's commits are made, and finds the key that signs them.

use anyhow::Result;
use atta_client::credentials::secret;
use atta_config::Config;
use atta_git::origin::{Origin, Signer};
use atta_wire::Base;

use super::connections::Connections;
use super::errors::unless_down;

/// `base` has the user's own git name when this is called. It stays if the forge is down.
pub(super) async fn assign(base: &mut Base, connections: &Connections, requester: &str) -> Result<()> {
    let git = &connections.config.git;
    let bot = match connections.forge() {
        Ok(forge) if git.name.is_none() || git.email.is_none() => {
            unless_down(forge.author().await.map_err(Into::into))?
        }
        _ => None,
    };
    let (name, email) = bot.filter(|(_, email)| !email.is_empty()).unzip();
    credit(base, git.name.clone().or(name), git.email.clone().or(email), requester);
    Ok(())
}

/// A person who starts a run is known by their git address. The loop and the console's users are known by a name.
fn credit(base: &mut Base, name: Option<String>, email: Option<String>, requester: &str) {
    let person = match requester.split_once('@') {
        _ if requester == base.author_email => format!("{} <{requester}>", base.author_name),
        Some((user, _)) if !requester.contains(|c: char| c.is_whitespace() || "<>".contains(c)) => {
            format!("{user} <{requester}>")
        }
        _ => String::new(),
    };
    base.author_name = name.unwrap_or(base.author_name.clone());
    base.author_email = email.unwrap_or(base.author_email.clone());
    base.co_author = if requester == base.author_email { String::new() } else { person };
}

/// Returns `None` if commits are not signed.
pub(super) async fn signer(origin: &Origin, base: &Base, config: &Config) -> Result<Option<Signer>> {
    let key = config.git.signing_key_env.as_ref().map(|name| secret(&name.0, "git")).transpose()?;
    origin.signer(key.as_deref(), base).await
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
        assert_eq!([credited(Some("bot"), "loop"), credited(Some("bot"), "a@x>\nB: c")], ["bot <bot@x>; "; 2]);
    }
}
