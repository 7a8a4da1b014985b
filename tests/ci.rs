//! CI results, and a forge that is down or refuses requests.

use std::sync::atomic::Ordering;
use std::time::Duration;

use atta_testbed::{AppKey, Ci, Fault, Gitea, Hosting, Inbox, MockForge, Topic, Verdict};
use serde_json::json;

use crate::support::forge::{assert_no_duplicates, commit, the_pull};
use crate::support::proxy::Proxy;
use crate::support::serve::send;
use crate::support::{World, assert_has, branch, id, until};

#[test]
fn only_a_failure_that_is_ours_goes_to_the_artist() {
    let github = MockForge::github();
    let world = World::on(&github, "").alone();
    let run = world.offered(&world.start());
    let fail = |log: &str| {
        let reruns = || github.exchanges().iter().filter(|(asked, _)| asked.path.contains("rerun")).count();
        let before = reruns();
        github.set_ci(commit(&run), "test", Ci::Failed, log);
        until("it is run again", || reruns() > before);
    };
    fail("AssertionError");
    github.set_ci(commit(&run), "test", Ci::Failed, "write: No space left on device");
    assert_has(&world.json(&["wait", id(&run)], 3)["question"], "for a reason that is not related to the change: test");

    world.json(&["approve", id(&run), "--choice", "retry", "--detach"], 0);
    until("it is run again", || {
        github.exchanges().iter().filter(|(asked, _)| asked.path.contains("rerun")).count() == 2
    });
    github.set_ci(run["base_commit"].as_str().unwrap(), "docs", Ci::Failed, "broken link");
    github.set_ci(commit(&run), "docs", Ci::Failed, "broken link");
    github.set_ci(commit(&run), "test", Ci::Passed, "");
    assert_has(
        &world.json(&["wait", id(&run)], 3)["question"],
        "fails on the base too, so atta does not blame the change: docs",
    );
    assert!(the_pull(&github).draft);

    github.comment("reviewer", Topic::Pull(1), "/atta approve accept");
    let run = world.done(&run);
    assert_has(the_pull(&github).body, "`test` is flaky");
    assert_has(the_pull(&github).body, "without green CI");
    github.merge(1);
    assert_eq!(world.once(&run, "it is merged", |now| now["reason"] == "merged")["pr_outcome"], "merged_untouched");
    assert_eq!(world.calls(), "artist-1");
}

#[test]
fn a_token_that_may_not_read_ci_stops_the_run_and_is_found_before_the_next() {
    let github = MockForge::github();
    let world = World::on(&github, "").alone();
    let run = world.offered(&world.start());
    github.forbid("/status");
    let stopped = world.json(&["wait", id(&run)], 4);
    assert_eq!(stopped["reason"], "forge_refused");
    assert_has(&stopped["message"], "Resource not accessible");
    assert_has(world.atta(&["doctor", "--quick"]).exit(2).out, "may not read the results of CI");
    world.use_forge(&github, &github.url(), "ci = 'none'");
    world.json(&["resume", id(&run), "--reload"], 0);
}

#[test]
fn each_plain_reply_to_a_question_is_told_how_to_give_an_order() {
    let github = MockForge::github();
    let world = World::on(&github, "ci_reruns = 0").alone();
    let run = world.offered(&world.start());
    github.set_ci(commit(&run), "test", Ci::Broken, "");
    world.json(&["wait", id(&run)], 3);
    github.comment("stranger", Topic::Pull(1), "Yes, go on.");
    let helped =
        || Vec::from_iter(github.comments(Topic::Pull(1)).into_iter().filter(|own| own.body.contains("still waiting")));
    for (earlier, user) in ["reviewer", "reviewer", "owner"].into_iter().enumerate() {
        github.comment(user, Topic::Pull(1), "Yes, go on.");
        until("the reply is answered", || helped().len() > earlier);
        world.json(&["wait", id(&run)], 3);
    }
    github.comment("owner", Topic::Pull(1), "/atta approve accept");
    world.done(&run);
    assert_eq!(Vec::from_iter(helped().iter().map(|own| own.body.contains("@reviewer"))), [true, true, false]);
}

#[test]
fn giteas_webhook_starts_a_revision_long_before_the_next_poll() {
    let Some(gitea) = Gitea::start() else { return };
    let mut world = World::on(&gitea, "ci = 'none'\n[webhooks]\nforge_secret_env = 'HOOK'").alone();
    world.set("HOOK", "a-shared-secret");
    let worker = world.serve(&[]);
    let address = world.worker(&worker)["listen"].as_str().unwrap().to_owned();
    world.json(&["run", "../task.md"], 0);
    world.put("shop/atta.toml", world.read("shop/atta.toml").replace("poll = '1s'", "poll = '1h'"));
    let config = json!({ "url": format!("http://{address}/webhooks/forge"), "content_type": "json", "secret": "a-shared-secret" });
    let hook = json!({ "type": "gitea", "active": true, "events": ["pull_request"], "config": config });
    gitea.repo("owner", "POST", "/hooks", hook);
    gitea.review("reviewer", the_pull(&gitea).number, Verdict::RequestChanges, "Write `two`.", &[]);
    until("the revision begins", || world.calls().contains("artist-2"));
    assert_has(send(&address, "POST /webhooks/forge", &["X-Gitea-Signature: 00"], "{}").0, " 401 ");
}

