//! Confines commands on macOS, through `sandbox-exec`.

use std::io;
use std::path::Path;
use std::process::Command;

use crate::Policy;

const PROGRAM: &str = "/usr/bin/sandbox-exec";

/// The last rule that matches wins.
const PRELUDE: &str = r#"(version 1)
(allow default)
(deny file-read-data file-write* signal process-info* appleevent-send lsopen job-creation)
(deny network-outbound (remote unix-socket))
(deny mach-lookup (global-name "com.apple.SecurityServer"))
(allow signal process-info* (target same-sandbox))
(allow file-read-data (literal "/"))
(allow file-read-data file-write* (require-all (regex #"^/dev/ttys[0-9]+") (extension "com.apple.sandbox.pty")))
"#;

const OPEN_NETWORK: &str = r#"(allow network-outbound (remote unix-socket (path-literal "/private/var/run/mDNSResponder")))
"#;

/// Seatbelt cannot tell one program's port from another's, so all of loopback stays open.
const CLOSED_NETWORK: &str = r#"(deny network-outbound (remote ip "*:*"))
(deny network-inbound (local ip "*:*"))
(deny mach-lookup (global-name "com.apple.dnssd.service"))
(allow network-outbound (remote ip "localhost:*"))
(allow network-inbound (local ip "localhost:*"))
"#;

#[cfg_attr(target_os = "linux", expect(dead_code))]
pub(crate) fn gaps(is_closed: bool) -> Result<Vec<&'static str>, &'static str> {
    if Path::new(PROGRAM).exists() {
        Ok(["daemons that outlive their step"]
            .into_iter()
            .chain(is_closed.then_some("connections to any port of this machine"))
            .collect())
    } else {
        Err("this system has neither Landlock nor Seatbelt")
    }
}

pub(crate) fn confined(program: &str, policy: &Policy, is_closed: bool) -> io::Result<Command> {
    let mut profile = [PRELUDE, if is_closed { CLOSED_NETWORK } else { OPEN_NETWORK }].concat();
    let (mut command, mut count) = (Command::new(PROGRAM), 0);
    // Paths are passed as parameters, so they need no quoting.
    let mut beneath = |path: &Path| {
        count += 1;
        command.arg("-D").arg(format!("P{count}={}", path.display()));
        format!(r#"(subpath (param "P{count}"))"#)
    };
    for (paths, writes) in [(&policy.read, false), (&policy.write, true)] {
        for path in paths {
            let place = beneath(path);
            let exceptions: String =
                policy.hidden_under(path).map(|hidden| format!(" (require-not {})", beneath(hidden))).collect();
            profile += &format!(
                "(allow file-read-data{} (require-all {place}{exceptions}))\n",
                if writes { " file-write*" } else { "" }
            );
            if writes {
                profile += &format!("(allow network-outbound (remote unix-socket {place}))\n");
            }
        }
    }
    command.args(["-p", &profile, "--", program]);
    Ok(command)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hidden_path_is_cut_out_of_the_grant_above_it() {
        let policy = Policy {
            read: vec!["/a".into()],
            write: vec!["/a/b/\"c".into()],
            hidden: vec!["/a/b".into()],
            ..Policy::default()
        };
        let command = confined("sh", &policy, true).unwrap();
        let args: Vec<_> = command.get_args().map(|arg| arg.to_str().unwrap()).collect();
        assert!(args[7].contains(CLOSED_NETWORK) && !args[7].contains("mDNSResponder"));
        assert_eq!(args[..6], ["-D", "P1=/a", "-D", "P2=/a/b", "-D", "P3=/a/b/\"c"]);
        assert!(args[7].contains(
            r#"(allow file-read-data (require-all (subpath (param "P1")) (require-not (subpath (param "P2")))))"#
        ));
        assert!(args[7].contains(r#"(allow file-read-data file-write* (require-all (subpath (param "P3"))))"#));
    }
}
