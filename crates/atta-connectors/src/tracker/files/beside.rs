//! The files that go with a Markdown file: those in `NAME.files/`, and those that its text shows or links to.

use std::path::{Component, Path, PathBuf};

use atta_text::markdown::targets;
use atta_text::{Media, ending_of, english};
use percent_encoding::percent_decode_str;

use super::folder::{ATTACHMENTS, beside, read_bytes};
use crate::tracker::LARGEST_DOWNLOAD;
use crate::{Error, Result};

/// A link to any other kind of file is about the project's own files, which roles have in their checkout.
const LINKED_ENDINGS: [&str; 3] = ["log", "txt", "csv"];

/// Returns each file's name and path. A file that the text names may not exist.
pub fn files(markdown: &Path, text: &str) -> Vec<(String, PathBuf)> {
    let mut all = in_folder(markdown);
    let more = in_text(markdown, text).into_iter().filter(|(_, path)| all.iter().all(|(_, known)| known != path));
    all.extend(Vec::from_iter(more));
    all
}

pub(super) fn in_folder(markdown: &Path) -> Vec<(String, PathBuf)> {
    let (mut found, mut folders) =
        (Vec::new(), Vec::from_iter(beside(markdown, ATTACHMENTS).map(|top| (String::new(), top))));
    while let Some((prefix, folder)) = folders.pop() {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let own = entry.file_name().to_string_lossy().into_owned();
            match entry.file_type().ok().filter(|_| !own.starts_with('.')) {
                Some(kind) if kind.is_dir() => folders.push((format!("{prefix}{own}/"), entry.path())),
                Some(kind) if kind.is_file() => found.push((format!("{prefix}{own}"), entry.path())),
                Some(_) | None => {}
            }
        }
    }
    found.sort();
    found
}

fn in_text(markdown: &Path, text: &str) -> Vec<(String, PathBuf)> {
    let local = |(target, _): (String, bool)| {
        // An editor on Windows may write backslashes.
        let name = percent_decode_str(&target).decode_utf8_lossy().replace('\\', "/");
        let is_wanted = Media::is_named(&name) || LINKED_ENDINGS.contains(&ending_of(&name).as_str());
        (is_wanted && !name.contains("://")).then(|| name.trim_start_matches("./").to_owned())
    };
    let names = indexmap::IndexSet::<String>::from_iter(targets(text).into_iter().filter_map(local));
    names.into_iter().map(|name| (name.clone(), markdown.parent().unwrap_or(markdown).join(name))).collect()
}

/// Reads a file, if it is inside `folder` and not hidden. The task's text chose the path, and anyone may have written it.
pub fn read(folder: &Path, path: &Path) -> Result<Vec<u8>> {
    let is_plain = |part: Component| !part.as_os_str().as_encoded_bytes().starts_with(b".");
    let inside =
        Path::new(".").join(folder).canonicalize().ok().zip(path.canonicalize().ok()).filter(|(folder, path)| {
            path.is_file() && path.strip_prefix(folder).is_ok_and(|rest| rest.components().all(is_plain))
        });
    read_bytes(&inside.ok_or_else(|| Error::Refused(english!("attachment.not_beside")))?.1, LARGEST_DOWNLOAD)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_gets_its_folder_and_what_it_shows_but_nothing_outside_or_hidden() {
        let top = tempfile::tempdir().unwrap();
        let folder = top.path().join("tasks");
        for name in [
            "tasks/a.files/x.log",
            "tasks/a.files/logs/y.log",
            "tasks/img/画 面.png",
            "tasks/.private/y.txt",
            "tasks/code.py",
            "z.txt",
        ] {
            std::fs::create_dir_all(top.path().join(name).parent().unwrap()).unwrap();
            std::fs::write(top.path().join(name), "text").unwrap();
        }
        std::os::unix::fs::symlink("../z.txt", folder.join("link.txt")).unwrap();
        let text =
            "![](./img/画%20面.png) [a](a.files/x.log) [b](../z.txt) [c](.private/y.txt) [d](code.py) [e](link.txt)
            <img width=9 src=\"gone.png\"> ![](https://a.test/far.png)";
        let found = files(&folder.join("a.md"), text).into_iter();
        let found = Vec::from_iter(found.map(|(name, path)| format!("{name} {}", read(&folder, &path).is_ok())));
        let expected = "logs/y.log true, x.log true, img/画 面.png true, ../z.txt false, .private/y.txt false, link.txt false, gone.png false";
        assert_eq!(found.join(", "), expected);
    }
}
