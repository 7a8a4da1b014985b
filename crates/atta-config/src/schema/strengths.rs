//! `[strengths]`: how strong each kind of signal is, and how fast it decays.

use std::collections::BTreeMap;

use atta_flow::definition::Source;
use atta_text::english;
use atta_wire::Problem;
use serde::Deserialize;
use toml::Spanned;

use super::values::Name;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Strength {
    pub strength: Option<f64>,
    pub half_life_days: Option<f64>,
}

pub(crate) fn validate(strengths: &BTreeMap<Name, Spanned<Strength>>, source: Source) -> Result<(), Problem> {
    for (name, own) in strengths {
        let Strength { strength, half_life_days } = own.get_ref();
        let range = if name.0.eq_ignore_ascii_case("accepted") { -100.0..=0.0 } else { 0.0..=100.0 };
        if strength.is_some_and(|strength| !range.contains(&strength))
            || half_life_days.is_some_and(|days| !(0.01..=3650.0).contains(&days))
        {
            let hint =
                english!("config.bad_strength_hint", start = range.start().to_string(), end = range.end().to_string());
            return Err(source.problem(own.span(), english!("config.bad_strength", name = name.0), hint));
        }
    }
    Ok(())
}
