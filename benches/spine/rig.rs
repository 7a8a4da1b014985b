//! A temporary repository with its own colony.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

pub const REPO: &str = "repo";

pub struct Rig {
    dir: tempfile::TempDir,
    pub env: Vec<(&'static str, String)>,
}

pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// `PROGRAM` names another build of atta to measure.
pub fn program() -> String {
    std::env::var("PROGRAM").unwrap_or_else(|_| env!("CARGO_BIN_EXE_atta").to_owned())
}

/// `ROWS` keeps the rows whose names contain one of its texts, which are separated by commas.
pub fn is_chosen(row: &str) -> bool {
    std::env::var("ROWS").unwrap_or_default().split(',').any(|text| row.contains(text))
}

pub fn output(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8(output.stdout)?)
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn seconds<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed().as_secs_f64())
}

pub fn verdict(value: f64, most: f64) -> String {
    format!("target: at most {most}, {}", if value <= most { "met" } else { "MISSED" })
}

pub fn least(value: f64, least: f64) -> String {
    format!("target: at least {least}, {}", if value >= least { "met" } else { "MISSED" })
}

impl Rig {
    pub fn of(files: &[(&str, &str)]) -> Result<Self> {
        Self::new(files.iter().map(|(path, text)| (path.to_string(), text.to_string())))
    }

    pub fn new(files: impl IntoIterator<Item = (String, String)>) -> Result<Self> {
        let rig = Self { dir: tempfile::tempdir()?, env: Vec::new() };
        std::fs::write(rig.path("task.md"), "# Do nothing much\n\n- [ ] It is done\n")?;
        for (path, text) in files {
            let path = rig.path("repo").join(path);
            std::fs::create_dir_all(path.parent().unwrap_or(&path))?;
            std::fs::write(path, text)?;
        }
        rig.sh("git init -q && git add . && git -c user.name=b -c user.email=b@localhost -c gc.auto=0 commit -qm Start && git gc -q")?;
        Ok(rig)
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.dir.path().join(path)
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.path("repo"))
            .env("ATTA_HOME", self.path("home"))
            .env_remove("ATTA_NATS_URL")
            .envs(self.env.iter().cloned());
        command
    }

    pub fn sh(&self, script: &str) -> Result<String> {
        output(self.command("sh").args(["-ec", script]))
    }

    pub fn atta(&self, args: &[&str]) -> Result<Value> {
        Ok(serde_json::from_str(&output(self.command(&program()).arg("--json").args(args))?)?)
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        let _ = self.atta(&["down"]);
    }
}

/// The HTTP server of a colony's edge.
pub struct Api {
    pub host: String,
    pub token: String,
}

impl Api {
    pub fn of(rig: &Rig) -> Result<Self> {
        let link = rig.atta(&["console"])?;
        let host = link["api"].as_str().and_then(|url| url.split('/').nth(2)).context("no console")?;
        Ok(Self { host: host.to_owned(), token: link["token"].as_str().context("no token")?.to_owned() })
    }

    /// Gives the status and the whole reply.
    pub fn send(&self, method: &str, path: &str, body: &[u8]) -> Result<(u16, String)> {
        let (Self { host, token }, length) = (self, body.len());
        let (mut socket, mut reply) = (TcpStream::connect(host)?, String::new());
        let head = format!(
            "{method} {path} HTTP/1.0\r\nHost: {host}\r\nAuthorization: Bearer {token}\r\nPrefer: wait=600\r\n\
            Content-Type: application/json\r\nContent-Length: {length}\r\n\r\n"
        );
        socket.set_nodelay(true)?;
        socket.write_all(head.as_bytes()).and_then(|()| socket.write_all(body))?;
        socket.read_to_string(&mut reply)?;
        Ok((reply.split(' ').nth(1).context("no reply")?.parse()?, reply))
    }

    pub fn call(&self, method: &str, path: &str, body: &[u8]) -> Result<()> {
        let (status, reply) = self.send(method, path, body)?;
        ensure!(status == 200, "{path}: {reply}");
        Ok(())
    }
}
