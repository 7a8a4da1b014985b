//! Workers that a test starts itself.

use std::io::{Read, Write};
use std::net::TcpStream;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::{Running, World, until};

impl Running {
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }
}

impl World {
    /// Returns once it answers. Its log is `serve.log`.
    pub fn serve(&self, args: &[&str]) -> Running {
        let log = std::fs::File::options().create(true).append(true).open(self.path("serve.log")).unwrap();
        let worker = Running(self.atta_command(&[&["serve"], args].concat()).stderr(log).spawn().unwrap());
        until("the worker answers", || !self.worker(&worker).is_null());
        worker
    }

    /// As `atta status` has it. Null when it does not answer.
    pub fn worker(&self, process: &Running) -> Value {
        let status: Value = serde_json::from_str(&self.atta(&["status", "--json"]).out).unwrap_or_default();
        status["workers"]
            .as_array()
            .into_iter()
            .flatten()
            .find(|worker| worker["pid"] == process.0.id())
            .cloned()
            .unwrap_or_default()
    }

    /// Their reasons.
    pub fn stops(&self) -> String {
        let status = self.json(&["status"], 0);
        status["stops"]
            .as_array()
            .unwrap()
            .iter()
            .map(|stop| stop["reason"].as_str().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    }
}

/// The head and the body of the reply. Both are empty if nothing listens.
pub fn get(address: &str, path: &str) -> (String, String) {
    let mut reply = String::new();
    if let Ok(mut socket) = TcpStream::connect(address) {
        let _ = write!(socket, "GET {path} HTTP/1.0\r\n\r\n").and_then(|()| socket.read_to_string(&mut reply));
    }
    reply.split_once("\r\n\r\n").map(|(head, body)| (head.to_owned(), body.to_owned())).unwrap_or_default()
}
