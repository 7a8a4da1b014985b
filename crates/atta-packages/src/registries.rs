//! Tells a step's proxy which registries its commands may download from, and adds the user's logins.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use atta_net::{Body, Endpoint, Registries, Upstream};
use atta_text::host::is_loopback;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode, header};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use tokio::sync::OnceCell;
use url::{Position, Url};

use crate::file_hosts::{self, Files};
use crate::managers::Manager;
use crate::masking::mask;
use crate::named::{Login, Registry};
use crate::packages::Packages;
use crate::secrets::PLACEHOLDER;

const PAGE_TIMEOUT: Duration = Duration::from_secs(30);
const LOCAL_TIMEOUT: Duration = Duration::from_secs(2);
const MOST_PAGES: usize = 4096;
const MOST_REDIRECTS: usize = 5;
/// npm answers this with a short form of a package's page, and Python's indexes with HTML.
const ACCEPT: &str = "application/vnd.npm.install-v1+json, text/html;q=0.9, */*;q=0.1";
/// These end the address of an index whose files are beside it.
const INDEX_ENDINGS: [&str; 4] = ["/simple", "/+simple", "/v3/index.json", "/index.json"];

pub struct StepRegistries {
    packages: Arc<Packages>,
    defaults: OnceLock<Vec<Registry>>,
    pages: Mutex<HashMap<Url, Arc<OnceCell<Arc<Files>>>>>,
    /// The other hosts at which a registry has said that its files are.
    file_hosts: Mutex<HashMap<Endpoint, Manager>>,
    /// Those of them that a registry on loopback names on loopback.
    local_file_hosts: Vec<Endpoint>,
    keeps_own_logins: AtomicBool,
    /// The hosts that have asked for a login, each with whether atta had added one.
    denials: Mutex<BTreeSet<(String, bool)>>,
    /// The indexes whose last answer to pip was a demand for a login.
    closed_indexes: Mutex<BTreeSet<Url>>,
}

fn is_at(registry: &Registry, target: &Endpoint) -> bool {
    Endpoint::of(&registry.url).is_some_and(|own| own.is_same(target))
}

/// A server may decode the path before it resolves `..`, and would then leave the registry.
fn may_climb(url: &Url) -> bool {
    let once = percent_decode_str(url.path()).decode_utf8_lossy();
    let path = percent_decode_str(&once).decode_utf8_lossy();
    path.contains("/..") || path.contains('\\')
}

fn shares_origin(registry: &Registry, url: &Url) -> bool {
    registry.url.scheme() == url.scheme() && Endpoint::of(url).is_some_and(|target| is_at(registry, &target))
}

/// Returns the length of the registry's path, if the address is below it.
fn covers(registry: &Registry, url: &Url) -> Option<usize> {
    let own = registry.url.path().trim_end_matches('/');
    let own = INDEX_ENDINGS.iter().find_map(|ending| own.strip_suffix(ending)).unwrap_or(own);
    let rest = url.path().strip_prefix(own).filter(|_| shares_origin(registry, url))?;
    (rest.is_empty() || rest.starts_with('/')).then_some(own.len())
}

fn add(login: &Login, headers: &mut HeaderMap) {
    if let (Ok(name), Ok(mut value)) = (HeaderName::try_from(&login.header), HeaderValue::try_from(&login.value)) {
        value.set_sensitive(true);
        headers.remove(header::AUTHORIZATION);
        headers.insert(name, value);
    }
}

fn is_real(login: &HeaderValue) -> bool {
    let text = login.to_str().unwrap_or_default();
    let decoded = text.rsplit(' ').next().and_then(|last| STANDARD.decode(last).ok()).unwrap_or_default();
    !text.contains(PLACEHOLDER) && !String::from_utf8_lossy(&decoded).contains(PLACEHOLDER)
}

impl StepRegistries {
    pub async fn new(packages: Arc<Packages>) -> Self {
        let (defaults, pages, file_hosts, local_file_hosts, keeps_own_logins, denials, closed_indexes) =
            Default::default();
        let mut own =
            Self { packages, defaults, pages, file_hosts, local_file_hosts, keeps_own_logins, denials, closed_indexes };
        // Cargo reaches loopback without the proxy, so such a host must be known before the command starts.
        let (packages, is_local) = (own.packages.clone(), |target: &Endpoint| is_loopback(&target.host));
        for registry in packages.named.iter().filter(|registry| registry.manager == Manager::Cargo) {
            if Endpoint::of(&registry.url).is_some_and(|target| is_local(&target))
                && let Ok(Some(files)) = tokio::time::timeout(LOCAL_TIMEOUT, own.files(registry, &registry.url)).await
            {
                own.local_file_hosts.extend(files.addresses.iter().filter_map(Endpoint::of).filter(is_local));
            }
        }
        own
    }

