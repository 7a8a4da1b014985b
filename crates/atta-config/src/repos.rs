//! `[[repos]]`: the repositories of a colony that serves several. The file's top-level keys are their defaults.

use atta_flow::definition::Source;
use atta_text::{english, is_name, slug};
use atta_wire::Problem;
use toml::{Table, Value};

use crate::config::Config;
use crate::file::{CONFIG_FILE, text_of};

/// Returns each repository's name, with its settings as the text of a separate atta.toml. The list is empty if the file
/// has no `[[repos]]`.
pub fn repos(text: &str) -> Result<Vec<(String, String)>, Problem> {
    let mut defaults: Table = Source { path: CONFIG_FILE, text }.parse()?;
    let (Some(Value::Array(entries)), mut repos) = (defaults.remove("repos"), Vec::<(String, String)>::new()) else {
        return Ok(Vec::new());
    };
    for (entry, number) in entries.into_iter().zip(1..) {
        let refuse = |message: String, hint: &str| {
            Problem::new(english!("config.in_repos_entry", number, message), hint).at(CONFIG_FILE, 0)
        };
        let mut own = defaults.clone();
        merge(&mut own, entry.as_table().cloned().unwrap_or_default());
        let (name, text) = (own.remove("name"), own.to_string());
        let config = Config::from_text(&text).map_err(|problem| refuse(problem.message, &problem.hint))?;
        let forge = config.forge.ok_or_else(|| {
            refuse(english!("config.repo_without_forge"), &english!("config.repo_without_forge_hint"))
        })?;
        let last = forge.repo().rsplit('/').next().unwrap_or_default();
        let name = name.map_or_else(|| slug(last, 40), |name| name.as_str().unwrap_or_default().to_owned());
        if !is_name(&name) || repos.iter().any(|(known, _)| *known == name) {
            return Err(refuse(english!("config.bad_repo_name", name), &english!("config.bad_repo_name_hint")));
        }
        repos.push((name, text));
    }
    Ok(repos)
}

/// If the settings have no `[checks]`, adds that table from the atta.toml that the repository has `committed`.
pub fn with_own_checks(text: String, committed: &[u8]) -> Result<String, Problem> {
    let mut settings: Table = Source { path: CONFIG_FILE, text: &text }.parse()?;
    if settings.contains_key("checks") {
        return Ok(text);
    }
    let mut own: Table = Source { path: CONFIG_FILE, text: &text_of(CONFIG_FILE, committed)? }.parse()?;
    settings.extend(own.remove_entry("checks"));
    Ok(settings.to_string())
}

/// Merges tables key by key, so that an entry which sets one limit keeps the default's other limits.
fn merge(table: &mut Table, over: Table) {
    for (key, value) in over {
        match (table.get_mut(&key), value) {
            (Some(Value::Table(inner)), Value::Table(over)) => merge(inner, over),
            (_, value) => drop(table.insert(key, value)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_take_the_defaults_and_are_named_after_their_forges() {
        let entry = |more: &str| format!("[[repos]]\nforge = {{ kind = 'github', repo = 'team/Shop.git' }}\n{more}\n");
        let found = repos(&format!("base = 'a'\n{}{}", entry(""), entry("name = 'old'\nbase = 'b'"))).unwrap();
        let found: Vec<String> =
            found.iter().map(|(name, text)| format!("{name} {}", Config::from_text(text).unwrap().base)).collect();
        assert_eq!(found, ["shop a", "old b"]);
        let both = repos(&format!("limits.run_steps = 1\n{}", entry("limits.run_usd = 5"))).unwrap();
        let limits = Config::from_text(&both[0].1).unwrap().limits();
        assert_eq!((limits.run_steps, limits.run_usd), (1, 5.0));
        assert!(repos(&entry("").repeat(2)).unwrap_err().message.contains("entry 2"));
        assert!(repos(&entry("bsae = 'b'")).unwrap_err().hint.contains("`base`"));
    }
}
