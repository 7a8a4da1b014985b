//! Sums a session's usage, and admits a request only while the budget lasts.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::watch;

use crate::meter::{Tokens, Used};
use crate::refusal::Refusal;

/// Returns the dollars that a usage costs.
pub type Pricer = Box<dyn Fn(&Used) -> f64 + Send + Sync>;

/// What a session has used so far.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Reading {
    pub used: Vec<Used>,
    /// The requests to a model that were passed on, including those that the provider rejected.
    pub requests: u64,
    /// A reply was cut or is still under way, so `used` is in part an estimate.
    pub partial: bool,
    /// A request was refused because the budget is spent.
    pub over_budget: bool,
}

#[derive(Default)]
pub(crate) struct Book {
    closed: Reading,
    open: BTreeMap<u64, Open>,
    spent_usd: f64,
}

struct Open {
    reserved_usd: f64,
    used: Used,
    is_exact: bool,
}

impl Reading {
    fn add(&mut self, entry: &Open) {
        self.partial |= !entry.is_exact;
        let new = &entry.used;
        match self.used.iter_mut().find(|known| known.asked == new.asked && known.served == new.served) {
            Some(known) => known.tokens = known.tokens.plus(new.tokens),
            None if new.tokens == Tokens::default() => {}
            None => self.used.push(new.clone()),
        }
    }
}

impl Book {
    pub fn reading(&self) -> Reading {
        let mut reading = self.closed.clone();
        self.open.values().for_each(|entry| reading.add(entry));
        reading
    }

    pub fn is_settled(&self) -> bool {
        self.open.is_empty()
    }

    /// Returns `None` if the request must wait for others to end. All decisions about money are made here.
    ///
    /// A request starts only if money is left even when those under way cost their most. So a session passes its budget
    /// by at most one request, however many it sends at once.
    fn admits(&self, budget_usd: Option<f64>) -> Option<bool> {
        let Some(budget_usd) = budget_usd else { return Some(true) };
        let reserved_usd: f64 = self.open.values().map(|entry| entry.reserved_usd).sum();
        match self.spent_usd + reserved_usd < budget_usd {
            true => Some(true),
            false => self.open.is_empty().then_some(false),
        }
    }
}

pub(crate) struct Ledger {
    pub book: watch::Sender<Book>,
    budget_usd: Option<f64>,
    price: Pricer,
}

/// One request's line in the ledger. Dropping it frees the request's reservation.
pub(crate) struct Entry {
    ledger: Arc<Ledger>,
    number: u64,
}

impl Ledger {
    pub fn new(budget_usd: Option<f64>, price: Pricer) -> Arc<Self> {
        Arc::new(Self { book: watch::Sender::default(), budget_usd, price })
    }

    /// `most` is the most that the request can use.
    pub async fn admit(self: &Arc<Self>, most: &Used) -> Result<Entry, Refusal> {
        let (reserved_usd, mut changes) = ((self.price)(most), self.book.subscribe());
        loop {
            let mut outcome = None;
            self.book.send_if_modified(|book| {
                let Some(is_admitted) = book.admits(self.budget_usd) else { return false };
                if is_admitted {
                    book.closed.requests += 1;
                    book.open
                        .insert(book.closed.requests, Open { reserved_usd, used: Used::default(), is_exact: false });
                }
                book.closed.over_budget |= !is_admitted;
                outcome = Some(is_admitted.then_some(book.closed.requests));
                true
            });
            match outcome {
                Some(number) => {
                    return number.map(|number| Entry { ledger: self.clone(), number }).ok_or(Refusal::Budget);
                }
                None => drop(changes.changed().await),
            }
        }
    }
}

impl Entry {
    /// Wakes the watchers only for the first and the final count, since an estimate grows with each event.
    pub fn record(&self, (used, is_exact): (Used, bool)) {
        self.ledger.book.send_if_modified(|book| {
            let Some(entry) = book.open.get_mut(&self.number) else { return false };
            let is_news = is_exact || entry.used.tokens.input != used.tokens.input;
            (entry.used, entry.is_exact) = (used, is_exact);
            is_news
        });
    }

    /// Records that the provider did no work.
    pub fn record_nothing(&self) {
        self.record((Used::default(), true));
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.ledger.book.send_modify(|book| {
            if let Some(entry) = book.open.remove(&self.number) {
                book.spent_usd += (self.ledger.price)(&entry.used);
                book.closed.add(&entry);
            }
        });
    }
}
