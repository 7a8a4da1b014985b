//! The broker's accounts, as the chart and Compose set them up.

mod chart;
mod taken;
mod users;

use std::time::Duration;

use atta_bus::{Address, Bus, Lane, LeaseState, RunKey, Sender, Terms};
use atta_flow::model::RepoName;
use atta_wire::order::Work;
use atta_wire::{Brief, Input, Order, Report, Reserve, Spend, Usage, input};

use self::users::{assert_no_violation, broker, start};
use crate::support::{World, assert_has, id, project, step, until};

#[test]
fn a_restore_needs_no_engine_before_it() {
    let mut world = World::new("");
    let _broker = broker(&mut world, &project("helm/atta/files/users.conf"));
    let backup = project("tests/fixtures/format-1.backup");
    assert_eq!(world.json(&["restore", backup.to_str().unwrap()], 0)["runs"], 2);
    let field = start(&mut world, "field", &[]);
    world.worker(&field);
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
    processes.iter().for_each(|process| drop(world.worker(process)));

    // The step's lease and report reach the broker through another engine than the one that gave out the order.
    world.script("artist", r#"hold work; echo >work.txt; say done '"usage":{"input":1,"output":1,"usd":5000}'"#);
    let run = world.start();
    world.held("work");
    drop(processes.pop());
    processes.push(start(&mut world, "engine", &[]));
    world.release("work");
    let done = world.json(&["wait", id(&run)], 0);
    assert_eq!(world.calls(), "artist-1");
    until("the engine has freed the output", || world.json(&["logs", id(&run)], 0) == serde_json::json!([]));
    assert_has(
        &step(&done, "implement")["notes"],
        "reported $5000.00 for a step that had reserved $10.00. Only $20.00",
    );
    until("the day has that amount", || world.json(&["status"], 0)["spent_today_usd"] == 20.0);
    assert_no_violation(&world);
}

#[test]
fn pools_may_still_share_the_account_of_an_earlier_users_conf() {
    let mut world = World::new("pool = 'node'").alone();
    let _broker = broker(&mut world, &project("tests/fixtures/shared-agents-account.conf"));
    let processes = [("engine", &[][..]), ("edge", &[]), ("agents", &["--pool", "node"])]
        .map(|(user, flags)| start(&mut world, user, flags));
    processes.iter().for_each(|process| drop(world.worker(process)));
    world.run(0);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_clerk_serves_repositories_in_turn_and_bounds_money_by_the_lease() {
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
        work: Some(Work::Role(Brief { budget_usd: Some(3.0), ..Brief::default() })),
        timeout_millis: 3_600_000,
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
        engine.set_limits(&repos[1], &atta_config::Config::default().limits()).await.unwrap();
        let greedy = Reserve { usd: Some(9.0), run_money: None };
        let reserved = async || engine.accounts().await.unwrap().reservations.iter().map(|own| own.usd).sum::<f64>();
        assert_eq!((pool.reserve(&run, 1, greedy, 0).await.unwrap().usd, reserved().await), (Some(3.0), 3.0));
        engine.update_accounts(|accounts| accounts.reservations.clear()).await.unwrap();
        assert_eq!((pool.reserve(&run, 1, greedy, 0).await.unwrap().usd, reserved().await), (Some(3.0), 0.0));
        assert!(lease.renew(Some(spend([Some(900.0), Some(-9.0)]))).await.unwrap());
        let LeaseState::Held { spend: stored, .. } = engine.lease(&run, attempt).await.unwrap() else { panic!() };
        assert_eq!(stored, Some(Spend { partial: true, ..spend([Some(13.0), None]) }));
        let steers = vec![atta_wire::Reply { steer: 1, ..Default::default() }];
        engine.pass_on_steers(&run, attempt, &steers).await.unwrap();
        let preview = atta_wire::Preview { number: 1, ..Default::default() };
        lease.show(Some(preview.clone()));
        assert!(lease.renew(None).await.unwrap());
        assert_eq!((lease.wishes().steers, engine.preview(&run, attempt).await.unwrap()), (steers, preview));
        engine.recall(&run, attempt).await.unwrap();
        assert!(!lease.renew(None).await.unwrap());

        // The second attempt has no time, and the third is over with its report.
        for (attempt, timeout_millis) in [(2, 0), (3, 3_600_000)] {
            let lane = Lane { repo: Some(&repos[1]), ..lane };
            engine.send_order(lane, &Order { attempt, timeout_millis, ..order(&repos[1]) }, "").await.unwrap();
            pool.take_out_of_order(lane).await.unwrap().unwrap();
            let mut lease = pool.claim(&run, attempt.into(), "worker").await.unwrap().unwrap();
            assert!(lease.renew(None).await.unwrap());
            pool.reserve(&run, attempt, greedy, 0).await.unwrap();
            if timeout_millis > 0 {
                let report = input::Kind::Report(Report { attempt, ..Report::default() });
                pool.send_input(Sender::Agents, &run, &Input { kind: Some(report) }).await.unwrap();
            }
            assert!(!lease.renew(None).await.unwrap());
        }

        // Real work is taken before the trial that was queued earlier.
        let lane = Lane { name: "agent-a", ..lane };
        for run in ["eval-a-1", "real"] {
            let order = Order { run: run.into(), path: String::new(), ..order(&repos[0]) };
            engine.send_order(Lane { repo: Some(&repos[0]), ..lane }, &order, "").await.unwrap();
        }
        assert_eq!(pool.take_out_of_order(lane).await.unwrap().unwrap().0.run, "real");
        assert!(pool.take_out_of_order(lane).await.unwrap().is_none());
    };
    let terms = |order: Order| Terms { observes: false, longest: Duration::from_millis(order.timeout_millis) };
    tokio::select! {
        biased;
        ended = engine.serve_pools(Box::new(move |order| Box::pin(async move { terms(order) }))) => panic!("{ended:?}"),
        () = work => assert_no_violation(&world),
    }
}
