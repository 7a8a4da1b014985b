//! Lends an agent a copy of a login file, and decides whether a changed copy is a renewal.

use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use atta_gateway::{read_json, replace_file};
use atta_sandbox::files;
use atta_text::{decode_lossy, english, is_one_of};
use serde_json::Value;

const LARGEST: usize = 1 << 20;
/// A renewal changes only the fields whose names end like this. A command or an address is never renewed.
const RENEWED: &str = "token expiry expirydate expiration expires expiresat expiresin expireson lastrefresh";

pub(crate) struct Loan {
    /// This is the copy's path in the private home.
    pub name: String,
    pub content: Vec<u8>,
    /// A renewal is saved in this file. It is `None` if the gateway saves renewals, or if the copy is a stand-in.
    pub original: Option<PathBuf>,
}

impl Loan {
    pub fn write(&self, home: &Path) -> io::Result<()> {
        let place = files::make_way(home, &self.name)?;
        std::fs::File::options().write(true).create_new(true).mode(0o600).open(place)?.write_all(&self.content)
    }

    pub fn remove(&self, home: &Path) {
        let _ = files::inside(home, &self.name).map(|copy| files::remove(&copy));
    }

    /// Saves the copy in the user's file if it was renewed, because a refresh token works only once. Returns a note if
    /// a changed copy was not saved.
    pub fn save_renewal(&self, home: &Path) -> Option<String> {
        let (original, copy) = (self.original.as_ref()?, files::read(home, &self.name, LARGEST).unwrap_or_default());
        // The user or another session may have logged in or out since, and that is newer.
        if copy == self.content || std::fs::read(original).ok()? != self.content {
            return None;
        }
        let file = original.display();
        if !is_renewal(&self.content, &copy) {
            return Some(english!("gateway.login_spoiled", file));
        }
        replace_file(original, &copy).err().map(|error| english!("gateway.login_not_saved", file, error))
    }
}

fn is_renewal(old: &[u8], new: &[u8]) -> bool {
    match read_json(old) {
        old @ Value::Object(_) => is_renewed_value("", &old, &read_json(new)),
        _ => {
            let (old, new) = (decode_lossy(old), decode_lossy(new));
            old.lines().count() == new.lines().count() && old.lines().zip(new.lines()).all(is_renewed_line)
        }
    }
}

fn may_change(name: &str) -> bool {
    let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "").to_lowercase();
    is_one_of(&name, "access refresh") || RENEWED.split(' ').any(|ending| name.ends_with(ending))
}

fn is_token(text: &str) -> bool {
    !text.is_empty() && !text.contains("://") && text.bytes().all(|byte| byte.is_ascii_graphic())
}

fn is_renewed_value(name: &str, old: &Value, new: &Value) -> bool {
    match (old, new) {
        _ if old == new => true,
        (Value::Object(old), Value::Object(new)) => {
            old.keys().all(|name| new.contains_key(name))
                && new.iter().all(|(name, new)| is_renewed_value(name, old.get(name).unwrap_or(&Value::Null), new))
        }
        (Value::String(_) | Value::Null, Value::String(new)) => may_change(name) && is_token(new),
        (Value::Number(_) | Value::Null, Value::Number(_)) => may_change(name),
        _ => false,
    }
}

fn is_renewed_line((old, new): (&str, &str)) -> bool {
    let fields = old.split_once([':', '=']).zip(new.split_once([':', '=']));
    let is_renewed = |((name, _), (new_name, value)): ((&str, &str), (&str, &str))| {
        name == new_name && may_change(name) && is_token(value.trim().trim_matches(['"', '\'']))
    };
    old == new || fields.is_some_and(is_renewed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_new_tokens_and_times_are_a_renewal() {
        let json = r#"{"a": {"access_token": "one", "expiry": 1, "token_uri": "u", "user": "me"}}"#;
        let lines = "user: me\r\ntoken: one\r\n";
        for (old, from, to, is_saved) in [
            (json, r#""one", "expiry": 1"#, r#""two", "expiry": 2, "id_token": "new""#, true),
            (json, r#"{"a""#, "\u{feff}{\"a\"", true),
            (json, r#""one""#, r#""""#, false),
            (json, r#""one""#, "null", false),
            (json, r#""access_token": "one", "#, "", false),
            (json, r#""me""#, r#""you""#, false),
            (json, r#""u""#, r#""other""#, false),
            (json, r#""me""#, r#""me", "helper": "run""#, false),
            (json, r#""me""#, r#""me", "awsAuthRefresh": "./run""#, false),
            (json, r#""me""#, r#""me", "token_command": "./run""#, false),
            (json, "}}", "}", false),
            (json, json, "{}", false),
            (lines, "one", "two", true),
            (lines, "one", "", false),
            (lines, "me", "you", false),
            (lines, "one", "two\nhelper: run", false),
        ] {
            assert_eq!(is_renewal(old.as_bytes(), old.replace(from, to).as_bytes()), is_saved, "{from} → {to}");
        }
    }
}
