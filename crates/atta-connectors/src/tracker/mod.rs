//! The issues of forges, Redmine, Notion, Jira, Linear and a folder of Markdown files, behind one trait.
//!
//! To add a tracker, add a variant to `TrackerKind` in atta-config, a module here, and an arm in [`connect`].

mod blockers;
mod common;
mod depends_on;
mod files;
mod forge;
mod interface;
mod jira;
mod linear;
mod marker;
mod markup;
mod model;
mod notion;
mod redmine;
mod statuses;

use std::path::Path;
use std::sync::Arc;

use atta_config::Forge;
use atta_config::tracker::TrackerKind;
pub use atta_config::tracker::{Filter, Settings, States};
use atta_text::english;
use atta_wire::Problem;

pub use self::blockers::blockers;
pub use self::common::{is_picture_name, issue_key};
pub use self::depends_on::{is_certain, mentions};
pub use self::files::beside;
pub use self::interface::Tracker;
pub use self::marker::{mark, unmark};
pub use self::model::*;
use crate::Environment;

/// Makes the tracker that `settings` describe. `forge` supplies the defaults for a forge's issues. No request is sent.
pub fn connect(
    settings: &Settings,
    forge: Option<&Forge>,
    environment: Environment,
) -> Result<Arc<dyn Tracker>, Problem> {
    let kind = settings.kind.or(forge.map(|forge| TrackerKind::Forge(forge.kind))).ok_or_else(|| {
        let kinds = TrackerKind::all().map(TrackerKind::name).collect::<Vec<_>>().join(", ");
        Problem::new(english!("tracker.none"), english!("tracker.none_hint", kinds))
    })?;
    Ok(match kind {
        TrackerKind::Forge(kind) => Arc::new(forge::Issues::from_config(kind, settings, forge, environment)?),
        TrackerKind::Redmine => Arc::new(redmine::Redmine::from_config(settings, environment)?),
        TrackerKind::Notion => Arc::new(notion::Notion::from_config(settings, environment)?),
        TrackerKind::Jira => Arc::new(jira::Jira::from_config(settings, environment)?),
        TrackerKind::Linear => Arc::new(linear::Linear::from_config(settings, environment)?),
        TrackerKind::Files => Arc::new(files::Files::from_config(settings, environment)?),
    })
}

/// Makes the files tracker with its default settings, and its folder in the repository at `root`.
pub fn task_folder(root: &Path) -> Result<Arc<dyn Tracker>, Problem> {
    let files = files::Files::at(root, &Settings::default())?;
    files.create_folder().map_err(atta_config::mistake)?;
    Ok(Arc::new(files))
}
