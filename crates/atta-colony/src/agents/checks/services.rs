//! Starts the services that a check needs, and stops them after it.

use std::time::Duration;

use anyhow::Result;
use atta_config::Service;
use atta_sandbox::{Bounds, Launch, Process};
use atta_text::{english, tail};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::output::drain;
use crate::agents::workspace::Workspace;
use crate::queue::attempt::ActiveAttempt;

const READY_POLL: Duration = Duration::from_millis(100);
const FOREVER: Duration = Duration::from_secs(365 * 24 * 3600);
const LOG_KEPT: usize = 16 << 10;
/// This keeps a command alive that returns at once, as `pg_ctl start` does. Otherwise its daemon would be killed with
/// it.
const KEEP_ALIVE: &str = r#"sh -c "$1" && exec sleep 2147483647"#;

/// Why a service failed, and the end of its output.
type ServiceFailure = (String, String);
type Work<'a, T> = BoxFuture<'a, Result<Result<T, ServiceFailure>>>;

pub(crate) async fn during<'a, T: Send + 'a>(
    attempt: &'a ActiveAttempt,
    workspace: &'a Workspace,
    services: &[(&'a str, &'a Service)],
    work: impl Future<Output = T> + Send + 'a,
) -> Result<Result<T, ServiceFailure>> {
    let mut work: Work<T> = Box::pin(async { Ok(Ok(work.await)) });
    for (name, service) in services.iter().rev() {
        work = Box::pin(around(attempt, workspace, name, service, work));
    }
    work.await
}

async fn around<T>(
    attempt: &ActiveAttempt,
    workspace: &Workspace,
    name: &str,
    service: &Service,
    work: Work<'_, T>,
) -> Result<Result<T, ServiceFailure>> {
    let running = Running { attempt, workspace, service, log: Mutex::default() };
    // A worker that was killed may have left the service running.
    running.stop().await?;
    attempt.transcript.say(&format!("service {name}: $ {}", service.run));
    let stop = CancellationToken::new();
    let launch = Launch { graceful: true, ..running.launch(KEEP_ALIVE, std::slice::from_ref(&service.run))? };
    let mut process = Process::spawn(launch, Bounds { total: FOREVER, silence: FOREVER, stop: stop.clone() })?;
    let gone = CancellationToken::new();
    let serve = async {
        let _gone = gone.drop_guard_ref();
        let exit = drain(&mut process, |line| running.hear(line)).await;
        (exit, process.take_notes())
    };
    let use_it = async {
        let _stop = stop.drop_guard_ref();
        let ready = attempt
            .stop
            .run_until_cancelled(gone.run_until_cancelled(timeout(service.patience(), running.await_ready())))
            .await;
        let outcome = match ready.flatten() {
            Some(Ok(Ok(()))) => Some(work.await),
            Some(Ok(Err(error))) => Some(Err(error)),
            _ => None,
        };
        running.stop().await.and(outcome.transpose())
    };
    let ((exit, notes), outcome) = tokio::join!(serve, use_it);
    Ok(outcome?.unwrap_or_else(|| {
        let cause = exit.map_or_else(
            |_| english!("worker.service_not_ready", limit = format!("{:?}", service.patience())),
            |code| english!("worker.service_exited", code),
        );
        let log = running.log.lock().clone() + &notes.join("\n");
        attempt.transcript.say(&log);
        Err((english!("worker.service_failed", name, cause), log))
    }))
}

struct Running<'a> {
    attempt: &'a ActiveAttempt,
    workspace: &'a Workspace,
    service: &'a Service,
    log: Mutex<String>,
}

impl Running<'_> {
    fn launch(&self, script: &str, arguments: &[String]) -> Result<Launch> {
        let mut launch = self.workspace.shell(script, arguments, self.workspace.checkout.path());
        launch.ports = self.service.ports(self.workspace.slot);
        if !self.service.is_confined() {
            // A command outside the sandbox must not see anything that the branch or a check has written.
            (launch.policy, launch.dir) = (None, self.workspace.scratch.clone());
            // Its network is open, so it gets the user's own proxy and certificates.
            launch.network = None;
            for name in self.workspace.sandbox.network_variables().into_keys() {
                launch.env.remove(&name);
                launch.env.extend(self.workspace.env.get(&name).cloned().map(|value| (name, value)));
            }
            launch.env.extend(atta_sandbox::env::named(["HOME", "DOCKER_*", "XDG_RUNTIME_DIR"]));
            launch.env.insert("TMPDIR".into(), self.workspace.scratch.clone().into());
        }
        Ok(launch)
    }

    fn hear(&self, line: &str) {
        let mut log = self.log.lock();
        log.extend([line, "\n"]);
        if log.len() > 2 * LOG_KEPT {
            *log = tail(&log, LOG_KEPT).to_owned();
        }
    }

    async fn succeeds(&self, script: &str, stop: CancellationToken) -> Result<bool> {
        let bounds = Bounds { total: self.service.patience(), silence: FOREVER, stop };
        Ok(drain(&mut Process::spawn(self.launch(script, &[])?, bounds)?, |_| {}).await == Ok(0))
    }

    async fn await_ready(&self) -> Result<()> {
        while let Some(ready) = &self.service.ready
            && !self.succeeds(ready, self.attempt.stop.clone()).await?
        {
            sleep(READY_POLL).await;
        }
        Ok(())
    }

    /// Runs the service's `stop` command, even if the attempt has been stopped.
    async fn stop(&self) -> Result<()> {
        let Some(stop) = &self.service.stop else { return Ok(()) };
        self.succeeds(stop, CancellationToken::new()).await.map(drop)
    }
}
