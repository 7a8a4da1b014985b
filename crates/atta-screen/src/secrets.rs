//! Finds and masks secrets: values that atta knows, and keys of well-known shapes.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use atta_wire::Report;
use atta_wire::report::Body;
use regex::bytes::{Regex, RegexBuilder};
use serde_json::{Map, Value};

use crate::logins;

const MASK: &str = "[masked]";
/// A shorter value could be an ordinary word, unless the user has said that it is secret.
const SHORTEST_GUESSED: usize = 12;
const SHORTEST_NAMED: usize = 6;

const SHAPES: [(&str, &str); 14] = [
    (
        "a private key",
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:[A-Za-z0-9+/=\s:,]|\\[nr]|\xE2\x8F\x8E|-[A-Za-z0-9]){60,}",
    ),
    ("a GitHub token", r"\b(?:gh[pousr]_[A-Za-z0-9]{36,}|ghs_[0-9]+_[\w.-]{36,}|github_pat_\w{50,})"),
    ("a GitLab token", r"\bgl(?:pat|dt|rt|ptt)-[\w.-]{20,}"),
    ("an Anthropic key", r"\bsk-ant-[a-z]+[0-9]*-[\w-]{20,}"),
    ("an OpenAI key", r"\bsk-(?:(?:proj|svcacct|admin)-[\w-]{40,}|[A-Za-z0-9]{48})"),
    ("an AWS access key", r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    ("a Google API key", r"\bAIza[\w-]{35}"),
    ("a Slack credential", r"\bxox[abeprs]-[0-9]+-[A-Za-z0-9-]{10,}|hooks\.slack\.com/services/\w+/\w+/\w{20,}"),
    ("a Stripe key", r"\b[sr]k_live_[A-Za-z0-9]{20,}"),
    ("a registry token", r"\b(?:npm_[A-Za-z0-9]{36}|pypi-AgE[\w-]{50,})"),
    ("a Notion token", r"\b(?:ntn_[A-Za-z0-9]{40,}|secret_[A-Za-z0-9]{43})"),
    ("an Atlassian token", r"\bATATT3[\w=-]{100,}"),
    ("a Linear key", r"\blin_(?:api|oauth)_[A-Za-z0-9]{40,}"),
    ("a Sentry token", r"\bsntry[su]_[\w+/=]{40,}"),
];

static SHAPE: LazyLock<Regex> = LazyLock::new(|| {
    let groups: Vec<String> = SHAPES.iter().map(|(_, shape)| format!("({shape})")).collect();
    RegexBuilder::new(&groups.join("|")).unicode(false).build().expect("the patterns are fixed")
});

#[derive(Clone, Default)]
pub struct Secrets {
    /// Maps each known secret value to the name that messages use for it.
    values: BTreeMap<String, String>,
    masks_logins: bool,
}

impl std::fmt::Debug for Secrets {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.values.values()).finish()
    }
}

/// Returns each key of a well-known shape in `text`, with the name of its kind.
pub fn shapes(text: &[u8]) -> impl Iterator<Item = (&[u8], &'static str)> {
    SHAPE.captures_iter(text).filter_map(|found| {
        let (index, key) = found.iter().skip(1).enumerate().find_map(|(index, key)| Some((index, key?)))?;
        // Vendors use such keys as examples in their documentation.
        let sample = ["EXAMPLE", "XXXXXXXX", "xxxxxxxx"].iter().any(|sign| contains(key.as_bytes(), sign));
        (!sample).then_some((key.as_bytes(), SHAPES[index].0))
    })
}

fn contains(text: &[u8], value: &str) -> bool {
    memchr::memmem::find(text, value.as_bytes()).is_some()
}

fn mask_places(places: Vec<Range<usize>>, text: Cow<str>) -> Cow<str> {
    if places.is_empty() {
        return text;
    }
    let (mut masked, mut copied) = (String::new(), 0);
    for place in places {
        masked.extend(text.get(copied..place.start).into_iter().flat_map(|before| [before, MASK]));
        copied = copied.max(place.end);
    }
    (masked + &text[copied..]).into()
}

impl Secrets {
    pub const NONE: Self = Self { values: BTreeMap::new(), masks_logins: false };

    /// Also masks `password=…` and the logins in addresses. This is for tasks and deposits, which come from outside.
    /// The output of a test keeps them, because an agent must be able to see why the test failed.
    pub fn and_logins(&self) -> Self {
        Self { masks_logins: true, ..self.clone() }
    }

