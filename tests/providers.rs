//! The real CLIs reach each kind of provider through the gateway, and through a corporate proxy behind it.

use atta_testbed::tools;
use serde_json::{Value, json};

use crate::support::clis::{Cli, KEY, isolated};
use crate::support::hosted::{AWS_SECRET, FIRST_REFRESH, RENEWED_ACCESS, RENEWED_REFRESH};
use crate::support::model::{Model, turn};
use crate::support::{World, assert_has, id};

/// Copies the agent's variables and login files to where the test can read them.
const LOOK: &str = "{ env; cat ~/.claude/.credentials.json ~/.codex/auth.json ~/.local/share/opencode/auth.json ~/.aws/* ~/.config/gcloud/*; } | tee \"$SEEN\"; touch work.txt";

const PRICE: &str = "{ input = 1, output = 5 }";

/// The scripted model calls no tool through Bedrock's Converse API, or in the form that Codex uses on Bedrock.
fn has_shell(request: &Value) -> bool {
    request["tools"].as_array().is_some_and(|tools| !tools.is_empty())
}

struct Case {
    model: Model,
    world: World,
}

impl Case {
    fn new(cli: Cli, settings: &str) -> Self {
        let model = Model::start(move |request| {
            let output = match (turn(request).0.as_str(), turn(request).1) {
                ("artist", 0) if has_shell(request) => return cli.shell(LOOK),
                ("director", _) => json!({"decisions": []}),
                ("editor", _) => json!({"criteria": [{"number": 1, "met": true, "note": "It is there."}]}),
                _ => json!({}),
            };
            cli.result(json!({"verdict": "done", "summary": "It is done.", "output": output}))
        });
        let mut world = World::new("");
        let (program, folder) = (cli.program().display().to_string(), world.path("agent").display().to_string());
        let agent = match cli {
            Cli::Claude => format!("kind = 'claude'\ncommand = ['{program}']"),
            Cli::Codex => format!("kind = 'codex'\ncommand = ['{program}']\nmodel = 'big'"),
            Cli::Opencode => format!("kind = 'acp'\ncommand = ['{program}', 'acp', '--pure']"),
        };
        let agent = format!("{agent}\nenv = ['SEEN', 'AWS_*', 'GOOGLE_*', 'ANTHROPIC_API_KEY']\n{settings}");
        world.put(
            "shop/atta.toml",
            format!("limits.attempts = 1\nprices = {{ big = {PRICE}, 'gpt-5.5' = {PRICE} }}\n[agents.default]\n{agent}\n[sandbox]\nwrite = ['{folder}']\n"),
        );
        world.put(
            "shop/.atta/flows/relay.toml",
            "start = 'build'\nsteps.build = { role = 'artist', on.done = { end = 'done' } }",
        );
        world.set("SEEN", format!("{folder}/seen"));
        model.serve(&mut world);
        Self { model, world }
    }

    fn with(mut self, variables: &[(&str, &str)]) -> Self {
        variables.iter().for_each(|(name, value)| self.world.set(name, value));
        self
    }

    fn with_file(self, name: &str, content: impl ToString) -> Self {
        self.world.put(&format!("home/{name}"), content.to_string());
        self
    }

    fn in_the_whole_relay(self) -> Self {
        std::fs::remove_file(self.world.path("shop/.atta/flows/relay.toml")).unwrap();
        self
    }

    fn on_aws(self) -> Self {
        let profile = format!("[default]\naws_access_key_id = DUMMYID\naws_secret_access_key = {AWS_SECRET}\n");
        self.with(&[("AWS_REGION", "us-west-2")]).with_file(".aws/credentials", profile)
    }

    /// Without a shell, the agent's variables and files are looked at before its program starts.
    fn without_a_shell(self, cli: Cli) -> Self {
        let (program, name) = (cli.program(), format!("agent/{}", cli.program().file_name().unwrap().display()));
        self.world
            .put(&name, format!("#!/bin/sh\n{{ {LOOK}; }} > /dev/null 2>&1\nexec '{}' \"$@\"", program.display()));
        self.world.sh(&format!("chmod +x ../{name}"));
        let settings = self.world.read("shop/atta.toml");
        let settings = settings.replace(program.to_str().unwrap(), self.world.path(&name).to_str().unwrap());
        self.world.put("shop/atta.toml", format!("{settings}read = ['{}']\n", tools().display()));
        self
    }

    fn on_google(self) -> Self {
        let user =
            json!({"type": "authorized_user", "client_id": "c", "client_secret": "s", "refresh_token": FIRST_REFRESH});
        let file = self.world.path("home/google.json").display().to_string();
        self.with(&[("GOOGLE_APPLICATION_CREDENTIALS", &file), ("GOOGLE_CLOUD_PROJECT", "shop")])
            .with_file("google.json", user)
    }

