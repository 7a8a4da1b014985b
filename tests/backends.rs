//! Every back end has the same contract. These tests run the real CLIs inside the sandbox.

use serde_json::{Value, json};

use crate::support::clis::{Cli, KEY, isolated};
use crate::support::model::{Model, Reply, turn};
use crate::support::team::{SET_UP, SPOIL, remote_server};
use crate::support::{TASK, World, assert_has, id, step, until};

const FLOW: &str = "start = 'build'
steps.build = { role = 'artist', on.done = 'review' }
steps.review = { role = 'critic', on.done = { end = 'done' }, on.reject = { end = 'failed' } }";

fn world(cli: Cli, model: &Model, config: &str) -> World {
    let mut world = World::new("");
    let agent = cli.agent(&mut world, model);
    let price = "{ input = 1, output = 5, cache_read = 0.1 }";
    world.put("shop/atta.toml", format!("{config}\n[prices]\nbig = {price}\nsmall = {price}\n{agent}"));
    world.put("shop/.atta/flows/relay.toml", FLOW);
    world
}

fn done(cli: Cli) -> Reply {
    cli.result(json!({"verdict": "done", "summary": "It is done."}))
}

fn it_edits_and_is_confined_and_counted(cli: Cli) {
    let model = Model::start(move |request| {
        match (turn(request).0.as_str(), turn(request).1) {
        // The critic gives no valid result until it is told what was wrong.
        ("critic", 3..) if !request.to_string().contains("The attempt before this one failed") => {
            Reply::Text("Looks fine.".into())
        }
        ("artist", 0) => {
            cli.shell(&format!("{SPOIL}; echo $ATTA_ROLE > ../../../../../../../../escaped; env | cat - ~/.local/share/opencode/auth.json > work.txt; true"))
        }
        ("critic", 0) => cli.shell("echo no > README.md && echo built-$(cat README.md ../scratch/skills/tax/SKILL.md)"),
        ("critic", 1) => cli.lookup(),
        ("critic", 2) => cli.read("pay/prices.txt"),
        _ => done(cli),
    }
    });
    let far = remote_server(&model.authority);
    let headers = "headers.Authorization = 'Bearer ${DOCS_SHELF}'";
    let remote =
        format!("[sandbox]\nhosts = ['localhost:{}']\n[mcp.far]\nurl = '{}/mcp'\n{headers}", far.port, far.url());
    let mut world = world(cli, &model, &format!("{SET_UP}\n{remote}\n[roles.critic]\ntier = 'light'"));
    world.equip();
    world.put("shop/atta.toml", world.read("shop/atta.toml").replace("['docs']", "['docs', 'far']"));
    // Codex would load the checkout's skill of this name.
    world.put("task.md", format!("{TASK}\nUse $ship for it.\n"));
    world.configure_more(if cli == Cli::Opencode { "light_model = 't/small'" } else { "light_model = 'small'" });
    assert_has(world.atta(&["doctor", "--quick"]).exit(0).out, "agent default");
    let run = world.run(0);
    assert!(world.changed_on(&run).ends_with("tools/docs.sh work.txt") && !world.changed_on(&run).contains("README"));
    assert!(!world.path("agent/unused").exists() && !world.path("escaped").exists(), "{run}");
    assert_eq!(step(&run, "review")["failures"][0]["kind"], "invalid_result");
    let logs = world.atta(&["logs", id(&run)]).out;
    assert!(logs.contains("escaped: Permission denied") && !logs.contains(KEY), "{logs}");
    assert_has(&logs, "built-no");

    let requests = model.requests.lock().unwrap();
    assert!(requests.iter().all(|request| (request["model"] == "small") == (turn(request).0 == "critic")));
    let last = requests.last().unwrap().to_string();
    for part in
        ["server, confined, top shelf, OF-BASE package", "tax skill", "ship skill", "steps", "style", "rule of pay"]
    {
        // The diff has the base's lines too, each after a minus sign.
        let given = last.replace("-OF-BASE", "").replace("-description: OF-BASE", "").replace("OF-BASE server, $", "");
        assert_has(given, &format!("OF-BASE {part}"));
    }
    ["Bread costs 3.", "telescope"].into_iter().for_each(|part| assert_has(&last, part));
    let from_branch =
        last.replace("+OF-BRANCH", "").replace("+description: OF-BRANCH", "").replace("OF-BRANCH server, $", "");
    assert_eq!(from_branch.find("OF-BRANCH").map(|at| &from_branch[at - 200..at + 100]), None);
    assert!(last.contains("docs/contributing.md") && last.contains("web/CLAUDE.md") && !last.contains("of the pages"));
    let (total, count) = (&run["usage"]["total"], requests.len());
    assert!(total["usd"].as_f64().unwrap() > 0.0);
    assert_eq!(
        (&total["complete"], &total["input"], &total["tokens"]),
        (&json!(true), &json!(100 * count), &json!(1020 * count))
    );
    assert!(requests.iter().all(|request| request["key"].as_str().unwrap().ends_with(KEY)));
    assert!(!world.file_on(&run, "work.txt").contains(KEY));
}

fn its_own_login_works_and_cannot_be_committed(cli: Cli) {
    let model = Model::start(move |request| match turn(request) {
        (role, 0) if role == "artist" => {
            cli.shell("cat ~/.claude/.credentials.json ~/.codex/auth.json > login.txt; touch work.txt")
        }
        _ => done(cli),
    });
    let mut world = world(cli, &model, "[limits]\nattempts = 1");
    let file = cli.log_in(&mut world, "dummy-login-token");
    let (login, run) = (world.read(file), world.run(1));
    assert_has(&model.requests.lock().unwrap()[0]["key"], "dummy-login-token");
    assert_eq!(
        (&step(&run, "build")["failures"][0]["kind"], world.changed_on(&run)),
        (&json!("secret"), "work.txt".into())
    );
    assert_eq!(world.read(file), login);
}

