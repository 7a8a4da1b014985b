//! Leaves one page for each key, even if a request of a worker that has crashed arrives late.

use serde_json::json;

use super::schema::Schema;
use super::wire::Page;
use super::{Notion, blocks};
use crate::Result;
use crate::error::Found;
use crate::forge::common::title;
use crate::http::{Method, encode};
use crate::tracker::NewTicket;

/// How many recent pages with another title are searched for a marker. Each page costs a request.
const RECENT: usize = 10;

impl Notion {
    /// Returns the pages that have the new ticket's key, oldest first.
    pub(super) async fn filed(&self, schema: &Schema, new: &NewTicket, parent: Option<&Page>) -> Result<Vec<Page>> {
        let (pages, enough) = match parent {
            Some(parent) => (self.child_pages(schema, parent).await?.into_iter().rev().collect(), usize::MAX),
            None => (self.api.rows(&[], true, 100).await?, RECENT),
        };
        self.with_key(schema, new, pages, enough).await
    }

    /// `pages` has the newest first. Of those with another title, the first `enough` are read.
    async fn with_key(
        &self,
        schema: &Schema,
        new: &NewTicket,
        mut pages: Vec<Page>,
        enough: usize,
    ) -> Result<Vec<Page>> {
        let (me, name, mut found) = (self.api.me().await?, title(&new.title), Vec::new());
        pages.retain(|page| page.created_by.id == *me && !page.is_removed());
        for (place, page) in pages.into_iter().enumerate().rev() {
            if place < enough || schema.title.text_on(&page) == name {
                let blocks = self.api.blocks(&page.id).await.found()?.unwrap_or_default();
                found.extend(blocks.iter().any(|block| blocks::key(block).as_ref() == Some(&new.key)).then_some(page));
            }
        }
        Ok(found)
    }

    /// Returns the other pages with the key. They come from the same request, so they have the same title.
    async fn twins(&self, schema: &Schema, new: &NewTicket, own: &Page) -> Result<Vec<Page>> {
        let mut pages = self.api.rows(&[], true, 100).await?;
        pages.retain(|page| page.id != own.id);
        self.with_key(schema, new, pages, 0).await
    }

    /// Returns the page that stands for the ticket, after this worker has created `own`.
    ///
    /// Notion's times are whole minutes, so they do not show which page came first. A run may have recorded the other
    /// page already, so a worker withdraws its own.
    pub(super) async fn without_twins(&self, schema: &Schema, new: &NewTicket, own: Page) -> Result<Page> {
        if self.twins(schema, new, &own).await?.is_empty() {
            return Ok(own);
        }
        self.set_in_trash(&own, true).await?;
        if let Some(other) = self.twins(schema, new, &own).await?.into_iter().next() {
            return Ok(other);
        }
        // The other worker has withdrawn its page too.
        self.set_in_trash(&own, false).await?;
        let all = self.with_key(schema, new, self.api.rows(&[], true, 100).await?, 0).await?;
        Ok(self.keep_oldest(all).await?.unwrap_or(own))
    }

    pub(super) async fn keep_oldest(&self, pages: Vec<Page>) -> Result<Option<Page>> {
        for twin in pages.iter().skip(1) {
            self.set_in_trash(twin, true).await?;
        }
        Ok(pages.into_iter().next())
    }

    async fn set_in_trash(&self, page: &Page, in_trash: bool) -> Result<()> {
        let path = format!("/pages/{}", encode(&page.id));
        match self.api.http.write(Method::PATCH, &path, &json!({ "in_trash": in_trash })).await {
            // Another worker may have moved it first.
            Err(error) if self.api.http.get_as::<Page>(&path).await?.is_removed() != in_trash => Err(error),
            Ok(_) | Err(_) => Ok(()),
        }
    }
}
