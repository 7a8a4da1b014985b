//! Who may download through the proxy in a real run, and what people see of a refusal. Every server is in a private
//! network namespace or on loopback, where a mock corporate proxy leads the other hosts.

use atta_testbed::{Answer, CorporateProxy, MockForge, TestAuthority, TlsServer};
use serde_json::{Value, json};

use crate::support::forge::the_pull;
use crate::support::serve::{get, send};
use crate::support::two_hosts::TwoHosts;
use crate::support::{World, assert_has, id, until};

/// These addresses are reserved for documentation. A test uses them because a name would be looked up.
const FILES: &str = "198.51.100.1";
const OTHER: &str = "198.51.100.2";

struct Outside {
    server: TlsServer,
    corporate: CorporateProxy,
    authority: TestAuthority,
}

impl Outside {
    fn of(world: &mut World) -> Self {
        let authority = TestAuthority::default();
        let server = TlsServer::start(&authority, &[FILES, OTHER], |_| Answer::text(200, "content"));
        let corporate = CorporateProxy::start(&[(FILES, server.port), (OTHER, server.port)]);
        world.set("HTTPS_PROXY", corporate.url());
        world.set("SSL_CERT_FILE", authority.file().display());
        Self { server, corporate, authority }
    }

    fn paths(&self) -> Vec<String> {
        self.server.asked().into_iter().map(|asked| format!("{} {}", asked.method, asked.path)).collect()
    }
}

