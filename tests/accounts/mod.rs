//! The broker's accounts, as the chart and Compose set them up.

mod chart;
mod taken;
mod users;

use atta_bus::{Address, Bus, Lane, LeaseState, RunKey};
use atta_flow::model::RepoName;
use atta_wire::{Order, Spend, Usage};

use self::users::{assert_no_violation, broker, start};
use crate::support::{World, assert_has, id, project, until};

#[test]
fn a_restore_needs_no_engine_before_it() {
    let mut world = World::new("");
    let _broker = broker(&mut world, &project("helm/atta/files/users.conf"));
    let backup = project("tests/fixtures/format-1.backup");
    assert_eq!(world.json(&["restore", backup.to_str().unwrap()], 0)["runs"], 2);
    let field = start(&mut world, "field", &[]);
    until("a group that creates nothing answers", || !world.worker(&field).is_null());
    assert_no_violation(&world);
}

#[test]
fn the_groups_of_compose_start_in_any_order_finish_a_run_and_free_its_output() {
    let mut world = World::new("").checked();
    world.configure(&format!("{}\n[colony]\nkeep_transcripts = '1s'", world.shell_project()));
    let _broker = broker(&mut world, &project("helm/atta/files/users.conf"));
    let early = ["agents", "field", "edge"];
    let mut processes = Vec::from(early.map(|group| start(&mut world, group, &[])));
    let refusal = world.atta(&["ls"]).exit(2).err;
    assert_has(&refusal, "no engine has created the stream ATTA_LOGS");
    assert_has(&refusal, "atta serve --groups engine");
    until("each group has waited for the engine", || {
        early.iter().all(|group| world.read(&format!("{group}.log")).contains("no engine has created"))
    });
    processes.push(start(&mut world, "engine", &[]));
    until("each group answers", || processes.iter().all(|process| !world.worker(process).is_null()));

    // The step's lease and report reach the broker through another engine than the one that gave out the order.
    world.script("artist", "hold work; plain");
    let run = world.start();
    world.held("work");
    drop(processes.pop());
    processes.push(start(&mut world, "engine", &[]));
    world.release("work");
    world.json(&["wait", id(&run)], 0);
    assert_eq!(world.calls(), "artist-1");
    until("the engine has freed the output", || world.json(&["logs", id(&run)], 0) == serde_json::json!([]));
    assert_no_violation(&world);
}

#[test]
fn pools_may_still_share_the_account_of_an_earlier_users_conf() {
    let mut world = World::new("pool = 'node'").alone();
    let _broker = broker(&mut world, &project("tests/fixtures/shared-agents-account.conf"));
    let processes = [("engine", &[][..]), ("edge", &[]), ("agents", &["--pool", "node"])]
        .map(|(user, flags)| start(&mut world, user, flags));
    until("each group answers", || processes.iter().all(|process| !world.worker(process).is_null()));
    world.run(0);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_clerk_serves_repositories_in_turn_and_passes_on_spending_and_a_recall() {
    let mut world = World::new("");
    let (_broker, url) = broker(&mut world, &project("helm/atta/files/users.conf"));
    let address = |user: &str| {
        let (user, password) = (Some(user.to_owned()), Some(format!("{user}-password")));
        Address { url: url.clone(), user, password, ..Address::default() }
    };
    let engine = Bus::create(&address("engine")).await.unwrap();
    let (lane, repos) =
        (Lane { pool: Some("default"), track: "stable", name: "checks", repo: None }, ["a", "b"].map(RepoName::from));
    // An order of this size travels as a transfer.
    let order = |repo: &RepoName| Order {
        repo: repo.to_string(),
        run: "r".into(),
        attempt: 1,
        path: "x".repeat(600_000),
        ..Order::default()
    };
    let work = async {
        for repo in &repos {
            engine.send_order(Lane { repo: Some(repo), ..lane }, &order(repo), "trace").await.unwrap();
        }
        let refusal = Bus::connect_pool(&address("agents"), "node").await.err().unwrap();
        assert_has(refusal, "belongs to the pool `default`");
        let pool = Bus::connect_pool(&address("agents"), "default").await.unwrap();
        let mut orders = pool.orders(lane).await.unwrap();
        let first = orders.next().await.unwrap();
        assert_eq!(first.ahead_of_others().as_ref(), Some(&repos[0]));
        assert_eq!(pool.repos_in(lane).await.unwrap(), repos.clone().into());
        let taken = pool.take_out_of_order(Lane { repo: Some(&repos[1]), ..lane }).await.unwrap();
        assert!(taken == Some((order(&repos[1]), "trace".to_owned())));
        first.put_back().await.unwrap();
        assert_eq!(orders.next().await.unwrap().deliveries(), 2);

        let (run, attempt) = (RunKey::new(&repos[1], "r"), 1.into());
        let mut lease = pool.claim(&run, attempt, "worker").await.unwrap().unwrap();
        let spend = |prices: [Option<f64>; 2]| Spend {
            models: prices.map(|usd| Usage { usd, ..Usage::default() }).into(),
            ..Spend::default()
        };
        assert!(lease.renew(Some(spend([Some(2.0), Some(-9.0)]))).await.unwrap());
        let LeaseState::Held { spend: stored, .. } = engine.lease(&run, attempt).await.unwrap() else { panic!() };
        assert_eq!(stored, Some(spend([Some(2.0), None])));
        engine.recall(&run, attempt).await.unwrap();
        assert!(!lease.renew(None).await.unwrap());
    };
    tokio::select! {
        biased;
        ended = engine.serve_pools(Box::new(|_| Box::pin(async { false }))) => panic!("{ended:?}"),
        () = work => assert_no_violation(&world),
    }
}
