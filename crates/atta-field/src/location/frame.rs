//! The frames of an error's stack, as a deposit has them.

use serde::{Deserialize, Serialize};

use super::nature::is_vendored;
use super::{Code, Mapping, Tree};
use crate::limits::STACK_FRAMES;
use crate::{Deposit, meta};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Frame {
    pub path: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub function: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
    /// The source does not take it for the application's code. That can be wrong, so it only makes matching stricter.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub foreign: bool,
}

impl Frame {
    /// Returns `None` for a deposit that has no stack.
    pub fn stack_of(deposit: &Deposit) -> Option<Vec<Self>> {
        let mut stack = Vec::<Self>::deserialize(deposit.metadata.get(meta::STACK)?).ok()?;
        stack.truncate(STACK_FRAMES);
        // A script may have used the key for something else.
        stack.iter().all(|frame| !frame.path.is_empty()).then_some(stack)
    }

    pub(crate) fn at(code: &Code) -> Self {
        Self { path: code.file.clone(), function: code.function.clone().unwrap_or_default(), ..Self::default() }
    }

    pub fn location(&self) -> String {
        if self.function.is_empty() { self.path.clone() } else { format!("{}::{}", self.path, self.function) }
    }
}

impl Tree {
    /// Returns a deposit's stack. A frame that its service's folder settles has the repository's path.
    pub fn stack_of(&self, deposit: &Deposit) -> Option<Vec<Frame>> {
        let settle = |frame: Frame| match self.in_service(deposit.services(), &frame.path, frame.foreign) {
            Some(path) => Frame { path, foreign: false, ..frame },
            None => frame,
        };
        Some(Frame::stack_of(deposit)?.into_iter().map(settle).collect())
    }

    /// Returns the frames that are files of the repository, under those files' names. Vendored code comes last.
    pub fn own_frames(&self, stack: &[Frame]) -> Vec<Frame> {
        let own = |frame: &Frame| match self.find_frame(&frame.path, frame.foreign) {
            (path, Mapping::Mapped) => Some(Frame { path, ..frame.clone() }),
            (_, Mapping::Unmapped | Mapping::Ambiguous) => None,
        };
        let mut frames: Vec<Frame> = stack.iter().filter_map(own).collect();
        frames.sort_by_key(|frame| is_vendored(&frame.path));
        frames
    }
}
