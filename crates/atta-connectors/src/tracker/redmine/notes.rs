//! Writes a note and its file, and reads them back.

use atta_text::english;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use serde_json::{Value, json};

use super::wire::{Journal, Upload};
use super::{Redmine, mark, textile, unmark};
use crate::error::Found;
use crate::http::{Method, Request, encode};
use crate::json::wrapped;
use crate::tracker::{Note, marker};
use crate::{Error, Result};

impl Redmine {
    async fn upload(&self, name: &str, bytes: &[u8]) -> Result<Value> {
        let mut request = Request::new(Method::POST, &format!("/uploads.json?filename={}", encode(name)));
        request.body = Some(bytes.to_vec());
        request.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/octet-stream"));
        let Upload { token } = wrapped(self.api.http.send(&request).await?.json()?, "upload")?;
        Ok(json!({ "token": token, "filename": name }))
    }

    /// This needs Redmine 5 and the permission to edit one's own notes. Older versions refuse with an HTML page.
    pub(super) async fn set_note_text(&self, note: &str, text: &str) -> Result<bool> {
        let (path, fields) = (format!("/journals/{}.json", encode(note)), json!({ "journal": { "notes": text } }));
        let taken = self.api.http.send(&Request { plain: true, ..Request::json(Method::PUT, &path, &fields) }).await;
        Ok(!matches!(taken, Err(Error::Credential(_))) && taken.granted()?.is_some())
    }

    /// Returns atta's journal entries that contain the note under `key`, or a file of this name.
    pub(super) async fn own_journals(&self, number: u64, key: &str, file: Option<&str>) -> Result<Vec<Journal>> {
        let (me, issue) = (self.api.me().await?, self.api.issue(number, "journals").await?);
        let holds = |one: &Journal| {
            unmark(&one.notes, true).0.as_deref() == Some(key) || one.attached().any(|name| Some(name) == file)
        };
        Ok(issue.journals.into_iter().filter(|one| me.is(one.user.as_ref()) && holds(one)).collect())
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
        let mut parts = marker::unwritten(&[], key, &self.markup(markdown), None)?;
        textile::reopen_code(parts.iter_mut().map(|(_, text)| text).filter(|_| self.textile));
        for (part, text) in parts.into_iter().filter(|(part, _)| !marker::has(written, part)) {
            let mut fields = json!({ "notes": mark(&part, &text) });
            if let Some((name, bytes)) = file.filter(|_| part == key) {
                fields["uploads"] = json!([self.upload(name, bytes).await?]);
            }
            self.update(number, fields).await?;
        }
        let journals = self.own_journals(number, key, alone.map(|(name, _)| name)).await?;
        if !journals.iter().any(|one| file.is_none() || one.attached().next().is_some()) {
            return Err(Error::Refused(english!("tracker.redmine_note_dropped", number)));
        }
        Ok(())
    }
}
