//! `[[repos]]`: the repositories of a colony that serves several. The file's top-level keys are their defaults.

use std::collections::BTreeMap;

use atta_flow::definition::Source;
use atta_text::{english, is_name, slug, suggest};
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
    let mut services = take_services(&mut defaults, entries.len())?;
    for (entry, number) in entries.into_iter().zip(1..) {
        let refuse = |message: String, hint: &str| {
            Problem::new(english!("config.in_repos_entry", number, message), hint).at(CONFIG_FILE, 0)
        };
        let mut own = defaults.clone();
        merge(&mut own, entry.as_table().cloned().unwrap_or_default());
        let name = own.remove("name");
        let parse = |own: &Table| Config::from_text(&own.to_string()).map_err(|it| refuse(it.message, &it.hint));
        let forge = parse(&own)?.forge.ok_or_else(|| {
            refuse(english!("config.repo_without_forge"), &english!("config.repo_without_forge_hint"))
        })?;
        let last = forge.repo().rsplit('/').next().unwrap_or_default();
        let name = name.map_or_else(|| slug(last, 40), |name| name.as_str().unwrap_or_default().to_owned());
        if !is_name(&name) || repos.iter().any(|(known, _)| *known == name) {
            return Err(refuse(english!("config.bad_repo_name", name), &english!("config.bad_repo_name_hint")));
        }
        if let Some(services) = services.remove(&name) {
            merge(&mut own, Table::from_iter([("services".to_owned(), services.into())]));
            parse(&own)?;
        }
        repos.push((name, own.to_string()));
    }
    if let Some(repo) = services.keys().next() {
        let hint = suggest(repo, repos.iter().map(|(name, _)| name.as_str()));
        return Err(Problem::new(english!("config.service_of_unknown_repo", repo), hint).at(CONFIG_FILE, 0));
    }
    Ok(repos)
}

/// Takes the top level's services out, by the repository that each one names. One that names none stays as a default,
/// which only a colony of one repository can have.
fn take_services(defaults: &mut Table, repos: usize) -> Result<BTreeMap<String, Table>, Problem> {
    let mut by_repo = BTreeMap::<String, Table>::new();
    let Some(Value::Table(services)) = defaults.get_mut("services") else { return Ok(by_repo) };
    for (name, service) in std::mem::take(services) {
        match service.get("repo").and_then(Value::as_str) {
            Some(repo) => by_repo.entry(repo.to_owned()).or_default().insert(name, service),
            None if repos == 1 => services.insert(name, service),
            None => {
                let (message, hint) =
                    (english!("config.service_without_repo", name), english!("config.service_without_repo_hint"));
                return Err(Problem::new(message, hint).at(CONFIG_FILE, 0));
            }
        };
    }
    Ok(by_repo)
}

/// Reads the settings of a worker. With `[[repos]]`, a table at the top level may be only a part of each repository's,
/// such as a `[forge]` that has only `poll`. The first repository's then stands in for it.
pub fn colony_config(text: &str) -> Result<Config, Problem> {
    Config::from_text(text).or_else(|problem| {
        let Some((_, first)) = repos(text)?.into_iter().next() else { return Err(problem) };
        let parse = |text| Source { path: CONFIG_FILE, text }.parse::<Table>();
        let (mut top, first) = (parse(text)?, parse(&first)?);
        for (key, value) in top.iter_mut() {
            let alone = Table::from_iter([(key.clone(), value.clone())]).to_string();
            if let (Some(whole), Err(_)) = (first.get(key), Config::from_text(&alone)) {
                value.clone_from(whole);
            }
        }
        Config::from_text(&top.to_string()).or_else(|_| Config::from_text(&first.to_string()))
    })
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

    const TWO: &str = "[[repos]]\nforge = { kind = 'github', repo = 'a/shop' }\n[[repos]]\nforge = { kind = 'github', repo = 'a/lib' }";

    #[test]
    fn a_part_of_a_table_at_the_top_is_laid_over_each_repository() {
        let text = format!("forge.poll = '2m'\nlimits.run_steps = 7\n{TWO}");
        assert_eq!(colony_config(&text).unwrap().limits().run_steps, 7);
        assert!(repos(&text).unwrap().iter().all(|(_, own)| Config::from_text(own).unwrap().poll().as_secs() == 120));
        assert!(colony_config(&format!("forge.pol = '2m'\n{TWO}")).unwrap_err().hint.contains("`poll`"));
        assert!(colony_config("forge.poll = '2m'").unwrap_err().message.contains("`kind`"));
    }

    #[test]
    fn a_service_at_the_top_belongs_to_the_repository_that_it_names() {
        let found = repos(&format!("services.Billing = {{ repo = 'shop', names = ['45'] }}\n{TWO}")).unwrap();
        let has = |(_, text): &(String, String)| Config::from_text(text).unwrap().service("45").is_some();
        assert_eq!(Vec::from_iter(found.iter().map(has)), [true, false]);
        assert!(repos(&format!("services.billing.repo = 'shopp'\n{TWO}")).unwrap_err().hint.contains("`shop`"));
        assert!(repos(&format!("services.billing.folder = 'a'\n{TWO}")).unwrap_err().hint.contains("`repo`"));
    }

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
