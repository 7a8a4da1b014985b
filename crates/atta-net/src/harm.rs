//! Decides whether a refusal may be the reason why a test failed.

use crate::address::is_plainly_local;
use crate::refusal::Refusal;

/// Clients and their libraries use these words for a request that failed.
const SIGNS: &str = " 403|[403|(403|=403|:403|'403|\"403|forbidden|proxy|tunnel|connect|network|unreachable|resolv|\
    resolution|getaddrinfo|gaierror|enotfound|eai_again|unknownhost|no such host|not known|socket|urlerror|httperror|\
    fetch failed|timed out|certificate|handshake|atta refused";

/// `output` is all that a failed command printed and reported. Telemetry and update checks go to the web ports of other
/// machines and fail in silence, so only a refusal of that kind counts as harmless.
pub fn possible_causes<'a>(refusals: &'a [Refusal], output: &str) -> impl Iterator<Item = &'a Refusal> {
    let output = output.to_lowercase();
    let has_sign = SIGNS.split('|').any(|sign| output.contains(sign));
    let may_be_telemetry = |one: &Refusal| one.is_web() && !is_plainly_local(&one.host);
    refusals.iter().filter(move |one| has_sign || !may_be_telemetry(one) || output.contains(&one.host.to_string()))
}

#[cfg(test)]
mod tests {
    use atta_text::host::Endpoint;

    use super::*;
    use crate::refusal::Reason;

    #[test]
    fn only_a_silent_refusal_of_another_machines_web_port_is_harmless() {
        let caused = |target, output| {
            possible_causes(&[Refusal::of(&Endpoint::parse(target).unwrap(), Reason::NotListed)], output).count() == 1
        };
        let unrelated = "FAILED test_sum - assert 1 == 2 in 0.403s";
        assert!(!caused("telemetry.example:443", unrelated));
        assert!(caused("127.0.0.1:80", unrelated) && caused("db.example:5432", unrelated));
        for output in ["assert 403 == 200", "<Response [403]>", "no answer from API.example", "TypeError: fetch failed"]
        {
            assert!(caused("api.example:443", output), "{output}");
        }
    }
}
