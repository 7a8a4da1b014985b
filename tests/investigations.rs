//! `atta investigate`, on the real Redmine and from other sources.

use std::sync::atomic::Ordering;

use atta_testbed::{Desk, Folder, MockForge, Redmine, Sentry};
use serde_json::{Value, json};

use crate::support::proxy::Proxy;
use crate::support::{PNG, World, assert_has, id, kill};

const NOTICE: &str = "The bug was not reproduced. Only the code was read.";

fn done(output: Value) -> Value {
    json!({"verdict": "done", "summary": "It is done.", "output": output})
}

fn evidence(id: &str, text: &str, line: u32) -> Value {
    json!([{"id": id, "text": text, "file": "cart.py", "line": line}])
}

fn report(claim: Value, comment: &str) -> Value {
    done(json!({"claims": [claim], "comment": comment}))
}

fn sound_claim() -> Value {
    json!({"text": "The total is rounded down at cart.py:2.", "kind": "confirmed", "evidence": ["M1"]})
}

fn cast(world: &World) {
    world.reply("ticket-analyst", done(json!({"is_bug": true, "evidence": [{"id": "T1", "text": "It is short."}]})));
    world.reply("code-investigator", done(json!({"evidence": evidence("M1", "It rounds down.", 2)})));
    world.reply("hypothesis-builder", done(json!({"hypotheses": [{"id": "H1", "text": "Rounding."}]})));
    world.reply("fix-planner", done(json!({"diff": "-int(x)\n+round(x)", "tests": ["1.5 gives 2"]})));
    world.reply("reporter", report(sound_claim(), "It rounds down."));
}

pub fn world(config: &str) -> World {
    let world = World::new(config);
    world.put("shop/cart.py", "def total(x):\n    return int(x)\n");
    world.commit("Add the cart");
    cast(&world);
    world
}

fn tracker(redmine: &Redmine, url: &str) -> String {
    let project = &redmine.project;
    format!(
        "[tracker]\nkind = 'redmine'\nurl = '{url}'\nproject = '{project}'\ntoken_env = 'TRACKER_TOKEN'\nmarkup = 'textile'\n"
    )
}

fn on(redmine: &Redmine) -> World {
    let mut world = world(&tracker(redmine, &redmine.url()));
    world.set("TRACKER_TOKEN", redmine.key("atta"));
    world
}

fn file_bug(desk: &dyn Desk) -> (String, String) {
    let ticket = desk.file_ticket("owner", "The total is short", "It is one yen short.", false, None);
    (desk.ticket_url(&ticket), ticket)
}

/// Gives the numbers of notes and of attachments.
fn written(redmine: &Redmine, ticket: &str) -> (usize, usize) {
    (redmine.ticket_notes(ticket).len(), redmine.issue(ticket)["attachments"].as_array().unwrap().len())
}

fn markdown(run: &Value) -> &str {
    run["report"]["markdown"].as_str().unwrap()
}

