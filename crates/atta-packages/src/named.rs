//! Finds the registries that the settings name, and the login for each.

use atta_text::is_one_of;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::copies::is_bundler_login;
use crate::formats::{Setting, key_of};
use crate::managers::{DEFAULTS, DefaultRegistry, Manager};
use crate::secrets::{ADDRESS, password_of};
use crate::sources::Source;

/// A header that logs in to a registry.
#[derive(Clone, PartialEq)]
pub(crate) struct Login {
    pub header: String,
    pub value: String,
}

#[derive(Clone)]
pub(crate) struct Registry {
    pub manager: Manager,
    /// This has no user or password, but its path may have a token.
    pub url: Url,
    pub login: Option<Login>,
}

impl Login {
    fn new(value: String) -> Self {
        Self { header: "authorization".to_owned(), value }
    }

    fn basic(pair: &str) -> Self {
        Self::new(format!(
            "Basic {}",
            STANDARD.encode(if pair.contains(':') { pair.into() } else { format!("{pair}:") })
        ))
    }

    /// Returns the password or the token.
    pub fn secret(&self) -> String {
        let last = self.value.rsplit(' ').next().unwrap_or_default();
        let pair = STANDARD.decode(last).ok().filter(|_| self.value.starts_with("Basic "));
        pair.map_or_else(|| last.to_owned(), |pair| password_of(&String::from_utf8_lossy(&pair)).to_owned())
    }

    fn bearer(token: &str) -> Self {
        Self::new(format!("Bearer {token}"))
    }
}

/// All settings of one package manager.
#[derive(Clone, Copy)]
pub(crate) struct Settings<'a> {
    pub manager: Manager,
    pub sources: &'a [Source],
}

