//! The base's skills. A prompt lists them, and a role reads one from a copy, so they work in the same way with any agent.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;
use atta_git::Tree;
use atta_sandbox::files::make_way;
use atta_text::front_matter::{FrontMatter, unquote};
use atta_text::{decode_lossy, english, headline};

/// If two folders have a skill of the same name, the first one counts.
const FOLDERS: [&str; 5] = [".claude/skills", ".agents/skills", ".codex/skills", ".opencode/skills", ".opencode/skill"];
const MAIN_FILE: &str = "SKILL.md";
/// These skills start atta's runs from an editor.
const OWN_SKILLS: [&str; 4] = ["atta", "atta-investigate", "atta-loop", "atta-revise"];
const MOST_SKILLS: usize = 100;
const MOST_FILES: usize = 2000;
const MOST_BYTES: u64 = 16 << 20;
const DESCRIPTION_CHARS: usize = 1024;

pub(super) struct Skill {
    pub name: String,
    main_file: String,
    description: String,
    files: Vec<File>,
}

struct File {
    /// This is relative to the skill's folder.
    path: String,
    content: Vec<u8>,
    is_program: bool,
}

#[derive(Default)]
pub(super) struct Skills {
    pub usable: Vec<Skill>,
    /// Each says which skill no role gets, and why.
    pub left_off: Vec<String>,
}

/// Returns the name and the real folder of each skill.
async fn folders(tree: &Tree) -> Result<Vec<(String, String)>> {
    let (mut found, mut names) = (Vec::new(), BTreeSet::new());
    for root in FOLDERS {
        let Some(root) = tree.follow(root.to_owned()).await? else { continue };
        for name in BTreeSet::from_iter(tree.below(&root).filter_map(|path| path.split('/').next())) {
            let folder = tree.follow(format!("{root}/{name}")).await?;
            let is_new = |folder: &String| main_file(tree, folder).is_some() && names.insert(name);
            found.extend(folder.filter(is_new).map(|folder| (name.to_owned(), folder)));
        }
    }
    Ok(found)
}

fn main_file<'a>(tree: &'a Tree, folder: &str) -> Option<&'a str> {
    tree.below(folder).find(|path| path.eq_ignore_ascii_case(MAIN_FILE))
}

/// Returns `None` if only a person may start the skill.
fn description(text: &str) -> Option<String> {
    let front = FrontMatter::read(text, &["name", "description"]);
    let field = |key: &str| {
        let field = front.fields.iter().find(|field| field.key == key)?;
        let first = Some(field.value.as_str()).filter(|value| !value.starts_with(['>', '|']));
        let lines = Vec::from_iter(first.into_iter().chain(field.below.iter().map(String::as_str)));
        Some(unquote(&lines.join(" "))).filter(|value| !value.is_empty())
    };
    let body = || text[front.close.as_ref().map_or(0, |close| close.end)..].trim_start_matches(['#', ' ', '\r', '\n']);
    let is_manual = field("disable-model-invocation").is_some_and(|value| value.eq_ignore_ascii_case("true"));
    (!is_manual).then(|| headline(&field("description").unwrap_or_else(|| body().to_owned()), DESCRIPTION_CHARS))
}

impl Skills {
    pub async fn read(tree: &Tree) -> Result<Self> {
        let (mut skills, mut chosen, mut paths) = (Self::default(), Vec::new(), Vec::new());
        let too_much = |name: &str| {
            english!("team.skills_too_large", name, skills = MOST_SKILLS, files = MOST_FILES, mib = MOST_BYTES >> 20)
        };
        for (name, folder) in folders(tree).await? {
            if OWN_SKILLS.contains(&&*name) {
                skills.left_off.push(english!("team.own_skill", name));
            } else if chosen.len() == MOST_SKILLS || paths.len() + tree.below(&folder).count() > MOST_FILES {
                skills.left_off.push(too_much(&name));
            } else {
                paths.extend(tree.below(&folder).map(|path| format!("{folder}/{path}")));
                chosen.push((name, folder));
            }
        }
        let contents = tree.read(paths, &mut { MOST_BYTES }).await?;
        for (name, folder) in chosen {
            let start = format!("{folder}/");
            let own = contents
                .iter()
                .filter_map(|(path, content)| Some((path.strip_prefix(&start)?, tree.is_program(path), content)));
            let files = own.map(|(path, is_program, content)| {
                Some(File { path: path.to_owned(), content: content.clone()?, is_program })
            });
            let Some(files) = files.collect::<Option<Vec<_>>>() else {
                skills.left_off.push(too_much(&name));
                continue;
            };
            let Some(main) = files.iter().find(|file| file.path.eq_ignore_ascii_case(MAIN_FILE)) else { continue };
            match description(&decode_lossy(&main.content)) {
                Some(description) => {
                    skills.usable.push(Skill { name, main_file: main.path.clone(), description, files })
                }
                None => skills.left_off.push(english!("team.manual_skill", name)),
            }
        }
        Ok(skills)
    }

    /// Writes the skills into `to`, and returns a line about each for the prompt.
    pub fn copy_to(self, to: &Path) -> Result<Vec<String>> {
        let copy = |Skill { name, main_file, description, files }| {
            std::fs::create_dir_all(to)?;
            for File { path, content, is_program } in files {
                let path = format!("{name}/{path}");
                // Git can store such a name, although it refuses to check it out.
                anyhow::ensure!(!path.split('/').any(|part| part == ".."), "a skill has the file `{path}`");
                let file = make_way(to, &path)?;
                std::fs::write(&file, content)?;
                std::fs::set_permissions(file, PermissionsExt::from_mode(if is_program { 0o755 } else { 0o644 }))?;
            }
            Ok(format!("{name} ({}): {description}", to.join(&name).join(main_file).display()))
        };
        self.usable.into_iter().map(copy).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_description_is_read_in_each_form_that_people_write() {
        for text in [
            "---\nname: a\ndescription: Use it: always.\n---\nBody",
            "\r\n---\r\nDescription: >-\r\n  Use it:\r\n  always.\r\n---\r\n",
            "---\ndescription: \"Use it:\n  always.\"\n---\n",
            "---\nname: a\n---\n\n# Use it: always.\n\nMore",
        ] {
            assert_eq!(description(text).unwrap(), "Use it: always.", "{text}");
        }
        assert_eq!(description("---\ndescription: Deploys.\ndisable-model-invocation: true\n---\n"), None);
    }
}
