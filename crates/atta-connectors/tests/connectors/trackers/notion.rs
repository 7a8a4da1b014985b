use atta_connectors::Error;
use atta_connectors::tracker::{NewTicket, Shape, Stage, States};
use atta_testbed::{Desk, Fault, Notion, NotionToken};

use super::{by_field, contract, ids, new_ticket, on_notion, refused, tracker, tracker_with};

#[tokio::test]
async fn notion_keeps_the_contract_with_a_status_and_with_a_select() {
    for notion in [Notion::start(), Notion::with_select()] {
        notion.set_page_size(2);
        contract::check(&notion, on_notion(&notion, None)).await;
        let tracker = tracker(&on_notion(&notion, None));
        let first = tracker.search("till").await.unwrap().remove(0);
        for reference in ["TASK-1", "#1"] {
            assert!(tracker.look_up("", reference).await.unwrap().unwrap().name.contains(&first.url));
        }
    }
}

#[tokio::test]
async fn children_go_beyond_25_and_a_listing_that_is_cut_short_fails() {
    let notion = Notion::start();
    let (tracker, parent) = (tracker(&on_notion(&notion, None)), notion.file_ticket("owner", "Parent", "", true, None));
    let children: Vec<_> = (0..30).map(|_| notion.file_ticket("owner", "Child", "", true, Some(&parent))).collect();
    notion.set_page_size(7);
    assert_eq!(ids(tracker.children(&parent).await), children);
    notion.set_most_rows(20);
    refused(tracker.list().await, "cut a list short");
    notion.trash(&parent);
    assert_eq!(tracker.ticket(&parent.replace('-', "")).await.unwrap().stage, Stage::Dropped);
}

#[tokio::test]
async fn the_shape_is_unclear_where_the_rows_do_not_settle_it() {
    let notion = Notion::start();
    let shape = async |parent| tracker(&on_notion(&notion, parent)).shape().await.unwrap();
    let unclear =
        |shape: Shape, words| assert!(matches!(&shape, Shape::Unclear(why) if why.contains(words)), "{shape:?}");
    let [a, b, c] = ["A", "B", "C"].map(|title| notion.file_ticket("owner", title, "", true, None));
    notion.block(&b, &a);
    assert_eq!((shape(None).await, shape(Some("Parent item")).await), (Shape::Flat, Shape::Flat));
    notion.set_property(&a, "Duplicates", &[&b, &c]);
    unclear(shape(None).await, "Duplicate of");
    unclear(shape(Some("Parent item")).await, "no ticket uses");
    unclear(shape(Some("Duplicates")).await, "children");
    notion.set_property(&b, "Parent item", &[&a]);
    unclear(shape(None).await, "several");
    refused(tracker(&on_notion(&notion, None)).children(&a).await, "configure");
    assert_eq!(shape(Some("parent ITEM")).await, Shape::Hierarchical);
    notion.set_property(&a, "Duplicates", &[]);
    assert_eq!(shape(None).await, Shape::Hierarchical);
    refused(tracker(&on_notion(&notion, Some("Epic"))).check().await, "Sub-item");
}

#[tokio::test]
async fn a_body_has_its_nested_blocks_and_no_expiring_url() {
    let notion = Notion::start();
    let (tracker, id) = (tracker(&on_notion(&notion, None)), notion.file_ticket("owner", "A", "Intro", true, None));
    notion.add_block(&id, "heading_2", "受け入れ条件");
    let item = notion.add_block(&notion.add_block(&id, "numbered_list_item", "Till"), "to_do", "Adds up");
    notion.add_block(&item, "bulleted_list_item", "With tax");
    notion.add_image(&id, "screen.png", &[0x89, 0xff]);
    let ticket = tracker.ticket(&id).await.unwrap();
    assert_eq!(
        ticket.body,
        "Intro\n\n## 受け入れ条件\n\n1. Till\n   - [ ] Adds up\n     - With tax\n\n![](screen.png)"
    );
    assert_eq!(tracker.download(&id, &ticket.attachments[0]).await, Ok(vec![0x89, 0xff]));

    let body = format!(
        "## Goal\n\n{}\n\n```\na\n\nb\n```\n\n- [x] done\n{}- last",
        "😀".repeat(3000),
        "- [ ] item\n".repeat(150)
    );
    let created = tracker.create(&NewTicket { body: body.clone(), ..new_ticket("long", Some(&id)) }).await.unwrap();
    assert!(created.body.replace("item\n\n", "item\n") == body && created.parent == Some(id));
}

