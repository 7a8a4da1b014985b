//! Decides whether a request only reads, and which of its headers may leave.

use http::header::{self, HeaderMap, HeaderName};
use http::{Method, request::Parts};
use url::Url;

use crate::refusal::Reason;
use crate::rules::Trust;

const LONGEST_ADDRESS: usize = 2048;
const MOST_HEADER_BYTES: usize = 8192;
/// The limit for the headers that leave for a branch's code.
const MOST_PASSED_BYTES: usize = 2048;

/// A download needs no other header. A credential can have any name, so a list of those to drop would not do.
const PASSED: &str = "accept accept-charset accept-encoding accept-language cache-control content-type git-protocol \
    if-match if-modified-since if-none-match if-range if-unmodified-since pragma range user-agent x-github-api-version";
/// These describe one connection, or the proxy sets them itself.
const OF_THE_CONNECTION: &str = "connection host http2-settings keep-alive proxy-authenticate proxy-authorization \
    proxy-connection te trailer transfer-encoding upgrade";

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// A GET or a HEAD.
    Plain,
    /// git asks for objects with a POST.
    GitFetch,
    /// Git LFS asks for the addresses of files with a POST.
    LfsBatch,
}

pub(crate) fn text<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// Frameworks take a request's method from such a header or parameter.
fn overrides_method(name: &str) -> bool {
    let letters: String = name.chars().filter(char::is_ascii_alphabetic).collect::<String>().to_ascii_lowercase();
    name.trim().eq_ignore_ascii_case("_method") || letters.contains("httpmethod") || letters.contains("methodoverride")
}

fn size(headers: &HeaderMap) -> usize {
    headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum()
}

/// Says what kind of download a request is. An address that a host has `issued` in a redirect may have any length.
pub(crate) fn classify(head: &Parts, url: &Url, has_body: bool, issued: bool) -> Result<Kind, Reason> {
    let asks_to_write = head.headers.keys().any(|name| overrides_method(name.as_str()))
        || url.query_pairs().any(|(name, value)| overrides_method(&name) || name == "service" && value == "git-receive-pack")
        // Java offers an upgrade to HTTP/2 or TLS with ordinary requests. That offer is dropped.
        || text(&head.headers, "upgrade").to_ascii_lowercase().contains("websocket");
    let is_post_to =
        |ending: &str| head.method == Method::POST && url.query().is_none() && url.path().ends_with(ending);
    let kind = match head.method {
        _ if asks_to_write => return Err(Reason::NotADownload),
        Method::GET | Method::HEAD if !has_body => Kind::Plain,
        _ if is_post_to("/git-upload-pack") => Kind::GitFetch,
        _ if is_post_to("/info/lfs/objects/batch") => Kind::LfsBatch,
        _ => return Err(Reason::NotADownload),
    };
    let fits = (issued || url.as_str().len() <= LONGEST_ADDRESS) && size(&head.headers) <= MOST_HEADER_BYTES;
    if fits { Ok(kind) } else { Err(Reason::TooLarge) }
}

/// npm asks for advisories during an install, and carries on without them. `npm audit` itself needs the answer.
pub(crate) fn is_optional(head: &Parts, url: &Url) -> bool {
    url.path().contains("/-/npm/v1/security/") && !["", "audit"].contains(&text(&head.headers, "npm-command"))
}

/// Returns the headers of a download that may leave.
pub(crate) fn passed_headers(headers: &HeaderMap, trust: Trust) -> Result<HeaderMap, Reason> {
    let mut passed = headers.clone();
    drop_connection_headers(&mut passed);
    // The proxy sends a body of its own making.
    for name in [header::CONTENT_LENGTH, header::CONTENT_ENCODING, header::EXPECT] {
        passed.remove(name);
    }
    if trust.keeps_credentials() {
        return Ok(passed);
    }
    let needed = passed.iter().filter(|(name, _)| PASSED.split_whitespace().any(|known| *name == known));
    let needed: HeaderMap = needed.map(|(name, value)| (name.clone(), value.clone())).collect();
    if size(&needed) <= MOST_PASSED_BYTES { Ok(needed) } else { Err(Reason::TooLarge) }
}