    /// Adds a value that the user has named as a secret.
    pub fn add(&mut self, name: &str, value: &str) {
        let lines =
            value.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_NAMED && !line.starts_with("-----"));
        self.values.extend(lines.map(|line| (line.to_owned(), format!("the value of {name}"))));
    }

    /// Adds a setting's value if its name and value suggest a secret, or if it is a URL with a password.
    pub fn consider(&mut self, name: &str, value: &str) {
        let upper = name.to_uppercase();
        let sounds_secret =
            ["KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "AUTH"].iter().any(|word| upper.ends_with(word));
        let password = value.split_once("://").and_then(|(_, rest)| rest.split('/').next()?.rsplit_once('@'));
        let value = match password {
            Some((user, _)) => user.split_once(':').map_or(user, |(_, password)| password),
            None if sounds_secret && !value.starts_with('/') => value,
            None => "",
        };
        if value.len() >= SHORTEST_GUESSED {
            self.add(name, value);
        }
    }

    /// Adds the likely secrets in a file of settings, such as `.env`, `.npmrc` or a login in JSON.
    pub fn consider_file(&mut self, text: &str) {
        if let Ok(json) = serde_json::from_str(text) {
            return self.consider_json("", &json);
        }
        let words: Vec<&str> = text.split_whitespace().collect();
        // `.netrc` has the word `password` before each password.
        words.windows(2).filter(|pair| pair[0] == "password").for_each(|pair| self.consider("password", pair[1]));
        for (name, value) in text.lines().filter_map(|line| line.split_once('=')) {
            self.consider(
                name.trim().rsplit([' ', ':']).next().unwrap_or(name),
                value.trim().trim_matches(['"', '\'']),
            );
        }
    }

    fn consider_json(&mut self, name: &str, json: &Value) {
        match json {
            Value::String(value) if ["access", "refresh"].contains(&name) => self.add(name, value),
            Value::String(value) => self.consider(name, value),
            Value::Object(fields) => fields.iter().for_each(|(name, value)| self.consider_json(name, value)),
            _ => {}
        }
    }

    /// Returns each known value in `text`, with its name.
    pub fn known<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = (&'a [u8], &'a str)> {
        self.values
            .iter()
            .filter(|(value, _)| contains(text, value))
            .map(|(value, name)| (value.as_bytes(), name.as_str()))
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut masked = Cow::Borrowed(text);
        if text.len() < SHORTEST_NAMED {
            return masked;
        }
        if SHAPE.is_match(text.as_bytes()) && shapes(text.as_bytes()).next().is_some() {
            let replace = |found: &regex::bytes::Captures| {
                if shapes(&found[0]).next().is_some() { MASK.into() } else { found[0].to_vec() }
            };
            masked = String::from_utf8_lossy(&SHAPE.replace_all(text.as_bytes(), replace)).into_owned().into();
        }
        // In reverse order, a value is masked before a shorter one that it starts with.
        for value in self.values.keys().rev().filter(|value| contains(text.as_bytes(), value)) {
            masked = masked.replace(value, MASK).into();
        }
        if self.masks_logins { mask_places(logins::find(&masked), masked) } else { masked }
    }

    pub fn mask_in_place(&self, text: &mut String) {
        if let Cow::Owned(masked) = self.mask(text) {
            *text = masked;
        }
    }

    pub fn mask_json(&self, json: &mut Value) {
        match json {
            Value::String(text) => self.mask_in_place(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_json(item)),
            Value::Object(fields) => self.mask_fields(fields),
            // A PIN may be written as a number.
            Value::Number(number) if !self.values.is_empty() && self.values.contains_key(&number.to_string()) => {
                *json = MASK.into();
            }
            _ => {}
        }
    }

    /// Masks the names of the fields as well as their values.
    pub fn mask_fields(&self, fields: &mut Map<String, Value>) {
        if fields.keys().any(|name| matches!(self.mask(name), Cow::Owned(_))) {
            *fields =
                std::mem::take(fields).into_iter().map(|(name, value)| (self.mask(&name).into(), value)).collect();
        }
        for (name, value) in fields {
            match value {
                Value::String(text) if self.masks_logins && logins::is_field(name, text) => *text = MASK.into(),
                value => self.mask_json(value),
            }
        }
    }

    /// Masks a worker's report, except for a role's result, which is masked as JSON.
    pub fn mask_report(&self, report: &mut Report) {
        let mut texts: Vec<&mut String> =
            report.notes.iter_mut().map(|note| &mut note.text).chain(&mut report.files).collect();
        for refusal in report.refusals.iter_mut().flat_map(|refusals| &mut refusals.listed) {
            // A host's name is in lower case, whatever the command wrote.
            if self.values.keys().any(|value| refusal.host.contains(&value.to_lowercase())) {
                (refusal.host, refusal.entry) = (MASK.into(), MASK.into());
            }
            texts.extend([&mut refusal.host, &mut refusal.entry]);
        }
        texts.extend(report.left_out.iter_mut().map(|left| &mut left.path));
        texts.extend(report.spend.iter_mut().flat_map(|spend| &mut spend.models).map(|usage| &mut usage.model));
        let checks = match &mut report.body {
            Some(Body::Failure(failure)) => {
                texts.push(&mut failure.message);
                &mut [][..]
            }
            Some(Body::Checks(result)) => &mut result.checks,
            Some(Body::Judged(judged)) => {
                texts.push(&mut judged.summary);
                &mut judged.checks
            }
            _ => &mut [],
        };
        // The names of tests were masked when their report was read.
        for check in checks {
            texts.extend([&mut check.detail, &mut check.tail]);
            texts.extend(check.denials.iter_mut().chain(&mut check.rewritten));
        }
        texts.into_iter().for_each(|text| self.mask_in_place(text));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_values_and_shapes_are_masked_and_ordinary_text_is_not() {
        let mut secrets = Secrets::default();
        secrets.consider_file("export API_KEY='0123456789ab'\nDB_PASSWORD=postgres\nURL=pg://me:long-password@db/x\nMODE=a-long-plain-value");
        secrets.consider_file(r#"{"oauth": {"accessToken": "login-0123456789"}}"#);
        let key = format!("-----BEGIN RSA PRIVATE KEY-----\n{}\n", "MIIE".repeat(20));
        let text = format!("鍵0123456789ab long-password login-0123456789 ghp_{} {key}-----END", "a1".repeat(18));
        assert_eq!(secrets.mask(&text), "鍵[masked] [masked] [masked] [masked] [masked]-----END");
        let plain = "postgres a-long-plain-value AKIAIOSFODNN7EXAMPLE task-ant-hill -----BEGIN PRIVATE KEY-----";
        assert_eq!(secrets.mask(plain), plain);
    }

    #[test]
    fn text_from_outside_loses_its_logins_and_keeps_its_code() {
        let secrets = Secrets::NONE.and_logins();
        // The login is between the bars.
        for sample in [
            "psql host=db password=|hunter2| dbname=shop",
            "DB_PASSWORD=|a$b!c|で接続",
            "Server=db;Uid=sa;Pwd=|p@ss|;",
            "jdbc:postgresql://db/shop?user=a&password=|x1|&ssl=true",
            "connect(password = '|two words|')",
            r#"{\"password\": \"|x|\"}"#,
            "--api-key=|0123456789ab|",
            "postgres://|shop:p@ss#1|@db:5432/shop",
            "redis://|:x|@cache",
            "redis://|:password=1@cache|",
            "|shop:a/b|@tcp(db:3306)/shop",
            "jdbc:oracle:thin:|scott/tiger|@db",
        ] {
            let [before, login, after] = sample.split('|').collect::<Vec<_>>()[..] else { panic!() };
            let (text, masked) = (format!("{before}{login}{after}"), format!("{before}[masked]{after}"));
            assert_eq!((secrets.mask(&text), Secrets::NONE.mask(&text)), ((&masked).into(), (&text).into()));
            assert!(matches!(secrets.mask(&masked), Cow::Borrowed(_)), "{masked}");
        }
        let plain = "login(password=form.password, pwd=hash(word), token=name, secret=None) password==other PWD=/srv
            password: too short, password=$DB_PASSWORD password=<yours> password='' password=*** pg://me:${PASS}@db
            ssh://git@host:22/a http://host:80?to=a@b.example https://host/@scope/a:b@1";
        assert_eq!(secrets.mask(plain), plain);
        let mut json = serde_json::json!({"dbPassword": "x", "token": "name", "password_rule": "long"});
        secrets.mask_json(&mut json);
        assert_eq!(json, serde_json::json!({"dbPassword": "[masked]", "token": "name", "password_rule": "long"}));
    }
}
