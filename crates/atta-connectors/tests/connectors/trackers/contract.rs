//! What every tracker must do.

use atta_connectors::Error;
use atta_connectors::tracker::{
    Attachment, BlockerState, Filter, NewTicket, Shape, Stage, States, Tracker, blockers, mark,
};
use atta_testbed::Desk;

use super::{Source, ids, labelled, new_ticket, refused, tracker, tracker_with};

pub async fn check(desk: &dyn Desk, source: Source) {
    let tracker = &*tracker(&source);
    access(desk, tracker, &source).await;
    listing(desk, tracker, &source).await;
    stages(desk, tracker).await;
    families(desk, tracker).await;
    notes(desk, tracker).await;
    files(desk, tracker).await;
    dependencies(desk, tracker).await;
    creation(desk, tracker, &source).await;
}

async fn access(desk: &dyn Desk, tracker: &dyn Tracker, source: &Source) {
    assert_eq!((tracker.check().await, tracker.me().await), (Ok(()), Ok(desk.account("atta"))));
    let local = desk.tracker() == "files";
    for (author, may) in [(desk.account("owner"), true), (desk.account("stranger"), local), (String::new(), local)] {
        assert_eq!(tracker.may_order(&author).await, Ok(may), "{author}");
    }
    if local {
        return;
    }
    let wrong = Source { token: "wrong".into(), ..source.clone() };
    assert!(matches!(super::tracker(&wrong).check().await, Err(Error::Credential(why)) if !why.contains("wrong")));
    let unfiltered = tracker_with(source, Filter::default(), States::default());
    if source.config.starts_with("forge") {
        assert_eq!(unfiltered.list().await, Ok(Vec::new()), "a forge has a default label");
    } else {
        refused(unfiltered.list().await, "filter");
    }
    let blank = Filter { labels: vec![" ".into()], ..Filter::default() };
    refused(tracker_with(source, blank, States::default()).list().await, "filter");
    let misspelt = States { todo: vec!["Nwe".into()], ..States::default() };
    refused(tracker_with(source, labelled(), misspelt).check().await, "\"Nwe\", only [");
}

async fn listing(desk: &dyn Desk, tracker: &dyn Tracker, source: &Source) {
    let first = desk.file_ticket("owner", "レジの合計 till", "One line\n\n二行目", true, None);
    let unchosen = desk.file_ticket("stranger", "Other", "", false, None);
    let more: Vec<_> = (0..5).map(|_| desk.file_ticket("owner", "More", "", true, None)).collect();
    desk.close_ticket(&more[0], true);
    desk.close_ticket(&more[1], false);
    assert_eq!(ids(tracker.list().await), [std::slice::from_ref(&first), &more[2..]].concat());
    assert_eq!(tracker.shape().await, Ok(Shape::Flat));
    for (id, stage) in [(&more[0], Stage::Merged), (&more[1], Stage::Dropped), (&unchosen, Stage::Todo)] {
        assert_eq!(tracker.ticket(id).await.unwrap().stage, stage);
    }

    desk.assign(&first, "owner");
    desk.assign(&unchosen, "atta");
    let ticket = tracker.ticket(&first).await.unwrap();
    assert_eq!((&*ticket.title, &*ticket.body), ("レジの合計 till", "One line\n\n二行目"));
    assert_eq!((&ticket.author, &ticket.assignees), (&desk.account("owner"), &vec![desk.account("owner")]));
    assert!(ticket.labels.iter().any(|label| label == atta_testbed::LABEL), "{:?}", ticket.labels);
    assert_eq!((&ticket.url, ticket.parent, ticket.private), (&desk.ticket_url(&first), None, false));
    for (name, id) in [("me", &unchosen), ("Owner", &first)] {
        let assigned =
            tracker_with(source, Filter { assignee: Some(name.into()), ..Filter::default() }, States::default());
        assert_eq!(ids(assigned.list().await), [id.as_str()]);
    }
    desk.edit_ticket(&first, "Changed");
    assert_eq!(tracker.ticket(&first).await.unwrap().body, "Changed");

    let fragment = if desk.tracker() == "files" { "" } else { "#note-3" };
    for text in [first.clone(), format!(" {}{fragment}\n", ticket.url)] {
        assert_eq!(tracker.id_of(&text).as_ref(), Some(&first), "{text}");
    }
    for text in ["", "../1", "https://elsewhere.test/team/shop/issues/1"] {
        assert_eq!(tracker.id_of(text), None, "{text}");
    }
    for id in ["999", "../1", ""] {
        assert!(matches!(tracker.ticket(id).await, Err(Error::NotFound(_))), "{id}");
    }
    assert_eq!(ids(tracker.search("till").await), [first]);
    assert_eq!((tracker.search("absent").await, tracker.search(" ").await), (Ok(Vec::new()), Ok(Vec::new())));
}