#[test]
fn a_japanese_ticket_with_a_screenshot_and_a_related_ticket_gets_a_report_without_its_people() {
    let Some(redmine) = Redmine::start() else { return };
    let world = on(&redmine);
    let user = redmine.id_of("stranger");
    redmine.api(
        "admin",
        "PUT",
        &format!("/users/{user}.json"),
        json!({"user": {"firstname": "太郎", "lastname": "山田"}}),
    );
    let earlier = redmine.file_ticket(
        "owner",
        "カート画面の税額がずれる",
        "佐藤様から報告がありました。端数の切り捨てです。",
        false,
        None,
    );
    let body = "iOS 17 のカート画面で、ごうけいが 1 円たりません。山田太郎（０９０－１２３４－５６７８、taro@example.co.jp）まで。";
    let ticket = redmine.file_ticket("stranger", "合計がずれる", body, false, None);
    redmine.say("stranger", &ticket, "東京都港区芝1-2-3 の鈴木さんのところでも、おなじことがおきています。");
    redmine.attach(&ticket, "画面.png", PNG);
    redmine.attach(&ticket, "app.log", b"mail to taro@example.co.jp failed");
    let analysis = |more: Value| {
        let mut output = json!({"is_bug": true, "conditions": ["iOS 17"], "search_terms": ["カート画面"], "personal": ["鈴木", "東京都港区芝1-2-3"]});
        output.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        json!({"verdict": "done", "summary": "鈴木さんの環境でも起きます。", "output": output})
    };
    world.reply("ticket-analyst-1", analysis(json!({})));
    world.reply(
        "ticket-analyst-2",
        analysis(
            json!({"personal": ["佐藤"], "related": [{"ticket": earlier, "relation": "佐藤様の件と同じ切り捨て"}]}),
        ),
    );
    let keeps = r#"grep -o '/[^:]*/attachment-[0-9]*\.[a-z]*' "$here"/input-*-ticket-analyst-1.json | while read -r file; do cp "$file" "$here"; done"#;
    world.script("ticket-analyst-1", &format!("{keeps}\n{}", world.read("agent/ticket-analyst-1.sh")));
    let absent = json!([{"id": "F1", "text": "Far down.", "file": "cart.py", "line": 3}, {"id": "F2", "text": "Elsewhere.", "file": "gone.py"}]);
    world.reply("falsifier", done(json!({"evidence": absent})));
    world.script(
        "falsifier",
        &format!("echo changed >cart.py 2>/dev/null || true\n{}", world.read("agent/falsifier.sh")),
    );
    world.reply(
        "reporter-1",
        report(json!({"text": "See cart.py:99.", "kind": "confirmed", "evidence": ["F1", "F2"]}), "Fine."),
    );
    let before = redmine.issue(&ticket);

    let run = world.json(&["investigate", &redmine.ticket_url(&ticket)], 3);
    let later = "code-investigator-1 hypothesis-builder-1 falsifier-1 fix-planner-1 reporter-1 reporter-2";
    assert_eq!(world.calls(), format!("ticket-analyst-1 ticket-analyst-2 {later}"));
    assert_eq!(std::fs::read(world.path("agent/attachment-1.png")).unwrap(), PNG);
    assert_eq!(world.read("agent/attachment-2.log"), "mail to [email] failed");
    assert_has(world.prompt(&run, "ticket-analyst-2"), "カート画面の税額がずれる");
    for place in [
        "cart.py:3, which is not in the commit",
        "gone.py, which is not in the commit",
        "cart.py:99 is not in the commit",
    ] {
        assert_has(world.prompt(&run, "reporter-2"), place);
    }
    for turn in world.calls().split(' ') {
        let input = world.input(&run, turn).to_string();
        let marked: &[&str] = if later.contains(turn) { &["鈴木", "港区", "佐藤", "attachment-1"] } else { &[] };
        for hidden in ["山田", "太郎", "０９０", "taro@"].iter().chain(marked) {
            assert!(!input.contains(hidden) && !markdown(&run).contains(hidden), "{turn} saw {hidden}");
        }
        assert_has(&input, &format!("It is {}", jiff::Timestamp::now().strftime("%Y-")));
    }
    assert_eq!(markdown(&run).matches("\n## ").count(), 10);
    for part in [
        "不具合の再現は行っていません",
        "- **根本原因:** The total",
        "[name]様の件と同じ切り捨て",
        "M1: It rounds down. (`cart.py:2`)",
        "+round(x)",
    ] {
        assert_has(markdown(&run), part);
    }
    assert_eq!(std::fs::read_to_string(run["report"]["path"].as_str().unwrap()).unwrap(), markdown(&run));
    assert_eq!((&run["choices"], redmine.issue(&ticket)), (&json!(["post", "edit", "attach", "none"]), before.clone()));

    let run = world.json(&["approve", id(&run), "--choice", "post"], 0);
    let after = redmine.issue(&ticket);
    assert_eq!((&run["reason"], &run["commit"], written(&redmine, &ticket)), (&json!("posted"), &Value::Null, (2, 3)));
    assert_has(redmine.ticket_notes(&ticket)[1].body.replace("\r\n", "\n"), run["report"]["comment"].as_str().unwrap());
    assert_eq!(after["attachments"][2]["filesize"], markdown(&run).len());
    for field in ["status", "assigned_to", "done_ratio", "spent_hours", "description"] {
        assert_eq!(before[field], after[field]);
    }

    // A fact on the ticket leads to a second report beside the first.
    world.reply("ticket-analyst", analysis(json!({"search_terms": []})));
    redmine.say("owner", &ticket, "/atta answer 軽減税率の商品だけで起きます。");
    world.once(&run, "it has a second report", |now| now["state"] == "waiting");
    assert_has(world.prompt(&run, "code-investigator-2"), "軽減税率の商品だけ");
    assert_eq!(world.json(&["approve", id(&run), "--choice", "post"], 0)["reason"], "posted");
    assert_eq!(redmine.issue(&ticket)["attachments"][3]["filename"], format!("investigation-{}-2.md", id(&run)));
}

#[test]
fn a_kill_while_waiting_posts_nothing_and_kills_during_the_post_leave_one_note_and_one_file() {
    let Some(redmine) = Redmine::start() else { return };
    let world = on(&redmine);
    let proxy = Proxy::to(&redmine.url(), &world, true);
    world.configure(&format!("{}[colony]\nlease = '2s'", tracker(&redmine, &proxy.url)));
    for (choice, expected) in [("post", (1, 1)), ("attach", (0, 1))] {
        let ticket = file_bug(&redmine).1;
        let url = format!("{}/issues/{ticket}", proxy.url);
        let (run, calls, status) = (world.json(&["investigate", &url], 3), world.calls(), world.json(&["status"], 0));
        [&status["workers"][0]["pid"], &status["broker"]["pid"]].into_iter().for_each(kill);
        let again = world.json(&["investigate", &format!("{url}#note-1")], 3);
        assert_eq!((id(&again), &again["report"], world.calls()), (id(&run), &run["report"], calls));
        assert_eq!(written(&redmine, &ticket), (0, 0));
        proxy.kills.store(0, Ordering::SeqCst);
        world.json(&["approve", id(&run), "--choice", choice], 0);
        assert_eq!((proxy.kills.load(Ordering::SeqCst), written(&redmine, &ticket)), (2, expected));
    }
}

