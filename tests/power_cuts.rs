//! What atta has recorded outlives a power cut, and what it can rebuild heals.

use std::process::Command;

use crate::support::{World, have, id, until};

/// An ext4 image that is mounted at the world's `disk`.
struct Disk<'a>(&'a World);

impl Disk<'_> {
    fn unmount(&self) {
        let folder = self.0.path("disk");
        let succeeds = |program: &str| Command::new(program).arg(&folder).output().unwrap().status.success();
        until("the disk is free", || !succeeds("mountpoint") || succeeds("umount"));
    }

    /// A copy of the image has only what has reached the disk.
    fn cut_power(&self) {
        let worker = self.0.json(&["status"], 0)["workers"][0]["pid"].to_string();
        self.0.sh(&format!(
            "cd ../..; pids=\"{worker} $(cat disk/state/colonies/*/broker/pid)\"; kill -STOP $pids; sleep 0.3
            cp --sparse=always before.img after.img; kill -KILL $pids"
        ));
        self.unmount();
        let mut mount = Command::new("mount");
        assert!(
            mount.args(["-o", "loop", "after.img", "disk"]).current_dir(self.0.path("")).status().unwrap().success()
        );
    }
}

impl Drop for Disk<'_> {
    fn drop(&mut self) {
        let _ = self.0.atta_command(&["down"]).output();
        self.unmount();
    }
}

#[test]
fn a_finished_run_and_a_running_one_outlive_a_power_cut() {
    let mut world = World::new("[colony]\nmin_free_mb = 5\nlease = '2s'").reviewed();
    let mount = "cd ..; truncate -s 128M before.img; PATH=$PATH:/sbin mkfs.ext4 -q -b 4096 before.img; mkdir disk
        mount -o loop before.img disk; cp -a shop disk/; cp task.md disk/; sync -f disk";
    if !have("a loop device", world.command("sh", &["-ec", mount]).status().unwrap().success()) {
        return;
    }
    world.repo = world.path("disk/shop");
    world.set("ATTA_HOME", world.path("disk/state").display());
    let disk = Disk(&world);
    let done = world.run(0);
    world.script("artist", "echo other > work.txt; say done");
    world.script("critic", "hold critic; plain");
    let running = world.start();
    world.held("critic");
    disk.cut_power();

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
