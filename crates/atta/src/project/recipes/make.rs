//! Reads a Makefile.

use super::targets::Recipes;

pub fn read(text: &str) -> Recipes {
    let (mut file, mut current, mut conditions) = (Recipes::of("make"), Vec::<String>::new(), 0_usize);
    file.variables.extend([("MAKE", "make"), ("CURDIR", "$$PWD")].map(|(k, v)| (k.to_owned(), Some(v.to_owned()))));
    for line in text.replace("\\\n", " ").lines() {
        if let Some(command) = line.strip_prefix('\t') {
            for name in &current {
                let target = file.targets.entry(name.clone()).or_default();
                target.recipe.push(command.trim_start_matches(['@', '+', ' ', '\t']).to_owned());
                target.opaque |= conditions > 0;
            }
            continue;
        }
        let line = line.split('#').next().unwrap_or_default();
        let assignment = line.split_once('=').filter(|(name, _)| !name.trim_end_matches(':').contains(':'));
        match (line.split_whitespace().next(), assignment, line.split_once(':')) {
            (Some("ifeq" | "ifneq" | "ifdef" | "ifndef"), ..) => conditions += 1,
            (Some("endif"), ..) => conditions = conditions.saturating_sub(1),
            (_, Some((name, value)), _) => {
                let known = (conditions == 0 && !name.ends_with(['+', '!'])).then(|| value.trim().to_owned());
                file.variables.insert(name.trim_matches([':', '?', '+', '!', ' ', '\t']).to_owned(), known);
            }
            (_, _, Some((names, rest))) => {
                current = names.split_whitespace().map(str::to_owned).collect();
                let (needs, recipe) = rest.trim_start_matches(':').split_once(';').unwrap_or((rest, ""));
                for name in &current {
                    let target = file.targets.entry(name.clone()).or_default();
                    target.needs += &format!(" {}", needs.replace(['|', ':'], ""));
                    target.recipe.extend((!recipe.is_empty()).then(|| recipe.to_owned()));
                    target.opaque |= needs.contains('=');
                }
            }
            _ => {}
        }
    }
    file
}
