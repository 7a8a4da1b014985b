//! Explains denials. The kernel tells nobody of them, so they are recognised in what a command prints,
//! or in the calls of a command that is watched.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::Policy;
use crate::policy::resolved;

pub(crate) const MOST: usize = 10;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is fixed")
}

/// Java and Python also have words of their own for it.
static DENIED: LazyLock<Regex> = LazyLock::new(|| {
    let own_words = r#"AccessDenied(?:Exception:)? (?<path>/[^'"\\]+)|(?<terminal>OSError: out of pty devices)"#;
    pattern(&format!("[Pp]ermission denied|[Oo]peration not permitted|{own_words}"))
});
/// These calls name no path. They fail where the reaper cannot open terminals for a command.
static MAKES_A_TERMINAL: LazyLock<Regex> = LazyLock::new(|| pattern("openpty|forkpty"));
/// As in `Permission denied: '/x'` and `permission denied, open '/x'`.
static PATH_AFTER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^[:,]? (?:[a-z]+ |@ [a-z_0-9]+ - )?['"]?(/[^'"\\]+)"#));
/// As in `cat: /x: ` and `cannot touch '/x': `, and with Rust's `Caused by:` in between.
static PATH_BEFORE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:^|[ '"`‘])(/[^'"`’:\\\n]+)['"`’]?(?:\n*Caused by)?:? *\(?\n? *$"#));

#[derive(Default)]
pub(crate) struct Denials {
    pub notes: Vec<String>,
    /// Those of the notes that name a path which the policy closes. The others are guesses.
    pub certain: Vec<String>,
    /// The end of what came before.
    earlier: String,
}

fn last(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

impl Denials {
    /// A denial that names no path counts only on standard error, since agents also quote such words.
    pub fn hear(&mut self, policy: &Policy, line: &str, is_error: bool) {
        for found in DENIED.captures_iter(line).take(MOST - self.certain.len()) {
            let denied = found.get_match();
            let before = format!("{}{}", self.earlier, last(&line[..denied.start()], 500));
            let named = PATH_AFTER.captures(&line[denied.end()..]).or_else(|| PATH_BEFORE.captures(&before));
            let named = found.name("path").or(named.and_then(|named| named.get(1))).map(|path| path.as_str());
            let is_terminal = || found.name("terminal").is_some() || MAKES_A_TERMINAL.is_match(last(&before, 200));
            let named = named.or_else(|| is_terminal().then_some("/dev/pts"));
            // Guesses never crowd out what is certain.
            let note = match named {
                Some(path) => explain(policy, path.trim_end_matches([' ', '('])),
                None => (is_error && self.notes.len() < MOST)
                    .then(|| format!("the sandbox may have denied this: {}", last(line, 200))),
            };
            self.add(note, named.is_some());
        }
        self.earlier = format!("{}{}\n", last(&self.earlier, 500), last(line, 500));
    }

    /// Notes the denied paths that the reaper saw.
    pub fn add_seen(&mut self, policy: &Policy, paths: &[String]) {
        paths.iter().take(MOST - self.certain.len()).for_each(|path| self.add(explain(policy, path), true));
    }

    fn add(&mut self, note: Option<String>, is_certain: bool) {
        if let Some(note) = note.filter(|note| !self.notes.iter().any(|known| same_remedy(known, note))) {
            self.certain.extend(is_certain.then(|| note.clone()));
            self.notes.push(note);
        }
    }
}

/// Temporary files have another name each time.
fn same_remedy(known: &str, note: &str) -> bool {
    known == note || note.find(": `").is_some_and(|at| known.ends_with(&note[at..]))
}

fn explain(policy: &Policy, named: &str) -> Option<String> {
    let path = resolved(Path::new(named));
    let line = |key: &str, path: &Path| format!("`{key} = [{:?}]`", path.display().to_string());
    // Only what exists can be granted.
    let existing = path.ancestors().find(|path| path.exists())?;
    let remedy = match () {
        () if policy.may_write(&path) => return None,
        () if policy.is_hidden(&path) && !policy.may_read(&path) => {
            "it holds credentials, your checkout or atta's own state".to_owned()
        }
        () if policy.is_hidden(&path) => "this step may only read there".to_owned(),
        () if path.starts_with("/proc") => "other processes are closed to it".to_owned(),
        () if path.starts_with("/dev/pts") => format!(
            "a command may open only its own terminals, and not for reading alone; {} under [sandbox] would open all, yours too",
            line("write", Path::new("/dev/pts"))
        ),
        () if path.starts_with(resolved(Path::new("/tmp"))) && existing != path => {
            format!("use $TMPDIR instead, or else {} under [sandbox] would allow it", line("write", existing))
        }
        () if policy.may_read(&path) => format!(
            "{} under [sandbox] would allow it; but if a toolchain wants to install something, install it yourself",
            line("write", existing)
        ),
        () if existing != path => {
            format!("{} under [sandbox] would allow it", line("write", existing))
        }
        () => format!("{} under [sandbox] would allow reading it, and `write` writing", line("read", &path)),
    };
    Some(format!("the sandbox denied access to {named}: {remedy}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn notes(output: &str) -> Vec<String> {
        let (policy, mut denials) = (Policy { write: vec!["/open".into()], ..Policy::default() }, Denials::default());
        output.lines().for_each(|line| denials.hear(&policy, line, false));
        denials.notes
    }

    #[test]
    fn the_path_is_found_in_each_tools_wording() {
        for output in [
            "/bin/sh: 1: cannot create /no such/x: Permission denied",
            "touch: cannot touch ‘/no such/x’: Permission denied",
            "PermissionError: [Errno 13] Permission denied: '/no such/x'",
            "Error: EACCES: permission denied, mkdir '/no such/x'",
            "java.nio.file.AccessDeniedException: /no such/x",
            "java.io.FileNotFoundException: /no such/x (Permission denied)",
            "Error: listen EACCES: permission denied /no such/x",
            "go: open /no such/x: permission denied",
            "error: failed to create directory `/no such/x`\n\nCaused by:\n  Permission denied (os error 13)",
            r#"{"content":"cat: /no such/x: Permission denied\n"}"#,
        ] {
            assert_eq!(
                notes(output),
                [r#"the sandbox denied access to /no such/x: `write = ["/"]` under [sandbox] would allow it"#],
                "{output}"
            );
        }
    }

    #[test]
    fn a_terminal_that_cannot_be_made_is_a_certain_denial_after_any_number_of_guesses() {
        for output in
            ["> a, b = os.openpty()\nE PermissionError: [Errno 13] Permission denied", "OSError: out of pty devices"]
        {
            let (policy, mut denials) = (Policy::default(), Denials::default());
            (0..2 * MOST).for_each(|number| denials.hear(&policy, &format!("{number}: Permission denied"), true));
            output.lines().for_each(|line| denials.hear(&policy, line, false));
            assert_eq!(denials.notes.len(), MOST + 1);
            assert!(matches!(&denials.certain[..], [note] if note.contains(r#"`write = ["/dev/pts"]`"#)), "{output}");
        }
    }

    #[test]
    fn what_the_sandbox_allows_and_mere_talk_are_not_its_doing() {
        assert!(notes("cat: /open/x: Permission denied\nassert message == 'Permission denied'").is_empty());
    }
}
