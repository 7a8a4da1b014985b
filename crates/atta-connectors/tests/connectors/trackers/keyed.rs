//! Jira Cloud, Jira Data Center and Linear, on their mock servers.

use atta_connectors::Error;
use atta_connectors::tracker::States;
use atta_testbed::{Desk, KeyedKind, KeyedTracker};

use super::{Source, by_field, contract, ids, new_ticket, refused, tracker, tracker_with};

fn source(server: &KeyedTracker) -> Source {
    Source { config: format!("[tracker]\n{}", server.config()), token: KeyedTracker::TOKEN.into() }
}

/// Sends each kind of request that atta has for this tracker.
pub async fn exercise(kind: KeyedKind) -> KeyedTracker {
    let server = KeyedTracker::start(kind);
    contract::check(&server, source(&server)).await;
    let (tracker, is_linear) = (tracker(&source(&server)), kind == KeyedKind::Linear);
    let id = server.file_ticket("owner", "Whole", "", false, None);
    let fields = tracker.details(&id).await.unwrap().fields.into_iter().map(|(name, value)| format!("{name}: {value}"));
    let expected = match is_linear {
        true => "Priority: High, Project: Checkout",
        false => "Issue Type: Task, Priority: High, Affects versions: 2.4.1, 端末: iPhone / SE",
    };
    assert_eq!(Vec::from_iter(fields).join(", "), expected);

    server.attach(&id, "画面 1.png", b"picture");
    let file = tracker.ticket(&id).await.unwrap().attachments.remove(0);
    assert_eq!((&*file.name, tracker.download(&id, &file).await), ("画面 1.png", Ok(b"picture".to_vec())));
    server.storage.answer_next(atta_testbed::Answer::text(200, ""));
    let target = tracker.add_picture(&id, "atta-after-1.png", b"after").await.unwrap().unwrap();
    tracker.note(&id, "pictures", &format!("![after]({target})"), None).await.unwrap();
    let shown = if is_linear { "/uploads/atta-after-1.png)" } else { "!atta-after-1.png|thumbnail!" };
    assert!(server.ticket_notes(&id)[0].body.contains(shown));
    assert_eq!(server.storage.received().len(), usize::from(is_linear));

    let (field, value) = if is_linear { ("project", "checkout") } else { ("priority", "High") };
    let by_field = tracker_with(&source(&server), by_field(field, value), States::default());
    let filed = by_field.create(&new_ticket("by_field", None)).await.unwrap();
    assert_eq!(by_field.create(&new_ticket("by_field", None)).await.as_ref(), Ok(&filed));
    assert!(ids(by_field.list().await).contains(&filed.id));
    assert_eq!(ids(tracker.search("\" OR project = [x").await), [""; 0]);
    assert_eq!(["shop-1", "1", "#1", "API-1"].map(|text| tracker.id_of(text).is_some()), [true, true, false, false]);
    assert_eq!(tracker.look_up(&id, "UTF-8").await, Ok(None));

    assert_eq!(tracker.missing_permissions().await, Ok(Vec::new()));
    server.make_read_only();
    assert_eq!(tracker.missing_permissions().await.unwrap().len(), if is_linear { 1 } else { 4 });
    server
}

#[tokio::test]
async fn each_keeps_the_contract_and_reports_its_rate_limit() {
    for kind in [KeyedKind::JiraCloud, KeyedKind::JiraDataCenter, KeyedKind::Linear] {
        let server = exercise(kind).await;
        server.limit_next();
        assert!(matches!(tracker(&source(&server)).list().await, Err(Error::Limited { .. })), "{kind:?}");
    }
}

#[tokio::test]
async fn on_jira_a_security_level_is_private_and_a_filter_that_cannot_be_met_files_nothing() {
    let server = KeyedTracker::start(KeyedKind::JiraCloud);
    let id = server.file_ticket("owner", "Secret", "", true, None);
    server.restrict(&id);
    let filtered = tracker_with(&source(&server), by_field("jql", "sprint in openSprints()"), States::default());
    assert!(filtered.ticket(&id).await.unwrap().private);
    refused(filtered.create(&new_ticket("one", None)).await, "cannot file a ticket that matches");
}
