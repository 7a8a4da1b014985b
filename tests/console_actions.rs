//! An action in the console does what the person saw, once, and loses nothing that they typed.

use serde_json::json;

use crate::console::{inspect, sign_in};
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
    inspect(&browser, "inbox-gone");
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
