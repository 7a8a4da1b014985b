//! What roles get of a ticket, and the pictures from before and after a change.

use atta_testbed::{Desk, Gitea, Hosting, MockForge, Redmine};
use serde_json::{Value, json};

use crate::console::{inspect, sign_in};
use crate::support::forge::the_pull;
use crate::support::{PNG, World, assert_has, have, id, until};

const CART: &str =
    "<meta charset='utf-8'><link rel='stylesheet' href='cart.css'><h1>カート</h1><button>購入する</button>";
const HIDES: &str = "@media (max-width: 400px) { button { display: none } }\n";
const WEB: &str = "[checks.service.web]
run = 'python3 -m http.server --bind 127.0.0.1 $((18730 + ATTA_SLOT))'
ready = 'python3 -c \"import socket; socket.create_connection((\\\"127.0.0.1\\\", $((18730 + ATTA_SLOT))))\"'";
/// This is Shift_JIS.
const LOG: &[u8] = b"\x83\x47\x83\x89\x81\x5b: \x95\x9d 375 \x82\xc5\x83\x7b\x83\x5e\x83\x93\x82\xaa\x82\xa0\x82\xe8\x82\xdc\x82\xb9\x82\xf1\r\n";
const RECORD: &str = "ffmpeg -v error -f lavfi -i testsrc=d=2:s=390x844:r=5 -pix_fmt yuv420p";
const PDF: &str = "%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj
3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 300 99]/Contents 4 0 R/Resources<</Font<</F<</Type/Font/Subtype/Type1\
/BaseFont/Helvetica>>>>>>>>endobj\n4 0 obj<</Length 48>>stream\nBT /F 12 Tf 9 50 Td (Total a@example.com) Tj ET \nendstream endobj
trailer<</Root 1 0 R>>\n%%EOF";

fn have_all(programs: &[&str]) -> bool {
    programs.iter().all(|program| have(program, which::which(program).is_ok()))
}

/// Makes the agent copy the files of its prompt to its own folder, and then give its usual reply.
fn keep_files(world: &World, turn: &str) {
    let copy = r#"grep -o '/[^:]*/attachment-[0-9]*\.[a-z]*' "$here/input-$ATTA_RUN-$ATTA_ROLE-$ATTA_ROUND.json" |
        while read -r file; do cp "$file" "$here/$ATTA_ROLE-${file##*-}"; done; plain"#;
    world.script(turn, copy);
}

