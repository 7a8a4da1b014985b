//! What an issue can refer to outside the field: the base's files, the forge's pages and the tracker's ways.

use anyhow::Result;
use atta_config::ForgeKind;
use atta_config::tracker::TrackerKind;
use atta_field::Tree;
use atta_field::triage::Links;
use atta_text::{Language, message};
use atta_wire::{CommitId, TrackerHabits};

use crate::edge::connections::Connections;
use crate::edge::context::RepoContext;

#[derive(Default)]
pub(super) struct Surroundings {
    pub base: CommitId,
    pub tree: Tree,
    pub links: Option<Links>,
}

impl Surroundings {
    pub async fn read(context: &RepoContext, connections: &Connections) -> Result<Self> {
        let Some(base) = context.known_base(&connections.config).await? else { return Ok(Self::default()) };
        let links = connections.forge_settings().ok().map(|forge| {
            let (file, commit) = match forge.kind {
                ForgeKind::Github => ("blob", "commit"),
                ForgeKind::Gitlab => ("-/blob", "-/commit"),
                ForgeKind::Gitea => ("src/commit", "commit"),
            };
            // The forge does not know a commit that has not been pushed.
            let pushed = context.remote_base.lock().tip.clone().map_or(base.clone(), |(_, commit)| commit);
            let repo = format!("{}/{}", forge.url.trim_end_matches('/'), forge.repo);
            Links { file: format!("{repo}/{file}/{pushed}/"), commit: format!("{repo}/{commit}/") }
        });
        let tree = Tree::new(context.repository.origin.base_files(&base).await?);
        Ok(Self { tree: tree.with_services(&connections.config.field_settings()), base, links })
    }
}

/// Describes the tracker that gets the issues for the ticket loop, or those for people.
pub(super) fn habits(connections: &Connections, for_loop: bool) -> TrackerHabits {
    let (config, language) = (&connections.config, Language::named(&connections.config.language));
    let own = config.integrator.tracker.as_ref().filter(|_| !(for_loop && config.has_tracker()));
    let kind =
        own.unwrap_or(&config.tracker).kind.or(config.forge.as_ref().map(|forge| TrackerKind::Forge(forge.kind)));
    let by_status = |status: &str| message!(language, "field.refuse_status", status);
    let (folds, refusal) = match kind {
        Some(TrackerKind::Forge(ForgeKind::Github)) => (true, message!(language, "field.refuse_not_planned")),
        Some(TrackerKind::Forge(ForgeKind::Gitlab | ForgeKind::Gitea)) => {
            (true, message!(language, "field.refuse_label"))
        }
        Some(TrackerKind::Files) => (true, by_status("dropped")),
        Some(TrackerKind::Redmine) => (false, by_status(if config.language == "ja" { "却下" } else { "Rejected" })),
        Some(TrackerKind::Jira) => (false, by_status("Won't Do")),
        Some(TrackerKind::Linear) => (false, by_status("Canceled")),
        Some(TrackerKind::Notion) => (false, message!(language, "field.refuse_delete")),
        None => (false, String::new()),
    };
    TrackerHabits { folds, refusal }
}
