//! Draws the repository's files as tiles, coloured by their scores.

use std::collections::{BTreeMap, HashMap};

use atta_field::{Hotspot, triage};
use maud::{Markup, html};

use super::parts::location_url;
use super::treemap::{Area, lay_out};
use crate::request::Caller;

const LABEL_HEIGHT: f64 = 26.0;
/// A smaller strength is treated as zero.
const NEGLIGIBLE: f64 = 0.1;

/// A map is laid out for one size of screen. It is drawn in percent of its real size.
struct Screen {
    class: &'static str,
    width: f64,
    height: f64,
    groups: usize,
    tiles: usize,
}

/// A phone gets fewer tiles, so that each has room for its name.
const SCREENS: [Screen; 2] = [
    Screen { class: "wide", width: 1100.0, height: 520.0, groups: 24, tiles: 40 },
    Screen { class: "phone", width: 330.0, height: 520.0, groups: 5, tiles: 5 },
];

/// How a location is shown. Its name is a CSS class.
#[derive(Clone, Copy, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Heat {
    Silent,
    Faint,
    Warm,
    Hot,
    VeryHot,
    Conflict,
    SetAside,
    Settled,
    Suppressed,
}

impl Heat {
    /// A location that reaches the threshold is hot, whatever else is said about it.
    pub fn of(hotspot: &Hotspot, threshold: f64) -> Self {
        let Hotspot { score, total_variation, negative_mass, conflict_ratio, .. } = *hotspot;
        let is_cooled = score < NEGLIGIBLE && negative_mass >= NEGLIGIBLE;
        let has_worker = |name: &str| hotspot.workers.iter().any(|worker| worker == name);
        match () {
            () if score >= 2.0 * threshold => Self::VeryHot,
            () if score >= threshold => Self::Hot,
            () if total_variation.max(score) < NEGLIGIBLE => Self::Silent,
            () if is_cooled && has_worker(triage::PERSON) => Self::SetAside,
            () if is_cooled && has_worker(triage::INTEGRATOR) => Self::Settled,
            () if conflict_ratio >= 0.5 => Self::Conflict,
            () if is_cooled => Self::Suppressed,
            () if score >= threshold / 2.0 => Self::Warm,
            () => Self::Faint,
        }
    }

    pub fn name(self) -> String {
        match self {
            Self::Silent => say!("page_field.silent"),
            Self::Faint => say!("page_field.faint"),
            Self::Warm => say!("page_field.warm"),
            Self::Hot => say!("page_field.hot"),
            Self::VeryHot => say!("page_field.very_hot"),
            Self::Conflict => say!("page_field.in_conflict"),
            Self::SetAside => say!("page_field.set_aside"),
            Self::Settled => say!("page_field.fixed_or_closed"),
            Self::Suppressed => say!("page_field.suppressed"),
        }
    }

    pub fn swatch(self) -> Markup {
        html! { span.swatch.(<&str>::from(self)) title=(self.name()) {} }
    }
}

#[derive(Default)]
struct Tile<'a> {
    files: usize,
    is_folder: bool,
    hottest: Option<&'a Hotspot>,
}

impl Tile<'_> {
    /// Uses the square root of the number of files, so that one hot file is still visible beside a large folder.
    fn weight(&self) -> f64 {
        (self.files as f64).sqrt().max(1.0) + self.hottest.map_or(0.0, |hotspot| hotspot.score.clamp(0.0, 4.0))
    }
}

/// Groups the tiles by the folder under `dir`. The files of `dir` itself are in the group with an empty name.
fn groups<'a>(
    dir: &str,
    files: &'a [String],
    hotspots: &'a [Hotspot],
) -> HashMap<&'a str, BTreeMap<&'a str, Tile<'a>>> {
    let split = |path: &'a str| {
        let rest = path.strip_prefix(dir)?;
        let (group, inner) = rest.split_once('/').unwrap_or(("", rest));
        Some((group, inner.split_once('/').map_or((inner, false), |(name, _)| (name, true))))
    };
    let mut groups: HashMap<&str, BTreeMap<&str, Tile>> = HashMap::new();
    for (group, (name, is_folder)) in files.iter().filter_map(|path| split(path)) {
        let tile = groups.entry(group).or_default().entry(name).or_default();
        (tile.files, tile.is_folder) = (tile.files + 1, is_folder);
    }
    for (hotspot, (group, (name, _))) in
        hotspots.iter().filter_map(|hotspot| Some((hotspot, split(&hotspot.location)?)))
    {
        if let Some(tile) = groups.get_mut(group).and_then(|tiles| tiles.get_mut(name)) {
            // The hottest location comes first. But one that has decayed to nothing must not hide a suppressed one.
            tile.hottest =
                tile.hottest.filter(|known| known.total_variation.max(known.score) >= NEGLIGIBLE).or(Some(hotspot));
        }
    }
    groups
}

/// Picks the hottest items, then the largest, and returns them in layout order. It also returns how many were left out.
fn choose<T>(mut all: Vec<(T, f64, f64)>, most: usize) -> (Vec<(T, f64, f64)>, usize) {
    all.sort_by(|(_, weight, heat), (_, other_weight, other_heat)| {
        other_heat.total_cmp(heat).then(other_weight.total_cmp(weight))
    });
    let left_out = all.drain(most.min(all.len())..).count();
    all.sort_by(|(_, one, _), (_, other, _)| other.total_cmp(one));
    (all, left_out)
}

