//! Finds logins that only their place gives away, such as `password=…` or the user and password in an address.

use std::ops::Range;

use regex::Captures;

/// The name of a setting that holds a login ends with one of these words.
const PASSWORDS: [&str; 4] = ["password", "passwd", "passphrase", "pwd"];
const KEYS: [&str; 7] = ["secret", "token", "apikey", "api_key", "api-key", "access_key", "secret_key"];
/// A shorter token or key is more likely a word of a program, as in `token=name`.
const SHORTEST_KEY: usize = 12;
const NO_VALUE: [&str; 7] = ["false", "nil", "no", "none", "null", "true", "undefined"];

atta_text::patterns! {
    /// A value without quotes counts only directly after `=`, because prose and code have spaces or a colon there.
    SETTING = format!("(?i-u:(?<name>{}|(?<key>{})))", PASSWORDS.join("|"), KEYS.join("|")) + concat!(
        r#"(?:\\?["']?[ \t]*(?:=>|[=:])[ \t]*\\?(?:"(?<double>[^"\\\n]+)\\?"|'(?<single>[^'\n]+)')"#,
        r#"|=(?<bare>[!#-%(*-:=?-\[\]-_a-~]+))"#
    );
    /// These are a URL, an address for Go's MySQL driver, and one for Oracle's JDBC driver.
    ADDRESS = concat!(
        r#"://(?<url>[^ \t\n/:"'`]*:[^ \t\n/"'`]+)@"#,
        r#"|(?<mysql>[A-Za-z0-9_.-]+:[^ \t\n"'`]+)@(?:tcp|unix)\("#,
        r#"|jdbc:oracle:[a-z]+:(?<oracle>[^ \t\n/@]+/[^ \t\n@]+)@"#
    );
    PORT_AND_QUERY = "^[0-9]+[?#]";
}

/// Returns true for text that stands for a value, such as `$PASSWORD`, `<password>` or `***`.
fn is_placeholder(value: &str) -> bool {
    let is_variable = |name: &str| name.chars().all(|c| c.is_ascii_uppercase() || c == '_');
    ["${", "$(", "{", "<", "%s", "%(", "[masked"].iter().any(|start| value.starts_with(start))
        || value.strip_prefix('$').is_some_and(is_variable)
        || value.chars().all(|c| "*.…?".contains(c))
        || NO_VALUE.contains(&&*value.to_lowercase())
}

fn is_secret(name: &str, is_key: bool, value: &str) -> bool {
    let is_folder = name.eq_ignore_ascii_case("pwd") && value.starts_with('/');
    !(is_placeholder(value) || is_folder || (is_key && value.len() < SHORTEST_KEY))
}

/// Returns true for code that passes a value on, such as `hash(word)`, `form["word"]` or `user.password`.
fn is_code(name: &str, value: &str) -> bool {
    let is_path = |text: &str| text.chars().all(|c| c.is_ascii_alphabetic() || c == '_' || c == '.');
    let start = value.split(['(', '[']).next().unwrap_or(value);
    let is_passed_on = start != value || value.to_lowercase().ends_with(&name.to_lowercase());
    value.starts_with('=') || (is_path(start) && is_passed_on)
}

fn in_setting(found: Captures) -> Option<Range<usize>> {
    let (name, bare) = (&found["name"], found.name("bare"));
    let whole = bare.or(found.name("double")).or(found.name("single"))?;
    let value = if bare.is_some() { whole.as_str().trim_end_matches(',') } else { whole.as_str() };
    let is_login = is_secret(name, found.name("key").is_some(), value) && !(bare.is_some() && is_code(name, value));
    is_login.then(|| whole.start()..whole.start() + value.len())
}

fn in_address(found: Captures) -> Option<Range<usize>> {
    let login = found.iter().skip(1).flatten().next()?;
    let (_, password) = login.as_str().split_once([':', '/'])?;
    (!is_placeholder(password) && !PORT_AND_QUERY.is_match(password)).then(|| login.range())
}

/// Returns the place of each login in `text`, in order. Two of them may overlap.
pub(crate) fn find(text: &str) -> Vec<Range<usize>> {
    let mut places = Vec::new();
    // Most texts have none of these signs, and a pattern is compiled only when it is first used.
    if text.contains(['=', '"', '\'']) {
        places.extend(SETTING.captures_iter(text).filter_map(in_setting));
    }
    if text.contains('@') {
        places.extend(ADDRESS.captures_iter(text).filter_map(in_address));
    }
    places.sort_by_key(|place| place.start);
    places
}

/// Returns true if a field of this name and value holds a login.
pub(crate) fn is_field(name: &str, value: &str) -> bool {
    let ends_with = |word: &&str| {
        name.get(name.len().saturating_sub(word.len())..).is_some_and(|end| end.eq_ignore_ascii_case(word))
    };
    let is_key = KEYS.iter().any(ends_with);
    (is_key || PASSWORDS.iter().any(ends_with)) && is_secret(name, is_key, value)
}
