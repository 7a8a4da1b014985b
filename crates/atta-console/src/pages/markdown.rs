//! Renders Markdown from tickets and agents. HTML in it stays text, its links lead only to the web, and it loads
//! nothing.

use maud::{Markup, PreEscaped, html};
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use super::text::{is_web, language};

const MAX_BYTES: usize = 100 << 10;

pub(super) fn render(text: &str) -> Markup {
    let (shown, mut links) = (&text[..text.floor_char_boundary(MAX_BYTES)], Vec::new());
    // Its headings are put below the page's own.
    let lower = |level: HeadingLevel| HeadingLevel::try_from(level as usize + 2).unwrap_or(HeadingLevel::H6);
    let events =
        Parser::new_ext(shown, Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS | Options::ENABLE_STRIKETHROUGH)
            .filter_map(|event| {
                Some(match event {
                    Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
                    Event::Start(Tag::HtmlBlock) => Event::Start(Tag::Paragraph),
                    Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::Paragraph),
                    Event::SoftBreak => Event::HardBreak,
                    Event::Start(Tag::CodeBlock(_)) => Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)),
                    Event::Start(Tag::Heading { level, .. }) => Event::Start(Tag::Heading {
                        level: lower(level),
                        id: None,
                        classes: Vec::new(),
                        attrs: Vec::new(),
                    }),
                    Event::End(TagEnd::Heading(level)) => Event::End(TagEnd::Heading(lower(level))),
                    Event::Start(Tag::Table(columns)) => {
                        Event::Start(Tag::Table(vec![pulldown_cmark::Alignment::None; columns.len()]))
                    }
                    Event::Start(
                        Tag::Link { link_type, dest_url, title, id } | Tag::Image { link_type, dest_url, title, id },
                    ) => {
                        links.push(is_web(&dest_url));
                        is_web(&dest_url).then_some(Event::Start(Tag::Link { link_type, dest_url, title, id }))?
                    }
                    Event::End(TagEnd::Link | TagEnd::Image) => links.pop()?.then_some(Event::End(TagEnd::Link))?,
                    other => other,
                })
            });
    let mut markup = String::new();
    pulldown_cmark::html::push_html(&mut markup, events);
    html! { div.prose lang=[language(shown)] { (PreEscaped(markup)) @if shown.len() < text.len() { p.quiet { (say!("page_run.rest_is_left_out")) } } } }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_and_other_schemes_stay_text() {
        let text = "<script>x</script>\n\n<img src=x onerror=y> [a](javascript:z) [b](JAVA&#x53;CRIPT:z) ![c](https://e.test/p.png) <data:text/html,z>";
        let markup = render(text).into_string();
        assert!(
            ["<script", "<img", "href=\"j", "href=\"J", "href=\"d"].iter().all(|part| !markup.contains(part)),
            "{markup}"
        );
        assert!(
            markup.contains("&lt;script&gt;") && markup.contains("<a href=\"https://e.test/p.png\">c</a>"),
            "{markup}"
        );
    }
}
