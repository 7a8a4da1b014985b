//! Serves editors and coding assistants. A model may start runs and pass on answers, but it can never approve.

mod arguments;
mod tools;
mod wait;

use std::time::Duration;

use anyhow::Result;
use atta_bus::waits::LONG_WAIT;
use atta_client::pending::Pending;
use atta_text::english;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;

use crate::args::Global;
use crate::exit::{Exit, problems_of};

/// A model needs this long to call again for the result of a slow call. An old reading would mislead it.
const KEEP_READING: Duration = Duration::from_secs(30);
const KEEP_ACTION: Duration = Duration::from_secs(600);

#[derive(Clone)]
struct Server {
    global: Global,
    pending: Pending<CallToolResult>,
}

fn result_of(outcome: Result<Value>) -> CallToolResult {
    match outcome {
        Ok(value) => CallToolResult::success(vec![ContentBlock::text(value.to_string())]),
        Err(error) => CallToolResult::error(
            problems_of(&error).0.iter().map(|problem| ContentBlock::text(problem.to_string())).collect(),
        ),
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
        Ok(ListToolsResult::with_all_items(tools::all()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (global, name, arguments) = (self.global.clone(), request.name, request.arguments.unwrap_or_default());
        let mut arguments = Value::Object(arguments);
        if name == "wait" {
            return Ok(result_of(wait::call(&global, arguments, &context).await).into());
        }
        arguments.sort_all_objects();
        let (key, keep) = (format!("{name} {arguments}"), if tools::acts(&name) { KEEP_ACTION } else { KEEP_READING });
        let work = async move { result_of(tools::call(&global, &name, arguments).await) };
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
