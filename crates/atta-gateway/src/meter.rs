//! Reads the usage in a provider's reply. The shape of an event tells the provider, so no setting is needed.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::HeaderMap;
use serde_json::Value;

/// An estimate counts this many bytes as a token.
pub(crate) const BYTES_IN_A_TOKEN: u64 = 4;

/// `input` leaves out cached tokens, and `output` includes reasoning.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// The part of `cache_write` that is kept for an hour, which costs more.
    pub cache_write_hour: u64,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Used {
    /// The model that the agent asked for, which may be an alias.
    pub asked: String,
    /// The model that the provider says it used, if it says so.
    pub served: String,
    pub tokens: Tokens,
}

impl Tokens {
    fn merge(self, other: Self, with: fn(u64, u64) -> u64) -> Self {
        Self {
            input: with(self.input, other.input),
            output: with(self.output, other.output),
            cache_read: with(self.cache_read, other.cache_read),
            cache_write: with(self.cache_write, other.cache_write),
            cache_write_hour: with(self.cache_write_hour, other.cache_write_hour),
        }
    }

    pub fn plus(self, other: Self) -> Self {
        self.merge(other, u64::saturating_add)
    }

    fn read(usage: &Value) -> Self {
        // Anthropic's own counts leave out the work of compacting a conversation, which is in this list.
        if let Some(parts) = usage["iterations"].as_array().filter(|parts| !parts.is_empty()) {
            return parts.iter().map(Self::read).fold(Self::default(), Self::plus);
        }
        let sum =
            |paths: &[&str]| paths.iter().filter_map(|path| usage.pointer(path)?.as_u64()).fold(0, u64::saturating_add);
        let first = |paths: &[&str]| paths.iter().map(|path| sum(&[path])).find(|count| *count > 0).unwrap_or(0);
        // OpenAI and Google count cached tokens as a part of the input. Anthropic and Amazon count them apart.
        let read_within = first(&[
            "/input_tokens_details/cached_tokens",
            "/prompt_tokens_details/cached_tokens",
            "/prompt_cache_hit_tokens",
            "/cachedContentTokenCount",
        ]);
        let written_within = first(&[
            "/input_tokens_details/cache_write_tokens",
            "/prompt_tokens_details/cache_write_tokens",
            "/prompt_tokens_details/cache_creation_tokens",
        ]);
        let read_apart = first(&["/cache_read_input_tokens", "/cacheReadInputTokens", "/cacheReadInputTokenCount"]);
        let written_apart =
            first(&["/cache_creation_input_tokens", "/cacheWriteInputTokens", "/cacheWriteInputTokenCount"]);
        let input = first(&["/input_tokens", "/prompt_tokens", "/inputTokens", "/inputTokenCount"])
            .max(sum(&["/promptTokenCount", "/toolUsePromptTokenCount"]));
        // Some providers of Chat Completions leave reasoning out of the output, but not out of the total.
        let beyond_prompt = usage.get("prompt_tokens").map_or(0, |_| sum(&["/total_tokens"]).saturating_sub(input));
        Self {
            input: input.saturating_sub(read_within).saturating_sub(written_within),
            output: first(&["/output_tokens", "/completion_tokens", "/outputTokens", "/outputTokenCount"])
                .max(sum(&["/candidatesTokenCount", "/thoughtsTokenCount"]))
                .max(beyond_prompt),
            cache_read: read_within.max(read_apart),
            cache_write: written_within.max(written_apart),
            cache_write_hour: sum(&["/cache_creation/ephemeral_1h_input_tokens"]),
        }
    }
}

/// Follows one reply.
#[derive(Default)]
pub(crate) struct Meter {
    used: Used,
    request_bytes: u64,
    output_bytes: u64,
    has_input: bool,
    is_final: bool,
    has_failed: bool,
}

impl Meter {
    pub fn new(model: String, request_bytes: usize) -> Self {
        Self { used: Used { asked: model, ..Used::default() }, request_bytes: request_bytes as u64, ..Self::default() }
    }

