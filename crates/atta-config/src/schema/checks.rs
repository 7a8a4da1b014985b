//! `[checks]`: the repository's own commands.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use atta_flow::definition::Selection;
use atta_flow::definition::Source;
use atta_flow::definition::role::Files;
use atta_text::{english, suggest};
use atta_wire::Problem;
use globset::GlobSet;
use serde::Deserialize;
use toml::Spanned;

use super::conventions::{BUILD, RUNNABLE, RUNNER, TEST, TEST_FILES, is_manifest};
use super::ports::Ports;
use super::values::{Count, Globs, InHome, Name, RelativePath, Span};

/// The placeholder for the changed files in a focused command.
pub const FILES: &str = "{files}";

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Checks {
    setup: String,
    setup_paths: Option<Globs>,
    pub setup_env: Vec<String>,
    pub setup_files: Vec<InHome>,
    pub copy: Vec<RelativePath>,
    format: String,
    /// The patterns of the files that are kept from each check, such as a browser test's screenshots.
    pub artifacts: Vec<RelativePath>,
    test_files: Option<Globs>,
    retries: Option<u8>,
    slots: Option<Count>,
    named: BTreeMap<Name, Named>,
    service: BTreeMap<Name, Service>,
    // The remaining keys belong to the check named `test`.
    test: String,
    junit: Option<RelativePath>,
    timeout: Option<Span>,
    focused: Option<Spanned<String>>,
    focused_paths: Option<Globs>,
    full: Full,
    services: Option<Vec<Spanned<String>>>,
    lock: Option<Name>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Named {
    run: String,
    dir: Option<RelativePath>,
    paths: Option<Globs>,
    junit: Option<RelativePath>,
    timeout: Option<Span>,
    focused: Option<Spanned<String>>,
    focused_paths: Option<Globs>,
    #[serde(default)]
    full: Full,
    services: Option<Vec<Spanned<String>>>,
    lock: Option<Name>,
}

/// Says where a check runs in full: after the last change, or only in CI.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Full {
    #[default]
    Last,
    Ci,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Service {
    pub run: String,
    pub ready: Option<String>,
    pub stop: Option<String>,
    timeout: Option<Span>,
    sandbox: Option<bool>,
    #[serde(default)]
    ports: Vec<Ports>,
}

/// One command of the repository. Its paths are relative to the checkout's root.
#[derive(Debug, Clone, Default)]
pub struct Check<'a> {
    pub name: &'a str,
    pub run: &'a str,
    pub dir: &'a str,
    pub paths: Option<&'a GlobSet>,
    pub junit: Option<&'a str>,
    pub timeout: Option<Duration>,
    pub focused: Option<&'a str>,
    focused_paths: Option<&'a GlobSet>,
    pub full: Full,
    pub services: Vec<(&'a str, &'a Service)>,
    lock: Option<&'a str>,
    pub retries: u8,
    pub artifacts: &'a [RelativePath],
}

impl<'a> Check<'a> {
    pub(crate) fn plain(name: &'a str, run: &'a str, timeout: Option<Duration>) -> Self {
        Self { name, run, timeout, ..Self::default() }
    }
}

impl Service {
    /// How long the service may take to become ready, or to stop.
    pub fn patience(&self) -> Duration {
        self.timeout.unwrap_or(Span::minutes(2)).0
    }

    /// Returns the ports that another process opens for the service.
    pub fn ports(&self, slot: u32) -> Vec<u16> {
        self.ports.iter().filter_map(|ports| ports.in_slot(slot)).flatten().collect()
    }

    pub fn is_confined(&self) -> bool {
        self.sandbox.unwrap_or(true)
    }
}