    /// While a set-up has real secrets, it may have a newer login than the user's settings.
    pub fn keep_own_logins(&self, keeps: bool) {
        self.keeps_own_logins.store(keeps, Ordering::Relaxed);
    }

    /// Returns the hosts that have answered 401 or 403 since the last call, each with whether atta had a login for it.
    pub fn take_denials(&self) -> BTreeSet<(String, bool)> {
        std::mem::take(&mut self.denials.lock())
    }

    /// Returns the host of an index that has turned pip away since the last call. pip then goes on with the others.
    pub fn take_skipped_index(&self) -> Option<Endpoint> {
        std::mem::take(&mut *self.closed_indexes.lock()).first().and_then(Endpoint::of)
    }

    /// Some public indexes answer 403 for a package that they lack, so only 401 counts.
    fn follow_indexes(&self, asked: &Url, status: StatusCode) {
        let is_asked = |own: &&Registry| own.manager == Manager::Pip && covers(own, asked).is_some();
        for index in self.packages.named.iter().filter(is_asked) {
            let mut closed = self.closed_indexes.lock();
            match status {
                StatusCode::UNAUTHORIZED => closed.insert(index.url.clone()),
                _ => closed.remove(&index.url),
            };
        }
    }

    fn at(&self, target: &Endpoint) -> Option<&Registry> {
        let defaults = || self.defaults.get_or_init(|| self.packages.defaults());
        let is_it = |registry: &&Registry| is_at(registry, target);
        self.packages.named.iter().rfind(is_it).or_else(|| defaults().iter().find(is_it))
    }

    /// Puts a token back into an address, but only at the place where a registry's own address has it.
    fn reveal(&self, url: &Url) -> Option<Url> {
        let (known, asked) = (&self.packages.placeholders, &url[Position::BeforePath..]);
        let own = self.packages.named.iter().filter(|own| asked.contains(PLACEHOLDER) && shares_origin(own, url));
        own.map(|registry| &registry.url).find_map(|real| {
            let mut revealed = url.clone();
            let ends = known.searchable(true).filter_map(|own| Some(real.path().rfind(&own.value)? + own.value.len()));
            if let Some(start) = ends.max().map(|end| &real.path()[..end]) {
                let rest =
                    url.path().strip_prefix(&known.hide(start)).filter(|own| own.is_empty() || own.starts_with('/'))?;
                revealed.set_path(&format!("{start}{rest}"));
            }
            if let Some(query) =
                real.query().filter(|query| url.query().is_some_and(|own| own.starts_with(&known.hide(query))))
            {
                revealed.set_query(url.query().map(|own| own.replacen(&known.hide(query), query, 1)).as_deref());
            }
            (revealed != *url).then_some(revealed)
        })
    }

    fn login_below(&self, url: &Url) -> Option<&Login> {
        let logins = self.packages.named.iter().filter_map(|own| Some((covers(own, url)?, own.login.as_ref()?)));
        logins.max_by_key(|(length, _)| *length).map(|(_, login)| login)
    }

    /// A login goes to the addresses below its registry, and to the files that the registry names on the same host.
    /// The rest of the host may be a forge's API, which the same token opens.
    async fn login_for(&self, url: &Url) -> Option<&Login> {
        if may_climb(url) {
            return None;
        } else if let Some(login) = self.login_below(url) {
            return Some(login);
        }
        for registry in &self.packages.named {
            let is_near = shares_origin(registry, url);
            if let Some(login) = self.login_below(&registry.url).filter(|_| is_near || self.is_file_host(registry, url))
                && self.files(registry, url).await.is_some_and(|own| own.contain(url) && (is_near || own.need_login))
            {
                return Some(login);
            }
        }
        None
    }

    fn is_file_host(&self, registry: &Registry, url: &Url) -> bool {
        registry.manager == Manager::Cargo && Endpoint::of(url).is_some_and(|target| self.at(&target).is_none())
    }

    /// Asks the registry for the page that would name `file`. A step asks for each page once.
    async fn files(&self, registry: &Registry, file: &Url) -> Option<Arc<Files>> {
        let page = file_hosts::page_for(registry, file)?;
        let cell = {
            let mut pages = self.pages.lock();
            if pages.len() >= MOST_PAGES {
                pages.clear();
            }
            pages.entry(page.clone()).or_default().clone()
        };
        cell.get_or_try_init(async || self.fetch(registry.manager, page).await.ok_or(())).await.ok().cloned()
    }

