//! What Redmine's Textile and Jira's wiki markup write in the same way.

use pulldown_cmark::{Event, Tag, TagEnd};

/// This invisible character breaks up markup where an escape would be shown as it is typed.
pub const JOINER: char = '\u{2060}';

pub fn end_lines(out: &mut String, count: usize) {
    while !out.is_empty() && !out.ends_with(&"\n".repeat(count)) {
        out.push('\n');
    }
}

/// Writes headings, lists and the ends of blocks, and ignores other events. `lists` has a sign for each open list.
pub fn push_block(out: &mut String, lists: &mut String, event: &Event) {
    match event {
        Event::Start(Tag::Heading { level, .. }) => *out += &format!("{level}. "),
        Event::Start(Tag::List(first)) => lists.push(if first.is_some() { '#' } else { '*' }),
        Event::Start(Tag::Item) => {
            end_lines(out, 1);
            *out += &format!("{lists} ");
        }
        Event::End(TagEnd::List(_) | TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::Table | TagEnd::HtmlBlock) => {
            if matches!(event, Event::End(TagEnd::List(_))) {
                lists.pop();
            }
            // An empty line would end a list.
            end_lines(out, if lists.is_empty() { 2 } else { 1 });
        }
        _ => {}
    }
}