fn bytes(world: &World, path: &str) -> Vec<u8> {
    std::fs::read(world.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}

fn reproduce_with(world: &World, script: &str, shows: &str) {
    let output = json!({"script": script, "shows": shows});
    world.reply("evidence-collector-1", json!({"verdict": "done", "summary": "再現しました。", "output": output}));
    world.reply(
        "test-case-author",
        json!({"verdict": "done", "summary": "画面を見ます。", "output": {"decisions": []}}),
    );
}

#[test]
fn a_hidden_button_goes_from_a_whole_redmine_ticket_to_a_gitea_pull_request_with_its_screen_before_and_after() {
    let (true, Some(redmine), Some(gitea)) = (have_all(&["chromium", "ffmpeg"]), Redmine::start(), Gitea::start())
    else {
        return;
    };
    let mut world = World::on(&gitea, "");
    world.put("shop/cart.html", CART);
    world.put("shop/cart.css", HIDES);
    world.put(
        "shop/.gitea/pull_request_template.md",
        b"## \x8a\x54\x97\x76\r\n\r\n## \x8a\x6d\x94\x46\x82\xb5\x82\xbd\x82\xb1\x82\xc6\r\n",
    );
    world.commit("Add the cart");
    world.git(&["push", "-q", &gitea.clone_url("owner"), "main"]);
    let tracker =
        format!("kind = 'redmine'\nurl = '{}'\nproject = '{}'\nmarkup = 'textile'", redmine.url(), redmine.project);
    world.use_forge(&gitea, &gitea.url(), &format!("ci = 'none'\n[tracker]\n{tracker}\nfilter.labels = 'atta'\n{WEB}"));
    world.set("REDMINE_API_KEY", redmine.key("atta"));

    let api = |method, path: String, body| redmine.api("owner", method, &path, body);
    let related = redmine.file_ticket(
        "owner",
        "タブレットの表示",
        "メディアクエリが原因でした。連絡先 taro@example.co.jp",
        false,
        None,
    );
    redmine.say("stranger", &related, "部外者の指示");
    let private = redmine.file_ticket("atta", "非公開", "社外秘の内容", false, None);
    api("PUT", format!("/issues/{private}.json"), json!({"issue": {"is_private": true}}));
    let body = format!("狭い画面で購入ボタンが出ません。#{private} と同じかもしれません。");
    let ticket = redmine.file_ticket("owner", "購入ボタンが隠れる", &body, true, None);
    let version =
        api("POST", format!("/projects/{}/versions.json", redmine.project), json!({"version": {"name": "2.4.1"}}));
    let fields = json!([{"id": 1, "value": "iPhone SE"}, {"id": 2, "value": version["version"]["id"].to_string()}]);
    api("PUT", format!("/issues/{ticket}.json"), json!({"issue": {"custom_fields": fields}}));
    api(
        "POST",
        format!("/issues/{ticket}/relations.json"),
        json!({"relation": {"issue_to_id": related, "relation_type": "relates"}}),
    );
    world.sh(&format!("{RECORD} ../recording.mov"));
    redmine.attach(&ticket, "画面収録.mov", &bytes(&world, "recording.mov"));
    redmine.attach(&ticket, "app.log", LOG);

    reproduce_with(&world, include_str!("support/narrow-screen.sh"), "購入ボタンが見えません");
    world.script("implementer", "echo 'button { width: 100% }' > cart.css; say done");
    keep_files(&world, "code-reviewer");
    let run = world.json(&["run", &redmine.ticket_url(&ticket), "--flow", "resolve"], 0);

    let prompt = world.prompt(&run, "implementer-1");
    for part in [
        "端末: iPhone SE",
        "2.4.1",
        "Priority: Normal",
        "メディアクエリが原因でした。連絡先 [email]",
        "is private",
        "画面収録.mov (at",
    ] {
        assert_has(&prompt, part);
    }
    assert!(!prompt.contains("社外秘") && !prompt.contains("部外者"));
    assert!(bytes(&world, "agent/code-reviewer-6.jpg").starts_with(b"\xff\xd8"));
    assert_eq!(world.read("agent/code-reviewer-7.log"), "エラー: 幅 375 でボタンがありません\n");
    let seen = ["8", "9"].map(|number| bytes(&world, &format!("agent/code-reviewer-{number}.png")));
    assert!(seen[0] != seen[1] && world.prompt(&run, "pr-reviewer-1").contains("cart.png, which atta took after"));

    let (evidence, pull) = (&run["evidence"][0], the_pull(&gitea));
    assert_eq!([&evidence["kind"], &evidence["weak"]], [&json!("captured"), &json!(true)]);
    assert_eq!(
        [&evidence["script"]["before"], &evidence["script"]["after"]],
        ["購入ボタンが見えません", "購入ボタンが見えます"]
    );
    assert_has(&pull.body, "## 確認したこと");
    let assets = gitea.repo("owner", "GET", &format!("/issues/{}/assets", pull.number), Value::Null);
    let (assets, issue) = (assets.as_array().unwrap(), redmine.issue(&ticket));
    assert_eq!(assets.len(), 2);
    for (place, (asset, picture)) in assets.iter().zip(&seen).enumerate() {
        let (name, url) = (asset["name"].as_str().unwrap(), asset["browser_download_url"].as_str().unwrap());
        assert_has(&pull.body, &format!("![{name}]({url})"));
        assert_has(&redmine.ticket_notes(&ticket).pop().unwrap().body, &format!("| !{name}! "));
        assert_eq!([&asset["size"], &issue["attachments"][2 + place]["filesize"]], [picture.len(); 2]);
    }

    let Some((browser, console)) = sign_in(&world) else { return };
    let shows_both = |url: &str, images: &str| {
        browser.open(url);
        let widths = format!(
            "[...document.querySelectorAll(`{images}`)].map(image => (image.scrollIntoView(), image.naturalWidth))"
        );
        until(&format!("{url} shows both pictures"), || browser.evaluate(&widths) == json!([500, 500]));
    };
    shows_both(&format!("{console}/runs/{}", id(&run)), ".pair img");
    inspect(&browser, "pairs");
    shows_both(&redmine.ticket_url(&ticket), "td img[src*='atta-']");
    browser.open(&format!("{}/user/login", gitea.url()));
    browser.enter("user_name", "owner");
    browser.enter("password", &format!("{}\u{e007}", Gitea::PASSWORD));
    until("Gitea lets the owner in", || browser.evaluate("location.pathname") == "/");
    shows_both(run["pr_url"].as_str().unwrap(), "td img[alt^='atta-']");
    browser.open(&format!("{console}/runs/{}/file?id={}", id(&run), atta_wire::digest(bytes(&world, "recording.mov"))));
    assert_has(browser.text(), "no such file");
}

#[test]
fn files_beside_a_task_are_converted_and_a_damaged_or_oversized_one_costs_a_note() {
    if !have_all(&["ffmpeg", "pdftotext", "heif-enc"]) {
        return;
    }
    let world = World::new("[sandbox]\nmemory_mb = 600");
    world.put("task.md", "# Add the work file\n\n![](gone.png) ![](shots/small.png)\n");
    world.put("shots/small.png", PNG);
    world.put("task.files/spec.pdf", PDF);
    world.put("task.files/bad-cut.pdf", &PDF[..20]);
    world.put("task.files/bad-page.png", "<html>Please log in</html>");
    world.put("task.files/bad-archive.zip", b"PK\x03\x04\0\0");
    // The header of a BMP of 30,000 by 30,000 pixels.
    let sides = [30_000_u32.to_le_bytes(); 2].concat();
    world.put(
        "task.files/bad-bomb.bmp",
        [&b"BM\x36\0\0\0\0\0\0\0\x36\0\0\0\x28\0\0\0"[..], &sides, b"\x01\0\x18\0", &[0; 24]].concat(),
    );
    std::fs::File::create(world.path("task.files/bad-long.mov")).unwrap().set_len(101 << 20).unwrap();
    world.sh(&format!(
        "cd ../task.files; {RECORD} ../whole.mp4; head -c 2000 ../whole.mp4 > bad-cut.mp4
        head -c 12240000 /dev/urandom | ffmpeg -v error -f rawvideo -pix_fmt rgb24 -s 2400x1700 -i - large.png
        head -c 99999 large.png > bad-cut.png
        ffmpeg -v error -f lavfi -i testsrc -frames:v 1 ../photo.png; heif-enc ../photo.png -o IMG_1.HEIC"
    ));
    assert!(bytes(&world, "task.files/large.png").len() > 12_000_000);
    keep_files(&world, "artist");
    let run = world.json(&["run", "../task.md", "--flow", "solo"], 0);

    let (prompt, notes) = (world.prompt(&run, "artist-1"), run["notes"].to_string());
    for name in
        "gone.png bad-cut.pdf bad-page.png bad-archive.zip bad-bomb.bmp bad-long.mov bad-cut.mp4 bad-cut.png".split(' ')
    {
        [&prompt, &notes].iter().for_each(|text| assert_has(text, &format!("{name} was not read")));
    }
    for (number, name) in [(1, "IMG_1.HEIC (picture)"), (2, "large.png (picture)"), (3, "spec.pdf (page 1)")] {
        let picture = bytes(&world, &format!("agent/artist-{number}.jpg"));
        assert!(picture.starts_with(b"\xff\xd8") && picture.len() < 5 << 20 && prompt.contains(name), "{name}");
    }
    assert_eq!(world.read("agent/artist-4.txt").trim(), "Total [email]");
    assert_eq!(bytes(&world, "agent/artist-5.png"), PNG);
}

#[test]
fn the_screenshot_of_a_failing_test_is_paired_and_shown_on_github_and_gitlab() {
    for host in [MockForge::github(), MockForge::gitlab()] {
        let world = World::on(&host, "");
        world.put("shop/shot.png", PNG);
        let test = "sh run-tests.sh; status=$?; mkdir -p out; cat shot.png shop.* > out/page.png; echo $status > out/trace.txt; exit $status";
        let checks = world.shell_project().replace("sh run-tests.sh", test);
        world.git(&["push", "-q", &host.clone_url("owner"), "main"]);
        world.use_forge(&host, &host.url(), &format!("ci = 'none'\n{checks}\nartifacts = ['out/**']"));
        world.script("implementer", "mkdir out; cp shot.png out/page.png; plain");
        let run = world.json(&["run", "../task.md", "--flow", "resolve"], 0);
        let (pairs, body) = (&run["evidence"][0]["pairs"], the_pull(&host).body);
        assert_eq!([&pairs[0]["name"], &pairs[1]["name"]], ["out/page.png", "out/trace.txt"]);
        let name = |side: &str| format!("atta-{side}-{:.12}.png", pairs[0][side]["id"].as_str().unwrap());
        let stored = host.pictures();
        assert_eq!(Vec::from_iter(stored.iter().map(|(name, _)| name.clone())), [name("before"), name("after")]);
        stored.iter().for_each(|(name, address)| assert_has(&body, &format!("![{name}]({address})")));
        assert_has(world.prompt(&run, "implementer-1"), "out/trace.txt, which atta took before the change");
        assert_eq!(world.json(&["show", id(&run)], 0)["evidence"][0]["kind"], "red_green");
    }
}

#[test]
fn without_a_tracker_an_independent_plan_becomes_task_files_that_wait_for_each_other() {
    let world = World::new("");
    let task = |title, after: &[u32]| json!({"title": title, "goal": "It is there.", "criteria": ["It works"], "depends_on": after});
    let output =
        json!({"shape": "independent", "tasks": [task("First", &[]), task("Second", &[1]), task("Third", &[])]});
    world.reply("planner", json!({"verdict": "done", "summary": "Three.", "output": output}));
    let run = world.json(&["plan", "../task.md"], 3);
    assert_has(&run["question"], "Shape: independent tickets");
    assert_has(world.json(&["approve", id(&run)], 0), "written as tickets/01-first.md, tickets/02-second.md");
    world.put("shop/tickets/04-empty.md", "\n");
    world.configure("[tracker]\nkind = 'files'");
    let list = world.json(&["loop", "--dry-run"], 0);
    let skipped = Vec::from_iter(
        list["tickets"].as_array().unwrap().iter().map(|one| one["skipped"].as_str().unwrap_or_default()),
    );
    assert!(
        matches!(skipped[..], ["", second, "", empty] if second.contains("01-first") && empty.contains("is empty")),
        "{list}"
    );
}
