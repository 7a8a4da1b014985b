//! The tools that answer at once. Each has the name of its command.

use std::sync::Arc;

use anyhow::Result;
use atta_bus::{RunKey, Sender, random_id};
use atta_client::bug_report::BugReport;
use atta_client::costs::Spending;
use atta_client::status::Status;
use atta_client::why::explain;
use atta_client::work_so_far::{Source, WorkSoFar};
use atta_flow::features::investigation;
use atta_flow::model::Halt;
use atta_flow::view::{Breakdown, BriefView, RunView, state_named};
use atta_text::english;
use atta_wire::command::Action;
use atta_wire::{Comment, Problem, Revision};
use rmcp::model::{Tool, ToolAnnotations};
use schemars::JsonSchema;
use serde_json::{Value, from_value, json};

use super::arguments::{
    Answer, Cost, Diff, Field, Investigate, List, Logs, Nothing, Plan, Revise, Show, Start, Steer, Wait, Why,
};
use crate::args::Global;
use crate::client::Client;
use crate::local::Need;

const ACTIONS: [&str; 7] = ["start", "investigate", "plan", "answer", "revise", "steer", "cancel"];
/// Claude Code takes 25,000 tokens from a tool.
const MOST_BYTES: usize = 50_000;
const DEPOSITS: usize = 10;

pub fn acts(name: &str) -> bool {
    ACTIONS.contains(&name)
}

fn tool<T: JsonSchema + 'static>(name: &'static str, description: String) -> Tool {
    Tool::new(name, description, Arc::default())
        .with_input_schema::<T>()
        .with_annotations(ToolAnnotations::new().read_only(!acts(name)).destructive(name == "cancel"))
}

pub fn all() -> Vec<Tool> {
    vec![
        tool::<Start>("start", english!("mcp.start_run")),
        tool::<Investigate>("investigate", english!("mcp.investigate")),
        tool::<Plan>("plan", english!("mcp.plan")),
        tool::<List>("list", english!("mcp.list_runs")),
        tool::<Show>("show", english!("mcp.show_run")),
        tool::<Wait>("wait", english!("mcp.wait")),
        tool::<Diff>("diff", english!("mcp.diff")),
        tool::<Cost>("cost", english!("mcp.cost")),
        tool::<Answer>("answer", english!("mcp.answer")),
        tool::<Revise>("revise", english!("mcp.revise")),
        tool::<Steer>("steer", english!("mcp.steer")),
        tool::<Show>("cancel", english!("mcp.cancel")),
        tool::<Field>("field", english!("mcp.field")),
        tool::<Why>("why", english!("mcp.why")),
        tool::<Logs>("logs", english!("mcp.logs")),
        tool::<Nothing>("status", english!("mcp.status")),
    ]
}

pub async fn call(global: &Global, name: &str, arguments: Value) -> Result<Value> {
    let need = if acts(name) && name != "cancel" { Need::OwnWorker } else { Need::AnyWorker };
    let client = &mut Client::connect(global, need).await?;
    client.via = atta_wire::Via::Mcp;
    match name {
        "start" => {
            let Start { task, flow, base } = from_value(arguments)?;
            start(client, &task, flow.as_deref(), base).await
        }
        "investigate" => {
            let Investigate { report, base } = from_value(arguments)?;
            start(client, &report, Some(investigation::FLOW), base).await
        }
        "plan" => {
            let Plan { task, base } = from_value(arguments)?;
            start(client, &task, Some("plan"), base).await
        }
        "list" => {
            let (List { state, limit }, index) = (from_value(arguments)?, client.index().await?);
            let state = state_named(&state.unwrap_or_default())?;
            let runs = index.of(&client.repo).into_iter().rev();
            let runs = runs.filter(|(_, run)| state.is_none_or(|state| state == run.state()));
            Ok(json!(runs.take(limit.unwrap_or(20)).map(|(id, run)| BriefView::of(id, run)).collect::<Vec<_>>()))
        }
        "show" => Ok(json!(RunView::of(&client.find(&from_value::<Show>(arguments)?.run).await?.into_run()?))),
        "diff" => diff(client, from_value(arguments)?).await,
        "cost" => Ok(json!(match from_value::<Cost>(arguments)?.run {
            Some(run) => Breakdown::of([&client.find(&run).await?.into_run()?]),
            None => Spending::read(&client.saved(), std::slice::from_ref(&client.repo), 0).await?.breakdown(),
        })),
        "answer" => answer(client, from_value(arguments)?).await,
        "revise" => {
            let Revise { run, text, roles } = from_value(arguments)?;
            let (key, author) = (client.find_key(&run).await?, client.person().await);
            let comments = vec![Comment { id: random_id(16), author, text, ..Comment::default() }];
            let roles = roles.iter().flatten().map(|role| role.trim().to_lowercase()).collect();
            client.unnamed().refresh_limits().await?;
            send(client, key, 0, Action::Revise(Revision { comments, roles })).await
        }
        "steer" => {
            let Steer { run, text } = from_value(arguments)?;
            let key = client.find_key(&run).await?;
            send(client, key, 0, Action::Steer(atta_wire::Steer { text })).await
        }
        "cancel" => {
            let key = client.find_key(&from_value::<Show>(arguments)?.run).await?;
            send(client, key, 0, Action::Cancel(atta_wire::Cancel::default())).await
        }
        "field" => {
            let Field { top, scope } = from_value(arguments)?;
            Ok(json!(client.bus.field(&client.repo, top.unwrap_or(20), scope.as_deref(), None).await?))
        }
        "why" => {
            let Why { thing } = from_value(arguments)?;
            Ok(json!(explain(&client.unnamed(), &client.saved(), &thing, DEPOSITS).await?.view()))
        }
        "logs" => logs(client, from_value(arguments)?).await,
        "status" => {
            let (Nothing {}, index) = (from_value(arguments)?, client.saved().index(None).await?);
            Ok(json!(Status::read(&client.bus, Some(&client.repo), &index, client.bus.workers().await?).await?))
        }
        _ => Err(Problem::new(english!("mcp.no_such_tool", name), "").into()),
    }
}

