//! Chooses the faults, and counts those that have struck.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use tokio::time::sleep;

use super::nodes::{Fault, Node};

const KINDS: [&str; 2] = ["worker", "broker"];

pub struct Torment {
    rng: fastrand::Rng,
    /// Each fault must strike each kind of node this often.
    least: usize,
    struck: BTreeMap<(&'static str, Fault), usize>,
}

impl Torment {
    pub fn new(seed: u64, least: usize) -> Self {
        let struck = KINDS.into_iter().flat_map(|kind| Fault::ALL.map(|fault| ((kind, fault), 0))).collect();
        Self { rng: fastrand::Rng::with_seed(seed), least, struck }
    }

    pub fn is_enough(&self) -> bool {
        self.struck.values().all(|count| *count >= self.least)
    }

    pub fn print(&self) {
        self.struck.iter().for_each(|((kind, fault), count)| println!("  {kind} {fault:?}: {count}"));
    }

    /// At most two workers and one broker have a fault at a time, so that the brokers keep their majority.
    pub async fn round(&mut self, brokers: &mut [Node], workers: &mut [Node]) -> Result<()> {
        sleep(Duration::from_millis(self.rng.u64(3000..6000))).await;
        let counts = [self.rng.usize(1..=2), usize::from(self.rng.u8(..3) == 0 || !self.is_enough())];
        for ((kind, nodes), count) in KINDS.into_iter().zip([&mut *workers, &mut *brokers]).zip(counts) {
            for node in self.rng.choose_multiple(nodes.iter_mut(), count) {
                let fault = self.choose(kind);
                node.strike(fault).await?;
                *self.struck.entry((kind, fault)).or_default() += 1;
            }
        }
        sleep(Duration::from_millis(self.rng.u64(1000..10_000))).await;
        brokers.iter_mut().chain(workers).try_for_each(Node::heal)
    }

    /// A fault that is still missing comes first, so that the test does not wait for luck.
    fn choose(&mut self, kind: &'static str) -> Fault {
        let mut faults = Fault::ALL;
        self.rng.shuffle(&mut faults);
        faults.into_iter().find(|fault| self.struck[&(kind, *fault)] < self.least).unwrap_or(faults[0])
    }
}
