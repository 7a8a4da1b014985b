//! Completes the field's folders with what git's history says about their code.

use atta_field::{Folder, PACE_DAYS};
use atta_wire::{query, query_result};

use crate::repo_client::RepoClient;

/// If the edge cannot tell, the growth stays unknown.
pub async fn add_growth(client: &RepoClient, folders: &mut [Folder]) {
    if folders.is_empty() {
        return;
    }
    match client.ask(query::Kind::Growth(PACE_DAYS)).await {
        Ok(Some(query_result::Kind::Growth(growth))) => folders.iter_mut().for_each(|own| own.set_growth(&growth)),
        Ok(_) => tracing::warn!("the edge did not measure the folders"),
        Err(error) => tracing::warn!("the folders could not be measured: {error:#}"),
    }
}
