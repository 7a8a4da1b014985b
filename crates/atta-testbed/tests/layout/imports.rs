//! Finds circular imports among the modules of one crate.
//!
//! A name counts as imported from the module that defines it, so a re-export can neither hide a circle nor make one.
//! In each folder, the folder's own file and each of its children are compared. Code under `#[cfg(test)]` is left out.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

type Names = Vec<String>;

#[derive(Default)]
struct Module {
    defines: BTreeSet<String>,
    /// The path behind each name that a `use` brings in. A glob is bound to `*`.
    bindings: Vec<(String, Names)>,
    mentions: BTreeSet<Names>,
}

#[derive(Default)]
struct Crate(BTreeMap<Names, Module>);

fn is(token: Option<&TokenTree>, text: &str) -> bool {
    token.is_some_and(|token| !matches!(token, TokenTree::Group(_)) && token.to_string() == text)
}

/// Expands `a::{b, c::*, d as e}` into pairs of a name and a path.
fn use_tree(tokens: &[TokenTree], prefix: &[String], found: &mut Vec<(String, Names)>) {
    for branch in tokens.split(|token| is(Some(token), ",")) {
        let mut parts = branch.split(|token| is(Some(token), "as"));
        let (mut path, tree) = (prefix.to_vec(), parts.next().unwrap_or_default());
        path.extend(tree.iter().filter(|token| !matches!(token, TokenTree::Group(_))).map(ToString::to_string));
        path.retain(|name| name != ":");
        if path.len() > 1 {
            path.pop_if(|name| name == "self");
        }
        match (tree.last(), parts.next()) {
            (None, _) => {}
            (Some(TokenTree::Group(group)), _) => use_tree(&Vec::from_iter(group.stream()), &path, found),
            (_, Some([alias])) => found.push((alias.to_string(), path)),
            _ => found.push((path[path.len() - 1].clone(), path)),
        }
    }
}

impl Crate {
    fn read(&mut self, src: &Path, at: &Names, file: &Path) {
        let text = std::fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
        self.scan(src, at, text.parse().unwrap(), true);
    }

    fn scan(&mut self, src: &Path, at: &Names, stream: TokenStream, top: bool) {
        let (tokens, mut next) = (Vec::from_iter(stream), 0);
        let is_body =
            |token: &TokenTree| matches!(token, TokenTree::Group(body) if body.delimiter() == Delimiter::Brace);
        self.0.entry(at.clone()).or_default();
        while let Some(token) = tokens.get(next) {
            let (before, rest) = (&tokens[..next], &tokens[next + 1..]);
            let module = self.0.get_mut(at).unwrap();
            next += 1;
            match token {
                TokenTree::Group(group)
                    if is(before.last(), "#") && group.to_string().replace(' ', "") == "[cfg(test)]" =>
                {
                    next +=
                        rest.iter().position(|token| is(Some(token), ";") || is_body(token)).map_or(0, |end| end + 1);
                }
                TokenTree::Group(group) => self.scan(src, at, group.stream(), false),
                TokenTree::Ident(word) if word == "mod" => {
                    let child = [at.clone(), vec![rest[0].to_string()]].concat();
                    let file = src.join(child.join("/").replace("r#", "")).with_extension("rs");
                    match &rest[1] {
                        TokenTree::Group(body) => self.scan(src, &child, body.stream(), true),
                        _ if file.exists() => self.read(src, &child, &file),
                        _ => self.read(src, &child, &file.with_extension("").join("mod.rs")),
                    }
                    next += 2;
                }
                TokenTree::Ident(word) if word == "use" && !is(rest.first(), "<") => {
                    let (end, mut found) = (rest.iter().position(|token| is(Some(token), ";")).unwrap(), Vec::new());
                    use_tree(&rest[..end], &[], &mut found);
                    let exports = before.iter().rev().take(2).any(|token| is(Some(token), "pub"));
                    let outward = |path: &&Names| !exports || path[0] == "crate" || path[0] == "super";
                    module.mentions.extend(found.iter().map(|(_, path)| path).filter(outward).cloned());
                    module.bindings.extend(found);
                    next += end;
                }
                TokenTree::Ident(word) if !is(before.last(), ".") => {
                    let kinds = ["struct", "enum", "trait", "type", "fn", "const", "static"];
                    if kinds.iter().any(|kind| is(before.last(), kind)) {
                        module.defines.extend(top.then(|| word.to_string()));
                        continue;
                    }
                    let mut path = vec![word.to_string()];
                    while let [first, second, TokenTree::Ident(name), ..] = &tokens[next..]
                        && is(Some(first), ":")
                        && is(Some(second), ":")
                    {
                        path.push(name.to_string());
                        next += 3;
                    }
                    // A lone word in lower case is a variable or a field, unless it is called.
                    let called = matches!(tokens.get(next), Some(TokenTree::Group(list)) if list.delimiter() == Delimiter::Parenthesis);
                    if path.len() > 1 || called || path[0].starts_with(char::is_uppercase) {
                        module.mentions.insert(path);
                    }
                }
                _ => {}
            }
        }
    }

