//! What the clerk's answers share.

use std::collections::HashMap;
use std::time::Duration;

use atta_wire::Order;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use crate::Bus;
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
}
