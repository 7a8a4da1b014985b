//! Parses just enough shell syntax to find the commands that start only if earlier commands succeed.

/// The words of one simple command.
pub type Words<'a> = Vec<&'a str>;

pub const SHELLS: [&str; 5] = ["sh", "bash", "dash", "zsh", "ksh"];
const NON_CHECKING_COMMANDS: [&str; 14] =
    ["cd", "echo", "printf", "cat", "cp", "mv", "rm", "mkdir", "touch", "true", "exit", "return", "command", "which"];
const KEYWORDS: [&str; 11] = ["do", "done", "if", "then", "else", "elif", "fi", "esac", "while", "until", "!"];

atta_text::patterns! {
    flags "m";
    /// This matches a failure branch that sets a variable, as in `failed=1` and `((errors++))`.
    SETS_VARIABLE = r"\A[[:space:]\\]*(?:\{[^}]*?|;[[:space:]]*then(?:[^;\n]*[;\n]){0,3}?)?[[:space:](]*[[:word:]]+(?:=([0-9]*)|\+[+=])";
    /// This matches a following statement that saves the exit status.
    SAVES_STATUS = r"\A[;\n][[:space:]]*(?:[[:word:]]+=|exit )[^;\n]*\$\?";
    /// This matches a failure branch that exits the script.
    EXITS = r"\A(?s:[[:space:]\\]*(\{[^}]*?|[^;\n]*;[[:space:]\\]*then (?:[^;\n]*[;\n]){0,3}?[[:space:]]*)?(exit|return|die)(?-u:\b))";
}

/// The rule for whether a failing command ends its script.
#[derive(Clone, Copy, PartialEq)]
pub enum ExitOnError {
    /// A failure ends the script only where the script says so.
    Never,
    /// The shell has `-e`.
    Always,
    /// The text is a Makefile recipe, which stops at the first line that fails.
    AtLineEnd,
}

#[derive(Default)]
pub struct Script<'a> {
    /// In each chain, a command starts only if those before it succeed.
    pub chains: Vec<Vec<Words<'a>>>,
    /// A failure of one of these commands ends a loop. Each has the number of iterations, or `usize::MAX` if that is
    /// unknown.
    pub looped: Vec<(Words<'a>, usize)>,
    /// This lists all commands in order, each with the effect of its failure on the script's exit status.
    pub failure_effects: Vec<(Words<'a>, FailureEffect)>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum FailureEffect {
    Ignored,
    /// The failure is saved in a variable, so the script exits with at least this status.
    Recorded(i32),
    /// The failure ends the script, or the command is the last one in the script.
    Final,
}

/// Parses a script. Commands that check nothing, such as `cd` and `echo`, are left out.
pub fn read(text: &str, mut exit_on_error: ExitOnError) -> Script<'_> {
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
                loops.push(iterations(header));
                continue;
            }
            _ if has(&["while", "until"]) => loops.push(usize::MAX),
            _ if has(&["done"]) => drop(loops.pop()),
            rest => exit_on_error = errexit(rest).unwrap_or(exit_on_error),
        }
        let mut branches = statement.split("||");
        let first = branches.next().unwrap_or_default();
        let (own, after) = (steps(first), &text[start + first.len()..]);
        let is_fatal = match after.strip_prefix("||") {
            Some(otherwise) => exits(otherwise),
            None if has(&["if", "elif", "while", "until"]) => has(&["!"]) && exits(after),
            None if exit_on_error == ExitOnError::AtLineEnd => {
                !after.starts_with(';') && !first.trim_start().starts_with('-')
            }
            None => exit_on_error == ExitOnError::Always,
        };
        let effect = match recorded(after, has(&["!"])) {
            Some(status) => FailureEffect::Recorded(status),
            None if is_fatal || (Some(start) == last && !after.starts_with("||")) => FailureEffect::Final,
            None => FailureEffect::Ignored,
        };
        script
            .failure_effects
            .extend(own.iter().filter(|step| !is_shell_setup(step)).map(|step| (step.clone(), effect)));
        if let Some(&iterations) = loops.iter().max().filter(|_| is_fatal) {
            script.looped.extend(own.iter().map(|step| (step.clone(), iterations)));
        }
        if is_fatal {
            chain.extend(own);
        } else if own.iter().any(|step| !is_shell_setup(step)) {
            // An earlier failure prevents this statement from starting, but its own failure does not end the script.
            script.chains.push([std::mem::take(&mut chain), own].concat());
        } else {
            script.chains.push(own);
        }
        script.chains.extend(branches.map(steps));
    }
    script.chains.push(chain);
    script
}

