//! Settles namesakes: of the files that fit a path equally well, it takes the one in the service's folder.

use super::path::{self, Path};
use super::tree::Tree;

impl Tree {
    /// A service without a configured folder is looked for in a folder of its own name.
    fn is_in_service(&self, file: &str, service: &str) -> bool {
        match self.folders.get(&service.to_lowercase()) {
            Some(folder) => file.strip_prefix(folder.as_str()).is_some_and(|rest| rest.starts_with('/')),
            None => file.split('/').rev().skip(1).any(|folder| folder.eq_ignore_ascii_case(service)),
        }
    }

    /// Returns the location with the repository's path, if one of the `services` decides its file.
    pub(crate) fn in_service<'a>(
        &self,
        mut services: impl Iterator<Item = &'a str>,
        location: &str,
        foreign: bool,
    ) -> Option<String> {
        services.find_map(|service| {
            let (text, function) = path::split(location);
            let path = Some(Path::read(text)).filter(|path| path.library().is_none())?;
            let fits: Vec<_> = self.files_sharing(&path).collect();
            let best = fits.iter().map(|(_, shared)| *shared).max()?;
            let mut own = fits.iter().filter(|(file, shared)| *shared == best && self.is_in_service(file, service));
            let (Some((file, _)), None) = (own.next(), own.next()) else { return None };
            // A file's name alone is enough only at the top of the service's folder, which an image may put anywhere.
            let is_top = !file.rsplit_once('/').is_some_and(|(folder, _)| self.is_in_service(folder, service));
            let is_sure = best >= 2 || (!foreign && (is_top || best == path.parts.len()));
            is_sure.then(|| function.map_or_else(|| (*file).to_owned(), |name| format!("{file}::{name}")))
        })
    }
}
