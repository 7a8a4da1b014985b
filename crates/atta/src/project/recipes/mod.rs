//! Parses the files of make, just and Task. Calling those programs would run the project's code in the user's checkout.

mod just;
mod make;
mod targets;
mod task;

pub use targets::Recipes;

use super::folder::Folder;

const MAKE: &[&str] = &["GNUmakefile", "makefile", "Makefile"];
const JUST: &[&str] = &["justfile", "Justfile", ".justfile", "JUSTFILE"];
const TASK: &[&str] = &["Taskfile.yml", "Taskfile.yaml", "taskfile.yml", "taskfile.yaml", "Taskfile.dist.yml"];

/// Reads each task runner's file. The files that have a test target come first.
pub fn read(folder: &Folder) -> Vec<Recipes> {
    let one = |names: &[&'static str], read: &dyn Fn(&str) -> Recipes| {
        let file = names.iter().copied().find(|name| folder.has(name))?;
        let mut recipes = read(file);
        (recipes.file, recipes.is_missing) = (file, !folder.installed(recipes.program));
        Some(recipes)
    };
    let all = [
        one(MAKE, &|file| make::read(&folder.text(file))),
        one(JUST, &|file| just::read(&folder.text(file))),
        one(TASK, &|file| task::read(&folder.data(file))),
    ];
    let mut all: Vec<Recipes> = all.into_iter().flatten().collect();
    all.sort_by_key(|recipes| recipes.test_target().is_none());
    all
}