impl Screen {
    fn boxed(&self, area: Area, inside: &Markup) -> Markup {
        let percent = |value: f64, whole: f64| format!("{:.3}%", value / whole * 100.0);
        html! { foreignObject x=(percent(area.x, self.width)) y=(percent(area.y, self.height)) width=(percent(area.width, self.width)) height=(percent(area.height, self.height)) { (inside) } }
    }

    fn draw(
        &self,
        caller: &Caller,
        dir: &str,
        groups: &BTreeMap<&str, BTreeMap<&str, Tile>>,
        threshold: f64,
    ) -> Markup {
        // What was set aside comes after all that is warm, and before what is silent.
        let heat = |tile: &Tile| {
            tile.hottest.map_or(0.0, |hotspot| hotspot.score.max(hotspot.total_variation.min(NEGLIGIBLE)))
        };
        let groups = groups.iter().map(|(group, tiles)| {
            let (tiles, more) =
                choose(tiles.iter().map(|one| (one, one.1.weight(), heat(one.1))).collect(), self.tiles);
            let (weight, hottest) =
                (tiles.iter().map(|tile| tile.1).sum::<f64>(), tiles.iter().map(|tile| tile.2).fold(0.0, f64::max));
            ((*group, tiles, more), weight + 1.0, hottest)
        });
        let (groups, more) = choose(groups.collect(), self.groups);
        let whole = Area { x: 0.0, y: 0.0, width: self.width, height: self.height };
        let areas = lay_out(&groups.iter().map(|group| group.1).collect::<Vec<_>>(), whole);
        html! { div.(self.class) {
            svg.map width="100%" role="group" aria-label=(say!("page_field.repositorys_files_by_heat")) {
                @for (((group, tiles, more), ..), area) in groups.iter().zip(areas) {
                    @let folder = if group.is_empty() { dir.to_owned() } else { format!("{dir}{group}/") };
                    @let inner = Area { x: area.x + 3.0, y: area.y + LABEL_HEIGHT, width: (area.width - 6.0).max(1.0), height: (area.height - LABEL_HEIGHT - 3.0).max(1.0) };
                    (self.boxed(Area { height: LABEL_HEIGHT, ..area }, &html! {
                        a.folder href=(caller.url("/field", &[("dir", &folder)])) { (if group.is_empty() { "." } else { group }) "/" @if *more > 0 { " " (say!("page_field.more_more", more)) } }
                    }))
                    @for (((name, tile), ..), area) in tiles.iter().zip(lay_out(&tiles.iter().map(|tile| tile.1).collect::<Vec<_>>(), inner)) {
                        @let (heat, slash) = (tile.hottest.map_or(Heat::Silent, |hotspot| Heat::of(hotspot, threshold)), if tile.is_folder { "/" } else { "" });
                        @let path = format!("{folder}{name}{slash}");
                        @let link = if tile.is_folder { Some(caller.url("/field", &[("dir", &path)])) } else { tile.hottest.map(|_| location_url(caller, "file", &path)) };
                        @let score = tile.hottest.map(|hotspot| format!(", {:.1}", hotspot.score)).unwrap_or_default();
                        (self.boxed(area, &html! { a.tile.(<&str>::from(heat)) href=[link] title=(format!("{path}: {}{score}", heat.name())) { span { (name) (slash) } } }))
                    }
                }
            }
            @if more > 0 { p.quiet { (say!("page_field.more_cooler_folders_are", more)) } }
        } }
    }
}

pub(super) fn draw(caller: &Caller, dir: &str, files: &[String], hotspots: &[Hotspot], threshold: f64) -> Markup {
    let groups = BTreeMap::from_iter(groups(dir, files, hotspots));
    html! {
        @for screen in &SCREENS { (screen.draw(caller, dir, &groups, threshold)) }
        ul.legend { @for heat in <Heat as strum::VariantArray>::VARIANTS { li { (heat.swatch()) (heat.name()) } } }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_location_is_named_by_what_matters_most_about_it() {
        for (score, positive, negative, worker, class) in [
            (7.0, 12.0, 5.0, "person", "very-hot"),
            (-2.0, 2.0, 2.0, "person", "set-aside"),
            (0.0, 2.0, 2.0, "integrator", "settled"),
            (0.5, 2.0, 1.5, "review", "conflict"),
            (-1.0, 0.0, 1.0, "sarif", "suppressed"),
        ] {
            let total = positive + negative;
            let hotspot = serde_json::json!({
                "scope": "file", "location": "a", "current_strength": 0, "positive_strength": positive, "negative_mass": negative,
                "total_variation": total, "conflict_ratio": 1.0 - f64::abs(positive - negative) / total, "workers": [worker],
                "score": score, "mapping": atta_field::Mapping::Mapped,
            });
            assert_eq!(<&str>::from(Heat::of(&serde_json::from_value(hotspot).unwrap(), 3.0)), class);
        }
    }
}
