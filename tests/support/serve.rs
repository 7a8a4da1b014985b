//! Workers that a test starts itself.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::{Running, World, nats_server, until};

/// On a busy machine, a request can take longer than the console waits by default. An earlier `Prefer` overrides this.
const PATIENCE: &str = "Prefer: wait=120";

impl Running {
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }
}

impl World {
    /// From now on the world uses this broker, not a local colony. Gives its URL too.
    pub fn own_broker(&mut self) -> (Running, String) {
        self.own_broker_with(&[])
    }

    pub fn own_broker_with(&mut self, more: &[&str]) -> (Running, String) {
        let _ = std::fs::remove_dir_all(self.path("ports"));
        self.put("ports/keep", "");
        let arguments = ["-js", "-sd", "../js", "-a", "127.0.0.1", "-p", "-1", "--ports_file_dir", "../ports"];
        let broker = Running(self.command(nats_server(), &arguments).args(more).stderr(Stdio::null()).spawn().unwrap());
        let ports = || serde_json::from_str::<Value>(&self.sh("cat ../ports/*.ports || true")).ok();
        until("the broker listens", || ports().is_some());
        let url = ports().unwrap()["nats"][0].as_str().unwrap().to_owned();
        self.set("ATTA_NATS_URL", &url);
        (broker, url)
    }

    /// Starts a worker, and returns once it answers. Its log is `serve.log`.
    pub fn serve(&self, args: &[&str]) -> Running {
        self.serve_with(self.atta_command(&[&["serve"], args].concat()))
    }

    pub fn serve_with(&self, mut command: Command) -> Running {
        let log = std::fs::File::options().create(true).append(true).open(self.path("serve.log")).unwrap();
        let worker = Running(command.stderr(log).spawn().unwrap());
        self.worker(&worker);
        worker
    }

    /// Waits until `atta status` shows the worker, and gives what it shows. A busy worker can miss one roll call.
    pub fn worker(&self, process: &Running) -> Value {
        let mut found = None;
        until("the worker answers", || {
            let status: Value = serde_json::from_str(&self.atta(&["status", "--json"]).out).unwrap_or_default();
            let mut workers = status["workers"].as_array().into_iter().flatten();
            found = workers.find(|worker| worker["pid"] == process.0.id()).cloned();
            found.is_some()
        });
        found.unwrap()
    }

    /// Gives the reasons of the current stops.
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

/// Gives the head and the body of the reply. Both are empty if nothing listens.
pub fn get(address: &str, path: &str) -> (String, String) {
    send(address, &format!("GET {path}"), &[], "")
}

pub fn send(address: &str, request: &str, headers: &[&str], body: &str) -> (String, String) {
    let (mut reply, headers) = (String::new(), headers.iter().map(|line| format!("{line}\r\n")).collect::<String>());
    if let Ok(mut socket) = TcpStream::connect(address) {
        // The server may refuse before it has read the whole body.
        let _ =
            write!(socket, "{request} HTTP/1.0\r\n{headers}{PATIENCE}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        let _ = socket.read_to_string(&mut reply);
    }
    reply.split_once("\r\n\r\n").map(|(head, body)| (head.to_owned(), body.to_owned())).unwrap_or_default()
}
