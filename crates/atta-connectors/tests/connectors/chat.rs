use atta_connectors::chat::{Notice, Settings, connect};
use atta_connectors::{Error, Result};
use atta_testbed::{Answer, Inbox};
use ring::hmac;
use serde_json::json;

fn notice() -> Notice {
    Notice {
        key: "7.question".into(),
        kind: "question".into(),
        repo: "<!here>".into(),
        run: "7".into(),
        title: "a> <!channel> @here".into(),
        text: format!("<@U999> @everyone me@example.test {}", "&é".repeat(9000)),
        url: Some("https://forge.test/?a=|><!channel>".into()),
        mentions: vec!["U123".into(), "!channel".into(), "U1><!here".into()],
    }
}

async fn post(settings: Settings) -> Result<()> {
    connect(settings, crate::throttle())?.post(&notice()).await
}

fn bot(slack: &Inbox, token: &str, channel: &str) -> Settings {
    Settings::SlackBot { token: token.into(), channel: channel.into(), api_url: Some(slack.api_url()) }
}

#[tokio::test]
async fn slack_pings_only_those_who_are_mentioned() {
    let slack = Inbox::start();
    post(Settings::SlackWebhook { url: slack.webhook_url() }).await.unwrap();
    post(bot(&slack, Inbox::TOKEN, Inbox::CHANNEL)).await.unwrap();
    assert_eq!(slack.received().len(), 2);
    for asked in slack.received() {
        let text = asked.json()["text"].as_str().unwrap().to_owned();
        assert!(
            text.starts_with("<@U123> *<https://forge.test/?a=%7C%3E%3C!channel%3E|a&gt; &lt;!channel&gt;"),
            "{text}"
        );
        assert_eq!((text.matches('<').count(), text.matches('>').count()), (2, 2));
        assert!(!text.contains("@here") && !text.contains("@everyone") && text.contains("me@example.test"));
        assert!(text.len() <= 4000 && (text.ends_with("&amp;…") || text.ends_with("é…")));
    }
}

#[tokio::test]
async fn slacks_refusals_are_errors_even_with_a_200() {
    let slack = Inbox::start();
    assert!(matches!(post(bot(&slack, "wrong", Inbox::CHANNEL)).await, Err(Error::Credential(_))));
    assert!(matches!(post(bot(&slack, Inbox::TOKEN, "C0")).await, Err(Error::NotFound(_))));
    slack.answer_next(Answer::text(429, "").with("retry-after", 30));
    assert!(matches!(post(bot(&slack, Inbox::TOKEN, Inbox::CHANNEL)).await, Err(Error::Limited { .. })));
}

#[tokio::test]
async fn no_error_shows_a_webhooks_url() {
    let slack = Inbox::start();
    let url = format!("{}/hidden", slack.url());
    let failure = async |url: &str| post(Settings::SlackWebhook { url: url.into() }).await.unwrap_err().to_string();
    assert!(failure(&url).await.contains("no_service"));
    slack.answer_next(Answer::json(400, json!({ "message": "Cannot POST /hidden" })));
    slack.answer_next(Answer::text(200, "").with("content-length", "nonsense"));
    for message in [failure(&url).await, failure(&url).await, failure("hidden").await] {
        assert!(!message.contains("hidden"), "{message}");
    }
}

#[tokio::test]
async fn a_webhook_gets_the_notice_signed_if_there_is_a_secret() {
    let hook = Inbox::start();
    for secret in [Some("shared".to_owned()), None] {
        post(Settings::Webhook { url: hook.webhook_url(), secret }).await.unwrap();
    }
    let [signed, plain] = <[_; 2]>::try_from(hook.received()).unwrap();
    let signature = hex::decode(signed.header("x-atta-signature-256").strip_prefix("sha256=").unwrap()).unwrap();
    hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, b"shared"), &signed.body, &signature).unwrap();
    assert_eq!(serde_json::from_slice::<Notice>(&signed.body).unwrap(), notice());
    assert_eq!(plain.header("x-atta-signature-256"), "");
}
