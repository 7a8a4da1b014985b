//! Renders the messages in `templates/`. Its README says how to write one.

#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Serde, Value};
use minijinja::{AutoEscape, Environment, UndefinedBehavior};

use crate::language::Language;
use crate::plain::fenced;

/// Renders a message in a [`Language`](crate::Language). As in a struct, `key` is short for `key = key`.
///
/// For example: `message!(language, "field.title", location = hotspot.location)`.
#[macro_export]
macro_rules! message {
    ($language:expr, $name:literal $(, $key:ident $(= $value:expr)?)* $(,)?) => {
        $crate::__macros::render($language, $name, [$((stringify!($key), $crate::__value!($key $(, $value)?))),*])
    };
}

/// Renders a message that exists only in English, such as a part of a prompt.
#[macro_export]
macro_rules! english {
    ($($arguments:tt)*) => { $crate::message!($crate::Language::English, $($arguments)*) };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __value {
    ($key:ident) => {
        $crate::__value!($key, $key)
    };
    ($key:ident, $value:expr) => {{
        #[allow(unused_imports, reason = "each value needs only one of the two")]
        use $crate::__macros::{AsData as _, AsText as _};
        (&$crate::__macros::Argument(&$value)).value()
    }};
}

/// Lists each file of `templates/` as its path without the ending, and its content.
macro_rules! files {
    ($($path:literal)*) => { &[$(($path, include_str!(concat!("../../templates/", $path, ".j2")))),*] };
}

const FILES: &[(&str, &str)] = files! {
    "en/acceptance" "ja/acceptance"
    "en/announce" "ja/announce"
    "en/audit"
    "en/attachment"
    "en/branch" "ja/branch"
    "en/canary"
    "en/candidates" "ja/candidates"
    "en/check"
    "en/before_after" "ja/before_after"
    "en/ci" "ja/ci"
    "en/cli"
    "en/config"
    "en/connector"
    "en/console" "ja/console"
    "en/closed_network" "ja/closed_network"
    "en/hosts"
    "en/proxy"
    "en/delivery"
    "en/deposit"
    "en/digest" "ja/digest"
    "en/doctor"
    "en/edge"
    "en/eval"
    "en/eval_page" "ja/eval_page"
    "en/evidence" "ja/evidence"
    "en/field" "ja/field"
    "en/flow_file"
    "en/gateway"
    "en/git"
    "en/halt"
    "en/init"
    "en/investigation"
    "en/junit"
    "en/learning"
    "en/limits"
    "en/local"
    "en/mcp"
    "en/next_step"
    "en/note"
    "en/packages"
    "en/page" "ja/page"
    "en/page_colony" "ja/page_colony"
    "en/page_drift" "ja/page_drift"
    "en/page_field" "ja/page_field"
    "en/page_records" "ja/page_records"
    "en/page_run" "ja/page_run"
    "en/page_words" "ja/page_words"
    "en/progress"
    "en/prompt"
    "en/pull_request" "ja/pull_request"
    "en/refusal"
    "en/report" "ja/report"
    "en/result"
    "en/review" "ja/review"
    "en/runner"
    "en/schema"
    "en/screen"
    "en/setup_secrets" "ja/setup_secrets"
    "en/show"
    "en/signal"
    "en/start_run"
    "en/status"
    "en/step"
    "en/steering"
    "en/stop"
    "en/team"
    "en/storage"
    "en/task" "ja/task"
    "en/text"
    "en/ticket" "ja/ticket"
    "en/tracker"
    "en/triage" "ja/triage"
    "en/unproven" "ja/unproven"
    "en/waits"
    "en/worker"
};

/// A line that starts with this begins a message, and gives its name.
const HEADER: &str = "\n=== ";

/// The environment compiles each message when it is first used, so start-up pays for none of them.
static TEMPLATES: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut templates = Environment::empty();
    templates.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build().unwrap_or_default());
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.set_auto_escape_callback(|_| AutoEscape::None);
    templates.add_filter("fenced", |text: &str| fenced(text));
    templates.add_filter("join", minijinja::filters::join);
    templates.set_loader(|path| Ok(source(path).map(str::to_owned)));
    templates
});

/// Returns the name and the source of each message in a file. The text before the first one is a comment.
fn messages(file: &str) -> impl Iterator<Item = (&str, &str)> {
    let parts = file.split(HEADER).skip(1).map(|part| part.split_once('\n').unwrap_or((part, "")));
    parts.map(|(name, source)| (name, source.trim_end()))
}

/// `path` is such as `en/prompt.brief`.
fn source(path: &str) -> Option<&'static str> {
    let (file, name) = path.split_once('.')?;
    let (_, content) = FILES.iter().find(|(known, _)| *known == file)?;
    messages(content).find(|(known, _)| *known == name).map(|(_, source)| source)
}

/// A value for a template. It is passed as data if its type is `Serialize`, and otherwise as its `Display` text.
pub struct Argument<'a, T: ?Sized>(pub &'a T);

pub trait AsData {
    fn value(&self) -> Value;
}

impl<T: serde::Serialize + ?Sized> AsData for Argument<'_, T> {
    fn value(&self) -> Value {
        Value::from(Serde(self.0))
    }
}

pub trait AsText {
    fn value(&self) -> Value;
}

// The extra reference makes the compiler choose this method only where `AsData` does not apply.
impl<T: std::fmt::Display + ?Sized> AsText for &Argument<'_, T> {
    fn value(&self) -> Value {
        Value::from(self.0.to_string())
    }
}

/// A broken template must not stop a run, so the error takes the place of the message.
pub fn render<const N: usize>(language: Language, name: &str, values: [(&'static str, Value); N]) -> String {
    render_path(&format!("{}/{name}", language.code()), Value::from_pairs(values))
        .unwrap_or_else(|error| format!("[atta could not write the message {name}: {error}]"))
}

fn render_path(path: &str, values: Value) -> Result<String, minijinja::Error> {
    let mut text = TEMPLATES.get_template(path)?.render(values)?;
    text.truncate(text.trim_end_matches('\n').len());
    Ok(text)
}
