//! Reads stack frames in the SDKs' form and in the API's form, and ranks them by how likely each is the cause.

use serde_json::Value;

use crate::cut;
use crate::json::Lenient;
use crate::signals::finding::LONGEST_LOCATION;

const LIBRARY_FOLDERS: [&str; 10] = [
    "site-packages/",
    "dist-packages/",
    "/lib/python",
    "node_modules/",
    "/gems/",
    "/vendor/",
    "/pkg/mod/",
    "/go/src/runtime/",
    "/.cargo/registry/",
    "/rustc/",
];

pub struct Frame {
    pub path: String,
    /// The name is empty for an anonymous function.
    pub function: String,
    pub line: Option<u64>,
    /// A frame with a lower value is more likely to be the application's own code.
    distance: u8,
}

impl Frame {
    pub fn new(frame: &Value) -> Option<Self> {
        let either = |sdk: &str, api: &str| frame.get(sdk).unwrap_or(&frame[api]);
        let plain = |value: &Value| cut(value.text(), LONGEST_LOCATION).split('?').next().map(str::to_owned);
        let (name, whole) = (plain(&frame["filename"])?, plain(either("abs_path", "absPath"))?);
        let on_jvm = [".java", ".kt", ".scala", ".groovy"].iter().any(|end| name.ends_with(end)) && !name.contains('/');
        let path = match frame["module"].text().rsplit_once('.') {
            Some((package, _)) if on_jvm => format!("{}/{name}", package.replace('.', "/")),
            // The longer path tells files of the same name apart.
            _ if whole.ends_with(&name) => whole.clone(),
            _ => name,
        };
        if path.is_empty() || path.starts_with(['<', '[']) {
            return None;
        }
        // The in-app flag is unreliable: SDKs set it for libraries, and servers clear it for the application.
        let folders = format!("{whole} {path}").replace('\\', "/");
        let library = LIBRARY_FOLDERS.iter().any(|folder| folders.contains(folder)) || path.starts_with("node:");
        let distance = 2 * u8::from(library) + u8::from(either("in_app", "inApp") != true);
        let function = cut(frame["function"].text(), 200);
        let named = function.contains(char::is_alphanumeric) && !matches!(function, "<anonymous>" | "<unknown>");
        let function = if named { function.to_owned() } else { String::new() };
        Some(Self { path, function, line: either("lineno", "lineNo").as_u64(), distance })
    }

    pub fn place(&self) -> (&'static str, String) {
        match self.function.as_str() {
            "" => ("file", self.path.clone()),
            function => ("function", format!("{}::{function}", self.path)),
        }
    }

    /// Returns a name that is the same in every release, wherever that is installed.
    pub fn name(&self) -> String {
        format!("{} {}", self.path.rsplit(['/', '\\']).next().unwrap_or_default(), self.function)
    }

    pub fn describe(&self) -> String {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        let joint = if self.function.is_empty() { "" } else { " in " };
        format!("{}{line}{joint}{}", self.path, self.function)
    }
}

/// Lists the frames innermost first, starting with the exception that was raised last.
pub fn frames<'a>(owners: impl DoubleEndedIterator<Item = &'a Value>) -> Vec<Frame> {
    let all = owners.flat_map(|owner| owner["stacktrace"]["frames"].items());
    let mut frames: Vec<_> = all.rev().filter_map(Frame::new).collect();
    // Ruby gives an operator its own frame, on its caller's line.
    frames.dedup_by(|outer, inner| {
        let same = inner.function.is_empty() && (&inner.path, inner.line) == (&outer.path, outer.line);
        if same {
            inner.function = std::mem::take(&mut outer.function);
        }
        same
    });
    frames
}

pub fn best_first(frames: &[Frame]) -> Vec<&Frame> {
    let mut ranked: Vec<_> = frames.iter().collect();
    ranked.sort_by_key(|frame| frame.distance);
    ranked
}
