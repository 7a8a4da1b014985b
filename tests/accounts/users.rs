//! Starts a broker with users, and workers that sign in as them.

use std::fs::File;

use crate::support::{Running, World};

const USERS: [&str; 5] = ["engine", "agents", "field", "edge", "operator"];

fn sign_in(world: &mut World, user: &str) {
    world.set("ATTA_NATS_USER", user);
    world.set("ATTA_NATS_PASSWORD", format!("{user}-password"));
}

/// Starts a broker with this configuration. The world goes on as the operator.
pub fn broker(world: &mut World, settings: &std::path::Path) -> (Running, String) {
    USERS.iter().for_each(|user| world.set(&format!("{}_PASSWORD", user.to_uppercase()), format!("{user}-password")));
    sign_in(world, "operator");
    world.own_broker_with(&["-c", settings.to_str().unwrap(), "-l", "../broker.log"])
}

/// Starts a worker as `user`, and does not wait for it. Its log is `USER.log`.
pub fn start(world: &mut World, user: &str, flags: &[&str]) -> Running {
    sign_in(world, user);
    let mut command = world.atta_command(&[&["serve", "--groups", user.split('-').next().unwrap()], flags].concat());
    sign_in(world, "operator");
    Running(command.stderr(File::create(world.path(&format!("{user}.log"))).unwrap()).spawn().unwrap())
}

#[track_caller]
pub fn assert_no_violation(world: &World) {
    let log = world.read("broker.log");
    assert!(log.contains("Server is ready") && !log.contains("Violation"), "{log}");
}
