//! Refuses a request that would make the provider use the network for the agent, and reads what the meter needs.

use std::borrow::Cow;

use crate::json::{Json, decode};
use crate::refusal::Refusal;

/// The agent itself runs tools of these kinds. Anthropic's end with a date.
const LOCAL_TOOLS: &[&str] = &[
    "function",
    "custom",
    "namespace",
    "local_shell",
    "shell",
    "apply_patch",
    "computer",
    "computer_use_preview",
    "tool_search",
    "bash",
    "text_editor",
    "memory",
    "tool_search_tool_regex",
    "tool_search_tool_bm25",
];
/// Google and Amazon give a tool no `type`, but name its kind with a key.
const LOCAL_TOOL_KEYS: &[&str] = &["functiondeclarations", "function", "toolspec", "cachepoint", "cachecontrol"];
/// A part of a conversation whose `type` starts like this is a call of the provider's own tool.
const HOSTED_PARTS: &[&str] = &["web_search", "web_fetch", "mcp", "code_execution", "code_interpreter"];
/// These fields switch on a search, a remote server or a stored prompt with tools of its own, or give a company's
/// gateway another host or key.
const HOSTED_FIELDS: &[&str] = &[
    "mcpservers",
    "container",
    "websearchoptions",
    "searchparameters",
    "searchsettings",
    "enablesearch",
    "datasources",
    "plugins",
    "preset",
    "prompt",
    "apikey",
    "apibase",
    "extraheaders",
    "headers",
    "extrabody",
    "userconfig",
    "fallbacks",
];
/// A model with one of these words in its name searches by itself.
const SEARCHING_MODELS: &[&str] = &["search", "research", "online", "sonar", "compound"];
/// These hold schemas and labels, which a provider does not act on.
const DATA: &[&str] = &[
    "inputschema",
    "inputexamples",
    "outputschema",
    "parameters",
    "parametersjsonschema",
    "schema",
    "responseschema",
    "responsejsonschema",
    "metadata",
    "clientmetadata",
];
/// These hold the arguments and results of the agent's own tools, each under the key of its parent.
const CALL_DATA: &[(&str, &str)] = &[
    ("content", "input"),
    ("content", "json"),
    ("tooluse", "input"),
    ("functioncall", "args"),
    ("functionresponse", "response"),
    ("input", "arguments"),
    ("input", "action"),
];

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Asked {
    pub model: String,
    pub most_output: Option<u64>,
    /// The request asks for a stream, but not for the usage at its end.
    pub streams_without_usage: bool,
}

/// The fields of an object. Servers differ in how they match keys, so each is in lower case and has no underscore.
struct Fields<'j, 'a>(Vec<(Cow<'a, str>, &'j Json<'a>)>);

impl<'j, 'a> Fields<'j, 'a> {
    fn of(value: &'j Json<'a>) -> Result<Self, Refusal> {
        let Json::Map(written) = value else { return Ok(Self(Vec::new())) };
        let fold = |key: &'a str| {
            let key = decode(key).filter(|key| key.is_ascii())?;
            let is_folded = key.bytes().all(|byte| byte.is_ascii_lowercase());
            Some(if is_folded { key } else { key.replace(['_', '-'], "").to_ascii_lowercase().into() })
        };
        let fields: Option<Vec<_>> = written.iter().map(|(key, value)| Some((fold(key)?, value))).collect();
        let mut fields = fields.ok_or(Refusal::Malformed)?;
        fields.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        match fields.windows(2).any(|pair| pair[0].0 == pair[1].0) {
            true => Err(Refusal::Malformed),
            false => Ok(Self(fields)),
        }
    }

    fn get(&self, key: &str) -> Option<&'j Json<'a>> {
        self.0.iter().find(|(own, value)| own == key && !value.is_off()).map(|(_, value)| *value)
    }

    fn text(&self, key: &str) -> Option<Cow<'a, str>> {
        self.get(key)?.text()
    }

    fn inner(&self, key: &str) -> Result<Self, Refusal> {
        self.get(key).map_or(Ok(Self(Vec::new())), Self::of)
    }

    fn number(&self, key: &str) -> Option<u64> {
        if let Json::Word(word) = self.get(key)? { word.parse().ok() } else { None }
    }
}

/// `in_path` is the model that the route names.
pub(crate) fn inspect(body: &[u8], in_path: Option<&str>) -> Result<Asked, Refusal> {
    let request = Json::parse(body).filter(|json| matches!(json, Json::Map(_))).ok_or(Refusal::Malformed)?;
    let fields = Fields::of(&request)?;
    // Claude's own fallbacks are a word or a list of models, and Amazon's older models take their prompt as text.
    let is_harmless = |key: &str| match key {
        "prompt" => fields.text(key).is_some(),
        "fallbacks" => fields.get(key).into_iter().flat_map(Json::items).all(names_only_a_model),
        _ => false,
    };
    if let Some(key) = HOSTED_FIELDS.iter().find(|key| fields.get(key).is_some() && !is_harmless(key)) {
        return Err(Refusal::hosted(key));
    }
    if fields.get("background").is_some() {
        return Err(Refusal::Background);
    }
    walk("", &request)?;
    in_path.map_or(Ok(()), check_model)?;
    let limits = [&fields, &fields.inner("generationconfig")?, &fields.inner("inferenceconfig")?]
        .map(|fields| ["maxtokens", "maxoutputtokens", "maxcompletiontokens"].map(|key| fields.number(key)));
    let model = in_path.map(Cow::Borrowed).or_else(|| fields.text("model")).unwrap_or_default();
    let has_usage = matches!(fields.inner("streamoptions")?.get("includeusage"), Some(Json::Word("true")));
    Ok(Asked {
        model: atta_text::headline(&model, 200),
        most_output: limits.into_iter().flatten().flatten().max(),
        streams_without_usage: fields.get("stream").is_some() && !has_usage,
    })
}

