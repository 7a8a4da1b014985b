//! Finds the children and the uploaded files that an issue's Markdown refers to.

use percent_encoding::percent_decode_str;
use pulldown_cmark::{Event, Options, Parser, Tag};
use url::Url;

use crate::forge::{ForgeKind, Settings, issue_number};
use crate::http::encode;
use crate::tracker::Attachment;
use crate::tracker::common::{number, same};

atta_text::patterns! {
    SOURCE = r#"<(?:img|video)\b[^>]*?\ssrc="([^"]+)""#;
}

/// Parses "#12", "team/shop#12" or an issue's URL.
pub fn reference(settings: &Settings, text: &str) -> Option<u64> {
    let short = text.split_once('#').filter(|(repo, _)| repo.is_empty() || same(repo, &settings.repo));
    short.map_or_else(|| issue_number(settings, text), |(_, digits)| number(digits))
}

/// Returns the issues that task-list items start with. An issue that is named later in an item is only a mention.
pub fn tasks(settings: &Settings, body: &str) -> Vec<u64> {
    let (mut events, mut found) = (Parser::new_ext(body, Options::ENABLE_TASKLISTS).into_offset_iter(), Vec::new());
    while events.any(|(event, _)| matches!(event, Event::TaskListMarker(_))) {
        let emphasis = |event: &Event| matches!(event, Event::Start(Tag::Strong | Tag::Emphasis | Tag::Paragraph));
        let child = match events.find(|(event, _)| !emphasis(event)) {
            Some((Event::Start(Tag::Link { dest_url, .. }), _)) => reference(settings, &dest_url),
            Some((Event::Text(_), place)) => {
                // Japanese has no space after a number.
                let mut words = body[place.start..].split(|letter: char| !letter.is_ascii_graphic());
                reference(
                    settings,
                    words.next().unwrap_or_default().trim_end_matches(|letter: char| letter.is_ascii_punctuation()),
                )
            }
            _ => None,
        };
        found.extend(child.filter(|child| !found.contains(child)));
    }
    found
}

pub fn with_task(body: &str, child: u64) -> String {
    let (body, end) = (body.trim_end(), if body.contains("\r\n") { "\r\n" } else { "\n" });
    let gap = body.lines().last().map_or(0, |line| if line.starts_with("- [") { 1 } else { 2 });
    format!("{body}{}- [ ] #{child}{end}", end.repeat(gap))
}

/// Finds uploads by their links, because GitHub and GitLab do not list attachments.
pub fn uploads(settings: &Settings, body: &str) -> Vec<Attachment> {
    let (start, home) = match settings.kind {
        ForgeKind::Gitlab => ("/uploads/".into(), format!("{}/projects/{}", settings.api(), encode(&settings.repo))),
        ForgeKind::Github | ForgeKind::Gitea => (format!("{}/user-attachments/", settings.root()), String::new()),
    };
    let mut found: Vec<Attachment> = Vec::new();
    for link in body.split(|letter: char| letter.is_whitespace() || "()<>\"'".contains(letter)) {
        let (path, url) = (percent_decode_str(link).decode_utf8_lossy(), format!("{home}{link}"));
        // A link with `..` could make atta read another resource with its credential.
        if link.starts_with(&start) && !path.contains("..") && found.iter().all(|known| known.url != url) {
            found.push(Attachment { name: path.rsplit('/').next().unwrap_or_default().into(), url, bytes: 0 });
        }
    }
    found
}

/// Finds the signed address of an upload in an issue's HTML. In a private repository, no token opens the upload's own
/// address. The issue's author chooses its images, so only GitHub's hosts are accepted.
pub fn signed_image(settings: &Settings, html: &str, upload: &str) -> Option<String> {
    let (asset, root) = (upload.split_once("/user-attachments/assets/")?.1, Url::parse(settings.root()).ok()?);
    let is_githubs = |url: &Url| {
        let host = url.host_str().unwrap_or_default();
        let is_storage =
            host == "private-user-images.githubusercontent.com" || host.strip_prefix("media.") == root.host_str();
        url.origin() == root.origin() || (is_storage && url.scheme() == "https" && url.port().is_none())
    };
    let mut sources = SOURCE.captures_iter(html).filter_map(|found| Url::parse(&found[1].replace("&amp;", "&")).ok());
    sources.find(|url| is_githubs(url) && url.path().contains(asset) && url.query().is_some()).map(Into::into)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::forge::Credential;

    #[test]
    fn children_are_the_issues_that_tasks_begin_with() {
        let (url, repo, credential) = ("https://git.test".into(), "a/b".into(), Credential::Token(String::new()));
        let settings = Settings { kind: ForgeKind::Gitlab, url, api_url: None, repo, credential };
        let body = "#1\n- #2\n- [ ] as in #3\n- [x] #4: done\r\n  * [ ] https://git.test/a/b/-/work_items/5\n\
            - [ ] [Six](https://git.test/a/b/-/issues/6#note_1)\n- [ ] https://git.test/a/c/-/issues/7\n- [ ] 8 eggs\n\
            - [ ] **#9**を直す\n- [ ] a/b#10\n- [ ] #4\n\n```\n- [ ] #11\n```\n\
            ![x](/uploads/f0/a%20b.png) /uploads/%2e%2e/x";
        assert_eq!(tasks(&settings, &with_task(body, 12)), [4, 5, 6, 9, 10, 12]);
        let url = "https://git.test/api/v4/projects/a%2Fb/uploads/f0/a%20b.png".into();
        assert_eq!(uploads(&settings, body), [Attachment { name: "a b.png".into(), url, bytes: 0 }]);
    }

    #[test]
    fn a_signed_image_is_taken_only_from_githubs_hosts() {
        let (url, repo, credential) = ("https://github.com".into(), "a/b".into(), Credential::Token(String::new()));
        let settings = Settings { kind: ForgeKind::Github, url, api_url: None, repo, credential };
        let find = |source: &str| {
            let html = format!("<img width=\"9\" src=\"{source}\">");
            signed_image(&settings, &html, "https://github.com/user-attachments/assets/0b-ec")
        };
        let signed = "https://private-user-images.githubusercontent.com/1/2-0b-ec.png?jwt=x";
        assert_eq!(find(signed).as_deref(), Some(signed));
        assert_eq!(
            [find("https://elsewhere.test/0b-ec.png?jwt=x"), find(&signed.replace("0b-ec", "ff"))],
            [None, None]
        );
    }
}
