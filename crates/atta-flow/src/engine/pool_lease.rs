//! What a pool may do with a lease. Its pods run a branch's code, so the clerk believes them only this far.

use std::time::Duration;

use atta_text::{dollars, english};
use atta_wire::{Grant, Lease, Permit, Spend};

use super::accounts::with_overshoot;
use crate::model::Micros;

/// A worker gets this long to claim an order, and to store its work after its lease has ended. It also covers the
/// difference between two engines' clocks.
const GRACE: Duration = Duration::from_secs(10 * 60);

/// A lease is forgotten after two days, so an old offer could otherwise be claimed again.
pub fn may_claim(offer: &Permit, now: Micros) -> bool {
    now.since(Micros(offer.offered_at)) < GRACE
}

/// Returns true while the holder's permit may read the repository and store anything.
pub fn is_in_force(lease: &Lease, now: Micros) -> bool {
    now.since(Micros(lease.renewed_at)) < GRACE
}

pub fn is_held(lease: &Lease, now: Micros) -> bool {
    !lease.worker.is_empty() && lease.ends_at.is_none_or(|end| now.0 < end)
}

fn end_by(lease: &mut Lease, end: Micros) {
    lease.ends_at = Some(lease.ends_at.map_or(end.0, |known| known.min(end.0)));
}

/// Returns false if the worker must stop. A lease that has ended stays as it is, so the sweeper takes it away.
pub fn renew(lease: &mut Lease, mut spend: Option<Spend>, now: Micros) -> bool {
    if !is_held(lease, now) {
        return false;
    }
    bound(lease, &mut spend);
    (lease.spend, lease.renewed_at) = (spend, now.0);
    if lease.recalled {
        end_by(lease, now.after(GRACE));
    }
    !lease.recalled
}

/// Records the money that a session has got, and starts its time. Only the first grant counts.
pub fn grant(lease: &mut Lease, grant: Grant, permit: &Permit, now: Micros) -> Grant {
    end_by(lease, now.after(Duration::from_millis(permit.longest_millis)));
    *lease.grant.get_or_insert(grant)
}

/// Ends the lease of an attempt whose report has been sent.
pub fn close(lease: &mut Lease) {
    lease.ends_at = Some(0);
}

/// Lowers `spend` to what the session can have spent. If it was more, this returns a note that says so.
pub fn bound(lease: &Lease, spend: &mut Option<Spend>) -> Option<String> {
    let spend = spend.as_mut()?;
    // A negative price would take other runs' spending off the day's total.
    for usage in &mut spend.models {
        usage.usd = usage.usd.filter(|usd| usd.is_finite() && *usd >= 0.0);
    }
    let reserved = lease.grant.and_then(|grant| grant.usd);
    let (reported, most) = (spend.billed_usd(), reserved.map_or(0.0, with_overshoot));
    if reported <= most {
        return None;
    }
    let mut left = most;
    for usd in spend.models.iter_mut().filter_map(|usage| usage.usd.as_mut()) {
        *usd = usd.min(left);
        left -= *usd;
    }
    spend.partial = true;
    let [reported, reserved, counted] = [reported, reserved.unwrap_or(0.0), most].map(dollars);
    Some(english!("worker.spending_not_believed", reported, reserved, counted))
}

#[cfg(test)]
mod tests {
    use atta_wire::Usage;

    use super::*;

    fn minute(number: i64) -> Micros {
        Micros(number * 60_000_000)
    }

    fn claimed() -> Lease {
        Lease { worker: "w".into(), ..Lease::default() }
    }

    fn granted(usd: Option<f64>) -> Lease {
        let (mut lease, permit) = (claimed(), Permit { longest_millis: 3_600_000, ..Permit::default() });
        grant(&mut lease, Grant { usd, ..Grant::default() }, &permit, minute(0));
        assert_eq!(grant(&mut lease, Grant { usd: Some(999.0), ..Grant::default() }, &permit, minute(50)).usd, usd);
        lease
    }

    fn spend(prices: &[f64]) -> Option<Spend> {
        let models = prices.iter().map(|usd| Usage { usd: Some(*usd), ..Usage::default() }).collect();
        Some(Spend { models, ..Spend::default() })
    }

    #[test]
    fn spending_counts_up_to_the_reservation_and_its_overshoot_and_the_rest_is_named() {
        for (lease, prices, counted, is_noted) in [
            (granted(Some(0.5)), &[0.5, 3.0][..], 3.5, false),
            (granted(Some(0.5)), &[8.0, 8.0], 10.5, true),
            (granted(Some(40.0)), &[f64::MAX, f64::MAX], 80.0, true),
            (granted(Some(40.0)), &[2.0, -9.0, f64::NAN], 2.0, false),
            (granted(None), &[1.0], 0.0, true),
            (claimed(), &[1.0], 0.0, true),
        ] {
            let mut spend = spend(prices);
            let (note, spend) = (bound(&lease, &mut spend), spend.unwrap());
            assert_eq!(
                (spend.billed_usd(), note.is_some(), spend.partial),
                (counted, is_noted, is_noted),
                "{prices:?}"
            );
        }
        let mut covered = spend(&[99.0]).map(|spend| Spend { notional: true, ..spend });
        assert_eq!(bound(&granted(None), &mut covered), None);
    }

    #[test]
    fn a_lease_ends_with_its_steps_time_its_report_or_its_recall_and_the_permit_soon_after() {
        let renews = |lease: &mut Lease, at| {
            renew(lease, None, minute(at));
            lease.renewed_at == minute(at).0
        };
        let lease = &mut granted(Some(1.0));
        assert_eq!([59, 60].map(|at| renews(lease, at)), [true, false]);
        assert_eq!([68, 69].map(|at| is_in_force(lease, minute(at))), [true, false]);

        let lease = &mut claimed();
        assert!(renews(lease, 9000));
        close(lease);
        assert!(!renews(lease, 9001));

        let lease = &mut Lease { recalled: true, ..claimed() };
        assert_eq!([1, 10, 11].map(|at| renews(lease, at)), [true, true, false]);
        assert!(!renews(&mut Lease::default(), 1));
        assert_eq!([9, 10].map(|at| may_claim(&Permit::default(), minute(at))), [true, false]);
    }
}
