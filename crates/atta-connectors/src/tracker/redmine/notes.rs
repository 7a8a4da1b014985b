//! Writes a note and its file, and reads them back.

use atta_text::english;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use serde_json::{Value, json};

use super::{Redmine, mark, unmark};
use crate::http::{Method, Request, encode};
use crate::json::Lenient;
use crate::tracker::{Note, marker};
use crate::{Error, Result};

fn attaches(journal: &Value) -> impl Iterator<Item = &str> {
    let details = journal["details"].items().iter().filter(|detail| detail["property"] == "attachment");
    details.map(|detail| detail["new_value"].text())
}

impl Redmine {
    async fn upload(&self, name: &str, bytes: &[u8]) -> Result<Value> {
        let mut request = Request::new(Method::POST, &format!("/uploads.json?filename={}", encode(name)));
        request.body = Some(bytes.to_vec());
        request.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/octet-stream"));
        Ok(json!({ "token": self.api.http.send(&request).await?.json()?["upload"].need("token")?, "filename": name }))
    }

    /// Returns atta's journal entries that contain the note under `key`, or a file of this name.
    pub(super) async fn own_journals(&self, number: u64, key: &str, file: Option<&str>) -> Result<Vec<Value>> {
        let (me, issue) = (self.api.me().await?, self.api.issue(number, "journals").await?);
        let holds = |one: &&Value| {
            unmark(&one["notes"], true).0.as_deref() == Some(key) || attaches(one).any(|name| Some(name) == file)
        };
        Ok(issue["journals"]
            .items()
            .iter()
            .filter(|one| one["user"]["id"] == me["id"])
            .filter(holds)
            .cloned()
            .collect())
    }

    pub(super) async fn write_note(
        &self,
        number: u64,
        written: &[Note],
        key: &str,
        markdown: &str,
        file: Option<(&str, &[u8])>,
    ) -> Result<()> {
        let alone = file.filter(|_| markdown.is_empty());
        if let Some((name, bytes)) = alone
            && self.own_journals(number, key, Some(name)).await?.is_empty()
        {
            self.update(number, json!({ "uploads": [self.upload(name, bytes).await?] })).await?;
        }
        for (part, text) in marker::unwritten(written, key, &self.markup(markdown), None)? {
            let mut fields = json!({ "notes": mark(&part, &text) });
            if let Some((name, bytes)) = file.filter(|_| part == key) {
                fields["uploads"] = json!([self.upload(name, bytes).await?]);
            }
            self.update(number, fields).await?;
        }
        let journals = self.own_journals(number, key, alone.map(|(name, _)| name)).await?;
        if !journals.iter().any(|one| file.is_none() || attaches(one).next().is_some()) {
            return Err(Error::Refused(english!("tracker.redmine_note_dropped", number)));
        }
        Ok(())
    }
}
