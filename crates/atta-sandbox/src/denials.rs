//! Explains what the sandbox denied. The kernel does not report denials, so atta finds them in a command's output, or
//! in the system calls of a watched command.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};

use crate::Policy;
use crate::policy::resolved;

pub(crate) const MAX_DENIALS: usize = 10;

atta_text::patterns! {
    /// Java and Python also have their own messages for a denial.
    DENIED = {
        let own_words = r#"AccessDenied(?:Exception:)? (?<path>/[^'"\\]+)|(?<terminal>OSError: out of pty devices)"#;
        format!("[Pp]ermission denied|[Oo]peration not permitted|{own_words}")
    };
    /// These calls name no path. They fail if the reaper cannot open terminals for a command.
    MAKES_A_TERMINAL = "openpty|forkpty";
    /// This matches the path in `Permission denied: '/x'` and `permission denied, open '/x'`.
    PATH_AFTER = r#"^[:,]? (?:[a-z]+ |@ [a-z_0-9]+ - )?['"]?(/[^'"\\]+)"#;
    /// This matches the program in `sh: 1: tool: ` and `env: ‘tool’: `.
    PROGRAM_BEFORE = r"(?:sh: (?:(?:line )?\d+: )?(?:exec: )?|env: ['‘]?|make(?:\[\d+\])?: )([^\s/:'’]+)['’]?: $";
    /// This matches the path in `cat: /x: ` and `cannot touch '/x': `, even if Rust's `Caused by:` follows it.
    PATH_BEFORE = r#"(?:^|[ '"`‘])(/[^'"`’:\\\n]+)['"`’]?(?:\n*Caused by)?:? *\(?\n? *$"#;
}

/// Why a path is denied, or the setting that would allow it.
#[derive(PartialEq)]
enum Remedy {
    Hidden,
    ReadOnly,
    OtherProcess,
    Terminal,
    UseTmpdir(PathBuf),
    /// The folder is readable already, so it may belong to a toolchain.
    AllowWriteToReadable(PathBuf),
    AllowWrite(PathBuf),
    AllowRead(PathBuf),
}

impl Remedy {
    /// Returns `None` if the policy allows the path, so the sandbox did not cause the error.
    fn of(policy: &Policy, path: &str) -> Option<Self> {
        let path = resolved(Path::new(path));
        // Access can only be granted to a path that exists.
        let existing = path.ancestors().find(|path| path.exists())?.to_owned();
        Some(match () {
            () if policy.may_write(&path) => return None,
            () if policy.is_hidden(&path) && !policy.may_read(&path) => Self::Hidden,
            () if policy.is_hidden(&path) => Self::ReadOnly,
            () if path.starts_with("/proc") => Self::OtherProcess,
            () if path.starts_with("/dev/pts") => Self::Terminal,
            () if path.starts_with(resolved(Path::new("/tmp"))) && existing != path => Self::UseTmpdir(existing),
            () if policy.may_read(&path) => Self::AllowWriteToReadable(existing),
            () if existing != path => Self::AllowWrite(existing),
            () => Self::AllowRead(path),
        })
    }

    /// Returns true if the advice is just to add one setting.
    fn is_setting(&self) -> bool {
        match self {
            Self::AllowWriteToReadable(_) | Self::AllowWrite(_) | Self::AllowRead(_) => true,
            Self::Hidden | Self::ReadOnly | Self::OtherProcess | Self::Terminal | Self::UseTmpdir(_) => false,
        }
    }
}

impl fmt::Display for Remedy {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let setting = |key: &str, path: &Path| format!("`{key} = [{:?}]` under [sandbox]", path.display().to_string());
        match self {
            Self::Hidden => write!(out, "it contains credentials, your checkout or atta's own state"),
            Self::ReadOnly => write!(out, "this step may only read there"),
            Self::OtherProcess => write!(out, "a command may not inspect other processes"),
            Self::Terminal => write!(
                out,
                "a command may open only its own terminals, and not read-only; {} would allow all terminals, including yours",
                setting("write", Path::new("/dev/pts"))
            ),
            Self::UseTmpdir(path) => {
                write!(out, "use $TMPDIR instead, or else {} would allow it", setting("write", path))
            }
            Self::AllowWriteToReadable(path) => write!(
                out,
                "{} would allow it; but if a toolchain wants to install something, install it yourself",
                setting("write", path)
            ),
            Self::AllowWrite(path) => write!(out, "{} would allow it", setting("write", path)),
            Self::AllowRead(path) => {
                write!(out, "{} would allow reading it, and `write` would also allow writing", setting("read", path))
            }
        }
    }
}

#[derive(PartialEq)]
enum Denial {
    /// The policy denies this path.
    Certain { path: String, remedy: Remedy },
    /// This line of output mentions a denial, but names no path.
    Possible { line: String },
}

impl Denial {
    fn at(policy: &Policy, path: &str) -> Option<Self> {
        Some(Self::Certain { path: path.to_owned(), remedy: Remedy::of(policy, path)? })
    }

    /// Denials that one setting would fix count as one, because temporary files have a new name each time.
    fn repeats(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Certain { remedy, .. }, Self::Certain { remedy: other, .. }) if remedy.is_setting() => {
                remedy == other
            }
            (Self::Certain { .. } | Self::Possible { .. }, _) => self == other,
        }
    }
}

