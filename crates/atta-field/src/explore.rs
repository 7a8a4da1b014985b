//! Chooses the files that an observer reads, within its budget.

use std::collections::{BTreeSet, VecDeque};

use jiff::Timestamp;

use crate::Field;
use crate::location::FILE;
use crate::marks::key;
use crate::reading::Reading;

const WHY: [&str; 4] = ["recently changed", "random", "hotspot", "cooling follow-up"];
/// The order in which ties are decided. The kind with the fewest files comes first.
const TURNS: [usize; 4] = [3, 2, 0, 1];

impl Field {
    /// Returns source files, each with the reason why it was chosen. `shares` are for recently changed, random, hot and
    /// cooling files.
    pub fn explore(&mut self, now: Timestamp, budget: usize, shares: [f64; 4], seed: u64) -> Vec<(String, String)> {
        self.settle(now);
        let mut readings: Vec<(&str, Reading)> = (self.tree.sources())
            .filter_map(|file| {
                let place = self.locations.places.get_index_of(&(FILE.to_owned(), file.to_owned()))?;
                Some((file, self.read(place, now, None)?))
            })
            .collect();
        readings.sort_by(|a, b| a.1.before(&b.1));
        let those = |fit: fn(&Reading) -> bool| readings.iter().filter(move |(_, it)| fit(it)).map(|(file, _)| *file);
        let seed = seed.to_string();
        let shuffled = |mut files: Vec<_>| {
            files.sort_by_cached_key(|file: &&str| key(&seed, file));
            VecDeque::from(files)
        };
        let mut pools = [
            self.tree.changed_sources().collect(),
            shuffled(self.tree.sources().collect()),
            those(|it| it.totals.score() > 0.0 && !it.fold.cooling(it.time)).collect(),
            shuffled(those(|it| it.fold.cooling(it.time)).collect()),
        ];
        // The first two kinds take hot and cooling files last. Otherwise they would use up the few files that the other
        // two have.
        let marked: BTreeSet<&str> = pools[2].iter().chain(&pools[3]).copied().collect();
        pools[..2].iter_mut().for_each(|pool| pool.make_contiguous().sort_by_key(|file| marked.contains(file)));
        let mut taken: BTreeSet<&str> = those(|it| it.fold.verdict.suppressed).collect();
        let (mut chosen, mut counts) = (Vec::new(), [0.0; 4]);
        while chosen.len() < budget {
            // This is the Sainte-Laguë method. A kind with no share gets only the places that the others cannot fill.
            let claim = |kind: &usize| shares[*kind].max(0.0) / (2.0 * counts[*kind] + 1.0);
            let open = TURNS.into_iter().rev().filter(|kind| !pools[*kind].is_empty());
            let Some(kind) = open.max_by(|a, b| claim(a).total_cmp(&claim(b))) else { break };
            if let Some(file) = pools[kind].pop_front().filter(|file| taken.insert(file)) {
                counts[kind] += 1.0;
                chosen.push((file.to_owned(), WHY[kind].to_owned()));
            }
        }
        chosen
    }
}
