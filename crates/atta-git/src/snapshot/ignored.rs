//! Finds the ignored files that a role wrote, and decides what to do with them.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, Metadata};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use atta_sandbox::files;
use atta_text::english;
use atta_wire::digest;

use super::classify::{self, Classifier, Treatment};
use super::draft::{Draft, Paths, note};
use super::tool_folders::{self, FolderKind};
use crate::checkout::Checkout;
use crate::git::paths;

const MAX_COPY_BYTES: usize = 64 << 20;
/// At most this many new files are classified in one ignored folder. Source files come first.
const MAX_CLASSIFIED: usize = 200;

type Found = BTreeMap<PathBuf, Metadata>;

fn changed_at(metadata: &Metadata) -> (i64, i64) {
    (metadata.ctime(), metadata.ctime_nsec())
}

impl Checkout {
    /// Records the time at which a role starts, and a digest of each private file that was copied into the checkout.
    pub fn begin_work<'a>(&self, copies: impl Iterator<Item = &'a str>) -> Result<()> {
        let copies: String = copies.map(|path| format!("{} {path}\0", self.digest_of(path))).collect();
        files::remove(&self.file("began"))?;
        Ok(fs::write(self.file("began"), copies)?)
    }

    fn digest_of(&self, path: &str) -> String {
        files::read(self.path(), path, MAX_COPY_BYTES).map(digest).unwrap_or_default()
    }

    async fn list_ignored(&self, which: &[&str]) -> Result<Paths> {
        let litter = self.excludes()?;
        let args = [&["ls-files", "-z", "--ignored", "--exclude-standard", &litter], which].concat();
        Ok(paths(&self.git.bytes(&args).await?).collect())
    }

    /// Lists the ignored files and folders, without looking into those folders.
    pub(super) async fn ignored_places(&self) -> Result<Paths> {
        self.list_ignored(&["--others", "--directory"]).await
    }

    /// Adds to the draft the ignored files that clearly belong in the change. Uncertain files are reported as left out.
    pub(super) async fn classify_ignored(&self, draft: &mut Draft, places: Paths) -> Result<()> {
        let (began, is_never_committed) = (fs::metadata(self.file("began"))?, self.is_never_committed()?);
        for (before, path) in
            fs::read_to_string(self.file("began"))?.split('\0').filter_map(|copy| copy.split_once(' '))
        {
            if !draft.before.contains_key(Path::new(path)) && ![before, ""].contains(&&*self.digest_of(path)) {
                draft.leave_out(path.into(), english!("git.copied"));
            }
        }
        let is_new = |path: &PathBuf| {
            !(draft.before.contains_key(path) || draft.written.contains(path) || is_never_committed(path))
        };
        let is_touched = |metadata: &Metadata| changed_at(metadata) >= changed_at(&began);
        let (mut found, mut output) = (Found::new(), Paths::new());
        for place in &places {
            // If tracked files are missing, a folder may have been moved here. Its files look untouched, so all are
            // listed.
            let (mut files, has_output) = self.files_in(place, &is_touched, !draft.deleted.is_empty());
            files.retain(|(path, _)| is_new(path));
            files.sort_by_cached_key(|(path, _)| (!classify::is_source(path), path.components().count()));
            let most = MAX_CLASSIFIED + draft.deleted.len();
            output.extend(
                (has_output || files.iter().skip(most).any(|(_, metadata)| is_touched(metadata)))
                    .then(|| place.clone()),
            );
            found.extend(files.into_iter().take(most));
        }
        let forced: Paths =
            draft.staged.keys().filter(|path| is_new(path) && self.contains_file(path)).cloned().collect();
        let mut kept = self.accept_force_added(draft, &forced);
        let deleted_inodes =
            if found.is_empty() || draft.deleted.is_empty() { HashSet::new() } else { self.deleted_inodes().await? };
        // Set-up created the older files, so a change to one of them is assumed to come from a tool.
        let was_made = |metadata: &Metadata| {
            let creation_times = metadata.created().ok().zip(began.created().ok());
            creation_times.map_or(is_touched(metadata), |(own, start)| own >= start)
        };
        let was_moved = |metadata: &Metadata| !was_made(metadata) && deleted_inodes.contains(&(metadata.ino() as u32));
        let place_of = |path: &Path| path.ancestors().find_map(|place| places.get(place)).cloned();
        found.retain(|path, _| !forced.contains(path));
        let older = found.extract_if(.., |_, metadata| !(was_made(metadata) || was_moved(metadata)));
        output.extend(older.filter(|(_, metadata)| is_touched(metadata)).filter_map(|(path, _)| place_of(&path)));

        let changes_rules = draft.changes(".gitignore");
        let tracked_ignored = match found.is_empty() && !changes_rules {
            true => Paths::new(),
            false => self.list_ignored(&["--cached"]).await?,
        };
        if changes_rules && !draft.staged.is_empty() {
            // The role ran `git rm --cached`, which leaves the file on the disk.
            for path in tracked_ignored.iter().filter(|path| !draft.staged.contains_key(*path)) {
                draft.written.remove(path);
                draft.deleted.insert(path.clone());
            }
        }
        // A tracked file that was moved must not be lost. A build's copy of a file that was later deleted is not a
        // move.
        let (deleted_by_id, mut made) = (draft.deleted_by_id(), Paths::new());
        let blob_ids = self.blob_ids(found.keys().filter(|_| !deleted_by_id.is_empty()), &[]).await?;
        for (path, metadata) in found {
            match (blob_ids.get(&path).and_then(|id| deleted_by_id.get(id)), was_moved(&metadata)) {
                (Some(source), moved) if moved || tracked_ignored.contains(source) => _ = kept.insert(path),
                (None, true) if metadata.len() == 0 => _ = kept.insert(path),
                (None, true) => draft.leave_out(path, english!("git.new_ignored_file")),
                _ => _ = made.insert(path),
            }
        }
        for (path, treatment) in self.classify(draft, made, &tracked_ignored).await? {
            match treatment {
                Treatment::Commit => _ = kept.insert(path),
                Treatment::Ask => draft.leave_out(path, english!("git.new_ignored_file")),
                Treatment::Output => output.extend(place_of(&path)),
            }
        }
        draft.written.extend(kept.iter().cloned());
        draft.notes.extend(note(&english!("git.kept_although_ignored"), kept));
        draft.notes.extend(note(&english!("git.ignored"), output));
        Ok(())
    }

    /// Returns the inodes of the tracked files that are missing from their paths. Git stores only the lower 32 bits.
    async fn deleted_inodes(&self) -> Result<HashSet<u32>> {
        let listed = self.git.text(&["ls-files", "--deleted", "--debug"]).await?;
        Ok(listed.lines().filter_map(|line| line.split_once("\tino: ")?.1.parse().ok()).collect())
    }

    /// Returns the files that the role added with `git add --force` and that are safe to commit. It leaves out the
    /// others.
    fn accept_force_added(&self, draft: &mut Draft, forced: &Paths) -> Paths {
        let mut kept = Paths::new();
        for path in forced {
            let is_cache = |folder: &&Path| self.kind_of(folder) != FolderKind::Ordinary;
            match path.ancestors().skip(1).filter(|folder| folder.file_name().is_some()).filter(is_cache).last() {
                _ if classify::may_be_private(path) => draft.leave_out(path.clone(), english!("git.maybe_private")),
                Some(cache) => draft.leave_out(cache.into(), english!("git.tool_folder")),
                None => _ = kept.insert(path.clone()),
            }
        }
        kept
    }

    async fn classify(
        &self,
        draft: &Draft,
        made: Paths,
        tracked_ignored: &Paths,
    ) -> Result<BTreeMap<PathBuf, Treatment>> {
        if made.is_empty() {
            return Ok(BTreeMap::new());
        }
        let added = self.added_lines(draft).await?;
        let classifier = Classifier::new(draft.before.keys().chain(&draft.written), tracked_ignored, &added);
        let classify = |path: &PathBuf| {
            let is_script = path.extension().is_none() && self.start_of(path).starts_with("#!");
            match classifier.classify(path, is_script) {
                Treatment::Ask | Treatment::Commit if classifier.has_generated_header(path, &self.start_of(path)) => {
                    Treatment::Output
                }
                treatment => treatment,
            }
        };
        let mut treatments: BTreeMap<PathBuf, Treatment> =
            made.iter().map(|path| (path.clone(), classify(path))).collect();
        let doubtful =
            treatments.iter().filter(|(_, treatment)| **treatment != Treatment::Output).map(|(path, _)| path);
        let blob_ids = self.blob_ids(doubtful, &[]).await?;
        if !blob_ids.is_empty() {
            // A copy of a tracked file contains nothing that could be lost.
            let tracked: HashSet<&String> = draft.before.values().map(|entry| &entry.id).collect();
            treatments.extend(
                blob_ids.into_iter().filter(|(_, id)| tracked.contains(id)).map(|(path, _)| (path, Treatment::Output)),
            );
        }
        Ok(treatments)
    }

    /// Returns the lines that the role added. The flag is true for a line in a source file.
    async fn added_lines(&self, draft: &Draft) -> Result<Vec<(bool, String)>> {
        let diff = self.git.text(&["diff", "--unified=0", "--no-renames", "--ignore-submodules=all"]).await?;
        let (mut lines, mut is_source) = (Vec::new(), false);
        for line in diff.lines().filter_map(|line| line.strip_prefix('+')) {
            match line.strip_prefix("++ b/") {
                Some(path) => is_source = classify::is_source(Path::new(path.trim_end())),
                None => lines.push((is_source, line.to_owned())),
            }
        }
        for path in draft.written.iter().filter(|path| !draft.before.contains_key(*path)) {
            let bytes = files::read(self.path(), &path.to_string_lossy(), 1 << 20).unwrap_or_default();
            let is_source = classify::is_source(path);
            lines.extend(String::from_utf8_lossy(&bytes).lines().map(|line| (is_source, line.to_owned())));
        }
        Ok(lines)
    }

    fn kind_of(&self, folder: &Path) -> FolderKind {
        tool_folders::kind(folder, |name| self.path().join(folder).join(name).symlink_metadata().is_ok())
    }

    /// Returns the touched files at or under an ignored path, outside tool folders. With `all`, it returns untouched
    /// files too. The flag is true if a file in a tool folder was touched.
    fn files_in(
        &self,
        place: &Path,
        is_touched: &dyn Fn(&Metadata) -> bool,
        all: bool,
    ) -> (Vec<(PathBuf, Metadata)>, bool) {
        // Git ends a folder's name with a slash. With that slash, a symbolic link would be followed.
        let place: PathBuf = place.components().collect();
        let metadata = self.path().join(&place).symlink_metadata();
        let mut queue = Vec::from_iter(metadata.map(|metadata| (place, metadata, false)));
        let (mut found, mut has_output) = (Vec::new(), false);
        while let Some((path, metadata, in_tools)) = queue.pop() {
            if metadata.is_file() && in_tools {
                has_output |= is_touched(&metadata);
            } else if metadata.is_file() && (all || is_touched(&metadata)) {
                found.push((path, metadata));
            } else if metadata.is_dir() && !(in_tools && has_output) {
                let entries = self.path().join(&path).read_dir().into_iter().flatten().flatten();
                let entries: Vec<_> = entries.map(|entry| (entry.file_name(), entry)).collect();
                let kind = tool_folders::kind(&path, |name| entries.iter().any(|(own, _)| own == name));
                let in_tools = in_tools || kind == FolderKind::Tools;
                let wanted = entries.iter().filter(|_| kind != FolderKind::Cache);
                queue.extend(
                    wanted.filter_map(|(name, entry)| Some((path.join(name), entry.metadata().ok()?, in_tools))),
                );
            }
        }
        (found, has_output)
    }

    fn start_of(&self, path: &Path) -> String {
        let mut start = Vec::new();
        let _ = fs::File::open(self.path().join(path)).and_then(|file| file.take(1024).read_to_end(&mut start));
        String::from_utf8_lossy(&start).into_owned()
    }
}
