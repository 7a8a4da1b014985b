//! Signs tokens for the console.

use std::sync::Arc;

use anyhow::Result;
use atta_client::sign_in::Signer;
use atta_supervisor::activity;
use atta_wire::SignedIn;

use crate::runtime::process::Process;

pub(crate) async fn answer(process: Arc<Process>) -> Result<()> {
    let (signer, mut calls) = (Signer::of(&process.settings.dir)?, process.bus.sign_ins().await?);
    loop {
        let call = activity::idle(calls.next()).await?;
        let Ok(wanted) = call.read() else { continue };
        // A worker that was replaced passes this call on to the new one, and takes no more.
        if process.is_superseded() {
            drop(calls);
            call.answer(&process.bus.sign_in(&wanted).await?).await?;
            return activity::idle(std::future::pending()).await;
        }
        let listening =
            || format!("http://{}", process.listens.get().map_or("", String::as_str).replace("0.0.0.0", "127.0.0.1"));
        let url = process.settings.config.console.url.as_ref().map_or_else(listening, |url| url.0.clone());
        process.touch();
        let granted = atta_client::links::grant(&process.bus, wanted).await?;
        call.answer(&SignedIn { url, token: signer.sign(&granted) }).await?;
    }
}
