//! A release: the flows, prompts and settings that a run pins, kept as the files that users write.

mod audit;
mod builtin;
mod guidance;
mod overlay;
pub mod paths;
mod plan;

use std::collections::BTreeMap;

use atta_flow::definition::Source;
use atta_flow::definition::criteria::Criterion;
use atta_flow::definition::observer;
use atta_flow::definition::role::Role;
use atta_flow::definition::{Flow, Known};
use atta_flow::features::learning::{INSTRUCTIONS, REVIEW};
use atta_text::{english, is_name, suggest};
use atta_wire::{Problem, Problems, ReleaseFile, ReleaseFiles};

use self::builtin::BUILTIN;
use self::paths::{FLOWS, LIST_PRICES, ROLES, TEMPLATES};
use crate::config::Config;
use crate::file::{CONFIG_FILE, text_of};
use crate::schema::prices::Prices;

#[derive(Debug)]
pub struct Release {
    pub config: Config,
    pub list_prices: Prices,
    pub roles: BTreeMap<String, Role>,
    /// The key is the file's path.
    criteria: BTreeMap<String, Criterion>,
    files: BTreeMap<String, ReleaseFile>,
}

impl Release {
    /// Combines the repository's files with the built-in ones. A repository's file replaces a built-in file of the same
    /// path.
    pub fn assemble(own: impl IntoIterator<Item = (String, Vec<u8>)>) -> Result<ReleaseFiles, Problem> {
        let builtin = BUILTIN.iter().map(|(path, text)| ReleaseFile {
            path: (*path).to_owned(),
            text: (*text).to_owned(),
            builtin: true,
        });
        let mut files: BTreeMap<String, ReleaseFile> = builtin.map(|file| (file.path.to_lowercase(), file)).collect();
        for (path, bytes) in own {
            files.insert(path.to_lowercase(), ReleaseFile { text: text_of(&path, &bytes)?, path, builtin: false });
        }
        Ok(ReleaseFiles { files: files.into_values().collect() })
    }

    pub fn parse(files: ReleaseFiles) -> Result<Self, Problem> {
        let files = files.files.into_iter().map(|file| (file.path.to_lowercase(), file)).collect();
        let mut release = Self {
            config: Config::default(),
            list_prices: Prices::default(),
            roles: BTreeMap::new(),
            criteria: BTreeMap::new(),
            files,
        };
        release.config = Config::from_release(release.source(CONFIG_FILE))?;
        release.list_prices = Config::from_release(release.source(LIST_PRICES))?.prices;
        release.roles = release.read_roles()?;
        let criteria = release
            .named(REVIEW, "")
            .map(|(_, file)| Ok((file.path.clone(), Criterion::parse(release.source(&file.path))?)));
        release.criteria = criteria.collect::<Result<_, Problem>>()?;
        if let Some((name, file)) =
            release.named(INSTRUCTIONS, ".md").find(|(name, _)| !release.roles.contains_key(*name))
        {
            let hint = suggest(name, release.roles.keys().map(String::as_str));
            return Err(Problem::new(english!("config.unknown_role", name), hint).at(&file.path, 0));
        }
        for (name, _) in release.roles.iter().filter(|(_, role)| role.observes) {
            let path = format!("{FLOWS}{}.toml", observer::flow_name(name));
            let text = format!(
                "start = 'read'\n[steps.read]\nrole = '{name}'\non.done = {{ end = 'done', reason = 'observed' }}\n"
            );
            release.files.entry(path.clone()).or_insert(ReleaseFile { path, text, builtin: true });
        }
        if let Some(name) = release.config.roles.keys().find(|name| !release.roles.contains_key(name.get_ref())) {
            let hint = suggest(name.get_ref(), release.roles.keys().map(String::as_str));
            return Err(release.source(CONFIG_FILE).problem(name.span(), english!("config.unknown_role", name), hint));
        }
        release.check_candidates()?;
        Ok(release)
    }