fn names_only_a_model(fallback: &Json) -> bool {
    Fields::of(fallback).is_ok_and(|fields| fields.0.iter().all(|(key, _)| !HOSTED_FIELDS.contains(&&**key)))
}

/// `parent` is the key under which `value` stands.
fn walk(parent: &str, value: &Json) -> Result<(), Refusal> {
    if let Json::List(items) = value {
        return items.iter().try_for_each(|item| walk(parent, item));
    }
    for (key, value) in &Fields::of(value)?.0 {
        match &**key {
            _ if value.is_off() || DATA.contains(&&**key) || CALL_DATA.contains(&(parent, key)) => continue,
            "tools" => value.items().iter().try_for_each(check_tool)?,
            "type" => check_part(&value.text().unwrap_or_default())?,
            "model" | "models" | "fallbacks" => {
                value.items().iter().filter_map(Json::text).try_for_each(|model| check_model(&model))?;
            }
            // Some providers take an address where others take only base64, which has no colon.
            "filedata" if value.text().is_some_and(|data| !data.starts_with("data:") && data.contains(':')) => {
                return Err(Refusal::hosted(key));
            }
            _ if (key.ends_with("url") || key.ends_with("uri")) && value.items().iter().any(is_address) => {
                return Err(Refusal::hosted(key));
            }
            _ => {}
        }
        walk(key, value)?;
    }
    Ok(())
}

fn is_address(value: &Json) -> bool {
    matches!(value, Json::Text(quoted) if !quoted.starts_with("\"data:"))
}

fn check_part(kind: &str) -> Result<(), Refusal> {
    let kind = kind.to_ascii_lowercase();
    if HOSTED_PARTS.iter().any(|start| kind.starts_with(start)) { Err(Refusal::hosted(&kind)) } else { Ok(()) }
}

fn check_model(model: &str) -> Result<(), Refusal> {
    let model = model.to_ascii_lowercase();
    let mut words = model.split(|letter: char| !letter.is_ascii_alphanumeric());
    let searches = model.contains("@preset") || words.any(|word| SEARCHING_MODELS.contains(&word));
    if searches { Err(Refusal::hosted(&model)) } else { Ok(()) }
}

fn check_tool(tool: &Json) -> Result<(), Refusal> {
    if !matches!(tool, Json::Map(_)) {
        return Err(Refusal::Malformed);
    }
    let fields = Fields::of(tool)?;
    let kind = fields.get("type").map(|kind| kind.text().ok_or(Refusal::Malformed)).transpose()?;
    let is_declared = kind.is_some() || fields.get("inputschema").is_some();
    // A company's gateway may pass a key of one provider's form on, although the tool has another's.
    let is_hosted = |key: &str| match is_declared {
        true => {
            ["search", "urlcontext", "codeexecution", "retrieval", "maps", "mcp"].iter().any(|word| key.contains(word))
        }
        false => !LOCAL_TOOL_KEYS.contains(&key),
    };
    if let Some((key, _)) = fields.0.iter().find(|(key, _)| is_hosted(key)) {
        return Err(Refusal::hosted(key));
    }
    let Some(kind) = kind else { return Ok(()) };
    let undated = kind.trim_end_matches(|digit: char| digit.is_ascii_digit()).strip_suffix('_').unwrap_or(&kind);
    // OpenAI runs a shell in a container of its own if the request names one.
    let runs_here =
        fields.get("environment").is_none() || fields.inner("environment")?.text("type").as_deref() == Some("local");
    if LOCAL_TOOLS.contains(&undated) && (runs_here || kind != "shell") { Ok(()) } else { Err(Refusal::hosted(&kind)) }
}

/// Makes a request to Chat Completions ask for its usage.
pub(crate) fn ask_for_usage(body: &[u8]) -> Result<Vec<u8>, Refusal> {
    let Some(Json::Map(fields)) = Json::parse(body) else { return Err(Refusal::Malformed) };
    let text = std::str::from_utf8(body).map_err(|_| Refusal::Malformed)?;
    if fields.iter().all(|(key, _)| decode(key).is_some_and(|key| key != "stream_options")) {
        return Ok(text.replacen('{', r#"{"stream_options":{"include_usage":true},"#, 1).into_bytes());
    }
    let mut request: serde_json::Value = serde_json::from_str(text).map_err(|_| Refusal::Malformed)?;
    request["stream_options"] = serde_json::json!({"include_usage": true});
    Ok(request.to_string().into_bytes())
}
