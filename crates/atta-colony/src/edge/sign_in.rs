//! Signs tokens for the console.

use std::sync::Arc;

use anyhow::Result;
use atta_client::sign_in::Signer;
use atta_wire::SignedIn;

use crate::runtime::process::Process;

pub(crate) async fn answer(worker: Arc<Process>) -> Result<()> {
    let (signer, mut calls) = (Signer::of(&worker.settings.dir)?, worker.bus.sign_ins().await?);
    loop {
        let call = calls.next().await?;
        let Ok(wanted) = call.read() else { continue };
        if worker.is_superseded() {
            drop(calls);
            call.answer(&worker.bus.sign_in(&wanted).await?).await?;
            return std::future::pending().await;
        }
        let listening =
            || format!("http://{}", worker.listens.get().map_or("", String::as_str).replace("0.0.0.0", "127.0.0.1"));
        let url = worker.settings.config.console.url.as_ref().map_or_else(listening, |url| url.0.clone());
        worker.touch();
        call.answer(&SignedIn { url, token: signer.sign(&wanted) }).await?;
    }
}
