//! Reads shell text just far enough to tell which commands start only if those before them succeed.

/// The words of one simple command.
pub type Words<'a> = Vec<&'a str>;

pub const SHELLS: [&str; 5] = ["sh", "bash", "dash", "zsh", "ksh"];
const CHORES: [&str; 14] =
    ["cd", "echo", "printf", "cat", "cp", "mv", "rm", "mkdir", "touch", "true", "exit", "return", "command", "which"];
const KEYWORDS: [&str; 11] = ["do", "done", "if", "then", "else", "elif", "fi", "esac", "while", "until", "!"];

patterns! {
    /// The branch that a failure leads to sets a variable, as in `failed=1` and `((errors++))`.
    RECORDS = r"\A[[:space:]\\]*(?:\{[^}]*?|;[[:space:]]*then(?:[^;\n]*[;\n]){0,3}?)?[[:space:](]*[[:word:]]+(?:=([0-9]*)|\+[+=])";
    /// The next statement keeps the exit status.
    KEEPS = r"\A[;\n][[:space:]]*(?:[[:word:]]+=|exit )[^;\n]*\$\?";
    /// The branch that a failure leads to ends the script.
    LEAVES = r"\A(?s:[[:space:]\\]*(\{[^}]*?|[^;\n]*;[[:space:]\\]*then (?:[^;\n]*[;\n]){0,3}?[[:space:]]*)?(exit|return|die)(?-u:\b))";
}

/// When a failing command ends the text that it stands in.
#[derive(Clone, Copy, PartialEq)]
pub enum Ends {
    /// Only where the text says so.
    Never,
    /// The shell has `-e`.
    Always,
    /// The text is a recipe of a Makefile.
    AtLineEnd,
}

#[derive(Default)]
pub struct Script<'a> {
    /// In each chain, a command starts only if those before it succeed.
    pub chains: Vec<Vec<Words<'a>>>,
    /// The commands whose failure ends a loop, each with the number of rounds. An unknown number is `usize::MAX`.
    pub looped: Vec<(Words<'a>, usize)>,
    /// All commands in their order, each with what its failure does to the script's exit status.
    pub weighed: Vec<(Words<'a>, Weight)>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Weight {
    Ignored,
    /// The failure is kept in a variable, so the script ends with at least this status.
    Recorded(i32),
    /// The failure ends the script, or the command is its last.
    Final,
}

/// Commands that check nothing are left out.
pub fn read(text: &str, mut ends: Ends) -> Script<'_> {
    let (mut script, mut chain, mut loops) = (Script::default(), Vec::new(), Vec::new());
    let all_statements = statements(text);
    let last = all_statements.iter().rfind(|(_, statement)| !words(statement).is_empty()).map(|(start, _)| *start);
    for (start, statement) in all_statements {
        let all = words(statement);
        let keywords = &all[..all.iter().take_while(|word| KEYWORDS.contains(word)).count()];
        let has = |any: &[&str]| keywords.iter().any(|word| any.contains(word));
        if has(&["else", "elif"]) || text[..start].ends_with(";;") {
            script.chains.push(std::mem::take(&mut chain));
        }
        match &all[keywords.len()..] {
            ["for", header @ ..] => {
                loops.push(rounds(header));
                continue;
            }
            _ if has(&["while", "until"]) => loops.push(usize::MAX),
            _ if has(&["done"]) => drop(loops.pop()),
            rest => ends = errexit(rest).unwrap_or(ends),
        }
        let mut branches = statement.split("||");
        let first = branches.next().unwrap_or_default();
        let (own, after) = (steps(first), &text[start + first.len()..]);
        let is_fatal = match after.strip_prefix("||") {
            Some(otherwise) => leaves(otherwise),
            None if has(&["if", "elif", "while", "until"]) => has(&["!"]) && leaves(after),
            None if ends == Ends::AtLineEnd => !after.starts_with(';') && !first.trim_start().starts_with('-'),
            None => ends == Ends::Always,
        };
        let weight = match recorded(after, has(&["!"])) {
            Some(status) => Weight::Recorded(status),
            None if is_fatal || (Some(start) == last && !after.starts_with("||")) => Weight::Final,
            None => Weight::Ignored,
        };
        script.weighed.extend(own.iter().filter(|step| !is_setting(step)).map(|step| (step.clone(), weight)));
        if let Some(&rounds) = loops.iter().max().filter(|_| is_fatal) {
            script.looped.extend(own.iter().map(|step| (step.clone(), rounds)));
        }
        if is_fatal {
            chain.extend(own);
        } else if own.iter().any(|step| !is_setting(step)) {
            // A failure before this statement keeps it from starting, but its own failure ends nothing.
            script.chains.push([std::mem::take(&mut chain), own].concat());
        } else {
            script.chains.push(own);
        }
        script.chains.extend(branches.map(steps));
    }
    script.chains.push(chain);
    script
}

