//! Parses the paths that stack traces and tools write.

use percent_encoding::percent_decode_str;

/// A file under one of these folders belongs to a library, whatever its name is.
const LIBRARIES: [&str; 8] =
    ["site-packages", "dist-packages", "node_modules", "gems", ".cargo", "rustc", "vendor", "bower_components"];

pub(super) const SOURCE_EXTENSIONS: [&str; 40] = [
    "py", "java", "kt", "scala", "groovy", "cs", "rb", "php", "js", "jsx", "mjs", "cjs", "ts", "tsx", "vue", "svelte",
    "go", "rs", "c", "h", "cc", "cpp", "hpp", "m", "mm", "swift", "dart", "ex", "exs", "erl", "clj", "hs", "ml", "fs",
    "lua", "pl", "sh", "sql", "zig", "jl",
];

pub(super) struct Path {
    pub parts: Vec<String>,
    /// The path is absolute, so it does not start at the repository's root.
    pub rooted: bool,
    pub windows: bool,
}

impl Path {
    pub fn read(text: &str) -> Self {
        let mut windows = text.contains('\\');
        let mut text = text.trim().replace('\\', "/");
        if let Some((scheme, rest)) = text.split_once("://") {
            let rest = rest.split('?').next().unwrap_or_default();
            let after_host = rest.find('/').map_or(rest, |slash| &rest[slash..]);
            let path = match rest.split_once("/./") {
                Some((_, inside)) if scheme.starts_with("webpack") => inside,
                _ if scheme.starts_with("webpack") => after_host.trim_start_matches('/'),
                _ if has_drive(rest) => rest,
                _ => after_host,
            };
            text = percent_decode_str(path).decode_utf8_lossy().into_owned();
        }
        let drive = has_drive(text.trim_start_matches('/'));
        windows |= drive;
        let mut parts = Vec::new();
        for part in text.split('/') {
            match part {
                "" | "." => {}
                ".." => drop(parts.pop()),
                part => parts.push(part.to_owned()),
            }
        }
        Self { parts, rooted: drive || text.starts_with('/'), windows }
    }

    pub fn text(&self) -> String {
        let text = self.parts.join("/");
        if text.is_empty() {
            ".".to_owned()
        } else if self.rooted && !has_drive(&text) {
            format!("/{text}")
        } else {
            text
        }
    }

    /// Returns the index of the folder that puts the path in a library or a runtime.
    pub fn library(&self) -> Option<usize> {
        let parts = &self.parts;
        (0..parts.len().saturating_sub(1)).rfind(|&index| {
            let (before, part) = (if index > 0 { parts[index - 1].as_str() } else { "" }, parts[index].as_str());
            LIBRARIES.contains(&part)
                || (before.starts_with("lib") && (part.starts_with("python") || part == "ruby"))
                || matches!((before, part), ("pkg", "mod") | ("local", "go"))
                // Ruby writes `gem (version) lib/…`.
                || (index == 0 && part.contains(") "))
        })
    }
}

fn has_drive(text: &str) -> bool {
    matches!(text.as_bytes(), [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic())
}

/// Splits `PATH::name`, `PATH:name` or `PATH#name` into the path and the function. Line numbers are dropped.
pub(super) fn split(text: &str) -> (&str, Option<&str>) {
    let text = text.trim();
    let end = text.find("::").unwrap_or(text.len());
    // Schemes, ports and drives have colons too, but only before the file's name.
    let name_starts = text[..end].rfind(['/', '\\']).unwrap_or(0);
    let Some(cut) = text[name_starts..].find([':', '#']).map(|cut| name_starts + cut).filter(|cut| *cut > 0) else {
        return (text, None);
    };
    let mut name = text[cut..].trim_start_matches([':', '#']).trim().trim_end_matches("()");
    let is_line = |text: &str| {
        text.contains(|c: char| c.is_ascii_digit()) && text.chars().all(|c| c.is_ascii_digit() || "L-".contains(c))
    };
    while let Some((rest, _)) = name.rsplit_once(':').filter(|(_, last)| is_line(last)) {
        name = rest;
    }
    (text[..cut].trim_end(), Some(name).filter(|name| !name.is_empty() && !is_line(name)))
}

/// Returns true for `com.acme.Billing` and `app.billing`, but not for `billing.py`.
pub(super) fn is_module(text: &str) -> bool {
    !text.contains(['/', '\\', ' '])
        && text.rsplit_once('.').is_some_and(|(_, last)| !SOURCE_EXTENSIONS.contains(&last))
}