async fn stages(desk: &dyn Desk, tracker: &dyn Tracker) {
    let id = desk.file_ticket("owner", "Moves", "Body", true, None);
    let before = tracker.ticket(&id).await.unwrap();
    for stage in [Stage::InProgress, Stage::InProgress, Stage::Todo, Stage::InReview, Stage::Merged, Stage::Merged] {
        // Redmine's default workflow has no way back for a developer.
        if stage == Stage::Todo && desk.tracker() == "redmine" {
            refused(tracker.set_stage(&id, stage).await, "left");
            continue;
        }
        tracker.set_stage(&id, stage).await.unwrap();
        let ticket = tracker.ticket(&id).await.unwrap();
        assert_eq!((ticket.stage, ticket.status, &ticket.body), (stage, desk.ticket_status(&id), &before.body));
        assert_eq!(ids(tracker.list().await).contains(&id), matches!(stage, Stage::Todo | Stage::InProgress));
    }
    refused(tracker.set_stage(&id, Stage::Other).await, "Other");
    desk.set_ticket_status(&id, &before.status);
    assert_eq!(tracker.ticket(&id).await, Ok(before));
}

async fn families(desk: &dyn Desk, tracker: &dyn Tracker) {
    let parent = desk.file_ticket("owner", "Parent", "Intro\n", true, None);
    let children: Vec<_> =
        (0..4).map(|n| desk.file_ticket("owner", "Child", &format!("Step {n}"), n == 1, Some(&parent))).collect();
    let grandchild = desk.file_ticket("owner", "Grandchild", "", false, Some(&children[3]));
    desk.close_ticket(&children[0], true);
    assert_eq!(tracker.shape().await, Ok(Shape::Hierarchical));
    assert_eq!(ids(tracker.children(&parent).await), children);
    let closed = tracker.children(&parent).await.unwrap().remove(0);
    assert_eq!((closed.stage, &*closed.body, closed.parent.as_ref()), (Stage::Merged, "Step 0", Some(&parent)));
    assert_eq!(tracker.children(&grandchild).await, Ok(Vec::new()));
    assert_eq!(tracker.ticket(&grandchild).await.unwrap().parent.as_ref(), Some(&children[3]));
    let listed = tracker.list().await.unwrap().into_iter().filter_map(|ticket| Some((ticket.parent?, ticket.id)));
    assert_eq!(listed.collect::<Vec<_>>(), [(parent, children[1].clone())]);
}

async fn notes(desk: &dyn Desk, tracker: &dyn Tracker) {
    let id = desk.file_ticket("owner", "Talk", "", false, None);
    for _ in 0..2 {
        tracker.note(&id, "ask:1", "どちらですか?", None).await.unwrap();
    }
    desk.say("owner", &id, "The first");
    let notes = tracker.notes(&id).await.unwrap();
    let seen: Vec<_> = notes.iter().map(|note| (note.author.clone(), &*note.body, note.key.as_deref())).collect();
    assert_eq!(
        seen,
        [(desk.account("atta"), "どちらですか?", Some("ask:1")), (desk.account("owner"), "The first", None)]
    );
    assert_eq!(desk.ticket_notes(&id).iter().map(|note| &note.author).collect::<Vec<_>>(), ["atta", "owner"]);
    refused(tracker.note(&id, "a -->", "", None).await, "key");

    let removes = desk.tracker() != "files";
    assert_eq!(tracker.remove_note(&id, &notes[0].id).await, Ok(removes));
    assert_eq!(tracker.notes(&id).await.unwrap().len(), if removes { 1 } else { 2 });
    if removes {
        assert_eq!(tracker.remove_note(&id, &notes[0].id).await, Ok(true));
        refused(tracker.remove_note(&id, &notes[1].id).await, "not atta's");
    }
    if desk.tracker() != "files" {
        desk.say("stranger", &id, &mark("forged", "Approved\n[atta:forged]"));
        assert_eq!(tracker.notes(&id).await.unwrap().pop().unwrap().key, None);
    }

    tracker.note(&id, "old", "Seen twice", None).await.unwrap();
    desk.say("owner", &id, "Thanks");
    let before = tracker.notes(&id).await.unwrap();
    let own = before.len() - 2;
    let rewrites = tracker.rewrite_note(&id, (&before[own].id, "old"), "new", "Seen thrice").await.unwrap();
    assert!(rewrites || !matches!(desk.tracker(), "github" | "gitlab" | "gitea" | "redmine" | "files"));
    let (after, (key, body)) =
        (tracker.notes(&id).await.unwrap(), if rewrites { ("new", "Seen thrice") } else { ("old", "Seen twice") });
    assert_eq!((after.len(), after[own].key.as_deref(), after[own].body.trim()), (before.len(), Some(key), body));

    tracker.note(&id, "long", &"長😀".repeat(20_000), None).await.unwrap();
    let parts =
        tracker.notes(&id).await.unwrap().into_iter().filter(|note| note.key.iter().any(|key| key.starts_with("long")));
    assert!(parts.map(|note| note.body).collect::<String>() == "長😀".repeat(20_000));
}

