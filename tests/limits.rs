//! A step's memory, processes and disk are limited. Each hog here is small and bounded.
#![cfg(target_os = "linux")]

use crate::support::two_hosts::TwoHosts;
use crate::support::{World, assert_has, id};

const LIMITS: &str =
    "[limits]\nattempts = 1\nreview_rounds = 2\n[sandbox]\nmemory_mb = 120\nprocesses = 30\ndisk_mb = 20";
const MEMORY: &str = "used more than 120 MB of memory (to allow more, raise `memory_mb` under [sandbox])";
const DISK: &str = "wrote more than 20 MB to disk (to allow more, raise `disk_mb` under [sandbox])";

/// Returns the world, and the command that starts a hog in it.
fn world(config: &str) -> (World, String) {
    let world = World::new(config);
    world.put("agent/hog.py", include_str!("support/hog.py"));
    let hog = format!(r#"python3 "{}""#, world.path("agent/hog.py").display());
    (world, hog)
}

fn hogs_left(world: &World) -> usize {
    let script = world.path("agent/hog.py").display().to_string();
    let commands = std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path().join("cmdline"));
    commands.filter(|file| std::fs::read_to_string(file).is_ok_and(|command| command.contains(&script))).count()
}

#[test]
fn an_agent_past_a_limit_ends_with_the_reason_and_one_that_only_looks_large_does_not() {
    let (world, hog) = world(LIMITS);
    let world = world.alone();
    for (way, cause) in [
        ("daemons", MEMORY),
        ("memfd", MEMORY),
        ("shm", MEMORY),
        ("segment", MEMORY),
        ("fork_loop", "had more than 30 processes (to allow more, raise `processes` under [sandbox])"),
        ("threads", "had more than 240 threads"),
        ("checkout", DISK),
        ("small_files", DISK),
        ("fallocate leave", DISK),
        ("deleted", DISK),
        ("moved_cache", DISK),
    ] {
        world.script("artist", &format!("{hog} {way}; plain"));
        let run = world.run(1);
        assert_eq!(
            (way, run["reason"].as_str(), hogs_left(&world)),
            (way, Some("over_limit"), 0),
            "{}",
            run["message"]
        );
        assert_has(&run["message"], &format!("the agent {cause}"));
        assert_eq!(run["message"].to_string().contains("were discarded"), cause == DISK, "{way}");
        assert_eq!(world.sh("find ../atta -name large"), "");
    }

    let large = vec![1_u8; 30_000_000];
    ["agent/old", "agent/older"].iter().for_each(|file| world.put(file, &large));
    // Files count as old from the kernel's next tick.
    crate::support::until("the clock has moved on", || {
        let age = world.path("agent/older").metadata().unwrap().modified().unwrap().elapsed();
        age.is_ok_and(|age| age.as_millis() > 20)
    });
    world.script("artist", &format!("{hog} modest leave; plain"));
    let run = world.start();
    world.held("modest");
    world.put("agent/of-another-program", &large);
    world.release("modest");
    world.json(&["wait", id(&run)], 0);
}

#[test]
fn a_check_shares_its_limit_with_its_services_and_is_never_excused() {
    let (world, hog) = world("");
    let world = world.checked();
    let (half, stopped) = (format!("{hog} half"), world.path("agent/stopped"));
    let configure = |limits: &str, test: &str| {
        let service = format!("[checks.service.db]\nrun = '{half}'\nstop = 'touch \"{}\"'", stopped.display());
        world.configure(&format!("{limits}\n[checks.named.own]\nrun = '{test}'\nservices = ['db']\n{service}"));
    };
    // The check fails on the base too, so any other failure of it would be a known one.
    configure(LIMITS, &format!("test ! -e work.txt || {half}; exit 1"));
    let waiting = world.json(&["run", "../task.md"], 3);
    world.atta(&["approve", id(&waiting), "--detach"]).exit(0);
    let run = world.json(&["wait", id(&waiting)], 4);
    assert_has(world.prompt(&run, "artist-2"), MEMORY);
    assert!(stopped.exists() && hogs_left(&world) == 0);

    configure(LIMITS, &half);
    let doctor = world.atta(&["doctor"]).exit(2).out;
    assert_has(&doctor, "limits: each step may use 120 MB of memory, 30 processes and 20 MB of disk");
    assert_has(&doctor, MEMORY);

    world.configure(&format!("{LIMITS}\n[checks]\nsetup = '{hog} checkout leave'\ntest = 'true'"));
    let run = world.run(1);
    assert_eq!((run["reason"].as_str(), world.sh("find ../atta -name large").as_str()), (Some("setup_failed"), ""));
    assert_has(&run["message"], DISK);

    configure("[sandbox]\nmemory_mb = 900000000", &format!("{hog} daemons leave && {hog} checkout leave"));
    assert_has(world.atta(&["doctor"]).exit(0).out, "`memory_mb` under [sandbox] is 900000000, but");
}

/// Covers each cgroup folder with sample files, in the test's own mount namespace.
const CONTAINER: &str = r#"for folder in $(awk '/ - cgroup2? / { print $5 }' /proc/self/mountinfo); do
    mount -t tmpfs -o mode=755 tmpfs "$folder"
    echo 600000000 > "$folder/memory.max"
done"#;

#[test]
fn in_a_restricted_pod_the_largest_step_ends_before_the_container_is_full_or_the_disk_is() {
    let (world, hog) = world("");
    let Some(mut pod) = TwoHosts::new(world.alone()) else { return };
    pod.configure("[limits]\nattempts = 1\n[colony]\nmin_free_mb = 40");
    pod.put("agent/shared_memory.py", include_str!("support/shared_memory.py"));
    pod.on_near(&format!("{CONTAINER}; mkdir -p ../atta; mount -t tmpfs -o size=80m,mode=1777 tmpfs ../atta")).exit(0);
    pod.world.set("ATTA_LANDLOCK_ABI", 4);
    pod.become_ordinary_user();
    pod.under(&["python3", &pod.kit("escape.py"), "pod"]);

    let uses = r#"python3 "$here/shared_memory.py" use "pod-$ATTA_RUN""#;
    pod.script("artist", &format!("{uses}; {hog} neighbour leave; plain"));
    let neighbour = pod.start();
    pod.held("neighbour");
    for (command, cause) in [
        (format!("{hog} large"), "used the most memory when the worker's steps together passed 344 MB"),
        (format!("{hog} checkout"), "filled the disk until less than `min_free_mb`, 40 MB, was free"),
        ("fallocate -l 75M large || true".to_owned(), "filled the disk"),
    ] {
        pod.script("artist", &format!("{command}; plain"));
        assert_has(&pod.run(1)["message"], cause);
    }
    pod.release("neighbour");
    pod.json(&["wait", id(&neighbour)], 0);
}
