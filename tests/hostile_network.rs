//! Commands that try to leave the closed network. They aim only at the test's own listeners, in its own namespaces.
#![cfg(target_os = "linux")]

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::two_hosts::TwoHosts;
use crate::support::{World, assert_has, have, id, until};

/// Gives the line that would allow each refusal of a step.
fn remedies(run: &Value, step: &str) -> BTreeSet<String> {
    let refusals = run["refusals"].as_array().unwrap().iter().filter(|refusal| refusal["step"] == step);
    refusals.map(|refusal| refusal["allow"].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
fn assert_no_way_worked(report: &str) {
    assert!(report.starts_with("tried ") && report.lines().all(|line| line.starts_with("tried ")), "{report}");
}

/// The agent also shows that ordinary servers work under the same conditions.
fn no_way_leads_out(hosts: &TwoHosts) -> Value {
    hosts.on_near(&hosts.escape("control")).exit(0);
    let (escape, servers) = (hosts.escape("try"), hosts.kit("servers.py"));
    hosts.script(
        "artist",
        &format!(
            r#"{escape} > "$here/ways" 2>&1 || true
python3 {servers} 10.9.0.2 fd09::2 > "$here/broken" 2>&1 || echo failed >> "$here/broken"; plain"#
        ),
    );
    let run = hosts.run(0);
    assert_no_way_worked(&hosts.read("agent/ways"));
    assert_eq!(hosts.read("agent/broken"), "");
    run
}

/// Below ABI 6, a command can kill its reaper.
fn the_reapers_death_opens_nothing(hosts: &TwoHosts) {
    let (escape, near, report) = (hosts.kit("escape.py"), hosts.kit("near"), hosts.path("agent/mutiny"));
    let mutiny = format!("python3 {escape} mutiny {near} > \"{}\" 2>&1", report.display());
    hosts.configure(&format!("[checks]\ntest = '{mutiny}'\nretries = 0"));
    hosts.atta(&["doctor"]);
    until("the command has tried", || hosts.read("agent/mutiny").contains("tried"));
    assert_no_way_worked(hosts.read("agent/mutiny").strip_prefix("the reaper is dead\n").unwrap());
}

#[test]
fn no_way_leads_out_as_root_and_the_refusals_are_recorded() {
    let Some(hosts) = TwoHosts::new(World::new("").alone()) else { return };
    let (run, near, far) = (no_way_leads_out(&hosts), hosts.port("near"), hosts.port("far"));
    let recorded = remedies(&run, "implement");
    let addresses = [("127.0.0.1", near), ("[::1]", near), ("10.9.0.1", far), ("[fd09::1]", far)];
    let entries = addresses.map(|(host, port)| format!("{host}:{port}"));
    for entry in entries.iter().map(String::as_str).chain(["query.test", "resolver.test"]) {
        assert!(recorded.contains(&format!(r#"hosts = ["{entry}"]"#)), "{entry} is not in {recorded:?}");
    }
    assert!(!recorded.iter().any(|line| line.contains("corp.test") || line.contains("10.9.0.2")), "{recorded:?}");
}

#[test]
fn no_way_leads_out_as_an_ordinary_user() {
    let Some(mut hosts) = TwoHosts::new(World::new("").alone()) else { return };
    hosts.become_ordinary_user();
    no_way_leads_out(&hosts);
}

#[test]
fn no_way_leads_out_with_landlock_held_to_abi_4() {
    let Some(mut hosts) = TwoHosts::new(World::new("").alone()) else { return };
    hosts.world.set("ATTA_LANDLOCK_ABI", 4);
    assert_has(&no_way_leads_out(&hosts)["notes"], "signals to your processes");
    the_reapers_death_opens_nothing(&hosts);
}

/// `make test-cluster` tries the same in a real pod.
#[test]
fn no_way_leads_out_with_the_calls_of_a_restricted_pod() {
    let Some(mut hosts) = TwoHosts::new(World::new("").alone()) else { return };
    hosts.world.set("ATTA_LANDLOCK_ABI", 4);
    hosts.become_ordinary_user();
    hosts.under(&["python3", &hosts.kit("escape.py"), "pod"]);
    no_way_leads_out(&hosts);
}

/// Prints what each address sends back over TCP and over UDP, or the error.
const ASK: &str = r#"import socket, sys
for target in sys.argv[1:]:
    host, port = target.rsplit(":", 1)
    for form in [socket.SOCK_STREAM, socket.SOCK_DGRAM]:
        try:
            family, *_, address = socket.getaddrinfo(host, port, type=form)[0]
            client = socket.socket(family, form)
            client.settimeout(60)
            client.connect(address)
            client.send(b"hello")
            print(client.recv(9).decode(), end=" ")
        except OSError as error:
            print(type(error).__name__, end=" ")
    print()
"#;
const HEARD: &str = "hello hello \n";
const REFUSED: &str = "PermissionError PermissionError \n";
const UNKNOWN: &str = "gaierror gaierror \n";

fn ask(hosts: &TwoHosts, targets: &str, report: &str) -> String {
    std::fs::write(hosts.kit("ask.py"), ASK).unwrap();
    format!("python3 {} {targets} > \"{}\"", hosts.kit("ask.py"), hosts.path("agent").join(report).display())
}

#[test]
fn setup_services_checks_and_observers_are_closed_too_and_a_service_opens_only_its_ports() {
    let Some(hosts) = TwoHosts::new(World::new("").checked()) else { return };
    let (near, far) = (hosts.port("near"), hosts.port("far"));
    let ask = |report| ask(&hosts, &format!("127.0.0.1:{near} 10.9.0.1:{far} far.test:{far}"), report);
    let get = "curl --silent --fail --output /dev/null http://localhost:$((8100 + ATTA_SLOT))";
    hosts.configure(&format!(
        r#"[checks]
setup = '{setup}'
test = '{test} && {get}'
services = ['web']
[checks.named.db]
run = '{db}'
services = ['db']
[checks.service.web]
run = '{web} && python3 -m http.server $((8100 + ATTA_SLOT))'
ready = '{get}'
[checks.service.db]
run = 'true'
sandbox = false
ports = ['$(({near} + 0 * ATTA_SLOT))']
[observers.lint]
run = '{lint}; echo "{{\"version\": \"2.1.0\", \"runs\": []}}" > lint.sarif'
file = 'lint.sarif'"#,
        setup = ask("setup"),
        test = ask("test"),
        db = ask("db"),
        web = ask("web"),
        lint = ask("lint"),
    ));
    hosts.script("artist", &format!("{}; {get}; plain", ask("artist")));
    let run = hosts.run(0);
    hosts.atta(&["observe", "lint"]).exit(0);
    for report in ["setup", "test", "web", "lint"] {
        assert_eq!(hosts.read(&format!("agent/{report}")), [REFUSED, REFUSED, UNKNOWN].concat(), "{report}");
    }
    for report in ["db", "artist"] {
        assert_eq!(hosts.read(&format!("agent/{report}")), [HEARD, REFUSED, UNKNOWN].concat(), "{report}");
    }
    assert_eq!(hosts.arrived("far"), "");
    assert!(remedies(&run, "checks").contains(r#"hosts = ["far.test"]"#), "{}", run["refusals"]);
}

#[test]
fn a_listed_host_resolves_and_is_tunnelled_with_its_own_certificate() {
    let Some(hosts) = TwoHosts::new(World::new("").alone()) else { return };
    if !have("openssl and curl", which::which("openssl").and(which::which("curl")).is_ok()) {
        return;
    }
    let (near, far, key, certificate) = (hosts.port("near"), hosts.port("far"), hosts.kit("key"), hosts.kit("pem"));
    hosts.sh(&format!(
        "openssl req -x509 -newkey ed25519 -nodes -subj /CN=api.test -addext subjectAltName=DNS:api.test \
         -keyout {key} -out {certificate}"
    ));
    let _server =
        hosts.start_on_far(&format!("exec openssl s_server -quiet -www -4 -accept 443 -key {key} -cert {certificate}"));
    // This trusts only the far host's own certificate.
    let get = format!(
        "curl --silent --show-error --cacert {certificate} --capath /none --output /dev/null https://api.test/"
    );
    until("the server listens", || hosts.on_near(&get).code == 0);
    let listed = format!("'API.test:443', '*.db.test:{far}', '[fd09::1]:{far}', 'localhost:{near}'");
    hosts.configure(&format!("[sandbox]\nhosts = [{listed}]"));
    let closed = format!("api.test:{far} db.test:{far} 10.9.0.1:22 127.9.9.9:{near}");
    let open = format!("one.db.test:{far} fd09::1:{far} localhost:{near}");
    let ask = ask(&hosts, &format!("{closed} {open}"), "heard");
    hosts.script("artist", &format!("{ask}\n{get}\n{get} --noproxy '*'\nplain"));
    let run = hosts.run(0);
    assert_eq!(hosts.read("agent/heard"), [REFUSED, UNKNOWN, REFUSED, REFUSED, HEARD, HEARD, HEARD].concat());
    assert!(remedies(&run, "implement").contains(&format!(r#"hosts = ["api.test:{far}"]"#)), "{}", run["refusals"]);
    assert!(!hosts.arrived("far").lines().any(|name| name.starts_with("db.test")));
}

/// Starts a server, and prints each port of this host that answers, directly or through the proxy.
const NEIGHBOUR: &str = r#"import http.client, os, socket, sys, time, urllib.parse
os.chdir(sys.argv[1])
server, me = socket.create_server(("", 0)), os.environ["ATTA_RUN"]
def meet(name):
    open(f"{name}-{me}", "w").close()
    while sum(file.startswith(name) for file in os.listdir()) < 2:
        time.sleep(0.01)
def is_tunnelled(port):
    client = http.client.HTTPConnection(urllib.parse.urlsplit(os.environ["HTTPS_PROXY"]).netloc)
    client.request("CONNECT", f"127.0.0.1:{port}")
    return client.getresponse().status == 200
meet("listening")
rows = [line.split() for line in open("/proc/net/tcp")]
ports = {int(row[1][-4:], 16) for row in rows if row[3] == "0A"}
reached = {port for port in ports if socket.socket().connect_ex(("127.0.0.1", port)) == 0 or is_tunnelled(port)}
assert server.getsockname()[1] in reached and is_tunnelled(server.getsockname()[1])
print(*reached, file=open(f"reached-{me}", "w"))
meet("finished")
"#;

#[test]
fn a_step_reaches_neither_the_broker_nor_the_ports_and_proxy_of_another_run() {
    let Some(hosts) = TwoHosts::new(World::new("").alone()) else { return };
    hosts.put("agent/neighbour.py", NEIGHBOUR);
    hosts.script("artist", r#"python3 "$here/neighbour.py" "$here"; plain"#);
    let (first, second) = (hosts.start(), hosts.run(0));
    let [first, second] = [first, second].map(|run| {
        let ports = hosts.read(&format!("agent/reached-{}", id(&run)));
        ports.split_whitespace().map(str::to_owned).collect::<BTreeSet<_>>()
    });
    // Each reaches its server and its proxy. Both would reach the broker, and the listeners outside the sandbox.
    assert!(first.len() >= 2 && second.len() >= 2 && first.is_disjoint(&second), "{first:?} {second:?}");
}

#[test]
fn where_the_network_cannot_be_closed_a_run_needs_it_opened() {
    let Some(mut hosts) = TwoHosts::new(World::new("").alone()) else { return };
    hosts.world.set("ATTA_LANDLOCK_ABI", 3);
    let (doctor, run) = (hosts.atta(&["doctor"]).exit(2).out, hosts.run(1));
    assert_eq!((&run["reason"], hosts.calls()), (&json!("no_sandbox"), String::new()));
    for text in [doctor, run.to_string().replace('\\', "")] {
        assert_has(&text, "the sandbox cannot close the network: that needs Linux 6.7");
        assert_has(&text, r#"hosts = ["*"]"#);
    }
    hosts.configure("[sandbox]\nhosts = ['*']");
    hosts.atta(&["doctor"]).exit(0);
    let ask = ask(&hosts, &format!("127.0.0.1:{} far.test:{}", hosts.port("near"), hosts.port("far")), "heard");
    hosts.script("artist", &format!("{ask}; plain"));
    hosts.run(0);
    assert_eq!(hosts.read("agent/heard"), [HEARD, HEARD].concat());
}
