//! Keeps the layout that docs/architecture.md describes: modules and crates import in one direction.

mod imports;

use std::fs;
use std::path::{Path, PathBuf};

use imports::circles;

fn root() -> PathBuf {
    Path::new(&std::env::var_os("CARGO_MANIFEST_DIR").unwrap()).join("../..")
}

/// The name and the folder of each crate.
fn crates() -> Vec<(String, PathBuf)> {
    let folders = fs::read_dir(root().join("crates")).unwrap().map(Result::unwrap);
    let mut found: Vec<_> = folders.map(|folder| (folder.file_name().into_string().unwrap(), folder.path())).collect();
    found.retain(|(_, folder)| folder.join("Cargo.toml").exists());
    found.sort();
    assert!(found.len() > 1, "no crates were found");
    found
}

#[test]
fn modules_import_one_way_in_every_crate() {
    let mut found = Vec::new();
    for (name, folder) in crates() {
        found.extend(circles(&folder.join("src")).into_iter().map(|circle| format!("{name}: {circle}")));
    }
    assert!(found.is_empty(), "move what both sides need into a module below them:\n{}", found.join("\n"));
}

#[test]
fn every_way_to_write_a_circle_is_found() {
    let first_lines = |source: &str| {
        let src = tempfile::tempdir().unwrap();
        fs::write(src.path().join("lib.rs"), source).unwrap();
        fs::create_dir(src.path().join("file")).unwrap();
        fs::write(src.path().join("file/mod.rs"), "mod inner; struct F;").unwrap();
        fs::write(src.path().join("file/inner.rs"), "use crate::a::A;").unwrap();
        circles(src.path()).iter().map(|circle| circle.lines().next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let b = "mod b { use crate::a::A; struct B; }";
    for a in [
        "use crate::b::B;",
        "use super::{b::{B as Other}};",
        "use crate::b::*;",
        "pub use crate::b::B;",
        "use crate::b::{self}; fn f(_: b::B) {}",
        "fn f() { html! { (super::b::B) } }",
        "use crate::B;",
        "use super::*; fn f(_: B) {}",
        "mod deep { use super::super::b::B; }",
    ] {
        assert_eq!(first_lines(&format!("pub use self::b::*; {b} mod a {{ struct A; {a} }}")), ["a -> b -> a"], "{a}");
    }
    for a in ["#[cfg(test)] mod tests { use crate::b::B; }", "// crate::b::B\n", "const S: &str = \"crate::b::B\";"] {
        assert!(first_lines(&format!("pub use b::B; {b} mod a {{ struct A; {a} }}")).is_empty(), "{a}");
    }
    let child = "mod p { struct P; pub use c::C; mod c { use super::P; struct C; } USE }";
    assert!(first_lines(&child.replace("USE", "")).is_empty());
    assert_eq!(first_lines(&child.replace("USE", "fn f(_: C) {}")), ["p itself -> p::c -> p itself"]);
    let three = format!("mod file; {b} mod a {{ struct A; use crate::file::F; }}");
    assert_eq!(first_lines(&three), ["a -> file -> a"]);
}

#[test]
fn crates_depend_only_on_those_after_them_in_the_architecture_table() {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with("Crates")).expect("a section on crates");
    let first_cells = section.lines().filter_map(|line| line.strip_prefix("| ")?.split('|').next());
    let order: Vec<&str> = first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
    let place = |name: &str| order.iter().position(|listed| *listed == name);
    // The table's order would allow these.
    let forbidden = [("atta-console", "atta-colony"), ("atta-client", "atta-colony"), ("atta-connectors", "atta-bus")];
    let mut wrong = Vec::new();
    for (name, folder) in crates().into_iter().filter(|(name, _)| name != "atta-testbed") {
        wrong.extend(place(&name).is_none().then(|| format!("the table lacks {name}")));
        let manifest: toml::Table = fs::read_to_string(folder.join("Cargo.toml")).unwrap().parse().unwrap();
        let dependencies = manifest.get("dependencies").and_then(toml::Value::as_table).into_iter().flatten();
        for (other, _) in dependencies.filter(|(other, _)| other.starts_with("atta-")) {
            if other == "atta-testbed" || place(other) < place(&name) || forbidden.contains(&(&name, other)) {
                wrong.push(format!("{name} must not depend on {other}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
