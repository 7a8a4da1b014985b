//! Groups sites into places, and knows which places count towards which file. A site is a location as a deposit wrote
//! it, and a place is a normalized location.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::ledger::{Site, Stack};
use crate::location::{Code, ENDPOINT, FILE, FINGERPRINT, FUNCTION, SQL, Tree, handler, is_vendored, normalize};
use crate::weights::{FileWeight, PathWeights};
use crate::{Alias, LearntFrom, Mapping, Settings};

/// A scope and a normalized location.
pub(crate) type Name = (String, String);

pub(crate) struct Place {
    pub mapping: Mapping,
    pub sites: Vec<usize>,
    pub parent: Option<usize>,
    pub children: BTreeSet<usize>,
    pub weight: FileWeight,
    /// It is never a candidate. It is a deleted file, or has errors whose frames are not known to be one of the files.
    pub foreign: bool,
    /// The alias that gives it its parent.
    pub code: Option<Box<Alias>>,
}

#[derive(Default)]
pub(crate) struct Locations {
    pub places: IndexMap<Name, Place, FxBuildHasher>,
    /// The place of each site that has been mapped.
    pub site_places: Vec<usize>,
    /// Maps a path to the file that the configuration says it means.
    paths: BTreeMap<String, String>,
    weights: PathWeights,
    configured: Aliases,
    located: Aliases,
    learned: Aliases,
    /// The places of the scope `fingerprint`, by their location.
    pub fingerprints: BTreeMap<String, usize>,
    /// The places that are not code. Only an alias can link them to a file.
    outside: Vec<usize>,
    linked: bool,
}

/// Maps a location to its files. The flag says whether the file is in the repository.
#[derive(Default)]
struct Aliases(BTreeMap<Name, Files>);

/// Each file comes with the function and the line in it, if they are known.
type Files = BTreeMap<(String, bool), (Option<String>, Option<u64>)>;

/// Returns an endpoint's path if the endpoint has a method.
fn route((scope, location): &Name) -> Option<&str> {
    location.split_once(' ').map(|(_, path)| path).filter(|path| scope == ENDPOINT && path.starts_with('/'))
}

impl Aliases {
    /// Returns true if the alias is new.
    fn add(&mut self, name: Name, code: &Code, line: Option<u64>) -> bool {
        let mut add = |name: Name| {
            let (files, file) = (self.0.entry(name).or_default(), (code.file.clone(), code.mapping == Mapping::Mapped));
            // Which function stays must not depend on the order of the deposits.
            let new = Some((code.function.clone(), line)).filter(|new| Some(new) > files.get(&file));
            new.map(|new| files.insert(file, new)).is_some()
        };
        if let Some(path) = route(&name) {
            add((name.0.clone(), format!("* {path}")));
        }
        add(name)
    }

    /// An endpoint without a method matches the same path with any method.
    fn files(&self, name: &Name) -> Option<&Files> {
        let loose = || route(name).map_or_else(|| format!("* {}", name.1), str::to_owned);
        self.0.get(name).or_else(|| self.0.get(&(name.0.clone(), loose())))
    }
}

impl Locations {
    pub fn new(tree: &Tree, settings: &Settings) -> Self {
        let mut locations = Self { weights: PathWeights::new(settings), ..Self::default() };
        for (scope, aliases) in &settings.aliases {
            for (location, file) in aliases {
                if scope == FILE {
                    locations.paths.insert(Code::find(tree, FILE, location).file, file.clone());
                } else {
                    locations.configured.add(
                        (scope.clone(), normalize(scope, location)),
                        &Code::find(tree, FILE, file),
                        None,
                    );
                }
            }
        }
        for (scope, location, alias) in &settings.located {
            let code = Code { function: alias.function.clone(), ..Code::find(tree, FILE, &alias.file) };
            locations.located.add((scope.clone(), normalize(scope, location)), &code, alias.line);
        }
        locations
    }

    fn code(&self, tree: &Tree, scope: &str, text: &str) -> Code {
        self.aliased(tree, Code::find(tree, scope, text))
    }

