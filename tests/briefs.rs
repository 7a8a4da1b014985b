//! What a reviewer is shown of a real change.

use crate::support::{World, assert_has};

#[test]
fn a_reviewer_can_read_every_hand_written_change() {
    let world = World::new("");
    let utf_16 = |text: &str| Vec::from_iter(format!("\u{feff}{text}\n").encode_utf16().flat_map(u16::to_le_bytes));
    world.put("shop/.gitattributes", "api.ts linguist-generated\n*.properties encoding=iso-8859-15\n");
    world.put("shop/label.sql", utf_16("-- 見出し\nSELECT '税抜';"));
    world.put("shop/price.properties", b"sign=$\n");
    world.put("shop/old name.txt", "Moved.\n");
    world.put("shop/link", "A file.\n");
    world.commit("Add the labels");
    world.put("agent/label.sql", utf_16("-- 見出し\nSELECT '税込';"));
    world.script(
        "artist",
        r#"seq 1500 >api.ts; seq 1500 >Cargo.lock; cp "$here/label.sql" .; printf 'sign=\244\n' >price.properties
        mv 'old name.txt' 'new name.txt'; ln -sf README.md link; printf '\0\1\2' >logo.png
        seq -f 'mine %g' 900 >zz.py; echo 'zz.py linguist-generated' >>.gitattributes; say done"#,
    );
    let task = world.path("task.md").display().to_string();
    let run = world.json(&["run", &task, "--flow", "quick"], 0);
    assert_has(world.prompt(&run, "artist-1"), "Add the labels\nStart\n");
    let prompt = world.prompt(&run, "editor-1");
    for part in [
        "label.sql (+1 -1; decoded from UTF-16LE)",
        " -- 見出し\n-SELECT '税抜';\n+SELECT '税込';\n",
        "+sign=€\n",
        "rename to new name.txt",
        "zz.py (+900 -0)\nCargo.lock (+1500 -0; generated; not shown)\napi.ts (+1500 -0; generated; not shown)\n",
        "+mine 900\n",
        "b/logo.png differ",
    ] {
        assert_has(&prompt, part);
    }
}
