//! Reads tox's settings for the environment that runs the tests.

use configparser::ini::Ini;
use serde_json::Value;

use crate::project::folder::{Folder, entries, items, strings};
use crate::project::shell::{Command, quote, split};

#[derive(Default)]
pub struct Tox {
    pub groups: Vec<String>,
    pub extras: Vec<String>,
    /// These are formatted as arguments for pip.
    pub requirements: Vec<String>,
    /// These are formatted as shell assignments.
    pub variables: Vec<String>,
    pub commands: Vec<Command>,
    /// These are the commands of all environments.
    pub all_commands: Vec<Command>,
}

impl Tox {
    pub fn read(folder: &Folder, pyproject: &Value) -> Self {
        let own = folder.data("tox.toml");
        let table = if own.is_null() { &pyproject["tool"]["tox"] } else { &own };
        let ini = table["legacy_tox_ini"].as_str().map_or_else(|| folder.text("tox.ini"), str::to_owned);
        if ini.is_empty() { Self::from_table(table) } else { Self::from_ini(ini) }
    }

    fn from_table(table: &Value) -> Self {
        let base = &table["env_run_base"];
        let list = |key: &str| strings(&base[key]).map(str::to_owned).collect::<Vec<_>>();
        let word = |word: &str| if word.contains('{') { word.to_owned() } else { quote(word) };
        let command = |words: &Value| {
            let defaults = items(words).flat_map(|word| word.as_str().into_iter().chain(strings(&word["default"])));
            literal(defaults.map(word).collect())
        };
        let variables = entries(&base["set_env"]).filter_map(|(name, value)| variable(name, value.as_str()?));
        Self {
            groups: list("dependency_groups"),
            extras: list("extras"),
            requirements: list("deps").iter().filter_map(|line| requirement(line)).collect(),
            variables: variables.collect(),
            commands: items(&base["commands"]).map(command).collect(),
            all_commands: entries(&table["env"]).flat_map(|(_, own)| items(&own["commands"])).map(command).collect(),
        }
    }

    fn from_ini(text: String) -> Self {
        let mut ini = Ini::new();
        ini.set_multiline(true);
        ini.set_inline_comment_symbols(Some(&[]));
        if ini.read(text).is_err() {
            return Self::default();
        }
        // A line that starts with a condition, such as `py39: mock`, applies only to some environments.
        let is_general =
            |line: &&str| line.split(' ').next().is_some_and(|first| !first.is_empty() && !first.ends_with(':'));
        let lines_in = |section: &str, key: &str| -> Vec<String> {
            let value = ini.get(section, key).unwrap_or_default().replace("\\\n", " ");
            value.lines().map(str::trim).filter(is_general).map(str::to_owned).collect()
        };
        let lines = |key: &str| lines_in("testenv", key);
        let names =
            |key: &str| lines(key).iter().flat_map(|line| line.split(',')).map(|name| name.trim().to_owned()).collect();
        let assignments = [lines("setenv"), lines("set_env")].concat();
        let variables = assignments.iter().filter_map(|line| line.split_once('='));
        let commands = |section: &str| -> Vec<Command> {
            let all = lines_in(section, "commands").into_iter().filter_map(|line| split(&defaults(&line))).flatten();
            all.map(|command| literal(command.0)).collect()
        };
        let mut sections = ini.sections();
        sections.sort();
        Self {
            groups: names("dependency_groups"),
            extras: names("extras"),
            requirements: lines("deps").iter().filter_map(|line| requirement(line)).collect(),
            variables: variables.filter_map(|(name, value)| variable(name.trim(), value.trim())).collect(),
            commands: commands("testenv"),
            all_commands: sections.iter().flat_map(|section| commands(section)).collect(),
        }
    }
}

/// Substitutes the values that tox uses when it gets no arguments and no variables. Other placeholders stay in braces.
fn defaults(text: &str) -> String {
    let (mut done, mut starts) = (String::new(), Vec::new());
    for c in text.chars() {
        done.push(c);
        if c == '{' {
            starts.push(done.len() - 1);
        } else if let Some(start) = starts.pop_if(|_| c == '}') {
            let inner = &done[start + 1..done.len() - 1];
            let value = match inner.split_once(':').unwrap_or((inner, "")) {
                ("posargs", default) => default,
                ("env", rest) => rest.split_once(':').map_or("", |(_, default)| default),
                ("toxinidir" | "tox_root", _) => ".",
                ("envpython" | "env_python", _) => "python",
                _ => continue,
            };
            let value = value.to_owned();
            done.replace_range(start.., &value);
        }
    }
    done
}

/// Drops each word that only tox can substitute, together with the flag that it is the value of.
pub fn literal(words: Vec<String>) -> Command {
    let mut kept: Vec<String> = Vec::new();
    for word in words.iter().map(|word| defaults(word)).filter(|word| !word.is_empty()) {
        if !word.contains('{') {
            kept.push(word);
        } else if !word.starts_with('-') {
            kept.pop_if(|flag| flag.starts_with("--") && !flag.contains('='));
        }
    }
    Command(kept)
}

fn requirement(line: &str) -> Option<String> {
    let line = defaults(line.split(" #").next()?);
    match line.split_at_checked(2).filter(|_| !line.contains('{'))? {
        (flag @ ("-r" | "-c" | "-e"), file) => Some(format!("{flag} {}", quote(file.trim()))),
        _ => Some(quote(&line)).filter(|_| !line.starts_with('-')),
    }
}

fn variable(name: &str, value: &str) -> Option<String> {
    let (is_name, value) = (name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'), defaults(value));
    (is_name && !value.contains('{') && !value.trim().is_empty()).then(|| format!("{name}={}", quote(&value)))
}
