//! Reads the output of a command until it ends.

use atta_sandbox::{Ending, Event, Excess, MAX_OUTPUT_BYTES, Process};
use atta_text::english;

/// A command's exit status, or why it did not end by itself.
pub(crate) type Exit = Result<i32, String>;

pub(crate) fn over_limit(excess: Excess) -> String {
    english!("limits.command_ended", excess = excess.to_string())
}

pub(crate) async fn drain(process: &mut Process, mut hear: impl FnMut(&str)) -> Exit {
    loop {
        match process.next().await {
            Event::Line(_, line) => hear(&line),
            Event::Ended(Ending::Exited(code)) => return Ok(code),
            Event::Ended(Ending::TooMuchOutput) => {
                return Err(english!("worker.output_too_long", mib = MAX_OUTPUT_BYTES >> 20));
            }
            Event::Ended(Ending::OverLimit(excess)) => return Err(over_limit(excess)),
            Event::Ended(Ending::TimedOut(limit) | Ending::Silent(limit)) => {
                return Err(english!("worker.command_timed_out", limit = format!("{limit:?}")));
            }
            Event::Ended(Ending::Stopped | Ending::HungAfterResult) => return Err(english!("worker.command_stopped")),
        }
    }
}
