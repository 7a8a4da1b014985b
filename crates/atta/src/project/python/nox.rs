//! Reads the simple `install` and `run` calls in a noxfile. They give the same information as tox's settings.

use atta_text::is_one_of;

use super::tox::{Tox, literal};
use crate::project::shell::{Command, inside_quotes, quote};

/// This placeholder replaces an argument that only Python can compute. `literal` drops it.
const UNKNOWN: &str = "{}";

pub fn read(text: &str) -> Tox {
    let sessions = || text.split("\ndef ").skip(1);
    let commands = |session: &str| calls(session, ".run(").into_iter().map(literal).collect::<Vec<Command>>();
    let runs_pytest = |session: &&str| commands(session).iter().any(|command| command.find("pytest").is_some());
    let is_usual = |session: &&str| is_one_of(session.split('(').next().unwrap_or_default(), "test tests unit pytest");
    let tests = sessions().filter(runs_pytest).find(is_usual).or_else(|| sessions().find(runs_pytest));
    let all_commands = sessions().flat_map(commands).collect();
    let mut tox = Tox { commands: tests.map(commands).unwrap_or_default(), all_commands, ..Tox::default() };
    let installed = calls(tests.unwrap_or_default(), ".install(").concat();
    for (before, word) in [""].into_iter().chain(installed.iter().map(String::as_str)).zip(&installed) {
        let project = word.trim_matches(['\'', '"']).trim_start_matches("-e").strip_prefix('.');
        match project {
            _ if word == UNKNOWN => {}
            _ if is_one_of(before, "-r -c") => tox.requirements.push(format!("{before} {word}")),
            Some(extras) if extras.is_empty() || extras.starts_with('[') => {
                let names = extras.split(['[', ',', ']', ' ']).filter(|name| !name.is_empty());
                tox.extras.extend(names.map(str::to_owned));
            }
            _ if word.starts_with('-') || before.starts_with("--") => {}
            _ => tox.requirements.push(word.clone()),
        }
    }
    tox
}

/// Returns the positional arguments of each call, as words of a command.
fn calls(session: &str, start: &str) -> Vec<Vec<String>> {
    let code = session.lines().filter(|line| !line.trim_start().starts_with('#')).collect::<Vec<_>>().join("\n");
    code.split(start).skip(1).map(|rest| arguments(rest).iter().filter_map(|own| word(own.trim())).collect()).collect()
}

fn word(argument: &str) -> Option<String> {
    let is_keyword = argument.split_once('=').is_some_and(|(name, _)| !name.contains(['"', '\'', '(']));
    match inside_quotes(argument) {
        Some(text) => Some(quote(text)),
        None if argument.is_empty() || argument.starts_with('*') || is_keyword => None,
        None => Some(UNKNOWN.to_owned()),
    }
}

/// Splits the text after a call's opening bracket at the top-level commas.
fn arguments(text: &str) -> Vec<String> {
    let (mut all, mut current) = (Vec::new(), String::new());
    let (mut depth, mut open) = (0_usize, None);
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match (c, open) {
            (_, Some(mark)) => open = (c != mark).then_some(mark),
            ('"' | '\'', None) => open = Some(c),
            ('(' | '[' | '{', None) => depth += 1,
            (')', None) if depth == 0 => break,
            (')' | ']' | '}', None) => depth = depth.saturating_sub(1),
            ('#', None) => {
                chars.find(|c| *c == '\n');
                continue;
            }
            (',', None) if depth == 0 => {
                all.push(std::mem::take(&mut current));
                continue;
            }
            _ => {}
        }
        current.push(c);
    }
    all.push(current);
    all
}
