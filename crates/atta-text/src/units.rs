//! Money and time, as people read them.

/// Shows whole cents. An amount under ten cents gets up to two more digits, so that it never looks like zero.
pub fn dollars(usd: f64) -> String {
    match usd {
        _ if usd <= 0.0 || usd >= 0.1 => format!("${usd:.2}"),
        ..0.0001 => "<$0.0001".to_owned(),
        _ => {
            let exact = format!("${usd:.4}");
            exact[..exact.trim_end_matches('0').len().max("$0.00".len())].to_owned()
        }
    }
}

/// Shows a length of time in its largest unit, such as `5m`.
pub fn age(seconds: i64) -> String {
    match seconds.max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// Shows how long ago something happened, such as `5m ago`.
pub fn ago(seconds: i64) -> String {
    if seconds < 5 { "just now".to_owned() } else { format!("{} ago", age(seconds)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_zero_is_shown_as_zero_dollars() {
        assert_eq!(
            [0.0, 0.00004, 0.004, 0.0123, 0.05, 0.09999, 0.126, 20.0].map(dollars),
            ["$0.00", "<$0.0001", "$0.004", "$0.0123", "$0.05", "$0.10", "$0.13", "$20.00"]
        );
    }

    #[test]
    fn a_time_is_shown_in_its_largest_unit() {
        assert_eq!(
            [-3, 4, 59, 60, 3600, 172_799, 172_800].map(ago),
            ["just now", "just now", "59s ago", "1m ago", "1h ago", "47h ago", "2d ago"]
        );
    }
}
