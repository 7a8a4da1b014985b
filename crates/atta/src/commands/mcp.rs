//! Serves editors and coding assistants. A model may start runs and pass on answers, but it can never approve.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use atta_bus::Sender;
use atta_bus::waits::LONG_WAIT;
use atta_client::pending::Pending;
use atta_flow::view::{BriefView, RunView, state_named};
use atta_text::english;
use atta_wire::Problem;
use atta_wire::command::Action;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, from_value, json};

use crate::args::Global;
use crate::client::Client;
use crate::exit::{Exit, problems_of};
use crate::local::Need;

/// A model needs this long to call again for the result of a slow call. An old reading would mislead it.
const KEEP_READING: Duration = Duration::from_secs(30);
const KEEP_ACTION: Duration = Duration::from_secs(600);
const ACTIONS: [&str; 3] = ["start", "answer", "steer"];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Start {
    /// Markdown with a title, the goal and acceptance criteria; or a ticket's URL alone.
    task: String,
    /// relay (the default), quick, solo, resolve, plan, investigate, or one of the repository's own.
    flow: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct List {
    /// running, waiting, done, stopped, failed or cancelled.
    state: Option<String>,
    /// 20 by default.
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Show {
    /// The run's id, or the start of it.
    run: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Answer {
    run: String,
    /// The user's answer, in their words.
    text: String,
    /// The run's `halts` as you saw it, so that this cannot answer a later question.
    halt: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Steer {
    run: String,
    /// What the user wants the run to know, in their words.
    text: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Field {
    /// 20 by default.
    top: Option<usize>,
    /// file, function, endpoint, sql or any other.
    scope: Option<String>,
}

#[derive(Clone)]
struct Server {
    global: Global,
    pending: Pending<CallToolResult>,
}

fn tool<T: JsonSchema + 'static>(name: &'static str, description: String, reads: bool) -> Tool {
    Tool::new(name, description, Arc::default())
        .with_input_schema::<T>()
        .with_annotations(ToolAnnotations::new().read_only(reads).destructive(false))
}

impl Server {
    async fn call(&self, name: &str, arguments: Value) -> Result<Value> {
        let mut client =
            Client::connect(&self.global, if ACTIONS.contains(&name) { Need::OwnWorker } else { Need::AnyWorker })
                .await?;
        client.via = atta_wire::Via::Mcp;
        Ok(match name {
            "start" => {
                let Start { task, flow } = from_value(arguments)?;
                json!(RunView::of(
                    &client
                        .repo_client()
                        .await
                        .start_from_text(Sender::Operator, &task, flow.as_deref(), &atta_bus::random_id(10))
                        .await?
                ))
            }
            "list" => {
                let (List { state, limit }, index) = (from_value(arguments)?, client.index().await?);
                let state = state_named(&state.unwrap_or_default())?;
                let runs = index
                    .of(&client.repo)
                    .into_iter()
                    .rev()
                    .filter(|(_, run)| state.is_none_or(|state| state == run.state()));
                json!(runs.take(limit.unwrap_or(20)).map(|(id, run)| BriefView::of(id, run)).collect::<Vec<_>>())
            }
            "show" => json!(RunView::of(&client.find(&from_value::<Show>(arguments)?.run).await?.into_run()?)),
            "answer" => {
                let Answer { run, text, halt } = from_value(arguments)?;
                let journal = client.find(&run).await?;
                // The engine treats an answer that names a choice as that choice, so such an answer is refused here.
                let chooses = |halt: &atta_flow::model::Halt| {
                    halt.choices.iter().any(|choice| choice.eq_ignore_ascii_case(text.trim()))
                };
                if journal
                    .run()?
                    .status
                    .halt()
                    .as_ref()
                    .is_some_and(|halt| chooses(halt) || (!halt.takes_text && !halt.choices.is_empty()))
                {
                    return Err(Problem::new(
                        english!("mcp.no_approvals"),
                        english!("mcp.no_approvals_hint", id = journal.run()?.header.id),
                    )
                    .into());
                }
                client
                    .send(
                        &journal.key,
                        halt.unwrap_or(journal.run()?.status.halts),
                        Action::Answer(atta_wire::Answer { text }),
                    )
                    .await?;
                json!(RunView::of(&client.bus.journal(journal.key).await?.into_run()?))
            }
            "steer" => {
                let Steer { run, text } = from_value(arguments)?;
                let key = client.find(&run).await?.key;
                client.send(&key, 0, Action::Steer(atta_wire::Steer { text })).await?;
                json!(RunView::of(&client.bus.journal(key).await?.into_run()?))
            }
            "field" => {
                let Field { top, scope } = from_value(arguments)?;
                json!(client.bus.field(&client.repo, top.unwrap_or(20), scope.as_deref(), None).await?)
            }
            _ => return Err(Problem::new(english!("mcp.no_such_tool", name), "").into()),
        })
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let config = ServerConfig::new(ServerCapabilities::builder().enable_tools().build());
        config
            .with_instructions(english!("mcp.instructions"))
            .with_server_info(Implementation::new("atta", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(vec![
            tool::<Start>("start", english!("mcp.start_run"), false),
            tool::<List>("list", english!("mcp.list_runs"), true),
            tool::<Show>("show", english!("mcp.show_run"), true),
            tool::<Answer>("answer", english!("mcp.answer"), false),
            tool::<Steer>("steer", english!("mcp.steer"), false),
            tool::<Field>("field", english!("mcp.field"), true),
        ]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (server, name, arguments) = (self.clone(), request.name, request.arguments.unwrap_or_default());
        let mut arguments = Value::Object(arguments);
        arguments.sort_all_objects();
        let (key, keep) =
            (format!("{name} {arguments}"), if ACTIONS.contains(&&*name) { KEEP_ACTION } else { KEEP_READING });
        let work = async move {
            match server.call(&name, arguments).await {
                Ok(value) => CallToolResult::success(vec![ContentBlock::text(value.to_string())]),
                Err(error) => CallToolResult::error(
                    problems_of(&error).0.iter().map(|problem| ContentBlock::text(problem.to_string())).collect(),
                ),
            }
        };
        let (mut outcome, mut told) = (self.pending.answer(&key, LONG_WAIT, keep, work).await, 0.0);
        loop {
            // Each call connects by itself, and all its other waits have names.
            let what = match outcome {
                Ok(result) => return Ok(result.into()),
                Err(waits) => waits.innermost().unwrap_or_else(|| english!("waits.broker")),
            };
            let unfinished = CallToolResult::error(vec![ContentBlock::text(english!("waits.tool", what))]);
            // A client that asks for progress can be told without an end to the call.
            let Some(token) = context.meta.get_progress_token().filter(|_| !context.ct.is_cancelled()) else {
                return Ok(unfinished.into());
            };
            told += 1.0;
            let progress = ProgressNotificationParam::new(token, told).with_message(english!("waits.waiting", what));
            let joined = match context.peer.notify_progress(progress).await {
                Ok(()) => self.pending.join(&key, LONG_WAIT).await,
                Err(_) => None,
            };
            let Some(joined) = joined else { return Ok(unfinished.into()) };
            outcome = joined;
        }
    }
}

pub async fn run(global: &Global) -> Result<Exit> {
    let server = Server { global: global.clone(), pending: Pending::default() };
    server.serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(Exit::Done)
}
