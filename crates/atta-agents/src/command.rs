//! Any program. It reads one JSON object, and prints its result as the last line.

use atta_flow::prompt::check_size;
use atta_sandbox::Ending;
use atta_text::{decode_lossy, headline};
use atta_wire::{Failure, FailureKind, Usage};
use serde_json::{Value, json};

use crate::backend::{Backend, Reaction, Request, Start, crash, text};
use crate::mcp::{Header, Servers};
use crate::wording::refusal;

#[derive(Default)]
pub(crate) struct Command {
    last_line: String,
    result: Option<Value>,
    /// Why the last line is too large for a result.
    too_large: Option<String>,
    usage: Option<Usage>,
}

impl Backend for Command {
    fn prepare(&mut self, request: &Request, servers: &Servers) -> std::io::Result<Start> {
        let input = json!({
            "run": request.run,
            "flow": request.flow,
            "step": request.step,
            "role": request.role,
            "round": request.round,
            "budget_usd": request.budget_usd,
            "model": (!request.agent.model.is_empty()).then_some(&request.agent.model),
            "task": {"title": request.task.title, "body": request.task.body},
            "prompt": request.prompt.whole(),
            "schema": request.schema,
            "mcp": servers.as_json(Header::reference),
        });
        Ok(Start { input: format!("{input}\n"), ..Start::default() })
    }

    fn read_line(&mut self, line: &str) -> Reaction {
        self.last_line = headline(line, 200);
        self.too_large = check_size(line).err();
        let json = if self.too_large.is_none() { decode_lossy(line.as_bytes()) } else { "".into() };
        self.result = serde_json::from_str(&json).ok().filter(Value::is_object);
        if let Some(usage) =
            self.result.as_ref().and_then(|result| result.get("usage")).filter(|usage| usage.is_object())
        {
            let (input, output) = (usage["input"].as_u64(), usage["output"].as_u64());
            // If an agent counts its tokens but reports no cache, its cached tokens are zero.
            let cached = |key: &str| usage.get(key).map_or(input.and(Some(0)), Value::as_u64);
            let model = headline(usage["model"].as_str().unwrap_or_default(), 100);
            self.usage = Some(Usage {
                model,
                input,
                output,
                cache_read: cached("cache_read"),
                cache_write: cached("cache_write"),
                usd: usage["usd"].as_f64(),
            });
        }
        Reaction { transcript: line.to_owned(), finished: self.gave_verdict(), ..Reaction::default() }
    }

    fn usage(&self) -> (Vec<Usage>, bool) {
        (self.usage.iter().cloned().collect(), self.gave_verdict() || self.refused().is_some())
    }

    fn finish(&mut self, ending: Ending, stderr: &str) -> Result<Value, Failure> {
        if let Some(failure) = self.refused() {
            return Err(failure);
        }
        let gave_up = self.result.as_ref().is_some_and(|result| result["verdict"] == "fail");
        match (ending, self.result.clone()) {
            (Ending::Exited(1..), _) if !gave_up => Err(crash(ending, stderr)),
            (_, Some(result)) => Ok(result),
            (_, None) if let Some(cause) = &self.too_large => Err(Failure::new(FailureKind::InvalidResult, cause)),
            (_, None) if self.last_line.is_empty() => {
                Err(Failure::new(FailureKind::InvalidResult, "the agent printed no result"))
            }
            (_, None) => Err(Failure::new(
                FailureKind::InvalidResult,
                format!("the last line of output is not a JSON object: {}", self.last_line),
            )),
        }
    }
}

impl Command {
    fn refused(&self) -> Option<Failure> {
        let error = &self.result.as_ref()?["error"];
        let kind = [FailureKind::Credential, FailureKind::RateLimit, FailureKind::Overload]
            .into_iter()
            .find(|kind| error["kind"] == kind.word())?;
        let reset =
            error["retry_after"].as_f64().and_then(|seconds| std::time::Duration::try_from_secs_f64(seconds).ok());
        Some(refusal(kind, text(error.get("message").unwrap_or(&error["kind"])), reset))
    }

    fn gave_verdict(&self) -> bool {
        self.result.as_ref().is_some_and(|result| result.get("verdict").is_some())
    }
}
