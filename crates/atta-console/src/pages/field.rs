//! The repository as a map of heat, and the other scopes as a table.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use atta_field::{Hotspot, Mapping};
use atta_wire::{Survey, query, query_result};
use maud::{Markup, html};
use serde::Deserialize;
use tokio::sync::Mutex;

use super::Page;
use super::parts::{badge, empty, place_url, said};
use super::treemap::{Area, lay_out};
use crate::visit::{Outcome, Visit};

const MAPPED: usize = 1500;
const LISTED: usize = 25;
const GROUPS: usize = 24;
const TILES: usize = 40;
/// The map is laid out for this size, and drawn in percent of whatever it gets.
const WHOLE: Area = Area { x: 0.0, y: 0.0, width: 1100.0, height: 520.0 };
const LABEL: f64 = 22.0;
/// Below this, a strength or a conflict is no more than a trace.
const TRACE: f64 = 0.1;

/// The repository that was last shown, its commit, and its files.
pub(crate) type Trees = Mutex<(String, String, Arc<Vec<String>>)>;

#[derive(Deserialize)]
pub(super) struct Folder {
    #[serde(default)]
    dir: String,
}

/// Its class, and its name in the legend.
pub(super) fn kind(hotspot: &Hotspot, threshold: f64) -> (&'static str, &'static str) {
    match hotspot {
        Hotspot { total_variation, .. } if *total_variation < TRACE => ("silent", "silent"),
        Hotspot { score, .. } if *score <= 0.0 && hotspot.conflict_ratio < 0.5 => ("suppressed", "suppressed"),
        Hotspot { conflict_ratio, .. } if *conflict_ratio >= 0.5 => ("conflict", "in conflict"),
        Hotspot { score, .. } if *score >= 2.0 * threshold => ("heat-4", "very hot"),
        Hotspot { score, .. } if *score >= threshold => ("heat-3", "hot"),
        Hotspot { score, .. } if *score >= threshold / 2.0 => ("heat-2", "warm"),
        _ => ("heat-1", "faint"),
    }
}

#[derive(Default)]
struct Tile<'a> {
    files: usize,
    is_folder: bool,
    hottest: Option<&'a Hotspot>,
}

impl Tile<'_> {
    /// By the root, so that one hot file is still seen beside a large folder.
    fn weight(&self) -> f64 {
        (self.files as f64).sqrt().max(1.0) + self.hottest.map_or(0.0, |hotspot| hotspot.total_variation.min(4.0))
    }
}

async fn files(visit: &Visit) -> Outcome<Arc<Vec<String>>> {
    let (repo, commit, files) = &mut *visit.app.trees.lock().await;
    let known = if repo == visit.repo() { commit.clone() } else { "none".to_owned() };
    if let Some(query_result::Kind::Surveyed(surveyed)) =
        visit.intake().ask(query::Kind::Survey(Survey { known })).await?
        && let Some(listed) = surveyed.files
    {
        (*repo, *commit, *files) = (visit.repo().to_owned(), surveyed.commit, Arc::new(listed.paths));
    }
    Ok(files.clone())
}

/// By folder under `dir`, or no name for its own files: what lies directly in that.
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
            // They come hottest first, but what has faded to nothing must not hide what is suppressed.
            tile.hottest = tile.hottest.filter(|known| known.total_variation >= TRACE).or(Some(hotspot));
        }
    }
    groups
}

/// The hottest and then the largest, in the order in which they are laid out. Also gives how many are left out.
fn choose<T>(mut all: Vec<(T, f64, f64)>, most: usize) -> (Vec<(T, f64, f64)>, usize) {
    all.sort_by(|(_, weight, heat), (_, other_weight, other_heat)| {
        other_heat.total_cmp(heat).then(other_weight.total_cmp(weight))
    });
    let left_out = all.drain(most.min(all.len())..).count();
    all.sort_by(|(_, one, _), (_, other, _)| other.total_cmp(one));
    (all, left_out)
}

fn boxed(area: Area, inside: &Markup) -> Markup {
    let percent = |value: f64, whole: f64| format!("{:.3}%", value / whole * 100.0);
    html! { svg x=(percent(area.x, WHOLE.width)) y=(percent(area.y, WHOLE.height)) width=(percent(area.width, WHOLE.width)) height=(percent(area.height, WHOLE.height)) { (inside) } }
}

