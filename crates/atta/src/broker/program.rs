//! Finds a `nats-server` that is new enough.

use std::path::{Path, PathBuf};
use std::process::Command;

use atta_bus::check_version;
use atta_text::english;
use atta_wire::Problem;

pub const PROGRAM: &str = "nats-server";

pub fn installed_at(home: &Path) -> PathBuf {
    home.join("bin").join(PROGRAM)
}

/// Looks at `ATTA_NATS_SERVER`, then at the place where `atta setup` installs, then on the `PATH`.
pub fn find_program(home: &Path) -> Result<PathBuf, Problem> {
    let program = match std::env::var_os("ATTA_NATS_SERVER").filter(|name| !name.is_empty()) {
        Some(name) => which::which(&name).map_err(|_| {
            Problem::new(english!("local.not_a_program", name = name.display()), english!("local.not_a_program_hint"))
        })?,
        None => which::which(installed_at(home))
            .or_else(|_| which::which(PROGRAM))
            .map_err(|_| Problem::new(english!("local.no_broker"), english!("local.no_broker_hint")))?,
    };
    check_version(&version_of(&program)?).map_err(|problem| problem.at(&program.display().to_string(), 0))?;
    Ok(std::path::absolute(&program).unwrap_or(program))
}

pub fn version_of(program: &Path) -> Result<String, Problem> {
    let output = Command::new(program).arg("--version").output().ok().filter(|output| output.status.success());
    let version = output.and_then(|output| {
        Some(String::from_utf8(output.stdout).ok()?.trim().strip_prefix("nats-server: v")?.to_owned())
    });
    version.ok_or_else(|| {
        Problem::new(english!("local.not_a_broker", program = program.display()), english!("local.not_a_broker_hint"))
    })
}
