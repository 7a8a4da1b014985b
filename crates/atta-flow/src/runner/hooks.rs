//! Reads a JavaScript test file to find out whether a failure came from a hook. Vitest reports a failed `beforeEach`
//! like a failed test. Jest does the same if the hook is asynchronous.

use std::collections::BTreeMap;
use std::ops::Range;

use super::name::VaryingFolders;

atta_text::patterns! {
    flags "m";
    FRAME = r"^ +(?:❯ (?:[^ /\n]+ )?|at (?:async )?(?:.* \()?)(?:file://)?(.+):([0-9]+):([0-9]+)\)?$";
    /// Comments and strings are matched so that the brackets and words inside them are skipped.
    TOKEN = concat!(
        r#"//.*|/\*(?s:.*?)(?:\*/|\z)|'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*"|`(?:[^`\\]|\\(?s:.))*`|\\.|\.[[:word:]]+|"#,
        r"(?-u:\b)(?:(?<hook>(?:before|after)(?:Each|All))|(?<test>it|test|describe)(?:\.[[:word:]]+)*) *\(|[()]",
    );
}

/// A line and a column, both counted from 1.
type Position = (usize, usize);

pub struct Hooks<'a> {
    folders: &'a VaryingFolders<'a>,
    source: &'a dyn Fn(&str) -> Option<String>,
    by_file: BTreeMap<String, Vec<Range<Position>>>,
}

impl<'a> Hooks<'a> {
    pub fn new(folders: &'a VaryingFolders<'a>, source: &'a dyn Fn(&str) -> Option<String>) -> Self {
        Self { folders, source, by_file: BTreeMap::new() }
    }

    /// Returns true if the outermost stack frame in the project's own code is inside a hook.
    pub fn caused(&mut self, stack: &str) -> bool {
        // If the stack includes Jest's call of the test body, the failure is certainly not in a hook.
        if stack.contains("at _callCircusTest ") {
            return false;
        }
        let stack = stack.split("\nCaused by: ").next().unwrap_or(stack);
        let own = FRAME
            .captures_iter(stack)
            .filter(|frame| !frame[1].contains("node_modules") && !frame[1].starts_with("node:"));
        let Some(frame) = own.last() else { return false };
        let position = (frame[2].parse().unwrap_or(0), frame[3].parse().unwrap_or(0));
        let path = self.folders.strip(&frame[1]);
        // A test controls the stack's text, so a path that leaves the project is not read.
        if path.split('/').any(|part| ["", ".."].contains(&part)) {
            return false;
        }
        let read = |path: &String| (self.source)(path).map_or_else(Vec::new, |text| hooks_in(&text));
        let hooks = self.by_file.entry(path).or_insert_with_key(read);
        hooks.get(hooks.partition_point(|hook| hook.end <= position)).is_some_and(|hook| hook.contains(&position))
    }
}

/// Returns the range of each hook. A hook ends at its closing bracket, or at the next test if a bracket was miscounted.
fn hooks_in(source: &str) -> Vec<Range<Position>> {
    let (mut hooks, mut open, mut depth) = (Vec::new(), None, 0_usize);
    let (mut position, mut done) = ((1, 1), 0);
    for token in TOKEN.captures_iter(source) {
        let start = token.get_match().start();
        for c in source[done..start].chars() {
            position = if c == '\n' { (position.0 + 1, 1) } else { (position.0, position.1 + c.len_utf16()) };
        }
        done = start;
        match &token[0] {
            _ if token.name("test").is_some() => depth = 0,
            _ if token.name("hook").is_some() && open.is_none() => (open, depth) = (Some(position), 1),
            "(" => depth += 1,
            ")" => depth = depth.saturating_sub(1),
            _ => {}
        }
        hooks.extend(open.take_if(|_| depth == 0).map(|start| start..position));
    }
    hooks
}
