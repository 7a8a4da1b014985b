use atta_connectors::Error;
use atta_connectors::tracker::{NewTicket, Shape, Stage, States, Tracker, mark};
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
    let outsider = tracker(&Source { token: redmine.key("stranger"), ..source.clone() });
    let tracker = tracker(&source);
    assert_eq!(tracker.missing_permissions().await, Ok(vec![]));
    assert!(outsider.missing_permissions().await.unwrap()[0].contains("`edit_issues`"));
    text_stays_text(&redmine, &*tracker).await;
    twins_are_closed(&redmine, &*tracker).await;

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
    let page = page_of(&redmine, id).await;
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
    assert_eq!(tracker.download(id, &ticket.attachments[0]).await, Ok(vec![0x89, 0, 0xff]));

    redmine.api("admin", "POST", "/projects.json", json!({ "project": { "name": "Other", "identifier": "other" } }));
    let foreign =
        redmine.api("admin", "POST", "/issues.json", json!({ "issue": { "project_id": "other", "subject": "A" } }));
    assert!(matches!(tracker.ticket(&foreign["issue"]["id"].to_string()).await, Err(Error::NotFound(_))));
}

async fn page_of(redmine: &Redmine, id: &str) -> String {
    let browser = atta_connectors::http::Client::new("Redmine", &redmine.url(), crate::throttle()).unwrap();
    browser.tail(&format!("/issues/{id}")).await.unwrap()
}

/// None of these is Markdown, and each does something in Textile.
const TEXTILE: [&str; 16] = [
    "!/a.png! (!/b.png!) x>!/c.png! !{width:9px}/d.png!:/e",
    "</pre> </code> </notextile> !/a.png!",
    "<pre> <code> <notextile> <kbd> a",
    "x <!-- hidden --> y",
    "{{include(Secret)}} {{macro_list}} {{thumbnail(a.png)}}",
    "{{toc}}",
    "{{collapse(More)",
    "}} [[Wiki]] note[1] HTTP(S)",
    "h1. Large",
    "p{color:red}. Red",
    "bq. Quoted",
    "|_. a |_. b |",
    "%{color:red}red% +added+ -gone- ^up^ ??cited?? (-gone-)",
    "\"text\":/elsewhere @code@ ==raw== x%x%",
    "a == b == c",
    "fn1. Note",
];

/// Each text is written as prose, in emphasis, in a table, as inline code and as a block of code.
async fn text_stays_text(redmine: &Redmine, tracker: &dyn Tracker) {
    let quoted = |text: &str| text.replace('<', "\\<").replace('|', "\\|");
    let forms = |text: &&str| {
        let prose = quoted(text);
        format!("{prose}\n\n**{prose}**\n\n| A |\n|-|\n| {prose} |\n\n`{text}`\n\n```\n{text}\n```\n\n")
    };
    let body = TEXTILE.iter().map(forms).collect::<String>() + "```\n<\u{1}/pre> !/a.png!\n```\n\n[go](/a!b!{{toc}})へ";
    let ticket = tracker.create(&NewTicket { body, ..new_ticket("textile", None) }).await.unwrap();
    let page = page_of(redmine, &ticket.id).await;
    let html = page.split_once("<div class=\"wiki\">").unwrap().1.split_once("</div>").unwrap().0;

    let tag = regex::Regex::new(r"</?(\w+)[^>]*>").unwrap();
    let tags: std::collections::BTreeSet<_> = tag.captures_iter(html).map(|found| found[1].to_owned()).collect();
    assert_eq!(Vec::from_iter(tags), ["a", "code", "p", "pre", "strong", "table", "td", "th", "tr"], "{html}");
    assert_eq!((html.matches("<a ").count(), html.matches("style=").count()), (1, 0), "{html}");
    let entity = regex::Regex::new(r"&#(\d+);").unwrap();
    let bare = tag.replace_all(html, "").replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", "\"");
    let letter = |found: &regex::Captures| char::from_u32(found[1].parse().unwrap()).unwrap().to_string();
    let shown = entity.replace_all(&bare, letter).replace('\u{2060}', "");
    for text in TEXTILE {
        assert_eq!(shown.matches(text).count(), 5, "{text} in {html}");
        assert_eq!(ticket.body.matches(text).count(), 5, "{text} in {}", ticket.body);
    }
}

async fn twins_are_closed(redmine: &Redmine, tracker: &dyn Tracker) {
    // A worker crashed after it had filed the twin of a request that arrived late.
    let parent = redmine.file_ticket("owner", "Parent of twins", "", false, None);
    let [oldest, twin] =
        [(); 2].map(|()| redmine.file_ticket("atta", "Task", &mark("twin", "Words"), true, Some(&parent)));
    assert_eq!(tracker.create(&new_ticket("twin", Some(&parent))).await.unwrap().id, oldest);
    assert_eq!(
        (ids(tracker.children(&parent).await), &*redmine.ticket_status(&twin)),
        (vec![oldest.clone()], "Closed")
    );
    assert!(redmine.ticket_notes(&twin)[0].body.contains(&format!("#{oldest}")));

    let same = new_ticket("same", None);
    let filed = futures_util::future::try_join_all([(); 3].map(|()| tracker.create(&same))).await.unwrap();
    let mut open = tracker.list().await.unwrap();
    open.retain(|ticket| ticket.title == same.title);
    assert!(filed.iter().all(|ticket| open.len() == 1 && ticket.id == open[0].id), "{filed:?} {open:?}");
}
