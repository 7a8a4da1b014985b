use std::sync::{Arc, Mutex};

use atta_net::{Upstream, Variables};
use atta_testbed::{Answer, Asked, TestAuthority, TlsServer};
use http::Method;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;
use crate::inspect::inspect;
use crate::meter::Meter;
use crate::reply::Reader;
use crate::secrets::Secrets;

const KEY: &str = "dummy-real-model-key";
const REPLY: &str = r#"{"usage": {"input_tokens": 10, "output_tokens": 1}}"#;

/// An agent's side of a gateway, at which each input token costs a tenth of a dollar.
struct Rig {
    gateway: Gateway,
    upstream: Arc<Upstream>,
    url: String,
    placeholder: String,
}

impl Rig {
    fn new(provider: Provider, budget_usd: Option<f64>) -> Self {
        let (entrance, upstream) = (Entrance::open().unwrap(), Arc::new(Upstream::new(&Variables::new(), &[])));
        let (url, placeholder) = (entrance.url(0), entrance.placeholder().to_owned());
        let price: Pricer = Box::new(|used| used.tokens.input as f64 / 10.0);
        let gateway =
            entrance.serve(Settings { providers: vec![provider], upstream: upstream.clone(), budget_usd, price });
        Self { gateway, upstream, url, placeholder }
    }

    fn with_key(url: &str, budget_usd: Option<f64>) -> Self {
        Self::new(Provider::new(url, Auth::Key(KEY.into())).unwrap(), budget_usd)
    }

