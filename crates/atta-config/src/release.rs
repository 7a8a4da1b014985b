//! A release: the flows, prompts and settings that a run pins, kept as the files that users write.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use atta_flow::checks::PlannedCheck;
use atta_flow::criterion::Criterion;
use atta_flow::decide::{Casting, Playbook, Player};
use atta_flow::flow::{Action, Flow, Known};
use atta_flow::learning::{INSTRUCTIONS, REVIEW};
use atta_flow::observation;
use atta_flow::prompt::Guidance;
use atta_flow::role::{Files, Role};
use atta_flow::source::Source;
use atta_flow::text::{decode, is_name, suggest};
use atta_wire::{Problem, Problems, ReleaseFile, ReleaseFiles};

use crate::agents::{Agent, Billing};
use crate::builtin::BUILTIN;
use crate::config::{CONFIG_FILE, Config};
use crate::prices::Prices;

const MAX_FILE_BYTES: usize = 1 << 20;
const FLOWS: &str = ".atta/flows/";
const ROLES: &str = ".atta/roles/";

const RULES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
/// In lower case, and in the order in which they are looked for.
const TEMPLATES: [&str; 6] = [
    ".github/pull_request_template.md",
    ".gitea/pull_request_template.md",
    ".forgejo/pull_request_template.md",
    ".gitlab/merge_request_templates/default.md",
    "pull_request_template.md",
    "docs/pull_request_template.md",
];
/// Where in a repository the files of a release can be.
pub const RELEASE_PLACES: [&str; 11] = [
    ".atta",
    "AGENTS.md",
    "CLAUDE.md",
    ".github",
    ".gitea",
    ".forgejo",
    ".gitlab",
    "pull_request_template.md",
    "PULL_REQUEST_TEMPLATE.md",
    "docs/pull_request_template.md",
    "docs/PULL_REQUEST_TEMPLATE.md",
];
const LIST_PRICES: &str = ".atta/prices.toml";

/// Whether a file of the repository goes into its releases.
pub fn is_release_path(path: &str) -> bool {
    let hidden = path.rsplit('/').next().is_some_and(|name| name.starts_with('.'));
    let is = |folder: &str, endings: &[&str]| {
        path.starts_with(folder) && endings.iter().any(|ending| path.to_lowercase().ends_with(ending))
    };
    RULES.contains(&path)
        || TEMPLATES.contains(&path.to_lowercase().as_str())
        || (!hidden
            && (is(FLOWS, &[".toml"])
                || is(ROLES, &[".md", ".toml"])
                || is(REVIEW, &[".md", ".txt"])
                || is(INSTRUCTIONS, &[".md"])))
}

/// Empty when there is no such file.
pub fn read_config(file: &Path) -> Result<String, Problem> {
    let mut bytes = Vec::new();
    match File::open(file).and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(Problem::new(error.to_string(), "make it a readable file").at(CONFIG_FILE, 0))
        }
        _ => text_of(CONFIG_FILE, &bytes),
    }
}

pub(crate) fn text_of(path: &str, bytes: &[u8]) -> Result<String, Problem> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(
            Problem::new(format!("the file is larger than {} MiB", MAX_FILE_BYTES >> 20), "shorten it").at(path, 0)
        );
    }
    decode(bytes)
        .ok_or_else(|| Problem::new("the file is not UTF-8 text", "save it as UTF-8 (not Shift_JIS)").at(path, 0))
}

#[derive(Debug)]
pub struct Release {
    pub config: Config,
    pub list_prices: Prices,
    pub roles: BTreeMap<String, Role>,
    /// By path.
    criteria: BTreeMap<String, Criterion>,
    files: BTreeMap<String, ReleaseFile>,
}

