//! How folders develop, and when one is a candidate.

use atta_field::{Deposit, Field, Returning, Tree};
use atta_wire::BaseFiles;
use serde_json::json;

use crate::{day, deposit};

fn shop(deposits: &[Deposit]) -> Field {
    let paths =
        ["common", "api", "web"].iter().flat_map(|name| (0..6).map(move |file| format!("src/{name}/{file}.py")));
    let mut field = Field::default();
    field.set_tree(Tree::new(BaseFiles { paths: paths.collect(), ..BaseFiles::default() }));
    field.add(1, deposits);
    field
}

/// Each of the folder's first `files` gets a signal, `gap` days after the one before. The last comes on day 0.
fn trouble(folder: &str, files: usize, strength: f64, gap: f64) -> Vec<Deposit> {
    let one =
        |file| deposit(&format!("file src/{folder}/{file}.py"), "quality", strength, -gap * file as f64, json!({}));
    (0..files).map(one).collect()
}

#[test]
fn a_folder_is_compared_with_the_rest_over_time() {
    let refusal = deposit("file src/common/5.py", "ann", -9.0, 0.0, json!({}));
    let mut field = shop(&[trouble("common", 6, 1.0, 7.0), trouble("api", 3, 0.1, 0.0), vec![refusal]].concat());
    let folders = field.folders(day(0.0), 9, None, None, true);
    assert_eq!(Vec::from_iter(folders.iter().map(|it| &*it.hotspot.location)), ["src/common", "src/api"]);
    let common = &folders[0];
    let scores = Vec::from_iter(common.scores.iter().map(|score| format!("{score:.1}")));
    assert_eq!(scores.join(" "), "0.0 0.0 0.0 1.0 1.7 2.2 2.6 2.8 2.8");
    assert_eq!((common.files, &common.returning[..]), (6, &[Returning { worker: "quality".into(), weeks: 6 }][..]));
    assert_eq!((common.signals.count, common.signals.rest_per_file, common.refusals.count), (4, 0.25, 1));
    let mut named =
        |name| Vec::from_iter(field.folders(day(0.0), 1, Some(name), None, false).iter().map(|it| it.files));
    assert_eq!([named("./src/"), named("src/web"), named("src/com"), named("")], [vec![18], vec![6], vec![], vec![]]);
}

#[test]
fn only_a_folder_that_keeps_drawing_more_trouble_than_the_rest_is_a_candidate() {
    let lasting = trouble("common", 6, 1.0, 3.0);
    let at_folder = |category: &str| {
        vec![deposit(
            "folder src/common",
            "integrator",
            -1.5,
            -1.0,
            json!({"fingerprint": "drift", "category": category}),
        )]
    };
    for (case, deposits, expected) in [
        ("lasting", lasting.clone(), "src/common"),
        ("one report", trouble("common", 6, 1.0, 0.0), ""),
        ("few files", trouble("common", 3, 2.0, 4.0), ""),
        ("faint", trouble("common", 6, 0.2, 3.0), ""),
        ("files with issues of their own", trouble("common", 6, 9.0, 3.0), ""),
        ("like the rest", [lasting.clone(), trouble("api", 6, 1.0, 3.0), trouble("web", 6, 1.0, 3.0)].concat(), ""),
        ("refused", [lasting.clone(), at_folder("accepted")].concat(), ""),
        ("mended", [lasting, at_folder("fixed")].concat(), ""),
    ] {
        let candidates = shop(&deposits).drifting_folders(day(0.0));
        assert_eq!(Vec::from_iter(candidates.into_iter().map(|it| it.hotspot.location)).join(" "), expected, "{case}");
    }
}