    /// Runs the agent, and checks that its requests went to `address` with `credential`, and were all counted.
    #[track_caller]
    fn reaches(&self, address: &str, credential: &str) -> Value {
        let run = self.world.run(0);
        let (requests, (host, path)) =
            (self.model.requests.lock().unwrap(), address.split_at(address.find('/').unwrap()));
        assert!(self.model.proxy.asked().contains(&host.to_owned()), "{:?}", self.model.proxy.asked());
        assert!(!requests.is_empty());
        for request in requests.iter() {
            assert_has(&request["path"], path);
            assert_has(&request["key"], credential);
        }
        let total = &run["usage"]["total"];
        assert!(total["complete"] == true && total["input"].as_u64() >= Some(100 * requests.len() as u64), "{run}");
        assert!(!run["steps"][0]["notes"].to_string().contains("gateway"), "{run}");
        run
    }

    #[track_caller]
    fn reaches_unseen(self, address: &str, credential: &str) {
        self.reaches(address, credential);
        let seen = self.world.read("agent/seen");
        assert!(seen.contains("ATTA_RUN=") && !seen.contains("dummy-"), "{seen}");
    }

    /// The login in `file` has expired.
    #[track_caller]
    fn renews(self, file: &str, address: &str) {
        let run = self.reaches(address, RENEWED_ACCESS);
        let stored = self.world.read(&format!("home/{file}"));
        assert!([RENEWED_ACCESS, RENEWED_REFRESH, "dummy-other"].iter().all(|part| stored.contains(part)), "{stored}");
        let (seen, logs) = (self.world.read("agent/seen"), self.world.atta(&["logs", id(&run)]).out);
        assert!(seen.contains(RENEWED_REFRESH) && !seen.contains("dummy-other"), "{seen}");
        assert!(!logs.contains("dummy-renewed"), "{logs}");
    }
}

#[test]
fn claude_code_reaches_anthropic_and_each_cloud() {
    if !isolated(Cli::Claude) {
        return;
    }
    let claude = |settings| Case::new(Cli::Claude, settings);
    claude("").with(&[("ANTHROPIC_AUTH_TOKEN", KEY)]).reaches_unseen("api.anthropic.com/v1/messages", KEY);
    claude("login = ['~/.aws/credentials']\nmodel = 'us.anthropic.claude-haiku-4-5-20251001-v1:0'")
        .on_aws()
        .with(&[("CLAUDE_CODE_USE_BEDROCK", "1")])
        .reaches_unseen(
            "bedrock-runtime.us-west-2.amazonaws.com/model/us.anthropic.",
            "/us-west-2/bedrock/aws4_request",
        );
    claude("")
        .on_google()
        .with(&[("CLAUDE_CODE_USE_VERTEX", "true"), ("CLOUD_ML_REGION", "us-east5")])
        .reaches_unseen("us-east5-aiplatform.googleapis.com/v1/projects/shop/locations/us-east5/", RENEWED_ACCESS);
    claude("")
        .with(&[
            ("CLAUDE_CODE_USE_BEDROCK", "1"),
            ("CLAUDE_CODE_SKIP_BEDROCK_AUTH", "1"),
            ("ANTHROPIC_AUTH_TOKEN", KEY),
        ])
        .with(&[("ANTHROPIC_BEDROCK_BASE_URL", "https://llm.corp.example/bedrock")])
        .reaches_unseen("llm.corp.example/bedrock/model/", KEY);
    claude("")
        .with(&[
            ("CLAUDE_CODE_USE_FOUNDRY", "1"),
            ("ANTHROPIC_FOUNDRY_RESOURCE", "shop"),
            ("ANTHROPIC_FOUNDRY_API_KEY", KEY),
        ])
        .reaches_unseen("shop.services.ai.azure.com/anthropic/v1/messages", KEY);
    claude("")
        .on_aws()
        .with(&[("CLAUDE_CODE_USE_MANTLE", "1")])
        .reaches_unseen("bedrock-mantle.us-west-2.api.aws/anthropic/v1/messages", "/bedrock-mantle/aws4_request");
}

#[test]
fn claude_code_renews_its_login_through_the_gateway() {
    if !isolated(Cli::Claude) {
        return;
    }
    let own = json!({"accessToken": "expired", "refreshToken": FIRST_REFRESH, "expiresAt": 1000, "scopes": ["user:inference"], "subscriptionType": "max"});
    let (file, login) =
        (".claude/.credentials.json", json!({"claudeAiOauth": own, "mcpOAuth": {"token": "dummy-other"}}));
    for hosts in ["[]", "['*']"] {
        let case = Case::new(Cli::Claude, "").with_file(file, &login);
        case.world.configure_more(&format!("hosts = {hosts}"));
        case.renews(file, "api.anthropic.com/v1/messages");
    }
}

