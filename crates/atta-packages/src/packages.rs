//! Turns the settings into what a step needs: the registries, and what its commands may see.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use atta_sandbox::HomeFile;
use atta_text::{english, is_one_of};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::copies::{is_bundler_login, without_secrets};
use crate::formats::Setting;
use crate::machine::{Machine, read_text};
use crate::managers::{DEFAULTS, Format, GO_VARIABLES, Manager};
use crate::named::{self, Registry, Settings, is_proxy};
use crate::project::Project;
use crate::secrets::{ADDRESS, Placeholders, password_of, placeholder, secrets_in_file, sounds_secret, tokens_in_path};
use crate::sources::{self, Place, Source};

/// A variable with one of these words in its key says where packages come from. Others may name the user's folders.
const WORDS_OF_SOURCES: &str = "INDEX REGISTR MIRROR FIND_LINKS TRUSTED_HOST INSECURE_HOST HTTP_BASIC HTTP_WHITELIST CHANNEL REPLACE_WITH INTEGRITY_KEYS";

/// pip reads these files in its home, and the later one wins.
const PIP_FILES: [&str; 2] = [".pip/pip.conf", ".config/pip/pip.conf"];
/// Version managers find the user's default tools in this file.
const TOOL_VERSIONS: &str = ".tool-versions";

/// What `[checks]` gives only to set-up.
#[derive(Default)]
pub struct SetupSecrets<'a> {
    pub command: &'a str,
    pub variables: BTreeMap<String, String>,
    pub files: Vec<PathBuf>,
    /// `[sandbox]` names these variables, so every command gets them as they are.
    pub shared: BTreeMap<String, String>,
}

pub struct Packages {
    pub(crate) machine: Machine,
    pub(crate) sources: Vec<Source>,
    pub(crate) signs: BTreeSet<&'static str>,
    pub(crate) named: Vec<Registry>,
    /// The values of set-up's variables, and the texts of its files.
    pub(crate) setup_texts: Vec<String>,
    /// Every command can read these as they are: the shared variables and the base's settings.
    pub(crate) shared_texts: Vec<String>,
    pub placeholders: Placeholders,
    /// Every command gets these variables and files. They have no secrets.
    pub variables: BTreeMap<String, String>,
    pub home_files: Vec<HomeFile>,
    /// These settings files have secrets.
    pub hidden: Vec<PathBuf>,
}

fn is_credential(manager: Manager, setting: &Setting) -> bool {
    let name = setting.path.iter().rfind(|part| *part != "value").map_or("", String::as_str);
    let is_login = (manager == Manager::Bundler && is_bundler_login(name, &setting.value))
        || setting.key.starts_with("BEARER_")
        || setting.key.ends_with("HTTPHEADERS_PROPERTY_VALUE");
    (sounds_secret(name) || is_login) && !is_one_of(&setting.value, "true false") && !setting.value.contains("${")
}

fn is_about_sources(manager: Manager, setting: &Setting) -> bool {
    let Setting { key, value, .. } = setting;
    let has_word = WORDS_OF_SOURCES.split(' ').any(|word| key.contains(word)) || key.ends_with("USERNAME");
    let is_for_downloads = !is_proxy(key) && !key.contains("PUBLISH");
    is_for_downloads
        && (has_word || value.contains("://") || is_one_of(key, GO_VARIABLES) || is_credential(manager, setting))
}

