//! The names of pools.

pub const DEFAULT_POOL: &str = "default";
/// The name of a pool that a command started begins with this.
pub const LOCAL_POOLS: &str = "local-";
