//! The messages from the reaper to the worker. They are sent as JSON on the standard error that the command also uses.

use std::io;

use serde::{Deserialize, Serialize};

/// This marker comes before each notice.
const MARKER: &str = "step-reaper: ";

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Notice {
    /// The command exited, but left processes running.
    Leftovers,
    /// The sandbox denied these paths to a watched command.
    Denied(Vec<String>),
    /// The reaper refused to reserve this many bytes, because the disk would have been nearly full.
    TooLargeForDisk(u64),
}

impl Notice {
    fn to_line(&self) -> io::Result<String> {
        Ok(format!("{MARKER}{}\n", serde_json::to_string(self)?))
    }

    pub fn send(&self) {
        // A single write keeps the notice in one piece. The worker may be gone, so an error is ignored.
        let _ = self.to_line().and_then(|line| io::Write::write_all(&mut io::stderr(), line.as_bytes()));
    }

    /// Splits a line into the command's last output, which had no newline, and the notice after it.
    pub fn split_from(line: &str) -> Option<(&str, Self)> {
        let (output, notice) = line.rsplit_once(MARKER)?;
        Some((output, serde_json::from_str(notice).ok()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_notice_is_found_after_output_without_a_newline() {
        for notice in [Notice::Leftovers, Notice::Denied(vec!["/a \"b\"\n".into()])] {
            let line = format!("50%{}", notice.to_line().unwrap());
            assert_eq!(Notice::split_from(line.trim_end()), Some(("50%", notice)));
        }
        assert_eq!(Notice::split_from("step-reaper: not a notice"), None);
    }
}
