//! What atta has recorded outlives a power cut, and what it can rebuild heals.

use atta_testbed::Disk;

use crate::support::{World, have, id};

/// Stops the colony before its disk is unmounted.
struct OnDisk<'a>(&'a World, Disk);

impl Drop for OnDisk<'_> {
    fn drop(&mut self) {
        let _ = self.0.atta_command(&["down"]).output();
    }
}

#[test]
fn a_finished_run_and_a_running_one_outlive_a_power_cut() {
    let mut world = World::new("[colony]\nmin_free_mb = 5\nlease = '2s'").reviewed();
    let Some(disk) = Disk::new(&world.path("disk"), 128) else {
        have("a loop device", false);
        return;
    };
    world.sh("cd ..; cp -a shop task.md disk/; sync -f disk");
    world.repo = world.path("disk/shop");
    world.set("ATTA_HOME", world.path("disk/state").display());
    let disk = OnDisk(&world, disk);
    let done = world.run(0);
    world.script("artist", "echo other > work.txt; say done");
    world.script("critic", "hold critic; plain");
    let running = world.start();
    world.held("critic");
    let processes = world.sh("cd ../state/colonies/*; ls workers; cat broker/pid");
    disk.1.cut_power(&Vec::from_iter(processes.split_whitespace().map(|pid| pid.parse().unwrap())));

    world.git(&["fsck"]);
    assert_eq!(world.file_on(&done, "work.txt"), "round 1");
    world.release("critic");
    assert_eq!(world.file_on(&world.json(&["wait", id(&running)], 0), "work.txt"), "other");
}

#[test]
fn a_damaged_mirror_heals_and_a_damaged_secret_is_replaced() {
    let world = World::new("").alone();
    world.run(0);
    world.atta(&["down"]).exit(0);
    world.sh("cd ../atta/colonies/*; : > broker/token; head -c 52 /dev/zero > console-secret
        find repos/*/mirror.git/objects -type f -exec truncate -s 0 {} +");
    assert_eq!(world.file_on(&world.run(0), "work.txt"), "round 1");
    assert_eq!(world.sh("cd ../atta/colonies/*; grep -lE '^[0-9a-z]{52}$' broker/token console-secret | wc -l"), "2\n");
}
