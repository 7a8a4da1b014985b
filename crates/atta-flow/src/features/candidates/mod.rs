//! A contest: several sessions of a writing role try the same step side by side, and one of them is picked.
//!
//! It has up to three rounds at the step's path: the candidates, the checks on each, and the judge. None of these has an
//! outcome. A last round then takes the picked candidate's result, and ends as if that session had been the only one.

mod entries;
pub(super) mod stages;

pub const JUDGE: &str = "judge";
pub const MAX_CANDIDATES: u32 = 8;
