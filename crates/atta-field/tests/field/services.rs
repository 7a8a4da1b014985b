use atta_field::Settings;
use atta_field::deployments::{record, stated};
use atta_wire::Deployments;

use super::*;

fn tree_of(paths: &[&str]) -> Tree {
    Tree::new(BaseFiles { paths: paths.iter().map(ToString::to_string).collect(), ..BaseFiles::default() })
}

#[test]
fn a_service_settles_namesakes_by_its_folder_or_its_name() {
    let land = |path: &str, service: &str| {
        let mut field = Field::default();
        field.set_tree(tree_of(&["services/billing/app/main.py", "services/web/app/main.py", "libs/util/main.py"]));
        field.set_settings(Settings {
            services: [("shop".into(), "services/web".into())].into(),
            ..Settings::default()
        });
        field.add(1, &[deposit("file x", "w", 2.0, 0.0, json!({"project": service, "stack": [{"path": path}]}))]);
        field.hotspots(day(0.0), 1, None, None).remove(0).location
    };
    assert_eq!(land("/code/app/main.py", "Shop"), "services/web/app/main.py");
    assert_eq!(land("/code/app/main.py", "billing"), "services/billing/app/main.py");
    assert_eq!(land("/code/app/main.py", "other"), "/code/app/main.py");
    assert_eq!(land("/code/libs/util/main.py", "billing"), "libs/util/main.py");
}

#[test]
fn a_library_knows_its_own_installed_files_and_no_namesakes() {
    let tree = tree_of(&[
        "src/acme_money/round.py",
        "app/requests/api.py",
        "lib/index.js",
        "packages/ui/src/a.js",
        "tax/rate.go",
    ]);
    for (frame, file) in [
        ("/v/lib/python3.12/site-packages/acme_money/round.py", Some("src/acme_money/round.py")),
        ("/v/site-packages/other/round.py", None),
        ("/v/site-packages/requests/api.py", None),
        ("/app/node_modules/@acme/money-kit/lib/index.js", Some("lib/index.js")),
        ("/app/node_modules/express/lib/index.js", None),
        ("/app/node_modules/@acme/ui/src/a.js", Some("packages/ui/src/a.js")),
        ("/go/pkg/mod/example.com/acme/money-kit@v1.2.0/tax/rate.go", Some("tax/rate.go")),
        ("/app/src/acme_money/round.py", None),
    ] {
        assert_eq!(tree.library_file("money-kit", frame).as_deref(), file, "{frame}");
    }
}

#[test]
fn an_error_counts_once_a_day_however_many_releases_have_it() {
    let error = |release: u8, on: f64| {
        let facts = json!({"category": "runtime_error", "fingerprint": "e", "grows": true, "release": release});
        deposit("file a.py", "w", 2.0, on, facts)
    };
    let score = |deposits: &[Deposit]| field(deposits).hotspots(day(1.5), 1, None, None)[0].score.round();
    assert_eq!(score(&[error(1, 1.1), error(2, 1.2), error(3, 1.3)]), 2.0);
    assert_eq!(score(&[error(1, 0.9), error(2, 1.2), error(3, 1.3)]), 4.0);
}

#[test]
fn made_up_releases_push_out_no_deployment_and_an_old_release_does_not_return_by_itself() {
    let (mut known, mut clock) = (Deployments::default(), 0..);
    let mut add = |known: &mut Deployments, release: &str, by: &str| {
        record(known, &stated([release, "", "", "Prod"], by, clock.next().unwrap()).unwrap());
    };
    for (release, by) in [("1", "ci"), ("2", "ci"), ("2", "ci"), ("1", ""), ("1", "ci")] {
        add(&mut known, release, by);
    }
    assert_eq!(Vec::from_iter(known.deployments.iter().map(|it| it.release.as_str())), ["1", "2", "1"]);
    (0..1500).for_each(|number| add(&mut known, &format!("x{number}"), ""));
    assert_eq!((known.deployments.len(), known.deployments.iter().filter(|it| it.by == "ci").count()), (1000, 3));
    assert!(stated(["1", "--upload-pack=x", "", ""], "ci", 0).is_err() && stated([" ", "", "", ""], "ci", 0).is_err());
}
