//! Reads the parts of the user's git configuration that atta uses.

use std::path::PathBuf;

use atta_text::english;
use atta_wire::Problem;

use super::repository::Origin;
use crate::git::Git;

/// Keys and their values, in git's order. The last value of a key wins.
#[derive(Default)]
pub(super) struct Settings(pub Vec<(String, String)>);

impl Settings {
    /// `source` has options for `git config`, such as `--file`. A missing source gives no settings.
    pub async fn read(git: &Git, source: &[&str]) -> Self {
        let entries = git.list(&[&["config", "-z", "--list"], source].concat()).await.unwrap_or_default();
        let entry = |entry: &String| {
            let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
            (key.to_owned(), value.to_owned())
        };
        Self(entries.iter().map(entry).collect())
    }

    pub fn all<'a>(&'a self, key: &str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(own, _)| own == key).map(|(_, value)| value.as_str())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.all(key).last().filter(|value| !value.is_empty())
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| !["false", "no", "off", "0"].contains(&value.to_lowercase().as_str()))
    }
}

/// Returns the lines of an attributes file that can set or unset a filter, directly or through a macro.
fn filter_rules(text: &str) -> String {
    let lines = || text.lines().map(str::trim).filter(|line| !line.starts_with('#'));
    let macros: Vec<&str> = lines().filter_map(|line| line.strip_prefix("[attr]")?.split_whitespace().next()).collect();
    let counts = |line: &&str| line.contains("filter") || macros.iter().any(|name| line.contains(name));
    if text.contains("filter") {
        lines().filter(counts).map(|line| format!("{line}\n")).collect()
    } else {
        String::new()
    }
}

impl Origin {
    /// Returns the name and address on the user's own commits. Git's guess from the host name is not used.
    pub(super) async fn author(&self, settings: &Settings) -> Result<(String, String), Problem> {
        let mut git = self.git.clone().set("user.useConfigOnly=true");
        let email = std::env::var("EMAIL").ok().filter(|email| !email.is_empty());
        for (key, default) in [("user.name", "atta"), ("user.email", email.as_deref().unwrap_or("atta@localhost"))] {
            git = git.set(format!("{key}={}", settings.get(key).unwrap_or(default)));
        }
        let ident = git.text(&["var", "GIT_AUTHOR_IDENT"]).await.map_err(|error| {
            let cause = error.to_string().lines().last().unwrap_or_default().to_owned();
            Problem::new(english!("git.bad_author", cause), english!("git.bad_author_hint"))
        })?;
        let (name, rest) = ident.split_once(" <").unwrap_or_default();
        Ok((name.to_owned(), rest.split_once('>').unwrap_or_default().0.to_owned()))
    }

    /// Returns `Base::filters`: the filter rules from attributes files outside any commit, lowest precedence first.
    pub(super) async fn user_filter_rules(&self, settings: &Settings) -> String {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let global = match settings.get("core.attributesfile") {
            Some(_) => self
                .git
                .try_text(&["config", "--type=path", "core.attributesFile"])
                .await
                .map(|path| self.root.join(path)),
            None => variable("XDG_CONFIG_HOME")
                .or_else(|| Some(variable("HOME")?.join(".config")))
                .map(|folder| folder.join("git/attributes")),
        };
        let files = [Some("/etc/gitattributes".into()), global, Some(self.common_dir.join("info/attributes"))];
        let read = |file: PathBuf| atta_text::decode_lossy(&std::fs::read(file).unwrap_or_default()).into_owned();
        filter_rules(&files.into_iter().flatten().map(read).collect::<Vec<_>>().join("\n"))
    }
}

#[cfg(test)]
mod tests {
    use super::filter_rules;

    #[test]
    fn only_the_rules_about_filters_are_taken() {
        let text = "*.key filter=vault\r\n# no filter\n*.png binary\n[attr]locked filter=vault\nsafe/** locked\n";
        assert_eq!(filter_rules(text), "*.key filter=vault\n[attr]locked filter=vault\nsafe/** locked\n");
        assert_eq!(filter_rules("[attr]art binary\n*.png art\n"), "");
    }
}
