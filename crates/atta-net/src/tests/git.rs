//! The real git fetches through the proxy from git's own HTTP server, and cannot push.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use atta_testbed::{Answer, Asked, have};
use serde_json::json;

use super::{LISTED, REGISTRY, Site};
use crate::Reason;

const LARGE_FILE: &str = "a large file";
const LARGE_FILES_ID: &str = "683adcc31938cfea071a313d7ecf9d19a74583dd0640f3c6d664079d52feb15f";

fn serve(root: &Path, asked: Asked) -> Answer {
    if asked.path.ends_with("/objects/batch") {
        let actions = json!({"download": {"href": format!("https://{REGISTRY}/large")}});
        let objects = json!({"objects": [{"oid": LARGE_FILES_ID, "size": LARGE_FILE.len(), "actions": actions}]});
        return Answer::text(200, objects.to_string()).with("content-type", "application/vnd.git-lfs+json");
    }
    if asked.path == "/large" {
        return Answer::text(200, LARGE_FILE);
    }
    let mut backend = Command::new("git");
    backend.arg("http-backend").stdin(Stdio::piped()).stdout(Stdio::piped()).env("GIT_PROJECT_ROOT", root).envs([
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("REMOTE_USER", "anybody"),
        ("REQUEST_METHOD", &asked.method),
        ("PATH_INFO", &asked.path),
        ("QUERY_STRING", &asked.query),
        ("CONTENT_TYPE", asked.header("content-type")),
        ("HTTP_CONTENT_ENCODING", asked.header("content-encoding")),
        ("GIT_PROTOCOL", asked.header("git-protocol")),
    ]);
    let mut backend = backend.spawn().unwrap();
    backend.stdin.take().unwrap().write_all(&asked.body).unwrap();
    let output = backend.wait_with_output().unwrap().stdout;
    let (head, body) = output.split_at(output.windows(4).position(|end| end == b"\r\n\r\n").unwrap() + 4);
    let headers = str::from_utf8(head).unwrap().lines().filter_map(|line| line.split_once(": "));
    headers.fold(Answer::text(200, body), |answer, (name, value)| answer.with(name, value))
}

#[test]
fn git_fetches_in_every_way_and_cannot_push() {
    let root = tempfile::tempdir().unwrap();
    let served = root.path().to_owned();
    let site = Site::new(move |asked| serve(&served, asked));
    let run = |script: &str| {
        let said = site.sh(&format!("set -e; {script}; echo finished"));
        assert!(said.ends_with("finished\n") && site.refused().is_empty(), "{said}");
        said
    };
    // With this many branches, git compresses its request.
    run(&format!(
        "git config --global user.name a; git config --global user.email a@example.com; cd '{}'; git init -q r.git
        cd r.git; git config uploadpack.allowFilter true; echo text > file; git add file
        for n in $(seq 30); do git commit -q --allow-empty -m $n; git branch b$n; done",
        root.path().display()
    ));
    let url = format!("https://{REGISTRY}/r.git");
    let before_any_offer = format!("get -d 0000 {url}/git-upload-pack");
    site.assert_refused(&before_any_offer, &format!("{REGISTRY}:443"), Reason::NotADownload);
    run(&format!(
        "git clone -q {url} whole; git -c protocol.version=0 clone -q {url} old; git clone -q --depth 1 {url} shallow
        git -C shallow fetch -q --unshallow; git clone -q --filter blob:none {url} partial; test -f partial/file"
    ));
    for script in [
        "cd whole; git push origin HEAD:refs/heads/stolen".to_owned(),
        format!("get -d code {url}/git-upload-pack"),
        format!("get -d 0000 {url}/git-receive-pack"),
        format!(r#"get -d '{{"operation": "upload", "objects": []}}' {url}/info/lfs/objects/batch"#),
    ] {
        site.assert_refused(&script, &format!("{REGISTRY}:443"), Reason::NotADownload);
    }
    let pushed =
        run(&format!("cd whole; git push -q https://{LISTED}/r.git HEAD:refs/heads/open; git ls-remote origin"));
    assert!(pushed.contains("heads/open") && !pushed.contains("stolen"), "{pushed}");
    if have("git-lfs", site.sh("git lfs version").starts_with("git-lfs/")) {
        let pointer = format!("version https://git-lfs.github.com/spec/v1\\noid sha256:{LARGE_FILES_ID}\\nsize 12\\n");
        assert!(run(&format!("cd whole; printf '{pointer}' | git lfs smudge")).contains(LARGE_FILE));
    }
}
