//! Converts the headings, lists and tables of Redmine's Textile to Markdown.

/// Returns the level and the text of a line such as `h2. Goal`.
pub(super) fn heading(line: &str) -> Option<(usize, &str)> {
    let (level, text) = line.strip_prefix('h')?.split_once('.')?;
    Some((level.parse().ok().filter(|level| (1..=6).contains(level))?, text.strip_prefix([' ', '\u{3000}'])?))
}

pub(super) fn to_markdown(textile: &str) -> String {
    let (mut markdown, mut depth, mut in_table) = (String::new(), 0, false);
    for (index, line) in textile.lines().enumerate() {
        let (signs, text) = line.split_once(' ').unwrap_or_default();
        let is_list = !signs.is_empty() && signs.chars().all(|sign| matches!(sign, '*' | '#'));
        // A file's first `#` is its title, and a `##` outside a list is a Markdown heading that someone pasted.
        let is_item = is_list && signs.len() <= depth + 1 && !(index == 0 && signs == "#");
        let converted = match heading(line) {
            Some((level, text)) => format!("{} {text}", "#".repeat(level)),
            None if is_item => format!("{}- {text}", "  ".repeat(signs.len() - 1)),
            None if line.starts_with('|') && !in_table => {
                let rule = "|-".repeat(line.trim_end().matches('|').count().max(2) - 1) + "|";
                match line.starts_with("|_.") {
                    true => format!("\n{line}\n{rule}"),
                    false => format!("\n{}\n{rule}\n{line}", rule.replace('-', " ")),
                }
            }
            None => line.strip_prefix("p. ").or(line.strip_prefix("bq. ")).unwrap_or(line).to_owned(),
        };
        markdown.extend([&converted, "\n"]);
        depth = if is_item { signs.len() } else { depth * usize::from(!line.trim().is_empty()) };
        in_table = line.starts_with('|');
    }
    markdown
}