    /// The module that defines what `path` names in `at`. Returns `None` for a module and for another crate's item.
    fn home(&self, at: &[String], path: &[String], depth: usize) -> Option<Names> {
        let ((name, rest), module) = (path.split_first().filter(|_| depth < 12)?, self.0.get(at)?);
        let child = [at, std::slice::from_ref(name)].concat();
        match name.as_str() {
            "crate" => self.home(&[], rest, depth),
            "self" => self.home(at, rest, depth),
            "super" => self.home(at.split_last()?.1, rest, depth),
            "*" => Some(at.to_vec()),
            _ if !rest.is_empty() && self.0.contains_key(&child) => self.home(&child, rest, depth),
            _ if module.defines.contains(name) => Some(at.to_vec()),
            _ => match module.bindings.iter().find(|(bound, _)| bound == name) {
                Some((_, target)) => self.home(at, &[target, rest].concat(), depth + 1),
                None => module
                    .bindings
                    .iter()
                    .filter(|(bound, glob)| bound == "*" && glob[0] != *name)
                    .find_map(|(_, glob)| self.home(at, &[&glob[..glob.len() - 1], path].concat(), depth + 3)),
            },
        }
    }
}

/// Describes each circle in the crate whose sources are in `src`, with one import for each of its edges.
pub fn circles(src: &Path) -> Vec<String> {
    let mut modules = Crate::default();
    modules.read(src, &Vec::new(), &src.join(if src.join("lib.rs").exists() { "lib.rs" } else { "main.rs" }));
    let mut edges = BTreeMap::<String, BTreeMap<String, String>>::new();
    let show = |path: &[String]| if path.is_empty() { "crate".to_owned() } else { path.join("::") };
    for (from, module) in &modules.0 {
        for path in &module.mentions {
            let Some(to) = modules.home(from, path, 0).filter(|to| to != from) else { continue };
            let shared = from.iter().zip(&to).take_while(|(one, other)| one == other).count();
            let node = |side: &Names| side.get(..=shared).map_or_else(|| format!("{} itself", show(side)), show);
            let example = format!("{} uses {} of {}", show(from), show(path), show(&to));
            edges.entry(node(from)).or_default().entry(node(&to)).or_insert(example);
        }
    }
    let shortest_circle = |start: &String| {
        let (mut waiting, mut seen) = (VecDeque::from([vec![start.clone()]]), BTreeSet::new());
        while let Some(way) = waiting.pop_front() {
            for next in edges.get(&way[way.len() - 1]).into_iter().flat_map(BTreeMap::keys) {
                let longer = [way.clone(), vec![next.clone()]].concat();
                if next == start {
                    return Some(longer);
                }
                waiting.extend(seen.insert(next).then_some(longer));
            }
        }
        None
    };
    let mut known = BTreeSet::new();
    let distinct =
        edges.keys().filter_map(shortest_circle).filter(|way| known.insert(BTreeSet::from_iter(way.clone())));
    let describe = |way: Names| {
        way.windows(2).fold(way.join(" -> "), |text, pair| format!("{text}\n    {}", edges[&pair[0]][&pair[1]]))
    };
    distinct.map(describe).collect()
}