impl Release {
    /// Lays the repository's files over the built-in ones.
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
        release.config = Config::parse(release.source(CONFIG_FILE))?;
        release.list_prices = Config::parse(release.source(LIST_PRICES))?.prices;
        release.roles = release.read_roles()?;
        let criteria = release
            .named(REVIEW, "")
            .map(|(_, file)| Ok((file.path.clone(), Criterion::parse(release.source(&file.path))?)));
        release.criteria = criteria.collect::<Result<_, Problem>>()?;
        if let Some((name, file)) =
            release.named(INSTRUCTIONS, ".md").find(|(name, _)| !release.roles.contains_key(*name))
        {
            let hint = suggest(name, release.roles.keys().map(String::as_str));
            return Err(Problem::new(format!("unknown role `{name}`"), hint).at(&file.path, 0));
        }
        for (name, _) in release.roles.iter().filter(|(_, role)| role.observes) {
            let path = format!("{FLOWS}{}.toml", observation::flow_name(name));
            let text = format!(
                "start = 'read'\n[steps.read]\nrole = '{name}'\non.done = {{ end = 'done', reason = 'observed' }}\n"
            );
            release.files.entry(path.clone()).or_insert(ReleaseFile { path, text, builtin: true });
        }
        if let Some(name) = release.config.roles.keys().find(|name| !release.roles.contains_key(name.get_ref())) {
            let hint = suggest(name.get_ref(), release.roles.keys().map(String::as_str));
            return Err(release.source(CONFIG_FILE).problem(name.span(), format!("unknown role `{name}`"), hint));
        }
        Ok(release)
    }

    /// A file that is absent reads as an empty one.
    fn source<'a>(&'a self, path: &'a str) -> Source<'a> {
        self.files
            .get(&path.to_lowercase())
            .map_or(Source { path, text: "" }, |file| Source { path: &file.path, text: &file.text })
    }

    /// The files of a folder that have this ending, each with its name in lower case.
    fn named<'a>(&'a self, folder: &'a str, ending: &'a str) -> impl Iterator<Item = (&'a str, &'a ReleaseFile)> {
        self.files.iter().filter_map(move |(path, file)| Some((path.strip_prefix(folder)?.strip_suffix(ending)?, file)))
    }

    fn read_roles(&self) -> Result<BTreeMap<String, Role>, Problem> {
        let mut roles = BTreeMap::new();
        for (name, file) in self.named(ROLES, ".md") {
            if !is_name(name) || file.text.trim().is_empty() {
                let hint = "a role is a prompt in a file whose name has only letters, digits, - and _";
                return Err(Problem::new("this file is no role", hint).at(&file.path, 0));
            }
            roles.insert(name.to_owned(), Role::parse(&file.text, self.source(&format!("{ROLES}{name}.toml")))?);
        }
        for (name, file) in self.named(ROLES, ".toml").filter(|(_, file)| !file.builtin) {
            let role = roles.get(name).ok_or_else(|| {
                Problem::new("this role has no prompt", format!("write it in {ROLES}{name}.md")).at(&file.path, 0)
            })?;
            role.check_schema().map_err(|error| {
                Problem::new(format!("`output` is no JSON Schema: {error}"), "correct it").at(&file.path, 0)
            })?;
        }
        Ok(roles)
    }

    /// Whether `config` would pin other agents, models or checks. Limits are live, so they do not count.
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

    /// What it was assembled from.
    pub fn own_files(&self) -> impl Iterator<Item = (String, Vec<u8>)> {
        self.files.values().filter(|file| !file.builtin).map(|file| (file.path.clone(), file.text.clone().into_bytes()))
    }

    pub fn flows(&self) -> impl Iterator<Item = &str> {
        self.named(FLOWS, ".toml").map(|(name, _)| name)
    }

    pub fn flow(&self, flow: &str) -> Result<Flow, Problems> {
        let Some((_, file)) = self.named(FLOWS, ".toml").find(|(name, _)| name.eq_ignore_ascii_case(flow)) else {
            let hint = format!(
                "{} (flows are the files in {FLOWS}, on the base branch or not yet committed)",
                suggest(flow, self.flows())
            );
            return Err(Problem::new(format!("unknown flow `{flow}`"), hint).into());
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

    pub fn playbook(&self, name: &str) -> Result<Playbook, Problems> {
        let (flow, checks) = (self.flow(name)?, self.config.checks.all());
        if flow.endings.is_some() {
            return Err(Problem::new(
                format!("flow `{name}` has endings of its own, so it can only be called"),
                "run a flow that calls it",
            )
            .into());
        }
        let casting = |name: &str| {
            let player = |(name, agent): (&str, Agent)| Player {
                agent: name.to_owned(),
                metered: agent.billing == Billing::Api,
            };
            let role = &self.roles[name];
            Casting {
                players: self.players(name).into_iter().map(player).collect(),
                reviews: role.reviews,
                writes: role.writes(),
                tests: role.only == Some(Files::Tests),
            }
        };
        let cast: BTreeMap<String, Casting> = flow.roles().map(|role| (role.to_owned(), casting(role))).collect();
        let checked = flow.takes_evidence() || flow.actions().any(|action| matches!(action, Action::Checks(_)));
        let set_up = self.config.checks.setup().is_some() && (checked || cast.values().any(|casting| casting.writes));
        let evidence = if flow.takes_evidence() { self.config.checks.for_evidence() } else { Vec::new() };
        let planned = |check: &crate::Check| PlannedCheck {
            name: check.name.to_owned(),
            command: [check.run].into_iter().chain(check.focused).collect::<Vec<_>>().join("\n"),
            in_flow: flow.runs_check(check.name),
            selective: check.paths.is_some() && evidence.iter().all(|test| test.name != check.name),
        };
        Ok(Playbook {
            checks: checks.iter().map(planned).collect(),
            has_checks: set_up || (checked && !checks.is_empty()),
            flow,
            cast,
            pools: self
                .config
                .roles
                .iter()
                .map(|(role, own)| (role.get_ref().as_str(), &own.pool))
                .chain([("", &self.config.pool)])
                .filter_map(|(role, pool)| Some((role.to_owned(), pool.clone()?.0)))
                .collect(),
            roles: self.roles.keys().cloned().collect(),
            outlet: self.config.outlet(self.template()),
        })
    }

    /// A role's agent and then its fallback, by name, each with the model that it is to use.
    pub fn players(&self, role: &str) -> Vec<(&str, Agent)> {
        self.config.players(role, self.roles.get(role).map(|role| role.tier).unwrap_or_default())
    }

    pub fn guidance(&self, role: &str) -> Option<Guidance<'_>> {
        let rules = RULES.iter().filter_map(|path| self.files.get(&path.to_lowercase()));
        let general = self.criteria.iter().filter(|(_, criterion)| criterion.paths.is_empty());
        let general = general.map(|(path, criterion)| (path.as_str(), criterion.text.as_str()));
        let mut rules: Vec<(&str, &str)> =
            rules.map(|file| (file.path.as_str(), file.text.as_str())).chain(general).collect();
        // CLAUDE.md is often a link to AGENTS.md.
        rules.dedup_by_key(|(_, text)| *text);
        let checks = self.config.checks.all().into_iter().flat_map(|check| {
            let name =
                if check.dir.is_empty() { check.name.to_owned() } else { format!("{} (in {})", check.name, check.dir) };
            let focused = check.focused.map(|command| (format!("{name}, for some files only"), command.to_owned()));
            let services = check.services.iter().map(|(service, settings)| {
                (
                    format!("{name} needs the service {service}, which does not run in your session"),
                    format!(
                        "{}{}",
                        settings.run,
                        settings
                            .ready
                            .as_ref()
                            .map(|ready| format!("  (ready once this succeeds: {ready})"))
                            .unwrap_or_default()
                    ),
                )
            });
            [(name.clone(), check.run.to_owned())].into_iter().chain(focused).chain(services).collect::<Vec<_>>()
        });
        let (configured, file) = (
            self.config.roles.get(role).map_or("", |settings| &settings.instructions),
            format!("{INSTRUCTIONS}{role}.md"),
        );
        Some(Guidance {
            role: self.roles.get(role)?,
            instructions: format!("{configured}\n\n{}", self.source(&file).text).trim().to_owned(),
            criteria: self.criteria.values().filter(|criterion| !criterion.paths.is_empty()).collect(),
            rules,
            checks: checks.collect(),
            template: self.template(),
            test_files: self.config.checks.test_patterns(),
        })
    }
}
