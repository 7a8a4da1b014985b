//! Signing in at a provider, rights by repository, and the end of links and sessions.

use atta_testbed::{Browser, Gitea, Hosting, MockForge};
use serde_json::json;

use crate::console_access::Console;
use crate::support::{World, assert_has, id};

const ASKS: &str = "start = 'a'\n[steps.a]\nask = 'Go on?'\non.answered = { end = 'done' }";

#[test]
fn links_are_listed_and_withdrawn_and_a_session_ends_with_its_sign_out() {
    let world = World::new("");
    let [ann, again, bob] = ["Ann", "ann", "Bob"].map(|name| Console::of(&world, &["--name", name]));
    let listed = world.json(&["console", "--list"], 0);
    assert_eq!((listed.as_array().unwrap().len(), &listed[2]["made_by"]), (3, &json!("test@example.com")));
    assert!(!listed.to_string().contains(&bob.token));
    let sign_in = |link: &Console| {
        let (head, _) = link.send(&format!("GET /sign-in?token={}&shared", link.token), &[], "");
        format!("Cookie: {}", head.split_once("set-cookie: ").unwrap().1.split_once(';').unwrap().0)
    };
    let [anns, bobs, bobs_other] = [&ann, &bob, &bob].map(sign_in);
    assert_eq!(bob.status("POST /sign-out", &[&bobs, "Sec-Fetch-Site: same-origin"]), 200);
    assert_eq!(world.json(&["console", "--revoke", "ANN"], 0)["revoked"], 2);
    let later = Console::of(&world, &["--name", "Ann"]);
    let statuses = [&ann.bearer, &again.bearer, &anns, &bobs, &bobs_other, &bob.bearer, &later.bearer];
    assert_eq!(statuses.map(|header| bob.status("GET /api/v1/runs", &[header])), [401, 401, 401, 401, 200, 200, 200]);
    assert_has(ann.send(&format!("GET /sign-in?token={}", ann.token), &[], "").1, "has been withdrawn");
    assert_eq!(world.json(&["console", "--list"], 0).as_array().unwrap().len(), 2);
    assert_has(world.atta(&["console", "--revoke", "Anne"]).exit(0).out, "No valid link");
    assert_has(world.atta(&["console", "--only", "shpo"]).exit(2).err, "no repository `shpo`");
    assert_has(world.atta(&["audit"]).exit(0).out, "withdrew links");
}

#[test]
fn giteas_groups_decide_who_sees_which_repository() {
    let (Some(gitea), Some(browser)) = (Gitea::start(), Browser::start()) else { return };
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let url = format!("http://console.localhost:{port}");
    let application =
        json!({"name": gitea.team, "redirect_uris": [format!("{url}/sign-in/callback")], "confidential_client": true});
    let client = gitea.api("root", "POST", "/user/applications/oauth2", application);
    let settings = format!(
        "[console]\nurl = '{url}'\n[console.oidc]\nissuer = '{}'\nclient_id = {}\nrepos.small.operators = ['{}:owners']",
        gitea.url(),
        client["client_id"],
        gitea.team
    );
    let forges = [MockForge::github(), MockForge::github()];
    let (mut world, _broker) = crate::pools::colony(&forges, &settings);
    world.set("ATTA_OIDC_SECRET", client["client_secret"].as_str().unwrap());
    forges.iter().for_each(|forge| drop(forge.commit("owner", "main", ".atta/flows/asks.toml", ASKS)));
    let _worker = world.serve(&["--listen", &format!("127.0.0.1:{port}")]);
    let [hidden, own] =
        ["big", "small"].map(|repo| world.json(&["--repo", repo, "run", "../task.md", "--flow", "asks"], 3));
    let sign_in_as = |user: &str| {
        browser.open(&format!("{url}/runs/{}", id(&own)));
        browser.click("Sign in");
        browser.enter("user_name", user);
        browser.enter("password", &format!("{}\u{e007}", Gitea::PASSWORD));
        browser.click("Authorize Application");
    };
    sign_in_as("stranger");
    browser.sees("is in no group that may use this console");
    browser.forget_cookies();
    browser.open(&format!("{url}/sign-in/callback?code=c&state=s"));
    browser.sees("began in another browser");
    browser.errors();
    crate::console::inspect_as_it_is(&browser, "sign-in");

    sign_in_as("owner");
    browser.enter("text", "Yes.");
    browser.click("Answer");
    browser.sees("Finished");
    let fetch = |path: &str, how: &str| {
        let script =
            format!("fetch('{path}', {how}).then(async (reply) => `${{reply.status}} ${{await reply.text()}}`)");
        browser.evaluate(&script).as_str().unwrap().to_owned()
    };
    let described: serde_json::Value = serde_json::from_str(&fetch("/api/v1/openapi.json", "{}")[4..]).unwrap();
    let routes = described["paths"].as_object().unwrap().iter().filter(|(_, methods)| methods["get"].is_object());
    let pages = [
        "/",
        "/runs",
        "/runs/{id}",
        "/runs/new",
        "/evaluations",
        "/field",
        "/colony",
        "/cost",
        "/cost.csv",
        "/audit",
        "/audit.csv",
    ];
    for path in routes.map(|(path, _)| format!("/api/v1{path}")).chain(pages.map(str::to_owned)) {
        let other = fetch(&format!("{}?repo=big", path.replace("{id}", id(&hidden))), "{}");
        assert!(other.starts_with("404"), "{path}: {other}");
        let reply = fetch(&path.replace("{id}", id(&own)), "{}");
        assert!(!reply.contains("big") && !reply.contains(id(&hidden)), "{path}: {reply}");
    }
    let post = "{method: 'POST', headers: {'content-type': 'application/json'}, body: '{}'}";
    let refused = [format!("/api/v1/runs/{}/cancel?repo=big", id(&hidden)), "/api/v1/pause".to_owned()];
    assert_eq!(refused.map(|path| fetch(&path, post)[..3].to_owned()), ["404", "403"]);
    let reader = world.json(&["--repo", "big", "console", "--only", "big", "--read-only"], 0);
    let bearer = format!("{{headers: {{authorization: 'Bearer {}'}}}}", reader["token"].as_str().unwrap());
    assert_eq!(
        ["big", "small"].map(|repo| fetch(&format!("/api/v1/runs?repo={repo}"), &bearer)[..3].to_owned()),
        ["200", "404"]
    );

    browser.click("Colony");
    crate::console::press_twice(&browser, "Pause small only");
    browser.click("Sign out");
    browser.sees("You are signed out");
    let audit = world.json(&["--repo", "small", "audit"], 0);
    let all = Vec::from_iter(audit.as_array().unwrap().iter().map(|entry| entry["what"].as_str().unwrap()));
    assert_eq!(all, ["was refused sign in", "signed in", "answered", "made a link", "paused", "signed out"]);
    assert_has(&audit[2]["by"], "owner");
}
