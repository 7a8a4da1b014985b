//! The frames of an error's stack, as a deposit has them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::nature::is_vendored;
use super::path::{self, Path};
use super::{Code, Mapping, Tree};
use crate::limits::STACK_FRAMES;
use crate::{Deposit, meta};

/// Deployments often give the repository's root one of these names.
const USUAL_ROOTS: [&str; 9] = ["app", "src", "code", "current", "task", "workspace", "www", "html", "wwwroot"];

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
        let foreign = self.foreign_frames(stack.iter().map(|frame| (frame.path.as_str(), frame.foreign)));
        let own = |(frame, foreign): (&Frame, bool)| match self.find_frame(&frame.path, foreign) {
            (path, Mapping::Mapped) => Some(Frame { path, ..frame.clone() }),
            (_, Mapping::Unmapped | Mapping::Ambiguous) => None,
        };
        let mut frames: Vec<Frame> = stack.iter().zip(foreign).filter_map(own).collect();
        frames.sort_by_key(|frame| is_vendored(&frame.path));
        frames
    }

    /// Says of each frame whether it is foreign. Any path with its name fits a file at the repository's root. So such
    /// a frame is foreign too, unless most of the stack's files in its folder are the repository's.
    pub(crate) fn foreign_frames<'a>(&self, stack: impl Iterator<Item = (&'a str, bool)>) -> Vec<bool> {
        let mut votes = BTreeMap::<Vec<String>, i32>::new();
        let vote = |(location, foreign)| {
            let text = path::split(location).0;
            let mut path = Path::read(text);
            if foreign || !path.rooted || path.library().is_some() || text.ends_with('>') {
                return (foreign, None);
            }
            let ((file, mapping), _) = (self.find_frame(text, false), path.parts.pop());
            *votes.entry(path.parts.clone()).or_default() += if mapping == Mapping::Unmapped { -1 } else { 1 };
            let is_usual = path.parts.last().is_some_and(|folder| USUAL_ROOTS.contains(&folder.as_str()));
            (false, (mapping == Mapping::Mapped && !file.contains('/') && !is_usual).then_some(path.parts))
        };
        let frames = Vec::from_iter(stack.map(vote));
        frames.into_iter().map(|(foreign, folder)| foreign || folder.is_some_and(|it| votes[&it] <= 0)).collect()
    }
}
