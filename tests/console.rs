//! The console in headless Chromium. If SCREENSHOTS names a folder, a screenshot of each page is saved there.

use atta_testbed::{Browser, Desk, Folder, Hosting, Inbox, MockForge};
use serde_json::{Value, json};

use crate::support::forge::the_pull;
use crate::support::{World, assert_has, id};

const SCRIPT: &str = "<img src=x onerror=alert(1)><script>alert(2)</script>";
const CONTROL_ENTER: &str = "\u{e009}\u{e007}";

/// Gives a browser that is signed in, and the console's URL.
pub fn sign_in(world: &World) -> Option<(Browser, String)> {
    let (browser, link) = (Browser::start()?, world.json(&["console", "--name", "Reviewer"], 0));
    browser.open(link["url"].as_str().unwrap());
    Some((browser, link["url"].as_str().unwrap().split_once("/sign-in").unwrap().0.to_owned()))
}

fn check_looks(browser: &Browser, name: &str, check_access: bool) {
    for (look, width, dark) in [("narrow", 390, true), ("wide", 1280, false)] {
        browser.look_as(width, dark);
        if let Some(folder) = std::env::var_os("SCREENSHOTS") {
            browser.photograph(&std::path::Path::new(&folder).join(format!("{name}-{look}.png")));
        }
        assert_eq!(browser.evaluate("document.documentElement.scrollWidth"), width, "{name} is too wide");
        let faults = if check_access { browser.accessibility_faults() } else { Vec::new() };
        assert!(faults.is_empty(), "{name}, {look}: {}", faults.join("\n"));
    }
    let foreign = "main script, main:not(.alone) img:not(.shot), [onerror], a[href^='javascript' i]";
    assert_eq!(browser.evaluate(&format!("document.querySelectorAll(`{foreign}`).length")), 0, "{name}");
    assert!(!browser.text().contains("could not write the message"), "{}", browser.text());
    assert_eq!(browser.errors(), Vec::<String>::new(), "{name}");
}

/// Checks that the page fits a phone, is accessible, has no markup from users' text, and has caused no browser error.
pub fn inspect_as_it_is(browser: &Browser, name: &str) {
    check_looks(browser, name, true);
}

/// Checks the page in both languages, which reloads it.
pub fn inspect(browser: &Browser, name: &str) {
    inspect_as_it_is(browser, name);
    browser.click("日本語");
    browser.sees("受信箱");
    check_looks(browser, &format!("{name}-ja"), false);
    browser.click("English");
    browser.sees("Inbox");
}

/// The page then shows what it does now, whatever others do.
pub fn freeze(browser: &Browser) {
    browser.evaluate(
        "(() => { const real = fetch; window.confirm = () => true; window.fetch = (url, how) => how?.headers?.['if-none-match'] === undefined ? real(url, how) : new Promise(() => {}); })()",
    );
}

/// Presses a button, loses the reply, and presses it again. The second press must succeed.
pub fn press_twice(browser: &Browser, label: &str) {
    freeze(browser);
    browser.evaluate(
        "(() => { const real = fetch; window.replies = []; window.fetch = async (url, how) => {
          const reply = await real(url, how?.method ? {...how, headers: {...how.headers, prefer: 'wait=120'}} : how);
          if (how?.method && replies.push(reply.status) === 1) throw new Error('lost'); return reply; }; })()",
    );
    browser.click(label);
    browser.sees("No reply came");
    browser.click(label);
    crate::support::until("both replies have come", || browser.evaluate("replies.length") == 2);
    assert_eq!(browser.evaluate("replies"), json!([200, 200]), "{label}: {}", browser.text());
    browser.open(browser.evaluate("location.href").as_str().unwrap());
}

