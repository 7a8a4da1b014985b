use std::time::Duration;

use atta_connectors::Error;
use atta_connectors::forge::{Credential, Topic, connect};
use atta_testbed::{self as bed, AppKey, Hosting, MockForge};

use crate::{forge_with, settings, throttle};

pub const HOUR: Duration = Duration::from_secs(3600);

pub fn app(pem: &str) -> Credential {
    Credential::App { id: AppKey::ID.into(), private_key_pem: pem.into() }
}

#[tokio::test]
async fn an_apps_token_is_kept_until_it_is_rejected_or_about_to_expire() {
    let (Some(key), host) = (AppKey::generate(), MockForge::github()) else { return };
    let number = host.file_issue("owner", "Task", "");
    for (round, pem) in [&key.pkcs1, &key.pkcs8].into_iter().enumerate() {
        host.install_app(&key, HOUR);
        let forge = forge_with(&host, app(pem));
        let token = async |refresh| forge.git_access(refresh).await.unwrap().password;
        assert_eq!(forge.me().await.unwrap(), AppKey::LOGIN);
        assert_eq!(forge.repository().await.unwrap().can_push, Some(true));
        let first = token(false).await;
        assert_eq!(token(false).await, first);
        assert_eq!(forge_with(&host, Credential::Token(first.clone())).me().await.unwrap(), AppKey::LOGIN);

        host.expire_app_tokens();
        assert!(forge.comment(Topic::Issue(number), "Once").await.unwrap().author.bot);
        assert_eq!(host.comments(bed::Topic::Issue(number)).len(), round + 1);
        assert_ne!(token(false).await, token(true).await);

        host.install_app(&key, Duration::from_secs(300));
        assert_ne!(token(true).await, token(false).await);
    }
}

#[tokio::test]
async fn a_token_is_renewed_only_once_and_a_wrong_key_gets_none() {
    let (Some(key), Some(other), host) = (AppKey::generate(), AppKey::generate(), MockForge::github()) else { return };
    host.install_app(&key, Duration::ZERO);
    assert!(matches!(forge_with(&host, app(&key.pkcs1)).open_pulls().await, Err(Error::Credential(_))));
    assert_eq!(host.exchanges().iter().filter(|(_, answer)| answer.status == 401).count(), 2);

    host.install_app(&key, HOUR);
    assert!(matches!(forge_with(&host, app(&other.pkcs1)).branch_head("main").await, Err(Error::Credential(_))));
    assert!(matches!(connect(settings(&host, app("no key")), throttle()), Err(Error::Credential(_))));
}