pub(crate) fn drop_connection_headers(headers: &mut HeaderMap) {
    let named = text(headers, "connection").split(',').filter_map(|name| name.trim().parse().ok());
    for name in named.collect::<Vec<HeaderName>>() {
        headers.remove(name);
    }
    for name in OF_THE_CONNECTION.split_whitespace() {
        headers.remove(name);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn head(method: &str, headers: &[(&str, &str)]) -> Parts {
        let request = headers
            .iter()
            .fold(http::Request::builder().method(method), |request, (name, value)| request.header(*name, *value));
        request.body(()).unwrap().into_parts().0
    }

    fn kind(method: &str, path: &str, headers: &[(&str, &str)]) -> Result<Kind, Reason> {
        classify(&head(method, headers), &format!("https://a.example{path}").parse().unwrap(), false, false)
    }

    #[test]
    fn only_reading_is_a_download() {
        assert_eq!(kind("GET", "/a?method=x", &[("upgrade", "h2c")]), Ok(Kind::Plain));
        assert_eq!(kind("HEAD", "/a", &[]), Ok(Kind::Plain));
        assert_eq!(kind("POST", "/r.git/git-upload-pack", &[]), Ok(Kind::GitFetch));
        assert_eq!(kind("POST", "/r.git/info/lfs/objects/batch", &[]), Ok(Kind::LfsBatch));
        for (method, path, header) in [
            ("PUT", "/a", None),
            ("POST", "/a", None),
            ("PATCH", "/a", None),
            ("DELETE", "/a", None),
            ("OPTIONS", "/a", None),
            ("TRACE", "/a", None),
            ("get", "/a", None),
            ("PUT", "/r.git/git-upload-pack", None),
            ("POST", "/r.git/git-receive-pack", None),
            ("POST", "/r.git/git-receive-pack?/git-upload-pack", None),
            ("POST", "/r.git/git-upload-pack/../git-receive-pack", None),
            ("POST", "/r.git/git-upload-pack?title=x", None),
            ("GET", "/r.git/info/refs?service=git-receive-pack", None),
            ("GET", "/a?_method=PUT", None),
            ("GET", "/a?%5FMETHOD=PUT", None),
            ("GET", "/a?$httpMethod=PUT", None),
            ("GET", "/a", Some(("X-HTTP-Method-Override", "PUT"))),
            ("GET", "/a", Some(("x_http_method", "PUT"))),
            ("GET", "/a", Some(("X-Method-Override", "PUT"))),
            ("GET", "/a", Some(("upgrade", "WebSocket"))),
        ] {
            assert_eq!(kind(method, path, header.as_slice()), Err(Reason::NotADownload), "{method} {path} {header:?}");
        }
        let url = "https://a.example/".parse().unwrap();
        assert_eq!(classify(&head("GET", &[]), &url, true, false), Err(Reason::NotADownload));
    }

    #[test]
    fn addresses_and_headers_are_capped() {
        let path = |length: usize| format!("/{}", "a".repeat(length - "https://a.example/".len()));
        assert_eq!(kind("GET", &path(LONGEST_ADDRESS), &[]), Ok(Kind::Plain));
        assert_eq!(kind("GET", &path(LONGEST_ADDRESS + 1), &[]), Err(Reason::TooLarge));
        assert_eq!(kind("GET", "/", &[("x-data", &"a".repeat(MOST_HEADER_BYTES))]), Err(Reason::TooLarge));
        let long = head("GET", &[("user-agent", &"a".repeat(MOST_PASSED_BYTES))]);
        assert_eq!(passed_headers(&long.headers, Trust::Branch), Err(Reason::TooLarge));
    }

    #[test]
    fn a_branch_loses_its_credentials_and_the_base_keeps_them() {
        let names = ["accept", "authorization", "cookie", "private-token", "proxy-authorization", "host"];
        let headers = head("GET", &names.map(|name| (name, "x"))).headers;
        let passed = |trust| {
            let passed = passed_headers(&headers, trust).unwrap();
            Vec::from_iter(names.into_iter().filter(|name| passed.contains_key(*name)))
        };
        assert_eq!(passed(Trust::Branch), names[..1]);
        assert_eq!(passed(Trust::Base), names[..4]);
        assert_eq!(passed(Trust::Approved), names[..4]);
    }
}
