//! Chooses which failed and stopped runs a poll reads.
//!
//! These runs stay until a person resumes or cancels them, so their number has no limit. Each poll reads only a fixed
//! number, and every run still gets its turn.

/// People most often answer the newest halts, so these are read in every poll.
const NEWEST: usize = 5;
const IN_ROTATION: usize = 5;

pub(super) struct Dormant<K> {
    pub key: K,
    pub halted_at: i64,
    /// Holds the number of the poll that last read the run, or 0.
    pub last_poll: u64,
}

/// Returns the newest runs, and then those that have waited longest for a poll.
pub(super) fn choose<K>(mut runs: Vec<Dormant<K>>) -> impl Iterator<Item = K> {
    runs.sort_by_key(|run| std::cmp::Reverse(run.halted_at));
    let newest = NEWEST.min(runs.len());
    runs[newest..].sort_by_key(|run| run.last_poll);
    runs.into_iter().take(NEWEST + IN_ROTATION).map(|run| run.key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_poll_reads_a_fixed_number_and_every_run_gets_its_turn() {
        let mut last_polls = [0; 105];
        for poll in 1..=20 {
            let dormant = |(key, last_poll): (usize, u64)| Dormant { key, halted_at: key as i64, last_poll };
            let chosen: Vec<usize> = choose(last_polls.into_iter().enumerate().map(dormant).collect()).collect();
            assert_eq!((chosen.len(), &chosen[..5]), (10, &[104, 103, 102, 101, 100][..]));
            chosen.into_iter().for_each(|key| last_polls[key] = poll);
        }
        assert!(!last_polls.contains(&0), "{last_polls:?}");
    }
}
