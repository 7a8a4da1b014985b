//! Finds what a report or its comment must not contain.

use atta_screen::personal::contacts_in;
use atta_text::{english, narrow};

use super::evidence::{Claim, Item, Place, catalogue};
use crate::run::{RoundPart, Run};

atta_text::patterns! {
    CODE = "`[^`\n]+`";
    LEFTOVER = {
        let forms = [
            r"(?-u:\b(?:TODO|TBD|FIXME|XXX+|WIP)\b)",
            r"\{\{[^}]*\}\}",
            r"(?i-u:[<\[](?:insert|placeholder|fill in|your |todo|tbd))",
            r"(?i-u:lorem ipsum|note to self|working note|fill (?:this )?in later)",
            "[○〇◯]{2}|ここに.{0,12}(?:記入|記載|書く)|作業メモ|自分用メモ|(?:後|あと)で(?:書く|埋める|追記する)",
        ];
        forms.join("|")
    };
    HEADING = r"(?m)^ {0,3}(?:#{1,6} |#{2,6}[^#]|h[1-6]\. )|[^\n]\n {0,3}(?:={3,}|-{3,}) *$";
    /// Matches an evidence id. The optional groups recognise an M1 Mac and the F5 key, which are not ids.
    ID = r"(Apple )?(?-u:\b)([TMFP][0-9]+)(?-u:\b)( ?(?:Mac|chip|key|チップ|キー))?";
    CITATION = r"(?:\[|[Ss]ee )([TMFP][0-9]+)(?-u:\b)";
}

/// The facts that a text is checked against.
pub(super) struct Facts {
    pub evidence: Vec<Item>,
    /// The places that any role has cited and the commit lacks.
    absent: Vec<String>,
    /// The ticket's text. A word that it has, such as the TODO in "TODO list", is not a leftover placeholder.
    ticket: String,
}

impl Facts {
    pub fn of(run: &Run) -> Self {
        let absent =
            run.history.parts().filter_map(RoundPart::role_result).flat_map(|result| result.absent.clone()).collect();
        Self { evidence: catalogue(run), absent, ticket: narrow(&run.task().body) }
    }

    fn knows(&self, id: &str) -> bool {
        self.evidence.iter().any(|item| item.id == id)
    }

    /// Returns the words that must not be there, each with the reason.
    fn blemishes(&self, text: &str) -> Vec<(String, String)> {
        let plain = narrow(text);
        let prose = CODE.replace_all(&plain, "");
        let leftovers =
            LEFTOVER.find_iter(&prose).map(|found| found.as_str()).filter(|words| !self.ticket.contains(words));
        let leftovers = leftovers.map(|words| (words.to_owned(), english!("investigation.fault_placeholder", words)));
        let ids = CITATION.captures_iter(&prose).map(|found| found[1].to_owned()).filter(|id| !self.knows(id));
        let places = Place::in_prose(text).into_iter().filter(|(place, _)| self.absent.contains(&place.to_string()));
        let places = places.map(|(place, words)| (words, english!("investigation.fault_absent_place", place)));
        leftovers
            .chain(ids.map(|id| (id.clone(), english!("investigation.fault_unknown_evidence", id))))
            .chain(places)
            .collect()
    }

    /// Removes those words from a text. Only the reporter is asked to fix its text, so this is for the other roles.
    pub fn scrub(&self, text: &str) -> String {
        let blemishes = self.blemishes(text);
        let start = if blemishes.is_empty() { text.to_owned() } else { narrow(text) };
        blemishes.into_iter().fold(start, |text, (words, _)| text.replace(&words, "…"))
    }

    fn in_prose(&self, text: &str) -> Vec<String> {
        let contact = |what: &str| {
            if what == "[email]" {
                english!("investigation.fault_email")
            } else {
                english!("investigation.fault_phone")
            }
        };
        self.blemishes(text).into_iter().map(|(_, why)| why).chain(contacts_in(text).map(contact)).collect()
    }

    pub fn of_claim(&self, claim: &Claim) -> Vec<String> {
        let cites = |id: &String| match self.evidence.iter().rfind(|item| item.id == *id) {
            None => Some(english!("investigation.fault_unknown_evidence", id)),
            Some(Item { absent: true, place: Some(place), .. }) => {
                Some(english!("investigation.fault_cites_absent_place", id, place))
            }
            Some(_) => None,
        };
        let incomplete = match claim.kind.as_str() {
            "confirmed" if claim.evidence.is_empty() => Some(english!("investigation.fault_no_evidence")),
            "inferred" if claim.confidence.is_empty() => Some(english!("investigation.fault_no_confidence")),
            "unverified" if claim.check.iter().any(String::is_empty) => {
                Some(english!("investigation.fault_no_way_to_verify"))
            }
            _ => None,
        };
        let places = claim.places.iter().map(Place::to_string).filter(|place| self.absent.contains(place));
        let cited = claim
            .evidence
            .iter()
            .filter_map(cites)
            .chain(places.map(|place| english!("investigation.fault_absent_place", place)));
        cited.chain(incomplete).chain(self.in_prose(&format!("{}\n{}", claim.text, claim.check.join("\n")))).collect()
    }

    pub fn of_comment(&self, comment: &str) -> Vec<String> {
        let (plain, mut faults) = (narrow(comment), self.in_prose(comment));
        faults.extend(comment.trim().is_empty().then(|| english!("investigation.fault_empty")));
        faults.extend(HEADING.is_match(&plain).then(|| english!("investigation.fault_heading")));
        let prose = CODE.replace_all(&plain, "");
        let id =
            ID.captures_iter(&prose).find(|found| found.get(1).or(found.get(3)).is_none() && self.knows(&found[2]));
        faults.extend(id.map(|found| english!("investigation.fault_evidence_id", id = &found[2])));
        faults
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_is_refused_for_what_it_holds_and_not_for_what_only_looks_like_it() {
        let evidence = vec![Item { id: "M1".into(), text: String::new(), place: None, absent: false }];
        let facts = Facts { evidence, absent: vec!["gone.py:9".into()], ticket: "The WIP limit".into() };
        let faults = |comment: &str| facts.of_comment(comment).join("; ");
        assert_eq!(facts.scrub("TBD: gone.py:2-9 [M7] [M1]"), "…: … […] [M1]");
        for (comment, fault) in [
            ("＃＃原因\n丸め", "heading"),
            ("Cause\n=====", "heading"),
            ("原因はＭ１のとおり", "evidence id M1"),
            ("It rounds [F9].", "no evidence F9"),
            ("○○画面で起きます", "placeholder"),
            ("It rounds. TODO: check", "placeholder"),
        ] {
            assert!(faults(comment).contains(fault), "{comment}");
        }
        assert_eq!(
            faults("#12 is alike. On an M1 Mac, (F5) reloads the WIP limit, and a `TODO` in the code says so.\n\n- P2"),
            ""
        );
    }
}
