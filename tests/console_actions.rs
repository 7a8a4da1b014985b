//! An action in the console does what the person saw, once, and loses nothing that they typed.

use serde_json::json;

use crate::console::{freeze, inspect, inspect_as_it_is, press_twice, sign_in};
use crate::support::{World, assert_has, id, until};

const ASKS: &str = "start = 'a'\n[steps.a]\nask = 'Go on?'\nchoices = ['go']\non.go = { end = 'done' }\non.answered = { end = 'done' }";
/// The next action reaches the server, and its reply is lost.
const LOSE_A_REPLY: &str =
    "(() => { const real = fetch; window.fetch = async (url, how) => { const reply = await real(url, how);
    if (how?.method === 'POST') { window.fetch = real; throw new Error('lost'); } return reply; }; })()";

#[test]
fn two_people_and_lost_replies_change_only_what_was_meant() {
    let world = World::new("");
    world.put("shop/.atta/flows/asks.toml", ASKS);
    world.commit("Add a flow");
    let runs = [(); 3].map(|()| world.json(&["run", "../task.md", "--flow", "asks"], 3));
    let show = |index: usize| world.json(&["show", id(&runs[index])], 0);
    let Some((browser, url)) = sign_in(&world) else { return };

    // The page's timers are held, so that the second click is quick however slow this machine is.
    browser.enter("text", "It is fine.");
    browser
        .evaluate("(window.held = [], window.realTimeout = setTimeout, window.setTimeout = (work) => held.push(work))");
    browser.double_click("Go", || {
        until("the next card has moved up", || browser.evaluate("document.querySelectorAll('article').length") == 2)
    });
    assert_eq!(browser.evaluate("document.querySelectorAll('form[inert]').length"), 0);
    browser.evaluate("(window.setTimeout = realTimeout, held.forEach((work) => work()))");
    let act = show(0)["acts"][0].take();
    assert_eq!([&act["subject"], &act["text"], &show(1)["state"]], ["Go on?", "It is fine.", "waiting"]);

    browser.enter("text", "My own words.");
    world.json(&["answer", id(&runs[1]), "Someone else's."], 0);
    browser.sees("your text was not sent");
    assert_eq!(browser.evaluate("document.querySelector('.gone textarea').value"), "My own words.");
    inspect_as_it_is(&browser, "inbox-gone");
    browser.click("Dismiss");

    browser.open(&format!("{url}/runs/new"));
    browser.enter("task", "# Once\n\n- [ ] It runs once\n");
    browser.evaluate("document.querySelector('select[name=flow]').value = 'asks'");
    browser.evaluate(LOSE_A_REPLY);
    browser.click("Start");
    browser.sees("No reply came");
    browser.click("Start");
    browser.sees("Go on?");
    assert_eq!(world.json(&["ls"], 0).as_array().unwrap().len(), 4);

    world.put("next.toml", world.read("shop/atta.toml"));
    let start_canary = || world.json(&["canary", "start", "--config", "../next.toml"], 0)["id"].take();
    let seen = start_canary();
    browser.open(&format!("{url}/colony"));
    browser.sees("Promote");
    browser.evaluate("(window.confirm = (text) => window.asked = text, window.real = fetch, window.fetch = (url, how) => how.method ? real(url, how) : new Promise(() => {}))");
    world.json(&["canary", "rollback"], 0);
    start_canary();
    browser.click("Promote");
    browser.sees("that canary has ended");
    assert_has(browser.evaluate("asked"), seen.as_str().unwrap());
    assert_eq!(world.json(&["canary", "status"], 0)["state"], "running");

    world.put("shop/atta.toml", "broken = [");
    browser.open(&format!("{url}/runs/{}", id(&runs[2])));
    browser.sees("atta.toml");
    browser.evaluate("window.confirm = () => true");
    browser.enter("reason", "It is not needed.");
    browser.click("Cancel run");
    browser.sees("cancelled by Reviewer: It is not needed.");
    browser.sees("Resume");
    assert_eq!(show(2)["state"], json!("cancelled"));
    browser.click("Sign out");
    browser.sees("You are signed out");
    browser.open(&url);
    browser.sees("You are not signed in");
}

#[test]
fn limits_are_raised_once_and_a_resume_that_would_change_nothing_is_refused() {
    let world = World::new("[limits]\nrun_steps = 1\nrun_usd = 2\nday_usd = 2").reviewed();
    world.script("artist", r#"plain >/dev/null; say done '"usage":{"model":"m","input":1,"output":1,"usd":1}'"#);
    let runs = [(); 2].map(|()| world.run(4));
    let Some((browser, url)) = sign_in(&world) else { return };
    browser.sees("Raise it for today");
    inspect(&browser, "inbox-limits");
    browser.open(&format!("{url}/runs/{}", id(&runs[0])));
    browser.evaluate("Object.assign(document.querySelector('[name=add_steps]'), {min: 0, value: 0})");
    freeze(&browser);
    browser.click("Resume");
    browser.sees("would stop again at once");
    browser.enter("add_steps", "3");
    browser.enter("reason", "It needs its review.");
    press_twice(&browser, "Resume");
    world.once(&runs[0], "the day's limit stops it", |now| now["reason"] == "day_usd");

    browser.open(&format!("{url}/colony"));
    browser.enter("day_usd", "5");
    press_twice(&browser, "Raise it for today");
    assert_eq!(world.done(&runs[0])["acts"][0]["text"], "It needs its review.");
    assert_eq!(world.json(&["status"], 0)["day_usd"], 5.0);
    browser.enter("reason", "A release is going out.");
    press_twice(&browser, "Pause");
    press_twice(&browser, "Unpause");
    browser.open(&format!("{url}/runs/{}", id(&runs[1])));
    press_twice(&browser, "Cancel run");

    // A limit that the file lowers must hold against the raise.
    world.configure("[limits]\nrun_steps = 1\nrun_usd = 1\nday_usd = 1");
    until("the file's limit applies", || world.json(&["status"], 0)["day_usd"] == 1.0);
    let audit = || world.json(&["audit"], 0).as_array().unwrap().clone();
    until("that is recorded", || audit().last().unwrap()["by"] == "atta.toml");
    let own = Vec::from_iter(
        audit().into_iter().filter(|entry| entry["via"] == "console").map(|mut entry| entry["what"].take()),
    );
    assert_eq!(
        own,
        ["signed in", "carried it on with 3 more sessions", "changed a limit", "paused", "unpaused", "cancelled"]
    );
    assert_eq!(audit().last().unwrap()["subject"], "run_usd: 2 → 1\nticket_usd: 4 → 2\nday_usd: 2 → 1");
}

#[test]
fn a_japanese_browser_answers_by_keyboard_alone() {
    const TAB: &str = "\u{e004}";
    let world = World::new("");
    world.put("shop/.atta/flows/asks.toml", ASKS);
    world.commit("Add a flow");
    let run = world.json(&["run", "../task.md", "--flow", "asks"], 3);
    let Some((browser, url)) = sign_in(&world) else { return };
    browser.prefer("ja-JP,en");
    browser.open(&url);
    browser.sees("受信箱");
    until("the focus reaches the answer", || {
        browser.press(TAB);
        browser.evaluate("document.activeElement.name") == "text"
    });
    browser.press(&format!("ok{TAB}\u{e007}"));
    browser.sees("対応が必要なものはありません");
    let act = world.done(&run)["acts"][0].take();
    assert_eq!([&act["what"], &act["text"]], ["chose go", "ok"]);
}
