//! Reads a justfile.

use atta_text::is_one_of;

use super::targets::{Recipes, with_variables};
use crate::project::shell::inside_quotes;

/// These attributes do not change what a recipe runs.
const NEUTRAL: &str = "default doc group linux no-exit-message no-quiet positional-arguments private unix";

pub fn read(text: &str) -> Recipes {
    let (mut file, mut attributes) = (Recipes::of("just"), Vec::new());
    let (mut current, mut defaults) = (None, Vec::new());
    let text = text.replace("\\\n", " ");
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        if line.starts_with([' ', '\t']) {
            let Some(target) = current.and_then(|name| file.targets.get_mut(name as &str)) else { continue };
            let line = line.trim().trim_start_matches('@');
            let fill =
                |name: &str| defaults.iter().find(|(own, _)| own == name).map(|(_, value): &(_, String)| value.clone());
            target.opaque |= line.starts_with("#!");
            target.recipe.push(with_variables(line, fill));
        } else if let Some(list) = line.strip_prefix('[') {
            let names = list.split(',').filter_map(|own| own.trim().split(['(', ':', ']']).next());
            attributes.extend(names.map(str::to_owned));
        } else if let Some((name, value)) = line.split_once(":=").filter(|_| !line.starts_with('#')) {
            let name = name.trim().trim_start_matches("export ").trim();
            file.variables.insert(name.to_owned(), literal(value).map(|value| value.replace('$', "$$")));
        } else if let Some((header, needs)) = line.split(" #").next().and_then(|line| line.rsplit_once(':')) {
            let (name, parameters) = header.split_once(' ').unwrap_or((header, ""));
            let (name, attributes) = (name.trim_start_matches('@'), std::mem::take(&mut attributes));
            current = None;
            if name.starts_with('#') || attributes.iter().any(|own| is_one_of(own, "windows macos")) {
                continue;
            }
            let (target, known) = (file.targets.entry(name.to_owned()).or_default(), parameters_of(parameters));
            target.opaque =
                known.is_none() || needs.contains(['(', '&']) || !attributes.iter().all(|own| is_one_of(own, NEUTRAL));
            needs.clone_into(&mut target.needs);
            (current, defaults) = (Some(name), known.unwrap_or_default());
        }
    }
    file
}

/// Returns the text of a plain string. Only `just` can compute any other value.
fn literal(value: &str) -> Option<&str> {
    inside_quotes(value.split(" #").next()?.trim())
}

/// Returns the value that each parameter has when the recipe gets no arguments, or `None` if one needs an argument.
fn parameters_of(text: &str) -> Option<Vec<(String, String)>> {
    let default = |word: String| {
        let (name, value) = word.split_once('=').or_else(|| word.starts_with('*').then_some((&word, "")))?;
        Some((name.trim_start_matches(['*', '+', '$']).to_owned(), value.to_owned()))
    };
    shlex::split(text)?.into_iter().map(default).collect()
}
