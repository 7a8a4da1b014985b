use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

use tempfile::TempDir;

use crate::{Desk, LABEL, Said};

/// A temporary folder of tickets as Markdown files.
pub struct Folder {
    dir: TempDir,
    filed: AtomicU32,
}

impl Folder {
    pub fn start() -> Self {
        Self { dir: tempfile::tempdir().unwrap(), filed: AtomicU32::new(0) }
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    fn file(&self, id: &str) -> PathBuf {
        self.path().join(format!("{id}.md"))
    }

    fn read(&self, id: &str) -> String {
        fs::read_to_string(self.file(id)).unwrap_or_default()
    }

    /// Replaces the file in one step, because atta may be reading it.
    fn write(&self, id: &str, text: &str) {
        let draft = self.file(id).with_extension("draft");
        fs::create_dir_all(draft.parent().unwrap()).unwrap();
        fs::write(&draft, text).unwrap();
        fs::rename(draft, self.file(id)).unwrap();
    }

    fn set(&self, id: &str, key: &str, value: &str) {
        let text = self.read(id);
        let (front, rest) = text.split_once("\n---\n").unwrap();
        let others: Vec<_> = front.lines().filter(|line| !line.starts_with(&format!("{key}:"))).collect();
        self.write(id, &format!("{}\n{key}: {value}\n---\n{rest}", others.join("\n")));
    }
}

impl Desk for Folder {
    fn tracker(&self) -> &'static str {
        "files"
    }

    fn file_ticket(&self, user: &str, title: &str, body: &str, matching: bool, parent: Option<&str>) -> String {
        let folder = parent.map(|parent| format!("{parent}/")).unwrap_or_default();
        let id = format!("{folder}{}-ticket", self.filed.fetch_add(1, Ordering::Relaxed) + 1);
        let labels = if matching { LABEL } else { "" };
        self.write(&id, &format!("---\nstatus: todo\nauthor: {user}\nlabels: [{labels}]\n---\n# {title}\n\n{body}\n"));
        id
    }

    fn edit_ticket(&self, id: &str, body: &str) {
        self.write(id, &format!("{}\n\n{body}\n", self.read(id).split_once("\n\n").unwrap().0));
    }

    fn set_ticket_status(&self, id: &str, status: &str) {
        self.set(id, "status", status);
    }

    fn close_ticket(&self, id: &str, completed: bool) {
        self.set(id, "status", if completed { "done" } else { "dropped" });
    }

    fn block(&self, id: &str, by: &str) {
        self.set(id, "depends_on", by);
    }

    fn assign(&self, id: &str, user: &str) {
        self.set(id, "assignee", user);
    }

    fn say(&self, user: &str, id: &str, text: &str) {
        let mut file = fs::File::options().create(true).append(true).open(self.file(&format!("{id}.notes"))).unwrap();
        std::io::Write::write_all(&mut file, format!("\n## @{user}\n{text}\n").as_bytes()).unwrap();
    }

    fn ticket_status(&self, id: &str) -> String {
        self.read(id).lines().find_map(|line| line.strip_prefix("status: ")).unwrap().trim_matches('"').into()
    }

    fn ticket_notes(&self, id: &str) -> Vec<Said> {
        let text = self.read(&format!("{id}.notes")).replace("\n<!-- atta:", "\n## @atta\n<!-- atta:");
        let notes = text.split("\n## @").filter_map(|note| note.split_once('\n'));
        let body = |rest: &str| rest.split("\n<!-- end of").next().unwrap().trim().into();
        notes.map(|(author, rest)| Said { author: author.into(), body: body(rest) }).collect()
    }

    fn ticket_url(&self, id: &str) -> String {
        self.file(id).display().to_string()
    }
}
