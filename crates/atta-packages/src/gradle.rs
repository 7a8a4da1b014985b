//! Finds the repositories in a Gradle script. A script is a program, so only the usual forms are recognised.

use crate::formats::Setting;

atta_text::patterns! {
    REPOSITORY = r"\b(?:maven|ivy)\s*[({]";
    ADDRESS = r#"["'](https?://[^"']+)["']"#;
    FIELD = r"\b(name|username|password)\b[ \t]*=?[ \t]*([^\n;}]+)";
    WORD = r#"["']([^"']*)["']|^([\w.]+)\s*$"#;
}

/// A property is read as the variable through which Gradle also takes it.
pub(crate) const PROPERTY: &str = "ORG_GRADLE_PROJECT_";

/// `is_set` says whether a variable exists. A value that comes from one is returned as `${NAME}`.
pub(crate) fn repositories(script: &str, is_set: impl Fn(&str) -> bool) -> Vec<Setting> {
    let mut settings = Vec::new();
    for (index, start) in REPOSITORY.find_iter(script).enumerate() {
        let (block, id) = (block_at(&script[start.end() - 1..]), format!("repository{index}"));
        let Some(address) = ADDRESS.captures(block) else { continue };
        settings.push(Setting::new(&[&id, "url"], &address[1]));
        for field in FIELD.captures_iter(block) {
            let words = WORD.captures_iter(&field[2]).filter_map(|word| Some(word.get(1).or(word.get(2))?.as_str()));
            let words: Vec<&str> =
                words.map(|word| word.trim_matches(['$', '{']).trim_start_matches("project.")).collect();
            let mut names = words.iter().flat_map(|&word| [word.to_owned(), format!("{PROPERTY}{word}")]);
            if &field[1] == "name" {
                // With `credentials(PasswordCredentials)`, the properties are named after the repository.
                for (key, ending) in [("username", "Username"), ("password", "Password")] {
                    let name = words.first().map(|name| format!("{PROPERTY}{name}{ending}")).filter(|own| is_set(own));
                    settings.extend(name.map(|name| Setting::new(&[&id, key], &format!("${{{name}}}"))));
                }
            } else if let Some(name) = names.find(|name| is_set(name)) {
                settings.push(Setting::new(&[&id, &field[1]], &format!("${{{name}}}")));
            } else if let ([literal], true) = (&words[..], field[2].starts_with(['"', '\''])) {
                settings.push(Setting::new(&[&id, &field[1]], literal));
            }
        }
    }
    settings
}

/// Returns the text up to the bracket that closes the first one, and the block that follows a call.
fn block_at(text: &str) -> &str {
    let mut depth = 0;
    for (at, c) in text.char_indices() {
        depth += i32::from("({".contains(c)) - i32::from(")}".contains(c));
        if depth <= 0 && ")}".contains(c) && !text[at + 1..].trim_start().starts_with('{') {
            return &text[..at];
        }
    }
    text
}
