//! Runs a command's own long work under a supervisor.

use anyhow::Result;
use atta_config::Config;

use crate::output::{tell, warning};

/// Restarts `work` if it panics or is stuck. An error that it returns ends the command, because the person can read it.
pub async fn run<T, F>(name: &str, config: &Config, work: impl Fn() -> F + Send + Sync + 'static) -> Result<T>
where
    T: Send + 'static,
    F: Future<Output = Result<T>> + Send + 'static,
{
    let report = |actor: &str, text: &str| tell(&warning(&format!("{actor}: {text}")));
    let once = move || {
        let work = work();
        async { Ok(work.await) }
    };
    atta_supervisor::until_done(name, config.colony.stuck(), report, once).await?
}
