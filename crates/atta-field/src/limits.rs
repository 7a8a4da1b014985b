//! The limits on a deposit, and on a file of deposits.

use std::ops::RangeInclusive;

use atta_text::english;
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
/// Only so many frames of a stack are read.
pub const STACK_FRAMES: usize = 1000;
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
                return Err(Problem::new(english!("deposit.empty", key), english!("deposit.empty_hint")));
            }
            if text.len() > most {
                return Err(Problem::new(english!("deposit.too_long", key, most), english!("deposit.too_long_hint")));
            }
        }
        let (message, hint) = if !(-STRENGTH..=STRENGTH).contains(&self.strength) {
            (english!("deposit.bad_strength", strength = STRENGTH.to_string()), english!("deposit.bad_strength_hint"))
        } else if !HALF_LIFE_DAYS.contains(&self.half_life_days) {
            let (least, most) = HALF_LIFE_DAYS.into_inner();
            (
                english!("deposit.bad_half_life", least = least.to_string(), most = most.to_string()),
                english!("deposit.bad_half_life_hint"),
            )
        } else if self.at.duration_since(now) > AHEAD {
            (english!("deposit.in_future", at = self.at), english!("deposit.in_future_hint"))
        } else if self.at < Timestamp::UNIX_EPOCH {
            (english!("deposit.before_1970", at = self.at), english!("deposit.before_1970_hint"))
        } else if serde_json::to_vec(&self.metadata).is_ok_and(|json| json.len() > METADATA_BYTES) {
            (
                english!("deposit.metadata_too_large", metadata_bytes = METADATA_BYTES),
                english!("deposit.metadata_too_large_hint"),
            )
        } else {
            return Ok(());
        };
        Err(Problem::new(message, hint))
    }
}
