//! The field page: a heat map of the repository's files, and a table for the other scopes.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use atta_field::{Hotspot, Mapping};
use atta_wire::{Survey, query, query_result};
use maud::{Markup, html};
use serde::Deserialize;

use super::frame::Page;
use super::parts::{badge, empty, location_url, user_text};
use super::treemap::{Area, lay_out};
use crate::app::FileList;
use crate::request::{Caller, Reply};

const MAX_MAPPED: usize = 1500;
const MAX_LISTED: usize = 25;
const MAX_GROUPS: usize = 24;
const MAX_TILES: usize = 40;
/// The map is laid out for this size. It is drawn in percent of its real size.
const WHOLE: Area = Area { x: 0.0, y: 0.0, width: 1100.0, height: 520.0 };
const LABEL_HEIGHT: f64 = 22.0;
/// A smaller strength is treated as zero.
const NEGLIGIBLE: f64 = 0.1;

#[derive(Deserialize)]
pub(super) struct Folder {
    #[serde(default)]
    dir: String,
}

/// Returns a location's CSS class and its name in the legend.
pub(super) fn kind(hotspot: &Hotspot, threshold: f64) -> (&'static str, &'static str) {
    match hotspot {
        Hotspot { total_variation, score, .. } if total_variation.max(*score) < NEGLIGIBLE => ("silent", "silent"),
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
    /// Uses the square root of the number of files, so that one hot file is still visible beside a large folder.
    fn weight(&self) -> f64 {
        (self.files as f64).sqrt().max(1.0) + self.hottest.map_or(0.0, |hotspot| hotspot.total_variation.min(4.0))
    }
}

/// The cache's lock is not held while the edge is asked, so a slow answer delays no other request.
async fn files(caller: &Caller) -> Reply<Arc<FileList>> {
    let cache = || caller.app.file_list.lock();
    let cached = cache().clone();
    let known = if cached.repo == *caller.repo() { cached.commit.clone() } else { "none".to_owned() };
    if let Some(query_result::Kind::Surveyed(answer)) =
        caller.client().ask(query::Kind::Survey(Survey { known })).await?
        && let Some(listed) = answer.files
    {
        let fresh = Arc::new(FileList { repo: caller.repo().to_owned(), commit: answer.commit, paths: listed.paths });
        cache().clone_from(&fresh);
        return Ok(fresh);
    }
    Ok(cached)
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

fn boxed(area: Area, inside: &Markup) -> Markup {
    let percent = |value: f64, whole: f64| format!("{:.3}%", value / whole * 100.0);
    html! { svg x=(percent(area.x, WHOLE.width)) y=(percent(area.y, WHOLE.height)) width=(percent(area.width, WHOLE.width)) height=(percent(area.height, WHOLE.height)) { (inside) } }
}

fn map(caller: &Caller, dir: &str, files: &[String], hotspots: &[Hotspot], threshold: f64) -> Markup {
    let heat = |tile: &Tile| tile.hottest.map_or(0.0, |hotspot| hotspot.total_variation);
    let groups = BTreeMap::from_iter(groups(dir, files, hotspots)).into_iter().map(|(group, tiles)| {
        let (tiles, more) = choose(
            tiles
                .into_iter()
                .map(|one| (one.1.weight(), heat(&one.1), one))
                .map(|(weight, heat, one)| (one, weight, heat))
                .collect(),
            MAX_TILES,
        );
        let (weight, hottest) =
            (tiles.iter().map(|tile| tile.1).sum::<f64>(), tiles.iter().map(|tile| tile.2).fold(0.0, f64::max));
        ((group, tiles, more), weight + 1.0, hottest)
    });
    let (groups, more) = choose(groups.collect(), MAX_GROUPS);
    let areas = lay_out(&groups.iter().map(|group| group.1).collect::<Vec<_>>(), WHOLE);
    html! {
        svg.map width="100%" role="group" aria-label="The repository's files by heat" {
            defs { pattern #stripes width="10" height="10" patternUnits="userSpaceOnUse" patternTransform="rotate(45)" { rect.for width="10" height="10" {} rect.against width="5" height="10" {} } }
            @for (((group, tiles, more), ..), area) in groups.iter().zip(areas) {
                @let folder = if group.is_empty() { dir.to_owned() } else { format!("{dir}{group}/") };
                @let inner = Area { x: area.x + 3.0, y: area.y + LABEL_HEIGHT, width: (area.width - 6.0).max(1.0), height: (area.height - LABEL_HEIGHT - 3.0).max(1.0) };
                (boxed(area, &html! { a href=(caller.url("/field", &[("dir", &folder)])) { text.folder x="5" y="16" { (if group.is_empty() { "." } else { group }) "/" @if *more > 0 { " (" (more) " more)" } } } }))
                @for (((name, tile), ..), area) in tiles.iter().zip(lay_out(&tiles.iter().map(|tile| tile.1).collect::<Vec<_>>(), inner)) {
                    @let ((class, state), path) = (tile.hottest.map_or(("silent", "silent"), |hotspot| kind(hotspot, threshold)), format!("{folder}{name}{}", if tile.is_folder { "/" } else { "" }));
                    @let link = if tile.is_folder { Some(caller.url("/field", &[("dir", &path)])) } else { tile.hottest.map(|_| location_url(caller, "file", &path)) };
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
            @if hotspots.len() == MAX_MAPPED { li { "Only the " (MAX_MAPPED) " hottest files are coloured" } }
        }
    }
}

fn table<'a>(caller: &Caller, heading: &str, hotspots: impl Iterator<Item = &'a Hotspot>, threshold: f64) -> Markup {
    let hotspots: Vec<_> = hotspots.take(MAX_LISTED).collect();
    html! {
        @if !hotspots.is_empty() {
            h2 { (heading) }
            table.card {
                thead { tr { th { "Location" } th.figure { "Score" } th.figure.wide { "For" } th.figure.wide { "Against" } th.wide { "Sources" } } }
                tbody { @for one in hotspots {
                    tr {
                        td {
                            span.swatch.(kind(one, threshold).0) title=(kind(one, threshold).1) {} a href=(location_url(caller, &one.scope, &one.location)) { (user_text(&one.location)) }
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

pub(super) async fn page(caller: Arc<Caller>, Folder { dir }: Folder) -> Reply<Page> {
    let (bus, repo, threshold) = (
        caller.bus(),
        caller.repo(),
        caller.repository.last_valid_config().unwrap_or_default().field.settings().threshold,
    );
    let ranked = async {
        Reply::Ok(tokio::try_join!(
            bus.field(repo, MAX_MAPPED, Some("file"), None),
            bus.field(repo, MAX_MAPPED, None, None)
        )?)
    };
    let (files, (hot, all)) = tokio::try_join!(files(&caller), ranked)?;
    let folders: Vec<(usize, &str)> =
        dir.match_indices('/').map(|(end, _)| (end, dir[..end].rsplit('/').next().unwrap_or_default())).collect();
    let body = html! {
        div.heading data-slow {
            h1 { @if dir.is_empty() { "Field" } @else { a href=(caller.url("/field", &[])) { "Field" } } @for (end, name) in folders { " / " a href=(caller.url("/field", &[("dir", &dir[..=end])])) { (user_text(name)) } } }
        }
        @if all.is_empty() {
            (empty("The field is empty", "Errors, slow requests and findings gather here, and decay over time. Try a linter's report: `atta ingest report.sarif`. Or add `[observers.sentry]` to atta.toml and run `atta serve`."))
        } @else {
            div.card { (map(&caller, &dir, &files.paths, &hot, threshold)) }
            (table(&caller, "The hottest files", hot.iter().filter(|one| one.location.starts_with(&dir)), threshold))
            (table(&caller, "Functions, endpoints, queries and others", all.iter().filter(|one| one.scope != "file" && one.location.starts_with(&dir)), threshold))
        }
    };
    Ok(Page { title: "Field".to_owned(), body })
}
