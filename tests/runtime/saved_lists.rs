//! Commands keep their lists of runs in files, and never show what the broker no longer has.

use atta_wire::Started;
use atta_wire::event::Kind as Event;

use super::raw_broker::RawBroker;
use crate::support::World;

#[test]
fn a_saved_list_follows_new_runs_deleted_runs_another_broker_and_its_own_damage() {
    let mut world = World::new("");
    let add = |broker: &RawBroker, name: &str, count: usize| {
        for id in (0..count).map(|number| format!("{name}{number}")) {
            let started = Started { id: id.clone(), repo: "shop".into(), ..Started::default() };
            broker.append("shop", &id, vec![Event::Started(started)]);
        }
    };
    let listed = |world: &World, name: &str| world.atta(&["ls"]).exit(0).out.matches(name).count();
    let broker = RawBroker::start(&mut world);
    add(&broker, "first", 110);
    assert_eq!(listed(&world, "first"), 110);
    let file = world.sh("ls ../atta/colonies/*/lists/index.shop");
    add(&broker, "firstmore", 2);
    assert_eq!(listed(&world, "first"), 112);

    world.sh(&format!("truncate -s -20 {file}"));
    assert_eq!(listed(&world, "first"), 112);
    let (sequence, _) = broker.first("ATTA_LOGS", "atta.v1.log.shop.first7").unwrap();
    broker.wait(async {
        broker.jetstream.get_stream("ATTA_LOGS").await.unwrap().delete_message(sequence).await.unwrap()
    });
    assert_eq!(listed(&world, "first"), 111);

    drop(broker);
    world.sh("rm -r ../js");
    let broker = RawBroker::start(&mut world);
    add(&broker, "second", 120);
    assert_eq!((listed(&world, "first"), listed(&world, "second")), (0, 120));
}
