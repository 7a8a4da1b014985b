//! Each signal lands in the right repository and the right file.

use atta_testbed::{Hosting, MockForge, Sentry};
use jiff::Timestamp;
use serde_json::json;

use super::{colony, has_sdks, hook, listen, locations, run_service, sentry_hook};
use crate::support::serve::{get, send};
use crate::support::{assert_has, until};

#[test]
fn shared_webhooks_reach_the_right_service_or_say_why_not() {
    let (shop, money, sentry) = (MockForge::github(), MockForge::gitlab(), Sentry::start());
    for file in ["services/pay/app/main.py", "services/storefront/app/main.py"] {
        shop.commit("owner", "main", file, "pass\n");
    }
    money.commit("owner", "main", "src/acme_money/round.py", "pass\n");
    let observer = format!(
        "observers.sentry = {{ organization = 'acme', projects = ['shop'], url = '{}', enabled = false }}",
        sentry.url()
    );
    let (mut world, _broker) =
        colony([&shop, &money], "integrator.enabled = false\nfield.weights.environment.staging = 0", &observer);
    world.set("SENTRY_AUTH_TOKEN", Sentry::TOKEN);
    let worker = world.serve(&[]);
    world.set("SENTRY_AUTH_TOKEN", "");
    let address = listen(&world, &worker);
    let error = |environment: &str| {
        let mut event = Sentry::event("KeyError", "total", "/code/app/main.py", "pay", 3);
        event["environment"] = environment.into();
        event
    };

    assert_eq!(sentry_hook(&address, "", "billing", error("staging")), (200, json!({"deposits": 1})));
    assert_eq!(world.json(&["--repo", "shop", "field"], 0)[0]["score"], 0.0);
    for (query, project) in [("", "billing"), ("?repo=money", "storefront")] {
        assert_eq!(sentry_hook(&address, query, project, error("production")).0, 200);
    }
    assert!(
        world
            .json(&["--repo", "shop", "field"], 0)
            .as_array()
            .unwrap()
            .iter()
            .all(|it| it["score"].as_f64() > Some(1.9))
    );
    assert_eq!(locations(&world, "shop", "file"), ["services/pay/app/main.py", "services/storefront/app/main.py"]);
    let ignored = sentry_hook(&address, "?repo=shop", "blog", error("production"));
    assert_eq!(ignored, (200, json!({"deposits": 0, "ignored": ["blog"]})));
    let (status, unrouted) = sentry_hook(&address, "", "blog", error("production"));
    assert_eq!(status, 404);
    assert_has(&unrouted["error"], "the service blog");

    let mut crash = error("production");
    let inner = json!({"filename": "/v/site-packages/acme_money/round.py", "function": "half_up", "lineno": 1});
    crash["exception"]["values"][0]["stacktrace"]["frames"].as_array_mut().unwrap().push(inner);
    crash["exception"]["values"][0]["type"] = "ZeroDivisionError".into();
    assert_eq!(sentry_hook(&address, "", "billing", crash).0, 200);
    assert_eq!(locations(&world, "money", "file"), ["src/acme_money/round.py"]);
    assert!(!world.atta(&["--repo", "shop", "why", "services/pay/app/main.py"]).exit(0).out.contains("ZeroDivision"));

    let alert = |service| json!({"labels": {"alertname": "Slow", "service": service}, "startsAt": Timestamp::now()});
    let (status, answer) = hook(&address, "alertmanager", &json!({"alerts": (["billing", "money", "dns"].map(alert))}));
    assert_eq!((status, &answer["deposits"]), (200, &json!(2)));
    assert_has(&answer["warning"], "dns");
    assert_eq!(locations(&world, "money", "fingerprint"), ["Slow money"]);
    assert_eq!(hook(&address, "deploy", &json!({"release": "7", "service": "web"})).1["repo"], "shop");
    assert_eq!(hook(&address, "deploy", &json!({"release": "7"})).0, 404);
    assert_eq!(hook(&address, "deposit?repo=shopp", &json!([])).0, 404);
    assert_has(send(&address, "POST /webhooks/sentry?repo=shop", &[], "{}").0, " 401 ");
    let metrics = get(&address, "/metrics").1;
    assert_has(&metrics, r#"atta_webhooks_total{source="sentry",repo="shop",outcome="refused"} 1"#);
    assert_has(&metrics, r#"atta_webhooks_total{source="alertmanager",repo="",outcome="unrouted"} 1"#);
    assert_has(world.read("serve.log"), "the signature does not match");

    // Only the worker has Sentry's key.
    let id = sentry.add_issue(error("production"), Timestamp::now());
    assert_eq!(world.json(&["--repo", "shop", "observe", "sentry"], 0)["deposits"], 1);
    let url = format!("https://sentry.example/organizations/acme/issues/{id}/");
    let run = world.json(&["--repo", "shop", "investigate", &url, "--detach"], 0);
    until("the report is read", || world.calls().contains("ticket-analyst"));
    until("it has the stack", || {
        world.read(&format!("agent/input-{}-ticket-analyst-1.json", crate::support::id(&run))).contains("main.py:3")
    });
}

#[test]
fn a_real_opentelemetry_sdk_reports_errors_and_slow_routes_and_nothing_else_is_stored() {
    let (shop, money) = (MockForge::github(), MockForge::gitlab());
    if !has_sdks() {
        return;
    }
    for file in ["services/pay/app/main.py", "services/web/app/main.py"] {
        shop.commit("owner", "main", file, "pass\n");
    }
    let (world, _broker) = colony([&shop, &money], "integrator.enabled = false", "");
    let worker = world.serve(&[]);
    world.put("code/app/main.py", "def handle():\n    return {}['total']\n");
    run_service(&world, &listen(&world, &worker), ["otel", "billing", "2.0"]);

    assert_eq!(locations(&world, "shop", "file"), ["services/pay/app/main.py"]);
    assert!(locations(&world, "shop", "endpoint").contains(&"POST /report/{id}".to_owned()));
    let why = world.json(&["--repo", "shop", "why", "services/pay/app/main.py"], 0);
    let [deposit] = &why["locations"][0]["deposits"].as_array().unwrap()[..] else { panic!("{why}") };
    let facts = ["title", "release", "service"].map(|key| deposit["metadata"][key].as_str().unwrap().replace('\'', ""));
    assert_eq!(facts, ["KeyError: total", "2.0", "billing"]);
    assert!(deposit["metadata"]["events"].as_u64() > Some(120), "logs and spans both count: {deposit}");
    assert_eq!(world.sh("grep -rla a-customer ../js ../atta || true"), "");
    assert_ne!(world.sh("grep -rla KeyError ../js"), "");
}
