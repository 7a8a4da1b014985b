//! A bad week on call, with the real Gitea, SDKs, Prometheus and Alertmanager. `make drill` runs it.

use std::collections::BTreeSet;

use atta_testbed::{Gitea, Hosting, Inbox, Topic};
use serde_json::{Value, json};

use super::lost_state::{lose_store, until_held};
use super::{TOKEN, colony, has_sdks, run_service, sentry_hook};
use crate::support::flows::artist_alone;
use crate::support::forge::said;
use crate::support::prometheus::Prometheus;
use crate::support::{Running, World, assert_has, project, until};

const BROKEN: &str = "def handle():\n    return {}['total']\n";
const FIXED: &str = "def handle():\n    return 0\n";
const CALLER: &str = "from acme_money import split\n\n\ndef handle():\n    return split.evenly(5, 0)\n";
const LIBRARY: &str = "def evenly(total, parts):\n    return total / parts\n";

fn free_address() -> String {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string()
}

/// Runs the chart's rules with all waits shortened. Every alert goes to the pager, and to atta as well.
fn monitor(world: &World, worker: &str, pager: &Inbox) -> [Running; 2] {
    let rules = std::fs::read_to_string(project("helm/atta/files/alerts.yaml")).unwrap();
    let rules = regex::Regex::new(r"for: \w+").unwrap().replace_all(&rules, "for: 12s").replace("30m", "20s");
    let watchdog = "      - {alert: Watchdog, expr: vector(1)}\n";
    world.put("rules.yaml", rules + watchdog);
    let (manager, authorization) = (free_address(), json!({"authorization": {"credentials": TOKEN}}));
    let hooks = json!([
        {"url": pager.webhook_url()},
        {"url": format!("http://{worker}/webhooks/alertmanager"), "http_config": authorization},
    ]);
    let route = json!({"receiver": "all", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s"});
    world.put(
        "manager.json",
        json!({"route": route, "receivers": [{"name": "all", "webhook_configs": hooks}]}).to_string(),
    );
    let config = json!({
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": ["rules.yaml"],
        "alerting": {"alertmanagers": [{"static_configs": [{"targets": [manager]}]}]},
        "scrape_configs": [{"job_name": "atta", "static_configs": [{"targets": [worker]}]}],
    });
    world.put("prometheus.json", config.to_string());
    let start = |name: &str, arguments: &[&str]| {
        // Debian's Alertmanager reads its templates from a fixed place, so it must be installed.
        let program = if name == "prometheus" { Prometheus::program(name) } else { name.into() };
        let log = std::fs::File::create(world.path(&format!("{name}.log"))).unwrap();
        Running(world.command(program, arguments).stderr(log).spawn().expect("see CONTRIBUTING.md for the tools"))
    };
    let listen = format!("--web.listen-address={manager}");
    [
        start(
            "prometheus-alertmanager",
            &["--config.file=../manager.json", "--storage.path=../am", "--cluster.listen-address=", &listen],
        ),
        start(
            "prometheus",
            &["--config.file=../prometheus.json", "--storage.tsdb.path=../tsdb", "--web.listen-address=127.0.0.1:0"],
        ),
    ]
}

/// Gives each page as its status, its alert and its repository.
fn pages(pager: &Inbox) -> Vec<String> {
    let page = |body: &Value| {
        let labels = &body["commonLabels"];
        let words = [&body["status"], &labels["alertname"], &labels["repo"]].map(Value::as_str);
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    };
    pager.received().iter().map(|asked| page(&asked.json())).collect()
}

#[track_caller]
fn until_paged(pager: &Inbox, page: &str) {
    until(page, || pages(pager).iter().any(|own| own == page));
}

/// Gives the number, the state and the text of each issue, oldest first.
fn issues(gitea: &Gitea) -> Vec<(u64, bool, String)> {
    let listed = gitea.repo("owner", "GET", "/issues?state=all&type=issues", Value::Null);
    let issue = |it: &Value| (it["number"].as_u64().unwrap(), it["state"] == "open", it["body"].to_string());
    listed.as_array().unwrap().iter().rev().map(issue).collect()
}

fn sentry_error(world: &World, address: &str, code: &str) {
    world.put("code/app/main.py", code);
    let event = serde_json::from_str(&run_service(world, address, ["sentry", "web", "web-1"])).unwrap();
    assert_eq!(sentry_hook(address, "", "storefront", event), (200, json!({"deposits": 1})));
}

#[test]
#[ignore = "it takes minutes; `make drill` runs it"]
fn each_fault_is_reported_once_and_in_the_right_place() {
    let (shop, money, pager) = (Gitea::start().unwrap(), Gitea::start().unwrap(), Inbox::start());
    assert!(has_sdks());
    shop.commit("owner", "main", "services/web/app/main.py", CALLER);
    shop.commit("owner", "main", ".atta/flows/resolve.toml", &artist_alone());
    let first = shop.commit("owner", "main", "services/pay/app/main.py", BROKEN);
    money.commit("owner", "main", "src/acme_money/split.py", LIBRARY);
    let top = "integrator.every = '2s'\ntracker.every = '2s'\nstrengths.runtime_error.strength = 3.5";
    let (mut world, broker) = colony([&shop, &money], top, "");
    world.put("shop/atta.toml", world.read("shop/atta.toml").replace("300ms", "1s"));
    world.put("code/site-packages/acme_money/split.py", LIBRARY);
    world.script(
        "artist",
        &format!("printf '{}# %s\\n' $ATTA_ROUND >services/pay/app/main.py; say done", FIXED.replace('\n', "\\n")),
    );
    let class = |world: &World, class| {
        world.reply("integrator", json!({"verdict": "done", "summary": "Seen", "output": {"class": class}}))
    };
    let address = free_address();
    let serve = |world: &World| world.serve(&["--listen", &address]);
    let (worker, _monitor) = (serve(&world), monitor(&world, &address, &pager));
    let billing = |world: &World, code: &str, release: &str| {
        world.put("code/app/main.py", code);
        run_service(world, &address, ["otel", "billing", release]);
    };
    let deploy = |world: &World, release: &str, commit: &str| {
        world.atta(&["--repo", "shop", "deploy", release, "--commit", commit, "--service", "billing"]).exit(0);
    };
    let says = |words: &str| until(words, || said(&shop, Topic::Issue(1)).contains(words));

    eprintln!("An error, and its fix");
    class(&world, "B1");
    deploy(&world, "1.0", &first);
    billing(&world, BROKEN, "1.0");
    until("the fix is ready", || shop.pulls().iter().any(|pull| !pull.draft));
    assert_has(&issues(&shop)[0].2, "services/pay/app/main.py");
    shop.merge(shop.pulls()[0].number);
    says("Merged, not yet deployed: `1.0` is running");
    // No reviewer has judged the criteria, so a person closes the issue.
    shop.close(Topic::Issue(1));

    eprintln!("A late deployment, and a revert");
    deploy(&world, "1.1", &first);
    billing(&world, BROKEN, "1.1");
    until("its error is expected", || {
        world.atta(&["--repo", "shop", "why", "services/pay/app/main.py"]).out.contains("this is expected")
    });
    deploy(&world, "2.0", shop.repo("owner", "GET", "/branches/main", Value::Null)["commit"]["id"].as_str().unwrap());
    billing(&world, FIXED, "2.0");
    says("Gone since release `2.0`");
    assert!(!issues(&shop)[0].1);
    deploy(&world, "3.0", &shop.commit("owner", "main", "services/pay/app/main.py", BROKEN));
    billing(&world, BROKEN, "3.0");
    says("It came from the release `3.0`");
    assert!(issues(&shop)[0].1);

    eprintln!("A backup, and work that it lacks");
    until_paged(&pager, "firing AttaBackupOld");
    let backups = |world: &World, arguments: &str| {
        let folder = std::path::Path::new(&world.program[0]).parent().unwrap().display();
        world.sh(&format!(
            "mkdir -p ../backups; PATH='{folder}':$PATH sh '{}' {arguments}",
            project("helm/atta/files/backup.sh").display()
        ))
    };
    world.put("backups/20000101T000000Z.backup", "");
    backups(&world, "take ../backups 1");
    assert!(!world.path("backups/20000101T000000Z.backup").exists());
    until_paged(&pager, "resolved AttaBackupOld");
    class(&world, "C");
    sentry_error(&world, &address, CALLER);
    until("the library has its issue", || issues(&money).len() == 1);
    assert_has(&issues(&money)[0].2, "src/acme_money/split.py");
    world.json(&["--repo", "shop", "run", "../task.md"], 0);
    let late = shop.pulls()[1].number;

    eprintln!("A pause, and a dead token");
    world.atta(&["pause", "--only", "money"]).exit(0);
    until_paged(&pager, "firing AttaPaused money");
    world.atta(&["unpause", "--only", "money"]).exit(0);
    until_paged(&pager, "resolved AttaPaused money");
    drop(worker);
    world.set("MONEY", "revoked");
    let worker = serve(&world);
    until_paged(&pager, "firing AttaAccessRefused money");
    drop(worker);
    world.set("MONEY", money.token("atta"));
    let worker = serve(&world);
    until_paged(&pager, "resolved AttaAccessRefused money");

    eprintln!("A lost broker, and a restore");
    let _broker = lose_store(&world, broker);
    until_held(&world);
    until_paged(&pager, "firing AttaStateLost");
    drop(worker);
    until_paged(&pager, "firing AttaEngineDown");
    backups(&world, "restore ../backups");
    let _worker = serve(&world);
    until_paged(&pager, "resolved AttaStateLost");
    until_paged(&pager, "resolved AttaEngineDown");
    sentry_error(&world, &address, CALLER);
    let matter =
        || world.json(&["--repo", "money", "why", "src/acme_money/split.py"], 0)["matters"][0]["issue"].clone();
    until("the library's issue is taken up", || matter() == money.issue_url(1));
    until("the pull request is taken up", || shop.pulls()[1].body.contains("lost in a restore"));
    let before = shop.pulls()[1].head.clone();
    world.script("artist", "echo more >more.txt; say done");
    shop.comment("owner", Topic::Pull(late), "/atta revise Add more");
    until("it is revised", || shop.pulls()[1].head != before);

    assert_eq!([issues(&shop).len(), issues(&money).len(), shop.pulls().len(), money.pulls().len()], [1, 1, 2, 0]);
    crate::support::forge::assert_no_duplicates(shop.comments(Topic::Issue(1)).into_iter().map(|said| said.body));
    // Alertmanager's own notices are refused while the state is lost.
    let mut firing = Vec::from_iter(pages(&pager).into_iter().filter(|page| page.starts_with("firing")));
    firing.retain(|page| !page.contains("AttaWebhookRefused") && !page.contains("AttaBackupOld"));
    let expected = ["AttaAccessRefused money", "AttaEngineDown", "AttaPaused money", "AttaStateLost", "Watchdog"];
    assert_eq!(BTreeSet::from_iter(firing.iter().map(|page| &page["firing ".len()..])), BTreeSet::from(expected));
    assert_eq!(firing.len(), expected.len(), "{firing:?}");
}
