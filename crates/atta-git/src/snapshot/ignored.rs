//! Finds what a role wrote among the files that git does not show.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, Metadata};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use atta_sandbox::files;
use atta_wire::digest;

use super::tool_folders::{self, Folder};
use super::wanted::{self, Surroundings, Verdict};
use super::{Paths, Work, note, paths};
use crate::checkout::Checkout;

const MOST_BYTES: usize = 64 << 20;
/// Of the new files in one ignored folder, at most so many are judged. Source files come first.
const MOST_JUDGED: usize = 200;
const IGNORED: &str = "it is a new file that git ignores; if it belongs in the change, .gitignore needs an exception";
const COPIED: &str = "it is under `copy` in [checks], and such files are never committed";

type Found = BTreeMap<PathBuf, Metadata>;

fn changed_at(about: &Metadata) -> (i64, i64) {
    (about.ctime(), about.ctime_nsec())
}

impl Checkout {
    /// Marks the moment at which a role starts, and the content of the private files that were copied in.
    pub fn begin_work<'a>(&self, copies: impl Iterator<Item = &'a str>) -> Result<()> {
        let copies: String = copies.map(|path| format!("{} {path}\0", self.digest_of(path))).collect();
        files::remove(&self.file("began"))?;
        Ok(fs::write(self.file("began"), copies)?)
    }

    fn digest_of(&self, path: &str) -> String {
        files::read(self.path(), path, MOST_BYTES).map(digest).unwrap_or_default()
    }

    async fn list_ignored(&self, which: &[&str]) -> Result<Paths> {
        let litter = self.excludes()?;
        let args = [&["ls-files", "-z", "--ignored", "--exclude-standard", &litter], which].concat();
        Ok(paths(&self.git.bytes(&args).await?).collect())
    }

    /// Adds the ignored files that are plainly wanted to the work, and names those that may be.
    pub(super) async fn weigh_ignored(&self, work: &mut Work) -> Result<()> {
        // With `--directory`, git does not look into ignored folders.
        let places = self.list_ignored(&["--others", "--directory"]).await?;
        let (began, kept_out) = (fs::metadata(self.file("began"))?, self.kept_out());
        for (before, path) in
            fs::read_to_string(self.file("began"))?.split('\0').filter_map(|copy| copy.split_once(' '))
        {
            if !work.before.contains_key(Path::new(path)) && ![before, ""].contains(&&*self.digest_of(path)) {
                work.leave_out(path.into(), COPIED);
            }
        }
        let is_new = |path: &PathBuf| {
            !(work.before.contains_key(path) || work.written.contains(path) || kept_out.contains(path))
        };
        let is_touched = |about: &Metadata| changed_at(about) >= changed_at(&began);
        let (mut found, mut output) = (Found::new(), Paths::new());
        for place in &places {
            // A folder that was moved holds untouched files, and then tracked files are gone.
            let (mut files, has_output) = self.files_in(place, &is_touched, !work.deleted.is_empty());
            files.retain(|(path, _)| is_new(path));
            files.sort_by_cached_key(|(path, _)| (!wanted::is_source(path), path.components().count()));
            let most = MOST_JUDGED + work.deleted.len();
            output.extend(
                (has_output || files.iter().skip(most).any(|(_, about)| is_touched(about))).then(|| place.clone()),
            );
            found.extend(files.into_iter().take(most));
        }
        let forced: Paths = work.staged.keys().filter(|path| is_new(path) && self.holds_file(path)).cloned().collect();
        let mut kept = self.take_forced(work, &forced);
        let vacated = if found.is_empty() || work.deleted.is_empty() { HashSet::new() } else { self.vacated().await? };
        // Set-up made the older files, so a change to one of them is a tool's.
        let was_made = |about: &Metadata| {
            let births = about.created().ok().zip(began.created().ok());
            births.map_or(is_touched(about), |(own, start)| own >= start)
        };
        let was_moved = |about: &Metadata| !was_made(about) && vacated.contains(&(about.ino() as u32));
        let place_of = |path: &Path| path.ancestors().find_map(|place| places.get(place)).cloned();
        found.retain(|path, _| !forced.contains(path));
        let older = found.extract_if(.., |_, about| !(was_made(about) || was_moved(about)));
        output.extend(older.filter(|(_, about)| is_touched(about)).filter_map(|(path, _)| place_of(&path)));

        let changes_rules = work.changes(".gitignore");
        let precedents = match found.is_empty() && !changes_rules {
            true => Paths::new(),
            false => self.list_ignored(&["--cached"]).await?,
        };
        if changes_rules && !work.staged.is_empty() {
            // The role ran `git rm --cached`, which leaves the file in its place.
            for path in precedents.iter().filter(|path| !work.staged.contains_key(*path)) {
                work.written.remove(path);
                work.deleted.insert(path.clone());
            }
        }
        // A tracked file in a new place must not be lost. A build's copy of a file that was then deleted is no such file.
        let (gone, mut made) = (work.gone(), Paths::new());
        let ids = self.ids(found.keys().filter(|_| !gone.is_empty()), &[]).await?;
        for (path, about) in found {
            match (ids.get(&path).and_then(|id| gone.get(id)), was_moved(&about)) {
                (Some(source), moved) if moved || precedents.contains(source) => _ = kept.insert(path),
                (None, true) if about.len() == 0 => _ = kept.insert(path),
                (None, true) => work.leave_out(path, IGNORED),
                _ => _ = made.insert(path),
            }
        }
        for (path, verdict) in self.judge(work, made, &precedents).await? {
            match verdict {
                Verdict::Commit => _ = kept.insert(path),
                Verdict::Ask => work.leave_out(path, IGNORED),
                Verdict::Output => output.extend(place_of(&path)),
            }
        }
        work.written.extend(kept.iter().cloned());
        work.notes.extend(note("kept although git ignores them", kept));
        work.notes.extend(note("not committed, since git ignores them", output));
        Ok(())
    }

    /// The inodes of the tracked files that are gone from their places. Git keeps their lower 32 bits.
    async fn vacated(&self) -> Result<HashSet<u32>> {
        let listed = self.git.text(&["ls-files", "--deleted", "--debug"]).await?;
        Ok(listed.lines().filter_map(|line| line.split_once("\tino: ")?.1.parse().ok()).collect())
    }

    /// Gives the files that the role added by force and that are safe to commit, and names the others.
    fn take_forced(&self, work: &mut Work, forced: &Paths) -> Paths {
        let mut kept = Paths::new();
        for path in forced {
            let is_cache = |folder: &&Path| self.kind_of(folder) != Folder::Ordinary;
            match path.ancestors().skip(1).filter(|folder| folder.file_name().is_some()).filter(is_cache).last() {
                _ if wanted::may_be_private(path) => {
                    work.leave_out(path.clone(), "git ignores it, and it may be private")
                }
                Some(cache) => work.leave_out(cache.into(), "git ignores it, and it looks like a tool's folder"),
                None => _ = kept.insert(path.clone()),
            }
        }
        kept
    }

    async fn judge(&self, work: &Work, made: Paths, precedents: &Paths) -> Result<BTreeMap<PathBuf, Verdict>> {
        if made.is_empty() {
            return Ok(BTreeMap::new());
        }
        let added = self.added_lines(work).await?;
        let surroundings = Surroundings::new(work.before.keys().chain(&work.written), precedents, &added);
        let judge = |path: &PathBuf| {
            let is_script = path.extension().is_none() && self.start_of(path).starts_with("#!");
            match surroundings.judge(path, is_script) {
                Verdict::Ask | Verdict::Commit if surroundings.says_it_is_generated(path, &self.start_of(path)) => {
                    Verdict::Output
                }
                verdict => verdict,
            }
        };
        let mut verdicts: BTreeMap<PathBuf, Verdict> = made.iter().map(|path| (path.clone(), judge(path))).collect();
        let doubtful = verdicts.iter().filter(|(_, verdict)| **verdict != Verdict::Output).map(|(path, _)| path);
        let ids = self.ids(doubtful, &[]).await?;
        if !ids.is_empty() {
            // A copy of a tracked file holds nothing that could be lost.
            let tracked: HashSet<&String> = work.before.values().map(|entry| &entry.id).collect();
            verdicts.extend(
                ids.into_iter().filter(|(_, id)| tracked.contains(id)).map(|(path, _)| (path, Verdict::Output)),
            );
        }
        Ok(verdicts)
    }

    /// The lines that the role added, each with whether it is in a source file.
    async fn added_lines(&self, work: &Work) -> Result<Vec<(bool, String)>> {
        let diff = self.git.text(&["diff", "--unified=0", "--no-renames", "--ignore-submodules=all"]).await?;
        let (mut lines, mut is_source) = (Vec::new(), false);
        for line in diff.lines().filter_map(|line| line.strip_prefix('+')) {
            match line.strip_prefix("++ b/") {
                Some(path) => is_source = wanted::is_source(Path::new(path.trim_end())),
                None => lines.push((is_source, line.to_owned())),
            }
        }
        for path in work.written.iter().filter(|path| !work.before.contains_key(*path)) {
            let bytes = files::read(self.path(), &path.to_string_lossy(), 1 << 20).unwrap_or_default();
            let is_source = wanted::is_source(path);
            lines.extend(String::from_utf8_lossy(&bytes).lines().map(|line| (is_source, line.to_owned())));
        }
        Ok(lines)
    }

    fn kind_of(&self, folder: &Path) -> Folder {
        tool_folders::kind(folder, |name| self.path().join(folder).join(name).symlink_metadata().is_ok())
    }

    /// Returns the touched files at or under an ignored place, or with `all` every file, outside tools' folders.
    /// It also says whether a file in a tool's folder was touched.
    fn files_in(
        &self,
        place: &Path,
        is_touched: &dyn Fn(&Metadata) -> bool,
        all: bool,
    ) -> (Vec<(PathBuf, Metadata)>, bool) {
        // Git ends a folder's name with a slash, with which a link would be followed.
        let place: PathBuf = place.components().collect();
        let about = self.path().join(&place).symlink_metadata();
        let mut queue = Vec::from_iter(about.map(|about| (place, about, false)));
        let (mut found, mut has_output) = (Vec::new(), false);
        while let Some((path, about, in_tools)) = queue.pop() {
            if about.is_file() && in_tools {
                has_output |= is_touched(&about);
            } else if about.is_file() && (all || is_touched(&about)) {
                found.push((path, about));
            } else if about.is_dir() && !(in_tools && has_output) {
                let entries = self.path().join(&path).read_dir().into_iter().flatten().flatten();
                let entries: Vec<_> = entries.map(|entry| (entry.file_name(), entry)).collect();
                let kind = tool_folders::kind(&path, |name| entries.iter().any(|(own, _)| own == name));
                let in_tools = in_tools || kind == Folder::Tools;
                let wanted = entries.iter().filter(|_| kind != Folder::Cache);
                queue.extend(
                    wanted.filter_map(|(name, entry)| Some((path.join(name), entry.metadata().ok()?, in_tools))),
                );
            }
        }
        (found, has_output)
    }

    /// The path comes from the role's own index, so it may lead anywhere.
    pub(super) fn holds_file(&self, path: &Path) -> bool {
        let is_plain =
            path.components().all(|part| matches!(part, std::path::Component::Normal(name) if name != ".git"));
        let inside = files::inside(self.path(), &path.to_string_lossy()).filter(|_| is_plain);
        inside.and_then(|file| file.symlink_metadata().ok()).is_some_and(|about| about.is_file() || about.is_symlink())
    }

    fn start_of(&self, path: &Path) -> String {
        let mut start = Vec::new();
        let _ = fs::File::open(self.path().join(path)).and_then(|file| file.take(1024).read_to_end(&mut start));
        String::from_utf8_lossy(&start).into_owned()
    }
}
