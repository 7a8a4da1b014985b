//! Talks to `atta mcp` as an editor does.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{ChildStdout, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::process::Process;
use crate::rig::{Rig, program};

pub struct Editor {
    server: Process,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Editor {
    pub fn of(rig: &Rig) -> Result<Self> {
        let mut server = rig.command(&program()).arg("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let lines = BufReader::new(server.stdout.take().context("no output")?).lines();
        let (mut editor, client) = (Self { server: Process(server), lines }, json!({"name": "bench", "version": "1"}));
        editor.ask("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}))?;
        editor.write(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
        Ok(editor)
    }

    pub fn call(&mut self, name: &str, arguments: Value) -> Result<()> {
        self.ask("tools/call", json!({"name": name, "arguments": arguments, "_meta": {"progressToken": 1}}))
    }

    fn write(&mut self, message: Value) -> Result<()> {
        Ok(self.server.0.stdin.as_mut().context("no input")?.write_all(format!("{message}\n").as_bytes())?)
    }

    fn ask(&mut self, method: &str, params: Value) -> Result<()> {
        self.write(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))?;
        loop {
            let reply: Value = serde_json::from_str(&self.lines.next().context("the server has ended")??)?;
            if reply["id"] == 1 {
                ensure!(reply["result"].is_object() && reply["result"]["isError"] != true, "{reply}");
                return Ok(());
            }
        }
    }
}
