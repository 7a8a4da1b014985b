//! A step's path names it within its run: `review`, `follow/watch` or `items[42]/review`.

pub fn parent(path: &str) -> Option<&str> {
    path.rsplit_once('/').map(|(parent, _)| parent)
}

/// Of the step itself, as its flow file has it.
pub fn name(path: &str) -> &str {
    let last = path.rsplit('/').next().unwrap_or(path);
    last.split('[').next().unwrap_or(last)
}

/// The name of the step of the run's own flow that it is or lies in.
pub fn outermost(path: &str) -> &str {
    name(path.split('/').next().unwrap_or(path))
}

pub fn sibling(path: &str, name: &str) -> String {
    parent(path).map_or_else(|| name.to_owned(), |parent| format!("{parent}/{name}"))
}

/// Whether `path` is the step `outer`, or lies in it.
pub fn is_within(path: &str, outer: &str) -> bool {
    path.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '[']))
}

/// The key of the work item that it lies in.
pub fn item(path: &str) -> Option<&str> {
    Some(path.split_once('[')?.1.split_once(']')?.0)
}
