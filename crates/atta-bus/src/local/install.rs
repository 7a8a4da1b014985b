//! Installs `nats-server` under atta's home, without root.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use atta_wire::digest;

use super::program::{PROGRAM, installed_at, version_of};
use crate::check_version;

const RELEASE: &str = "v2.12.15";
const RELEASES: &str = "https://github.com/nats-io/nats-server/releases/download";
const DEBIAN_KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

/// From the system's package source if it has a suitable server, else from the makers' release.
/// `mirror` stands in for the makers' download address and skips the package source.
pub fn install(home: &Path, mirror: Option<&str>, say: &dyn Fn(&str)) -> Result<PathBuf> {
    let target = installed_at(home);
    fs::create_dir_all(home.join("bin"))?;
    let work = tempfile::tempdir_in(home.join("bin"))?;
    let packaged = (mirror.is_none() && which::which("apt-get").is_ok()).then(|| {
        say("fetching nats-server from the system's package source");
        from_apt(work.path()).and_then(suitable).inspect_err(|error| say(&format!("that gave none: {error:#}"))).ok()
    });
    let program = match packaged.flatten() {
        Some(program) => program,
        None => {
            say(&format!("fetching the nats-server release {RELEASE}"));
            from_release(work.path(), mirror.unwrap_or(RELEASES)).and_then(suitable)?
        }
    };
    fs::rename(program, &target)?;
    Ok(target)
}

fn suitable(program: PathBuf) -> Result<PathBuf> {
    version_of(&program)
        .and_then(|version| check_version(&version))
        .map_err(|problem| anyhow::anyhow!(problem.message))?;
    Ok(program)
}

fn run(dir: &Path, program: &str, args: &[&str]) -> Result<String> {
    let output = Command::new(program)
        .args(args)
        .current_dir(dir)
        .stdin(Stdio::null())
        .output()
        .with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{program} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// apt checks the signatures. Its lists and cache are private, so the system's own stay as they are.
fn from_apt(work: &Path) -> Result<PathBuf> {
    for dir in ["lists/partial", "cache", "none"] {
        fs::create_dir_all(work.join(dir))?;
    }
    let mut settings = vec![("Dir::State::Lists", "lists"), ("Dir::Cache", "cache")];
    let sources = run(work, "apt-get", &["indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)"])?;
    // Debian 12's own server is too old. Debian 13's runs on it.
    if let Some(mirror) = sources.lines().find_map(|line| line.strip_prefix("bookworm ")) {
        fs::write(work.join("sources.list"), format!("deb [signed-by={DEBIAN_KEYRING}] {mirror} trixie main\n"))?;
        settings.extend([("Dir::Etc::SourceList", "sources.list"), ("Dir::Etc::SourceParts", "none")]);
    }
    let options: Vec<String> =
        settings.iter().map(|(name, path)| format!("-o{name}={}", work.join(path).display())).collect();
    let options: Vec<&str> = options.iter().map(String::as_str).collect();
    run(work, "apt-get", &[&options[..], &["update"]].concat())?;
    run(work, "apt-get", &[&options[..], &["download", PROGRAM]].concat())?;
    let mut files = fs::read_dir(work)?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let package = files.find(|name| name.ends_with(".deb")).context("apt-get downloaded no package")?;
    run(work, "dpkg", &["-x", &package, "package"])?;
    let mut places = ["usr/sbin", "usr/bin"].into_iter().map(|dir| work.join("package").join(dir).join(PROGRAM));
    places.find(|path| path.is_file()).context("the package holds no nats-server")
}

fn from_release(work: &Path, releases: &str) -> Result<PathBuf> {
    let system = if cfg!(target_os = "macos") { "darwin" } else { std::env::consts::OS };
    let machine = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => bail!("install nats-server for {other} yourself, and name it in ATTA_NATS_SERVER"),
    };
    let folder = format!("{PROGRAM}-{RELEASE}-{system}-{machine}");
    let archive = format!("{folder}.tar.gz");
    for file in ["SHA256SUMS", &archive] {
        let url = format!("{}/{RELEASE}/{file}", releases.trim_end_matches('/'));
        run(
            work,
            "curl",
            &[
                "--fail",
                "--silent",
                "--show-error",
                "--location",
                "--connect-timeout",
                "30",
                "--output",
                file,
                "--url",
                &url,
            ],
        )?;
    }
    let (sums, actual) = (fs::read_to_string(work.join("SHA256SUMS"))?, digest(fs::read(work.join(&archive))?));
    ensure!(
        sums.lines().any(|line| line.split_whitespace().eq([&actual, &archive])),
        "the checksum of {archive} is not the published one"
    );
    run(work, "tar", &["-xzf", &archive])?;
    Ok(work.join(folder).join(PROGRAM))
}
