//! Reads stack frames in the SDKs' form and in the API's form, and ranks them by how likely each is the cause.

use std::collections::{BTreeMap, HashSet};

use atta_field::limits::STACK_FRAMES;
use serde_json::{Value, json};

use crate::cut;
use crate::json::Lenient;
use crate::signals::finding::{LONGEST_LOCATION, MOST_FRAMES};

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

/// Code under these folders may be the repository's own, installed or vendored.
const MAYBE_OWN: [&str; 2] = ["-packages/", "vendor/"];
const JVM_RUNTIME: [&str; 6] = ["java/", "javax/", "jdk/", "sun/", "kotlin/", "scala/"];
/// This leaves room for the rest of a deposit's metadata.
const STACK_BYTES: usize = 48 << 10;

pub struct Frame {
    pub path: String,
    /// The name is empty for an anonymous function.
    pub function: String,
    pub line: Option<u64>,
    /// A frame with a lower value is more likely to be the application's own code.
    distance: u8,
    in_app: Option<bool>,
    library: bool,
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
        let library = LIBRARY_FOLDERS.iter().any(|folder| folders.contains(folder))
            || path.starts_with("node:")
            || (on_jvm && JVM_RUNTIME.iter().any(|package| path.starts_with(package)));
        let in_app = either("in_app", "inApp").as_bool();
        let distance = 2 * u8::from(library) + u8::from(in_app != Some(true));
        let function = cut(frame["function"].text(), 200);
        let named = function.contains(char::is_alphanumeric) && !matches!(function, "<anonymous>" | "<unknown>");
        let function = if named { function.to_owned() } else { String::new() };
        Some(Self { path, function, line: either("lineno", "lineNo").as_u64(), distance, in_app, library })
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

    /// Returns true if the source calls it the application's, and it is in no library.
    pub fn is_vouched_for(&self) -> bool {
        self.distance == 0
    }

    pub fn describe(&self) -> String {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        let joint = if self.function.is_empty() { "" } else { " in " };
        format!("{}{line}{joint}{}", self.path, self.function)
    }
}

/// Returns true if Python raised the exception by accident while it handled the one before. It lists both as a chain.
fn is_accident(exception: &Value) -> bool {
    let Some(frame) = exception["stacktrace"]["frames"].items().last() else { return false };
    let in_api = || frame["context"].items().iter().find(|line| line[0] == frame["lineNo"]).map(|line| &line[1]);
    let line = frame.get("context_line").or_else(in_api).map_or("", Lenient::text);
    let is_python = ["filename", "abs_path"].iter().any(|key| frame[key].text().ends_with(".py"));
    is_python && !line.trim().is_empty() && !line.contains("raise")
}

/// Lists the frames innermost first. `owners` has causes before what wraps them, and the frames keep that order.
pub fn frames(owners: &[Value]) -> Vec<Frame> {
    let (handled, failed) = owners.split_at(owners.iter().rposition(is_accident).unwrap_or(0));
    let all = failed.iter().chain(handled).flat_map(|owner| owner["stacktrace"]["frames"].items().iter().rev());
    let mut frames: Vec<_> = all.filter_map(Frame::new).collect();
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

/// Returns the frames between the failure and the application's own code, one for each file.
pub fn of_libraries(frames: &[Frame]) -> Vec<atta_field::Frame> {
    let is_class = |frame: &Frame| frame.path.ends_with(".java") || frame.path.ends_with(".kt");
    let inner = frames.iter().take_while(|frame| frame.library || (is_class(frame) && !frame.is_vouched_for()));
    let mut seen = HashSet::new();
    let written = inner.filter(|frame| seen.insert(&frame.path)).take(MOST_FRAMES).map(|frame| atta_field::Frame {
        path: frame.path.clone(),
        function: frame.function.replace(char::is_control, " "),
        line: frame.line,
        foreign: false,
    });
    written.collect()
}

/// Returns the innermost frame of each file that could be the repository's, for the field to choose from.
pub fn for_the_field(frames: &[Frame]) -> Value {
    // If a source marks some frames as the application's, it has looked at the others too.
    let is_marked = frames.iter().any(Frame::is_vouched_for);
    let possible = |frame: &&Frame| !frame.library || MAYBE_OWN.iter().any(|folder| frame.path.contains(folder));
    let mut seen = HashSet::new();
    let mut kept = Vec::from_iter(frames.iter().filter(possible).filter(|frame| seen.insert(&frame.path)).enumerate());
    // Of a stack that is too long, the likeliest frames and those near its two ends stay.
    let count = kept.len();
    kept.sort_by_key(|(depth, frame)| (frame.distance, (count - depth).min(*depth)));
    let mut bytes = 0;
    let written = kept.into_iter().take(STACK_FRAMES).map_while(|(depth, frame)| {
        let (path, function) =
            (frame.path.replace(char::is_control, " "), frame.function.replace(char::is_control, " "));
        let foreign = frame.in_app.map_or(is_marked, |in_app| !in_app);
        let written = json!(atta_field::Frame { path, function, line: frame.line, foreign });
        bytes += written.to_string().len() + 1;
        (bytes <= STACK_BYTES).then_some((depth, written))
    });
    BTreeMap::from_iter(written).into_values().collect()
}
