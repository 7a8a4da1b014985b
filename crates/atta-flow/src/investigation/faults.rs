//! What may not stand in a report or its comment.

use std::sync::LazyLock;

use regex::Regex;

use super::evidence::{Claim, Item, Place};
use crate::personal::contacts_in;
use crate::text::narrow;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is fixed")
}

static CODE: LazyLock<Regex> = LazyLock::new(|| pattern("`[^`\n]+`"));
static LEFTOVER: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"(?-u:\b(?:TODO|TBD|FIXME|XXX+|WIP)\b)",
        r"\{\{[^}]*\}\}",
        r"(?i-u:[<\[](?:insert|placeholder|fill in|your |todo|tbd))",
        r"(?i-u:lorem ipsum|note to self|working note|fill (?:this )?in later)",
        "[○〇◯]{2}|ここに.{0,12}(?:記入|記載|書く)|作業メモ|自分用メモ|(?:後|あと)で(?:書く|埋める|追記)",
    ];
    pattern(&forms.join("|"))
});
static HEADING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^ {0,3}(?:#{1,6} |#{2,6}[^#]|h[1-6]\. )|[^\n]\n {0,3}(?:={3,}|-{3,}) *$"));
/// An M1 Mac and the F5 key are no evidence.
static ID: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u:\b)([TMFP][0-9]+)(?-u:\b)( ?(?:Mac|chip|key|チップ|キー))?"));

fn in_prose(text: &str) -> Vec<String> {
    let plain = narrow(text);
    let prose = CODE.replace_all(&plain, "");
    let leftover =
        LEFTOVER.find(&prose).map(|found| format!("a placeholder or working note is left in it ({})", found.as_str()));
    let contact = |what: &str| if what == "[email]" { "it holds an e-mail address" } else { "it holds a phone number" };
    leftover.into_iter().chain(contacts_in(text).map(|what| contact(what).to_owned())).collect()
}

fn lacking<'a>(places: &'a [Place], absent: &'a [String]) -> impl Iterator<Item = String> + 'a {
    let places = places.iter().map(Place::to_string);
    places.filter(|place| absent.contains(place)).map(|place| format!("{place} is not in the commit"))
}

/// `absent` has the places that the reporter cites and the commit lacks.
pub(super) fn of_claim(claim: &Claim, evidence: &[Item], absent: &[String]) -> Vec<String> {
    let cites = |id: &String| match evidence.iter().find(|item| item.id == *id) {
        None => Some(format!("there is no evidence {id}")),
        Some(Item { absent: true, place: Some(place), .. }) => {
            Some(format!("{id} cites {place}, which is not in the commit"))
        }
        Some(_) => None,
    };
    let incomplete = match claim.kind.as_str() {
        "confirmed" if claim.evidence.is_empty() => Some("it is confirmed, but cites no evidence"),
        "inferred" if claim.confidence.is_empty() => Some("it is inferred, but has no `confidence`"),
        "unverified" if claim.check.iter().any(String::is_empty) => {
            Some("it is unverified, but lacks `who`, `where` or `how`")
        }
        _ => None,
    };
    let cited = claim.evidence.iter().filter_map(cites).chain(lacking(&claim.places, absent));
    cited
        .chain(incomplete.map(str::to_owned))
        .chain(in_prose(&format!("{}\n{}", claim.text, claim.check.join("\n"))))
        .collect()
}

pub(super) fn of_comment(comment: &str, evidence: &[Item], absent: &[String]) -> Vec<String> {
    let (plain, mut faults) = (narrow(comment), in_prose(comment));
    faults.extend(comment.trim().is_empty().then(|| "it is empty".to_owned()));
    faults.extend(HEADING.is_match(&plain).then(|| "it has a heading".to_owned()));
    let is_evidence =
        |id: &str, before: &str| evidence.iter().any(|item| item.id == id) || before.ends_with(['[', '(']);
    let id = ID
        .captures_iter(&plain)
        .find(|found| found.get(2).is_none() && is_evidence(&found[1], &plain[..found.get_match().start()]));
    faults.extend(id.map(|found| format!("it names the evidence id {}", &found[1])));
    faults.extend(lacking(&Place::in_prose(comment), absent));
    faults
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_is_refused_for_what_it_holds_and_not_for_what_only_looks_like_it() {
        let evidence = [Item { id: "M1".into(), text: String::new(), place: None, absent: false }];
        let faults = |comment: &str| of_comment(comment, &evidence, &[]).join("; ");
        for (comment, fault) in [
            ("＃＃原因\n丸め", "heading"),
            ("Cause\n=====", "heading"),
            ("原因はＭ１のとおり", "evidence id M1"),
            ("It rounds [F9].", "evidence id F9"),
            ("○○画面で起きます", "placeholder"),
            ("It rounds. TODO: check", "placeholder"),
        ] {
            assert!(faults(comment).contains(fault), "{comment}");
        }
        assert_eq!(faults("#12 is alike. On an M1 Mac, F5 reloads it, and a `TODO` in the code says so.\n\n- P2"), "");
    }
}
