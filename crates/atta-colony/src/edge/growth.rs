//! Measures how much source code each folder has gained.

use std::collections::BTreeMap;

use anyhow::Result;
use atta_field::history::is_ranked;
use atta_field::location::folders_of;
use atta_wire::{CommitId, Growth};
use jiff::Timestamp;

use crate::edge::context::RepoContext;

pub(super) async fn growth(context: &RepoContext, days: u32) -> Result<Growth> {
    let origin = &context.repository.origin;
    let Some(base) = context.known_base(&context.connections()?.config).await? else { return Ok(Growth::default()) };
    let by_folder = async |commit: &CommitId| {
        let mut folders = BTreeMap::<String, u64>::new();
        for (file, bytes) in origin.sizes(commit).await?.into_iter().filter(|(file, _)| is_ranked(file)) {
            folders_of(&file).chain([""]).for_each(|folder| *folders.entry(folder.to_owned()).or_default() += bytes);
        }
        anyhow::Ok(folders.into_iter())
    };
    let before = match origin.commit_at(&base, Timestamp::now().as_second() - i64::from(days) * 86_400).await {
        Some(then) => by_folder(&then).await?.collect(),
        None => Default::default(),
    };
    Ok(Growth { now: by_folder(&base).await?.collect(), before })
}