impl<'a> Settings<'a> {
    pub fn all(self) -> impl DoubleEndedIterator<Item = &'a Setting> {
        self.sources.iter().filter(move |source| source.manager == self.manager).flat_map(|source| &source.settings)
    }

    /// Returns the value of the first of these keys that is set. A value that refers to a missing variable is not.
    pub fn get(self, stem: &str, keys: &str) -> Option<&'a str> {
        keys.split(' ').map(|key| key_of(&format!("{stem}_{key}"))).find_map(|key| {
            let is_set = |value: &str| !value.is_empty() && !value.contains("${");
            self.all().rfind(|own| own.key == key && is_set(&own.value)).map(|own| own.value.as_str())
        })
    }

    /// Returns the login whose keys start with `stem`.
    fn login_at(self, stem: &str) -> Option<Login> {
        if let Some(token) = self.get(stem, "AUTHTOKEN NPMAUTHTOKEN NPM_AUTH_TOKEN TOKEN") {
            return Some(if self.manager == Manager::Cargo { Login::new(token.into()) } else { Login::bearer(token) });
        } else if let Some(pair) = self.get(stem, "AUTH NPMAUTHIDENT NPM_AUTH_IDENT") {
            return Some(if pair.contains(':') { Login::basic(pair) } else { Login::new(format!("Basic {pair}")) });
        } else if let Some(header) = self.get(stem, "CONFIGURATION_HTTPHEADERS_PROPERTY_NAME") {
            let value = self.get(stem, "CONFIGURATION_HTTPHEADERS_PROPERTY_VALUE")?.to_owned();
            return Some(Login { header: header.to_ascii_lowercase(), value });
        }
        let user = self.get(stem, "USERNAME USERNAME_VALUE").unwrap_or_default();
        let password = self.get(stem, "PASSWORD CLEARTEXTPASSWORD_VALUE")?;
        let decoded = STANDARD.decode(password).ok().filter(|_| self.manager == Manager::Npm);
        Some(Login::basic(&format!(
            "{user}:{}",
            String::from_utf8_lossy(decoded.as_deref().unwrap_or(password.as_bytes()))
        )))
    }

    /// Returns the login that is set beside a registry's address, or under the registry's name.
    fn login_beside(self, setting: &Setting) -> Option<Login> {
        let ends = ["NPMREGISTRYSERVER", "NPM_REGISTRY_SERVER", "REGISTRY", "INDEX", "URL", "VALUE"];
        let stem =
            ends.iter().find_map(|end| setting.key.strip_suffix(end)).filter(|own| !own.ends_with(char::is_alphabetic));
        let name = setting.path.iter().rev().nth(1).map_or("", String::as_str);
        let elsewhere = match self.manager {
            Manager::Poetry => Some(format!("HTTP_BASIC_{name}")),
            Manager::Maven => Some(format!("SERVERS_{name}")),
            Manager::NuGet => Some(format!("PACKAGESOURCECREDENTIALS_{name}")),
            // A variable gives an index its name as `name=address`.
            Manager::Uv => setting.value.split_once('=').map(|(name, _)| format!("INDEX_{name}")),
            Manager::Yarn => Some(String::new()),
            Manager::Npm | Manager::Bun | Manager::Corepack | Manager::Pip | Manager::Cargo => None,
            Manager::Go | Manager::Gradle | Manager::Bundler | Manager::Composer | Manager::Conda => None,
        };
        stem.into_iter().chain(elsewhere.as_deref()).find_map(|stem| self.login_at(stem))
    }

    /// Returns the login that is set for a whole host.
    fn login_for_host(self, host: &str, netrc: &str) -> Option<Login> {
        if self.manager == Manager::Bundler {
            let own = self.all().rfind(|own| own.key == key_of(host) && is_bundler_login(&own.path[0], &own.value));
            own.map(|own| Login::basic(&percent_decode_str(&own.value).decode_utf8_lossy()))
        } else if self.manager == Manager::Composer {
            self.get("BEARER", host).map(Login::bearer).or_else(|| self.login_at(&format!("HTTP_BASIC_{host}")))
        } else {
            netrc_login(netrc, host).filter(|_| self.manager.is_for_python() || self.manager == Manager::Go)
        }
    }

    /// Maven's own settings block plain HTTP with a mirror that has a made-up address.
    fn is_blocked(self, setting: &Setting) -> bool {
        let stem = setting.key.strip_suffix("_URL").filter(|_| self.manager == Manager::Maven);
        stem.is_some_and(|stem| self.get(stem, "BLOCKED") == Some("true"))
    }

    /// Returns the addresses that a setting names for downloads.
    fn addresses(self, setting: &Setting) -> Vec<String> {
        let (key, value) = (setting.key.as_str(), setting.value.as_str());
        if self.manager == Manager::Go && is_one_of(key, "GOPROXY GOPRIVATE GONOPROXY GOSUMDB") {
            // Go needs no scheme. A module pattern names a host, and may have a `*`.
            let items = value.split([',', '|', ' ']).filter(|item| !item.starts_with("file:"));
            let starts =
                items.filter_map(|item| if item.contains("://") { Some(item) } else { item.split(['*', '+']).next() });
            let hosts = starts.filter(|item| item.contains([':', '.']) && !item.ends_with('.'));
            return hosts
                .map(|item| if item.contains("://") { item.into() } else { format!("https://{item}") })
                .collect();
        }
        let is_for_downloads =
            !is_proxy(key) && !["PUBLISH", "INIT_", "PROPERTIES_"].iter().any(|own| key.contains(own));
        let found = (is_for_downloads && value.contains("://")).then(|| ADDRESS.find_iter(value));
        found.into_iter().flatten().map(|address| address.as_str().to_owned()).collect()
    }

    /// Returns the registries that only the key of a login names, as `//host/path/:_authToken` does.
    fn named_by_logins(self, named: &[Registry]) -> Vec<Registry> {
        let registry = |setting: &Setting| {
            let [stem @ .., _] = &setting.path[..] else { return None };
            let place = stem.last()?.split_once("//")?.1;
            let plain = Url::parse(&format!("http://{place}")).ok();
            // A login goes out without TLS only where the user's own tools send it so.
            let plain = plain.filter(|url| named.iter().any(|other| other.url.origin() == url.origin()));
            let url = plain.or_else(|| Url::parse(&format!("https://{place}")).ok())?;
            Some(Registry {
                manager: self.manager,
                url,
                login: Some(self.login_at(setting.key.strip_suffix(&key_of(setting.path.last()?))?)?),
            })
        };
        self.all().filter(|_| self.manager.is_for_node()).filter_map(registry).collect()
    }

    /// Returns true if the settings put something in the place of a default registry.
    pub fn replace(self, row: &DefaultRegistry) -> bool {
        let general = self.sources.iter().filter(|source| source.manager == self.manager && source.speaks_for_all());
        general.flat_map(|source| &source.settings).any(|Setting { key, value, .. }| {
            let is_default = match self.manager {
                Manager::Uv => key.starts_with("INDEX") && key.ends_with("DEFAULT") && value == "true",
                Manager::Poetry => key.ends_with("_PRIORITY") && is_one_of(value, "primary default"),
                Manager::Maven => {
                    key.ends_with("MIRROROF")
                        && value.split(',').any(|own| is_one_of(own.trim(), "* central external:*"))
                }
                Manager::Npm | Manager::Yarn | Manager::Bun | Manager::Corepack | Manager::Pip | Manager::Cargo => {
                    false
                }
                Manager::Go
                | Manager::Gradle
                | Manager::Bundler
                | Manager::Composer
                | Manager::NuGet
                | Manager::Conda => false,
            };
            let names_it = row.addresses.split([' ', '/']).next().is_some_and(|host| value.contains(host));
            let is_off = key == "NO_INDEX" && is_one_of(&value.to_lowercase(), "false no off 0");
            is_default || (!key.is_empty() && is_one_of(key, row.replaced_by) && !names_it && !is_off)
        })
    }
}