impl Check<'_> {
    /// Returns the `changed` files that the focused command takes, relative to the check's folder.
    pub fn focus(&self, changed: &[String]) -> Vec<String> {
        let taken = |path: &&String| {
            self.focused.is_some()
                && self.focused_paths.unwrap_or_else(|| &RUNNABLE).is_match(path)
                && self.paths.is_none_or(|paths| paths.is_match(path))
        };
        let from_dir = |path: &String| Some(Path::new(path).strip_prefix(self.dir).ok()?.to_str()?.to_owned());
        changed.iter().filter(taken).filter_map(from_dir).collect()
    }

    pub fn with_focus(&self, focused: bool) -> Self {
        Self { run: self.focused.filter(|_| focused).unwrap_or(self.run), ..self.clone() }
    }

    /// The names of the locks that the check needs. All checks take locks in this order, so they cannot deadlock.
    pub fn locks(&self) -> Vec<String> {
        let shared = self.services.iter().filter(|(_, service)| !service.run.contains("ATTA_SLOT"));
        self.lock
            .iter()
            .map(|name| format!("lock-{name}"))
            .chain(shared.map(|(name, _)| format!("service-{name}")))
            .collect()
    }
}

macro_rules! check {
    ($checks:expr, $keys:expr, $name:expr, $run:expr) => {
        Check {
            name: $name,
            run: $run,
            junit: $keys.junit.as_ref().map(|path| path.0.as_str()),
            timeout: $keys.timeout.map(|span| span.0),
            focused: $keys.focused.as_ref().map(|command| command.get_ref().as_str()),
            focused_paths: $keys.focused_paths.as_ref().map(|paths| &paths.0),
            full: $keys.full,
            services: $checks.services_of($keys.services.as_deref()),
            lock: $keys.lock.as_ref().map(|name| name.0.as_str()),
            retries: $checks.retries.unwrap_or(1),
            artifacts: &$checks.artifacts,
            ..Check::default()
        }
    };
}

