//! Splits a restaurant bill. Amounts are whole yen.

/// Returns what each person pays. The list is empty if `people` is 0.
pub fn split(total: u64, people: u64) -> Vec<u64> {
    if people == 0 {
        return Vec::new();
    }
    (0..people).map(|_| total / people).collect()
}
