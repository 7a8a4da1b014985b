//! Who makes a request, and in which repositories they may read and act.

use std::collections::BTreeSet;

use atta_config::Oidc;
use atta_connectors::oidc::Identity;
use atta_wire::{SignIn, Via};

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Repos {
    All,
    Only(BTreeSet<String>),
}

impl Repos {
    const NONE: Self = Self::Only(BTreeSet::new());

    pub fn has(&self, repo: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(repos) => repos.contains(repo),
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Person {
    pub name: String,
    pub via: Via,
    pub reads: Repos,
    pub acts_in: Repos,
    /// Is true if they may act in the request's repository. Before that is known, any repository counts.
    pub operates: bool,
    /// A person whom a proxy has signed in has none.
    pub token: Option<SignIn>,
}

impl Person {
    pub fn by_proxy(name: String, operates: bool) -> Self {
        let acts_in = if operates { Repos::All } else { Repos::NONE };
        Self { name, via: Via::Console, reads: Repos::All, acts_in, operates, token: None }
    }

    /// Returns `None` if the settings give the token's owner no access any more.
    pub fn of(token: SignIn, via: Via, oidc: Option<&Oidc>) -> Option<Self> {
        let (reads, acts_in) = if token.memberships.is_empty() {
            let reads =
                if token.repos.is_empty() { Repos::All } else { Repos::Only(token.repos.iter().cloned().collect()) };
            (reads.clone(), if token.operates { reads } else { Repos::NONE })
        } else {
            rights(oidc?, &token.memberships)
        };
        let (name, operates) = (token.name.clone(), acts_in != Repos::NONE);
        (reads != Repos::NONE).then_some(Self { name, via, reads, acts_in, operates, token: Some(token) })
    }
}

/// Returns the entries of the settings that name this person. A cookie could not hold all of their groups.
pub(crate) fn memberships(oidc: &Oidc, identity: &Identity) -> Vec<String> {
    let lists =
        oidc.repos.values().flat_map(|repo| [&repo.operators, &repo.readers]).chain([&oidc.operators, &oidc.readers]);
    let names_them = |entry: &&String| match entry.strip_prefix("user:") {
        Some(address) => identity.email.as_ref().is_some_and(|email| email.eq_ignore_ascii_case(address.trim())),
        None => *entry == "*" || identity.groups.contains(entry),
    };
    BTreeSet::from_iter(lists.flat_map(|list| &list.0).filter(names_them)).into_iter().cloned().collect()
}

/// Returns where they may read, and where they may act.
fn rights(oidc: &Oidc, memberships: &[String]) -> (Repos, Repos) {
    let granted = |to_readers: bool| {
        let is_in = |operators: &[String], readers: &[String]| {
            memberships.iter().any(|entry| operators.contains(entry) || (to_readers && readers.contains(entry)))
        };
        let own = oidc.repos.iter().filter(|(_, repo)| is_in(&repo.operators.0, &repo.readers.0));
        match is_in(&oidc.operators.0, &oidc.readers.0) {
            true => Repos::All,
            false => Repos::Only(own.map(|(name, _)| name.clone()).collect()),
        }
    };
    (granted(true), granted(false))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_and_verified_addresses_give_rights_by_repository() {
        let settings = "[console.oidc]\nissuer = 'https://i'\noperators = ['user:Lead@example.com']\nreaders = 'audit'\n\
                        repos.shop = { operators = ['shop'], readers = ['qa'] }";
        let oidc = atta_config::Config::from_text(settings).unwrap().console.oidc.unwrap();
        let shop = || Repos::Only(BTreeSet::from(["shop".to_owned()]));
        for (email, groups, expected) in [
            (Some("lead@example.com"), "", (Repos::All, Repos::All)),
            (None, "audit shop", (Repos::All, shop())),
            (None, "qa", (shop(), Repos::NONE)),
            (None, "user:Lead@example.com other", (Repos::NONE, Repos::NONE)),
        ] {
            let groups = groups.split(' ').map(str::to_owned).collect();
            let identity = Identity { id: String::new(), name: String::new(), email: email.map(str::to_owned), groups };
            assert_eq!(rights(&oidc, &memberships(&oidc, &identity)), expected, "{identity:?}");
        }
    }
}