fn map(visit: &Visit, dir: &str, files: &[String], hotspots: &[Hotspot], threshold: f64) -> Markup {
    let heat = |tile: &Tile| tile.hottest.map_or(0.0, |hotspot| hotspot.total_variation);
    let groups = BTreeMap::from_iter(groups(dir, files, hotspots)).into_iter().map(|(group, tiles)| {
        let (tiles, more) = choose(
            tiles
                .into_iter()
                .map(|one| (one.1.weight(), heat(&one.1), one))
                .map(|(weight, heat, one)| (one, weight, heat))
                .collect(),
            TILES,
        );
        let (weight, hottest) =
            (tiles.iter().map(|tile| tile.1).sum::<f64>(), tiles.iter().map(|tile| tile.2).fold(0.0, f64::max));
        ((group, tiles, more), weight + 1.0, hottest)
    });
    let (groups, more) = choose(groups.collect(), GROUPS);
    let areas = lay_out(&groups.iter().map(|group| group.1).collect::<Vec<_>>(), WHOLE);
    html! {
        svg.map width="100%" role="group" aria-label="The repository's files by heat" {
            defs { pattern #stripes width="10" height="10" patternUnits="userSpaceOnUse" patternTransform="rotate(45)" { rect.for width="10" height="10" {} rect.against width="5" height="10" {} } }
            @for (((group, tiles, more), ..), area) in groups.iter().zip(areas) {
                @let folder = if group.is_empty() { dir.to_owned() } else { format!("{dir}{group}/") };
                @let inner = Area { x: area.x + 3.0, y: area.y + LABEL, width: (area.width - 6.0).max(1.0), height: (area.height - LABEL - 3.0).max(1.0) };
                (boxed(area, &html! { a href=(visit.url("/field", &[("dir", &folder)])) { text.folder x="5" y="16" { (if group.is_empty() { "." } else { group }) "/" @if *more > 0 { " (" (more) " more)" } } } }))
                @for (((name, tile), ..), area) in tiles.iter().zip(lay_out(&tiles.iter().map(|tile| tile.1).collect::<Vec<_>>(), inner)) {
                    @let ((class, state), path) = (tile.hottest.map_or(("silent", "silent"), |hotspot| kind(hotspot, threshold)), format!("{folder}{name}{}", if tile.is_folder { "/" } else { "" }));
                    @let link = if tile.is_folder { Some(visit.url("/field", &[("dir", &path)])) } else { tile.hottest.map(|_| place_url(visit, "file", &path)) };
                    (boxed(area, &html! {
                        a.tile.(class) href=[link] {
                            title { (path) ": " (state) @if let Some(hotspot) = tile.hottest { (format!(", score {:.1}", hotspot.score)) } }
                            rect width="100%" height="100%" rx="4" {}
                            @if area.width > 50.0 && area.height > 24.0 { text.small[area.width < 150.0] x="7" y="18" { (name) @if tile.is_folder { "/" } } }
                        }
                    }))
                }
            }
        }
        ul.legend {
            @for (class, name) in [("silent", "silent"), ("heat-1", "faint"), ("heat-2", "warm"), ("heat-3", "hot: over the threshold"), ("heat-4", "very hot"), ("conflict", "in conflict"), ("suppressed", "suppressed")] {
                li { span.swatch.(class) {} (name) }
            }
            @if more > 0 { li { (more) " cooler folders are left out" } }
            @if hotspots.len() == MAPPED { li { "Only the " (MAPPED) " hottest files are coloured" } }
        }
    }
}

fn table<'a>(visit: &Visit, heading: &str, hotspots: impl Iterator<Item = &'a Hotspot>, threshold: f64) -> Markup {
    let hotspots: Vec<_> = hotspots.take(LISTED).collect();
    html! {
        @if !hotspots.is_empty() {
            h2 { (heading) }
            table.card {
                thead { tr { th { "Location" } th.figure { "Score" } th.figure.wide { "For" } th.figure.wide { "Against" } th.wide { "Workers" } } }
                tbody { @for one in hotspots {
                    tr {
                        td {
                            span.swatch.(kind(one, threshold).0) title=(kind(one, threshold).1) {} a href=(place_url(visit, &one.scope, &one.location)) { (said(&one.location)) }
                            @if one.scope != "file" { " " (badge("plain", &one.scope)) } @else if one.mapping != Mapping::Mapped { " " (badge("plain", "not one of the repository's files")) }
                        }
                        td.figure { (format!("{:.1}", one.score)) } td.figure.wide { (format!("{:.1}", one.positive_strength)) } td.figure.wide { (format!("{:.1}", one.negative_mass)) }
                        td.wide.quiet { (one.workers.join(", ")) }
                    }
                } }
            }
        }
    }
}

pub(super) async fn page(visit: Arc<Visit>, Folder { dir }: Folder) -> Outcome<Page> {
    let (bus, repo, threshold) =
        (visit.bus(), visit.repo(), visit.repository.config().unwrap_or_default().field.settings().threshold);
    let ranked = async {
        Outcome::Ok(tokio::try_join!(bus.field(repo, MAPPED, Some("file"), None), bus.field(repo, MAPPED, None, None))?)
    };
    let (files, (hot, all)) = tokio::try_join!(files(&visit), ranked)?;
    let folders: Vec<(usize, &str)> =
        dir.match_indices('/').map(|(end, _)| (end, dir[..end].rsplit('/').next().unwrap_or_default())).collect();
    let body = html! {
        div.heading data-slow {
            h1 { @if dir.is_empty() { "Field" } @else { a href=(visit.url("/field", &[])) { "Field" } } @for (end, name) in folders { " / " a href=(visit.url("/field", &[("dir", &dir[..=end])])) { (said(name)) } } }
        }
        @if all.is_empty() {
            (empty("The field is empty", "Errors, slow requests and findings gather here, and fade. Try a linter's report: `atta ingest report.sarif`. Or add `[observers.sentry]` to atta.toml and run `atta serve`."))
        } @else {
            div.card { (map(&visit, &dir, &files, &hot, threshold)) }
            (table(&visit, "The hottest files", hot.iter().filter(|one| one.location.starts_with(&dir)), threshold))
            (table(&visit, "Functions, endpoints, queries and others", all.iter().filter(|one| one.scope != "file" && one.location.starts_with(&dir)), threshold))
        }
    };
    Ok(Page { title: "Field".to_owned(), body })
}
