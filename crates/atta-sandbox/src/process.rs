//! Runs a command and reads its output line by line, with limits on time, silence, output, memory, processes and disk.

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use rustix::process::Pid;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, ChildStdout, Command};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::Policy;
use crate::denials::Denials;
use crate::env::Env;
use crate::limits::{Excess, Meter, Seat};
use crate::network::Network;
use crate::notice::Notice;
#[cfg(target_os = "linux")]
use crate::questions::Desk;
use crate::reaper::{self, Options};
use crate::shm_folder::SHM;
use crate::step::{Member, Step};
use crate::store_path::StorePath;

pub const MAX_OUTPUT_BYTES: usize = 64 << 20;
/// A command may take this long to exit after it has delivered its result.
const GRACE: Duration = Duration::from_secs(3);

pub struct Launch {
    pub command: Vec<String>,
    pub dir: PathBuf,
    pub env: Env,
    pub input: Input,
    /// With `None`, the command is not confined.
    pub policy: Option<Policy>,
    /// With `None`, the network is open. It is also open for a command that is not confined.
    pub network: Option<Network>,
    /// The commands of one step may reach each other's ports.
    pub step: Step,
    /// The commands of one step that run at the same time share their limits, and their shared memory.
    pub meter: Arc<Meter>,
    /// Another process, such as Docker, opens these ports for the command. Its step may reach them while it runs.
    pub ports: Vec<u16>,
    /// If this is true, the command gets SIGTERM and a moment to exit before it is killed.
    pub graceful: bool,
    /// If this is true, denials on Linux are noticed even if the command prints nothing about them. This slows down
    /// each `open` call.
    pub watched: bool,
}

pub enum Input {
    Nothing,
    /// The command reads this file, because a prompt may be too long for an argument.
    File(PathBuf),
    /// The command reads the text that is passed to `Process::send`.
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
    /// The command delivered its result and then did not exit.
    HungAfterResult,
    TimedOut(Duration),
    Silent(Duration),
    TooMuchOutput,
    OverLimit(Excess),
    Stopped,
}

pub enum Event {
    Line(Stream, String),
    Ended(Ending),
}

/// A running command. Dropping this value kills the command and all its descendants.
pub struct Process {
    reaper: Child,
    /// This task owns the pipe to the reaper. Aborting it closes the pipe, and the reaper then kills the command.
    input_task: AbortOnDropHandle<()>,
    sender: UnboundedSender<String>,
    /// This task answers the reaper's questions about the network.
    #[cfg(target_os = "linux")]
    _desk: Option<AbortOnDropHandle<()>>,
    _member: Member,
    seat: Seat,
    policy: Option<Policy>,
    denials: Denials,
    leftovers: bool,
    out: Pipe<ChildStdout>,
    err: Pipe<ChildStderr>,
    lines: VecDeque<(Stream, String)>,
    bounds: Bounds,
    started: Instant,
    last_output_at: Instant,
    grace_ends: Option<Instant>,
    bytes: usize,
    exit: Option<i32>,
}

struct Pipe<R> {
    reader: Option<R>,
    unfinished: Vec<u8>,
}

impl<R: AsyncRead + Unpin> Pipe<R> {
    /// Returns the number of bytes read, and the lines that those bytes completed.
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
        let lines = atta_text::decode_lossy(&self.unfinished[..end]).lines().map(str::to_owned).collect();
        self.unfinished.drain(..end);
        (count, lines)
    }
}

fn give_shared_memory(policy: &mut Policy, store: &StorePath) {
    // Semaphores need the real folder if the reaper cannot serve it. `gaps` reports that.
    #[cfg(target_os = "linux")]
    if crate::calls::OBSTACLE.is_some() {
        policy.allow_write(&*SHM);
    }
    policy.shm = store.shm().filter(|_| !policy.may_write(&SHM));
}

impl Process {
    pub fn spawn(launch: Launch, bounds: Bounds) -> io::Result<Self> {
        // This link still works after an upgrade has replaced the program's file.
        let this_program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        let stdin = match launch.input {
            Input::Nothing => Some("/dev/null".into()),
            Input::File(file) => Some(file),
            Input::Pipe => None,
        };
        let Launch { dir, mut policy, graceful, watched, .. } = launch;
        let cohort = launch.meter.cohort()?;
        policy.iter_mut().for_each(|policy| give_shared_memory(policy, &cohort.store));
        let network = launch.network.filter(|_| policy.is_some());
        #[cfg(target_os = "linux")]
        let desk = network.map(|network| Desk::open(network, &launch.step, &launch.ports)).transpose()?;
        #[cfg(target_os = "linux")]
        let closed = desk.as_ref().map(|desk| desk.closed.clone());
        #[cfg(not(target_os = "linux"))]
        let closed = network.map(|_| crate::network::Closed::default());
        let (store, reserve) = (cohort.store.clone(), cohort.reserve);
        let options = Options { stdin, dir, policy, closed, graceful, watched, store, reserve };
        let mut reaper = Command::new(this_program)
            .arg0(reaper::NAME)
            .arg(serde_json::to_string(&options)?)
            .args(launch.command)
            // In the checkout, a relative library path could load an agent's code before it is confined.
            .current_dir("/")
            .env_clear()
            .envs(launch.env)
            .envs(crate::env::named([crate::policy::LANDLOCK_ABI]))
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let pid = reaper.id().and_then(|id| Pid::from_raw(id as i32)).ok_or(io::ErrorKind::NotFound)?;
        let ((sender, mut unsent), mut pipe) =
            (unbounded_channel::<String>(), reaper.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?);
        let write = async move {
            while let Some(text) = unsent.recv().await {
                // If the command has stopped reading, its exit status reports the problem.
                let _ = pipe.write_all(text.as_bytes()).await;
            }
        };
        Ok(Self {
            input_task: AbortOnDropHandle::new(tokio::spawn(write)),
            sender,
            _member: launch.step.join(pid, launch.ports),
            seat: Seat::new(cohort, pid),
            #[cfg(target_os = "linux")]
            _desk: desk.map(|desk| desk.serve(launch.step, pid)),
            policy: options.policy,
            denials: Denials::default(),
            leftovers: false,
            out: Pipe { reader: reaper.stdout.take(), unfinished: Vec::new() },
            err: Pipe { reader: reaper.stderr.take(), unfinished: Vec::new() },
            reaper,
            lines: VecDeque::new(),
            bounds,
            started: Instant::now(),
            last_output_at: Instant::now(),
            grace_ends: None,
            bytes: 0,
            exit: None,
        })
    }

