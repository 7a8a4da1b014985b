//! Splits a restaurant bill. Amounts are whole yen.

/// What each of `people` pays. Nobody pays when there is nobody.
pub fn split(total: u64, people: u64) -> Vec<u64> {
    if people == 0 {
        return Vec::new();
    }
    (0..people).map(|_| total / people).collect()
}
