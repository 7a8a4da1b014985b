//! The JSON of the files and the script of a run's evidence.

use atta_wire::{Attachment, Proof, Steps, StepsRun};
use schemars::JsonSchema;
use serde::Serialize;

use crate::features::evidence::pairs::{Pair, pairs};

#[derive(Debug, Serialize, JsonSchema)]
pub struct FileView {
    pub name: String,
    /// The SHA-256 of the content, by which the console serves the file.
    pub id: String,
    pub is_picture: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct PairView {
    pub name: String,
    pub before: Option<FileView>,
    pub after: Option<FileView>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ScriptView {
    pub text: String,
    /// The end of its output without the change.
    pub before: Option<String>,
    pub after: Option<String>,
}

impl FileView {
    pub(super) fn of(file: &Attachment) -> Self {
        Self { name: file.name.clone(), id: file.blob.clone(), is_picture: !file.picture_ending.is_empty() }
    }
}

impl PairView {
    pub(super) fn all_of(proof: &Proof) -> Vec<Self> {
        let view = |Pair { name, before, after }: Pair| Self {
            name: name.to_owned(),
            before: before.map(FileView::of),
            after: after.map(FileView::of),
        };
        pairs(proof).into_iter().map(view).collect()
    }
}

impl ScriptView {
    pub(super) fn of(steps: &Steps) -> Self {
        let output = |seen: &Option<StepsRun>| seen.as_ref().map(|seen| seen.output.clone());
        Self { text: steps.script.clone(), before: output(&steps.before), after: output(&steps.after) }
    }
}
