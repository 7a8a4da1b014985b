//! Shows a change: the list of its files, and then as much of each patch as there is room for.

use atta_text::english;
use atta_text::patch::FilePatch;

/// All hand-written patches of a brief share this much.
pub(super) const PATCH_BYTES: usize = 96 << 10;
/// A shorter piece of a patch would say nothing.
const SHORTEST_PIECE: usize = 1 << 10;
/// A generated file is shown only if its whole patch fits into what is left of this.
const GENERATED_BYTES: usize = 3 << 10;
const MAX_LISTED: usize = 300;

/// A change, and the file that contains all of its patches.
pub struct Diff {
    pub path: String,
    pub files: Vec<FilePatch>,
}

/// Returns the greatest length to which the patches can be cut so that they fit into `room`.
fn longest_piece(files: &[FilePatch], mut room: usize) -> usize {
    let mut lengths = Vec::from_iter(files.iter().filter(|file| !file.is_generated).map(|file| file.text.len()));
    lengths.sort_unstable();
    for (index, length) in lengths.iter().enumerate() {
        let share = room / (lengths.len() - index);
        if *length > share {
            return share.max(SHORTEST_PIECE);
        }
        room -= length;
    }
    usize::MAX
}

/// Returns the part of each patch that is shown.
fn pieces(files: &[FilePatch], mut room: usize) -> Vec<&str> {
    let (longest, mut generated_room) = (longest_piece(files, room), GENERATED_BYTES.min(room));
    let mut pieces = Vec::new();
    for FilePatch { text, is_generated, .. } in files {
        let (room, length) = match is_generated {
            true => (&mut generated_room, text.len()),
            false if text.len() <= longest => (&mut room, text.len()),
            false => (&mut room, text[..text.floor_char_boundary(longest)].rfind('\n').map_or(0, |end| end + 1)),
        };
        let length = if length <= *room { length } else { 0 };
        *room -= length;
        pieces.push(&text[..length]);
    }
    pieces
}

/// With no `room`, only the list is shown.
pub(super) fn show(diff: &Diff, room: usize) -> String {
    let pieces = pieces(&diff.files, room);
    let row = |(file, piece): (&FilePatch, &&str)| {
        let ([added, removed], [was, is]) = (file.counts(), file.encodings.unwrap_or_default());
        english!(
            "prompt.changed_file",
            path = file.path.replace('\n', "\\n"),
            added,
            removed,
            is_generated = file.is_generated,
            old_encoding = was,
            encoding = is,
            is_left_out = room > 0 && piece.is_empty(),
            is_cut = !piece.is_empty() && piece.len() < file.text.len(),
        )
    };
    english!(
        "prompt.diff",
        files = Vec::from_iter(diff.files.iter().zip(&pieces).take(MAX_LISTED).map(row)),
        more = diff.files.len().saturating_sub(MAX_LISTED),
        is_partial = diff.files.iter().zip(&pieces).any(|(file, piece)| piece.len() < file.text.len()),
        path = diff.path,
        patches = pieces.concat(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patch(path: &str, lines: usize, is_generated: bool) -> FilePatch {
        let text = format!("diff --git a/{path} b/{path}\n+++ b/{path}\n@@\n{}", format!("+in {path}\n").repeat(lines));
        FilePatch { path: path.into(), text, is_generated, encodings: None }
    }

    #[test]
    fn no_large_file_hides_a_small_one() {
        let files = vec![patch("a.csv", 50_000, false), patch("z.py", 2, false), patch("uv.lock", 900, true)];
        let shown = show(&Diff { path: "change.diff".into(), files }, PATCH_BYTES);
        let list =
            "a.csv (+50000 -0; only its start is shown)\nz.py (+2 -0)\nuv.lock (+900 -0; generated; not shown)\n";
        assert!(shown.contains(list) && shown.contains("change.diff"), "{:.500}", shown);
        assert_eq!([shown.matches("+in z.py").count(), shown.matches("+in uv.lock").count()], [2, 0]);
        assert!(shown.len() < PATCH_BYTES + 1000);
    }

    #[test]
    fn thousands_of_files_still_fit() {
        let files = (0..5000).map(|number| patch(&format!("{number}.py"), 200, false)).collect();
        let shown = show(&Diff { path: "change.diff".into(), files }, PATCH_BYTES);
        assert!(shown.len() < PATCH_BYTES + 20_000 && shown.contains("4700 more files"));
    }
}
