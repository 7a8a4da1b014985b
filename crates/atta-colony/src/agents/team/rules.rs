//! The rules besides the two files in the root: their imports, the rules of folders, and the guides for contributors.

use std::collections::BTreeSet;

use anyhow::Result;
use atta_config::Release;
use atta_git::{Tree, beside};
use atta_text::markdown::imports;
use atta_text::{decode_lossy, english};
use atta_wire::Brief;

const NAMES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
/// Claude Code reads this file as it reads the one in the root.
const ALSO_EVERYWHERE: &str = ".claude/CLAUDE.md";
/// These folders hold other people's code, or skills.
const FOREIGN: [&str; 5] = ["node_modules", "vendor", "third_party", ".claude", ".agents"];
/// A prompt has this much of these files, and names the others.
const MOST_BYTES: u64 = 128 << 10;
const MOST_NAMED: usize = 100;
const MOST_HOPS: usize = 5;
const MOST_IMPORTS: usize = 200;

atta_text::patterns! {
    GUIDE = r"(?i-u)^(\.github/|\.gitlab/|\.gitea/|\.forgejo/|docs?/)?(contributing(/index)?|pull_request_template)(\.(md|rst|txt|adoc))?$";
}

/// Each file comes with its path.
#[derive(Default)]
pub(super) struct Rules {
    pub everywhere: Vec<(String, String)>,
    pub nested: Vec<(String, String)>,
    /// A role must read these itself if it needs them.
    pub unread: Vec<String>,
    /// Each says which import was not followed, and why.
    pub left_off: Vec<String>,
}

struct Reader<'a> {
    tree: &'a Tree,
    room: u64,
    paths: BTreeSet<String>,
    /// `CLAUDE.md` is often a link to the `AGENTS.md` beside it, or a copy of it.
    texts: BTreeSet<(String, String)>,
    rules: Rules,
}

fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub(super) fn nested_files(tree: &Tree) -> impl Iterator<Item = &str> {
    tree.paths().filter(|path| {
        path.rsplit_once('/').is_some_and(|(folder, name)| {
            NAMES.contains(&name) && !folder.split('/').any(|part| FOREIGN.contains(&part))
        })
    })
}

pub(super) fn guides(tree: &Tree) -> Vec<&str> {
    tree.paths().filter(|path| GUIDE.is_match(path)).collect()
}

/// Returns the folders that the change touches, or that the task, a person or a hand-over names.
pub(super) fn concerned(tree: &Tree, brief: &Brief, changed: &[String]) -> BTreeSet<String> {
    let handed = brief.inputs.iter().chain(&brief.objections);
    let handed = handed
        .flat_map(|from| [&from.summary, &from.output].into_iter().chain(from.findings.iter().map(|one| &one.file)));
    let texts = brief.task.iter().map(|task| &task.body).chain(brief.replies.iter().map(|reply| &reply.text));
    folders_named(tree.paths(), texts.chain(handed), changed)
}

/// A text may name a file by its name alone, unless several files have that name.
fn folders_named<'a>(
    files: impl Iterator<Item = &'a str>,
    texts: impl Iterator<Item = &'a String>,
    changed: &'a [String],
) -> BTreeSet<String> {
    let is_gap = |letter: char| !(letter.is_ascii_alphanumeric() || "/._-@".contains(letter));
    let words = texts.flat_map(|text| text.split(is_gap));
    let words = BTreeSet::from_iter(words.map(|word| word.trim_start_matches("./").trim_end_matches(['.', '/'])));
    let mut by_name = std::collections::BTreeMap::new();
    for (path, name) in files.filter_map(|path| Some((path, path.rsplit_once('/')?.1))) {
        if name.contains('.') && words.contains(name) {
            by_name.entry(name).and_modify(|only| *only = None).or_insert(Some(path));
        }
    }
    let paths = words.iter().copied().chain(by_name.into_values().flatten()).chain(changed.iter().map(String::as_str));
    let with_parents = |path: &'a str| path.match_indices('/').map(move |(end, _)| &path[..end]).take(32).chain([path]);
    paths.flat_map(with_parents).map(str::to_owned).collect()
}

