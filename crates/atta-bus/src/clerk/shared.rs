//! What the clerk's answers share.

use std::collections::HashMap;

use atta_wire::Order;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use crate::Bus;
use crate::puller::Puller;

/// Says whether an order is for an observer.
pub type Observes = Box<dyn Fn(Order) -> BoxFuture<'static, bool> + Send + Sync>;

pub(super) struct Clerk {
    pub bus: Bus,
    pub observes: Observes,
    /// The pullers that no request uses now, by their lane's subject.
    pub idle: Mutex<HashMap<String, Vec<Puller>>>,
}
