//! Regular expressions that are written in the code.

use regex::Regex;

/// Declares regular expressions as statics. Each one is compiled when it is first used.
///
/// A first line such as `flags "m";` sets flags for all of them.
///
/// ```
/// atta_text::patterns! {
///     NUMBER = "[0-9]+";
/// }
/// assert!(NUMBER.is_match("line 12"));
/// ```
#[macro_export]
macro_rules! patterns {
    (flags $flags:literal; $($(#[$note:meta])* $visibility:vis $name:ident = $text:expr;)*) => {$(
        $(#[$note])*
        $visibility static $name: ::std::sync::LazyLock<$crate::__macros::Regex> =
            ::std::sync::LazyLock::new(|| $crate::__macros::compile($flags, $text));
    )*};
    ($($(#[$note:meta])* $visibility:vis $name:ident = $text:expr;)*) => {
        $crate::patterns! { flags ""; $($(#[$note])* $visibility $name = $text;)* }
    };
}

pub fn compile(flags: &str, text: impl AsRef<str>) -> Regex {
    let flags = if flags.is_empty() { String::new() } else { format!("(?{flags})") };
    Regex::new(&(flags + text.as_ref())).expect("a pattern in the code is valid")
}
