//! Reads replies that were recorded from Notion.

use std::sync::Arc;

use atta_config::tracker::Properties;
use atta_testbed::{Answer, Inbox, have, shared};
use serde_json::{Value, json};

use super::schema::Schema;
use super::{Api, blocks, family, id_in, note};
use crate::json::Lenient;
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
    let read = |source: &Value| Schema::new(source, &Properties::default(), &States::default()).unwrap();
    let schema = read(&source);
    let (assignee, labels) = (schema.assignee.clone().unwrap(), schema.labels.clone().unwrap());
    assert_eq!([schema.status.name(), assignee.name(), labels.name()], ["Status", "People", "Multi-Select"]);
    assert_eq!(family::partner(&schema, &schema.relations[0]).unwrap().name(), "Relation");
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
    let tickets: Vec<_> = rows["results"].items().iter().map(|row| read(&source).ticket(row, None).unwrap()).collect();
    let seen: Vec<_> = tickets.iter().map(|ticket| (&*ticket.title, &*ticket.status, ticket.stage)).collect();
    assert_eq!(seen[..2], [("Ship release", "Done", Stage::Merged), ("Buy milk", "Backlog", Stage::Other)]);
    assert!(tickets.iter().all(|ticket| id_in(&ticket.url).as_ref() == Some(&ticket.id)));

    assert_eq!(blocks::to_markdown(&sample("block-children-append")["results"][0], true), "I'm a paragraph.");
    let comment = note(&sample("comments-list")["results"][0], "").unwrap();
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
    let page = sample("page-relation-capped-at-25");
    assert_eq!(api.related(&page, &page["properties"]["Items Purchased"]).await.unwrap().len(), 30);
    assert!(matches!(api.me().await, Err(Error::Credential(_))));
    assert!(matches!(api.blocks("a").await, Err(Error::NotFound(why)) if why.contains("shared with your integration")));
}
