use std::collections::BTreeMap;

use atta_field::history::{deposits, is_fix, suspects};
use atta_field::{Deposit, Frame};
use atta_wire::{ChangeSet, Rename};

use crate::{day, field, finding};

fn commit(subject: &str, on: f64, files: &[&str]) -> ChangeSet {
    let files = files.iter().map(|file| (*file).to_owned()).collect();
    ChangeSet { id: subject.to_owned(), at: day(on).as_second(), subject: subject.to_owned(), files, renames: vec![] }
}

fn observed(strength: f64) -> Vec<Deposit> {
    let renames = vec![Rename { from: "old.py".to_owned(), to: "a.py".to_owned() }];
    let commits = [
        commit("Reformat", 0.0, &["a.py", "b.py", "tools/utils.py", "gone.py"]),
        ChangeSet { renames, ..commit("Move", -1.0, &[]) },
        commit("Add a total", -2.0, &["b.py", "README.md"]),
        commit("fix(cart): round down", -3.0, &["old.py", "tests/test_a.py"]),
    ];
    let files = ["a.py", "b.py", "tools/utils.py", "README.md", "tests/test_a.py"];
    deposits(&commits, &BTreeMap::from(files.map(|file| (file.to_owned(), 100))), (strength, 14.0), day(0.0))
}

#[test]
fn fixes_rank_a_file_through_its_renames() {
    let ranked = field(&observed(1.0)).hotspots(day(99.0), 9, None, None);
    assert_eq!(Vec::from_iter(ranked.iter().map(|it| &it.location)), ["a.py", "b.py", "tools/utils.py"]);
    assert_eq!(ranked[0].score, 1.0);
    assert_eq!(["Fixes #3", "合計の不具合", "Fix a typo", "Add a prefix"].map(is_fix), [true, true, false, false]);
}

#[test]
fn history_guides_the_reading_and_makes_no_candidate() {
    let mut field = field(&[observed(50.0), vec![finding("x", "w", 2.9, 0.0)]].concat());
    assert_eq!(field.candidates(day(0.0), 9), []);
    let hot = field.explore(day(0.0), 2, [0.0, 0.0, 1.0, 0.0], 1);
    assert_eq!(Vec::from_iter(hot.iter().map(|it| &it.0)), ["a.py", "b.py"]);
    field.add(2, &[finding("x", "w", 0.2, 0.0)]);
    assert_eq!(field.candidates(day(0.0), 9)[0].findings.len(), 1);
}

#[test]
fn the_commit_that_wrote_a_line_of_the_stack_is_the_likeliest() {
    let frame = |path: &str| Frame { path: path.to_owned(), line: Some(7), ..Frame::default() };
    let frames = [(frame("a.py"), Some("ancient".to_owned())), (frame("b.py"), Some("wrote".to_owned()))];
    let commits = [("other", "c.py"), ("outer", "b.py"), ("inner", "a.py"), ("wrote", "b.py")];
    let found = suspects(&frames, &commits.map(|(name, file)| commit(name, 0.0, &[file])));
    let found = Vec::from_iter(found.iter().map(|it| (it.commit.id.as_str(), it.line)));
    assert_eq!(found, [("wrote", Some(7)), ("inner", None), ("outer", None)]);
}