    /// Returns `None` after an error that may pass.
    async fn fetch(&self, manager: Manager, mut page: Url) -> Option<Arc<Files>> {
        for _ in 0..=MOST_REDIRECTS {
            let (target, mut headers) = (Endpoint::of(&page)?, HeaderMap::new());
            self.login_below(&page).into_iter().for_each(|login| add(login, &mut headers));
            let upstream = Upstream::by(self.packages.way(manager, &target));
            let client = match self.at(&target) {
                Some(_) => upstream.client().ok()?,
                None => upstream.remote_client(page.scheme(), &target).await.ok()?,
            };
            let request = client.get(page.clone()).headers(headers).header(header::ACCEPT, ACCEPT);
            let answer =
                request.timeout(PAGE_TIMEOUT).send().await.ok().filter(|own| !own.status().is_server_error())?;
            match answer.headers().get(header::LOCATION).filter(|_| answer.status().is_redirection()) {
                Some(location) => page = page.join(location.to_str().ok()?).ok()?,
                None if !answer.status().is_success() => break,
                None => return Some(file_hosts::read(manager, &page, &answer.text().await.ok()?).into()),
            }
        }
        Some(Arc::default())
    }

    /// Returns true if a download from this address may carry one of the user's secrets.
    fn has_secret_for(&self, url: &Url) -> bool {
        let is_near = |own: &&Registry| shares_origin(own, url);
        url.as_str().contains(PLACEHOLDER) || self.packages.named.iter().filter(is_near).any(|own| own.login.is_some())
    }
}

#[async_trait::async_trait]
impl Registries for StepRegistries {
    fn allows(&self, target: &Endpoint) -> bool {
        self.at(target).is_some() || self.local_file_hosts.iter().any(|own| own.is_same(target))
    }

    fn on_loopback(&self) -> Vec<Endpoint> {
        let named = self.packages.named.iter().filter_map(|registry| Endpoint::of(&registry.url));
        let mut local: Vec<Endpoint> = Vec::new();
        for target in named.chain(self.local_file_hosts.clone()).filter(|target| is_loopback(&target.host)) {
            if !local.iter().any(|known| known.is_same(&target)) {
                local.push(target);
            }
        }
        local
    }

    fn may_name_files(&self) -> bool {
        let is_other = |own: &&Registry| !crate::managers::is_default_host(own.url.host_str().unwrap_or_default());
        self.packages.named.iter().filter(is_other).any(file_hosts::has_pages)
    }

    async fn names(&self, url: &Url) -> bool {
        let Some(target) = Endpoint::of(url) else { return false };
        for registry in &self.packages.named {
            if self.files(registry, url).await.is_some_and(|files| files.contain(url)) {
                self.file_hosts.lock().insert(target, registry.manager);
                return true;
            }
        }
        false
    }

    fn upstream(&self, target: &Endpoint) -> Option<Arc<Upstream>> {
        let named = self.packages.named.iter().rev().filter(|registry| is_at(registry, target));
        let managers = named.chain(self.at(target)).map(|registry| registry.manager);
        let file_host = self.file_hosts.lock().get(target).copied();
        let mut ways = managers.chain(file_host).map(|manager| self.packages.way(manager, target));
        ways.find(|way| *way != Default::default()).map(Upstream::by)
    }

    async fn prepare(&self, url: &mut Url, headers: &mut HeaderMap) {
        if self.has_secret_for(url) {
            // The answer is searched for secrets, and atta can unpack only gzip.
            let takes_gzip = headers
                .get(header::ACCEPT_ENCODING)
                .is_some_and(|own| own.as_bytes().windows(4).any(|word| word == b"gzip"));
            headers.insert(
                header::ACCEPT_ENCODING,
                HeaderValue::from_static(if takes_gzip { "gzip" } else { "identity" }),
            );
        }
        if let Some(revealed) = self.reveal(url).filter(|url| !may_climb(url)) {
            *url = revealed;
        }
        let has_own =
            self.keeps_own_logins.load(Ordering::Relaxed) && headers.get(header::AUTHORIZATION).is_some_and(is_real);
        if !has_own && let Some(login) = self.login_for(url).await {
            add(login, headers);
        }
    }

    async fn answer(&self, asked: &Url, response: Response<Body>) -> Response<Body> {
        let has_secret = self.has_secret_for(asked);
        self.follow_indexes(asked, response.status());
        if [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&response.status()) {
            self.denials.lock().extend(Endpoint::of(asked).map(|target| (target.to_string(), has_secret)));
        }
        if has_secret { mask(asked.path(), response, &self.packages.placeholders) } else { response }
    }
}