impl fmt::Display for Denial {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Certain { path, remedy } => write!(out, "the sandbox denied access to {path}: {remedy}"),
            Self::Possible { line } => write!(out, "the sandbox may have denied this: {line}"),
        }
    }
}

#[derive(Default)]
pub(crate) struct Denials {
    found: Vec<Denial>,
    /// These are the messages of the certain denials. `take_notes` does not clear them.
    pub certain: Vec<String>,
    /// This is the end of the previous output, because a path may come a few lines before its error.
    earlier: String,
}

fn last(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

impl Denials {
    /// Looks for denials in a line of output. A denial without a path counts only on standard error, because agents
    /// also quote such messages.
    pub fn scan_line(&mut self, policy: &Policy, line: &str, is_error: bool) {
        for found in DENIED.captures_iter(line).take(MAX_DENIALS - self.certain.len()) {
            let denied = found.get_match();
            let before = format!("{}{}", self.earlier, last(&line[..denied.start()], 500));
            let named = PATH_AFTER.captures(&line[denied.end()..]).or_else(|| PATH_BEFORE.captures(&before));
            let named = found.name("path").or(named.and_then(|named| named.get(1))).map(|path| path.as_str());
            let is_terminal = || found.name("terminal").is_some() || MAKES_A_TERMINAL.is_match(last(&before, 200));
            let named = named.or_else(|| is_terminal().then_some("/dev/pts"));
            let program =
                || Self::program_in(&before, &std::env::var_os("PATH")?).filter(|path| !policy.may_read(path));
            let program = named.is_none().then(program).flatten();
            let named = named.or(program.as_deref().and_then(Path::to_str));
            // Guesses must not use up the room for certain denials.
            self.add(match named {
                Some(path) => Denial::at(policy, path.trim_end_matches([' ', '('])),
                None => (is_error && self.found.len() < MAX_DENIALS)
                    .then(|| Denial::Possible { line: last(line, 200).to_owned() }),
            });
        }
        self.earlier = format!("{}{}\n", last(&self.earlier, 500), last(line, 500));
    }

    /// A shell names only the command that it could not start. The file may be a link into a folder that is not readable.
    fn program_in(before: &str, search_path: &OsStr) -> Option<PathBuf> {
        let name = PROGRAM_BEFORE.captures(before)?.get(1)?.as_str();
        std::env::split_paths(search_path)
            .map(|folder| folder.join(name))
            .find(|file| file.is_file())
            .map(|file| resolved(&file))
    }

    /// Records the denied paths that the reaper saw.
    pub fn add_seen(&mut self, policy: &Policy, paths: &[String]) {
        paths.iter().take(MAX_DENIALS - self.certain.len()).for_each(|path| self.add(Denial::at(policy, path)));
    }

    pub fn take_notes(&mut self) -> impl Iterator<Item = String> {
        self.found.drain(..).map(|denial| denial.to_string())
    }

    fn add(&mut self, denial: Option<Denial>) {
        let Some(denial) = denial.filter(|denial| !self.found.iter().any(|known| denial.repeats(known))) else {
            return;
        };
        match denial {
            Denial::Certain { .. } => self.certain.push(denial.to_string()),
            Denial::Possible { .. } => {}
        }
        self.found.push(denial);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn notes(output: &str) -> Vec<String> {
        let (policy, mut denials) = (Policy { write: vec!["/open".into()], ..Policy::default() }, Denials::default());
        output.lines().for_each(|line| denials.scan_line(&policy, line, false));
        denials.take_notes().collect()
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
    fn a_command_that_is_denied_by_its_name_is_found_on_the_path() {
        let shell = resolved(Path::new("/bin/sh"));
        for output in
            ["sh: 1: sh: Permission denied", "bash: line 1: sh: Permission denied", "env: ‘sh’: Permission denied"]
        {
            let setting = format!("`read = [{:?}]`", shell.display().to_string());
            assert!(matches!(&notes(output)[..], [note] if note.contains(&setting)), "{output}");
        }
    }

    #[test]
    fn a_terminal_that_cannot_be_made_is_a_certain_denial_after_any_number_of_guesses() {
        for output in
            ["> a, b = os.openpty()\nE PermissionError: [Errno 13] Permission denied", "OSError: out of pty devices"]
        {
            let (policy, mut denials) = (Policy::default(), Denials::default());
            (0..2 * MAX_DENIALS)
                .for_each(|number| denials.scan_line(&policy, &format!("{number}: Permission denied"), true));
            output.lines().for_each(|line| denials.scan_line(&policy, line, false));
            assert_eq!(denials.found.len(), MAX_DENIALS + 1);
            assert!(matches!(&denials.certain[..], [note] if note.contains(r#"`write = ["/dev/pts"]`"#)), "{output}");
        }
    }

    #[test]
    fn denials_that_one_setting_would_fix_are_reported_once() {
        let denied = |paths: [&str; 3]| notes(&paths.map(|path| format!("cat: {path}: Permission denied\n")).concat());
        assert_eq!(denied(["/no such/a", "/no such/b", "/no such/a"]).len(), 1);
        assert_eq!(denied(["/proc/0/a", "/proc/0/b", "/proc/0/a"]).len(), 2);
    }

    #[test]
    fn an_allowed_path_or_a_quoted_message_is_not_a_denial() {
        assert!(notes("cat: /open/x: Permission denied\nassert message == 'Permission denied'").is_empty());
    }
}
