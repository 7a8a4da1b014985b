//! Shows the field's conflicts, and how folders develop.

use atta_field::location::FOLDER;
use atta_field::{Conflict, Curve, Folder, PACE_DAYS, Pace};
use maud::{Markup, html};

use super::curve;
use super::parts::{location_url, user_text};
use crate::request::{Caller, Reply};

const CONFLICTS: usize = 25;
const FOLDERS: usize = 8;

fn conflicts(caller: &Caller, conflicts: &[Conflict]) -> Markup {
    html! { @if !conflicts.is_empty() {
        h2 { (say!("page_drift.conflicts")) }
        p.quiet { (say!("page_drift.conflicts_explained")) }
        table.card.locations {
            thead { tr { th { (say!("page_field.location")) } th.figure { (say!("page_field.for")) } th.figure { (say!("page_field.against")) } th.wide { (say!("page_drift.reported_by")) } th.wide { (say!("page_drift.refused_by")) } } }
            tbody { @for Conflict { hotspot, reported_by, refused_by, .. } in conflicts { tr {
                td { a href=(location_url(caller, &hotspot.scope, &hotspot.location)) { (user_text(&atta_text::headline(&hotspot.location, 160))) } }
                td.figure { (format!("{:.1}", hotspot.positive_strength)) } td.figure { (format!("{:.1}", hotspot.negative_mass)) }
                td.wide.quiet { (user_text(&reported_by.join(", "))) } td.wide.quiet { (user_text(&refused_by.join(", "))) }
            } } }
        }
    } }
}

fn pace(pace: &Pace) -> String {
    format!("{:.1} ({:.1})", pace.per_file, pace.rest_per_file)
}

fn returning(folder: &Folder) -> String {
    Vec::from_iter(folder.returning.iter().map(|source| format!("{} ({})", source.worker, source.weeks))).join(", ")
}

fn folders(caller: &Caller, folders: &[Folder]) -> Markup {
    html! { @if !folders.is_empty() {
        h2 { (say!("page_drift.folders")) }
        p.quiet { (say!("page_drift.paces_explained", days = PACE_DAYS)) }
        table.card.locations {
            thead { tr { th { (say!("page_drift.folder")) } th.figure { (say!("page_field.score")) } th.figure { (say!("page_drift.signals")) } th.figure.wide { (say!("page_drift.refusals")) } th.wide { (say!("page_drift.returning")) } } }
            tbody { @for one in folders { @let name = format!("{}/", one.hotspot.location); tr {
                td { a href=(caller.url("/field", &[("dir", &name)])) { (user_text(&name)) } }
                td.figure { (format!("{:.1}", one.hotspot.score)) } td.figure { (pace(&one.signals)) } td.figure.wide { (pace(&one.refusals)) }
                td.wide.quiet { (user_text(&returning(one))) }
            } } }
        }
    } }
}

async fn development(caller: &Caller, mut folder: Folder, threshold: f64) -> Reply<Markup> {
    atta_client::folders::add_growth(&caller.client(), std::slice::from_mut(&mut folder)).await;
    let growth = folder.growth.as_ref().map_or_else(
        || say!("page_drift.unknown"),
        |growth| {
            let [own, rest] = growth.percentages().map(|gain| gain.unwrap_or_else(|| say!("page_drift.new")));
            format!("{own} ({rest})")
        },
    );
    let figures = [
        (say!("page_field.score"), format!("{:.1}", folder.hotspot.score)),
        (say!("page_drift.signals"), pace(&folder.signals)),
        (say!("page_drift.refusals"), pace(&folder.refusals)),
        (say!("page_drift.code"), growth),
    ];
    let (index, name) = (caller.app.host.index().await?, &folder.hotspot.location);
    let runs = index.of(caller.repo());
    let judged = runs.iter().rev().find(|(_, run)| run.scope == FOLDER && run.location == *name);
    Ok(html! {
        h2 { (say!("page_drift.how_it_develops")) }
        section.card {
            dl.figures { @for (name, value) in figures { div { dt { (name) } dd { (value) } } } }
            (curve::draw(&Curve { days: 7 * folder.scores.len().saturating_sub(1) as i64, scores: folder.scores.clone() }, threshold))
            p.quiet { (say!("page_drift.paces_explained", days = PACE_DAYS)) }
            @if !folder.returning.is_empty() { p { (say!("page_drift.returning")) ": " (user_text(&returning(&folder))) } }
            @if let Some((id, _)) = judged { p { (super::parts::run_link(caller, id, &say!("page.judgement"))) } }
        }
    })
}

/// Returns the conflicts under `dir`. The second part lists the hottest folders, or shows the folder `dir`.
pub(super) async fn sections(caller: &Caller, dir: &str, threshold: f64) -> Reply<(Markup, Markup)> {
    let (bus, repo) = (caller.bus(), caller.repo());
    let mut found = bus.conflicts(repo, CONFLICTS, None, None).await?;
    found.retain(|conflict| conflict.hotspot.location.starts_with(dir));
    let drift = if dir.is_empty() {
        folders(caller, &bus.folders(repo, FOLDERS, None, false).await?)
    } else if let Some(folder) = bus.folder(repo, dir).await? {
        development(caller, folder, threshold).await?
    } else {
        html! {}
    };
    Ok((conflicts(caller, &found), drift))
}

/// Says which code is behind an endpoint or a query, and how atta knows.
pub(super) fn code(caller: &Caller, hotspot: &atta_field::Hotspot) -> Markup {
    html! { @if let Some(code) = &hotspot.code {
        span {
            a href=(location_url(caller, "file", &code.file)) { (user_text(&code.to_string())) }
            @if code.learnt_from.is_some() { " " (super::parts::badge("plain", &say!("page_drift.learnt"))) }
        }
    } }
}