#[test]
fn an_evaluations_report_leads_to_its_runs() {
    let world = crate::evaluations::with_one_task("");
    let report = world.json(&["eval", "run", "../tasks.jsonl", "--flow=solo", "--flow=solo"], 0);
    let Some((browser, url)) = sign_in(&world) else { return };
    browser.open(&format!("{url}/evaluations/{}", id(&report)));
    inspect(&browser, "evaluation");
    browser.open(browser.evaluate("document.querySelector('.eval-table a').href").as_str().unwrap());
    assert_has(browser.evaluate("document.querySelector('main').innerText"), "These hidden tests do not pass");
    assert_eq!(browser.evaluate("document.querySelectorAll('form.act').length"), 0);
}

fn deposit(world: &World, deposits: impl IntoIterator<Item = Value>) {
    world.put("deposits.jsonl", deposits.into_iter().map(|one| format!("{one}\n")).collect::<String>());
    world.atta(&["deposit", "../deposits.jsonl"]).exit(0);
}

#[test]
fn a_run_is_started_watched_and_answered_without_a_reload() {
    let world = World::new("[checks]\ntest = 'true'");
    world.script("director", "echo 'Reading the shop.' >&2; hold design; plain");
    world.script("artist-1", r#"say ask '"question":"金額は**税込み**で表示しますか？"'"#);
    world.script("critic-1", r#"finding 'The total is rounded twice.'"#);
    let Some((browser, url)) = sign_in(&world) else { return };
    for (page, words) in
        [("", "Nothing waits"), ("field", "The field is empty"), ("colony", "conductor"), ("runs", "No runs yet")]
    {
        browser.open(&format!("{url}/{page}"));
        browser.sees(words);
        inspect_as_it_is(&browser, &format!("empty-{page}"));
    }
    browser.click("Start a run");
    inspect(&browser, "form");
    browser.enter("task", "# 合計金額を表示する\n\n- [ ] カートに合計が出る\n");
    browser.click("Start");
    browser.click("Transcript");
    browser.sees("Reading the shop.");
    assert_has(browser.evaluate("document.querySelector('.flow .current').textContent"), "design");
    inspect(&browser, "transcript");
    browser.enter("text", "Show yen.");
    press_twice(&browser, "Steer");

    browser.evaluate("window.unchanged = true");
    world.release("design");
    browser.sees("金額は税込みで表示しますか？");
    assert_has(browser.evaluate("document.querySelector('.flow .current').textContent"), "implement");
    assert_eq!(browser.evaluate("window.unchanged && document.title"), "(1) 合計金額を表示する · atta");
    browser.click("Timeline");
    inspect(&browser, "run-waiting");
    browser.click("Inbox");
    inspect(&browser, "inbox");
    browser.enter("text", "はい、税込みで。");
    // Text that is being typed survives a refresh.
    world.atta(&["pause"]).exit(0);
    browser.sees("Unpause");
    assert_eq!(browser.evaluate("document.querySelector('textarea').value"), "はい、税込みで。");
    browser.click("Unpause");
    browser.enter("text", &format!("はい、税込みで。{CONTROL_ENTER}"));
    browser.sees("Nothing waits for you");

    let run = world.done(&json!({"id": world.json(&["ls"], 0)[0]["id"]}));
    assert_has(world.prompt(&run, "artist-2"), "はい、税込みで。");
    assert_eq!((&run["requester"], &run["acts"][0]["by"]), (&json!("Reviewer"), &json!("Reviewer")));
    browser.click("Runs");
    inspect(&browser, "runs");
    browser.click("合計金額");
    browser.sees("The total is rounded twice.");
    inspect(&browser, "run-done");
    browser.click("Diff");
    browser.sees("+round 2");
    inspect(&browser, "diff");
    browser.enter("message", "Use yen.");
    browser.evaluate("document.querySelector('[data-line=\"2\"]').click()");
    press_twice(&browser, "Ask for a revision");
    browser.sees("+round 4");
    assert_has(world.prompt(&run, "artist-4"), "On work.txt:2: Use yen.");
    assert_eq!(world.done(&run)["acts"].as_array().unwrap().len(), 3);
}

#[test]
fn a_report_is_posted_only_once_it_is_approved() {
    let folder = Folder::start();
    let world =
        crate::investigations::world(&format!("[tracker]\nkind = 'files'\nproject = '{}'", folder.path().display()));
    let ticket = folder.file_ticket("owner", "The total is short", "It is one yen short.", false, None);
    let run = world.json(&["investigate", &folder.ticket_url(&ticket)], 3);
    let Some((browser, _)) = sign_in(&world) else { return };
    browser.click("The report");
    browser.sees("The total is rounded down at cart.py:2.");
    inspect(&browser, "report");
    assert_eq!(folder.ticket_notes(&ticket).len(), 0);
    browser.click("Edit the comment");
    browser.enter("comment", "It rounds the total down.");
    browser.click("Attach the report only");
    browser.sees("would not use your edited comment");
    browser.click("Post comment and report");
    assert_eq!(world.done(&run)["acts"][0]["what"], "chose edit");
    assert_has(&folder.ticket_notes(&ticket)[0].body, "It rounds the total down.");
}

#[test]
fn a_hotspot_leads_to_its_pull_request_and_back() {
    let github = MockForge::github();
    let world = World::on(&github, "ci = 'none'\n[tracker]\nflow = 'relay'").alone();
    let areas = ["billing", "cart", "catalog", "users", "search"];
    let parts = ["models", "views", "service", "forms", "tasks", "api", "rules"];
    let files: Vec<String> = areas
        .iter()
        .zip([7, 5, 6, 4, 3])
        .flat_map(|(area, count)| parts[..count].iter().map(move |part| format!("{area}/{part}.py")))
        .collect();
    files.iter().for_each(|file| world.put(&format!("shop/{file}"), "pass\n"));
    world.commit("Add the code");
    world.git(&["push", "-q", &github.clone_url("owner"), "main"]);
    let signal = |scope: &str, location: &str, worker: &str, strength: f64, days: i64, title: &str| {
        let at = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * days);
        json!({"scope": scope, "location": location, "worker": worker, "strength": strength, "at": at, "metadata": {"title": title}})
    };
    deposit(
        &world,
        [
            signal("file", "billing/service.py", "sentry", 2.0, 9, "KeyError: 'currency'"),
            signal("file", "billing/service.py", "sentry", 2.0, 2, "ZeroDivisionError in split_bill"),
            signal("file", "billing/service.py", "ruff", 2.0, 4, "F821 Undefined name `rate`"),
            signal("file", "billing/tasks.py", "datadog", 2.0, 1, "A slow task"),
            signal("file", "cart/views.py", "quality", 2.0, 0, "An error is swallowed"),
            signal("file", "cart/views.py", "person", -1.8, 0, "It is meant so"),
            signal("file", "catalog/api.py", "person", -2.0, 0, "It will be replaced"),
            signal("file", "users/models.py", "coverage", 1.0, 3, "It has no tests"),
            signal("endpoint", "GET /cart/{id}", "datadog", 1.2, 0, "It is slow"),
        ],
    );
    world.script("integrator", r#"say done '"output":{"class":"B1"}'"#);
    world.json(&["integrate"], 0);
    world.json(&["loop", "--once"], 0);
    let Some((browser, url)) = sign_in(&world) else { return };
    browser.click("Field");
    let classes = browser.evaluate(
        "['.silent', '.conflict', '.set-aside'].map((kind) => document.querySelectorAll(`.wide .map .tile${kind}`).length)",
    );
    assert_eq!(classes, json!([21, 1, 1]));
    browser.sees("Strong evidence meets a strong refusal");
    inspect(&browser, "field");
    browser.open(&format!("{url}/field?dir=billing/"));
    browser.sees("How this folder develops");
    inspect(&browser, "folder");
    browser.open(&format!("{url}/field"));
    browser.click("billing/service.py");
    browser.sees("ZeroDivisionError in split_bill");
    browser.sees("Threshold");
    inspect(&browser, "location");
    browser.click("relay run");
    inspect(&browser, "run-chain");
    let links = browser.evaluate("[...document.querySelectorAll('.chain a')].map((link) => link.href)");
    assert_has(&links, &github.ticket_url("1"));
    assert_has(&links, &format!("{}/{}/pull/{}", github.url(), atta_testbed::REPO, the_pull(&github).number));
    browser.click("Deposits at billing/service.py");
    browser.enter("reason", "It is being rewritten.");
    freeze(&browser);
    deposit(&world, [signal("file", "billing/service.py", "sentry-staging", 2.0, 0, "A finding that nobody has seen")]);
    browser.click("Not now");
    browser.sees("the findings here have changed");
    assert_eq!(browser.evaluate("document.querySelector('textarea').value"), "It is being rewritten.");
    browser.evaluate("document.querySelector('textarea').value = ''");
    browser.open(browser.evaluate("location.href").as_str().unwrap());
    browser.enter("reason", "It is being rewritten.");
    press_twice(&browser, "Not now");
    browser.sees("It is set aside until");
    browser.errors();
    inspect(&browser, "location-set-aside");
    browser.sees("Reviewer\n");
    browser.sees("It is being rewritten.");
    assert!(
        world.json(&["why", "billing/service.py"], 0)["locations"][0].to_string().contains("It is being rewritten.")
    );
    press_twice(&browser, "Undo");
    assert!(!browser.text().contains("set aside until"));
    world.put("next.toml", world.read("shop/atta.toml"));
    world.json(&["canary", "start", "--config", "../next.toml"], 0);
    browser.click("Colony");
    browser.sees("Promote");
    inspect(&browser, "colony");
    press_twice(&browser, "Roll back");
    assert_eq!(world.json(&["canary", "status"], 0)["state"], "rolled_back");
    let audit = world.json(&["audit"], 0);
    let all = Vec::from_iter(audit.as_array().unwrap().iter().map(|entry| entry["what"].as_str().unwrap()));
    assert_eq!(all, ["made a link", "signed in", "set aside", "took back not now", "canary start", "canary rollback"]);
}

#[test]
fn script_in_a_title_a_finding_a_location_and_a_transcript_stays_text() {
    let folder = Folder::start();
    let world = World::new(&format!("[tracker]\nkind = 'files'\nproject = '{}'", folder.path().display())).reviewed();
    let markdown =
        format!("{SCRIPT}\n\n[here](JavaScript:alert(3)) ![](http://127.0.0.1:9/pixel) {}", "long".repeat(60));
    let ticket =
        folder.file_ticket("owner", &format!("Title {SCRIPT}"), &format!("{markdown}\n\n- [ ] It works"), false, None);
    world.script("artist", &format!("echo 'Said {SCRIPT}' >&2; plain"));
    world.reply("critic-1", json!({"verdict": "done", "summary": markdown, "findings": [{"severity": "high", "text": format!("Found {SCRIPT}"), "file": "work.txt"}]}));
    let run = world.json(&["run", &folder.ticket_url(&ticket)], 0);
    deposit(
        &world,
        [
            json!({"scope": "other", "location": format!("At {SCRIPT}"), "worker": "w", "strength": 2, "metadata": {"title": SCRIPT, "url": "javascript:alert(4)"}}),
        ],
    );
    let Some((browser, url)) = sign_in(&world) else { return };
    let own = format!("runs/{}", id(&run));
    for (page, word) in [
        ("runs", "Title"),
        (&own, "Found"),
        (&format!("{own}?tab=transcript"), "Said"),
        (&format!("{own}?tab=task"), "Title"),
        ("field", "At"),
    ] {
        browser.open(&format!("{url}/{page}"));
        browser.sees(&format!("{word} {SCRIPT}"));
        check_looks(&browser, &format!("script-{word}"), false);
    }
    browser.click("At <img");
    browser.sees("Set it aside");
    check_looks(&browser, "script-location", false);
}

#[test]
fn the_cookie_goes_to_no_other_server_on_this_machine() {
    let (world, other) = (World::new(""), Inbox::start());
    let Some((browser, url)) = sign_in(&world) else { return };
    browser.sees("Nothing waits");
    let port = |url: &str| url::Url::parse(url).unwrap().port().unwrap();
    assert!(std::net::TcpListener::bind(("::1", port(&url))).is_err(), "another server could take the console's name");
    let visit = |host: &str| browser.open(&format!("http://{host}:{}/", port(&other.webhook_url())));
    let has_leaked = || other.received().iter().any(|asked| asked.header("cookie").contains("operator."));
    // A link to the plain address, as earlier versions printed it, moves to its own name.
    let link = world.json(&["console"], 0);
    browser.open(
        &link["api"].as_str().unwrap().replace("api/v1", &format!("sign-in?token={}", link["token"].as_str().unwrap())),
    );
    browser.sees("Nothing waits");
    assert_has(&link["url"], browser.evaluate("location.origin").as_str().unwrap());
    ["127.0.0.1", "localhost", "atta.localhost"].into_iter().for_each(visit);
    assert!(other.received().len() >= 3 && !has_leaked());

    browser.open(world.json(&["console", "--plain-address"], 0)["url"].as_str().unwrap());
    browser.sees("Nothing waits");
    visit("127.0.0.1");
    assert!(has_leaked());
}

#[test]
fn a_location_leads_with_its_strongest_deposit_and_says_why_it_has_no_issue() {
    let world = World::new("");
    let one = |worker: &str, strength: f64, days: i64, title: String| {
        let at = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * days);
        json!({"scope": "file", "location": "README.md", "worker": worker, "strength": strength, "at": at, "id": title, "metadata": {"title": title}})
    };
    let small = (0..230).map(|number| one(["a-linter", "sentry"][number % 2], 0.1, 0, format!("Small {number}")));
    let query = |number| {
        format!(
            "SELECT {} FROM table_{number}",
            Vec::from_iter((0..14).map(|at| format!("orders.column_{at}"))).join(",")
        )
    };
    let queries =
        (0..30).map(|number| json!({"scope": "query", "location": query(number), "worker": "apm", "strength": 1}));
    deposit(&world, small.chain([one("sentry", 6.0, 3, "The large one".into())]).chain(queries));
    let Some((browser, url)) = sign_in(&world) else { return };
    browser.click("Field");
    browser.sees("These are the first 25. Show all 30");
    check_looks(&browser, "field-queries", false);
    browser.open(&format!("{url}/field/location?scope=file&location=README.md"));
    assert_has(browser.evaluate("document.querySelector('.list li').innerText"), "The large one");
    browser.sees("names no tracker");
    check_looks(&browser, "location-large", false);
}

#[test]
fn code_in_a_diff_is_highlighted_and_a_click_on_a_word_picks_its_line() {
    let world = World::new("").alone();
    world.put("shop/cart.py", "def total(items):\n    return sum(items, 0) or 'free'  # Without tax\n");
    world.commit("Add the cart");
    world.script("artist", r#"sed -i 's/, 0)/, 0) * 1.1/; s/Without/With/' cart.py; say done"#);
    let run = world.run(0);
    let Some((browser, url)) = sign_in(&world) else { return };
    browser.open(&format!("{url}/runs/{}?tab=diff", id(&run)));
    inspect_as_it_is(&browser, "diff-code");
    browser.evaluate("document.querySelector('.added .keyword').click()");
    assert_eq!(browser.evaluate("document.querySelector('[name=at]').value"), "cart.py:2");
}