async fn start(client: &Client, text: &str, flow: Option<&str>, base: Option<String>) -> Result<Value> {
    let (starter, base) = (client.repo_client().await, base.unwrap_or_default());
    let run = if flow == Some(investigation::FLOW) && text.trim().contains(char::is_whitespace) {
        let secrets = atta_client::known_secrets(&client.config()?, None);
        let read = BugReport::new(&[], &secrets).into_task("editor".to_owned(), None, text)?;
        starter.investigate(Sender::Operator, read, &base).await?
    } else {
        starter.start_on_base(Sender::Operator, text, flow, &base, &random_id(10)).await?
    };
    Ok(json!(RunView::of(&run)))
}

async fn send(client: &mut Client, key: RunKey, halt: u32, action: Action) -> Result<Value> {
    client.send(&key, halt, action).await?;
    Ok(json!(RunView::of(&client.bus.journal(key).await?.into_run()?)))
}

async fn answer(client: &mut Client, Answer { run, text, halt }: Answer) -> Result<Value> {
    let journal = client.find(&run).await?;
    let (id, status) = (&journal.run()?.header.id, &journal.run()?.status);
    // The engine treats an answer that names a choice as that choice, so such an answer is refused here.
    let chooses = |halt: &Halt| halt.choices.iter().any(|choice| choice.eq_ignore_ascii_case(text.trim()));
    if status.halt().is_some_and(|halt| chooses(halt) || (!halt.takes_text && !halt.choices.is_empty())) {
        return Err(Problem::new(english!("mcp.no_approvals"), english!("mcp.no_approvals_hint", id)).into());
    }
    send(client, journal.key.clone(), halt.unwrap_or(status.halts), Action::Answer(atta_wire::Answer { text })).await
}

async fn diff(client: &Client, Diff { run, offset }: Diff) -> Result<Value> {
    let run = client.find(&run).await?.into_run()?;
    let WorkSoFar { patch, source } = client.unnamed().work_so_far(&run).await?;
    let text = atta_text::decode_lossy(&patch);
    let start = text.floor_char_boundary(offset.unwrap_or(0));
    let end = text.floor_char_boundary(start + MOST_BYTES);
    Ok(json!({
        "run": run.header.id, "base_commit": run.work.base.commit, "commit": run.work.head.commit,
        "diff": text[start..end], "mid_step": source == Source::Session, "next_offset": (end < text.len()).then_some(end),
    }))
}

/// Returns the end of the output, because that says why a step has failed.
async fn logs(client: &Client, Logs { run, step }: Logs) -> Result<Value> {
    let (key, mut cursor, mut attempt) = (client.find_key(&run).await?, 0, None);
    let (mut text, mut is_cut) = (String::new(), false);
    while let Some(chunk) = client.bus.next_transcript(&key, &mut cursor).await? {
        if chunk.prompt || step.as_ref().is_some_and(|name| ![&chunk.path, &chunk.role].contains(&name)) {
            continue;
        } else if attempt.replace(chunk.attempt) != Some(chunk.attempt) {
            text += &format!("\n== {} {} (#{})\n", chunk.path, chunk.role, chunk.attempt);
        }
        text += &chunk.text;
        let excess = text.floor_char_boundary(text.len().saturating_sub(MOST_BYTES));
        text.replace_range(..excess, "");
        is_cut |= excess > 0;
    }
    Ok(json!({"text": text, "cut": is_cut}))
}
