//! Limits what one attempt may store, so that a pool cannot fill the broker that all pools share.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use atta_flow::model::Micros;
use atta_wire::Permit;

use crate::RunKey;
use crate::permits::run_of;

const ATTEMPT_BYTES: usize = 1 << 30;
/// An attempt that has used up its allowance can still report that.
const REPORT_BYTES: usize = 1 << 20;
/// The broker also stores a heading with each message.
const LEAST_BYTES: usize = 1 << 10;
/// Other workers read every pause and every download host, so a new one counts as this much.
pub(super) const ENTRY_BYTES: usize = 4 << 20;
/// An attempt is forgotten after this long without a write.
const FORGET_MICROS: i64 = Micros::PER_DAY;
/// Old attempts are looked for at most this often.
const SWEEP_MICROS: i64 = 3600 * 1_000_000;

/// Each engine counts by itself.
#[derive(Default)]
pub(super) struct Allowances {
    used: HashMap<(RunKey, u32), (usize, Micros)>,
    swept: Micros,
}

impl Allowances {
    pub fn charge(&mut self, permit: &Permit, bytes: usize, is_report: bool, now: Micros) -> Result<()> {
        if now.0 - self.swept.0 > SWEEP_MICROS {
            self.used.retain(|_, (_, last)| now.0 - last.0 < FORGET_MICROS);
            self.swept = now;
        }
        let (used, last) = self.used.entry((run_of(permit), permit.attempt)).or_default();
        let (wanted, most) = (*used + bytes.max(LEAST_BYTES), ATTEMPT_BYTES + if is_report { REPORT_BYTES } else { 0 });
        *last = now;
        ensure!(wanted <= most, "an attempt may store at most {} MiB in the broker", ATTEMPT_BYTES >> 20);
        *used = wanted;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_attempt_that_has_stored_its_allowance_can_only_report_and_others_go_on() {
        let (mut allowances, now) = (Allowances::default(), Micros(1));
        let [first, second] = [1, 2].map(|attempt| Permit { attempt, ..Permit::default() });
        let mut charge = |permit, bytes, is_report| allowances.charge(permit, bytes, is_report, now).is_ok();
        assert!(charge(&first, ATTEMPT_BYTES, false));
        assert_eq!([charge(&first, 0, false), charge(&second, 1, false)], [false, true]);
        assert_eq!([charge(&first, REPORT_BYTES, true), charge(&first, 0, true)], [true, false]);
    }
}
