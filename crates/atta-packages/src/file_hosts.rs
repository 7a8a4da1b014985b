//! Finds where a registry keeps its files. That may be on another host, or outside the registry's own path.

use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use crate::managers::Manager;
use crate::named::Registry;

atta_text::patterns! {
    flags "i";
    LINK = r#"<a\s[^>]*?href\s*=\s*["']([^"']+)"#;
    /// The project's name in the name of a wheel or of a source archive.
    PYTHON_FILE = r"^(?:([^-]+)-.*\.whl|(.+)-\d[^-]*\.(?:tar\.gz|tar\.bz2|zip))(?:\.metadata)?$";
}

/// What a registry's page says about its files.
#[derive(Default)]
pub(crate) struct Files {
    /// The files are at these addresses, or below those that end in a slash.
    pub addresses: Vec<Url>,
    /// Cargo sends its token to the files' host too.
    pub need_login: bool,
}

pub(crate) fn has_pages(registry: &Registry) -> bool {
    registry.manager == Manager::Cargo || registry.manager.is_for_node() || registry.manager.is_for_python()
}

/// Returns the page of the registry that would name this file.
pub(crate) fn page_for(registry: &Registry, file: &Url) -> Option<Url> {
    let path = percent_decode_str(file.path()).decode_utf8_lossy();
    let name = if registry.manager == Manager::Cargo {
        "config.json".to_owned()
    } else if registry.manager.is_for_python() {
        let found = PYTHON_FILE.captures(path.rsplit('/').next()?)?;
        let name = found.get(1).or(found.get(2))?.as_str();
        crate::formats::key_of(name).to_lowercase().replace('_', "-") + "/"
    } else if registry.manager.is_for_node() && path.ends_with(".tgz") {
        let mut parts = path.rsplit_once("/-/")?.0.rsplit('/');
        let name = parts.next()?;
        parts.next().filter(|scope| scope.starts_with('@')).map_or(name.into(), |scope| format!("{scope}%2f{name}"))
    } else {
        return None;
    };
    let is_plain = name.bytes().all(|c| c.is_ascii_alphanumeric() || b"@%/._~-".contains(&c)) && !name.starts_with('.');
    let mut page = registry.url.clone();
    page.set_path(&format!("{}/{name}", registry.url.path().trim_end_matches('/')));
    (is_plain && name.len() < 256).then_some(page)
}

/// Reads only the fields that the registry itself fills in. A package's author chooses the others.
pub(crate) fn read(manager: Manager, page: &Url, text: &str) -> Files {
    let json: Value = serde_json::from_str(text).unwrap_or_default();
    let links: Vec<String> = if manager == Manager::Cargo {
        // Cargo fills in markers such as `{crate}`, or else adds the crate's path.
        let folder = |dl: &str| match dl.split_once('{') {
            Some((start, _)) => start[..start.rfind('/').map_or(0, |at| at + 1)].to_owned(),
            None => format!("{}/", dl.trim_end_matches('/')),
        };
        Vec::from_iter(json["dl"].as_str().map(folder))
    } else if manager.is_for_python() {
        LINK.captures_iter(text).map(|link| link[1].replace("&amp;", "&")).collect()
    } else {
        let versions = json["versions"].as_object().into_iter().flatten();
        versions.filter_map(|(_, version)| Some(version["dist"]["tarball"].as_str()?.to_owned())).collect()
    };
    let is_file = |url: &Url| manager == Manager::Cargo || !url.path().ends_with('/');
    let addresses = links.iter().filter_map(|link| page.join(link).ok()).filter(is_file).collect();
    Files { addresses, need_login: json["auth-required"] == true && manager == Manager::Cargo }
}

impl Files {
    pub fn contain(&self, file: &Url) -> bool {
        let path = |url: &Url| percent_decode_str(url.path()).decode_utf8_lossy().into_owned();
        let wanted = path(file);
        self.addresses.iter().filter(|known| known.origin() == file.origin()).map(path).any(|known| {
            known == wanted.trim_end_matches(".metadata") || (known.ends_with('/') && wanted.starts_with(&known))
        })
    }
}
