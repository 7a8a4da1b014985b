//! The names of pools.

pub const DEFAULT_POOL: &str = "default";
const LOCAL_PREFIX: &str = "local-";

/// Names the pool of a worker that a command starts. `digest` stands for that worker's environment.
pub fn local_pool(digest: &str) -> String {
    format!("{LOCAL_PREFIX}{digest}")
}

/// Returns true for a name from `local_pool`. An order's subject tells nothing else about its pool.
pub(crate) fn is_local_pool(name: &str) -> bool {
    name.starts_with(LOCAL_PREFIX)
}