#[tokio::test]
async fn a_data_source_is_filtered_by_its_properties_and_reports_rate_limits() {
    let notion = Notion::start();
    let mut source = on_notion(&notion, None);
    let url = format!("https://www.notion.so/team/{}?v=1", Notion::DATA_SOURCE.replace('-', ""));
    source.config = source.config.replace(Notion::DATABASE, &url);
    notion.file_ticket("owner", "No priority", "", true, None);
    let filtered = |name, value| tracker_with(&source, by_field(name, value), States::default());
    let urgent = filtered("priority", "high").create(&new_ticket("a", None)).await.unwrap();
    assert_eq!(ids(filtered("priority", "high").list().await), [urgent.id]);
    refused(filtered("Priority", "Top").check().await, "High");
    refused(filtered("Size", "L").check().await, "Priority");
    for fault in [Fault::TooMany { seconds: 90 }, Fault::SecondaryLimit] {
        notion.fail_next(fault);
        assert!(matches!(tracker(&source).list().await, Err(Error::Limited { .. })));
    }
    notion.fail_next(Fault::TryAgain);
    assert!(matches!(tracker(&source).list().await, Err(Error::Down(_))));
}

#[tokio::test]
async fn a_block_whose_content_is_refused_is_named_and_the_rest_is_read() {
    let notion = Notion::start();
    let id = notion.file_ticket("owner", "A", "Intro", true, None);
    for (kind, text) in [("unsupported", ""), ("synced_block", ""), ("paragraph", "End")] {
        notion.add_block(&id, kind, text);
    }
    let gap = "(atta could not read a part of the page here.)";
    let body = tracker(&on_notion(&notion, None)).ticket(&id).await.unwrap().body;
    assert_eq!(body, ["Intro", gap, gap, "End"].join("\n\n"));
}

#[tokio::test]
async fn a_missing_capability_is_named_and_a_personal_token_takes_its_owners_orders() {
    let notion = Notion::start();
    notion.file_ticket("owner", "A", "", true, None);
    let tracker = tracker(&on_notion(&notion, None));
    for (token, name) in
        [(NotionToken::WithoutUsers, "Read user information"), (NotionToken::WithoutComments, "Read comments")]
    {
        notion.set_token(token);
        assert!(matches!(tracker.check().await, Err(Error::Forbidden(why)) if why.contains(name)), "{name}");
    }
    notion.set_token(NotionToken::ReadOnly);
    assert_eq!(tracker.missing_permissions().await.unwrap().len(), 3);
    notion.set_token(NotionToken::Personal);
    assert_eq!(tracker.missing_permissions().await, Ok(vec![]));
    assert_eq!((tracker.check().await, tracker.may_order(&notion.account("owner")).await), (Ok(()), Ok(true)));
    assert!(matches!(tracker.may_order(&notion.account("stranger")).await, Err(Error::Forbidden(_))));
}

#[tokio::test]
async fn a_late_request_or_a_second_worker_leaves_no_twin_page() {
    let notion = Notion::start();
    let tracker = tracker(&on_notion(&notion, None));
    notion.double_next_page();
    let parent = tracker.create(&new_ticket("parent", None)).await.unwrap().id;
    assert_eq!(ids(tracker.list().await), [parent.as_str()]);

    let child = new_ticket("child", Some(&parent));
    notion.double_next_page();
    let first = tracker.create(&child).await.unwrap().id;
    assert_eq!(
        (ids(tracker.children(&parent).await), tracker.create(&child).await.unwrap().id),
        (vec![first.clone()], first)
    );

    let same = new_ticket("same", None);
    tokio::try_join!(tracker.create(&same), tracker.create(&same)).unwrap();
    assert_eq!(tracker.search("same").await.unwrap().len(), 1);
}
