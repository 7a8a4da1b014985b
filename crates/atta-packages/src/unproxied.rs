//! Finds the private registries whose login a command lacks, because it reaches them without the proxy.

use atta_net::Endpoint;
use percent_encoding::percent_decode_str;

use crate::managers::Manager;
use crate::named::Registry;
use crate::packages::Packages;
use crate::sources::Place;

/// What a command has besides the copies of the settings.
#[derive(Clone, Copy)]
pub struct Reach<'a> {
    /// Returns true if the proxy sees the command's requests to this host.
    pub is_proxied: &'a dyn Fn(&Endpoint) -> bool,
    /// The command is a set-up that gets its secrets.
    pub has_setup_secrets: bool,
    /// The sandbox is off, so the command reads the user's own files.
    pub has_users_files: bool,
}

/// The private registries that a command cannot log in to.
#[derive(Default)]
pub struct MissingLogins {
    pub hosts: Vec<Endpoint>,
    /// pip skips an index that turns it away, and would take a public package with the private one's name.
    pub concern_pip: bool,
}

impl Packages {
    pub fn missing_logins(&self, reach: Reach) -> MissingLogins {
        let mut missing = MissingLogins::default();
        for registry in &self.named {
            let Some(host) = Endpoint::of(&registry.url).filter(|host| !(reach.is_proxied)(host)) else { continue };
            if self.secrets_of(registry).iter().any(|secret| !self.is_at_hand(secret, reach)) {
                missing.concern_pip |= registry.manager == Manager::Pip;
                missing.hosts.extend(Some(host).filter(|host| !missing.hosts.contains(host)));
            }
        }
        missing
    }

    fn secrets_of(&self, registry: &Registry) -> Vec<String> {
        let tokens = self.placeholders.searchable(true).filter(|own| registry.url.as_str().contains(&own.value));
        tokens.map(|own| own.value.clone()).chain(registry.login.iter().map(|login| login.secret())).collect()
    }

    fn is_at_hand(&self, secret: &str, reach: Reach) -> bool {
        let has_it =
            |text: &String| text.contains(secret) || percent_decode_str(text).decode_utf8_lossy().contains(secret);
        let is_withheld = || {
            let names = self.sources.iter().flat_map(|source| {
                let own = if let Place::Variable(name) = &source.place { Some(name) } else { None };
                source.references.iter().map(|(_, name)| name).chain(own)
            });
            names.filter_map(|name| self.machine.env.get(name)).any(has_it)
        };
        self.shared_texts.iter().any(has_it)
            || (reach.has_setup_secrets && self.setup_texts.iter().any(has_it))
            || (reach.has_users_files && !is_withheld())
    }
}
