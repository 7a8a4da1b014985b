//! Puts the files from before and after a change side by side, for people and for roles.

use atta_text::markdown::line;
use atta_text::{english, fenced, message, tail};
use atta_wire::{Attachment, Brief, Proof, StepsRun};

use crate::run::Run;

/// With these limits, the section fits into a description beside its other parts.
const MOST_SHOWN: usize = 8;
const OUTPUT_BYTES: usize = 600;
const SCRIPT_BYTES: usize = 3000;
/// A role has to open each of them.
const MOST_FOR_ROLES: usize = 12;

pub struct Pair<'a> {
    pub name: &'a str,
    pub before: Option<&'a Attachment>,
    pub after: Option<&'a Attachment>,
}

impl Pair<'_> {
    pub fn has_picture(&self) -> bool {
        self.before.into_iter().chain(self.after).any(|file| !file.picture_ending.is_empty())
    }
}

fn runs(proof: &Proof) -> [Option<&StepsRun>; 2] {
    proof.steps.as_ref().map_or([None, None], |steps| [steps.before.as_ref(), steps.after.as_ref()])
}

/// Pairs the files by name. Those that have a side before the change come first.
pub fn pairs(proof: &Proof) -> Vec<Pair<'_>> {
    let [before, after] = runs(proof).map(|seen| seen.into_iter().flat_map(|seen| &seen.files));
    let before = before.chain(proof.before.iter().flat_map(|check| &check.artifacts));
    let mut pairs = Vec::from_iter(before.map(|file| Pair { name: &file.name, before: Some(file), after: None }));
    for file in after.chain(&proof.artifacts) {
        match pairs.iter_mut().find(|pair| pair.name == file.name && pair.after.is_none()) {
            Some(pair) => pair.after = Some(file),
            None => pairs.push(Pair { name: &file.name, before: None, after: Some(file) }),
        }
    }
    pairs
}

/// Returns all files of the run's evidence and of its checks.
pub fn files(run: &Run) -> impl Iterator<Item = &Attachment> {
    let paired = run.evidence.proofs.iter().flat_map(pairs).flat_map(|pair| pair.before.into_iter().chain(pair.after));
    paired.chain(run.history.parts().flat_map(|part| part.checks()).flat_map(|check| &check.artifacts))
}

/// The edge replaces this text in a write.
pub fn placeholder(picture: &Attachment) -> String {
    format!("![{0}](atta-picture:{0})", picture.name)
}

/// Returns the section for a pull request or a ticket, and the pictures that it has placeholders for.
pub(crate) fn section(run: &Run) -> (String, Vec<Attachment>) {
    let (mut parts, mut pictures, mut room) = (Vec::new(), Vec::new(), MOST_SHOWN);
    for proof in run.evidence.proofs.iter().filter(|proof| !proof.after.is_empty()) {
        let mut cell = |side: &str, file: Option<&Attachment>| {
            let Some(file) = file.filter(|file| !file.picture_ending.is_empty()) else { return "—".to_owned() };
            let picture =
                Attachment { name: format!("atta-{side}-{:.12}.{}", file.blob, file.picture_ending), ..file.clone() };
            let text = placeholder(&picture);
            pictures.extend((!pictures.contains(&picture)).then_some(picture));
            text
        };
        let all = pairs(proof);
        let shown = all.iter().filter(|pair| pair.has_picture()).take(room);
        let rows =
            Vec::from_iter(shown.map(|pair| (line(pair.name), cell("before", pair.before), cell("after", pair.after))));
        let is_wanted = room > 0 && (!all.is_empty() || proof.steps.is_some());
        let [before, after] = runs(proof)
            .map(|seen| seen.map(|seen| tail(&seen.output, OUTPUT_BYTES)).filter(|text| !text.is_empty()).map(fenced));
        // A long script would crowd out the rest, and only one fits.
        let script = proof.steps.as_ref().filter(|steps| parts.is_empty() && steps.script.len() <= SCRIPT_BYTES);
        parts.extend(is_wanted.then(|| {
            message!(
                run.language(),
                "before_after.item",
                title = run.items.get(&proof.item).filter(|_| run.items.has_children()).map(|task| line(&task.title)),
                rows,
                more = all.len() - rows.len(),
                before,
                after,
                script = script.map(|steps| fenced(&steps.script)),
            )
        }));
        room = room.saturating_sub(rows.len().max(usize::from(is_wanted)));
    }
    (parts.iter().map(|part| format!("\n\n{}", part.trim_end())).collect(), pictures)
}

/// Gives a role the pairs, and the artifacts of the checks that have sent the work back to it.
pub(crate) fn show(run: &Run, brief: &mut Brief) {
    let named = |file: &Attachment, when: &str| Attachment {
        name: english!("evidence.file", name = file.name, when),
        ..file.clone()
    };
    let failed = brief.objections.iter().flat_map(|from| &from.checks).flat_map(|check| &check.artifacts);
    let mut files = Vec::from_iter(failed.map(|file| named(file, "check")));
    for proof in run.evidence.proofs.iter().filter(|proof| run.item().is_none_or(|item| item == proof.item)) {
        let is_current = proof.after == run.work.head.tree;
        for pair in pairs(proof) {
            files.extend(pair.before.map(|file| named(file, "before")));
            files.extend(pair.after.filter(|_| is_current).map(|file| named(file, "after")));
        }
        if let ([Some(before), Some(after)], true) = (runs(proof), is_current) {
            brief.circumstances.push(english!("evidence.script_output", before = before.output, after = after.output));
        }
    }
    files.truncate(MOST_FOR_ROLES);
    brief.evidence_files = files;
}
