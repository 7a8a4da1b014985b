//! The files from before and after a change, side by side, and the route that serves them.

use atta_flow::features::evidence::pairs::files;
use atta_flow::view::RunView;
use atta_flow::view::pairs::{FileView, PairView};
use atta_text::{Media, ending_of, slug};
use axum::extract::Query;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use serde::Deserialize;

use super::parts::user_text;
use crate::request::{Caller, Refusal, Reply};

#[derive(Deserialize)]
pub(super) struct Wanted {
    id: String,
}

/// Serves only a file of this run's evidence. A command has made it, so anything but a picture is only for download.
pub(super) async fn file(caller: Caller, Query(Wanted { id }): Query<Wanted>) -> Reply<Response> {
    let missing = || Refusal::new(StatusCode::NOT_FOUND, say!("page_run.file_is_not_kept"), "");
    let ending = files(&caller.run().await?).find(|file| file.blob == id).map(|file| slug(&ending_of(&file.name), 8));
    let ending = Some(ending.ok_or_else(missing)?).filter(|own| own.is_ascii()).unwrap_or_default();
    let bytes = caller.bus().blob_if_kept(&id).await?.ok_or_else(missing)?;
    let (kind, disposition) = match Media::of(&bytes).and_then(Media::picture_ending) {
        Some(format) => (format!("image/{}", format.replace("jpg", "jpeg")), "inline".to_owned()),
        None => ("application/octet-stream".to_owned(), format!("attachment; filename=\"{id:.12}.{ending}\"")),
    };
    Ok(([("content-type", kind), ("content-disposition", disposition)], bytes).into_response())
}

pub(super) fn section(caller: &Caller, view: &RunView) -> Markup {
    let shown = |file: &FileView| {
        let url = caller.url(&format!("/runs/{}/file", view.id), &[("id", &file.id)]);
        html! { a href=(url) { @if file.is_picture { img.shot src=(url) alt=(file.name); } @else { (user_text(&file.name)) } } }
    };
    let side = |heading: String, content: Option<Markup>| html! { div { p.quiet { (heading) } (content.unwrap_or(html! { "—" })) } };
    let sides = |[before, after]: [Option<Markup>; 2]| {
        html! { div.pair { (side(say!("page_run.before"), before)) (side(say!("page_run.after"), after)) } }
    };
    let pair = |pair: &PairView| html! { p { code { (pair.name) } } (sides([&pair.before, &pair.after].map(|file| file.as_ref().map(shown)))) };
    let last_checks = view.steps.iter().rfind(|step| !step.checks.is_empty()).into_iter().flat_map(|step| &step.checks);
    let is_paired = |file: &FileView| {
        let pairs = view.evidence.iter().flat_map(|one| &one.pairs);
        pairs.flat_map(|pair| pair.before.iter().chain(&pair.after)).any(|own| own.id == file.id)
    };
    let others = Vec::from_iter(last_checks.flat_map(|check| &check.artifacts).filter(|file| !is_paired(file)));
    html! {
        @for one in view.evidence.iter().filter(|one| !one.pairs.is_empty() || one.script.is_some()) {
            section.card {
                h2 { (say!("page_run.before_and_after")) @if view.evidence.len() > 1 { ": " (user_text(&one.title)) } }
                @for own in &one.pairs { (pair(own)) }
                @if let Some(script) = &one.script {
                    (sides([&script.before, &script.after].map(|output| output.as_ref().map(|text| html! { pre { (text) } }))))
                    details { summary { (say!("page_run.the_script")) } pre { (script.text) } }
                }
            }
        }
        @if !others.is_empty() {
            section.card { h2 { (say!("page_run.files_of_last_checks")) } div.pair { @for file in others { (shown(file)) } } }
        }
    }
}
