//! What the clerk's answers share.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use atta_wire::{Order, Permit};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use super::allowance::Allowances;
use crate::Bus;
use crate::permits::now;
use crate::puller::Puller;

/// What an order's release allows the worker that takes the order.
#[derive(Default)]
pub struct Terms {
    /// The order is for an observer.
    pub observes: bool,
    /// The step must end this long after it has reserved money.
    pub longest: Duration,
}

pub type TermsOf = Box<dyn Fn(Order) -> BoxFuture<'static, Terms> + Send + Sync>;

pub(super) struct Clerk {
    pub bus: Bus,
    pub terms_of: TermsOf,
    /// The pullers that no request uses now, by their lane's subject.
    pub idle: Mutex<HashMap<String, Vec<Puller>>>,
    pub allowances: Mutex<Allowances>,
}

impl Clerk {
    pub fn charge(&self, permit: &Permit, bytes: usize, is_report: bool) -> Result<()> {
        self.allowances.lock().charge(permit, bytes, is_report, now())
    }
}
