//! Reads a page's nested blocks, and the files among them.

use atta_text::english;

use super::api::{Api, id_in};
use super::wire::{Block, Content};
use super::{blocks, details};
use crate::error::Found;
use crate::http::{Client, encode};
use crate::json::Lenient;
use crate::tracker::{Attachment, Ticket};
use crate::{Error, Result};

const MOST_BLOCKS: usize = 10_000;

impl Api {
    pub async fn blocks(&self, parent: &str) -> Result<Vec<Block>> {
        self.list(&format!("/blocks/{}/children?", encode(parent))).await
    }

    pub async fn with_body(&self, mut ticket: Ticket) -> Result<Ticket> {
        let below = async |id: &str, indent: usize| -> Result<Vec<(Block, bool, usize)>> {
            Ok(self
                .blocks(id)
                .await?
                .into_iter()
                .enumerate()
                .rev()
                .map(|(place, block)| (block, place == 0, indent))
                .collect())
        };
        let (mut waiting, mut after_item) = (below(&ticket.id, 0).await?, false);
        for _ in 0..MOST_BLOCKS {
            let Some((block, first, indent)) = waiting.pop() else { return Ok(ticket) };
            let (id, mut text, is_item) = (&block.id, blocks::to_markdown(&block, first), blocks::is_item(&block));
            if block.has_children && !matches!(block.content, Content::ChildPage { .. }) {
                let step = if is_item { text.find(' ').unwrap_or_default() + 1 } else { 0 };
                // Notion refuses the content of an AI block, and of a synced block whose original is not shared.
                match below(id, indent + step).await.granted()? {
                    Some(children) => waiting.extend(children),
                    None => text = format!("{text} {}", english!("tracker.notion_unreadable_block")).trim().into(),
                }
            }
            if !text.is_empty() && blocks::key(&block).is_none() {
                if !ticket.body.is_empty() {
                    ticket.body += if is_item && after_item { "\n" } else { "\n\n" };
                }
                let margin = " ".repeat(indent);
                ticket.body += &format!("{margin}{}", text.replace('\n', &format!("\n{margin}")));
                after_item = is_item;
            }
            let url = format!("{}/blocks/{id}", self.root);
            ticket.attachments.extend(blocks::file_name(&block).map(|name| Attachment { name, url, bytes: 0 }));
        }
        Err(Error::Refused(english!("tracker.notion_too_many_blocks", url = ticket.url, most_blocks = MOST_BLOCKS)))
    }

    /// `url` is the address in the API of a block, or of a row with the number of one of its files. These name a place in
    /// Notion's storage, which does not get the credential.
    pub async fn file(&self, url: &str) -> Result<Vec<u8>> {
        let foreign = || Error::Refused(english!("tracker.notion_foreign_file"));
        let in_row = url.strip_prefix(&format!("{}/pages/", self.root)).and_then(|rest| rest.split_once('#'));
        let signed = match in_row.and_then(|(row, place)| id_in(row).zip(place.parse().ok())) {
            Some((row, place)) => {
                let page = self.http.get(&format!("/pages/{row}")).await?;
                details::files(&page).nth(place).and_then(|file| file["file"]["url"].some()).ok_or_else(foreign)?
            }
            None => {
                let id = url.strip_prefix(&format!("{}/blocks/", self.root)).and_then(id_in).ok_or_else(foreign)?;
                self.http.get_as::<Block>(&format!("/blocks/{id}")).await?.other.file.ok_or_else(foreign)?.url
            }
        };
        Client::new("Notion's storage", &signed, self.throttle.clone())?.secret_url().download(&signed).await
    }
}
