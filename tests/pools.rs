//! A colony with its own broker: several repositories, and pools of agents.

use atta_testbed::{Hosting, REPO, StandIn};
use serde_json::Value;

use crate::support::serve::send;
use crate::support::{Running, World, assert_has, id, until};

/// The repositories `big` and `small`, and no checkout of either.
fn colony(forges: &[StandIn; 2], top: &str) -> (World, Running) {
    let mut world = World::new("");
    let mut config = format!("{top}\n[sandbox]\n");
    for (name, forge) in ["big", "small"].into_iter().zip(forges) {
        world.set(&name.to_uppercase(), forge.token("atta"));
        config += &format!(
            "[[repos]]\nname = '{name}'\nforge = {{ kind = '{}', url = '{}', repo = '{REPO}', token_env = '{}', ci = 'none', poll = '200ms' }}\n",
            forge.kind(),
            forge.url(),
            name.to_uppercase()
        );
    }
    world.configure(&config);
    std::fs::remove_dir_all(world.path("shop/.git")).unwrap();
    let (broker, _) = world.own_broker();

    (world, broker)
}

fn start(world: &World, repo: &str) -> Value {
    world.json(&["--repo", repo, "run", "../task.md", "--detach"], 0)
}

#[test]
fn repositories_take_turns_at_a_slot_and_each_gets_its_own_pull_requests() {
    let forges = [StandIn::github(), StandIn::gitlab()];
    let (world, _broker) = colony(&forges, "");
    world.script("director", r#"echo "$ATTA_RUN" >>"$here/order"; plain"#);
    let _others = world.serve(&["--groups", "engine,edge,field"]);
    let runs = ["big", "big", "big", "big", "small"].map(|repo| (repo, start(&world, repo)));
    let _agents = world.serve(&["--groups", "agents", "--slots", "1"]);
    for (repo, run) in &runs {
        world.json(&["--repo", repo, "wait", id(run)], 0);
    }
    assert_eq!(world.read("agent/order").lines().nth(1), Some(id(&runs[4].1)));
    assert_eq!(forges.each_ref().map(|forge| forge.pulls().len()), [4, 1]);
    assert_eq!(world.json(&["--repo", "small", "ls"], 0).as_array().unwrap().len(), 1);
}

#[test]
fn a_role_waits_for_its_own_pool() {
    let forges = [StandIn::github(), StandIn::github()];
    let (world, _broker) = colony(&forges, "[roles.artist]\npool = 'rust'");
    let _most = world.serve(&[]);
    let run = start(&world, "big");
    until("the queue is reported", || world.json(&["status"], 0)["queues"].to_string().contains("rust"));
    assert_eq!(world.calls(), "director-1 curator-1");
    assert_has(world.json(&["status"], 0)["queues"].clone(), r#""served":false"#);
    world.script("artist-1", r#"say ask '"question":"Which?"'"#);
    let _pool = world.serve(&["--groups", "agents", "--pool", "rust"]);
    world.json(&["--repo", "big", "wait", id(&run)], 3);
    let link = world.json(&["--repo", "small", "console"], 0);
    let address = link["api"].as_str().unwrap().split('/').nth(2).unwrap();
    let headers = [format!("Host: {address}"), format!("Authorization: Bearer {}", link["token"].as_str().unwrap())];
    assert_has(send(address, "GET /?repo=small", &[&headers[0], &headers[1]], "").1, "1 in big");
}
