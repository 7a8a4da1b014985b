//! The part of each deposit that scoring needs, indexed by site.
//!
//! All marks are in one vector. A vector for each site would fragment the heap as it grew, which slows down every
//! allocation in a query.

use std::collections::BTreeMap;
use std::iter::successors;
use std::num::NonZeroU32;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sha2::{Digest, Sha256};

pub(crate) fn key(first: &str, second: &str) -> u64 {
    let hash = Sha256::new().chain_update((first.len() as u64).to_le_bytes()).chain_update(first).chain_update(second);
    hash.finalize().iter().take(8).fold(0, |key, byte| key << 8 | u64::from(*byte))
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Mark {
    /// A hash of the deposit's worker and id.
    pub key: u64,
    pub at: i64,
    pub strength: f64,
    pub sequence: u64,
    pub index: u32,
    pub kind: u32,
    pub site: u32,
}

/// A position among all marks, counted from 1.
type Link = Option<NonZeroU32>;

#[derive(Default)]
pub(crate) struct Marks {
    all: Vec<Mark>,
    /// For each mark, the previous mark of the same site.
    before: Vec<Link>,
    /// For each site, its latest mark.
    last: Vec<Link>,
    /// By site, the positions of the marks that are no signals.
    rulings: BTreeMap<u32, Vec<u32>>,
}

impl Marks {
    pub fn all(&self) -> &[Mark] {
        &self.all
    }

    pub fn of(&self, site: usize) -> impl Iterator<Item = &Mark> {
        let position = |link: Link| link.map(|link| link.get() as usize - 1);
        let last = self.last.get(site).copied().and_then(position);
        successors(last, move |mark| position(self.before[*mark])).map(|mark| &self.all[mark])
    }

    /// Lists the fixes and refusals of a site, and what takes refusals back.
    pub fn rulings_of(&self, site: usize) -> impl Iterator<Item = &Mark> {
        let marks = self.rulings.get(&(site as u32)).into_iter().flatten().map(|mark| &self.all[*mark as usize]);
        marks.filter(|mark| mark.strength <= 0.0)
    }

    pub fn push(&mut self, mark: Mark) {
        self.all.push(mark);
        self.link();
    }

    /// The mark stays at its site.
    pub fn replace(&mut self, position: usize, mark: Mark) {
        self.all[position] = Mark { site: self.all[position].site, ..mark };
    }

    /// `change` may drop marks, and move them to other sites.
    pub fn edit(&mut self, change: impl FnOnce(&mut Vec<Mark>)) {
        change(&mut self.all);
        self.all.shrink_to_fit();
        (self.before, self.last, self.rulings) = Default::default();
        self.link();
    }

    fn link(&mut self) {
        for mark in &self.all[self.before.len()..] {
            let site = mark.site as usize;
            self.last.resize(self.last.len().max(site + 1), None);
            if mark.strength <= 0.0 {
                self.rulings.entry(mark.site).or_default().push(self.before.len() as u32);
            }
            self.before.push(self.last[site]);
            self.last[site] = NonZeroU32::new(self.before.len() as u32);
        }
    }
}

impl Serialize for Marks {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.all.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Marks {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut marks = Self { all: Vec::deserialize(deserializer)?, ..Self::default() };
        marks.link();
        Ok(marks)
    }
}
