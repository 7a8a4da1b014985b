//! Finds and describes the runs that did not come from the field.

use anyhow::Result;
use atta_flow::model::RunId;
use atta_text::english;
use atta_wire::Summary;

use crate::client::Client;
use crate::output::safe;

/// Returns the runs whose id, pull request or ticket `thing` names.
pub async fn named(client: &Client, thing: &str) -> Result<Vec<(RunId, Summary)>> {
    let number = thing.trim_start_matches(['#', '!']).parse::<u64>().ok();
    let is_its = |url: &String| {
        !url.is_empty() && (url == thing || number.is_some_and(|number| url.ends_with(&format!("/{number}"))))
    };
    let index = client.index().await?;
    let mut runs = index.of(&client.repo);
    runs.retain(|(id, run)| {
        (thing.len() >= 4 && id.starts_with(thing)) || is_its(&run.pr_url) || is_its(&run.ticket_url)
    });
    Ok(runs.into_iter().map(|(id, run)| (id.clone(), run.clone())).collect())
}

pub fn describe((id, run): &(RunId, Summary)) -> String {
    safe(&english!(
        "cli.why_run",
        id,
        state = run.state().word(),
        requester = run.requester,
        title = run.title,
        pull_request = run.pr_url,
        ticket = run.ticket_url
    ))
}
