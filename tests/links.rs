//! Tests that the relative links in the docs lead to files and headings that exist.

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