impl Rules {
    pub async fn read(tree: &Tree, release: &Release, is_concerned: impl Fn(&str) -> bool) -> Result<Self> {
        let root = Vec::from_iter(release.root_rules().map(|(path, text)| (path.to_owned(), text.to_owned())));
        let paths = root.iter().map(|(path, _)| path.clone()).collect();
        let texts = root.iter().map(|(_, text)| (String::new(), text.clone())).collect();
        let mut reader = Reader { tree, room: MOST_BYTES, paths, texts, rules: Self::default() };
        let mut first = reader.imported_by(&root);
        first.extend(tree.has(ALSO_EVERYWHERE).then(|| ALSO_EVERYWHERE.to_owned()));
        let everywhere = reader.with_imports(first).await?;
        let (wanted, others): (Vec<String>, _) =
            nested_files(tree).map(str::to_owned).partition(|path| is_concerned(folder_of(path)));
        let nested = reader.with_imports(wanted).await?;
        let Reader { mut rules, paths, .. } = reader;
        rules.unread.extend(others.into_iter().filter(|path| !paths.contains(path)));
        if let Some(more @ 1..) = rules.unread.len().checked_sub(MOST_NAMED) {
            rules.unread.splice(MOST_NAMED.., [english!("team.more_rules", more)]);
        }
        Ok(Self { everywhere, nested, ..rules })
    }
}

impl Reader<'_> {
    async fn with_imports(&mut self, mut next: Vec<String>) -> Result<Vec<(String, String)>> {
        let mut all = Vec::new();
        for _ in 0..MOST_HOPS {
            next.retain(|path| self.paths.insert(path.clone()));
            let mut read = Vec::new();
            for (path, content) in self.tree.read(next, &mut self.room).await? {
                match content.map(|bytes| decode_lossy(&bytes).into_owned()) {
                    Some(text) if text.contains('\0') => self.rules.left_off.push(english!("team.not_text", path)),
                    Some(text) if self.texts.insert((folder_of(&path).to_owned(), text.clone())) => {
                        read.push((path, text))
                    }
                    Some(_) => {}
                    None => self.rules.unread.push(path),
                }
            }
            next = self.imported_by(&read);
            all.extend(read);
        }
        self.rules.unread.extend(next.into_iter().filter(|path| self.paths.insert(path.clone())));
        Ok(all)
    }

    fn imported_by(&mut self, files: &[(String, String)]) -> Vec<String> {
        let mut found = Vec::new();
        for (path, text) in files {
            for import in imports(text).into_iter().take(MOST_IMPORTS) {
                // Other words with `@` name people or packages.
                let is_meant = import.ends_with(".md") || import.starts_with(['~', '/', '.']);
                match beside(path, &import).filter(|target| self.tree.has(target) || self.paths.contains(target)) {
                    Some(target) => found.push(target),
                    None if is_meant => self.rules.left_off.push(english!("team.bad_import", path, target = import)),
                    None => {}
                }
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_concerned_if_it_is_changed_or_named() {
        let files = ["web/app/main.ts", "api/main.ts", "pay/tax.py", "db/schema.sql", "ops/run.sh"];
        let texts = ["See `./web/app/`, (tax.py:3) and main.ts. The webs are fine.".to_owned()];
        let changed = ["db/schema.sql".to_owned()];
        let named = folders_named(files.into_iter(), texts.iter(), &changed);
        let is_named = ["web", "web/app", "pay", "db", "api", "ops"].map(|folder| named.contains(folder));
        assert_eq!(is_named, [true, true, true, true, false, false]);
    }

    #[test]
    fn imports_are_read_from_prose_and_stay_inside_the_repository() {
        let text = "@a.md\r\nSee @docs/my_b.md#top, @c\\ d.md. Not me@e.md or `@f.md`\r\n```\r\n@g.md\r\n```\r\n<!-- @h.md -->\r\n";
        assert_eq!(imports(text), ["a.md", "docs/my_b.md", "c d.md"]);
        let targets =
            ["./x.md", "../x.md", "../../x.md", "~/x.md", "/x.md"].map(|target| beside("a/CLAUDE.md", target));
        assert_eq!(targets, [Some("a/x.md".into()), Some("x.md".into()), None, None, None]);
    }
}
