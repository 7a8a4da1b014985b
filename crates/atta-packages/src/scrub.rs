//! Takes secrets out of the files that set-up wrote, and out of a registry's replies.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use atta_sandbox::files::remove;
use memchr::memmem;

use crate::secrets::{Placeholders, Secret};

const CHUNK_BYTES: u64 = 1 << 20;
/// A short or plain value may occur by chance in the code of dependencies, which are in these folders.
const DEPENDENCY_FOLDERS: &str =
    "node_modules site-packages vendor target .cache _cacache registry mod repository caches store";

/// Replaces the secrets in a stream that arrives in pieces.
pub(crate) struct Replacer {
    secrets: Vec<Secret>,
    /// These bytes may be the start of a secret.
    held: Vec<u8>,
}

impl Replacer {
    pub fn new(known: &Placeholders) -> Self {
        Self { secrets: known.searchable(true).cloned().collect(), held: Vec::new() }
    }

    pub fn push(&mut self, piece: &[u8]) -> Vec<u8> {
        let mut text = [&self.held, piece].concat();
        let starts_one = |end: &[u8]| {
            self.secrets.iter().any(|own| own.value.len() > end.len() && own.value.as_bytes().starts_with(end))
        };
        text = self.secrets.iter().fold(text, |text, own| replace(text, &own.value, own.placeholder.as_bytes()));
        let longest = self.secrets.first().map_or(0, |secret| secret.value.len());
        let cut = (text.len().saturating_sub(longest)..text.len()).find(|&at| starts_one(&text[at..]));
        self.held = text.split_off(cut.unwrap_or(text.len()));
        text
    }

    pub fn finish(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.held)
    }
}

fn replace(text: Vec<u8>, old: &str, new: &[u8]) -> Vec<u8> {
    let (mut replaced, mut done) = (Vec::new(), 0);
    for at in memmem::find_iter(&text, old) {
        replaced.extend([&text[done..at], new].concat());
        done = at + old.len();
    }
    if done == 0 { text } else { [&replaced, &text[done..]].concat() }
}

impl Placeholders {
    /// Puts placeholders in place of the secrets in these files, which are relative to `root`. A file is removed if its
    /// name or its link has a secret. Returns the files whose content has changed.
    pub fn scrub(&self, root: &Path, files: &[PathBuf]) -> io::Result<Vec<PathBuf>> {
        let has_secret = |path: &Path| self.searchable(true).any(|own| path.to_string_lossy().contains(&own.value));
        let mut changed = Vec::new();
        for name in files {
            let path = root.join(name);
            if let Some(named) = name.ancestors().take_while(|part| has_secret(part)).last() {
                remove(&root.join(named))?;
            } else if let Ok(target) = path.read_link() {
                has_secret(&target).then(|| remove(&path)).transpose()?;
            } else if path.is_file() {
                let is_dependency =
                    name.iter().any(|part| atta_text::is_one_of(&part.to_string_lossy(), DEPENDENCY_FOLDERS));
                let secrets = self.searchable(is_dependency);
                if contains(&path, secrets.clone())? && rewrite(&path, secrets)? {
                    changed.push(name.clone());
                }
            }
        }
        Ok(changed)
    }
}

fn contains<'a>(path: &Path, secrets: impl Iterator<Item = &'a Secret> + Clone) -> io::Result<bool> {
    let Some(longest) = secrets.clone().map(|secret| secret.value.len()).max() else { return Ok(false) };
    let (file, mut text) = (File::open(path)?, Vec::new());
    while (&file).take(CHUNK_BYTES).read_to_end(&mut text)? > 0 {
        if secrets.clone().any(|secret| memmem::find(&text, secret.value.as_bytes()).is_some()) {
            return Ok(true);
        }
        text.drain(..text.len().saturating_sub(longest));
    }
    Ok(false)
}

/// Returns true if the file has changed. It is made anew, because it may be a hard link to one of the user's.
fn rewrite<'a>(path: &Path, secrets: impl Iterator<Item = &'a Secret>) -> io::Result<bool> {
    let (about, old) = (path.metadata()?, fs::read(path)?);
    // A binary file has offsets in it, so its length must stay the same. A plain value may be there by chance.
    let is_binary = std::str::from_utf8(&old).is_err() || old.contains(&0);
    let content = secrets.filter(|secret| secret.is_distinctive || !is_binary).fold(old.clone(), |content, secret| {
        let new = if is_binary { "x".repeat(secret.value.len()) } else { secret.placeholder.clone() };
        replace(content, &secret.value, new.as_bytes())
    });
    if content == old {
        return Ok(false);
    }
    let folder = path.parent().unwrap_or(path);
    let rights = folder.metadata()?.permissions();
    fs::set_permissions(folder, fs::Permissions::from_mode(rights.mode() | 0o200))?;
    fs::remove_file(path)?;
    let mut file = File::create_new(path)?;
    file.write_all(&content)?;
    file.set_modified(about.modified()?)?;
    file.set_permissions(about.permissions())?;
    fs::set_permissions(folder, rights).map(|()| true)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn known() -> Placeholders {
        let mut known = Placeholders::default();
        for (name, value) in [("TOKEN", "hush-hush-1234"), ("NODE_ENV", "production"), ("REGION", "north-1")] {
            known.add_variable(name, value);
        }
        known
    }

    #[test]
    fn a_secret_is_replaced_wherever_a_stream_is_cut() {
        let text = b"a hush-hush-hush-1234 b hush-hush-1234hush";
        for size in 1..=text.len() {
            let mut replacer = Replacer::new(&known());
            let mut seen: Vec<u8> = text.chunks(size).flat_map(|piece| replacer.push(piece)).collect();
            seen.extend(replacer.finish());
            assert_eq!(seen, b"a hush-atta-placeholder-token b atta-placeholder-tokenhush");
        }
    }

    #[test]
    fn secrets_leave_files_names_and_links_but_ordinary_values_stay_in_dependencies() {
        let root = tempfile::tempdir().unwrap();
        let far = "-".repeat(CHUNK_BYTES as usize - 5);
        let files = [
            (
                "pip.conf",
                "hush-hush-1234 production north-1",
                Some("atta-placeholder-token production atta-placeholder-region"),
            ),
            ("node_modules/a.js", "north-1 production", Some("north-1 production")),
            ("cache.bin", "\0hush-hush-1234\0", Some("\0xxxxxxxxxxxxxx\0")),
            ("bin/tool", "\0north-1\0", Some("\0north-1\0")),
            ("large", &format!("{far}hush-hush-1234"), Some(&format!("{far}atta-placeholder-token"))),
            ("by-hush-hush-1234/file", "", None),
        ];
        for (name, text, _) in files {
            fs::write(atta_sandbox::files::make_way(root.path(), name).unwrap(), text).unwrap();
        }
        fs::hard_link(root.path().join("pip.conf"), root.path().join("original")).unwrap();
        std::os::unix::fs::symlink("hush-hush-1234", root.path().join("link")).unwrap();
        let names: Vec<PathBuf> = files.iter().map(|file| file.0).chain(["link"]).map(PathBuf::from).collect();
        assert_eq!(known().scrub(root.path(), &names).unwrap(), ["pip.conf", "cache.bin", "large"].map(PathBuf::from));
        for (name, _, expected) in files {
            assert_eq!(fs::read_to_string(root.path().join(name)).ok().as_deref(), expected, "{name}");
        }
        assert!(!root.path().join("link").is_symlink());
        assert_eq!(fs::read_to_string(root.path().join("original")).unwrap(), files[0].1);
    }
}
