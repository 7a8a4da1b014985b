//! A colony with its own broker: several repositories, and pools of agents.

use atta_bus::{Address, Bus};
use atta_testbed::{Hosting, MockForge, REPO};
use atta_wire::Reservation;
use serde_json::Value;
use tokio::runtime::Handle;

use crate::support::flows::{RELAY_FILE, artist_alone};
use crate::support::serve::{get, send};
use crate::support::{Running, World, assert_has, id, until};

/// Gives a colony with the repositories `big` and `small`, and no checkout of either.
pub fn colony(forges: &[MockForge; 2], top: &str) -> (World, Running) {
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
    let forges = [MockForge::github(), MockForge::gitlab()];
    let (world, _broker) = colony(&forges, "");
    forges.iter().for_each(|forge| drop(forge.commit("owner", "main", RELAY_FILE, &artist_alone())));
    world.script("artist", r#"echo "$ATTA_RUN" >>"$here/order"; plain"#);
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

#[tokio::test(flavor = "multi_thread")]
async fn a_session_that_waits_for_money_leaves_its_slot_and_forgotten_money_comes_back() {
    let forges = [MockForge::github(), MockForge::github()];
    let (world, _broker) = colony(&forges, "limits.day_usd = 10\ncolony.lease = '2s'");
    forges.iter().for_each(|forge| drop(forge.commit("owner", "main", RELAY_FILE, &artist_alone())));
    world.script("artist", r#"! mkdir "$here/first" || hold artist; plain"#);
    let _worker = world.serve(&["--slots", "2"]);
    let url = world.env.iter().find(|(name, _)| name == "ATTA_NATS_URL").unwrap().1.clone();
    let bus = Bus::connect(&Address { url, ..Address::default() }).await.unwrap();
    let first = start(&world, "big");
    world.held("artist");
    // A restore can bring back the reservation of a run that no conductor will see again.
    let forgotten = Reservation { repo: "gone".into(), run: "gone".into(), usd: 1.0, ..Reservation::default() };
    bus.update_accounts(|accounts| accounts.reservations.push(forgotten.clone())).await.unwrap();
    let second = start(&world, "big");
    until("it waits", || world.json(&["--repo", "big", "status"], 0).to_string().contains("waiting for money"));

    world.json(&["--repo", "small", "run", "../task.md"], 0);
    assert_eq!(world.calls(), "artist-1 artist-1");
    let holders = || {
        let accounts = tokio::task::block_in_place(|| Handle::current().block_on(bus.accounts())).unwrap();
        Vec::from_iter(accounts.reservations.into_iter().map(|own| own.run))
    };
    until("only the running session has money", || holders() == [id(&first)]);
    world.release("artist");
    world.json(&["--repo", "big", "wait", id(&second)], 0);
}

#[test]
fn workers_that_share_a_home_can_start_together() {
    let mut world = World::new("");
    let forge = MockForge::github();
    world.set("GITHUB_TOKEN", forge.token("atta"));
    let entry = |number| {
        format!(
            "[[repos]]\nname = 'r{number}'\nforge = {{ kind = 'github', url = '{}', repo = '{REPO}' }}\n",
            forge.url()
        )
    };
    world.configure(&format!("[sandbox]\n{}", (0..40).map(entry).collect::<String>()));
    let (_broker, _) = world.own_broker();
    let _engine = world.serve(&["--groups", "engine"]);
    let mut workers = [(); 3].map(|()| {
        let mut serve = world.atta_command(&["serve", "--groups", "field"]);
        Running(serve.stderr(std::process::Stdio::null()).spawn().unwrap())
    });
    until("all three serve", || {
        assert!(workers.iter_mut().all(|worker| worker.0.try_wait().unwrap().is_none()));
        world.json(&["--repo", "r0", "status"], 0)["workers"].as_array().unwrap().len() == 1 + workers.len()
    });
}

#[test]
fn a_role_waits_for_its_own_pool() {
    let forges = [MockForge::github(), MockForge::github()];
    let (world, _broker) = colony(&forges, "[roles.artist]\npool = 'rust'");
    let most = world.serve(&[]);
    let run = start(&world, "big");
    until("the queue is reported", || world.json(&["status"], 0)["queues"].to_string().contains("rust"));
    assert_eq!(world.calls(), "director-1 curator-1");
    assert_has(world.json(&["status"], 0)["queues"].clone(), r#""served":false"#);
    world.script("artist-1", r#"hold artist; say ask '"question":"Which?"'"#);
    let listen = world.worker(&most)["listen"].as_str().unwrap().to_owned();
    let counted = |figures: &[&str]| {
        until("the steps are counted", || {
            let metrics = get(&listen, "/metrics").1;
            figures.iter().all(|figure| metrics.contains(figure))
        })
    };
    let steps = r#"atta_pool_steps{pool="rust",track="stable"} 1"#;
    counted(&[steps, r#"atta_pool_steps{pool="default",track="stable"} 0"#]);
    let _pool = world.serve(&["--groups", "agents", "--pool", "rust"]);
    world.held("artist");
    counted(&[steps, r#"lane="agent-default"} 0"#, r#"atta_queues_unserved{repo=""} 0"#]);
    world.release("artist");
    world.json(&["--repo", "big", "wait", id(&run)], 3);
    let link = world.json(&["--repo", "small", "console"], 0);
    let address = link["api"].as_str().unwrap().split('/').nth(2).unwrap();
    let headers = [format!("Host: {address}"), format!("Authorization: Bearer {}", link["token"].as_str().unwrap())];
    assert_has(send(address, "GET /?repo=small", &[&headers[0], &headers[1]], "").1, "1 in big");
}

#[test]
fn a_new_edge_continues_a_run_whose_base_it_has_never_fetched() {
    let forges = [MockForge::github(), MockForge::github()];
    let (world, _broker) = colony(&forges, "");
    forges[0].commit(
        "owner",
        "main",
        "atta.toml",
        "\u{feff}base = 'unread'\r\n[checks]\r\ntest = 'test ! -e late'\r\n",
    );
    world.script("artist-1", r#"say ask '"question":"Which?"'"#);
    let _engine = world.serve(&["--groups", "engine"]);
    let mut others = Some(world.serve(&["--groups", "edge,agents"]));
    let run = start(&world, "big");
    world.json(&["--repo", "big", "wait", id(&run)], 3);
    forges[0].commit("owner", "main", "late", "");
    let mut replace = |groups: &str| {
        others.take();
        world.sh("find ../atta '(' -name clones -o -name mirror.git ')' -prune -print0 | xargs -0 rm -r");
        others = Some(world.serve(&["--groups", groups]));
    };
    replace("edge,agents");
    world.json(&["--repo", "big", "answer", id(&run), "That."], 0);
    let done = world.json(&["--repo", "big", "wait", id(&run)], 0);
    assert_has(&done, "test: passed");
    replace("edge");
    assert_has(world.atta(&["--repo", "big", "diff", id(&run)]).exit(0).out, "diff --git");
}

#[test]
fn a_canary_is_rolled_back_when_one_pool_has_no_worker_for_it() {
    let forges = [MockForge::github(), MockForge::github()];
    let (world, _broker) = colony(&forges, "[roles.artist]\npool = 'rust'\n[canary]\ngrace = '2s'\nmax_percent = 100");
    let _workers =
        [&[][..], &["--track", "canary"], &["--groups", "agents", "--pool", "rust"]].map(|flags| world.serve(flags));
    world.json(&["--repo", "big", "canary", "start", "--workers", "--percent", "100"], 0);
    let run = start(&world, "big");
    assert_eq!(
        (&run["track"], &world.json(&["--repo", "big", "wait", id(&run)], 0)["track"]),
        (&"canary".into(), &"stable".into())
    );
    assert_has(&world.json(&["--repo", "big", "canary", "status"], 0)["reason"], "rust/canary/");
}
