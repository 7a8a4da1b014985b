//! The field page: a heat map of the repository's files, and tables of the hottest locations.

use std::sync::Arc;

use atta_field::{Hotspot, Mapping};
use atta_wire::{Survey, query, query_result};
use maud::{Markup, html};
use serde::Deserialize;

use super::frame::Page;
use super::heat_map::{self, Heat};
use super::parts::{badge, empty, location_url, user_text};
use crate::app::FileList;
use crate::request::{Caller, Reply};

const MAX_MAPPED: usize = 1500;
const FIRST_LISTED: usize = 25;

#[derive(Deserialize)]
pub(super) struct Folder {
    #[serde(default)]
    dir: String,
    /// Lists every location that the map has.
    all: Option<String>,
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

fn table(caller: &Caller, heading: &str, hotspots: &[&Hotspot], threshold: f64, folder: &Folder) -> Markup {
    let shown = if folder.all.is_some() { hotspots.len() } else { FIRST_LISTED };
    html! {
        @if !hotspots.is_empty() {
            h2 { (heading) }
            table.card.locations {
                thead { tr { th { (say!("page_field.location")) } th.figure { (say!("page_field.score")) } th.figure.wide { (say!("page_field.for")) } th.figure.wide { (say!("page_field.against")) } th.wide { (say!("page_field.sources")) } } }
                tbody { @for one in hotspots.iter().take(shown) {
                    tr {
                        td {
                            (Heat::of(one, threshold).swatch()) a href=(location_url(caller, &one.scope, &one.location)) { (user_text(&atta_text::headline(&one.location, 160))) }
                            @if one.scope != "file" { " " (badge("plain", &one.scope)) } @else if one.mapping != Mapping::Mapped { " " (badge("plain", &say!("page_field.not_one_of_repositorys"))) }
                        }
                        td.figure { (format!("{:.1}", one.score)) } td.figure.wide { (format!("{:.1}", one.positive_strength)) } td.figure.wide { (format!("{:.1}", one.negative_mass)) }
                        td.wide.quiet { (one.workers.join(", ")) }
                    }
                } }
            }
            @if hotspots.len() > shown {
                p.quiet { a href=(caller.url("/field", &[("dir", &folder.dir), ("all", "yes")])) { (say!("page_field.these_are_first_shown", shown, count = hotspots.len())) } }
            }
        }
    }
}

pub(super) async fn page(caller: Arc<Caller>, folder: Folder) -> Reply<Page> {
    let dir = &folder.dir;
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
    let (conflicts, drift) = super::drift::sections(&caller, dir, threshold).await?;
    let folders: Vec<(usize, &str)> =
        dir.match_indices('/').map(|(end, _)| (end, dir[..end].rsplit('/').next().unwrap_or_default())).collect();
    let body = html! {
        div.heading data-slow {
            h1 { @if dir.is_empty() { (say!("page.field")) } @else { a href=(caller.url("/field", &[])) { (say!("page.field")) } } @for (end, name) in folders { " / " a href=(caller.url("/field", &[("dir", &dir[..=end])])) { (user_text(name)) } } }
        }
        @if all.is_empty() {
            (empty(&say!("page_field.field_is_empty"), &say!("page_field.errors_slow_requests_and")))
        } @else {
            p.quiet {
                (say!("page_field.location_is_hot_from", threshold = threshold.to_string()))
                @if all.len() == MAX_MAPPED { " " (say!("page_field.this_page_has_only", count = MAX_MAPPED)) }
            }
            div.card { (heat_map::draw(&caller, dir, &files.paths, &hot, threshold)) }
            (conflicts)
            (table(&caller, &say!("page_field.hottest_files"), &Vec::from_iter(hot.iter().filter(|one| one.location.starts_with(dir))), threshold, &folder))
            (drift)
            (table(&caller, &say!("page_field.functions_endpoints_queries_and"), &Vec::from_iter(all.iter().filter(|one| one.scope != "file" && one.location.starts_with(dir))), threshold, &folder))
        }
    };
    Ok(Page { title: say!("page.field"), body })
}