    fn code_at(&self, tree: &Tree, site: &Site, text: &str) -> Code {
        self.code(tree, &site.scope, in_service(tree, site, text, false).as_deref().unwrap_or(text))
    }

    fn aliased(&self, tree: &Tree, code: Code) -> Code {
        match self.paths.get(&code.file) {
            Some(file) => Code { function: code.function, ..Code::find(tree, FILE, file) },
            None => code,
        }
    }

    fn frames(&self, tree: &Tree, site: &Site, stack: &Stack) -> impl Iterator<Item = Code> {
        let foreign = tree.foreign_frames(stack.iter().map(|(text, foreign)| (&**text, *foreign)));
        stack.iter().zip(foreign).map(move |((text, _), foreign)| {
            let settled = in_service(tree, site, text, foreign);
            self.aliased(tree, Code::of_frame(tree, settled.as_deref().unwrap_or(text), foreign && settled.is_none()))
        })
    }

    /// Returns the innermost frame that is the repository's. Without one, the error stays under its own name.
    fn innermost(&self, tree: &Tree, site: &Site, stack: &Stack) -> Code {
        let own = self.frames(tree, site, stack).filter(|code| code.mapping != Mapping::Unmapped);
        own.min_by_key(|code| (code.mapping != Mapping::Mapped, is_vendored(&code.file))).unwrap_or_else(|| {
            let code = Code::of_frame(&Tree::default(), &site.location, true);
            // A name that would be looked up as one of the repository's files gets a mark.
            let is_taken = tree.find(&code.file).1 == Mapping::Mapped;
            Code { file: if is_taken { format!("{} (library)", code.file) } else { code.file }, ..code }
        })
    }

    /// Returns the frame of the site's stack that serves `route`.
    fn handler(&self, tree: &Tree, site: &Site, route: &str) -> Option<Code> {
        handler(self.frames(tree, site, site.stack.as_ref()?), route)
    }

    pub fn find(&self, tree: &Tree, scope: &str, location: &str) -> Option<usize> {
        let name = match scope {
            FILE | FUNCTION => name_of(scope, &self.code(tree, scope, location)),
            _ => (scope.to_owned(), normalize(scope, location)),
        };
        self.places.get_index_of(&name)
    }

    pub fn add(&mut self, tree: &Tree, site: &Site) {
        let framed = || {
            site.frames.iter().map(|text| self.code_at(tree, site, text)).find(|code| code.mapping == Mapping::Mapped)
        };
        let place = if matches!(&*site.scope, FILE | FUNCTION) {
            let code = match &site.stack {
                Some(stack) => self.innermost(tree, site, stack),
                None => match self.code_at(tree, site, &site.location) {
                    own if own.mapping == Mapping::Mapped => own,
                    own => framed().unwrap_or(own),
                },
            };
            for (scope, location) in [(ENDPOINT, &site.endpoint), (SQL, &site.sql)] {
                if code.mapping == Mapping::Mapped && !location.is_empty() {
                    let serving = (scope == ENDPOINT).then(|| self.handler(tree, site, location)).flatten();
                    let name = (scope.to_owned(), normalize(scope, location));
                    self.linked &= !self.learned.add(name, serving.as_ref().unwrap_or(&code), None);
                }
            }
            let is_foreign = code.mapping != Mapping::Mapped && (site.stack.is_some() || tree.is_deleted(&code.file));
            let place = self.place(name_of(&site.scope, &code), code.mapping);
            if &*site.scope == FUNCTION && code.function.is_some() {
                let file = self.place((FILE.to_owned(), code.file), code.mapping);
                self.places[place].parent = Some(file);
                self.places[file].children.insert(place);
            }
            for place in [place].into_iter().chain(self.places[place].parent) {
                self.places[place].foreign |= is_foreign;
            }
            place
        } else {
            let name = (site.scope.to_string(), normalize(&site.scope, &site.location));
            let innermost = || site.stack.as_ref().map(|stack| self.innermost(tree, site, stack));
            let code = match &*site.scope {
                ENDPOINT => framed().or_else(|| self.handler(tree, site, &site.location)),
                SQL => framed().or_else(innermost).filter(|code| code.mapping == Mapping::Mapped),
                _ => None,
            };
            if let Some(code) = code {
                self.linked &= !self.learned.add(name.clone(), &code, None);
            }
            let (known, place) = (self.places.len(), self.place(name, Mapping::Unmapped));
            if place == known {
                self.outside.push(place);
                self.fingerprints
                    .extend((&*site.scope == FINGERPRINT).then(|| (site.location.trim().to_owned(), place)));
                self.linked = false;
            }
            place
        };
        self.places[place].sites.push(self.site_places.len());
        self.site_places.push(place);
    }