    /// Bedrock counts in headers too, whatever form the model's own reply has.
    pub fn read_headers(&mut self, headers: &HeaderMap) {
        let count = |name: &str| headers.get(name)?.to_str().ok()?.parse::<u64>().ok();
        if let Some((input, output)) =
            count("x-amzn-bedrock-input-token-count").zip(count("x-amzn-bedrock-output-token-count"))
        {
            (self.used.tokens, self.has_input, self.is_final) =
                (Tokens { input, output, ..Tokens::default() }, true, true);
        }
    }

    /// Takes an event of a stream, or a whole reply.
    pub fn read(&mut self, event: &Value) {
        if let Some(events) = event.as_array() {
            return events.iter().for_each(|event| self.read(event));
        }
        // Bedrock wraps each of the model's own events.
        if let Some(inner) = event["bytes"].as_str().and_then(|text| BASE64_STANDARD.decode(text).ok()) {
            return self.read(&serde_json::from_slice(&inner).unwrap_or_default());
        }
        let at = |paths: &[&str], is_wanted: fn(&Value) -> bool| {
            paths.iter().filter_map(|path| event.pointer(path)).find(|value| is_wanted(value))
        };
        if let Some(model) = at(&["/model", "/message/model", "/response/model", "/modelVersion"], Value::is_string) {
            self.used.served = atta_text::headline(model.as_str().unwrap_or_default(), 200);
        }
        self.has_failed |= at(&["/error", "/response/error"], Value::is_object).is_some() || event["type"] == "error";
        let said = at(&["/delta", "/choices/0/delta", "/candidates/0/content", "/item"], |value| !value.is_null());
        // A finished item repeats its deltas.
        if event.get("item").is_none() || self.output_bytes == 0 {
            self.output_bytes += said.map_or(0, text_bytes);
        }
        let places = [
            "/usage",
            "/message/usage",
            "/response/usage",
            "/usageMetadata",
            "/x_groq/usage",
            "/amazon-bedrock-invocationMetrics",
        ];
        let Some(tokens) =
            at(&places, Value::is_object).map(Tokens::read).filter(|tokens| *tokens != Tokens::default())
        else {
            return;
        };
        // Counts are cumulative, and a later event may leave some out.
        let known = self.used.tokens;
        self.used.tokens = known.merge(tokens, |known, new| if new > 0 { new } else { known });
        self.has_input |= tokens.input > 0 || tokens.cache_read > 0 || tokens.cache_write > 0;
        let goes_on = |choice: &str, reason: &str| event.pointer(choice).is_some_and(|choice| choice[reason].is_null());
        let is_chunk =
            event.pointer("/choices/0/delta").is_some_and(|delta| text_bytes(delta) > "assistant".len() as u64);
        self.is_final |= event["type"] != "message_start"
            && !goes_on("/candidates/0", "finishReason")
            && !(is_chunk && goes_on("/choices/0", "finish_reason"));
    }

    /// Returns the usage so far, and true if it is the provider's final count. Otherwise it is in part an estimate.
    pub fn reading(&self) -> (Used, bool) {
        let mut used = self.used.clone();
        // A provider may report an error in place of a stream's first event.
        let is_exact = self.is_final || (self.has_failed && !self.has_input && self.output_bytes == 0);
        if !is_exact {
            used.tokens.output = used.tokens.output.max(self.output_bytes.div_ceil(BYTES_IN_A_TOKEN));
            if !self.has_input {
                used.tokens.input = self.request_bytes.div_ceil(BYTES_IN_A_TOKEN);
            }
        }
        (used, is_exact)
    }
}

fn text_bytes(value: &Value) -> u64 {
    match value {
        Value::String(text) => text.len() as u64,
        Value::Array(items) => items.iter().map(text_bytes).sum(),
        Value::Object(fields) => {
            fields.iter().filter(|(key, _)| *key != "type").map(|(_, value)| text_bytes(value)).sum()
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => 0,
    }
}
