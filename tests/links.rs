//! Tests that what the docs refer to exists: the files and headings of links, and the messages that they quote.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::support::project;

fn pages() -> Vec<PathBuf> {
    let files = ["", "docs", "skills/atta"].into_iter().flat_map(|folder| fs::read_dir(project(folder)).unwrap());
    files.map(|file| file.unwrap().path()).filter(|path| path.extension().is_some_and(|own| own == "md")).collect()
}

fn relative_links(markdown: &str) -> Vec<String> {
    let target = |event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => Some(dest_url.to_string()),
        _ => None,
    };
    Parser::new_ext(markdown, Options::ENABLE_TABLES).filter_map(target).filter(|url| !url.contains("://")).collect()
}

/// Returns the anchor that GitHub gives to each heading.
fn anchors(markdown: &str) -> Vec<String> {
    let (mut anchors, mut text) = (Vec::new(), String::new());
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::Heading { .. }) => text.clear(),
            Event::Text(part) | Event::Code(part) => text += &part,
            Event::End(TagEnd::Heading(_)) => {
                let words = text.to_lowercase().replace(' ', "-");
                anchors.push(words.chars().filter(|c| c.is_alphanumeric() || "-_".contains(*c)).collect());
            }
            _ => {}
        }
    }
    anchors
}

fn resolves(page: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
    if anchor.is_empty() {
        return target.exists();
    }
    fs::read_to_string(target).is_ok_and(|markdown| anchors(&markdown).iter().any(|own| own == anchor))
}

#[test]
fn every_relative_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in pages() {
        let links = relative_links(&fs::read_to_string(&page).unwrap());
        let failing = links.into_iter().filter(|link| !resolves(&page, link));
        broken.extend(failing.map(|link| format!("{}: {link}", page.display())));
    }
    assert!(broken.is_empty(), "these links are broken:\n{}", broken.join("\n"));
}

#[test]
fn the_readmes_link_to_every_page() {
    for readme in ["README.md", "README.ja.md"] {
        let links = relative_links(&fs::read_to_string(project(readme)).unwrap());
        for page in pages().iter().filter(|page| page.starts_with(project("docs"))) {
            assert!(links.iter().any(|link| project(link) == *page), "{readme} has no link to {}", page.display());
        }
    }
}

/// Returns the text of all files in and below `folder`.
fn text_below(folder: &Path) -> String {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    paths
        .map(|path| if path.is_dir() { text_below(&path) } else { fs::read_to_string(path).unwrap_or_default() })
        .collect()
}

/// The page quotes messages in the first column of the tables headed "Message". `…` stands for a part that varies.
#[test]
fn the_messages_in_the_troubleshooting_page_are_in_the_program() {
    let crates = fs::read_dir(project("crates")).unwrap().map(|entry| entry.unwrap().path());
    let source: String = crates.flat_map(|one| ["src", "templates"].map(|name| text_below(&one.join(name)))).collect();
    let page = fs::read_to_string(project("docs/troubleshooting.md")).unwrap();
    let rows = page.split("\n\n").filter(|block| block.starts_with("| Message |")).flat_map(str::lines);
    let quotes: Vec<&str> = rows.flat_map(|row| row.split('|').nth(1).unwrap().split('`').skip(1).step_by(2)).collect();
    assert!(!quotes.is_empty());
    let missing =
        Vec::from_iter(quotes.iter().filter(|quote| !quote.split('…').all(|part| source.contains(part.trim()))));
    assert!(missing.is_empty(), "docs/troubleshooting.md quotes messages that atta no longer has: {missing:#?}");
}
