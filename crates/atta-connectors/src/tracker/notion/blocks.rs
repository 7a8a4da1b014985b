//! Converts blocks and rich text to and from Markdown.

use serde_json::{Value, json};

use super::wire::{Annotations, Block, Content, Text};
use crate::tracker::marker::is_key;

/// Notion accepts 2,000 UTF-16 units in one piece, and a character has at most two.
const PIECE: usize = 1000;
/// A page is created in one request, which accepts 100 blocks. One of them is the marker.
const MOST_BLOCKS: usize = 99;

pub fn plain(rich_text: &[Text]) -> String {
    rich_text.iter().map(|piece| piece.plain_text.as_str()).collect()
}

fn inline(rich_text: &[Text]) -> String {
    let piece = |piece: &Text| {
        let (text, Annotations { code, bold, strikethrough }) = (&piece.plain_text, &piece.annotations);
        let styles = [(*code, "`"), (*bold, "**"), (*strikethrough, "~~")].into_iter();
        let styles = styles.filter(|(is_set, _)| *is_set && !text.trim().is_empty());
        let text = styles.fold(text.to_owned(), |text, (_, sign)| format!("{sign}{text}{sign}"));
        piece
            .href
            .as_ref()
            .filter(|url| !url.is_empty() && **url != text)
            .map_or(text.clone(), |url| format!("[{text}]({url})"))
    };
    rich_text.iter().map(piece).collect()
}

pub fn pieces(text: &str) -> Vec<Value> {
    let letters: Vec<_> = text.chars().collect();
    letters.chunks(PIECE).map(|piece| json!({ "text": { "content": String::from_iter(piece) } })).collect()
}

/// Notion has no hidden text, so the marker is a grey last line.
pub fn marker(key: &str, before: &str) -> Value {
    json!({ "text": { "content": format!("{before}[atta:{key}]") }, "annotations": { "color": "gray" } })
}

pub fn unmark(text: &str) -> (Option<&str>, &str) {
    let (rest, last) = text.rsplit_once('\n').unwrap_or(("", text));
    let key = last.strip_prefix("[atta:").and_then(|line| line.strip_suffix(']')).filter(|key| is_key(key));
    key.map_or((None, text), |key| (Some(key), rest))
}

/// Returns the key if this block is a marker.
pub fn key(block: &Block) -> Option<String> {
    let Content::Paragraph { rich_text } = &block.content else { return None };
    match unmark(&plain(rich_text)) {
        (Some(key), "") => Some(key.into()),
        _ => None,
    }
}

pub fn is_item(block: &Block) -> bool {
    matches!(
        block.content,
        Content::BulletedListItem { .. }
            | Content::NumberedListItem { .. }
            | Content::ToDo { .. }
            | Content::TableRow { .. }
    )
}

/// Returns the name of a file that Notion stores. The file's URL has a new signature at each read, so it stays out of
/// the text.
pub fn file_name(block: &Block) -> Option<String> {
    let url = url::Url::parse(&block.other.file.as_ref()?.url).ok()?;
    Some(percent_encoding::percent_decode_str(url.path_segments()?.next_back()?).decode_utf8_lossy().into())
}

/// Converts one block, without its children.
pub fn to_markdown(block: &Block, first: bool) -> String {
    match &block.content {
        Content::Paragraph { rich_text } => inline(rich_text),
        Content::Heading { rich_text } => {
            let level = block.kind.trim_start_matches("heading_").parse().unwrap_or(1);
            format!("{} {}", "#".repeat(level), inline(rich_text))
        }
        Content::ToDo { rich_text, checked } => {
            format!("- [{}] {}", if *checked { 'x' } else { ' ' }, inline(rich_text))
        }
        Content::BulletedListItem { rich_text } => format!("- {}", inline(rich_text)),
        Content::NumberedListItem { rich_text } => format!("1. {}", inline(rich_text)),
        Content::Quote { rich_text } => format!("> {}", inline(rich_text).replace('\n', "\n> ")),
        Content::Code { rich_text, language } => {
            format!("```{}\n{}\n```", language.replace("plain text", ""), plain(rich_text))
        }
        Content::Divider => "---".into(),
        Content::Equation { expression } => format!("$${expression}$$"),
        Content::ChildPage { title } => format!("[{title}](https://www.notion.so/{})", block.id.replace('-', "")),
        Content::TableRow { cells } => {
            let cells: Vec<_> = cells.iter().map(|cell| inline(cell).replace('|', "\\|")).collect();
            let rule = if first { format!("\n|{}", "---|".repeat(cells.len())) } else { String::new() };
            format!("| {} |{rule}", cells.join(" | "))
        }
        Content::Other => {
            let other = &block.other;
            let link = other.external.as_ref().map(|link| &link.url).or(other.url.as_ref());
            match file_name(block).or(link.filter(|url| !url.is_empty()).cloned()) {
                Some(target) => {
                    format!("{}[{}]({target})", if block.kind == "image" { "!" } else { "" }, plain(&other.caption))
                }
                None => inline(&other.rich_text),
            }
        }
    }
}

/// Headings, list items and code become blocks. Everything else stays as it was typed, so it reads back unchanged.
pub fn from_markdown(markdown: &str, key: &str) -> Vec<Value> {
    const STARTS: [(&str, &str); 7] = [
        ("# ", "heading_1"),
        ("## ", "heading_2"),
        ("### ", "heading_3"),
        ("- [ ] ", "to_do"),
        ("- [x] ", "to_do"),
        ("- ", "bulleted_list_item"),
        ("* ", "bulleted_list_item"),
    ];
    let start = |line: &str| STARTS.into_iter().find(|(start, _)| line.starts_with(start));
    let block = |kind: &str, text: &str| json!({ "type": kind, kind: { "rich_text": pieces(text) } });
    let (mut lines, mut blocks) = (markdown.lines().peekable(), Vec::new());
    while let Some(line) = lines.next() {
        if line.trim().is_empty() {
            continue;
        }
        let mut text = vec![line];
        blocks.push(if blocks.len() + 1 == MOST_BLOCKS {
            text.extend(lines.by_ref());
            block("paragraph", &text.join("\n"))
        } else if line.starts_with("```") {
            let mut code = block(
                "code",
                &lines.by_ref().take_while(|line| !line.starts_with("```")).collect::<Vec<_>>().join("\n"),
            );
            // Notion refuses a language that is not on its list.
            code["code"]["language"] = json!("plain text");
            code
        } else {
            let (sign, kind) = start(line).unwrap_or(("", "paragraph"));
            let goes_on = |line: &&str| !line.trim().is_empty() && !line.starts_with("```") && start(line).is_none();
            text.extend(std::iter::from_fn(|| lines.next_if(|line| !kind.starts_with("heading") && goes_on(line))));
            let mut block = block(kind, &text.join("\n")[sign.len()..]);
            if kind == "to_do" {
                block[kind]["checked"] = json!(sign.contains('x'));
            }
            block
        });
    }
    blocks.push(json!({ "type": "paragraph", "paragraph": { "rich_text": [marker(key, "")] } }));
    blocks
}