    fn post(&self, path: &str) -> reqwest::RequestBuilder {
        self.upstream.client().unwrap().post(format!("{}{path}", self.url)).body(r#"{"model": "m", "stream": true}"#)
    }

    fn ask(&self, path: &str) -> reqwest::RequestBuilder {
        self.post(path).header("x-api-key", &self.placeholder)
    }
}

fn server(answer: impl Fn(Asked) -> Answer + Send + Sync + 'static) -> (TlsServer, String) {
    let server = TlsServer::start(&TestAuthority::default(), &[], answer);
    let url = format!("http://127.0.0.1:{}", server.port);
    (server, url)
}

async fn status(request: reqwest::RequestBuilder) -> u16 {
    let reply = request.send().await.unwrap();
    let status = reply.status().as_u16();
    reply.bytes().await.unwrap();
    status
}

#[test]
fn only_a_models_own_routes_are_served() {
    let mut provider = Provider::new("https://llm.example/base/", Auth::Nothing).unwrap();
    provider.project = Some("own".into());
    let find = |method, path| route::find(&provider, &provider.base, &method, path).map(|route| route.url.to_string());
    for path in [
        "/v1/messages",
        "/v1/messages/count_tokens",
        "/responses",
        "/openai/deployments/big/chat/completions",
        "/model/us.anthropic.claude-v1:0/invoke-with-response-stream",
        "/model/arn%3Aaws%3Abedrock%3Aus-east-1%3A1%3Ainference-profile%2Fx/converse",
        "/v1beta/models/gemini-3:streamGenerateContent",
        "/projects/own/locations/us-east5/publishers/anthropic/models/claude@1:streamRawPredict",
    ] {
        assert_eq!(find(Method::POST, path), Ok(format!("https://llm.example/base{path}")));
        assert!(find(Method::DELETE, path).is_err(), "{path}");
    }
    for path in [
        "/v1/files",
        "/v1/messages/batches",
        "/v1/organizations/api_keys",
        "/v1/models",
        "/v1/messages/../files",
        "/model/..%2F..%2Ffiles/invoke",
        "//other.example/v1/messages",
        "/projects/other/locations/us-east5/publishers/anthropic/models/claude:rawPredict",
        "/projects/own/locations/other.example/publishers/anthropic/models/claude:rawPredict",
    ] {
        assert!(find(Method::POST, path).is_err(), "{path}");
    }
}

#[test]
fn a_request_that_makes_the_provider_use_the_network_is_refused() {
    let in_message = |part: Value| json!({"messages": [{"role": "user", "content": [part]}]}).to_string();
    let tool = |tool: Value| json!({"tools": [tool]}).to_string();
    for request in [
        tool(json!({"type": "web_search_20250305", "name": "web_search"})),
        tool(json!({"type": "code_execution_20250825"})),
        tool(json!({"type": "mcp", "server_label": "a"})),
        tool(json!({"type": "a_tool_of_next_year"})),
        tool(json!({"type": "shell", "environment": {"type": "container_auto"}})),
        tool(json!({"googleSearch": {}})),
        tool(json!({"url_context": {}})),
        json!({"input": [{"type": "additional_tools", "tools": [{"type": "web_search"}]}]}).to_string(),
        json!({"mcp_servers": [{"name": "a"}]}).to_string(),
        json!({"web_search_options": {}}).to_string(),
        json!({"model": "gpt-4o-search-preview"}).to_string(),
        json!({"model": "a/b:online"}).to_string(),
        json!({"background": true}).to_string(),
        in_message(json!({"type": "image", "source": {"type": "url", "url": "https://a.example"}})),
        in_message(
            json!({"type": "tool_result", "content": [{"type": "document", "source": {"url": "https://a.example"}}]}),
        ),
        in_message(json!({"type": "image_url", "image_url": {"url": "https://a.example"}})),
        in_message(json!({"type": "input_file", "file_url": "https://a.example"})),
        in_message(json!({"fileData": {"fileUri": "https://a.example"}})),
        r#"{"tools": [{"type": "web_search"}], "tools": []}"#.to_owned(),
        r#"{"t\u006fols": [{"type": "web_se\u0061rch"}]}"#.to_owned(),
        "[]".to_owned(),
        format!("{{\"a\": {}}}", "[".repeat(100_000)),
    ] {
        assert!(inspect(request.as_bytes(), None).is_err(), "{request:.200}");
    }
    for request in [
        tool(json!({"name": "web_search", "input_schema": {"properties": {"url": {"type": "string"}, "名": {}}}})),
        tool(json!({"type": "function", "function": {"name": "webfetch", "parameters": {"url": "a"}}})),
        tool(json!({"functionDeclarations": [{"name": "search"}]})),
        in_message(json!({"type": "tool_use", "name": "Fetch", "input": {"url": "https://a.example", "type": "mcp"}})),
        in_message(json!({"type": "text", "text": r#"{"type": "web_search", "url": "https://a.example"} \"#})),
        in_message(json!({"type": "input_image", "image_url": "data:image/png;base64,AA=="})),
    ] {
        assert!(inspect(request.as_bytes(), None).is_ok(), "{request}");
    }
}

#[test]
fn tokens_that_a_companys_gateway_reports_in_two_forms_count_once() {
    let mut meter = Meter::default();
    let details = json!({"cached_tokens": 850, "cache_creation_tokens": 50});
    meter.read(&json!({"usage": {"prompt_tokens": 1000, "prompt_tokens_details": details,
        "cache_read_input_tokens": 850, "cache_creation_input_tokens": 50}}));
    assert_eq!(meter.reading().0.tokens, Tokens { input: 100, cache_read: 850, cache_write: 50, ..Tokens::default() });
}

#[test]
fn each_providers_usage_is_read_however_its_reply_is_cut() {
    let events = |events: &[Value]| events.iter().map(|event| format!("data: {event}\r\n\r\n")).collect::<String>();
    let start = json!({"type": "message_start", "message": {"usage": {"input_tokens": 100, "cache_read_input_tokens": 900, "output_tokens": 1}}});
    let delta = |output: u64| json!({"type": "message_delta", "usage": {"output_tokens": output}});
    let google = json!({"usageMetadata": {"promptTokenCount": 1000, "cachedContentTokenCount": 900, "candidatesTokenCount": 15, "thoughtsTokenCount": 5}});
    let responses =
        json!({"usage": {"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 900}, "output_tokens": 20}});
    let chat = json!({"choices": [], "usage": {"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 900}, "completion_tokens": 20}});
    for reply in [
        events(&[start, delta(10), delta(20)]),
        events(&[json!({"type": "response.completed", "response": responses})]),
        events(&[chat]) + "data: [DONE]",
        format!("{responses:#}"),
        format!("[{google:#}]"),
    ] {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        std::io::Write::write_all(&mut gzip, reply.as_bytes()).unwrap();
        for (encoding, bytes) in [("identity", reply.clone().into_bytes()), ("gzip", gzip.finish().unwrap())] {
            let headers = http::HeaderMap::from_iter([(http::header::CONTENT_ENCODING, encoding.parse().unwrap())]);
            let mut reader = Reader::new(&headers, Meter::default(), Secrets::for_answers(&[])).unwrap();
            let passed: Vec<u8> = bytes.chunks(7).flat_map(|piece| reader.push(piece).unwrap()).collect();
            assert_eq!(String::from_utf8([passed, reader.finish()].concat()).unwrap(), reply);
            let (used, is_exact) = reader.meter.reading();
            let tokens = Tokens { input: 100, cache_read: 900, output: 20, ..Tokens::default() };
            assert_eq!((used.tokens, is_exact), (tokens, true), "{reply}");
        }
    }
}

#[tokio::test]
async fn only_the_placeholder_gets_the_key_and_the_key_never_comes_back() {
    let (server, url) = server(|asked| {
        let key = asked.header("x-api-key");
        Answer::text(429, format!("Too many for {key}")).with("x-echo", key).with("retry-after", 3)
    });
    let rig = Rig::with_key(&url, None);
    for (request, refusal) in [
        (rig.post("/v1/messages"), 401),
        (rig.post("/v1/messages").header("x-api-key", KEY), 401),
        (rig.ask("/v1/messages").bearer_auth("other"), 401),
        (rig.ask("/v1/messages?key=other"), 401),
        (rig.ask("/v1/messages?access_token=other"), 400),
        (rig.ask("/v1/files"), 403),
        (rig.ask("/v1/messages").header("content-encoding", "gzip"), 415),
        (rig.ask("/v1/responses").header("upgrade", "websocket"), 426),
    ] {
        assert_eq!(status(request).await, refusal);
    }
    assert!(server.asked().is_empty());

    let request = rig.ask("/v1/messages?beta=true").header("anthropic-beta", "a,b").header("x-other-key", "other");
    let (reply, asked) = (request.send().await.unwrap(), server.asked().remove(0));
    let sent = ["x-api-key", "anthropic-beta", "x-other-key"].map(|name| asked.header(name));
    assert_eq!((sent, asked.query.as_str()), ([KEY, "a,b", ""], "beta=true"));
    assert!(reply.headers()["retry-after"] == "3" && !reply.headers().contains_key("x-echo"));
    assert_eq!(reply.text().await.unwrap(), "Too many for [hidden]");
    assert_eq!(rig.gateway.reading(), Reading { requests: 1, ..Reading::default() });
}

#[tokio::test]
async fn an_event_passes_and_is_counted_before_its_stream_ends() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut rig = Rig::with_key(&listener.local_addr().unwrap().to_string(), None);
    let first = "data: {\"type\":\"message_start\",\"message\":{\"usage\":{\"input_tokens\":7}}}\n\n";
    let provide = async {
        let (mut stream, mut request) = (listener.accept().await.unwrap().0, Vec::new());
        while !request.ends_with(b"}") {
            stream.read_buf(&mut request).await.unwrap();
        }
        stream.write_all(format!("HTTP/1.1 200 OK\r\n\r\n{first}").as_bytes()).await.unwrap();
        stream
    };
    let (reply, mut stream) = tokio::join!(rig.ask("/v1/messages").send(), provide);
    assert_eq!(reply.unwrap().chunk().await.unwrap().unwrap(), first);
    let reading = rig.gateway.reading();
    assert_eq!((reading.used[0].tokens.input, reading.partial), (7, true));

    // The agent has hung up, and the provider charges for the rest all the same.
    stream.write_all(b"data: {\"type\":\"message_delta\",\"usage\":{\"output_tokens\":5}}\n\n").await.unwrap();
    drop(stream);
    rig.gateway.settled().await;
    let reading = rig.gateway.reading();
    assert_eq!((reading.used[0].tokens.output, reading.partial), (5, false));
}

#[tokio::test]
async fn a_chat_stream_is_counted_although_the_agent_asks_for_no_usage() {
    let (_server, url) = server(|asked| {
        let usage = "data: {\"choices\":[],\"usage\":{\"prompt_tokens\":3,\"completion_tokens\":2}}\n";
        Answer::text(
            200,
            format!(
                "{}data: [DONE]\n",
                if asked.json()["stream_options"]["include_usage"] == true { usage } else { "" }
            ),
        )
    });
    let rig = Rig::with_key(&url, None);
    assert_eq!(rig.ask("/chat/completions").send().await.unwrap().text().await.unwrap(), "data: [DONE]\n");
    assert_eq!(rig.gateway.reading().used[0].tokens, Tokens { input: 3, output: 2, ..Tokens::default() });
}

#[tokio::test]
async fn requests_at_once_pass_the_budget_by_at_most_one() {
    let (server, url) = server(|_| Answer::text(200, REPLY));
    let rig = Rig::with_key(&url, Some(2.5));
    let ask = |_| status(rig.ask("/v1/messages").body(format!("{:40}", "{}")));
    let statuses = futures_util::future::join_all((0..20).map(ask)).await;
    assert_eq!((statuses.iter().filter(|status| **status == 402).count(), server.asked().len()), (17, 3));
    assert!(rig.gateway.reading().over_budget);
}

#[tokio::test]
async fn two_sessions_renew_a_login_once_and_a_failed_renewal_changes_nothing() {
    const LAYOUT: Layout =
        Layout { access: "/access", refresh: "/refresh", id: None, expires: None, renewed: None, scopes: None };
    let grants = Mutex::new(vec![json!({"access_token": "new", "refresh_token": "next"}), json!({"error": "busy"})]);
    let (_server, url) = server(move |asked| match asked.path.as_str() {
        "/token" => Answer::json(200, grants.lock().unwrap().pop().unwrap()),
        _ => Answer::text(200, REPLY),
    });
    let (folder, stored) = (tempfile::tempdir().unwrap(), json!({"access": "old", "refresh": "first", "plan": "max"}));
    let file = folder.path().join("login.json");
    std::fs::write(&file, stored.to_string()).unwrap();
    let session = || {
        let login = Login::in_file(file.clone(), &stored, &LAYOUT, &format!("{url}/token")).unwrap();
        Rig::new(Provider::new(&url, Auth::Login(login.into())).unwrap(), None)
    };
    let renew = |rig: &Rig, token: &str| {
        let request = rig.upstream.client().unwrap().post(format!("http://127.0.0.1:{}/renew", rig.gateway.port()));
        status(request.body(json!({"grant_type": "refresh_token", "refresh_token": token}).to_string()))
    };
    let (one, other, read) = (session(), session(), || read_json(&std::fs::read(&file).unwrap()));
    assert_eq!(renew(&one, "of someone else").await, 401);
    renew(&one, "first").await;
    assert_eq!(read(), stored);
    assert_eq!(tokio::join!(renew(&one, "first"), renew(&other, "first")), (200, 200));
    assert_eq!(read(), json!({"access": "new", "refresh": "next", "plan": "max"}));
    for rig in [one, other] {
        for (token, expected) in [("new", 200), ("of someone else", 401), (&rig.placeholder, 401)] {
            assert_eq!(status(rig.post("/v1/messages").bearer_auth(token)).await, expected);
        }
    }
}