#[test]
fn codex_plays_the_whole_relay_and_reaches_a_companys_address_and_bedrock() {
    if !isolated(Cli::Codex) {
        return;
    }
    let codex = |settings| Case::new(Cli::Codex, settings);
    codex("")
        .in_the_whole_relay()
        .with_file(".codex/auth.json", json!({"OPENAI_API_KEY": KEY}))
        .reaches_unseen("api.openai.com/v1/responses", KEY);
    codex("")
        .with(&[("OPENAI_API_KEY", KEY), ("OPENAI_BASE_URL", "https://llm.corp.example/team/v1/")])
        .reaches_unseen("llm.corp.example/team/v1/responses", KEY);
    let settings = "model_provider = 'corp'\r\n[model_providers.corp]\r\nbase_url = 'https://llm.corp.example/own'\r\nenv_key = 'CORP'";
    // A background worker must notice a new key in a variable that only Codex's own settings name.
    let first = codex("").with(&[("CORP", "dummy-first-key")]).with_file(".codex/config.toml", settings);
    first.reaches("llm.corp.example/own/responses", "dummy-first-key");
    first.model.requests.lock().unwrap().clear();
    first.with(&[("CORP", KEY)]).reaches_unseen("llm.corp.example/own/responses", KEY);
    codex("key_env = 'OTHER'")
        .with(&[("OTHER", KEY)])
        .with_file(".codex/config.toml", settings)
        .reaches_unseen("llm.corp.example/own/responses", KEY);
    codex("args = ['-c', 'model_provider=amazon-bedrock']").without_a_shell(Cli::Codex).on_aws().reaches_unseen(
        "bedrock-mantle.us-west-2.api.aws/openai/v1/responses",
        "/us-west-2/bedrock-mantle/aws4_request",
    );
}

#[test]
fn codex_renews_its_login_through_the_gateway() {
    if !isolated(Cli::Codex) {
        return;
    }
    let tokens = json!({"id_token": "e30.e30.c2ln", "access_token": "expired", "refresh_token": FIRST_REFRESH, "account_id": "a"});
    let login = json!({"auth_mode": "chatgpt", "OPENAI_API_KEY": "dummy-other", "tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"});
    Case::new(Cli::Codex, "")
        .with_file(".codex/auth.json", login)
        .renews(".codex/auth.json", "chatgpt.com/backend-api/codex/responses");
}

#[test]
fn opencode_plays_the_whole_relay_with_a_known_provider() {
    if isolated(Cli::Opencode) {
        Case::new(Cli::Opencode, "model = 'anthropic/claude-haiku-4-5'")
            .in_the_whole_relay()
            .with(&[("ANTHROPIC_API_KEY", KEY)])
            .with_file(".local/share/opencode/auth.json", json!({"unknown": {"type": "api", "key": "dummy-other"}}))
            .reaches_unseen("api.anthropic.com/v1/messages", KEY);
    }
}

#[test]
fn opencodes_providers_may_share_a_variable() {
    if isolated(Cli::Opencode) {
        let provider = json!({"npm": "@ai-sdk/openai-compatible", "env": ["ANTHROPIC_API_KEY"],
            "options": {"baseURL": "https://llm.corp.example/v1"}, "models": {"big": {}}});
        Case::new(Cli::Opencode, "model = 'corp/big'")
            .with(&[("ANTHROPIC_API_KEY", KEY)])
            .with(&[("OPENCODE_CONFIG_CONTENT", &json!({"provider": {"corp": provider}}).to_string())])
            .reaches_unseen("llm.corp.example/v1/chat/completions", KEY);
    }
}

#[test]
fn opencode_reaches_bedrock_and_vertex() {
    if !isolated(Cli::Opencode) {
        return;
    }
    Case::new(Cli::Opencode, "model = 'amazon-bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0'")
        .without_a_shell(Cli::Opencode)
        .on_aws()
        .reaches_unseen("bedrock-runtime.us-west-2.amazonaws.com/converse-stream", "/us-west-2/bedrock/aws4_request");
    Case::new(Cli::Opencode, "model = 'google-vertex-anthropic/claude-haiku-4-5@20251001'")
        .on_google()
        .with(&[("GOOGLE_CLOUD_LOCATION", "us-east5")])
        .reaches_unseen("us-east5-aiplatform.googleapis.com/v1/projects/shop/locations/us-east5/", RENEWED_ACCESS);
}

#[test]
fn opencode_renews_its_chatgpt_login_through_the_gateway() {
    if isolated(Cli::Opencode) {
        let own = json!({"type": "oauth", "access": "expired", "refresh": FIRST_REFRESH, "expires": 1000});
        let (file, other) = (".local/share/opencode/auth.json", json!({"type": "api", "key": "dummy-other"}));
        let case =
            Case::new(Cli::Opencode, "model = 'openai/gpt-5.5'").with_file(file, json!({"openai": own, "groq": other}));
        case.renews(file, "chatgpt.com/backend-api/codex/responses");
    }
}
