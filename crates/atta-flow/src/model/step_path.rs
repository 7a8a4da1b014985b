//! The syntax of a step's path: names joined by `/`, where an `each` step carries its item's key in brackets.

use super::ids::{ItemKey, StepPath};

fn without_item(segment: &str) -> &str {
    segment.split('[').next().unwrap_or(segment)
}

impl StepPath {
    /// Returns the path of the `call` or `each` step that this step lies in.
    pub fn parent(&self) -> Option<Self> {
        self.rsplit_once('/').map(|(parent, _)| parent.into())
    }

    /// Returns the names along the path, from the run's own flow inwards.
    pub(crate) fn names(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.split('/').map(without_item)
    }

    /// Returns the step's own name, as its flow file has it.
    pub fn name(&self) -> &str {
        self.names().next_back().unwrap_or_default()
    }

    /// Returns the step of the run's own flow that this step is, or lies in.
    pub fn outermost(&self) -> &str {
        self.names().next().unwrap_or_default()
    }

    pub fn is_nested(&self) -> bool {
        self.contains('/')
    }

    pub(crate) fn child(&self, name: &str) -> Self {
        format!("{self}/{name}").into()
    }

    pub(crate) fn sibling(&self, name: &str) -> Self {
        self.parent().map_or_else(|| name.into(), |parent| parent.child(name))
    }

    /// Returns the path of this `each` step for one of its items.
    pub(crate) fn for_item(&self, item: &ItemKey) -> Self {
        format!("{}[{item}]", self.name()).into()
    }

    /// Returns true if this step is `outer`, or lies in it.
    pub(crate) fn is_within(&self, outer: &Self) -> bool {
        self.strip_prefix(outer.as_str()).is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '[']))
    }

    /// Returns the work item that the step lies in.
    pub fn item(&self) -> Option<ItemKey> {
        Some(self.split_once('[')?.1.split_once(']')?.0.into())
    }
}
