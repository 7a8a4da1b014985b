//! The limits on a deposit, and on a file of deposits.

use std::ops::RangeInclusive;

use atta_wire::Problem;
use jiff::{SignedDuration, Timestamp};

use crate::Deposit;

pub const FILE_BYTES: usize = 256 << 20;
pub const FILE_DEPOSITS: usize = 1_000_000;
pub const SCOPE_BYTES: usize = 64;
pub const WORKER_BYTES: usize = 128;
pub const ID_BYTES: usize = 1024;
/// This is large because an SQL query is also a location.
pub const LOCATION_BYTES: usize = 16 << 10;
pub const METADATA_BYTES: usize = 64 << 10;
pub const STRENGTH: f64 = 1e6;
pub const HALF_LIFE_DAYS: RangeInclusive<f64> = 1e-5..=36_500.0;
/// How far in the future a deposit may be. This allows for a local time that was written without its offset.
pub const AHEAD: SignedDuration = SignedDuration::from_hours(24);

impl Deposit {
    pub fn check(&self, now: Timestamp) -> Result<(), Problem> {
        for (key, text, most) in [
            ("scope", &self.scope, SCOPE_BYTES),
            ("location", &self.location, LOCATION_BYTES),
            ("worker", &self.worker, WORKER_BYTES),
            ("id", &self.id, ID_BYTES),
        ] {
            if text.trim().is_empty() && key != "id" {
                return Err(Problem::new(format!("`{key}` is empty"), "fill it in"));
            }
            if text.len() > most {
                return Err(Problem::new(format!("`{key}` is longer than {most} bytes"), "shorten it"));
            }
        }
        let (message, hint) = if !(-STRENGTH..=STRENGTH).contains(&self.strength) {
            (format!("`strength` is not between -{STRENGTH} and {STRENGTH}"), "a production error is 2.0")
        } else if !HALF_LIFE_DAYS.contains(&self.half_life_days) {
            let (least, most) = HALF_LIFE_DAYS.into_inner();
            (format!("`half_life_days` is not between {least} and {most}"), "leave it out to get 14")
        } else if self.at.duration_since(now) > AHEAD {
            (format!("`at` is more than a day in the future: {}", self.at), "check the sender's clock")
        } else if self.at < Timestamp::UNIX_EPOCH {
            (format!("`at` is before 1970: {}", self.at), "leave it out to get the current time")
        } else if serde_json::to_vec(&self.metadata).is_ok_and(|json| json.len() > METADATA_BYTES) {
            (format!("`metadata` is larger than {METADATA_BYTES} bytes"), "link to the rest with `url`")
        } else {
            return Ok(());
        };
        Err(Problem::new(message, hint))
    }
}
