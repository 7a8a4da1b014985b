use atta_connectors::tracker::{BlockerState, Stage, States};
use atta_testbed::{Desk, Fault, Gitea, Hosting, LABEL, MockForge};
use futures_util::future::try_join_all;

use super::{Source, contract, ids, labelled, new_ticket, on_forge, refused, tracker, tracker_with};
use crate::{forge, open};

#[tokio::test]
async fn gitea_keeps_the_contract() {
    let Some(gitea) = Gitea::start() else { return };
    contract::check(&gitea, on_forge(&gitea)).await;
    let (tracker, pull) = (tracker(&on_forge(&gitea)), open(&gitea, &*forge(&gitea), "work", false).await.number);
    let id = gitea.file_ticket("owner", "Lists a pull request", &format!("- [ ] #{pull}"), true, None);
    assert_eq!(tracker.children(&id).await, Ok(Vec::new()));
    tracker.note(&id, "odd", "See", Some(("a.unknown", b"text"))).await.unwrap();
    assert_eq!(tracker.notes(&id).await.unwrap()[1].key.as_deref(), Some("odd-file"));
}

#[tokio::test]
async fn github_and_gitlab_keep_the_contract_with_small_pages() {
    for host in [MockForge::github(), MockForge::gitlab()] {
        host.set_page_size(2);
        open(&host, &*forge(&host), "work", false).await;
        contract::check(&host, on_forge(&host)).await;
    }
}

#[tokio::test]
async fn a_team_names_its_labels_and_may_close_at_review() {
    for host in [MockForge::github(), MockForge::gitlab()] {
        let (todo, doing) = (vec!["Ready".into()], Some("対応中".into()));
        let states = States { todo, in_progress: doing, in_review: Some("Closed".into()), merged: None };
        let (tracker, id) =
            (tracker_with(&on_forge(&host), labelled(), states), host.file_ticket("owner", "A", "", true, None));
        assert_eq!(tracker.ticket(&id).await.unwrap().stage, Stage::Other);
        refused(tracker.check().await, LABEL);
        host.set_ticket_status(&id, "ready");
        assert_eq!((tracker.check().await, ids(tracker.list().await)), (Ok(()), vec![id.clone()]));
        for (stage, status) in [(Stage::InProgress, "対応中"), (Stage::InReview, "closed"), (Stage::Todo, "ready")] {
            assert_eq!((tracker.set_stage(&id, stage).await, &*host.ticket_status(&id)), (Ok(()), status));
        }
        tracker.set_stage(&id, Stage::Dropped).await.unwrap();
        assert_eq!(tracker.ticket(&id).await.unwrap().stage, Stage::Dropped);
    }
}

#[tokio::test]
async fn a_child_that_was_filed_but_not_linked_is_linked_by_the_repeat() {
    for host in [MockForge::github(), MockForge::gitlab()] {
        let (tracker, parent) = (tracker(&on_forge(&host)), host.file_ticket("owner", "Parent", "", true, None));
        let unlinked = tracker.create(&new_ticket("a", None)).await.unwrap();
        host.fail_next(Fault::Outage);
        assert!(tracker.create(&new_ticket("a", Some(&parent))).await.is_err());
        tracker.create(&new_ticket("a", Some(&parent))).await.unwrap();
        assert_eq!(ids(tracker.children(&parent).await), [unlinked.id]);
    }
}

#[tokio::test]
async fn a_strangers_task_list_adopts_nothing_and_an_ignored_move_is_refused() {
    let host = MockForge::gitlab();
    let id = host.file_ticket("owner", "Ours", "", true, None);
    host.file_ticket("stranger", "Theirs", &format!("- [ ] #{id}"), false, None);
    assert_eq!(tracker(&on_forge(&host)).list().await.unwrap()[0].parent, None);
    let reader = tracker(&Source { token: host.token("stranger"), ..on_forge(&host) });
    refused(reader.set_stage(&id, Stage::InProgress).await, "did not make it");
}

#[tokio::test]
async fn workers_that_write_at_once_leave_one_issue_and_one_pull_request_open() {
    let Some(gitea) = Gitea::start() else { return };
    let (tracker, forge) = (tracker(&on_forge(&gitea)), forge(&gitea));
    let (ticket, pull) = (new_ticket("same", None), crate::new_pull("work", true));
    tracker.create(&new_ticket("other", None)).await.unwrap();
    let filed = try_join_all([(); 3].map(|()| tracker.create(&ticket))).await.unwrap();
    assert!(filed.iter().all(|one| one.id == "2"), "{filed:?}");
    assert_eq!(ids(tracker.list().await), ["1", "2"]);

    gitea.commit("atta", "work", "work.txt", "work\n");
    let opened = try_join_all([(); 4].map(|()| forge.open_pull(&pull))).await.unwrap();
    let open: Vec<u64> = forge.open_pulls().await.unwrap().iter().map(|pull| pull.number).collect();
    assert!(opened.iter().all(|pull| open == [pull.number]), "{open:?} {opened:?}");
}

#[tokio::test]
async fn a_screenshot_in_a_private_repository_is_read_by_its_signed_address() {
    let host = MockForge::github();
    let (tracker, id) = (tracker(&on_forge(&host)), host.file_ticket("owner", "Bug", "See:", true, None));
    [b"one", b"two"].into_iter().for_each(|bytes| host.upload_image(&id, bytes));
    let attachments = tracker.ticket(&id).await.unwrap().attachments;
    assert_eq!(tracker.download(&id, &attachments[1]).await.unwrap(), b"two");
}

#[tokio::test]
async fn a_ticket_may_wait_for_a_pull_request() {
    for (host, sign) in [(MockForge::github(), '#'), (MockForge::gitlab(), '!')] {
        let (tracker, pull) = (tracker(&on_forge(&host)), open(&host, &*forge(&host), "work", false).await);
        let states = async || {
            let mut states = Vec::new();
            for reference in
                [format!("{sign}{}", pull.number), format!("team/shop{sign}{}", pull.number), pull.url.clone()]
            {
                states.push(tracker.look_up("", &reference).await.unwrap().unwrap().state);
            }
            states
        };
        assert_eq!(states().await, [BlockerState::Open; 3]);
        host.merge(pull.number);
        assert_eq!(states().await, [BlockerState::Closed; 3]);
    }
}

#[tokio::test]
async fn a_file_in_a_comment_comes_with_the_comments_author() {
    let host = MockForge::gitlab();
    let id = host.file_ticket("owner", "Shown", "", true, None);
    Desk::say(&host, "stranger", &id, "Here: ![](/uploads/f0/shot.png)");
    let files = tracker(&on_forge(&host)).details(&id).await.unwrap().files;
    assert!(
        matches!(&files[..], [(file, Some(author))] if file.name == "shot.png" && author == "stranger"),
        "{files:?}"
    );
}
