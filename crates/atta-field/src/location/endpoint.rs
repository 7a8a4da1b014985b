//! Gives a route and the requests that it serves the same name.

const METHODS: [&str; 9] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "CONNECT"];

/// Returns a name such as `GET /api/users/{id}`. It has a method only if the text had one. A text that is not a path
/// stays as it is.
pub fn endpoint(text: &str) -> String {
    let text = text.trim();
    // Datadog's metrics write `get_/api/users`.
    let (method, rest) = match text.split_once([' ', '\t', '_']) {
        Some((method, rest))
            if METHODS.iter().any(|known| known.eq_ignore_ascii_case(method)) && rest.contains('/') =>
        {
            (format!("{} ", method.to_uppercase()), rest.trim())
        }
        _ if text.contains('/') => (String::new(), text),
        _ => return text.to_owned(),
    };
    let path = match rest.split_once("://").filter(|(scheme, _)| !scheme.contains('/')) {
        Some((_, address)) => address.find('/').map_or("", |slash| &address[slash..]),
        None => rest,
    };
    let path = path.split(" HTTP/").next().unwrap_or_default().trim_end_matches("(.:format)");
    let mut segments = Vec::new();
    for segment in path.split('/').filter(|segment| !segment.is_empty()) {
        // A question mark does not start a query if it is in a pattern or is a whole segment.
        let pattern = segment.starts_with([':', '{', '<', '[', '(', '*']) || segment == "?";
        let (name, last) = match segment.split_once(['?', '#']) {
            Some((name, _)) if !pattern => (name, true),
            _ => (segment, false),
        };
        segments.extend((!name.is_empty()).then_some(if pattern || is_value(name) { "{id}" } else { name }));
        if last {
            break;
        }
    }
    format!("{method}/{}", segments.join("/"))
}

/// Returns true for a number, a UUID, a hash or a similar token.
fn is_value(segment: &str) -> bool {
    let digits = segment.bytes().filter(u8::is_ascii_digit).count();
    let all = |allowed: fn(&u8) -> bool| segment.bytes().all(|byte| allowed(&byte) || byte == b'-');
    digits > 0
        && (all(u8::is_ascii_digit)
            || (segment.len() >= 8 && all(u8::is_ascii_hexdigit))
            || (segment.len() >= 16 && digits >= 3 && segment.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')))
}