/// Returns the status that the text after a command keeps when the command fails. A computed status is at least 1.
fn recorded(after: &str, is_negated: bool) -> Option<i32> {
    let after = &after[..after.floor_char_boundary(400)];
    match after.strip_prefix("||").or(is_negated.then_some(after)) {
        Some(branch) => Some(RECORDS.captures(branch)?.get(1).and_then(|own| own.as_str().parse().ok()).unwrap_or(1)),
        None => KEEPS.is_match(after).then_some(1),
    }
}

fn leaves(branch: &str) -> bool {
    LEAVES.is_match(&branch[..branch.floor_char_boundary(400)])
}

/// Each statement without its comment, and where it starts.
fn statements(text: &str) -> Vec<(usize, &str)> {
    let (mut all, mut start, mut in_comment) = (Vec::new(), 0, false);
    let (mut previous, mut goes_on) = (' ', false);
    for (at, c) in text.char_indices().chain([(text.len(), ';')]) {
        let opens_comment = c == '#' && previous.is_whitespace();
        if !in_comment && (opens_comment || c == ';' || (c == '\n' && !goes_on)) {
            all.push((start, &text[start..at]));
            (start, in_comment, goes_on) = (at + 1, opens_comment, false);
        } else if in_comment {
            (start, in_comment) = (at + 1, c != '\n');
        } else if !c.is_whitespace() {
            goes_on = matches!((previous, c), (_, '|' | '\\') | ('&', '&'));
        }
        previous = c;
    }
    all
}

fn steps(text: &str) -> Vec<Words<'_>> {
    let step = |text| words(text).into_iter().skip_while(|word| KEYWORDS.contains(word)).collect();
    let checks = |step: &Words| step.first().is_some_and(|program| !CHORES.contains(program));
    text.split("&&").map(step).filter(checks).collect()
}

fn rounds(header: &[&str]) -> usize {
    match header {
        [_, "in", list @ ..]
            if !list.iter().any(|word| word.contains(['$', '*', '?', '`', ',']) || word.contains("..")) =>
        {
            list.len()
        }
        _ => usize::MAX,
    }
}

/// What `set -e`, `set +e` or `sh -ec` makes of the rest of the text.
fn errexit(words: &[&str]) -> Option<Ends> {
    let inline = || runs(words, &SHELLS) && has_option(words, '-', 'c');
    let options = match words.iter().position(|word| *word == "set") {
        Some(at) => &words[at..],
        None if inline() => words,
        None => return None,
    };
    match () {
        () if has_option(options, '+', 'e') => Some(Ends::Never),
        () => has_option(options, '-', 'e').then_some(Ends::Always),
    }
}

/// Whether the options straight after the first word have the letter. `-o errexit` counts as `-e`.
pub fn has_option(words: &[&str], sign: char, letter: char) -> bool {
    let is_option = |word: &&&str| word.starts_with(['-', '+']) || ["errexit", "nounset", "pipefail"].contains(word);
    let has_letter =
        |word: &str| word.strip_prefix(sign).is_some_and(|rest| !rest.starts_with('-') && rest.contains(letter));
    (words.iter().zip(words.iter().skip(1).take_while(is_option)))
        .any(|(before, word)| has_letter(word) || (letter == 'e' && *word == "errexit" && before.starts_with(sign)))
}

/// Whether a command only sets the shell up.
pub fn is_setting(words: &[&str]) -> bool {
    words.iter().all(|word| word.contains('='))
        || ["set", "export", "unset", "trap", "popd", "deactivate", "[", "[["].contains(&words[0])
}

pub fn words(text: &str) -> Words<'_> {
    let words = text.split_whitespace().map(|word| word.trim_matches(['"', '\'', '\\', '(', ')', '{', '}', '@']));
    words.filter(|word| !word.is_empty()).take_while(|word| !word.starts_with('#')).collect()
}

pub fn runs(words: &[&str], programs: &[&str]) -> bool {
    let program = |word: &&str| programs.contains(&word.rsplit('/').next().unwrap_or(word).trim_end_matches(".js"));
    words.iter().any(program) && !words.iter().any(|word| ["install", "add", "--version"].contains(word))
}
