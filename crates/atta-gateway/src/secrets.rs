//! Compares the gateway's credentials, and removes them from what a provider sends back.

use std::borrow::Cow;

use memchr::memmem;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const MASK: &[u8] = b"[hidden]";
const ESCAPED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Compares in a time that does not depend on where the texts differ.
pub(crate) fn is_same(one: &str, other: &str) -> bool {
    one.len() == other.len() && one.bytes().zip(other.bytes()).fold(0, |differs, (a, b)| differs | (a ^ b)) == 0
}

pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    /// An error may repeat any part of the request.
    pub fn for_errors(hidden: &[(String, bool)]) -> Self {
        Self::of(hidden.iter().filter(|(value, _)| value.len() >= 6))
    }

    /// A model may write a team's name or a short dummy key by chance, and its answer must stay as it is.
    pub fn for_answers(hidden: &[(String, bool)]) -> Self {
        Self::of(hidden.iter().filter(|(value, is_credential)| *is_credential && value.len() >= 12))
    }

    fn of<'a>(hidden: impl Iterator<Item = &'a (String, bool)>) -> Self {
        let forms = |(value, _): &(String, bool)| {
            [value.clone(), value.replace('/', "\\/"), utf8_percent_encode(value, ESCAPED_IN_URLS).to_string()]
        };
        let mut all: Vec<String> = hidden.flat_map(forms).collect();
        all.dedup();
        Self(all)
    }

    pub fn are_in(&self, bytes: &[u8]) -> bool {
        self.0.iter().any(|secret| memmem::find(bytes, secret.as_bytes()).is_some())
    }

    pub fn mask<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let mut masked = Cow::Borrowed(bytes);
        for secret in &self.0 {
            let (mut rebuilt, mut done) = (Vec::new(), 0);
            for at in memmem::find_iter(&masked, secret) {
                rebuilt.extend([&masked[done..at], MASK].concat());
                done = at + secret.len();
            }
            if done > 0 {
                rebuilt.extend_from_slice(&masked[done..]);
                masked = Cow::Owned(rebuilt);
            }
        }
        masked
    }
}