impl Checks {
    pub fn setup(&self) -> Option<Check<'_>> {
        (!self.setup.trim().is_empty()).then(|| Check { name: "setup", run: &self.setup, ..Check::default() })
    }

    /// The formatter, which runs after each role that writes.
    pub fn format(&self) -> Option<Check<'_>> {
        (!self.format.trim().is_empty()).then(|| Check::plain("format", &self.format, None))
    }

    /// Returns true if the configuration lists the files that set-up depends on.
    pub fn has_setup_paths(&self) -> bool {
        self.setup_paths.is_some()
    }

    /// Returns true if set-up must run again when this file changes.
    pub fn setup_reads(&self, path: &str) -> bool {
        match &self.setup_paths {
            Some(paths) => paths.0.is_match(path),
            None => is_manifest(path) || self.setup.contains(path) || self.setup_covers(path),
        }
    }

    /// Returns true if set-up may use this file without opening it: through a pattern such as `seed/*`, or through git.
    fn setup_covers(&self, path: &str) -> bool {
        let folder_before = |(at, _)| self.setup[..at].rsplit([' ', '"', '\'', '=']).next();
        let mut starts =
            self.setup.match_indices('*').filter_map(folder_before).map(|start| start.trim_start_matches("./"));
        starts.any(|start| start.contains('/') && path.starts_with(start))
            || ["git archive", "git show", "git cat-file"].iter().any(|reader| self.setup.contains(reader))
    }

    pub fn is_test(&self, path: &str) -> bool {
        self.test_files.as_ref().map_or_else(|| TEST.is_match(path), |globs| globs.0.is_match(path))
    }

    pub(crate) fn test_patterns(&self) -> Vec<String> {
        self.test_files
            .as_ref()
            .map_or_else(|| TEST_FILES.split(' ').map(str::to_owned).collect(), |globs| globs.1.clone())
    }

    pub fn allows(&self, only: Files, path: &str) -> bool {
        match only {
            Files::Tests => self.is_test(path),
            Files::Code => !self.is_test(path) && !self.configures_runner(path),
        }
    }

    pub fn configures_runner(&self, path: &str) -> bool {
        RUNNER.is_match(path)
    }

    /// Returns true if a change to this file could change what a test command does.
    pub fn steers_tests(&self, path: &str) -> bool {
        let commands = self.setup().into_iter().chain(self.for_evidence());
        let names = |check: &Check| {
            check
                .run
                .split([' ', '"', '\'', '=', ';'])
                .any(|word| Path::new(check.dir).join(word.trim_start_matches("./")) == Path::new(path))
        };
        self.configures_build(path) || commands.into_iter().any(|check| names(&check))
    }

    pub fn configures_build(&self, path: &str) -> bool {
        is_manifest(path) || BUILD.is_match(path) || RUNNER.is_match(path)
    }

    /// Lists the named checks first, because they are usually the quick ones.
    pub fn all(&self) -> Vec<Check<'_>> {
        let named = self.named.iter().map(|(name, keys)| Check {
            dir: keys.dir.as_ref().map_or("", |dir| &dir.0),
            paths: keys.paths.as_ref().map(|paths| &paths.0),
            ..check!(self, keys, &name.0, &keys.run)
        });
        named.chain([check!(self, self, "test", &self.test)]).filter(|check| !check.run.trim().is_empty()).collect()
    }

    /// The checks whose tests count as evidence. They run for evidence whatever `paths` and `full` say.
    pub fn for_evidence(&self) -> Vec<Check<'_>> {
        let choices: [fn(&Check) -> bool; 3] = [|check| check.junit.is_some(), |check| check.name == "test", |_| true];
        let mut chosen = choices.into_iter().map(|wanted| self.all().into_iter().filter(wanted).collect::<Vec<_>>());
        chosen.find(|checks| !checks.is_empty()).unwrap_or_default()
    }

    /// Stands for a role's session, which gets the services of every check that runs here, and those that no check uses.
    pub fn for_roles(&self) -> Check<'_> {
        let local = self.all().into_iter().filter(|check| check.full != Full::Ci || check.focused.is_some());
        let used = Vec::from_iter(self.all().into_iter().flat_map(|check| check.services).map(|(name, _)| name));
        let unused = self.services_of(None).into_iter().filter(|(name, _)| !used.contains(name));
        let services: BTreeMap<&str, &Service> = local.flat_map(|check| check.services).chain(unused).collect();
        Check { services: Vec::from_iter(services), ..Check::default() }
    }

    /// A check that names no services uses all of them.
    fn services_of(&self, names: Option<&[Spanned<String>]>) -> Vec<(&str, &Service)> {
        let all = self.service.iter().map(|(name, service)| (name.0.as_str(), service));
        all.filter(|(name, _)| names.is_none_or(|names| names.iter().any(|own| own.get_ref() == name))).collect()
    }

    pub fn slots(&self) -> usize {
        self.slots.map_or(2, |count| count.0 as usize)
    }

    pub(crate) fn validate(&self, source: Source) -> Result<(), Problem> {
        let taken = |name: &&str| {
            *name == "setup"
                || Selection::WORDS.iter().any(|(word, _)| word == name)
                || (*name == "test" && !self.test.is_empty())
        };
        if let Some(name) = self.named.keys().map(|name| name.0.as_str()).find(taken) {
            let at = source.text.find(&format!("named.{name}")).unwrap_or_default();
            return Err(source.problem(
                at..at,
                english!("config.check_name_taken", name),
                english!("config.check_name_taken_hint"),
            ));
        }
        let mut wanted = self.named.values().map(|keys| &keys.services).chain([&self.services]).flatten().flatten();
        if let Some(name) = wanted.find(|name| !self.service.contains_key(name.get_ref().as_str())) {
            return Err(source.problem(
                name.span(),
                english!("config.unknown_service", name),
                match self.service.is_empty() {
                    true => english!("config.unknown_service_hint", name),
                    false => suggest(name.get_ref(), self.service.keys().map(|name| name.0.as_str())),
                },
            ));
        }
        let mut focused = self.named.values().map(|keys| &keys.focused).chain([&self.focused]).flatten();
        match focused.find(|command| !command.get_ref().contains(FILES)) {
            Some(command) => Err(source.problem(
                command.span(),
                english!("config.focused_needs_files", files = FILES),
                english!("config.focused_needs_files_hint", files = FILES),
            )),
            None => Ok(()),
        }
    }
}
