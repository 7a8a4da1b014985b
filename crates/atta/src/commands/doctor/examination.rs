//! Collects and prints what `atta doctor` finds.

use console::style;
use serde::Serialize;

use crate::exit::problems_of;
use crate::output::{print, safe};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Status {
    Ok,
    Warning,
    Error,
}

#[derive(Serialize)]
pub(super) struct Line {
    part: String,
    status: Status,
    message: String,
    hint: String,
}

#[derive(Default)]
pub(super) struct Examination(pub Vec<Line>);

impl Examination {
    pub(super) fn note(&mut self, part: &str, status: Status, message: &str, hint: &str) {
        self.0.push(Line { part: part.to_owned(), status, message: message.to_owned(), hint: hint.to_owned() });
    }

    /// Records that a part works, in the words of `describe`, or records what is wrong with it.
    pub(super) fn test<T>(
        &mut self,
        part: &str,
        result: Result<T, impl Into<anyhow::Error>>,
        describe: impl FnOnce(&T) -> String,
    ) -> Option<T> {
        match result.map_err(Into::into) {
            Ok(value) => {
                self.note(part, Status::Ok, &describe(&value), "");
                Some(value)
            }
            Err(error) => {
                problems_of(&error)
                    .0
                    .iter()
                    .for_each(|problem| self.note(part, Status::Error, &problem.headline(), &problem.hint));
                None
            }
        }
    }

    pub(super) fn has_no_error(&self) -> bool {
        self.0.iter().all(|line| line.status != Status::Error)
    }
}

pub(super) fn show(line: &Line) {
    let mark = match line.status {
        Status::Ok => style("ok     ").green(),
        Status::Warning => style("warning").yellow(),
        Status::Error => style("error  ").red(),
    };
    let hint = if line.hint.is_empty() { String::new() } else { format!("\n        hint: {}", line.hint) };
    print(&format!("{mark} {}", safe(&format!("{}: {}{hint}", line.part, line.message))));
}
