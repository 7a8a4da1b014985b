//! Runs the commands in the `console` blocks of docs/tutorial.md, and compares their output with the page.
//!
//! `UPDATE_DOCS=1` writes the new output into the page.

use std::fs::{self, File};
use std::path::Path;

use atta_testbed::Gitea;
use regex::Regex;

use crate::support::{Running, World, have, project, until};

const PAGE: &str = "docs/tutorial.md";
const PAGE_PORT: &str = "3000";
const PAGE_HOME: &str = "/home/you";
/// If the page's output ends with this line, only the lines before it are compared.
const ELLIPSIS: &str = "...";
/// The script prints this character after each command.
const SEPARATOR: char = '\x1e';

/// One command of the page.
#[derive(Default)]
struct Command {
    /// The page's text between the previous command's output and this command.
    text_before: String,
    source: String,
    output: Vec<String>,
}

/// Returns the commands, and the page's text after the last one.
fn parse(page: &str) -> (Vec<Command>, String) {
    let (mut commands, mut text) = (Vec::<Command>::new(), String::new());
    let (mut lines, mut in_block) = (page.lines(), false);
    while let Some(line) = lines.next() {
        if !in_block || line == "```" {
            in_block = line == "```console";
            text += &format!("{line}\n");
        } else if let Some(first) = line.strip_prefix("$ ") {
            let mut source = first.to_owned();
            while source.ends_with('\\') || (first.ends_with("<<END") && !source.ends_with("\nEND")) {
                source += &format!("\n{}", lines.next().expect("the command has no end"));
            }
            commands.push(Command { text_before: std::mem::take(&mut text), source, output: Vec::new() });
        } else {
            commands.last_mut().expect("a block must start with a command").output.push(line.to_owned());
        }
    }
    (commands, text)
}

fn render(commands: &[Command], text_after: &str) -> String {
    let one = |command: &Command| {
        let output: String = command.output.iter().map(|line| format!("{line}\n")).collect();
        format!("{}$ {}\n{output}", command.text_before, command.source)
    };
    commands.iter().map(one).collect::<String>() + text_after
}

/// Joins the commands into one script. It ends at a command that fails, unless the page shows that command's status.
fn script(commands: &[Command]) -> String {
    let mut script = String::new();
    for (index, command) in commands.iter().enumerate() {
        let shows_status = commands.get(index + 1).is_some_and(|next| next.source == "echo $?");
        let then = if shows_status { "(exit $status)" } else { "[ $status = 0 ] || exit $status" };
        script += &format!("{}\nstatus=$?; printf '{SEPARATOR}'; {then}\n", command.source);
    }
    script
}

/// Stops the tutorial's Gitea if the test fails before the page's own clean-up.
struct StopGitea<'a>(&'a World);

impl Drop for StopGitea<'_> {
    fn drop(&mut self) {
        let mut stop = self.0.command("sh", &[]);
        let _ = stop.arg(project("examples/gitea.sh")).args(["stop", "../gitea"]).output();
    }
}

/// Runs the commands in one shell, and returns what each printed, with the page's port and home folder.
fn execute(commands: &[Command]) -> Vec<String> {
    let mut world = World::new("");
    let folders = [Path::new(env!("CARGO_BIN_EXE_atta")), &Gitea::program()]
        .map(|program| program.parent().unwrap().display().to_string());
    world.set("PATH", format!("{}:{}", folders.join(":"), std::env::var("PATH").unwrap()));
    world.repo = world.path("home/atta-tutorial/bill");
    let _stop = StopGitea(&world);

    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let output = File::create(world.path("output")).unwrap();
    let mut shell = world.command("sh", &["-c", &script(commands).replace(PAGE_PORT, &port)]);
    shell.current_dir(project("")).stdout(output.try_clone().unwrap()).stderr(output);
    let mut shell = Running(shell.spawn().unwrap());
    for (index, command) in commands.iter().enumerate() {
        until(&format!("`{}` ends", command.source), || {
            world.read("output").matches(SEPARATOR).count() > index || shell.0.try_wait().unwrap().is_some()
        });
    }
    let status = shell.0.wait().unwrap();
    let printed = world
        .read("output")
        .replace(&format!(":{port}"), &format!(":{PAGE_PORT}"))
        .replace(world.path("home").to_str().unwrap(), PAGE_HOME);
    assert!(status.success(), "a command of the tutorial failed:\n{printed}");
    printed.split(SEPARATOR).map(str::to_owned).collect()
}

/// Returns the lines that the page shows. The others depend on the timing or on the kernel's sandbox.
fn stable_lines(printed: &str) -> Vec<String> {
    let gaps = atta_sandbox::gaps(true).unwrap();
    let varies =
        |line: &str| line.starts_with("waiting (") || gaps.iter().any(|gap| line.contains(gap) || line == "Notes:");
    let mut lines: Vec<String> =
        printed.lines().filter(|line| !varies(line)).map(|line| line.trim_end().to_owned()).collect();
    // The two reviewers run in parallel, so either one can finish first.
    let is_verdict = |line: &String| line.starts_with("review (") && !line.ends_with("started");
    lines.chunk_by_mut(|a, b| is_verdict(a) && is_verdict(b)).for_each(<[_]>::sort);
    lines
}

/// Masks what differs between two executions: run ids, hashes, durations, versions and the width of columns.
fn masked(page: &str) -> Vec<String> {
    let mut text = page.to_owned();
    for found in Regex::new(r"(?im)^run ([0-9a-z]{10})\b").unwrap().captures_iter(page) {
        text = text.replace(&found[1], "RUN");
    }
    for (pattern, mask) in [
        (r"\b[0-9a-f]{10}\b|\b[0-9a-f]{7,}\.\.[0-9a-f]{7,}\b", "HASH"),
        (r"\b([0-9]+m ?)?[0-9.]+s\b", "TIME"),
        (r"git: .*", "git: VERSION"),
        (r" +", " "),
    ] {
        text = Regex::new(pattern).unwrap().replace_all(&text, mask).into_owned();
    }
    text.lines().filter(|line| !line.is_empty()).map(str::to_owned).collect()
}

#[test]
fn the_tutorial_shows_what_its_commands_print() {
    if !have("Gitea (scripts/test-servers.sh installs it)", Gitea::program().exists()) {
        return;
    }
    let page = fs::read_to_string(project(PAGE)).unwrap();
    let (mut commands, text_after) = parse(&page);
    let outputs = execute(&commands);
    for (command, printed) in commands.iter_mut().zip(outputs) {
        let mut lines = stable_lines(&printed);
        if command.output.last().is_some_and(|line| line == ELLIPSIS) {
            lines.truncate(command.output.len() - 1);
            lines.push(ELLIPSIS.to_owned());
        }
        command.output = lines;
    }

    let fresh = render(&commands, &text_after);
    let (shown, printed) = (masked(&page), masked(&fresh));
    if shown != printed && std::env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(project(PAGE), fresh).unwrap();
    }
    let difference = shown.iter().zip(&printed).find(|(shown, printed)| shown != printed);
    assert!(shown == printed, "{PAGE} is stale: run UPDATE_DOCS=1 make test\n(shown, printed) = {difference:#?}");
}
