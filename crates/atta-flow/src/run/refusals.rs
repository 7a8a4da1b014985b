//! What the closed network has refused the run's steps.

use atta_text::{Language, message};
use atta_wire::{NetworkRefusal, NetworkRefusals, RefusalReason};

const MOST_LISTED: usize = 200;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Refusals {
    pub listed: Vec<Refused>,
    /// How often something was refused after a list was full.
    pub unlisted: u32,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Refused {
    pub step: String,
    pub what: NetworkRefusal,
}

impl Refused {
    /// Returns the line under `[sandbox]` that would allow this.
    pub fn allowing_line(&self) -> String {
        format!(r#"hosts = ["{}"]"#, self.what.entry)
    }

    /// The host is in a code span that it cannot close, so a forge makes no link of it.
    pub fn describe(&self, language: Language) -> String {
        let NetworkRefusal { host, port, command, count, .. } = &self.what;
        let plain = |text: String| text.replace(|c: char| c == '`' || c.is_control(), "?");
        let reason = match self.what.reason() {
            RefusalReason::NotListed => message!(language, "closed_network.not_listed"),
            RefusalReason::Local => message!(language, "closed_network.local"),
            RefusalReason::NotADownload => message!(language, "closed_network.not_a_download"),
            RefusalReason::TooLarge => message!(language, "closed_network.too_large"),
            RefusalReason::Certificate => message!(language, "closed_network.certificate"),
            RefusalReason::Credential => message!(language, "closed_network.credential"),
            RefusalReason::Unspecified => message!(language, "closed_network.unknown"),
        };
        message!(
            language,
            "closed_network.refusal",
            step = self.step,
            command = plain(command.clone()),
            target = plain(port.map_or_else(|| host.clone(), |port| format!("{host}:{port}"))),
            reason,
            count = *count,
            allow = plain(self.allowing_line())
        )
    }
}

impl Refusals {
    /// Returns a line for each refusal that fits into `bytes`, and one more line for the others.
    pub fn describe(&self, language: Language, mut bytes: usize) -> Vec<String> {
        let all = self.listed.iter().map(|refused| refused.describe(language));
        let mut lines: Vec<String> =
            all.take_while(|line| bytes.checked_sub(line.len()).inspect(|left| bytes = *left).is_some()).collect();
        let count = self.listed.len() - lines.len() + self.unlisted as usize;
        lines.extend((count > 0).then(|| message!(language, "closed_network.more", count)));
        lines
    }

    pub(super) fn apply_reported(&mut self, step: &str, reported: &NetworkRefusals) {
        self.unlisted = self.unlisted.saturating_add(reported.unlisted);
        for what in &reported.listed {
            let is_same = |known: &Refused| {
                known.step == step && NetworkRefusal { count: what.count, ..known.what.clone() } == *what
            };
            match self.listed.iter().position(is_same) {
                Some(at) => self.listed[at].what.count = self.listed[at].what.count.saturating_add(what.count),
                None if self.listed.len() < MOST_LISTED => {
                    self.listed.push(Refused { step: step.to_owned(), what: what.clone() });
                }
                None => self.unlisted = self.unlisted.saturating_add(what.count),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reported(hosts: impl IntoIterator<Item = String>) -> NetworkRefusals {
        let refusal = |host: String| NetworkRefusal {
            entry: host.clone(),
            host,
            port: Some(443),
            reason: RefusalReason::NotListed.into(),
            command: "test".to_owned(),
            count: 1,
        };
        NetworkRefusals { listed: hosts.into_iter().map(refusal).collect(), unlisted: 0 }
    }

    #[test]
    fn repeats_are_counted_and_a_host_stays_text() {
        let mut refusals = Refusals::default();
        for (step, host) in [("checks", "a.example"), ("checks", "a.example"), ("build", "`\n@all")] {
            refusals.apply_reported(step, &reported([host.to_owned()]));
        }
        assert_eq!(
            refusals.describe(Language::English, usize::MAX),
            [
                r#"checks (test): `a.example:443`, not an allowed host, 2 times. To allow it: `hosts = ["a.example"]`"#,
                r#"build (test): `??@all:443`, not an allowed host. To allow it: `hosts = ["??@all"]`"#
            ]
        );
        assert!(refusals.describe(Language::Japanese, usize::MAX)[0].contains("2 回。許可するには: `hosts"));
    }

    #[test]
    fn what_is_left_out_is_counted() {
        let mut refusals = Refusals::default();
        refusals.apply_reported("checks", &reported((0..MOST_LISTED + 5).map(|n| format!("{n}.example"))));
        assert_eq!((refusals.listed.len(), refusals.unlisted), (MOST_LISTED, 5));
        assert_eq!(refusals.describe(Language::English, 100)[1..], ["… and 204 more"]);
    }
}
