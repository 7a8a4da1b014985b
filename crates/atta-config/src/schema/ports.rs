//! The `ports` of a service, which may depend on `ATTA_SLOT` in the way that the service's commands do.

use std::ops::RangeInclusive;

use atta_text::english;
use serde::Deserialize;

const SLOT: &str = "ATTA_SLOT";
/// The operators that bind weakly come first.
const OPERATORS: [&[char]; 2] = [&['+', '-'], &['*', '/', '%']];
const LONGEST: usize = 200;

/// A port or a range of ports, such as `5432`, `"$((5440 + ATTA_SLOT))"`, `"54${ATTA_SLOT}0"` or `"9000-9005"`.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Ports(String);

impl TryFrom<toml::Value> for Ports {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let ports = Self(value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        let is_valid = ports.0.len() <= LONGEST && ports.in_slot(0).is_some();
        if is_valid { Ok(ports) } else { Err(english!("config.bad_port", value = value.to_string())) }
    }
}

impl Ports {
    /// Returns `None` if the result is no port, and the service then cannot open it either.
    pub fn in_slot(&self, slot: u32) -> Option<RangeInclusive<u16>> {
        let number = slot.to_string();
        let mut text = self.0.replace(&format!("${{{SLOT}}}"), &number).replace(&format!("${SLOT}"), &number);
        while let Some(start) = text.rfind("$((") {
            let inside = text[start + 1..].to_owned();
            let (value, rest) = operand(&inside, slot)?;
            text.replace_range(start.., &format!("{value}{rest}"));
        }
        let (first, last) = text.split_once('-').unwrap_or((&text, &text));
        Some(first.trim().parse().ok()?..=last.trim().parse().ok()?)
            .filter(|ports| *ports.start() > 0 && !ports.is_empty())
    }
}

/// Evaluates the start of `text` with the operators from `level` on, and returns the rest of the text.
fn expression(text: &str, slot: u32, level: usize) -> Option<(i64, &str)> {
    let Some(operators) = OPERATORS.get(level) else { return operand(text, slot) };
    let (mut value, mut rest) = expression(text, slot, level + 1)?;
    while let Some(operator) = rest.trim_start().chars().next().filter(|next| operators.contains(next)) {
        let (other, after) = expression(&rest.trim_start()[1..], slot, level + 1)?;
        let apply = match operator {
            '+' => i64::checked_add,
            '-' => i64::checked_sub,
            '*' => i64::checked_mul,
            '/' => i64::checked_div,
            _ => i64::checked_rem,
        };
        (value, rest) = (apply(value, other)?, after);
    }
    Some((value, rest))
}

fn operand(text: &str, slot: u32) -> Option<(i64, &str)> {
    let text = text.trim_start();
    if let Some(inside) = text.strip_prefix('(') {
        let (value, rest) = expression(inside, slot, 0)?;
        return Some((value, rest.trim_start().strip_prefix(')')?));
    }
    if let Some(rest) = text.strip_prefix(SLOT) {
        return Some((slot.into(), rest));
    }
    let (digits, rest) = text.split_at(text.find(|next: char| !next.is_ascii_digit()).unwrap_or(text.len()));
    Some((digits.parse().ok()?, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_is_what_the_shell_makes_of_it() {
        let forms = [
            "$((5440 + ATTA_SLOT))",
            " $(( 5440+$ATTA_SLOT )) ",
            "$((9000 - 1 - 2 * (${ATTA_SLOT} % 2 + 10) / 3))",
            "$((100 + $((ATTA_SLOT * 10))))",
            "54${ATTA_SLOT}0",
            "544$ATTA_SLOT",
        ];
        for form in forms {
            let shell = std::process::Command::new("sh").args(["-c", &format!("echo {form}")]).env(SLOT, "3").output();
            let port = String::from_utf8(shell.unwrap().stdout).unwrap().trim().parse().unwrap();
            assert_eq!(Ports::try_from(toml::Value::from(form)).unwrap().in_slot(3), Some(port..=port), "{form}");
        }
        assert_eq!(Ports::try_from(toml::Value::from(5432)).unwrap().in_slot(1), Some(5432..=5432));
        assert_eq!(Ports("$((9000 + ATTA_SLOT))-9005".into()).in_slot(2), Some(9002..=9005));
    }

    #[test]
    fn anything_else_is_a_mistake() {
        let wrong =
            ["", "0", "65536", "-1", "9-8", "db", "$PORT", "$(id -u)", "$((1 / 0))", "$((5440 +))", "5432:5432", "é"];
        assert!(wrong.into_iter().all(|form| Ports::try_from(toml::Value::from(form)).is_err()));
    }
}