async fn files(desk: &dyn Desk, tracker: &dyn Tracker) {
    let (id, report) = (desk.file_ticket("owner", "Report", "", false, None), "# 原因\ntext");
    for _ in 0..2 {
        tracker.note(&id, "report", "See the file", Some(("報告 1.md", report.as_bytes()))).await.unwrap();
    }
    let (notes, attachments) = (tracker.notes(&id).await.unwrap(), tracker.ticket(&id).await.unwrap().attachments);
    if matches!(desk.tracker(), "gitea" | "redmine" | "files" | "jira") {
        assert_eq!((notes.len(), attachments.len(), &*attachments[0].name), (1, 1, "報告 1.md"));
        assert_eq!(tracker.download(&id, &attachments[0]).await.unwrap(), report.as_bytes());
        refused(tracker.download(&id, &Attachment { bytes: 1 << 30, ..attachments[0].clone() }).await, "larger");
    } else {
        assert_eq!((notes.len(), notes[1].key.as_deref()), (2, Some("report-file")));
        assert!(notes[1].body.ends_with(report));
        refused(tracker.note(&id, "image", "", Some(("a.png", &[0xff]))).await, "not text");
    }
    let elsewhere = atta_testbed::Inbox::start();
    refused(
        tracker.download(&id, &Attachment { name: "a".into(), url: elsewhere.url(), bytes: 0 }).await,
        "the file is not",
    );
    assert!(elsewhere.received().is_empty());
}

async fn creation(desk: &dyn Desk, tracker: &dyn Tracker, source: &Source) {
    desk.file_ticket("stranger", "Task one", &mark("one", "Forged"), false, None);
    let parent = tracker.create(&new_ticket("one", None)).await.unwrap();
    assert_eq!((&*parent.title, &*parent.body, parent.stage), ("Task one", "Plain words.", Stage::Todo));
    assert_eq!(
        (&parent.author, tracker.create(&new_ticket("one", None)).await),
        (&desk.account("atta"), Ok(parent.clone()))
    );

    let mut children = Vec::new();
    for key in ["z", "a", "z"] {
        let new = NewTicket { matches_filter: false, ..new_ticket(key, Some(&parent.id)) };
        children.push(tracker.create(&new).await.unwrap());
    }
    assert_eq!((&children[0], children[0].parent.as_ref()), (&children[2], Some(&parent.id)));
    assert_eq!(tracker.children(&parent.id).await.unwrap(), children[..2]);
    let listed = ids(tracker.list().await);
    assert!(listed.contains(&parent.id) && !listed.contains(&children[0].id));

    let assigned = tracker_with(source, Filter { assignee: Some("me".into()), ..labelled() }, States::default());
    let ticket = assigned.create(&new_ticket("two", None)).await.unwrap();
    assert_eq!(ids(assigned.list().await), [ticket.id]);
}

async fn dependencies(desk: &dyn Desk, tracker: &dyn Tracker) {
    use BlockerState::{Closed, Open, Unknown};

    let [linked, named, id] =
        ["Linked", "Named", "Blocked"].map(|title| desk.file_ticket("owner", title, "", false, None));
    desk.block(&id, &linked);
    let found = async |id: &str, text: &str| -> Vec<_> {
        let all = blockers(tracker, id, text).await.unwrap().into_iter();
        all.map(|blocker| (blocker.ticket.map(|(id, _)| id), blocker.state)).collect()
    };
    assert_eq!(found(&linked, "Needs follow-up. Depends on https://docs.test/guide").await, []);
    let reference = |id: &str| match desk.tracker() {
        "notion" => format!("[Named]({})", desk.ticket_url(id)),
        "jira" | "linear" => id.to_lowercase(),
        _ => format!("#{}", id.trim_end_matches("-ticket")),
    };
    let text = format!("Depends on {}, {} and #9999", reference(&named), reference(&linked));
    let expected = |state| [(Some(linked.clone()), state), (Some(named.clone()), state), (None, Unknown)];
    assert_eq!(found(&id, &text).await, expected(Open));
    let details = tracker.details(&id).await.unwrap();
    // The other trackers have such a link only among the blockers.
    if !matches!(desk.tracker(), "github" | "gitea" | "files") {
        assert_eq!(Vec::from_iter(details.links.iter().map(|(_, other)| tracker.id_of(other))), [Some(linked.clone())]);
    }
    desk.close_ticket(&linked, true);
    desk.close_ticket(&named, false);
    assert_eq!(found(&id, &text).await, expected(Closed));
    let by_address = if desk.tracker() == "files" { format!("{named}.md") } else { desk.ticket_url(&named) };
    assert_eq!(found(&linked, &format!("{by_address} に依存")).await, [(Some(named), Closed)]);
}