impl Packages {
    pub fn find(machine: Machine, project: &Project, setup: &SetupSecrets) -> Self {
        let env = sources::variables(&machine);
        let sources = sources::gather(&machine, &env, project, setup.command);
        let netrc = read_text(&machine.user_path(".netrc", "NETRC")).unwrap_or_default();
        let files: Vec<String> = setup.files.iter().filter_map(|file| read_text(file)).collect();
        let mut packages = Self {
            setup_texts: setup.variables.values().chain(&files).cloned().collect(),
            shared_texts: setup.shared.values().chain(project.files.iter().map(|(_, text)| text)).cloned().collect(),
            named: named::registries(&sources, &netrc),
            machine,
            sources,
            signs: project.signs.clone(),
            placeholders: Placeholders::default(),
            variables: BTreeMap::new(),
            home_files: Vec::new(),
            hidden: Vec::new(),
        };
        packages.placeholders = packages.collect_secrets(&env, project, setup);
        for secret in files.iter().flat_map(|text| secrets_in_file(text)) {
            packages.placeholders.add("file", secret);
        }
        packages.variables = packages.passed_variables(&env);
        packages.variables.retain(|name, _| !setup.shared.contains_key(name));
        packages.copy_files();
        packages.home_files.extend(packages.yarn_script());
        packages
    }

    /// Returns the names and the real values of the variables that the settings depend on.
    pub fn variables_read(&self) -> BTreeMap<String, String> {
        let is_setting = |name: &str| self.variables.contains_key(name);
        let read = self.machine.env.iter().filter(|(name, _)| is_setting(name));
        read.map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    /// Returns the value that a branch's set-up gets for a variable of `setup_env`.
    pub fn stand_in(&self, name: &str, value: &str) -> String {
        let is_path = value.starts_with('/') && std::path::Path::new(value).exists();
        match self.variables.get(name).filter(|_| value.contains("://")) {
            Some(passed) => passed.clone(),
            None if is_path || value.is_empty() => value.to_owned(),
            None => self.placeholders.of(value).map_or_else(|| placeholder(name), str::to_owned),
        }
    }

    pub(crate) fn settings(&self, manager: Manager) -> Settings<'_> {
        Settings { manager, sources: &self.sources }
    }

    /// Returns the default registries that count. This searches the `PATH`, so it waits for a step's first download.
    pub(crate) fn defaults(&self) -> Vec<Registry> {
        let is_there = |sign: &str| self.signs.contains(sign) || self.machine.program(sign).is_some();
        let rows = DEFAULTS.iter().filter(|row| !self.settings(row.manager).replace(row));
        let used = rows.filter(|row| row.signs.split(' ').any(is_there));
        let addresses = used.flat_map(|row| row.addresses.split(' ').map(|address| (row.manager, address)));
        let registry = |(manager, address)| {
            Some(Registry { manager, url: Url::parse(&format!("https://{address}")).ok()?, login: None })
        };
        addresses.filter_map(registry).collect()
    }

    fn collect_secrets(&self, env: &BTreeMap<String, String>, project: &Project, setup: &SetupSecrets) -> Placeholders {
        let mut known = Placeholders::default();
        for source in &self.sources {
            for (index, name) in &source.references {
                if is_credential(source.manager, &source.settings[*index]) || sounds_secret(name) {
                    known.add(name, &env[name]);
                }
            }
            for setting in &source.settings {
                let is_declared =
                    setup.variables.values().any(|own| own.contains("://") && setting.value.contains(own));
                if is_credential(source.manager, setting) {
                    known.add(
                        &format!("{:?} {}", source.manager, setting.path.last().unwrap_or(&setting.key)),
                        &setting.value,
                    );
                }
                add_addresses(&mut known, &setting.value, project, is_declared);
            }
        }
        // A registry may send a login back as it got it.
        for registry in &self.named {
            let encoded = registry.login.iter().filter_map(|login| login.value.rsplit(' ').next());
            encoded.for_each(|value| known.add("login", value));
        }
        setup.variables.iter().for_each(|(name, value)| known.add_variable(name, value));
        known
    }

    fn passed_variables(&self, env: &BTreeMap<String, String>) -> BTreeMap<String, String> {
        let mut names = BTreeSet::new();
        for source in &self.sources {
            let is_passed = |index: usize| is_about_sources(source.manager, &source.settings[index]);
            names.extend(source.references.iter().filter(|(index, _)| is_passed(*index)).map(|(_, name)| name));
            if let Place::Variable(name) = &source.place {
                names.extend(is_passed(0).then_some(name));
            }
        }
        let shown =
            |value: &str| self.placeholders.of(value.trim()).map_or_else(|| self.placeholders.hide(value), Into::into);
        names.into_iter().map(|name| (name.clone(), shown(&env[name]))).collect()
    }

