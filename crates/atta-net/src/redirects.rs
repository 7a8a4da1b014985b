//! Remembers the addresses that hosts have redirected a step to.

use std::collections::VecDeque;

use atta_text::host::Endpoint;
use percent_encoding::percent_decode_str;
use url::Url;

const MOST_KEPT: usize = 1024;

struct Redirect {
    url: Url,
    target: Endpoint,
    /// A registry chose this address, so the step may download it even from an unknown host.
    is_granted: bool,
}

#[derive(Default)]
pub(crate) struct Redirects(VecDeque<Redirect>);

impl Redirects {
    /// `may_grant` is true for the answer of a registry, or of a host that a registry has redirected to.
    pub fn add(&mut self, asked: &Url, location: &str, may_grant: bool) {
        let Ok(mut url) = asked.join(location) else { return };
        let Some(target) = Endpoint::of(&url) else { return };
        url.set_fragment(None);
        // If the request names the host, the command may have chosen it through an open redirect.
        let request = percent_decode_str(&asked[url::Position::BeforePath..]).decode_utf8_lossy().to_lowercase();
        let is_echo = request.contains(&target.host.to_string()) || request.contains("://") || request.contains("=//");
        if is_echo && Endpoint::of(asked).is_none_or(|own| own != target) {
            return;
        }
        if self.0.len() >= MOST_KEPT {
            self.0.pop_front();
        }
        self.0.push_back(Redirect { url, target, is_granted: may_grant });
    }

    pub fn has(&self, url: &Url) -> bool {
        self.0.iter().any(|known| is_same(&known.url, url))
    }

    pub fn grants(&self, url: &Url) -> bool {
        self.0.iter().any(|known| known.is_granted && is_same(&known.url, url))
    }

    pub fn grants_some_of(&self, target: &Endpoint) -> bool {
        self.0.iter().any(|known| known.is_granted && known.target == *target)
    }
}

/// Clients encode an address anew before they follow it.
fn is_same(one: &Url, other: &Url) -> bool {
    one.host_str() == other.host_str() && percent_decode_str(one.as_str()).eq(percent_decode_str(other.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_address_that_a_registry_chose_is_granted() {
        let grants = |path: &str, location: &str, is_registry, then: &str| {
            let mut redirects = Redirects::default();
            redirects.add(&format!("https://registry.example{path}").parse().unwrap(), location, is_registry);
            redirects.grants(&then.parse().unwrap())
        };
        let file = "https://cdn.example/a?signature=1";
        assert!(grants("/a", file, true, file));
        assert!(grants("/a", "https://cdn.example/%7Ea#part", true, "https://cdn.example/~a"));
        assert!(!grants("/a", file, false, file));
        assert!(!grants("/a", file, true, "https://cdn.example/a?signature=2"));
        assert!(!grants("/go?to=CDN%2Eexample", file, true, file));
        assert!(!grants("/go?to=https%3A%2F%2F%2563dn.example", file, true, file));
    }
}
