//! Shows a change: the list of its files, and each file's patch with the findings at their lines.

use atta_flow::view::FindingView;
use maud::{Markup, html};

use super::highlight;
use super::text::language;
use super::timeline::finding;

/// The patches on the page of all files share this much.
const PAGE_BYTES: usize = 400 << 10;
/// The page of one file shows this much of it.
const FILE_BYTES: usize = 2 << 20;
const MOST_LISTED: usize = 3000;
const FILE_START: &str = "diff --git ";

struct File<'a> {
    path: &'a str,
    header: &'a str,
    hunks: &'a str,
}

impl<'a> File<'a> {
    /// `text` begins after `diff --git `.
    fn read(text: &'a str) -> Self {
        let (header, hunks) = text.split_at(text.find("\n@@").map_or(text.len(), |end| end + 1));
        let after = |prefix: &str| header.lines().skip(1).find_map(|line| line.strip_prefix(prefix));
        let names = header.lines().next().unwrap_or_default();
        // Unless the file was renamed, the first line has its path twice.
        let second = || names.get(names.len() / 2 + 1..).unwrap_or(names).trim_matches('"').strip_prefix("b/");
        Self { path: after("rename to ").or(after("copy to ")).or_else(second).unwrap_or(names), header, hunks }
    }

    fn count(&self, sign: char) -> usize {
        self.hunks.lines().filter(|line| line.starts_with(sign)).count()
    }
}

/// Only a file's header can have a line that begins like this, because each line of a hunk has a sign.
fn files(patch: &str) -> Vec<File<'_>> {
    let start = format!("\n{FILE_START}");
    patch.strip_prefix(FILE_START).map_or(Vec::new(), |rest| rest.split(&start).map(File::read).collect())
}

/// Says for each file whether it fits on the page. The shortest come first, so that a lock file hides nothing else.
fn fitting(files: &[File]) -> Vec<bool> {
    let (mut by_size, mut fits, mut room) = (Vec::from_iter(0..files.len()), vec![false; files.len()], PAGE_BYTES);
    by_size.sort_by_key(|index| files[*index].hunks.len());
    for index in by_size {
        let Some(left) = room.checked_sub(files[index].hunks.len() + files[index].header.len()) else { break };
        (fits[index], room) = (true, left);
    }
    fits
}

/// Gives each line its class, and its number in the new file if it is there.
fn numbered(hunks: &str) -> impl Iterator<Item = (&'static str, Option<u32>, &str)> {
    hunks.lines().scan(0, |next: &mut u32, line| {
        let (class, is_in_file) = match line.chars().next() {
            Some('@') => {
                let start = line.split_once('+').and_then(|(_, rest)| rest.split([',', ' ']).next()?.parse().ok());
                *next = start.unwrap_or(0);
                ("about", false)
            }
            Some('\\') => ("about", false),
            Some('-') => ("removed", false),
            Some('+') => ("added", true),
            _ => ("same", true),
        };
        let number = is_in_file.then_some(*next);
        *next += u32::from(is_in_file);
        Some((class, number, line))
    })
}

fn patch(file: &File, findings: &[FindingView]) -> Markup {
    let shown = &file.hunks[..file.hunks.floor_char_boundary(FILE_BYTES)];
    let syntax = highlight::Syntax::of(file.path).filter(|_| shown.len() <= PAGE_BYTES);
    let mut own = Vec::from_iter(findings.iter().filter(|one| one.file.as_deref() == Some(file.path)));
    let lines = html! {
        @for (class, number, line) in numbered(shown) {
            span.(class) data-line=[number] { (highlight::line(syntax.filter(|_| class != "about"), line)) "\n" }
            @for one in own.extract_if(.., |one| number.is_some() && one.line == number) { ul.findings { (finding(one)) } }
        }
    };
    let remarks = file
        .header
        .lines()
        .skip(1)
        .filter(|line| !["index ", "--- ", "+++ "].iter().any(|start| line.starts_with(start)));
    html! {
        @if !own.is_empty() { ul.findings { @for one in own { (finding(one)) } } }
        div.diff tabindex="0" role="group" aria-label=(file.path) data-file=(file.path) lang=[language(shown)] {
            @for remark in remarks { span.about { (remark) "\n" } }
            (lines)
        }
        @if shown.len() < file.hunks.len() { p.quiet { (say!("page_run.this_shows_first_2")) } }
    }
}

/// With `only`, one file is shown. `link` returns the address of that page for a file.
pub(super) fn change(text: &str, findings: &[FindingView], only: &str, link: impl Fn(&str) -> String) -> Markup {
    let files = files(text);
    let fits = if only.is_empty() { fitting(&files) } else { files.iter().map(|file| file.path == only).collect() };
    let left_out = fits.iter().filter(|fits| !**fits).count();
    html! {
        details.files open[only.is_empty()] data-slow {
            summary { (say!("page_run.count_changed_file_files", count = files.len(), left_out)) }
            ul { @for (index, file) in files.iter().enumerate().take(MOST_LISTED) { li {
                a href=(if fits[index] { format!("#file-{index}") } else { link(file.path) }) { (file.path) }
                span.quiet { " +" (file.count('+')) " −" (file.count('-')) @if !fits[index] { " " (say!("page_run.on_its_own_page")) } }
            } } }
            @if files.len() > MOST_LISTED { p.quiet { (say!("page_run.list_ends_after_count", count = MOST_LISTED)) } }
        }
        @for (index, file) in files.iter().enumerate().filter(|(index, _)| fits[*index]) {
            details.file open id=(format!("file-{index}")) { summary { (file.path) } (patch(file, findings)) }
        }
    }
}

/// Shows a proposal, which names its file and then only adds lines.
pub(super) fn added(text: &str) -> Markup {
    html! { div.diff lang=[language(text)] { @for (index, line) in text.lines().enumerate() { span.(if index == 0 { "about" } else { "added" }) { (line) "\n" } } } }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(path: &str, lines: &str) -> String {
        format!(
            "diff --git a/{path} b/{path}\nindex 1..2 100644\n--- a/{path}\n+++ b/{path}\n@@ -7,2 +9,2 @@ fn a\n{lines}"
        )
    }

    #[test]
    fn a_large_file_is_listed_and_hides_no_other() {
        let text = file("a.lock", &"+x\n".repeat(PAGE_BYTES)) + &file("my dir/b.txt", " one\n--- a comment\n+++ two\n");
        let (path, line) = (Some("my dir/b.txt".to_owned()), Some(10));
        let found = FindingView {
            id: "F1".into(),
            role: "critic".into(),
            severity: "high".into(),
            text: "Wrong.".into(),
            file: path,
            line,
        };
        let page = change(&text, &[found], "", |path| format!("/own/{path}")).into_string();
        assert!(
            page.contains("1 not shown") && page.contains("href=\"/own/a.lock\"") && page.len() < 3000,
            "{page:.3000}"
        );
        assert!(page.contains("<span class=\"removed\">--- a comment\n</span><span class=\"added\" data-line=\"10\">+++ two\n</span><ul"), "{page}");
    }

    #[test]
    fn files_in_different_encodings_are_each_legible() {
        let shift_jis = b"\x83\x8c\x83\x57\x82\xcc\x8d\x87\x8c\x76\x82\xaa\x88\xe1\x82\xa4\n";
        let text = crate::reads::decode_patch(
            &[file("a", "+合計\n").as_bytes(), file("b", "+").as_bytes(), shift_jis].concat(),
        );
        assert!(text.contains("+合計\n") && text.ends_with("+レジの合計が違う\n"), "{text}");
    }
}
