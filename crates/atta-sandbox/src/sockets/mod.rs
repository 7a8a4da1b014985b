//! Closes a command's network on Linux, without privileges or namespaces.
//!
//! A command can change its memory and its descriptors after the reaper has looked at them. So the reaper either
//! performs a call itself, on its own copy of the address, or lets a call run that is harmless whatever it names:
//!
//! - The reaper creates each TCP and UDP socket, and ties it to the loopback device.
//! - Landlock refuses TCP `bind` and `connect` to the command itself. The reaper makes those calls.
//! - The command's datagram sockets are shut for writing. The reaper sends for them, through a twin.
//! - From ABI 9, Landlock decides about Unix sockets. Below that, the reaper treats them like TCP and UDP sockets.

mod address;
mod bridge;
mod create;
mod handler;
mod inet;
mod message;
mod options;
mod owners;
mod receivers;
mod router;
mod rules;
mod support;
mod table;
mod udp;
mod unix;

pub(crate) use handler::Sockets;
pub(crate) use support::check;