    fn copy_files(&mut self) {
        let mut copies = Vec::new();
        for source in &self.sources {
            let (name, original, text) = match &source.place {
                Place::User(name, path, text) => (Some(name.as_str()), path, text),
                // The other tools stop if they may not read the system's file.
                Place::System(path, text) if source.format == Format::Lines => (None, path, text),
                Place::System(..) | Place::Project { .. } | Place::Variable(_) => continue,
            };
            let has_secret = |own: &Setting| {
                (is_credential(source.manager, own) || self.placeholders.hide(&own.value) != own.value)
                    && own.value.split(' ').all(|part| text.contains(part))
            };
            self.hidden.extend(source.settings.iter().any(has_secret).then(|| original.clone()));
            // Without a copy, the tool would turn to its public registry. This text stops it, as the original would.
            let unreadable = || english!("packages.unreadable", file = original.display().to_string()) + "\n";
            let text =
                without_secrets(source.manager, source.format, text, &self.placeholders).unwrap_or_else(unreadable);
            let name = name.unwrap_or(if source.manager == Manager::Npm { ".npmrc" } else { PIP_FILES[0] }).to_owned();
            copies.push(HomeFile { name, original: original.clone(), text });
        }
        // pip refuses a file that repeats a section. So the last two of its files take its two places, in their order.
        let for_pip = copies.iter_mut().rev().filter(|copy| PIP_FILES.contains(&copy.name.as_str()));
        for_pip.zip(PIP_FILES.iter().rev()).for_each(|(copy, name)| copy.name = (*name).to_owned());
        for copy in copies {
            match self.home_files.iter_mut().find(|file| file.name == copy.name) {
                // In an `.npmrc`, the later line wins.
                Some(own) if own.name == ".npmrc" => own.text += &copy.text,
                Some(own) => *own = copy,
                None => self.home_files.push(copy),
            }
        }
        let original = self.machine.home.join(TOOL_VERSIONS);
        self.home_files.extend(read_text(&original).map(|text| HomeFile {
            name: TOOL_VERSIONS.into(),
            original,
            text,
        }));
    }
}

/// A part of a path is no token if the base has it in a file, since everybody can read it there. In an address that
/// `setup_env` declares a secret, every long part that is not plain words counts as a token.
fn add_addresses(known: &mut Placeholders, text: &str, project: &Project, is_declared: bool) {
    for address in text.contains("://").then(|| ADDRESS.captures_iter(text)).into_iter().flatten() {
        let (login, rest) = (address.get(2).map_or("", |login| login.as_str()), &address[3]);
        let host = rest.split(['/', ':']).next().unwrap_or_default();
        for secret in [password_of(login), &percent_decode_str(password_of(login)).decode_utf8_lossy(), login] {
            known.add(&format!("login {host}"), secret);
        }
        let is_public = |token: &str| project.files.iter().any(|(_, text)| text.contains(token));
        let is_odd =
            |part: &&str| part.len() >= 8 && part.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase());
        let mut tokens = tokens_in_path(rest);
        tokens.extend(rest.split(['/', '?', '&', '=']).skip(1).filter(|part| is_declared && is_odd(part)));
        for (token, number) in tokens.iter().copied().filter(|token| !is_public(token)).zip(1..) {
            // Two tokens for one host differ in the rest of their address.
            let after = rest.rsplit(token).next().unwrap_or_default().split(['?', '&']).next().unwrap_or_default();
            let after = tokens.iter().fold(after.to_owned(), |own, other| own.replace(other, ""));
            known.insert(&format!("{host} {after} {number}"), token, true);
        }
    }
}
