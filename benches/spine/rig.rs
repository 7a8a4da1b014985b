//! A temporary repository with its own colony.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::Value;

pub const REPO: &str = "repo";

pub struct Rig {
    dir: tempfile::TempDir,
    pub env: Vec<(&'static str, String)>,
}

pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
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
        Ok(serde_json::from_str(&output(self.command(env!("CARGO_BIN_EXE_atta")).arg("--json").args(args))?)?)
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        let _ = self.atta(&["down"]);
    }
}
