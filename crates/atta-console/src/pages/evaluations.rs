//! The list of evaluations, and the report of one.

use std::collections::HashMap;
use std::sync::Arc;

use atta_client::evaluations;
use atta_eval::report::Report;
use atta_flow::view::time;
use axum::http::StatusCode;
use maud::html;

use super::frame::Page;
use super::parts::{ago, empty};
use crate::request::{Caller, Refusal, Reply};

pub(super) async fn list(caller: Arc<Caller>, _: HashMap<String, String>) -> Reply<Page> {
    let all = caller.bus().evaluations(caller.repo()).await?;
    let body = html! {
        h1 { (say!("page_run.evaluations")) }
        @if all.is_empty() {
            (empty(&say!("page_run.no_evaluations_yet"), &say!("page_run.atta_eval_build_makes")))
        }
        ol.list {
            @for one in &all {
                li id=(format!("evaluation-{}", one.id)) {
                    div {
                        strong { a href=(caller.url(&format!("/evaluations/{}", one.id), &[])) {
                            (Vec::from_iter(one.setups.iter().map(|setup| setup.name.as_str())).join(", "))
                        } }
                        p.facts { code { (one.id) } span { (say!("page_run.tasks_count", count = one.tasks.len())) } span { (one.requester) } }
                    }
                    (ago(&time(one.created_at)))
                }
            }
        }
    };
    Ok(Page { title: say!("page_run.evaluations"), body })
}

pub(super) async fn page(caller: Arc<Caller>, _: HashMap<String, String>) -> Reply<Page> {
    let (bus, repo) = (caller.bus(), caller.repo());
    let found = if atta_text::is_name(&caller.id) { bus.evaluation(repo, &caller.id).await? } else { None };
    let evaluation = found.ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, say!("console.no_such_page"), ""))?;
    let report = Report::of(&evaluation, &evaluations::runs(bus, repo, &evaluation).await?);
    let body =
        atta_eval::page::body(&report, crate::language::current(), &|run| caller.url(&format!("/runs/{run}"), &[]));
    Ok(Page { title: say!("page_run.evaluation_id", id = report.id), body })
}
