//! An issue's milestone and other fields, its related issues, and the files in its comments.

use super::wire::Asset;
use super::{Issues, body};
use crate::Result;
use crate::error::Found;
use crate::forge::ForgeKind;
use crate::http::encode;
use crate::json::Lenient;
use crate::tracker::{Attachment, Details, unmark};

/// Each forge has only some of these.
const FIELDS: [(&str, &str); 8] = [
    ("Type", "/type/name"),
    ("Type", "/issue_type"),
    ("Milestone", "/milestone/title"),
    ("Iteration", "/iteration/title"),
    ("Severity", "/severity"),
    ("Weight", "/weight"),
    ("Due date", "/due_date"),
    ("Branch or tag", "/ref"),
];

impl Issues {
    pub(super) fn files(&self, assets: &[Asset], text: &str) -> Vec<Attachment> {
        let assets = assets.iter().map(|asset| Attachment {
            name: asset.name.clone(),
            url: format!("{}/attachments/{}", self.settings.root(), encode(&asset.uuid)),
            bytes: asset.size,
        });
        assets.chain(body::uploads(&self.settings, text)).collect()
    }

    pub(super) async fn details_of(&self, number: u64) -> Result<Details> {
        let (path, mut details) = (self.api.path(number), Details::default());
        let issue = self.api.http.get(&path).await?;
        for (name, pointer) in FIELDS {
            // GitLab gives this severity to every issue that is no incident.
            let value = issue.pointer(pointer).and_then(Lenient::some).filter(|value| value != "UNKNOWN");
            details.add_field(name, &value.unwrap_or_default());
        }
        if self.api.kind == ForgeKind::Gitlab {
            let links = self.api.http.get(&format!("{path}/links")).await.granted()?.unwrap_or_default();
            let links = links.items().iter().map(|one| (one["link_type"].text().into(), one["web_url"].text().into()));
            details.links.extend(links);
        }
        for note in self.api.notes(number).await?.iter().filter(|note| !note.private && unmark(&note.body).0.is_none())
        {
            let files = self.files(&note.assets, &note.body).into_iter();
            details.files.extend(files.map(|file| (file, Some(note.author.clone()))));
        }
        Ok(details)
    }
}