pub(crate) fn is_proxy(key: &str) -> bool {
    (key.ends_with("PROXY") && !key.starts_with("GO")) || key.starts_with("PROXY_SERVERS")
}

fn netrc_login(netrc: &str, host: &str) -> Option<Login> {
    let words: Vec<&str> = netrc.split_whitespace().collect();
    let start = words.windows(2).position(|pair| pair[0] == "machine" && pair[1].eq_ignore_ascii_case(host))?;
    let entry = words[start + 2..].chunks_exact(2).take_while(|pair| !is_one_of(pair[0], "machine default"));
    let field = |name| entry.clone().find(|pair| pair[0] == name).map(|pair| pair[1].trim_matches('"'));
    Some(Login::basic(&format!("{}:{}", field("login").unwrap_or_default(), field("password")?)))
}

/// Separates an address from the login in it. A login that refers to a missing variable is none.
fn parse(address: &str) -> Option<(Url, Option<Login>)> {
    let is_known = |text: &str| !text.contains("${");
    let (start, place) = address.rsplit_once('@').filter(|(start, _)| !is_known(start)).unwrap_or(("", address));
    let mut url = Url::parse(address).ok().filter(|url| url.scheme().starts_with("http") && is_known(place))?;
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let login = (pair != ":" && is_known(start)).then(|| Login::basic(&percent_decode_str(&pair).decode_utf8_lossy()));
    url.set_username("").and(url.set_password(None)).ok()?;
    Some((url, login))
}

pub(crate) fn registries(sources: &[Source], netrc: &str) -> Vec<Registry> {
    let managers = std::collections::BTreeSet::from_iter(sources.iter().map(|source| source.manager));
    let mut named = Vec::new();
    for source in sources {
        let (manager, all) = (source.manager, Settings { manager: source.manager, sources });
        // A script numbers its repositories, so the same key means another one in the next script.
        let own = Settings { manager, sources: std::slice::from_ref(source) };
        for setting in source.settings.iter().filter(|setting| !own.is_blocked(setting)) {
            for (url, login) in all.addresses(setting).iter().filter_map(|address| parse(address)) {
                let login = login
                    .or_else(|| if manager == Manager::Gradle { own } else { all }.login_beside(setting))
                    .or_else(|| all.login_for_host(url.host_str()?, netrc));
                named.push(Registry { manager, url, login });
            }
        }
    }
    for settings in managers.into_iter().map(|manager| Settings { manager, sources }) {
        named.extend(settings.named_by_logins(&named));
        // Yarn's token is for its default registry, unless the settings name another.
        for row in DEFAULTS.iter().filter(|row| row.manager == Manager::Yarn && settings.manager == Manager::Yarn) {
            let login = settings.login_at("").filter(|_| !settings.replace(row));
            let url = Url::parse(&format!("https://{}", row.addresses)).ok().filter(|_| login.is_some());
            named.extend(url.map(|url| Registry { manager: row.manager, url, login }));
        }
    }
    named
}
