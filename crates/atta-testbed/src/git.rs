//! Real git, kept apart from the machine's configuration.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::{Answer, Asked};

fn command(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(folder).env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
    git.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_TERMINAL_PROMPT", "0")]);
    git.envs(std::env::var_os("SSL_CERT_FILE").map(|file| ("GIT_SSL_CAINFO", file)));
    git.args(["-c", "user.name=Testbed", "-c", "user.email=testbed@example.test"]);
    git
}

/// Gives git's output, or its error message if it fails.
pub fn git(folder: &Path, arguments: &[&str]) -> Result<String, String> {
    let output = command(folder).args(arguments).output().expect("git is installed");
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

pub fn commit(url: &str, user: &str, branch: &str, file: &str, text: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let run = |arguments: &[&str]| git(folder.path(), arguments);
    run(&["clone", "-q", url, "."]).unwrap();
    run(&["switch", "-q", branch]).or_else(|_| run(&["switch", "-qc", branch])).unwrap();
    let path = folder.path().join(file);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, text).unwrap();
    run(&["add", "."]).unwrap();
    run(&["commit", "-qm", &format!("Write {file}"), &format!("--author={user} <{user}@example.test>")]).unwrap();
    run(&["push", "-q", "origin", branch]).unwrap();
    run(&["rev-parse", "HEAD"]).unwrap()
}

/// Answers through `git http-backend`. `path` is the part after the repository's name.
pub fn serve(bare: &Path, path: &str, user: &str, asked: &Asked) -> Answer {
    let mut backend = command(bare)
        .arg("http-backend")
        .env("GIT_PROJECT_ROOT", bare)
        .envs([("GIT_HTTP_EXPORT_ALL", "1"), ("PATH_INFO", path), ("REMOTE_USER", user)])
        .envs([("REQUEST_METHOD", &asked.method), ("QUERY_STRING", &asked.query)])
        .env("CONTENT_TYPE", asked.header("content-type"))
        .env("HTTP_CONTENT_ENCODING", asked.header("content-encoding"))
        .env("GIT_PROTOCOL", asked.header("git-protocol"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = backend.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || input.write_all(&asked.body));
        backend.wait_with_output().unwrap().stdout
    });
    let gap = output.windows(4).position(|bytes| bytes == b"\r\n\r\n").expect("CGI headers");
    let mut answer = Answer::text(200, &output[gap + 4..]);
    for (name, value) in String::from_utf8_lossy(&output[..gap]).lines().filter_map(|line| line.split_once(": ")) {
        match name {
            "Status" => answer.status = value[..3].parse().unwrap(),
            _ => answer = answer.with(name, value),
        }
    }
    answer
}
