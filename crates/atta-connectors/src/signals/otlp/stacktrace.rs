//! Reads a stack trace as a runtime prints it, into frames as a Sentry SDK sends them.

use atta_field::limits::STACK_FRAMES;
use atta_text::patterns;
use regex::Captures;
use serde_json::{Value, json};

use crate::cut;

patterns! {
    PYTHON = r#"^[ |]*File "(?<file>[^"]+)", line (?<line>[0-9]+)(?:, in (?<function>.+))?$"#;
    JVM = r"^at (?:[^ (]*/)?(?<module>[^ (/]+)\.(?<function>[^.(]+)\((?<file>[^:()]+\.[a-z]+)(?::(?<line>[0-9]+))?\)";
    NODE = r"^at (?:async )?(?:(?<function>[^(]+) \()?(?<file>.+?):(?<line>[0-9]+):[0-9]+\)?(?: \{)?$";
    DOTNET = r"^at (?:[^(]*\.)?(?<function>[^.(]+)\(.*\) in (?<file>.+):line (?<line>[0-9]+)$";
    RUBY = r"^(?:from )?(?<file>[^ :]+):(?<line>[0-9]+):in [`'](?<function>[^']+)'";
    PHP = r"^#[0-9]+ (?<file>[^(]+)\((?<line>[0-9]+)\): ";
    GO = r"^(?<file>[^ ]+\.go):(?<line>[0-9]+)(?: \+0x[0-9a-f]+)?$";
}

fn frame(found: &Captures, function: &str) -> Value {
    let part = |name| found.name(name).map(|part| part.as_str());
    json!({
        "filename": part("file"),
        "module": part("module"),
        "function": part("function").unwrap_or(function),
        "lineno": part("line").and_then(|line| line.parse::<u64>().ok()),
        // Only a class's path does not show whether it is a library's.
        "in_app": part("module").is_none().then_some(true),
    })
}

/// Returns the frames, outermost first.
pub fn frames(text: &str) -> Vec<Value> {
    let lines = || text.lines().map(|line| cut(line.trim(), 2000));
    let mut frames: Vec<Value> = lines().filter_map(|line| Some(frame(&PYTHON.captures(line)?, ""))).collect();
    if !frames.is_empty() {
        return frames.split_off(frames.len().saturating_sub(STACK_FRAMES));
    }
    // The other runtimes print the innermost frame first. Go has the function on the line before the file.
    let read = |(line, before): (&str, &str)| {
        let found = [&JVM, &DOTNET, &NODE, &RUBY, &PHP].into_iter().find_map(|pattern| pattern.captures(line));
        let call = before.rsplit_once('(').map_or(before, |(name, _)| name);
        found.map(|found| frame(&found, "")).or_else(|| Some(frame(&GO.captures(line)?, call.rsplit('.').next()?)))
    };
    frames.extend(lines().zip([""].into_iter().chain(lines())).filter_map(read).take(STACK_FRAMES));
    frames.reverse();
    frames
}