/// Returns the status that the text after a command saves when the command fails. A computed status is at least 1.
fn recorded(after: &str, is_negated: bool) -> Option<i32> {
    let after = &after[..after.floor_char_boundary(400)];
    match after.strip_prefix("||").or(is_negated.then_some(after)) {
        Some(branch) => {
            Some(SETS_VARIABLE.captures(branch)?.get(1).and_then(|own| own.as_str().parse().ok()).unwrap_or(1))
        }
        None => SAVES_STATUS.is_match(after).then_some(1),
    }
}

fn exits(branch: &str) -> bool {
    EXITS.is_match(&branch[..branch.floor_char_boundary(400)])
}

/// Returns the offset and the text of each statement, without comments.
fn statements(text: &str) -> Vec<(usize, &str)> {
    let (mut all, mut start, mut in_comment) = (Vec::new(), 0, false);
    let (mut previous, mut continues) = (' ', false);
    for (at, c) in text.char_indices().chain([(text.len(), ';')]) {
        let opens_comment = c == '#' && previous.is_whitespace();
        if !in_comment && (opens_comment || c == ';' || (c == '\n' && !continues)) {
            all.push((start, &text[start..at]));
            (start, in_comment, continues) = (at + 1, opens_comment, false);
        } else if in_comment {
            (start, in_comment) = (at + 1, c != '\n');
        } else if !c.is_whitespace() {
            continues = matches!((previous, c), (_, '|' | '\\') | ('&', '&'));
        }
        previous = c;
    }
    all
}

fn steps(text: &str) -> Vec<Words<'_>> {
    let step = |text| words(text).into_iter().skip_while(|word| KEYWORDS.contains(word)).collect();
    let checks = |step: &Words| step.first().is_some_and(|program| !NON_CHECKING_COMMANDS.contains(program));
    text.split("&&").map(step).filter(checks).collect()
}

fn iterations(header: &[&str]) -> usize {
    match header {
        [_, "in", list @ ..]
            if !list.iter().any(|word| word.contains(['$', '*', '?', '`', ',']) || word.contains("..")) =>
        {
            list.len()
        }
        _ => usize::MAX,
    }
}

/// Returns the rule that `set -e`, `set +e` or `sh -ec` sets for the rest of the text.
fn errexit(words: &[&str]) -> Option<ExitOnError> {
    let inline = || runs(words, &SHELLS) && has_option(words, '-', 'c');
    let options = match words.iter().position(|word| *word == "set") {
        Some(at) => &words[at..],
        None if inline() => words,
        None => return None,
    };
    match () {
        () if has_option(options, '+', 'e') => Some(ExitOnError::Never),
        () => has_option(options, '-', 'e').then_some(ExitOnError::Always),
    }
}

/// Returns true if the options directly after the first word include the letter. `-o errexit` counts as `-e`.
pub fn has_option(words: &[&str], sign: char, letter: char) -> bool {
    let is_option = |word: &&&str| word.starts_with(['-', '+']) || ["errexit", "nounset", "pipefail"].contains(word);
    let has_letter =
        |word: &str| word.strip_prefix(sign).is_some_and(|rest| !rest.starts_with('-') && rest.contains(letter));
    (words.iter().zip(words.iter().skip(1).take_while(is_option)))
        .any(|(before, word)| has_letter(word) || (letter == 'e' && *word == "errexit" && before.starts_with(sign)))
}

/// Returns true if a command only changes the shell's state.
pub fn is_shell_setup(words: &[&str]) -> bool {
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
