//! Reads the files that determine what a check's command runs, and when it stops.

use std::collections::{BTreeMap, BTreeSet};

use super::commands::{Commands, script_named};
use super::shell::{self, SHELLS};

const FILES: &[&str] = &[
    "package.json",
    ".mocharc.js",
    ".mocharc.cjs",
    ".mocharc.mjs",
    ".mocharc.json",
    ".mocharc.jsonc",
    ".mocharc.yaml",
    ".mocharc.yml",
    "test/mocha.opts",
    "jest.config.js",
    "jest.config.cjs",
    "jest.config.mjs",
    "jest.config.ts",
    "jest.config.json",
    "vitest.config.js",
    "vitest.config.mjs",
    "vitest.config.ts",
    "vitest.config.mts",
    "vite.config.js",
    "vite.config.ts",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
    "settings.gradle",
    "settings.gradle.kts",
    ".rspec",
    "setup.cfg",
    "tox.ini",
    "pyproject.toml",
    "pytest.toml",
    ".pytest.ini",
    "pytest.ini",
    "Makefile",
];

/// Scripts that start other scripts are followed to this depth.
const SCRIPT_DEPTH: usize = 4;

atta_text::patterns! {
    flags "m";
    FOLDER = r#"(?:^|[ (;&])cd +["']?([[:word:]./-]+)"#;
}

#[derive(Default)]
pub struct Settings {
    /// This is the text of the runners' settings files. Each file starts on a new line.
    pub(super) text: String,
    /// These are the shell scripts that the command runs, keyed by the path that starts them.
    pub(super) scripts: BTreeMap<String, String>,
}

impl Settings {
    /// `source` returns the text of a file. The path is relative to the check's folder, and has no `..`.
    pub fn read(command: &str, source: &dyn Fn(&str) -> Option<String>) -> Self {
        let text = |path: &str| {
            let parts: Vec<&str> = path.split('/').filter(|part| *part != ".").collect();
            let is_inside = !path.starts_with('/') && !parts.contains(&"..");
            // A file may have been saved with a byte-order mark.
            is_inside.then(|| source(&parts.join("/")))?
        };
        let files: Vec<String> = FILES.iter().filter_map(|file| text(file)).collect();
        let mut settings = Self { text: files.join("\n"), scripts: BTreeMap::new() };
        let folders: Vec<&str> = FOLDER.captures_iter(command).map(|cd| cd.extract::<1>().1[0]).collect();
        let script = |path: &str, known: &BTreeMap<String, String>| {
            // A path that starts with a variable is usually relative to the root or to a script's own folder.
            let (start, rest) = path.split_once('/').unwrap_or_default();
            let path = if start.contains('$') { rest } else { path };
            let beside = known.keys().filter(|_| start.contains('$')).filter_map(|own| Some(own.rsplit_once('/')?.0));
            let mut in_folders =
                beside.chain(folders.iter().copied()).filter_map(|folder| text(&format!("{folder}/{path}")));
            in_folders.next().or_else(|| text(path)).filter(|text| is_shell(text))
        };
        let mut asked = BTreeSet::new();
        for _ in 0..SCRIPT_DEPTH {
            let commands = Commands::follow(command, &settings.text, &settings.scripts);
            let named = commands.all().filter_map(script_named).filter(|path| asked.insert((*path).to_owned()));
            let found: Vec<_> =
                named.filter_map(|path| Some((path.to_owned(), script(path, &settings.scripts)?))).collect();
            if found.is_empty() {
                break;
            }
            settings.scripts.extend(found);
        }
        settings
    }
}

fn is_shell(script: &str) -> bool {
    let interpreter = script.strip_prefix("#!").and_then(|rest| rest.lines().next());
    !script.contains('\0') && interpreter.is_none_or(|line| shell::runs(&shell::words(line), &SHELLS))
}
