use atta_connectors::Error;
use atta_connectors::tracker::{Shape, Stage, States};
use atta_testbed::{Desk, Redmine};
use serde_json::json;

use super::{Source, by_field, contract, ids, new_ticket, refused, tracker, tracker_with};

/// This is a single test, because Redmine takes seconds to start.
#[tokio::test]
async fn redmine_keeps_the_contract_and_writes_that_it_ignores_are_noticed() {
    let Some(redmine) = Redmine::start() else { return };
    let keys = format!("url = '{}'\nproject = '{}'", redmine.url(), redmine.project);
    let source = Source {
        config: format!("[tracker]\nkind = 'redmine'\nmarkup = 'textile'\n{keys}"),
        token: redmine.key("atta"),
    };
    contract::check(&redmine, source.clone()).await;
    let tracker = tracker(&source);

    // The parent gets one child more than the largest page holds.
    let parent = redmine.file_ticket("owner", "Parent", "", true, None);
    let children: Vec<_> = (0..101).map(|_| redmine.file_ticket("owner", "Child", "", false, Some(&parent))).collect();
    assert_eq!(ids(tracker.children(&parent).await), children);
    refused(tracker.set_stage(&parent, Stage::Merged).await, "open subtask");

    let filtered = |name, value| tracker_with(&source, by_field(name, value), States::default());
    refused(filtered("cf_3", "yes").list().await, "cf_3");
    let feature = filtered("tracker_id", "2").create(&new_ticket("feature", None)).await.unwrap();
    assert_eq!(ids(filtered("tracker_id", "2").list().await), [feature.id.as_str()]);

    let second = filtered("tracker_id", "2").create(&new_ticket("second", None)).await.unwrap();
    assert_eq!(filtered("tracker_id", "2").shape().await, Ok(Shape::Flat));
    redmine.file_ticket("owner", "Not itself a feature", "", false, Some(&second.id));
    assert_eq!(filtered("tracker_id", "2").shape().await, Ok(Shape::Hierarchical));

    let id = &feature.id;
    tracker.note(id, "marked-up", "## Cause\n`total`が**違う**", None).await.unwrap();
    let page = atta_connectors::http::Client::new("Redmine", &redmine.url(), crate::throttle()).unwrap();
    let page = page.tail(&format!("/issues/{id}")).await.unwrap();
    assert!(page.contains(">Cause<a") && page.contains("<code>total</code>") && !page.contains("atta:"), "{page}");
    redmine.attach(id, "画面.png", &[0x89, 0, 0xff]);
    redmine.api(
        "owner",
        "PUT",
        &format!("/issues/{id}.json"),
        json!({ "issue": { "is_private": true, "status_id": 4 } }),
    );
    let ticket = tracker.ticket(id).await.unwrap();
    assert_eq!((ticket.private, ticket.stage, &*ticket.status), (true, Stage::Other, "Feedback"));
    assert_eq!(tracker.download(&ticket.attachments[0]).await, Ok(vec![0x89, 0, 0xff]));

    redmine.api("admin", "POST", "/projects.json", json!({ "project": { "name": "Other", "identifier": "other" } }));
    let foreign =
        redmine.api("admin", "POST", "/issues.json", json!({ "issue": { "project_id": "other", "subject": "A" } }));
    assert!(matches!(tracker.ticket(&foreign["issue"]["id"].to_string()).await, Err(Error::NotFound(_))));
}
