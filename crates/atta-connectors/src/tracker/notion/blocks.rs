//! Converts blocks and rich text to and from Markdown.

use serde_json::{Value, json};

use crate::json::Lenient;
use crate::tracker::marker::is_key;

/// Notion accepts 2,000 UTF-16 units in one piece, and a character has at most two.
const PIECE: usize = 1000;
/// A page is created in one request, which accepts 100 blocks. One of them is the marker.
const MOST_BLOCKS: usize = 99;

pub fn plain(rich_text: &Value) -> String {
    rich_text.items().iter().map(|piece| piece["plain_text"].text()).collect()
}

fn inline(rich_text: &Value) -> String {
    let piece = |piece: &Value| {
        let text = piece["plain_text"].text();
        let styles = [("code", "`"), ("bold", "**"), ("strikethrough", "~~")].into_iter();
        let styles = styles.filter(|(style, _)| piece["annotations"][style] == true && !text.trim().is_empty());
        let text = styles.fold(text.to_owned(), |text, (_, sign)| format!("{sign}{text}{sign}"));
        piece["href"].some().filter(|url| *url != text).map_or(text.clone(), |url| format!("[{text}]({url})"))
    };
    rich_text.items().iter().map(piece).collect()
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
pub fn key(block: &Value) -> Option<String> {
    match unmark(&plain(&block["paragraph"]["rich_text"])) {
        (Some(key), "") => Some(key.into()),
        _ => None,
    }
}

pub fn is_item(block: &Value) -> bool {
    matches!(block["type"].text(), "bulleted_list_item" | "numbered_list_item" | "to_do" | "toggle" | "table_row")
}

/// Returns the name of a file that Notion stores. The file's URL has a new signature at each read, so it stays out of
/// the text.
pub fn file_name(block: &Value) -> Option<String> {
    let url = url::Url::parse(block[block["type"].text()]["file"]["url"].as_str()?).ok()?;
    Some(percent_encoding::percent_decode_str(url.path_segments()?.next_back()?).decode_utf8_lossy().into())
}

/// Converts one block, without its children.
pub fn to_markdown(block: &Value, first: bool) -> String {
    let (kind, content) = (block["type"].text(), &block[block["type"].text()]);
    let text = inline(&content["rich_text"]);
    match kind {
        "to_do" => format!("- [{}] {text}", if content["checked"] == true { 'x' } else { ' ' }),
        "bulleted_list_item" | "toggle" => format!("- {text}"),
        "numbered_list_item" => format!("1. {text}"),
        "quote" | "callout" => format!("> {}", text.replace('\n', "\n> ")),
        "code" => format!(
            "```{}\n{}\n```",
            content["language"].text().replace("plain text", ""),
            plain(&content["rich_text"])
        ),
        "divider" => "---".into(),
        "equation" => format!("$${}$$", content["expression"].text()),
        "child_page" | "child_database" => {
            format!("[{}](https://www.notion.so/{})", content["title"].text(), block["id"].text().replace('-', ""))
        }
        "table_row" => {
            let cells: Vec<_> = content["cells"].items().iter().map(|cell| inline(cell).replace('|', "\\|")).collect();
            let rule = if first { format!("\n|{}", "---|".repeat(cells.len())) } else { String::new() };
            format!("| {} |{rule}", cells.join(" | "))
        }
        _ => match (
            kind.strip_prefix("heading_"),
            file_name(block).or(content["external"]["url"].some()).or(content["url"].some()),
        ) {
            (Some(level), _) => format!("{} {text}", "#".repeat(level.parse().unwrap_or(1).min(6))),
            (_, Some(target)) => {
                format!("{}[{}]({target})", if kind == "image" { "!" } else { "" }, plain(&content["caption"]))
            }
            _ => text,
        },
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
