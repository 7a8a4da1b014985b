use std::collections::BTreeMap;

use super::file::Known;
use crate::definition::flow::Flow;
use crate::definition::role::Role;
use crate::definition::source::Source;

const FLOW: &str = r#"start = "build"

[steps.build]
role = "artist"
on.done = "review"

[steps.review]
role = "critic"
inputs = ["build"]
on.done = { end = "done" }
on.reject = { to = "build", max = 3 }
"#;

fn problems(text: &str) -> Vec<String> {
    let role = |text| Role::parse("", Source { path: "", text }).unwrap();
    let roles = BTreeMap::from([("artist".into(), role("writes = ['**']")), ("critic".into(), role("reviews = true"))]);
    let parsed = Flow::parse(
        Source { path: "f.toml", text },
        &Known {
            roles: &roles,
            checks: vec!["test"],
            flows: BTreeMap::from([("itself", Source { path: "f.toml", text })]),
        },
    );
    parsed.err().into_iter().flat_map(|problems| problems.0).map(|problem| problem.to_string()).collect()
}

#[test]
fn each_mistake_is_reported_with_its_line() {
    assert_eq!(problems(FLOW), [""; 0]);
    let extra = "max = 3 }\n[steps.lost]\ncheck = 'all'\non.pass = 'build'\non.fail = 'build'";
    for (right, wrong, expected) in [
        ("\"critic\"", "\"critc\"", "f.toml:8: unknown role `critc`\nhint: did you mean `critic`?"),
        ("[\"build\"]", "[\"biuld\"]", "f.toml:9: unknown step `biuld`"),
        ("role = \"artist\"", "call = 'itself'", "f.toml:4: calls are nested more than 4 deep"),
        ("inputs", "input", "f.toml:9: unknown key `input`\nhint: did you mean `inputs`?"),
        (", max = 3", "", "f.toml:11: unbounded loop: build → review → build"),
        ("max = 3", "max = 3, exhausted = 'build'", "f.toml:11: unbounded loop"),
        ("max = 3", "max = 'rounds'", "f.toml:11: \"rounds\" is not a valid bound"),
        ("max = 3 }", extra, "f.toml:12: step `lost` is unreachable"),
        ("on.reject", "# on.reject", "f.toml:7: outcome `reject` of step `review` has nowhere to go"),
        (
            "on.done = \"review\"",
            "on.done = 'review'\non.pass = 'review'",
            "f.toml:6: step `build` never ends in `pass`",
        ),
        ("role = \"critic\"", "parallel = [{ role = 'artist' }]", "f.toml:8: role `artist` changes files"),
        ("role = \"critic\"", "check = 'lint'", "f.toml:8: atta.toml has no check `lint`"),
        ("{ end = \"done\" }", "{ to = 'build', max = 2 }", "f.toml:3: the flow never ends"),
    ] {
        let found = problems(&FLOW.replace(right, wrong));
        assert!(found.len() == 1 && found[0].starts_with(expected), "{wrong}: {found:?}");
    }
}

#[test]
fn a_loop_through_a_person_needs_no_bound() {
    let asking =
        FLOW.replace("{ to = \"build\", max = 3 }", "'ask'\n[steps.ask]\nask = 'Again?'\non.answered = 'build'");
    assert_eq!(problems(&asking), [""; 0]);
}
