//! Parses the simple shell scripts that projects use for tests, and builds shell commands.

use std::fmt;

use atta_text::is_one_of;

/// These programs start another program that is named in their arguments.
const LAUNCHERS: &str = "env cross-env dotenv time xvfb-run npx pnpx bunx pnpm yarn c8 nyc node \
    uv uvx poetry pdm pipenv hatch python python3 coverage";

/// These commands change the shell's state for the commands after them.
const STATEFUL: &str = "cd pushd export set unset source . trap exit if for while until case {";

/// One simple command. Its words keep their quotes, so it can be written out again unchanged.
#[derive(Debug, Clone, PartialEq)]
pub struct Command(pub Vec<String>);

/// Splits a script that only joins commands with `&&`, `;` and newlines. Returns `None` for any other script.
pub fn split(script: &str) -> Option<Vec<Command>> {
    let (mut commands, mut word) = (vec![Vec::new()], String::new());
    let (mut quote, mut depth) = (None, 0_u32);
    let mut chars = script.chars().chain(['\n']).peekable();
    while let Some(c) = chars.next() {
        match (c, quote) {
            ('\\', None | Some('"')) => match chars.next()? {
                '\n' => {}
                escaped => word.extend([c, escaped]),
            },
            ('\'' | '"' | '`', None) => {
                quote = Some(c);
                word.push(c);
            }
            (_, Some(open)) => {
                quote = (c != open).then_some(open);
                word.push(c);
            }
            _ if depth > 0 || (c == '(' && word.ends_with('$')) => {
                depth = depth + u32::from(c == '(') - u32::from(c == ')');
                word.push(c);
            }
            ('#', _) if word.is_empty() => while chars.next_if(|next| *next != '\n').is_some() {},
            ('&', _) if chars.next_if_eq(&'&').is_none() => return None,
            ('|' | '<' | '>' | '(' | ')', _) => return None,
            (' ' | '\t' | '\n' | ';' | '&', _) => {
                commands.last_mut()?.extend((!word.is_empty()).then(|| std::mem::take(&mut word)));
                commands.extend((!matches!(c, ' ' | '\t')).then(Vec::new));
            }
            _ => word.push(c),
        }
    }
    word.is_empty().then(|| commands.into_iter().filter(|words| !words.is_empty()).map(Command).collect())
}

fn is_assignment(word: &str) -> bool {
    word.split_once('=')
        .is_some_and(|(name, _)| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
}

fn base_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

impl Command {
    /// Returns the leading variable assignments, and the words after them.
    pub fn parts(&self) -> (&[String], &[String]) {
        self.0.split_at(self.0.iter().take_while(|word| is_assignment(word)).count())
    }

    pub fn program(&self) -> &str {
        self.parts().1.first().map_or("", |word| base_name(word))
    }

    pub fn is_stateful(&self) -> bool {
        self.program().is_empty() || is_one_of(self.program(), STATEFUL)
    }

    /// Returns the index of the word `program`, if this command runs it directly or through a launcher.
    pub fn find(&self, program: &str) -> Option<usize> {
        let at = self.0.iter().position(|word| !is_assignment(word) && base_name(word) == program)?;
        let installs = self.0[..at].iter().any(|word| is_one_of(word, "install add"));
        (self.program() == program || (is_one_of(self.program(), LAUNCHERS) && !installs)).then_some(at)
    }

    /// Returns the arguments after a program and its subcommands, such as `go test`, if this command runs them.
    pub fn arguments_of(&self, call: &str) -> Option<Command> {
        let mut wanted = call.split(' ');
        let mut rest = self.0[self.find(wanted.next()?)? + 1..].iter();
        wanted.all(|own| rest.next().is_some_and(|word| word == own)).then(|| Command(rest.cloned().collect()))
    }

    pub fn has(&self, flags: &str) -> bool {
        self.0.iter().any(|word| is_one_of(word.split('=').next().unwrap_or(word), flags))
    }

    /// Returns the command without these flags. A flag that is listed with a final `=` takes a value. Any flag may take
    /// a number.
    pub fn without(&self, flags: &str) -> Command {
        let (mut kept, mut words) = (Vec::new(), self.0.iter().peekable());
        while let Some(word) = words.next() {
            let name = word.split('=').next().unwrap_or(word);
            let takes_value = is_one_of(&format!("{name}="), flags);
            if !takes_value && !is_one_of(name, flags) {
                kept.push(word.clone());
            } else if name == word {
                words.next_if(|next| takes_value || next.parse::<u32>().is_ok());
            }
        }
        Command(kept)
    }

    /// Returns the command with `launcher` before its program.
    pub fn with_launcher(&self, launcher: &str) -> String {
        let (variables, rest) = self.parts();
        words([variables.join(" ").as_str(), launcher, &rest.join(" ")])
    }
}

impl fmt::Display for Command {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0.join(" "))
    }
}

/// Joins the non-empty parts with spaces.
pub fn words<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
}

/// Quotes text from the project so that the shell reads it as one word.
pub fn quote(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_=:/.@".contains(c));
    if is_plain { text.to_owned() } else { shlex::try_quote(text).unwrap_or_default().into_owned() }
}

/// Removes the quotes from a word.
pub fn unquote(word: &str) -> String {
    shlex::split(word).map_or_else(|| word.to_owned(), |parts| parts.concat())
}

/// Returns the text between the quotes, if `word` is one string in single or double quotes.
pub fn inside_quotes(word: &str) -> Option<&str> {
    let inside = |mark: char| word.strip_prefix(mark)?.strip_suffix(mark).filter(|text| !text.contains(mark));
    inside('"').or_else(|| inside('\''))
}

pub fn within(dir: &str, command: &str) -> String {
    if dir.is_empty() { command.to_owned() } else { format!("(cd {} && {command})", quote(dir)) }
}

/// Returns one command that runs all of these commands, and fails if any of them failed.
pub fn run_all(commands: &[String]) -> String {
    match commands {
        [only] => only.clone(),
        _ => {
            let steps: String = commands.iter().map(|command| format!("{command} || failed=1; ")).collect();
            format!("(failed=0; {steps}exit $failed)")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(script: &str) -> Option<Vec<String>> {
        Some(split(script)?.iter().map(Command::to_string).collect())
    }

    #[test]
    fn chains_are_split_and_words_keep_their_quotes() {
        let script = "a 'x && y'&&B=\"1 2\" b $(c | d) \\\n e; f # g's\n\nh\\ i";
        assert_eq!(texts(script).unwrap(), ["a 'x && y'", "B=\"1 2\" b $(c | d) e", "f", "h\\ i"]);
        for other in ["a | b", "a || b", "a & b", "a > b", "(a)", "a 'b"] {
            assert_eq!(texts(other), None, "{other}");
        }
    }

    #[test]
    fn a_program_is_found_behind_launchers_only() {
        let runs = |script: &str| split(script).unwrap()[0].find("jest");
        assert_eq!((runs("A=1 cross-env B=2 jest"), runs("./node_modules/.bin/jest")), (Some(3), Some(0)));
        assert_eq!((runs("echo jest"), runs("yarn add jest")), (None, None));
    }

    #[test]
    fn flags_go_with_their_values() {
        let command = &split("t --bail 1 -x a --max=2 --max b c").unwrap()[0];
        assert_eq!(command.without("--bail -x --max=").to_string(), "t a c");
    }
}