#[test]
fn a_forge_that_is_down_or_limiting_only_delays_a_run() {
    let github = MockForge::github();
    let world = World::on(&github, "").reviewed();
    let proxy = Proxy::to(&github.url(), &world, false);
    world.use_forge(&github, &proxy.url, "ci = 'none'\n[limits]\nattempts = 1");
    proxy.down.store(true, Ordering::SeqCst);
    world.script("critic", "hold critic; plain");
    let run = world.start();
    world.once(&run, "it waits for the forge", |now| now["waiting_for"]["reason"] == "forge_down");
    proxy.down.store(false, Ordering::SeqCst);
    world.held("critic");
    for fault in [Fault::TooMany { seconds: 2 }, Fault::LoginPage, Fault::LostReply, Fault::Outage] {
        github.fail_next(fault);
    }
    world.release("critic");
    world.json(&["wait", id(&run)], 0);
    assert_eq!((world.calls(), the_pull(&github).draft), ("artist-1 critic-1".into(), false));
    assert_no_duplicates(github.comments(Topic::Pull(1)).into_iter().map(|said| said.body));
}

#[test]
fn a_credential_is_tried_first_renewed_when_it_can_be_and_otherwise_left_to_a_person() {
    let (github, Some(key)) = (MockForge::github(), AppKey::generate()) else { return };
    let mut world = World::on(&github, "ci = 'none'\n[sandbox]\nenv = ['FORGE_TOKEN', 'APP_KEY']").alone();
    world.set("FORGE_TOKEN", github.token("stranger"));
    assert_has(world.atta(&["run", "../task.md"]).exit(2).err, "stranger may not push");
    world.set("FORGE_TOKEN", "");
    assert_has(world.atta(&["doctor"]).exit(2).out, "FORGE_TOKEN is not set");

    world.set("FORGE_TOKEN", github.token("atta"));
    world.script("artist", "test -z \"${FORGE_TOKEN:-}\"; hold artist; plain");
    let run = world.start();
    world.held("artist");
    world.atta(&["down"]).exit(0);
    world.set("FORGE_TOKEN", "an-expired-token");
    world.release("artist");
    let run = world.json(&["wait", id(&run)], 4);
    assert_eq!(run["reason"], "forge_refused");
    assert_has(world.atta(&["diff", id(&run)]).out, "+round 1");

    github.install_app(&key, Duration::from_secs(3600));
    world.set("APP_KEY", &key.pkcs1);
    world.use_forge(&github, &github.url(), &format!("ci = 'none'\napp_id = {}\napp_key_env = 'APP_KEY'", AppKey::ID));
    world.json(&["resume", id(&run)], 0);
    github.expire_app_tokens();
    world.script("artist", "plain");
    assert_eq!(world.json(&["revise", id(&run), "--roles", "artist"], 0)["commit"], the_pull(&github).head);
}

#[test]
fn a_commit_that_a_person_pushes_meanwhile_is_kept() {
    let github = MockForge::github();
    let world = World::on(&github, "ci = 'none'").reviewed();
    world.script("critic-1", "finding bug");
    world.script("artist-2", "hold artist; plain");
    let run = world.start();
    world.held("artist");
    let theirs = github.commit("reviewer", branch(&run), "theirs.txt", "mine\n");
    world.release("artist");
    let run = world.json(&["wait", id(&run)], 0);
    world.fetch(&github, &run);
    world.git(&["merge-base", "--is-ancestor", &theirs, branch(&run)]);
    assert_has(world.file_on(&run, "work.txt"), "round 2");
}

#[test]
fn chat_is_notified_of_questions_and_finished_pull_requests() {
    let (github, slack, hook) = (MockForge::github(), Inbox::start(), Inbox::start());
    let chat = "[chat]\nslack.webhook_env = 'SLACK'\nwebhook.url_env = 'HOOK'\n[people.me]\nemail = 'TEST@example.com'\nslack = 'U012AB3CD'";
    let mut world = World::on(&github, &format!("ci = 'none'\n{chat}")).alone();
    world.set("SLACK", slack.webhook_url());
    world.set("HOOK", hook.webhook_url());
    world.script("artist-1", r#"say ask '"question":"Which, <!channel>?"'"#);
    let run = world.run(3);
    let run = world.json(&["answer", id(&run), "This."], 0);
    let notices: Vec<_> = hook.received().iter().map(|asked| asked.json()).collect();
    assert_eq!(json!(notices.iter().map(|notice| &notice["kind"]).collect::<Vec<_>>()), json!(["question", "ready"]));
    assert_eq!(notices[1]["url"], run["pr_url"]);
    let question = slack.received()[0].json().to_string();
    assert!(question.contains("<@U012AB3CD>") && !question.contains("<!channel>"), "{question}");

    world.set("SLACK", format!("{}/gone", slack.url()));
    assert_has(&world.json(&["revise", id(&run), "--roles", "artist"], 0)["notes"], "chat was not notified");
}

#[test]
fn init_recognises_the_forge() {
    let world = World::new("");
    world.sh("rm atta.toml; git remote add origin git@github.com:Team/Shop.git");
    assert_eq!(world.json(&["init"], 0)["forge"], "github");
    assert_has(
        world.read("shop/atta.toml"),
        "url = \"https://github.com\"\nrepo = \"Team/Shop\"\ntoken_env = \"GITHUB_TOKEN\"",
    );
}
