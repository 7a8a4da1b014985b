//! A colony that production is connected to: a shop with two services, and a library in a repository of its own.

mod drill;
mod lost_state;
mod releases;
mod repositories;
mod routing;

use atta_testbed::{Hosting, Sentry};
use serde_json::{Value, json};

use crate::support::flows::{RELAY_FILE, artist_alone};
use crate::support::serve::send;
use crate::support::{Running, Said, World, have, project};

const TOKEN: &str = "token-of-the-webhooks";
const SENTRY_SECRET: &str = "secret-of-sentry";

/// Nothing here is a checkout. `shop` continues the shop's entry of `[[repos]]`.
fn colony([of_shop, of_lib]: [&dyn Hosting; 2], top: &str, shop: &str) -> (World, Running) {
    let mut world = World::new("");
    let mut config = format!(
        "forge.poll = '300ms'\nforge.ci = 'none'\n{top}\nservices.billing = {{ repo = 'shop', folder = 'services/pay' }}
         services.web = {{ repo = 'shop', names = ['storefront'] }}
         webhooks = {{ token_env = 'HOOK', sentry_secret_env = 'SENTRY_HOOK' }}\n[sandbox]\n"
    );
    for (name, forge, more) in [("shop", of_shop, shop), ("money", of_lib, "")] {
        let (kind, url, repo, token) = (forge.kind(), forge.url(), forge.full_name(), name.to_uppercase());
        world.set(&token, forge.token("atta"));
        config += &format!(
            "[[repos]]\nname = '{name}'\nforge = {{ kind = '{kind}', url = '{url}', repo = '{repo}', token_env = '{token}' }}\n{more}\n"
        );
        forge.commit("owner", "main", RELAY_FILE, &artist_alone());
    }
    world.configure(&config);
    world.set("HOOK", TOKEN);
    world.set("SENTRY_HOOK", SENTRY_SECRET);
    std::fs::remove_dir_all(world.path("shop/.git")).unwrap();
    let (broker, _) = world.own_broker();
    (world, broker)
}

fn listen(world: &World, worker: &Running) -> String {
    world.worker(worker)["listen"].as_str().unwrap().to_owned()
}

fn status_and_json((head, body): (String, String)) -> (u16, Value) {
    (head.split(' ').nth(1).unwrap_or("0").parse().unwrap(), serde_json::from_str(&body).unwrap_or_default())
}

fn hook(address: &str, path: &str, body: &Value) -> (u16, Value) {
    let headers = [&format!("Authorization: Bearer {TOKEN}"), "Content-Type: application/json"];
    status_and_json(send(address, &format!("POST /webhooks/{path}"), &headers, &body.to_string()))
}

/// Sends an event as Sentry's webhook for errors has it.
fn sentry_hook(address: &str, query: &str, project: &str, mut event: Value) -> (u16, Value) {
    event["url"] = json!(format!("https://sentry.example/api/0/projects/acme/{project}/events/1/"));
    let body = json!({"action": "created", "data": {"error": event}}).to_string();
    let signature = format!("Sentry-Hook-Signature: {}", Sentry::sign(body.as_bytes(), SENTRY_SECRET));
    status_and_json(send(address, &format!("POST /webhooks/sentry{query}"), &[&signature], &body))
}

fn locations(world: &World, repo: &str, scope: &str) -> Vec<String> {
    let field = world.json(&["--repo", repo, "field", "--scope", scope], 0);
    let mut names =
        Vec::from_iter(field.as_array().unwrap().iter().map(|it| it["location"].as_str().unwrap().to_owned()));
    names.sort();
    names
}

fn has_sdks() -> bool {
    let python = std::process::Command::new(project(".tools/python/bin/python"))
        .args(["-c", "import opentelemetry.exporter.otlp.proto.http, sentry_sdk"])
        .output();
    have("the SDKs for Python", python.is_ok_and(|done| done.status.success()))
}

/// Runs the code in the world's folder `code` under an SDK, and gives what that printed.
fn run_service(world: &World, address: &str, [sdk, name, release]: [&str; 3]) -> String {
    let (script, code) = (project("tests/on_call/service.py"), world.path("code"));
    let mut service = world.command(project(".tools/python/bin/python"), &["-B"]);
    service.arg(script).arg(sdk).arg(code).arg(release).envs([
        ("OTEL_SERVICE_NAME", name),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &format!("http://{address}/webhooks/otlp")),
        ("OTEL_EXPORTER_OTLP_HEADERS", &format!("authorization=Bearer%20{TOKEN}")),
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip"),
    ]);
    let said = Said::from(service.output().unwrap()).exit(0);
    assert!(!said.err.contains("Failed to export"), "{}", said.err);
    said.out
}
