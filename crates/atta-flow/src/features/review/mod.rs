//! Reviews and their findings.

pub(crate) mod findings;
pub(crate) mod gates;
