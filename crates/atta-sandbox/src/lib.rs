//! Runs child processes in a sandbox, with a restricted environment and limits, and cleans up everything that they
//! leave.

#[cfg(target_os = "linux")]
mod access;
#[cfg(target_os = "linux")]
mod calls;
mod denials;
pub mod durable;
pub mod env;
pub mod files;
#[cfg(target_os = "linux")]
mod filter;
#[cfg(target_os = "linux")]
mod handler;
#[cfg(target_os = "linux")]
mod ipc;
#[cfg(target_os = "linux")]
mod ipc_objects;
mod journal;
#[cfg(target_os = "linux")]
mod landlock;
mod limits;
#[cfg(target_os = "linux")]
mod listener;
mod lock;
#[cfg(target_os = "linux")]
mod memory;
mod network;
mod notice;
mod policy;
mod process;
mod processes;
#[cfg(target_os = "linux")]
mod questions;
pub mod reaper;
#[cfg(target_os = "linux")]
mod recorder;
mod sandbox;
#[cfg(any(test, not(target_os = "linux")))]
mod seatbelt;
mod settings;
#[cfg(target_os = "linux")]
mod shared_memory;
mod shm_folder;
#[cfg(target_os = "linux")]
mod sockets;
mod step;
mod store;
mod store_path;
#[cfg(target_os = "linux")]
mod terminals;
mod toolchains;
#[cfg(target_os = "linux")]
mod watch;

pub use limits::{Capacity, Excess, Limits, WantedLimits};
pub use lock::Lock;
pub use network::{DNS_PORT, Destination, Gate, Network, Protocol, Routing};
pub use policy::Policy;
pub use process::{Bounds, Ending, Event, Input, Launch, MAX_OUTPUT_BYTES, Process, Stream};
pub use sandbox::{Sandbox, SandboxSpec};
pub use settings::HomeFile;
pub use step::Step;

#[cfg(target_os = "linux")]
use crate::landlock as platform;
#[cfg(not(target_os = "linux"))]
use crate::seatbelt as platform;

/// Returns what this machine's sandbox does not enforce, or an error if the machine has no sandbox.
pub fn gaps(is_network_closed: bool) -> Result<Vec<&'static str>, &'static str> {
    platform::gaps(is_network_closed)
}

/// Returns the reason if this machine's sandbox cannot close the network.
pub fn can_close_network() -> Result<(), &'static str> {
    #[cfg(target_os = "linux")]
    sockets::check()?;
    Ok(())
}
