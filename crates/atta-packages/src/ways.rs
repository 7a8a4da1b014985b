//! Reads how a package manager would reach its registry: through which proxy, and with which certificates.

use atta_net::{Endpoint, Way};
use atta_text::is_one_of;

use crate::managers::Manager;
use crate::packages::Packages;

const CERTIFICATE_KEYS: &str =
    "CAFILE CERT HTTP_CAINFO HTTPSCAFILEPATH HTTPS_CA_FILE_PATH CAFILEPATH INSTALL_CAFILE SSL_CA_CERT SSL_VERIFY";
pub(crate) const PROXY_KEYS: &str = "HTTPS_PROXY HTTPSPROXY PROXY HTTP_PROXY HTTPPROXY PROXY_SERVERS_HTTPS";

impl Packages {
    pub(crate) fn way(&self, manager: Manager, target: &Endpoint) -> Way {
        let settings = self.settings(manager);
        let is_off = |value: &str| is_one_of(&value.to_lowercase(), "false no off 0");
        let file = settings.get("", CERTIFICATE_KEYS).filter(|value| value.contains('/'));
        let lists =
            settings.all().filter(|own| own.key.ends_with("TRUSTED_HOST") || own.key.ends_with("INSECURE_HOST"));
        let names = [target.host.to_string(), target.to_string()];
        let is_trusted = lists
            .flat_map(|own| own.value.split_whitespace())
            .any(|host| names.iter().any(|name| host.rsplit("://").next() == Some(name)));
        let checks = settings.get("", "STRICT_SSL ENABLESTRICTSSL ENABLE_STRICT_SSL SSL_VERIFY");
        let proxy = settings.get("", PROXY_KEYS).filter(|value| !is_off(value) && *value != "null");
        let own = proxy.map(|proxy| (proxy.to_owned(), settings.get("", "NOPROXY").unwrap_or_default().to_owned()));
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