fn refusals(run: &Value) -> Vec<String> {
    let line =
        |one: &Value| ["step", "command", "host", "reason"].map(|key| one[key].as_str().unwrap_or("-")).join(" ");
    run["refusals"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn a_branch_downloads_only_where_the_base_did_and_each_refusal_is_shown() {
    let host = MockForge::github();
    let checks =
        format!("[checks]\nsetup = 'curl -fsS https://{FILES}/setup'\ntest = '! test -f more.sh || sh more.sh'");
    let mut world = World::on(&host, &format!("ci = ['ci/test']\n{checks}\nsetup_env = ['HTTPS_PROXY']")).checked();
    let outside = Outside::of(&mut world);
    world.script(
        "artist",
        &format!(
            "curl -fsS https://{FILES}/agent > work.txt; env > \"$here/env\"
            curl -fsS https://{OTHER}/agent || curl -sS -d @work.txt https://{FILES}/upload > \"$here/answer\"
            echo 'curl -fsS https://{FILES}/branch && ! curl -fsS https://{OTHER}/branch' > more.sh; say done"
        ),
    );
    let worker = world.serve(&[]);
    let run = world.offered(&world.start());

    let mut paths = outside.paths();
    paths.retain(|path| path != "GET /setup");
    assert_eq!(paths, ["GET /agent", "GET /branch"]);
    assert!(outside.corporate.asked().iter().all(|host| host == FILES));
    assert!(
        world.read("agent/env").contains("HTTPS_PROXY") && !world.read("agent/env").contains(CorporateProxy::PASSWORD)
    );
    assert_has(world.read("agent/answer"), "only downloads are allowed");
    let expected = [
        format!("implement - {OTHER} not_listed"),
        format!("implement - {FILES} not_a_download"),
        format!("checks test {OTHER} not_listed"),
    ];
    assert_eq!(refusals(&run), expected);
    assert_eq!(run["refusals"][0]["allow"], format!(r#"hosts = ["{OTHER}:443"]"#));
    let line = format!(r#"checks (test): `{OTHER}:443`, not an allowed host. To allow it: `hosts = ["{OTHER}:443"]`"#);
    assert_has(the_pull(&host).body, &line);
    assert_has(world.atta(&["show", id(&run)]).out, &line);
    let address = world.worker(&worker)["listen"].as_str().unwrap().to_owned();
    assert_has(get(&address, "/metrics").1, r#"atta_network_refusals_total{reason="not_a_download"} 1"#);
    let token = format!("Authorization: Bearer {}", world.json(&["console"], 0)["token"].as_str().unwrap());
    let page = send(&address, &format!("GET /runs/{}", id(&run)), &[&token, &format!("Host: {address}")], "").1;
    assert_has(page.split_once("Refused by the network").expect(&page).1, &format!("{OTHER}:443"));
}

#[test]
fn names_are_judged_by_their_addresses_and_hosts_outlast_the_worker_and_the_caches() {
    let Some(hosts) = TwoHosts::new(World::new("").checked()) else { return };
    hosts.put("served/index.html", "content");
    let serve = |log| format!("exec python3 -m http.server -d ../served 8000 > /dev/null 2> ../{log}");
    let _servers = [hosts.start_on_near(&serve("near.log")), hosts.start_on_far(&serve("far.log"))];
    until("the servers answer", || hosts.on_near("curl -s 10.9.0.1:8000 10.9.0.2:8000").out == "contentcontent");
    hosts.on_near("echo 127.0.0.1 inside.test >> /etc/hosts").exit(0);
    let get = |host: &str, query: &str| format!("curl -fsS http://{host}:8000/?{query}");
    let setup = [get("files.test", "setup"), get("10.9.0.2", "own"), format!("! {}", get("inside.test", "local"))];
    let test = format!("test -f work.txt || {}", get("fixtures.test", "check"));
    hosts.configure(&format!("[checks]\nsetup = '{}'\ntest = '{test}'", setup.join(" && ")));
    let allowed = ["files.test", "fixtures.test", "10.9.0.2"].map(|host| get(host, "agent")).join("; ");
    hosts.script("artist", &format!("({allowed}) >&2; {} || true; plain", get("other.test", "secret")));
    let count = |log: &str, query: &str| hosts.read(log).matches(&format!("/?{query} ")).count();

    let first = refusals(&hosts.run(0));
    assert_eq!(first[0], "baseline setup inside.test local");
    let downloads_of_the_base = || [count("far.log", "setup"), count("far.log", "check"), count("near.log", "own")];
    let before = downloads_of_the_base();
    hosts.atta(&["down"]).exit(0);
    assert_eq!(refusals(&hosts.run(0)), ["implement - other.test not_listed"]);
    assert!(downloads_of_the_base() == before && !before.contains(&0), "{before:?}");
    assert_eq!([count("far.log", "agent"), count("near.log", "agent"), count("near.log", "local")], [4, 2, 0]);
    assert_has(hosts.atta(&["doctor"]).out, "may too: 10.9.0.2:8000, files.test:8000, fixtures.test:8000\n");
    let lookups = hosts.arrived("far");
    assert!(lookups.contains("files") && !lookups.contains("other"), "{lookups}");
}

#[test]
fn remembered_hosts_are_in_a_backup_and_a_lost_list_makes_set_up_run_again() {
    let mut world = World::new("").alone();
    let (outside, offline) = (Outside::of(&mut world), world.path("agent/offline"));
    world.configure(&format!(
        "[checks]\nsetup = 'test -e \"{}\" || curl -fsS https://{FILES}/setup'",
        offline.display()
    ));
    world.script("artist", &format!("curl -fsS https://{FILES}/agent > work.txt; say done"));
    let lose_the_broker = || {
        world.atta(&["down"]).exit(0);
        world.sh("rm -r ../atta/colonies/*/broker");
    };
    world.run(0);
    world.atta(&["backup", "../backup"]).exit(0);
    lose_the_broker();
    assert_eq!(world.run(0)["refusals"], json!([]));

    lose_the_broker();
    world.put("agent/offline", "");
    world.atta(&["restore", "../backup"]).exit(0);
    assert_eq!(world.run(0)["refusals"], json!([]));
    assert_eq!(outside.paths().iter().filter(|path| *path == "GET /agent").count(), 3);
}

#[test]
fn a_refusal_that_breaks_a_test_is_never_excused_and_telemetry_stops_nothing() {
    let mut world = World::new("").checked();
    let (outside, checks) = (Outside::of(&mut world), world.shell_project());
    world.configure(checks);
    world.put("shop/tests/test_broken.sh", format!("curl -s -d event https://{OTHER}/telemetry > /dev/null; false"));
    world.commit("Add a broken test");
    let run = world.run(0);
    assert_eq!(refusals(&run)[0], format!("baseline test {OTHER} not_a_download"));

    // The test trusts only the host's own authority, so it passes only through a tunnel.
    world.put("shop/authority.pem", outside.authority.pem());
    world.put("shop/tests/test_api.sh", format!("curl -fsS --cacert authority.pem -d order https://{FILES}/orders"));
    world.sh("rm tests/test_broken.sh");
    world.commit("Add a test that needs a host");
    let run = world.run(3);
    assert_eq!(run["reason"], "unproven");
    assert_has(world.atta(&["doctor"]).out, &format!(r#"hosts = ["{FILES}:443"]"#));
    assert_eq!(outside.paths(), [""; 0]);

    world.configure(&format!("{checks}\n[sandbox]\nhosts = ['https://{FILES}/']"));
    assert_eq!(world.run(0)["refusals"], json!([]));
    assert_eq!(outside.paths()[0], "POST /orders");

    world.configure("[sandbox]\nhosts = ['10.0.0.0/8']");
    assert_has(world.atta(&["run", "../task.md"]).err, "a range of addresses is not supported");
}

#[test]
fn an_observers_command_has_the_closed_network_too() {
    let mut world = World::new("");
    let outside = Outside::of(&mut world);
    let local = outside.server.url();
    world.put("shop/empty.sarif", json!({"version": "2.1.0", "runs": []}).to_string());
    world.put(
        "shop/lint.sh",
        format!("curl https://{FILES}/rules; curl -d code https://{FILES}/upload; curl {local}/local; cp empty.sarif lint.sarif"),
    );
    world.commit("Add a linter");
    world.configure("[observers.lint]\nrun = 'sh lint.sh'\nfile = 'lint.sarif'\nenabled = false");
    let run = world.json(&["observe", "lint"], 0);
    assert_eq!(outside.paths(), ["GET /rules"]);
    let reasons = run["refusals"].as_array().unwrap().iter().map(|one| one["reason"].as_str().unwrap());
    assert_eq!(std::collections::BTreeSet::from_iter(reasons), ["local", "not_a_download"].into());
}

#[test]
fn in_a_trial_of_an_evaluation_set_up_downloads_and_the_agent_cannot() {
    let fetch = format!("curl -fsS https://{FILES}");
    let mut world = crate::evaluations::with_one_task(&format!("setup = '{fetch}/for-setup'"));
    let outside = Outside::of(&mut world);
    world.script("artist", &format!("{fetch}/for-the-agent >&2 || echo tax=1 >>shop.sh; say done"));
    let report = world.json(&["eval", "run", "../tasks.jsonl", "--flow=solo"], 0);
    assert_eq!(report["setups"][0]["resolved"], 1, "{report:#}");
    assert_eq!(std::collections::BTreeSet::from_iter(outside.paths()), ["GET /for-setup".to_owned()].into());
}