    fn place(&mut self, name: Name, mapping: Mapping) -> usize {
        let entry = self.places.entry(name);
        let index = entry.index();
        let place = entry.or_insert_with_key(|(scope, file)| Place {
            mapping,
            sites: Vec::new(),
            parent: None,
            children: BTreeSet::new(),
            weight: if scope == FILE && mapping == Mapping::Mapped { self.weights.of(file) } else { FileWeight::FULL },
            foreign: false,
            code: None,
        });
        // Two spellings may normalize to one name but match differently. The result must not depend on their order.
        if mapping == Mapping::Ambiguous {
            place.mapping = mapping;
        }
        index
    }

    /// Applies the current aliases. Returns the places that changed their file, and those files.
    pub fn link(&mut self) -> Vec<usize> {
        let mut changed = Vec::new();
        if std::mem::replace(&mut self.linked, true) {
            return changed;
        }
        for place in self.outside.clone() {
            let name = self.name(place);
            let sources = [
                (&self.configured, None),
                (&self.located, Some(LearntFrom::Role)),
                (&self.learned, Some(LearntFrom::Frames)),
            ];
            let known = sources.into_iter().find_map(|(aliases, from)| Some((aliases.files(name)?, from)));
            let Some((files, learnt_from)) = known else { continue };
            let (code, mapping) = match files.first_key_value() {
                Some(((file, true), (function, line))) if files.len() == 1 => {
                    let alias = Alias { file: file.clone(), function: function.clone(), line: *line, learnt_from };
                    (Some(Box::new(alias)), Mapping::Mapped)
                }
                _ => (None, if files.len() == 1 { Mapping::Unmapped } else { Mapping::Ambiguous }),
            };
            let parent = code.as_ref().map(|code| self.place((FILE.to_owned(), code.file.clone()), Mapping::Mapped));
            self.places[place].code = code;
            self.places[place].mapping = mapping;
            let former = std::mem::replace(&mut self.places[place].parent, parent);
            if former != parent {
                if let Some(file) = former {
                    self.places[file].children.remove(&place);
                }
                if let Some(file) = parent {
                    self.places[file].children.insert(place);
                }
                changed.extend(former.into_iter().chain(parent).chain([place]));
            }
        }
        changed
    }

    pub fn name(&self, place: usize) -> &Name {
        self.places.get_index(place).expect("places are never removed").0
    }

    /// Returns the weight of the file that a place is, or counts towards.
    pub fn weight(&self, place: usize) -> FileWeight {
        self.places[self.places[place].parent.unwrap_or(place)].weight
    }

    /// Lists the sites of a place and of its children, each with the place that it belongs to.
    pub fn sites(&self, place: usize) -> impl Iterator<Item = (usize, usize)> + '_ {
        let places = [place].into_iter().chain(self.places[place].children.iter().copied());
        places.flat_map(|place| self.places[place].sites.iter().map(move |site| (place, *site)))
    }
}

fn in_service(tree: &Tree, site: &Site, text: &str, foreign: bool) -> Option<String> {
    tree.in_service(site.services.iter().map(|name| &**name), text, foreign)
}

fn name_of(scope: &str, code: &Code) -> Name {
    match (scope, &code.function) {
        (FUNCTION, Some(function)) => (FUNCTION.to_owned(), format!("{}::{function}", code.file)),
        (FUNCTION, None) if code.mapping != Mapping::Mapped => (FUNCTION.to_owned(), code.file.clone()),
        _ => (FILE.to_owned(), code.file.clone()),
    }
}
