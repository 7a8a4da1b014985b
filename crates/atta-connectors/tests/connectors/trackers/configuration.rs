//! How `[tracker]` and `[forge]` select a tracker, its credential and its pace. No request is sent.

use std::cell::RefCell;

use atta_config::Config;
use atta_connectors::tracker::connect;
use atta_connectors::{Environment, Pace};

/// Returns the credential that the throttle is asked for, and whether it is paced. Each secret's value is its name.
fn throttled(text: &str) -> Result<(String, bool), String> {
    let (config, asked) = (Config::from_text(text).unwrap(), RefCell::default());
    let environment = Environment {
        root: ".".as_ref(),
        secret: &|name, _| Ok(name.to_owned()),
        throttle: &|credential, pace| {
            asked.replace((credential.to_owned(), pace != Pace::default()));
            crate::throttle()
        },
    };
    connect(&config.tracker, config.forge.as_ref(), environment).map_err(|problem| problem.to_string())?;
    Ok(asked.take())
}

#[test]
fn a_tracker_has_its_own_credential_and_pace_or_those_of_the_forge() {
    let notion = format!("kind = 'notion', project = '{}'", "0".repeat(32));
    for (tracker, credential, paced) in [
        ("", "https://github.com GITHUB_TOKEN", true),
        ("kind = 'github', project = 'team/issues'", "https://github.com GITHUB_TOKEN", true),
        ("kind = 'github', token_env = 'OWN'", "https://github.com OWN", true),
        ("kind = 'gitlab', project = 'a/b', token_env = 'OWN'", "https://gitlab.com OWN", false),
        ("kind = 'redmine', project = 'a', url = 'https://redmine.test'", "REDMINE_API_KEY", false),
        (&notion, "NOTION_TOKEN", true),
        (&format!("{notion}, api_url = 'https://notion.test'"), "NOTION_TOKEN", false),
    ] {
        let text = format!("forge = {{ kind = 'github', repo = 'team/shop' }}\ntracker = {{ {tracker} }}");
        assert_eq!(throttled(&text), Ok((credential.to_owned(), paced)), "{tracker}");
    }
}

#[test]
fn a_missing_key_is_named_and_the_forges_token_goes_to_no_other_server() {
    for (tracker, key) in [
        ("kind = 'github', url = 'https://other.test', project = 'a/b'", "`token_env`"),
        ("kind = 'gitlab', project = 'a/b'", "`token_env`"),
        ("kind = 'gitea', project = 'a/b'", "`url`"),
        ("kind = 'redmine', url = 'https://redmine.test'", "`project`"),
    ] {
        let text = format!("forge = {{ kind = 'github', repo = 'team/shop' }}\ntracker = {{ {tracker} }}");
        assert!(throttled(&text).unwrap_err().contains(key), "{tracker}");
    }
    assert!(throttled("").unwrap_err().contains("github, gitlab, gitea, redmine, notion, files"));
}