    pub fn send(&self, text: String) {
        let _ = self.sender.send(text);
    }

    /// Returns the certain denials, each with its remedy.
    pub fn denials(&self) -> &[String] {
        &self.denials.certain
    }

    /// Returns notes about certain and possible denials. `take_notes` then leaves them out.
    pub fn take_denial_notes(&mut self) -> Vec<String> {
        self.denials.take_notes().collect()
    }

    /// Returns notes about certain and possible denials, and about processes that the command left running.
    pub fn take_notes(&mut self) -> Vec<String> {
        let leftovers = std::mem::take(&mut self.leftovers)
            .then(|| "atta stopped the processes that the command left running".to_owned());
        self.denials.take_notes().chain(leftovers).collect()
    }

    /// Records whether the output so far contains a result. If it does, the command has only `GRACE` left to exit.
    pub fn set_finished(&mut self, finished: bool) {
        self.grace_ends = finished.then(|| Instant::now() + GRACE);
    }

    /// Waits for the next line or for the end. After `Ended`, none of the command's processes is left.
    pub async fn next(&mut self) -> Event {
        loop {
            if let Some((stream, line)) = self.lines.pop_front() {
                match Notice::split_from(&line).filter(|_| stream == Stream::Err) {
                    Some((output, Notice::Leftovers)) => {
                        self.leftovers = true;
                        return Event::Line(stream, output.to_owned());
                    }
                    Some((output, Notice::Denied(paths))) => {
                        self.policy.iter().for_each(|policy| self.denials.add_seen(policy, &paths));
                        self.lines.push_front((stream, output.to_owned()));
                        continue;
                    }
                    Some((output, Notice::TooLargeForDisk(bytes))) => {
                        self.seat.end_for_reserving(bytes);
                        return Event::Line(stream, output.to_owned());
                    }
                    None => {}
                }
                self.policy.iter().for_each(|policy| self.denials.scan_line(policy, &line, stream == Stream::Err));
                return Event::Line(stream, line);
            }
            let drained = self.out.reader.is_none() && self.err.reader.is_none();
            let (deadline, overdue) = self.deadline();
            let (stream, (count, lines)) = match self.exit {
                Some(code) if drained => return Event::Ended(self.end(Ending::Exited(code)).await),
                _ if self.bytes > MAX_OUTPUT_BYTES => return Event::Ended(self.end(Ending::TooMuchOutput).await),
                _ => tokio::select! {
                    read = self.out.read() => (Stream::Out, read),
                    read = self.err.read() => (Stream::Err, read),
                    status = self.reaper.wait(), if self.exit.is_none() => {
                        self.exit = Some(status.ok().and_then(|status| status.code()).unwrap_or(137));
                        self.seat.leave();
                        self.set_finished(true);
                        continue;
                    }
                    excess = self.seat.exceeded() => return Event::Ended(self.end(Ending::OverLimit(excess)).await),
                    () = sleep_until(deadline) => return Event::Ended(self.end(overdue).await),
                    () = self.bounds.stop.cancelled(), if self.exit.is_none() => {
                        let ending = if self.grace_ends.is_some() { Ending::HungAfterResult } else { Ending::Stopped };
                        return Event::Ended(self.end(ending).await);
                    }
                },
            };
            (self.bytes, self.last_output_at) = (self.bytes + count, Instant::now());
            self.lines.extend(lines.into_iter().map(|line| (stream, line)));
        }
    }

    fn deadline(&self) -> (Instant, Ending) {
        let Bounds { total, silence, .. } = self.bounds;
        match self.grace_ends {
            Some(end) => (end.min(self.started + total), self.exit.map_or(Ending::HungAfterResult, Ending::Exited)),
            None if self.last_output_at + silence < self.started + total => {
                (self.last_output_at + silence, Ending::Silent(silence))
            }
            None => (self.started + total, Ending::TimedOut(total)),
        }
    }

    /// Kills what is left of the command. A limit that the step has passed takes the place of `ending`.
    pub async fn end(&mut self, ending: Ending) -> Ending {
        self.input_task.abort();
        // Only a process that is stuck in the kernel survives SIGKILL for this long.
        let _ = timeout(Duration::from_secs(10), self.reaper.wait()).await;
        self.seat.leave();
        self.seat.settle(self.exit.unwrap_or(0)).await.map_or(ending, Ending::OverLimit)
    }
}