#[test]
fn a_dry_run_posts_nothing_and_a_tracker_without_attachments_gets_the_report_as_a_second_comment() {
    let github = MockForge::github();
    let world = World::on(&github, "");
    cast(&world);
    world.reply("reporter", report(json!({"text": "So.", "kind": "confirmed", "evidence": ["T1"]}), "It rounds down."));
    let (url, ticket) = file_bug(&github);
    let dry = world.json(&["investigate", &format!("#{ticket}"), "--dry-run"], 0);
    assert_eq!(dry["report"]["would_write"]["comment"], format!("It rounds down.\n\n{NOTICE}"));
    let run = world.json(&["investigate", &url], 3);
    let preview = world.atta(&["approve", id(&run), "--choice", "attach", "--dry-run"]).exit(0).out;
    assert_has(preview, "--- comment\n(none)");
    assert_has(world.atta(&["fix", id(&run)]).exit(2).err, "has no approved report");
    assert_eq!(github.ticket_notes(&ticket), []);

    let run = world.json(&["approve", id(&run), "--choice", "edit", "--text", "We will fix that."], 0);
    let [comment, file] = github.ticket_notes(&ticket).try_into().unwrap();
    assert!(comment.body.ends_with(&format!("\nWe will fix that.\n\n{NOTICE}")), "{comment:?}");
    assert!(file.body.ends_with(markdown(&run)));
}

#[test]
fn a_file_or_a_sentry_issue_gets_a_local_report_whose_plan_can_be_carried_out() {
    let (mut world, sentry) = (world(""), Sentry::start());
    let checks = world.shell_project();
    world.set("SENTRY_AUTH_TOKEN", Sentry::TOKEN);
    world.configure(&format!(
        "{checks}\n[observers.sentry]\nurl = '{}'\norganization = '{}'",
        sentry.url(),
        Sentry::ORGANIZATION
    ));
    world.put("shop/cart.py", world.read("shop/cart.py") + "# The total is rounded.\n");
    world.commit("Round the total");
    let issue =
        sentry.add_issue(Sentry::event("ValueError", "bad total", "cart.py", "total", 2), jiff::Timestamp::now());
    let run = world.json(
        &["investigate", &format!("{}/organizations/{}/issues/{issue}/?project=1", sentry.url(), Sentry::ORGANIZATION)],
        0,
    );
    assert_has(world.prompt(&run, "code-investigator-1"), "cart.py:2 in total");
    assert_has(world.prompt(&run, "code-investigator-1"), "`Round the total`");

    world.put("bug.md", "\u{feff}# Short total\r\n\r\nIt is one yen short. Ring 090-1234-5678.\r\n");
    world.put("shot.png", PNG);
    let command = "test ! -e planted && grep -n int \"$PWD/cart.py\" /dev/null && exit 3";
    world.reply("code-investigator", done(json!({"evidence": evidence("M1", "It rounds down.", 2), "reproduction": {"command": command, "shows": "int(x)"}})));
    world.script("code-investigator", &format!("touch planted\n{}", world.read("agent/code-investigator.sh")));
    let run = world.json(&["investigate", "../bug.md", "--attach", "../shot.png"], 0);
    assert_eq!(run["report"]["reproduced"], true);
    ["exited with status 3", "\n./cart.py:2:    return int(x)"]
        .into_iter()
        .for_each(|part| assert_has(markdown(&run), part));
    assert_has(world.prompt(&run, "ticket-analyst-1"), "shot.png: /");
    let fix = world.json(&["fix", id(&run)], 0);
    assert_eq!(
        (&run["reason"], &fix["flow"], &fix["evidence"][0]["holds"]),
        (&json!("reported"), &json!("resolve"), &json!(true))
    );
    assert_has(world.prompt(&fix, "test-case-author-1"), "1.5 gives 2");
    assert_has(world.prompt(&fix, "test-case-author-1"), command);
    assert!(!world.prompt(&fix, "test-case-author-1").contains("090-"));
}

#[test]
fn an_issue_whose_cause_is_unknown_can_start_an_investigation() {
    let folder = Folder::start();
    let world = world(&format!(
        "[tracker]\nkind = 'files'\nproject = '{}'\n[integrator]\ninvestigate = true",
        folder.path().display()
    ));
    world.reply("integrator", done(json!({"class": "C"})));
    world.put("one.json", json!({"scope": "file", "location": "cart.py", "worker": "w", "strength": 5}).to_string());
    world.atta(&["deposit", "../one.json"]).exit(0);
    let issue = world.json(&["integrate"], 0)[0]["issue"].clone();
    let run = world.json(&["wait", id(&world.json(&["ls"], 0)[0])], 3);
    assert_eq!((&run["flow"], &run["ticket_url"]), (&json!("investigate"), &issue));
    assert_eq!(id(&world.json(&["investigate", issue.as_str().unwrap()], 3)), id(&run));
    world.json(&["approve", id(&run), "--choice", "post"], 0);
    world.json(&["integrate"], 0);
    assert_eq!(world.json(&["ls"], 0).as_array().unwrap().len(), 2);
}
