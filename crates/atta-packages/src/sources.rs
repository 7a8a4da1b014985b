//! Gathers the settings of all package managers: the system's, the user's, the base's and those in variables.

use atta_text::is_one_of;
use regex::Captures;
use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::formats::{self, Setting, key_of, line_setting};
use crate::gradle;
use crate::machine::{Machine, read_text, with_plain_line_ends};
use crate::managers::{
    Format, GO_VARIABLES, Manager, PREFIXES, PROJECT_FILES, SYSTEM_FILES, USER_FILES, is_default_host,
};
use crate::pom;
use crate::project::Project;

atta_text::patterns! {
    /// The groups are a name in braces, its default, and a name without braces.
    REFERENCE = r"\$\{(?:env\.)?([\w.]+)(?:\?|:?-([^}]*))?\}|\$([A-Za-z_]\w*)";
}

pub(crate) enum Place {
    System(PathBuf, String),
    /// The file has this name in the private home.
    User(String, PathBuf, String),
    /// A file in a sub-folder does not speak for the whole project.
    Project {
        is_at_root: bool,
    },
    Variable(String),
}

pub(crate) struct Source {
    pub manager: Manager,
    pub format: Format,
    pub place: Place,
    /// The values have the variables filled in that they refer to.
    pub settings: Vec<Setting>,
    /// Each variable that was filled in, with the index of its setting.
    pub references: Vec<(usize, String)>,
}

/// Returns the package manager that a variable is a setting of, and the setting's name.
pub(crate) fn variable_setting(name: &str) -> Option<(Manager, &str)> {
    let has_prefix = |prefix: &str| name.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix));
    match PREFIXES.iter().find(|(_, prefix)| has_prefix(prefix)) {
        Some(_) if name == "YARN_REGISTRY" => Some((Manager::Npm, "REGISTRY")),
        Some((manager, prefix)) => Some((*manager, &name[prefix.len()..])),
        None => is_one_of(name, GO_VARIABLES).then_some((Manager::Go, name)),
    }
}

/// Returns the worker's variables, with the user's Gradle properties among them.
pub(crate) fn variables(machine: &Machine) -> BTreeMap<String, String> {
    let file = machine.user_path(".gradle/gradle.properties", "GRADLE_USER_HOME/gradle.properties");
    let properties = read_text(&file).into_iter().flat_map(|text| formats::read(Format::Lines, &text));
    let named = properties.map(|own| (format!("{}{}", gradle::PROPERTY, own.path.concat()), own.value));
    named.chain(machine.env.clone()).collect()
}

/// A later source overrides an earlier one.
pub(crate) fn gather(machine: &Machine, env: &BTreeMap<String, String>, project: &Project, setup: &str) -> Vec<Source> {
    let parse = |format, text: &str| match format {
        Format::Gradle => gradle::repositories(text, |name| env.contains_key(name)),
        Format::Lines | Format::Toml | Format::Yaml | Format::Json | Format::Xml | Format::Text => {
            formats::read(format, text)
        }
    };
    let mut sources = Vec::new();
    for &(manager, format, place) in SYSTEM_FILES {
        if let Some((text, path)) = machine.locate(place).and_then(|path| Some((read_text(&path)?, path))) {
            sources.push(Source::new(manager, format, parse(format, &text), Place::System(path, text), env));
        }
    }
    for file in USER_FILES {
        for (name, path) in machine.user_files(file) {
            let Some(text) = read_text(&path) else { continue };
            let settings = parse(file.format, &text);
            sources.push(Source::new(file.manager, file.format, settings, Place::User(name, path, text), env));
        }
    }
    for (path, text) in project.files.iter().rev() {
        // Most manifests name no registry, and it is quicker to see that than to parse them.
        let may_name = |under: &str| under.is_empty() || text.contains("://");
        for file in PROJECT_FILES.iter().filter(|file| file.matches(path) && may_name(file.under)) {
            let within = |own: Setting| Some(Setting { key: own.key.strip_prefix(file.under)?.to_owned(), ..own });
            let mut settings = parse(file.format, &with_plain_line_ends(text));
            if file.name == pom::NAME {
                settings = pom::resolved(settings);
            }
            let (is_at_root, is_text) = (file.is_at_root(path), file.format == Format::Text);
            let is_nested = !is_at_root && !is_text;
            let settings = settings.into_iter().filter_map(within).filter(|own| !(is_nested && is_made_up(own)));
            let place = Place::Project { is_at_root: is_at_root && !is_text };
            // A file in a sub-folder may be a test's fixture, so every other source overrides it.
            let at = if is_nested { 0 } else { sources.len() };
            sources.insert(at, Source::new(file.manager, file.format, settings.collect(), place, env));
        }
    }
    for setting in setup.contains("//").then(|| parse(Format::Text, setup)).into_iter().flatten() {
        let is_for_npm = setting.key.ends_with("REGISTRY") || setting.path.len() > 1;
        let (manager, place) =
            (if is_for_npm { Manager::Npm } else { Manager::Pip }, Place::Project { is_at_root: false });
        sources.push(Source::new(manager, Format::Text, vec![setting], place, env));
    }
    for (name, value) in env.iter().filter(|(_, value)| !value.trim().is_empty()) {
        let Some((manager, key)) = variable_setting(name) else { continue };
        let (settings, place) = (vec![line_setting(key, value.trim())], Place::Variable(name.clone()));
        sources.push(Source { manager, format: Format::Lines, place, settings, references: Vec::new() });
    }
    sources
}

/// Returns true for a login to a public registry that is written out. Nobody commits a real one.
fn is_made_up(setting: &Setting) -> bool {
    let host = setting.path.first().and_then(|key| key.strip_prefix("//")?.split('/').next());
    host.is_some_and(is_default_host) && !setting.value.contains('$')
}

impl Source {
    fn new(manager: Manager, format: Format, own: Vec<Setting>, place: Place, env: &BTreeMap<String, String>) -> Self {
        let (mut settings, mut references) = (own, Vec::new());
        let needs_no_braces = manager == Manager::Bun || [Format::Text, Format::Gradle].contains(&format);
        for (index, setting) in settings.iter_mut().enumerate() {
            let mut fill = |found: &Captures| {
                let name = found.get(1).or(found.get(3).filter(|_| needs_no_braces)).map_or("", |name| name.as_str());
                references.extend(env.contains_key(name).then(|| (index, name.to_owned())));
                env.get(name)
                    .map(String::as_str)
                    .or(found.get(2).map(|own| own.as_str()))
                    .unwrap_or(&found[0])
                    .to_owned()
            };
            for text in setting.path.iter_mut().chain([&mut setting.value]).filter(|text| text.contains('$')) {
                *text = REFERENCE.replace_all(text, &mut fill).into_owned();
            }
            if manager == Manager::Bundler {
                setting.key = key_of(setting.key.trim_start_matches("BUNDLE_"));
            }
        }
        Self { manager, format, place, settings, references }
    }

    pub fn speaks_for_all(&self) -> bool {
        !matches!(self.place, Place::Project { is_at_root: false })
    }
}