    /// A missing file reads as an empty one.
    fn source<'a>(&'a self, path: &'a str) -> Source<'a> {
        self.files
            .get(&path.to_lowercase())
            .map_or(Source { path, text: "" }, |file| Source { path: &file.path, text: &file.text })
    }

    /// Lists the files in `folder` that have this ending, each with its name in lower case.
    fn named<'a>(&'a self, folder: &'a str, ending: &'a str) -> impl Iterator<Item = (&'a str, &'a ReleaseFile)> {
        self.files.iter().filter_map(move |(path, file)| Some((path.strip_prefix(folder)?.strip_suffix(ending)?, file)))
    }

    fn read_roles(&self) -> Result<BTreeMap<String, Role>, Problem> {
        let mut roles = BTreeMap::new();
        for (name, file) in self.named(ROLES, ".md") {
            if !is_name(name) || file.text.trim().is_empty() {
                let hint = english!("config.bad_role_file_hint");
                return Err(Problem::new(english!("config.bad_role_file"), hint).at(&file.path, 0));
            }
            let mut role = Role::parse(&file.text, self.source(&format!("{ROLES}{name}.toml")))?;
            role.is_builtin = file.builtin;
            role.runs = self.config.roles.get(name).and_then(|settings| settings.runs).unwrap_or(role.runs);
            roles.insert(name.to_owned(), role);
        }
        for (name, file) in self.named(ROLES, ".toml").filter(|(_, file)| !file.builtin) {
            let role = roles.get(name).ok_or_else(|| {
                Problem::new(english!("config.no_prompt"), english!("config.no_prompt_hint", folder = ROLES, name))
                    .at(&file.path, 0)
            })?;
            role.check_schema().map_err(|error| {
                Problem::new(english!("config.bad_schema", error), english!("config.bad_schema_hint")).at(&file.path, 0)
            })?;
        }
        Ok(roles)
    }

    /// Returns true if `config` would pin other agents, models or checks. Limits are live, so they do not count.
    pub fn differs_from(&self, config: &str) -> bool {
        let pinned = |text: &str| {
            let mut table: toml::Table = text.parse().unwrap_or_default();
            table.retain(|key, _| !["limits", "colony", "canary", "console"].contains(&key));
            table
        };
        pinned(self.source(CONFIG_FILE).text) != pinned(config)
    }

    pub fn is_builtin_flow(name: &str) -> bool {
        BUILTIN.iter().any(|(path, _)| path.eq_ignore_ascii_case(&format!("{FLOWS}{name}.toml")))
    }

    /// The repository's own files, without the built-in ones.
    pub fn own_files(&self) -> impl Iterator<Item = (String, Vec<u8>)> {
        self.files.values().filter(|file| !file.builtin).map(|file| (file.path.clone(), file.text.clone().into_bytes()))
    }

    pub fn flows(&self) -> impl Iterator<Item = &str> {
        self.named(FLOWS, ".toml").map(|(name, _)| name)
    }

    pub fn flow(&self, flow: &str) -> Result<Flow, Problems> {
        let Some((_, file)) = self.named(FLOWS, ".toml").find(|(name, _)| name.eq_ignore_ascii_case(flow)) else {
            let hint = english!("config.unknown_flow_hint", suggestion = suggest(flow, self.flows()), folder = FLOWS);
            return Err(Problem::new(english!("config.unknown_flow", flow), hint).into());
        };
        let flows = self.named(FLOWS, ".toml").map(|(name, file)| (name, self.source(&file.path))).collect();
        let known = Known {
            roles: &self.roles,
            checks: self.config.checks.all().iter().map(|check| check.name).collect(),
            flows,
        };
        Flow::parse(self.source(&file.path), &known)
    }

    fn template(&self) -> &str {
        let found = TEMPLATES.iter().find_map(|path| self.files.get(*path)).filter(|_| self.config.forge.is_some());
        found.map_or("", |file| &file.text)
    }
}
