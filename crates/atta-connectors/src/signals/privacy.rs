//! Removes data that may be personal from the text that atta stores.

use std::net::{Ipv4Addr, Ipv6Addr};

use atta_screen::personal::mask_emails;
use atta_text::patterns;
use regex::Captures;
use url::Url;

use crate::cut;

/// This is far above every field's limit, so an address that is cut in half here is never stored.
const LONGEST: usize = 8000;

patterns! {
    LOGIN = r"://[^/@ \n]+@";
    QUERY = r#"\?[A-Za-z0-9_.%\[\]-]+=[^ \n"']*"#;
    IPV4 = r"[0-9]+(?:\.[0-9]+){3,}";
    IPV6 = r"[0-9A-Za-z_]*(?::[0-9A-Za-z_]*){2,}";
    LITERAL = r"'(?:[^'\\]|\\.|'')*(?:'|$)|\$?(?-u:\b)[0-9]+(?:\.[0-9]+)?(?-u:\b)";
}

/// Removes e-mail and IP addresses, query strings, logins in URLs, and terminal control characters.
pub fn mask(text: &str) -> String {
    let text = cut(text, LONGEST).replace('\t', " ").replace(|c: char| c.is_control() && c != '\n', "");
    let text = LOGIN.replace_all(&text, "://");
    let text = QUERY.replace_all(&text, "");
    let text = mask_emails(&text);
    let text = IPV4.replace_all(&text, |found: &Captures| {
        if found[0].parse::<Ipv4Addr>().is_ok() { "[ip]".to_owned() } else { found[0].to_owned() }
    });
    IPV6.replace_all(&text, |found: &Captures| without_ipv6(&found[0])).into_owned()
}

/// A colon may join a label or a port to the address.
fn without_ipv6(word: &str) -> String {
    let unlabelled = word.split_once(':').map_or(word, |(_, rest)| rest);
    let parts = [word, unlabelled].map(|part| [part, part.rsplit_once(':').map_or(part, |(start, _)| start)]);
    // `Face::add` is a valid address too.
    let is_address = |part: &&str| part.contains(|c: char| c.is_ascii_digit()) && part.parse::<Ipv6Addr>().is_ok();
    parts.into_iter().flatten().find(is_address).map_or_else(|| word.to_owned(), |part| word.replacen(part, "[ip]", 1))
}

/// Returns the SQL on one line, with `?` in place of each value.
pub fn statement(sql: &str) -> String {
    let sql = cut(sql, LONGEST).split_whitespace().collect::<Vec<_>>().join(" ");
    mask(&LITERAL.replace_all(&sql, "?"))
}

/// Returns the URL without its login and query. The result is empty if the text is not a web address.
pub fn link(text: &str) -> String {
    let url = Url::parse(cut(text, LONGEST)).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.map(|url| format!("{}{}", url.origin().ascii_serialization(), url.path())).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_go_and_code_stays() {
        assert_eq!(mask("zoë@example.org at 192.0.2.7:80, ip:2001:db8::1."), "[email] at [ip]:80, ip:[ip].");
        assert_eq!(mask("GET /users/ann%40example.org"), "GET /users/[email]");
        assert_eq!(mask("GET https://me:pw@shop.test/a?token=1 failed"), "GET https://shop.test/a failed");
        let code = "Face::add in std::vec::Vec at 12:30:45, a.rs:1:2, lodash@4.17.21, why?";
        assert_eq!(mask(code), code);
    }

    #[test]
    fn a_statement_loses_its_values() {
        assert_eq!(
            statement("SELECT a1\n FROM t WHERE n = 'O''Neil' AND id = 42"),
            "SELECT a1 FROM t WHERE n = ? AND id = ?"
        );
    }
}