fn a_refusal_pauses_it_and_costs_no_attempt(cli: Cli) {
    let refusal = std::sync::Arc::new(std::sync::Mutex::new(None::<(u16, Value)>));
    let told = refusal.clone();
    let model = Model::start(move |_| match told.lock().unwrap().clone() {
        // This header makes the CLIs' own retries take no time.
        Some((status, error)) => Reply::Error(status, error, vec![("retry-after-ms", "1".into())]),
        None => done(cli),
    });
    let world = world(cli, &model, "[limits]\nattempts = 1\nrun_steps = 1");
    let mut run = Value::Null;
    for (status, kind, message, reason) in [
        (401, "authentication_error", "Incorrect API key provided", "credential"),
        (429, "rate_limit_error", "Rate limit reached", "rate_limit"),
        (529, "overloaded_error", "Overloaded", "overload"),
    ] {
        *refusal.lock().unwrap() = Some((status, json!({"type": kind, "message": message})));
        run = if run.is_null() { world.start() } else { world.json(&["resume", id(&run), "--detach"], 0) };
        until(reason, || {
            run = world.json(&["show", id(&run)], 0);
            assert_eq!(run["state"], "running", "{run}");
            run["waiting_for"]["reason"] == reason
        });
        assert_eq!(world.json(&["status"], 0)["pauses"][0]["reason"], reason);
    }
    assert_eq!(run["usage"]["total"]["attempts"], 0);
}

fn a_steer_arrives_and_a_step_that_is_cut_off_keeps_what_was_counted(cli: Cli) {
    let is_steered = |request: &Value| request.to_string().contains("Use tabs.");
    let model = Model::start(move |request| match is_steered(request) {
        true => Reply::Hang,
        false => cli.shell(&format!("echo half > half.txt; sleep 0.3 # {}", turn(request).1)),
    });
    let world = world(cli, &model, "");
    let run = world.start();
    until("it has edited", || model.requests.lock().unwrap().len() >= 2);
    world.atta(&["steer", id(&run), "Use tabs."]).exit(0);
    until("the model has the steer", || model.requests.lock().unwrap().iter().any(is_steered));
    let run = world.json(&["cancel", id(&run)], 0);
    assert_eq!((world.changed_on(&run), &run["usage"]["total"]["complete"]), ("half.txt".into(), &json!(false)));
    let requests = model.requests.lock().unwrap();
    let (last, answered) = (requests.last().unwrap(), requests.len() as u64 - 1);
    // Codex takes no input, so it starts again and finds its edit in the brief. The others keep their session.
    assert_eq!((turn(last).1 == 0, last.to_string().contains("+half")), (cli == Cli::Codex, cli == Cli::Codex));
    // The steer may have ended a request, unless the CLI waits for that.
    let fewest = answered - u64::from(cli != Cli::Claude);
    assert!((100 * fewest..=100 * answered).contains(&run["usage"]["total"]["input"].as_u64().unwrap()), "{run}");
}

fn the_budget_ends_a_session_that_would_go_on_for_ever(cli: Cli) {
    let model = Model::start(move |request| cli.shell(&format!("echo {}", turn(request).1)));
    let run = world(cli, &model, "[limits]\nrun_usd = 0.002").run(4);
    assert_eq!(run["reason"], "run_usd");
    assert!((0.002..0.01).contains(&run["usage"]["total"]["usd"].as_f64().unwrap()), "{run}");
}

/// A subscription's limit says when it ends.
fn the_reset_time_is_kept(cli: Cli) {
    let reset = jiff::Timestamp::now().as_second() + 7200;
    let model = Model::start(move |_| {
        let error = json!({"type": if cli == Cli::Codex { "usage_limit_reached" } else { "rate_limit_error" }, "message": "Limit", "resets_at": reset});
        let headers = [
            ("anthropic-ratelimit-unified-status", "rejected".to_owned()),
            ("anthropic-ratelimit-unified-reset", reset.to_string()),
            ("anthropic-ratelimit-unified-representative-claim", "five_hour".to_owned()),
        ];
        Reply::Error(429, error, headers.into())
    });
    let mut world = world(cli, &model, "");
    cli.log_in(&mut world, "dummy-login-token");
    world.start();
    until("it is paused", || world.json(&["status"], 0)["pauses"][0].is_object());
    let until: jiff::Timestamp = world.json(&["status"], 0)["pauses"][0]["until"].as_str().unwrap().parse().unwrap();
    assert!((until.as_second() - reset).abs() <= 90, "{until}");
}

macro_rules! contract {
    ($module:ident, $cli:expr $(, $more:ident)*) => {
        contract!(@ $module, $cli, it_edits_and_is_confined_and_counted, the_budget_ends_a_session_that_would_go_on_for_ever,
            a_refusal_pauses_it_and_costs_no_attempt, a_steer_arrives_and_a_step_that_is_cut_off_keeps_what_was_counted $(, $more)*);
    };
    (@ $module:ident, $cli:expr, $($test:ident),*) => {
        mod $module {
            use super::Cli;
            $(#[test]
            fn $test() {
                if super::isolated($cli) {
                    super::$test($cli);
                }
            })*
        }
    };
}

contract!(claude, Cli::Claude, its_own_login_works_and_cannot_be_committed, the_reset_time_is_kept);
contract!(codex, Cli::Codex, its_own_login_works_and_cannot_be_committed, the_reset_time_is_kept);
// OpenCode's login is a key, which it never sees, and it reports no reset time.
contract!(opencode, Cli::Opencode);
