//! A running command, read line by line under limits of time, silence and output.

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, ChildStdout, Command};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::Policy;
use crate::denials::Denials;
use crate::env::Env;
use crate::reaper::{self, Terms};

pub const MAX_OUTPUT_BYTES: usize = 64 << 20;
/// How long a command may linger once it has given its result.
const GRACE: Duration = Duration::from_secs(3);

pub struct Launch {
    pub command: Vec<String>,
    pub dir: PathBuf,
    pub env: Env,
    pub input: Input,
    /// `None` leaves it unconfined.
    pub policy: Option<Policy>,
    /// It gets a moment to end by itself before it is killed.
    pub gentle: bool,
    /// On Linux, denials are noticed even if the command prints nothing about them. This slows each opening of a file.
    pub watched: bool,
}

pub enum Input {
    Nothing,
    /// A prompt may be too long for an argument.
    File(PathBuf),
    /// What `Process::send` is given.
    Pipe,
}

#[derive(Clone)]
pub struct Bounds {
    pub total: Duration,
    pub silence: Duration,
    pub stop: CancellationToken,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stream {
    Out,
    Err,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ending {
    Exited(i32),
    /// It gave its result and then did not exit.
    Lingered,
    TimedOut(Duration),
    Silent(Duration),
    Flooded,
    Stopped,
}

pub enum Event {
    Line(Stream, String),
    Ended(Ending),
}

/// Dropping it ends the command and all its descendants.
pub struct Process {
    reaper: Child,
    /// The task holds the pipe to the reaper.
    lifeline: AbortOnDropHandle<()>,
    sender: UnboundedSender<String>,
    policy: Option<Policy>,
    denials: Denials,
    leftovers: bool,
    out: Pipe<ChildStdout>,
    err: Pipe<ChildStderr>,
    lines: VecDeque<(Stream, String)>,
    bounds: Bounds,
    started: Instant,
    heard: Instant,
    grace_ends: Option<Instant>,
    bytes: usize,
    exit: Option<i32>,
}

struct Pipe<R> {
    reader: Option<R>,
    unfinished: Vec<u8>,
}

impl<R: AsyncRead + Unpin> Pipe<R> {
    /// The number of bytes read, and the lines that they completed.
    async fn read(&mut self) -> (usize, Vec<String>) {
        let Some(reader) = &mut self.reader else { return std::future::pending().await };
        self.unfinished.reserve(16 << 10);
        let known = self.unfinished.len();
        let count = reader.read_buf(&mut self.unfinished).await.unwrap_or(0);
        let end = if count == 0 {
            self.reader = None;
            known
        } else {
            self.unfinished[known..].iter().rposition(|byte| *byte == b'\n').map_or(0, |at| known + at + 1)
        };
        let lines = String::from_utf8_lossy(&self.unfinished[..end]).lines().map(str::to_owned).collect();
        self.unfinished.drain(..end);
        (count, lines)
    }
}

impl Process {
    pub fn spawn(launch: Launch, bounds: Bounds) -> io::Result<Self> {
        // The link still works after an upgrade has replaced the file.
        let this_program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        let stdin = match launch.input {
            Input::Nothing => Some("/dev/null".into()),
            Input::File(file) => Some(file),
            Input::Pipe => None,
        };
        let Launch { dir, policy, gentle, watched, .. } = launch;
        let terms = Terms { stdin, dir, policy, gentle, watched };
        let mut reaper = Command::new(this_program)
            .arg0(reaper::NAME)
            .arg(serde_json::to_string(&terms)?)
            .args(launch.command)
            // In the checkout, a relative library path could load an agent's code before it is confined.
            .current_dir("/")
            .env_clear()
            .envs(launch.env)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let ((sender, mut unsent), mut pipe) =
            (unbounded_channel::<String>(), reaper.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?);
        let write = async move {
            while let Some(text) = unsent.recv().await {
                // A command that has stopped reading says so by how it ends.
                let _ = pipe.write_all(text.as_bytes()).await;
            }
        };
        Ok(Self {
            lifeline: AbortOnDropHandle::new(tokio::spawn(write)),
            sender,
            policy: terms.policy,
            denials: Denials::default(),
            leftovers: false,
            out: Pipe { reader: reaper.stdout.take(), unfinished: Vec::new() },
            err: Pipe { reader: reaper.stderr.take(), unfinished: Vec::new() },
            reaper,
            lines: VecDeque::new(),
            bounds,
            started: Instant::now(),
            heard: Instant::now(),
            grace_ends: None,
            bytes: 0,
            exit: None,
        })
    }

    pub fn send(&self, text: String) {
        let _ = self.sender.send(text);
    }

    /// What the sandbox is known to have denied, each with its remedy.
    pub fn denials(&self) -> &[String] {
        &self.denials.certain
    }

    /// What the sandbox was seen to deny, and whether processes were left behind.
    pub fn take_notes(&mut self) -> Vec<String> {
        let leftovers =
            std::mem::take(&mut self.leftovers).then(|| "processes that it left running were ended".to_owned());
        self.denials.notes.drain(..).chain(leftovers).collect()
    }

    /// Says whether what was read so far amounts to a result.
    pub fn set_finished(&mut self, finished: bool) {
        self.grace_ends = finished.then(|| Instant::now() + GRACE);
    }

    /// Once this has given `Ended`, no process of the command is left.
    pub async fn next(&mut self) -> Event {
        loop {
            if let Some((stream, line)) = self.lines.pop_front() {
                if let Some(rest) = line.strip_suffix(reaper::LEFTOVERS).filter(|_| stream == Stream::Err) {
                    self.leftovers = true;
                    return Event::Line(stream, rest.to_owned());
                }
                if let Some((rest, paths)) = reaper::denied_in(&line).filter(|_| stream == Stream::Err) {
                    self.policy.iter().for_each(|policy| self.denials.add_seen(policy, &paths));
                    self.lines.push_front((stream, rest.to_owned()));
                    continue;
                }
                self.policy.iter().for_each(|policy| self.denials.hear(policy, &line, stream == Stream::Err));
                return Event::Line(stream, line);
            }
            let drained = self.out.reader.is_none() && self.err.reader.is_none();
            let (deadline, overdue) = self.deadline();
            let (stream, (count, lines)) = match self.exit {
                Some(code) if drained => return Event::Ended(Ending::Exited(code)),
                _ if self.bytes > MAX_OUTPUT_BYTES => return Event::Ended(self.end(Ending::Flooded).await),
                _ => tokio::select! {
                    read = self.out.read() => (Stream::Out, read),
                    read = self.err.read() => (Stream::Err, read),
                    status = self.reaper.wait(), if self.exit.is_none() => {
                        self.exit = Some(status.ok().and_then(|status| status.code()).unwrap_or(137));
                        self.set_finished(true);
                        continue;
                    }
                    () = sleep_until(deadline) => return Event::Ended(self.end(overdue).await),
                    () = self.bounds.stop.cancelled(), if self.exit.is_none() => {
                        let ending = if self.grace_ends.is_some() { Ending::Lingered } else { Ending::Stopped };
                        return Event::Ended(self.end(ending).await);
                    }
                },
            };
            (self.bytes, self.heard) = (self.bytes + count, Instant::now());
            self.lines.extend(lines.into_iter().map(|line| (stream, line)));
        }
    }

    fn deadline(&self) -> (Instant, Ending) {
        let Bounds { total, silence, .. } = self.bounds;
        match self.grace_ends {
            Some(end) => (end.min(self.started + total), self.exit.map_or(Ending::Lingered, Ending::Exited)),
            None if self.heard + silence < self.started + total => (self.heard + silence, Ending::Silent(silence)),
            None => (self.started + total, Ending::TimedOut(total)),
        }
    }

    pub async fn end(&mut self, ending: Ending) -> Ending {
        self.lifeline.abort();
        // Only a process that is stuck in the kernel outlasts SIGKILL this long.
        let _ = timeout(Duration::from_secs(10), self.reaper.wait()).await;
        ending
    }
}
