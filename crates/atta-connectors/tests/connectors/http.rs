use std::sync::Arc;

use atta_connectors::Error;
use atta_connectors::forge::{Credential, PullState, Settings, connect};
use atta_connectors::http::{Client, Method};
use atta_testbed::{Answer, Inbox};
use serde_json::json;

fn client(server: &Inbox) -> Client {
    let client = Client::new("the service", &format!("{}/sub/", server.url()), crate::throttle()).unwrap();
    client.credential("x-key", "", Arc::new("the-secret".to_owned()))
}

#[tokio::test]
async fn the_credential_stays_with_its_origin() {
    let (home, away) = (Inbox::start(), Inbox::start());
    home.answer_next(Answer::text(301, "").with("location", "/sub/moved"));
    home.answer_next(Answer::text(302, "").with("location", away.url()));
    away.answer_next(Answer::text(200, "log"));
    assert_eq!(client(&home).tail("/log").await.unwrap(), "log");

    home.answer_next(Answer::json(200, json!([1])).with("link", format!("<{}/list?page=2>; rel=\"next\"", away.url())));
    home.answer_next(Answer::json(200, json!([2])));
    assert_eq!(client(&home).pages::<u32>("/list", "").await.unwrap(), [1, 2]);

    home.answer_next(Answer::text(307, "").with("location", away.url()));
    assert!(matches!(client(&home).write(Method::POST, "/list", &json!({})).await, Err(Error::Refused(_))));

    assert!(
        home.received().iter().all(|asked| asked.header("x-key") == "the-secret" && asked.path.starts_with("/sub/"))
    );
    assert_eq!(away.received().iter().map(|asked| asked.header("x-key")).collect::<Vec<_>>(), [""]);
}

#[tokio::test]
async fn a_failure_is_sorted_by_what_can_be_done_about_it() {
    let server = Inbox::start();
    let said = |status| Answer::json(status, json!({ "message": "not for the-secret" }));
    for (answer, kind) in [
        (said(401), "Credential"),
        (said(403), "Forbidden"),
        (said(410), "NotFound"),
        (said(422), "Refused"),
        (said(503), "Down"),
        (Answer::text(404, "<html>no back end</html>"), "Down"),
        (Answer::text(200, " ".repeat(33 << 20) + "[]"), "Down"),
        (Answer::json(200, json!({ "not": "a list" })), "Down"),
    ] {
        server.answer_next(answer);
        let error = format!("{:?}", client(&server).pages::<u32>("/list", "").await.unwrap_err());
        assert!(error.starts_with(kind) && !error.contains("the-secret"), "{error}");
    }
}

#[tokio::test]
async fn a_pull_request_that_gitea_is_merging_does_not_read_as_closed() {
    let server = Inbox::start();
    for merged in [false, true] {
        let end = json!({ "label": "main", "ref": "main", "sha": "", "repo_id": 1 });
        let pull = json!({
            "number": 1, "state": "closed", "merged": merged, "head": end, "base": end, "html_url": "", "title": "",
            "body": "", "user": null, "merge_base": "", "mergeable": false, "updated_at": "", "comments": 0,
        });
        server.answer_next(Answer::json(200, pull));
    }
    let (kind, credential) = (serde_json::from_value(json!("gitea")).unwrap(), Credential::Token("t".into()));
    let settings = Settings { kind, url: server.url(), api_url: None, repo: "a/b".into(), credential };
    assert_eq!(connect(settings, crate::throttle()).unwrap().pull(1).await.unwrap().state, PullState::Merged);
}
