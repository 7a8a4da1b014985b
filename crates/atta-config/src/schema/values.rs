//! Values that are validated while they are parsed, so that an error has a line number.

use std::path::{Component, Path};
use std::time::Duration;

use atta_flow::definition::role::globs;
use atta_text::{english, is_name};
use globset::GlobSet;
use serde::Deserialize;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Span(pub Duration);

impl Span {
    pub const fn minutes(minutes: u64) -> Self {
        Self(Duration::from_secs(minutes * 60))
    }

    pub fn millis(self) -> u64 {
        self.0.as_millis() as u64
    }
}

impl TryFrom<toml::Value> for Span {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let parsed = value.as_str().and_then(|text| humantime::parse_duration(&text.to_lowercase()).ok());
        let in_range = parsed.filter(|span| (Duration::from_millis(1)..=Self::minutes(365 * 24 * 60).0).contains(span));
        in_range.map(Self).ok_or_else(|| english!("config.bad_duration", value = value.to_string()))
    }
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub struct Usd(pub f64);

impl TryFrom<f64> for Usd {
    type Error = String;

    fn try_from(usd: f64) -> Result<Self, String> {
        if usd.is_finite() && usd >= 0.0 {
            Ok(Self(usd))
        } else {
            Err(english!("config.bad_dollars", usd = usd.to_string()))
        }
    }
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "i64")]
pub struct Count(pub u32);

impl TryFrom<i64> for Count {
    type Error = String;

    fn try_from(count: i64) -> Result<Self, String> {
        if (1..=100_000).contains(&count) { Ok(Self(count as u32)) } else { Err(english!("config.bad_count", count)) }
    }
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Megabytes(pub u64);

impl TryFrom<toml::Value> for Megabytes {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let in_range = value.as_integer().filter(|mb| (1..=1_000_000_000).contains(mb));
        in_range.map(|mb| Self(mb as u64)).ok_or_else(|| english!("config.bad_megabytes", value = value.to_string()))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(pub String);

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        if is_name(&name) { Ok(Self(name)) } else { Err(english!("config.bad_name", name)) }
    }
}

impl std::borrow::Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.0
    }
}

/// A path that stays inside the checkout.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct RelativePath(pub String);

impl TryFrom<String> for RelativePath {
    type Error = String;

    fn try_from(path: String) -> Result<Self, String> {
        let parts = Path::new(&path).components().filter(|part| *part != Component::CurDir).map(|part| match part {
            Component::Normal(name) => name.to_str(),
            _ => None,
        });
        let parts: Option<Vec<&str>> = parts.collect();
        parts.map(|parts| Self(parts.join("/"))).ok_or_else(|| english!("config.not_relative", path))
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Globs(pub GlobSet, pub Vec<String>);

impl TryFrom<Vec<String>> for Globs {
    type Error = globset::Error;

    fn try_from(patterns: Vec<String>) -> Result<Self, globset::Error> {
        Ok(Self(globs(&patterns)?, patterns))
    }
}

/// A full path, or one that starts with `~/`.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct FullPath(pub String);

impl TryFrom<String> for FullPath {
    type Error = String;

    fn try_from(path: String) -> Result<Self, String> {
        let full = path.starts_with('/') || path.starts_with("~/");
        if full { Ok(Self(path)) } else { Err(english!("config.not_absolute", path)) }
    }
}

/// A path under the home folder. It is stored without its `~/`.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct InHome(pub String);

impl TryFrom<String> for InHome {
    type Error = String;

    fn try_from(path: String) -> Result<Self, String> {
        let inside = path.strip_prefix("~/").and_then(|rest| RelativePath::try_from(rest.to_owned()).ok());
        let inside = inside.filter(|inside| !inside.0.is_empty()).map(|inside| Self(inside.0));
        inside.ok_or_else(|| english!("config.not_in_home", path))
    }
}

/// The name of an environment variable.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Variable(pub String);

impl TryFrom<String> for Variable {
    type Error = String;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let plain = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        // The error does not quote the value, because it may be the secret itself.
        if plain && atta_screen::secrets::shapes(name.as_bytes()).next().is_none() {
            Ok(Self(name))
        } else {
            Err(english!("config.bad_variable"))
        }
    }
}

/// An http or https address. It is stored without a trailing slash.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Url(pub String);

impl TryFrom<String> for Url {
    type Error = String;

    fn try_from(url: String) -> Result<Self, Self::Error> {
        let url = url.trim().trim_end_matches('/');
        let web = ["http://", "https://"].iter().any(|scheme| url.to_lowercase().starts_with(scheme));
        if web && !url.contains('@') { Ok(Self(url.to_owned())) } else { Err(english!("config.bad_address")) }
    }
}

/// One name, or a list.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Names(pub Vec<String>);

impl TryFrom<toml::Value> for Names {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let one = value.as_str().map(|name| vec![name.to_owned()]);
        one.or_else(|| value.clone().try_into().ok())
            .map(Self)
            .ok_or_else(|| english!("config.bad_names", value = value.to_string()))
    }
}
