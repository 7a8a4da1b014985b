//! Reads replies that were recorded from Notion.

use std::sync::Arc;

use atta_config::tracker::Properties;
use atta_testbed::{Answer, Inbox, have, shared};
use serde_json::{Value, json};

use super::schema::Schema;
use super::wire::{Block, Comment, Page};
use super::{Api, blocks, family, id_in, note};
use crate::json::{Lenient, typed, wrapped};
use crate::tracker::{Stage, States};
use crate::{Error, LocalThrottle};

fn sample(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(shared(&format!("samples/notion/{name}.json"))).unwrap()).unwrap()
}

#[test]
fn recorded_objects_are_understood() {
    if !have("../shared", shared("samples/notion").exists()) {
        return;
    }
    let (mut source, rows) = (sample("data-source-schema"), sample("query-status-and-select"));
    let read = |source: &Value| {
        Schema::new(&typed(source.clone()).unwrap(), &Properties::default(), &States::default()).unwrap()
    };
    let schema = read(&source);
    let (assignee, labels) = (schema.assignee.clone().unwrap(), schema.labels.clone().unwrap());
    assert_eq!([&schema.status.name, &assignee.name, &labels.name], ["Status", "People", "Multi-Select"]);
    assert_eq!(family::partner(&schema, &schema.relations[0]).unwrap().name, "Relation");
    assert_eq!(
        ["Not started", "In progress"].map(|name| schema.statuses.stage(name)),
        [Stage::Todo, Stage::InProgress]
    );
    assert!(
        matches!(schema.statuses.check(), Err(Error::Refused(why)) if why.contains("InReview") && why.contains("Done"))
    );
    assert_eq!(labels.term("multioption2").unwrap().1, json!([{ "name": "MultiOption2" }]));

    // The recorded rows come from another data source.
    source["properties"]["Status"]["id"] = rows["results"][0]["properties"]["Status"]["id"].clone();
    let tickets: Vec<_> =
        wrapped::<Vec<Page>>(rows, "results").unwrap().iter().map(|row| read(&source).ticket(row, None)).collect();
    let seen: Vec<_> = tickets.iter().map(|ticket| (&*ticket.title, &*ticket.status, ticket.stage)).collect();
    assert_eq!(seen[..2], [("Ship release", "Done", Stage::Merged), ("Buy milk", "Backlog", Stage::Other)]);
    assert!(tickets.iter().all(|ticket| id_in(&ticket.url).as_ref() == Some(&ticket.id)));

    let appended: Vec<Block> = wrapped(sample("block-children-append"), "results").unwrap();
    assert_eq!(blocks::to_markdown(&appended[0], true), "I'm a paragraph.");
    let comment = note(&wrapped::<Vec<Comment>>(sample("comments-list"), "results").unwrap()[0], "");
    assert_eq!((&*comment.body, &comment.author[..8], comment.key), ("This is a test comment.", "7775f3a3", None));
}

#[tokio::test]
async fn recorded_lists_and_errors_are_understood() {
    if !have("../shared", shared("samples/notion").exists()) {
        return;
    }
    let server = Inbox::start();
    for name in [
        "database",
        "query-has-more-relations",
        "query-empty",
        "property-items-full-relation",
        "error-401",
        "error-404-not-shared",
    ] {
        server.answer_next(Answer::json(sample(name)["status"].as_u64().unwrap_or(200) as u16, sample(name)));
    }
    let api = Api::new(
        Some(server.url()),
        "secret".into(),
        sample("database")["url"].text(),
        Arc::new(LocalThrottle::default()),
    )
    .unwrap();
    assert_eq!(api.rows(&[], false, 100).await.unwrap().len(), 1);
    let again = &server.received()[2];
    assert_eq!(again.path, "/data_sources/b71e1213-3d03-46cb-b9c2-db9856a9f42d/query");
    assert_eq!(again.json()["start_cursor"], sample("query-has-more-relations")["next_cursor"]);
    let page: Page = typed(sample("page-relation-capped-at-25")).unwrap();
    let id = &page.properties["Items Purchased"].id;
    let items = typed(json!({ "id": id, "name": "Items Purchased", "type": "relation" })).unwrap();
    assert_eq!(api.related(&page, &items).await.unwrap().len(), 30);
    assert!(matches!(api.me().await, Err(Error::Credential(_))));
    assert!(matches!(api.blocks("a").await, Err(Error::NotFound(why)) if why.contains("shared with your integration")));
}

#[test]
fn each_kind_of_block_becomes_markdown_and_a_known_kind_must_have_its_fields() {
    let text = json!([{ "plain_text": "a", "annotations": { "code": false, "bold": true, "strikethrough": false } }]);
    let read = |kind: &str, content: Value| {
        let block = json!({ "id": "1-2", "type": kind, "has_children": false, kind: content });
        typed(block).map(|block| blocks::to_markdown(&block, true))
    };
    for (kind, content, markdown) in [
        ("heading_3", json!({ "rich_text": text }), "### **a**"),
        ("to_do", json!({ "rich_text": text, "checked": true }), "- [x] **a**"),
        ("toggle", json!({ "rich_text": text }), "- **a**"),
        ("callout", json!({ "rich_text": text, "icon": null }), "> **a**"),
        ("code", json!({ "rich_text": text, "language": "plain text" }), "```\na\n```"),
        ("divider", json!({}), "---"),
        ("child_database", json!({ "title": "T" }), "[T](https://www.notion.so/12)"),
        ("table_row", json!({ "cells": [text, []] }), "| **a** |  |\n|---|---|"),
        ("image", json!({ "type": "external", "external": { "url": "u" }, "caption": text }), "![a](u)"),
        ("bookmark", json!({ "url": "u", "caption": [] }), "[](u)"),
        ("not_yet_invented", json!({ "rich_text": text, "title": [] }), "**a**"),
        ("not_yet_invented", json!({ "url": 1 }), ""),
    ] {
        assert_eq!(read(kind, content).as_deref(), Ok(markdown));
    }
    assert!(matches!(read("paragraph", json!({ "text": text })), Err(Error::Down(why)) if why.contains("rich_text")));
}
