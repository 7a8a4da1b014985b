//! Takes the folders of a machine out of a text for a tracker.

use regex::{Captures, Regex};

crate::patterns! {
    /// This finds an absolute path at the start of a word, if its file's name has an ending.
    ABSOLUTE = r#"(?m)(^|[ \t(\[`'"=])(?:file://)?/?(?:[A-Za-z]:)?[/\\]((?:[^ \t\r\n/\\`'"]+[/\\])+)([^ \t\r\n/\\`'":)]+\.[A-Za-z][0-9A-Za-z]*)"#;
    /// This finds any other path that starts in one of a machine's usual folders, or that has a line's number.
    BARE = r#"(?m)(^|[ \t(\[`'"=])(?:file://)?(?:/(?:tmp|var|opt|srv|usr|mnt|root|private|workspace|builds?|runner|nix)/((?:[^ \t\r\n/`'"]+/)+)([^ \t\r\n/`'"]*)|/((?:[^ \t\r\n/`'"]+/)+)([^ \t\r\n/`'":]+:[0-9]+))"#;
    /// This finds a person's home folder at the start of any other path, such as one with a space in it.
    HOME = r#"(?m)(^|[ \t(\[`'"=])(?:file://)?/?(?:[A-Za-z]:)?[/\\](?:home|Users)[/\\][^ \t\r\n/\\]+(?: [A-Z][^ \t\r\n/\\]*)?[/\\]"#;
}

const HOMES: [&str; 2] = ["home", "Users"];
const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

/// Keeps only the file's name and its own folder. An endpoint's path stays whole.
pub fn without_local_paths(text: &str) -> String {
    let shorten = |found: &Captures| {
        let folders: Vec<&str> = found[2].split(['/', '\\']).filter(|folder| !folder.is_empty()).collect();
        let folder = match folders[..] {
            [home, _] if HOMES.contains(&home) => String::new(),
            [.., _, own] => format!("{own}/"),
            _ => String::new(),
        };
        format!("{}…/{folder}{}", &found[1], &found[3])
    };
    let name =
        |found: &Captures| format!("{}…/{}", &found[1], found.get(3).or(found.get(5)).map_or("", |it| it.as_str()));
    replace(&HOME, &replace(&BARE, &replace(&ABSOLUTE, text, shorten), name), |found| format!("{}…/", &found[1]))
}

fn replace(paths: &Regex, text: &str, shorten: impl Fn(&Captures) -> String) -> String {
    let unless_endpoint = |found: &Captures| {
        let before = &text[..found.get(1).map_or(0, |gap| gap.start())];
        if METHODS.iter().any(|method| before.ends_with(method)) { found[0].to_owned() } else { shorten(found) }
    };
    paths.replace_all(text, unless_endpoint).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_machines_folders_go_and_addresses_stay() {
        for (text, expected) in [
            ("/home/ann/shop/src/cart.py:9 in total", "…/src/cart.py:9 in total"),
            ("at (file:///home/ann/a.js) and `/app/b.rb`", "at (…/a.js) and `…/b.rb`"),
            ("/tmp/x7/repo/<string>:1 and /data/shop/bin/worker:3", "…/<string>:1 and …/worker:3"),
            ("cannot open '/var/lib/shop/cache'", "cannot open '…/cache'"),
            (r"in C:\Users\ann\Shop\Cart.cs", "in …/Shop/Cart.cs"),
            ("/Users/Ann Lee/shop/a.py and /home/ann/shop/Makefile", "…/shop/a.py and …/shop/Makefile"),
        ] {
            assert_eq!(without_local_paths(text), expected);
        }
        let kept = "GET /api/v1/report.json https://example.org/a/b.html src/a/b.py /api/users/{id} 1/2.5";
        assert_eq!(without_local_paths(kept), kept);
    }
}
