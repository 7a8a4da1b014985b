//! Reads how a package manager would reach its registry: through which proxy, and with which certificates.

use atta_net::{Endpoint, Way};
use atta_text::is_one_of;

use crate::managers::{Manager, is_default_host};
use crate::named::Settings;
use crate::packages::Packages;
use crate::sources::Source;

const CERTIFICATE_KEYS: &str =
    "CAFILE CERT HTTP_CAINFO HTTPSCAFILEPATH HTTPS_CA_FILE_PATH CAFILEPATH INSTALL_CAFILE SSL_CA_CERT SSL_VERIFY";
pub(crate) const PROXY_KEYS: &str = "HTTPS_PROXY HTTPSPROXY PROXY HTTP_PROXY HTTPPROXY PROXY_SERVERS_HTTPS";

impl Packages {
    pub(crate) fn way(&self, manager: Manager, target: &Endpoint) -> Way {
        let (settings, host) = (self.settings(manager), target.host.to_string());
        // A file in a sub-folder may be a test's fixture, so it counts only for a registry that nothing else names.
        let names_it = |source: &Source| source.settings.iter().any(|own| own.value.contains(&host));
        let is_general = is_default_host(&host) || self.sources.iter().any(|own| own.speaks_for_all() && names_it(own));
        let counted = self.sources.iter().filter(|own| own.speaks_for_all() || (!is_general && names_it(own)));
        let get = |keys: &str| {
            let in_source = |key, source| Settings { manager, sources: std::slice::from_ref(source) }.get("", key);
            keys.split(' ').find_map(|key| counted.clone().rev().find_map(|source| in_source(key, source)))
        };
        let is_off = |value: &str| is_one_of(&value.to_lowercase(), "false no off 0");
        let file = get(CERTIFICATE_KEYS).filter(|value| value.contains('/'));
        let lists =
            settings.all().filter(|own| own.key.ends_with("TRUSTED_HOST") || own.key.ends_with("INSECURE_HOST"));
        let names = [host.clone(), target.to_string()];
        let is_trusted = lists
            .flat_map(|own| own.value.split_whitespace())
            .any(|host| names.iter().any(|name| host.rsplit("://").next() == Some(name)));
        let checks = get("STRICT_SSL ENABLESTRICTSSL ENABLE_STRICT_SSL SSL_VERIFY");
        let proxy = get(PROXY_KEYS).filter(|value| !is_off(value) && *value != "null");
        let own = proxy.map(|proxy| (proxy.to_owned(), get("NOPROXY").unwrap_or_default().to_owned()));
        Way {
            certificate_files: Vec::from_iter(file.map(|file| self.machine.expand(file))),
            proxy: own.or_else(|| self.maven_proxy().filter(|_| manager == Manager::Maven)),
            skips_verification: is_trusted || checks.is_some_and(is_off),
        }
    }

    /// Returns the address of the first active proxy, and the hosts that it is not for.
    fn maven_proxy(&self) -> Option<(String, String)> {
        let settings = self.settings(Manager::Maven);
        let stems = settings.all().filter_map(|own| own.key.strip_suffix("_HOST"));
        let stem =
            stems.filter(|own| own.starts_with("PROXIES")).find(|own| settings.get(own, "ACTIVE") != Some("false"))?;
        let get = |key| settings.get(stem, key);
        let mut url = url::Url::parse(&format!("http://{}:{}", get("HOST")?, get("PORT").unwrap_or("8080"))).ok()?;
        url.set_username(get("USERNAME").unwrap_or_default()).and(url.set_password(get("PASSWORD"))).ok()?;
        Some((url.into(), get("NONPROXYHOSTS").unwrap_or_default().replace('|', ",")))
    }
}
