//! Finds the files of a commit that decide what set-up makes.

use std::collections::HashSet;
use std::path::Path;

use atta_config::Checks;
use atta_wire::digest;

/// Returns a digest of the files that the configuration names, the files that set-up `opened`, and the names of similar
/// files.
///
/// A set-up that opened `src/a.ts` would probably open a new `src/b/c.ts` too. For a file at the root, only other files
/// at the root are similar.
pub(crate) fn digest_of<P: AsRef<str>>(
    files: impl Iterator<Item = (P, u64)>,
    checks: &Checks,
    opened: &[String],
) -> String {
    let opened: HashSet<&str> = opened.iter().map(String::as_str).filter(|path| !checks.setup_reads(path)).collect();
    let kinds: HashSet<_> = opened.iter().map(Path::new).map(|path| (path.parent(), path.extension())).collect();
    let is_similar = |path: &Path| {
        let folders = path.ancestors().skip(1).filter(|folder| *folder != Path::new("")).map(Some);
        folders.chain([path.parent()]).any(|folder| kinds.contains(&(folder, path.extension())))
    };
    let line = |(path, id): (P, u64)| match path.as_ref() {
        path if checks.setup_reads(path) || opened.contains(path) => Some(format!("{path}\0{id}\0")),
        path => (!kinds.is_empty() && is_similar(Path::new(path))).then(|| format!("{path}\0\0")),
    };
    digest(files.filter_map(line).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn set_up_depends_on_manifests_on_what_it_opened_and_on_new_files_of_that_kind() {
        let files = ["package.json", "README.md", "src/a.ts", "src/unused.ts", "test/a.ts"];
        let opened = ["package.json", "README.md", "src/a.ts"].map(str::to_owned);
        let with = |changed: &str| {
            let others = files.into_iter().filter(|path| *path != changed).map(|path| (path, 0));
            let all =
                std::collections::BTreeMap::from_iter(others.chain((!changed.is_empty()).then_some((changed, 1))));
            digest_of(all.into_iter(), &Checks::default(), &opened)
        };
        for path in ["package.json", "web/package.json", "README.md", "src/a.ts", "src/new.ts", "src/b/c.ts"] {
            assert_ne!(with(path), with(""), "{path}");
        }
        for path in ["src/unused.ts", "test/a.ts", "test/new.ts", "src/notes.txt", "docs/new.md", "data.json"] {
            assert_eq!(with(path), with(""), "{path}");
        }
    }

    #[test]
    fn set_up_depends_on_the_files_that_its_command_covers() {
        for (setup, depends) in [("ln ./src/* lib", true), ("git archive HEAD:src", true), ("cd src && npm ci", false)]
        {
            let checks = atta_config::Config::from_text(&format!("checks.setup = '{setup}'")).unwrap().checks;
            let with = |id| digest_of([("src/a.py", id)].into_iter(), &checks, &[]);
            assert_eq!(with(0) != with(1), depends, "{setup}");
        }
    }
}
