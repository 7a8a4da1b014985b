//! Input past a limit is refused by name, however it is put together.

use crate::support::{World, assert_has};

fn chain(kinds: impl Iterator<Item = String>) -> String {
    let steps = kinds.enumerate().map(|(at, kind)| format!("on.done = 's{at}'\n[steps.s{at}]\n{kind}\n"));
    format!("start = 'a'\n[steps.a]\nrole = 'artist'\n{}on.done = {{ end = 'done' }}", String::from_iter(steps))
}

#[test]
fn flows_rules_and_criteria_past_their_limits_are_refused() {
    let world = World::new("");
    let flow = |name: &str, text: String| world.put(&format!("shop/.atta/flows/{name}.toml"), text);
    let refusal = |flow: &str| world.atta(&["run", "../task.md", "--dry-run", "--flow", flow]).exit(2).err;
    let call = |depth: usize| format!("call = 'd{depth}'");
    (0..6).for_each(|depth| flow(&format!("d{depth}"), chain((0..depth).last().map(call).into_iter())));
    flow("deep", chain((0..6).map(call)));
    flow("wide", chain((0..200).map(|_| call(3))));
    flow(
        "broad",
        chain(
            [format!("parallel = [{}]\non.reject = {{ end = 'failed' }}", "{ role = 'critic' },".repeat(33))]
                .into_iter(),
        ),
    );
    world.atta(&["run", "../task.md", "--dry-run", "--flow", "d4"]).exit(0);
    assert_has(refusal("deep"), "more than 4 deep");
    assert_has(refusal("wide"), "more than 1000 steps");
    assert_has(refusal("broad"), "more than 32 members");

    world.sh("mkdir .atta/review; cd .atta/review; truncate -s 2M large.txt");
    assert_has(refusal("d0"), "large.txt: the file is larger than 1 MiB");
    world.sh("cd .atta/review; rm large.txt; for n in $(seq 17); do truncate -s 1M $n.txt; done");
    world.commit("Add too many rules");
    assert_has(refusal("d0"), "16 MiB");

    world.put(
        "task.md",
        format!("# Task\n## Acceptance criteria\n{}", String::from_iter((0..1001).map(|n| format!("- Item {n}\n")))),
    );
    assert_has(refusal("d0"), "more than 1000 acceptance criteria");
    world.put("large.json", format!(r#"{{"metadata":{{"rows":[{}0]}}}}"#, "0,".repeat(1 << 20)));
    assert_has(world.atta(&["deposit", "../large.json"]).exit(2).err, "larger than 1 MiB");
}
