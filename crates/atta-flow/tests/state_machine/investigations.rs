//! Why an investigation ends, what its report may say, and what is posted.

use crate::harness::*;

const NOTICE: &str = "The bug was not reproduced. Only the code was read.";

fn investigation() -> World {
    Setup::new("investigate", "").task(bug_report(false)).start()
}

fn report(claim: Value, comment: &str) -> Value {
    done(json!({"claims": [claim], "comment": comment}))
}

fn markdown(run: &Value) -> &str {
    run["report"]["markdown"].as_str().unwrap()
}

fn postings(world: &World) -> Vec<&Posting> {
    world.edge.written(|write| if let Wanted::Posting(posting) = write { Some(posting) } else { None })
}

fn round(number: u32) -> String {
    format!("code-investigator-{number} hypothesis-builder-{number} falsifier-{number}")
}

/// Plays until a person is asked. The report must be whole, and must name this reason for the end.
#[track_caller]
fn assert_ends(world: &mut World, stop: &str, calls: &str) -> Value {
    let run = world.play();
    assert_eq!([&run["state"], &run["report"]["stop"]], ["waiting", stop]);
    assert_eq!(world.calls(), format!("ticket-analyst-1 {calls}"));
    assert_eq!(markdown(&run).matches("\n## ").count(), 10);
    assert_has(markdown(&run), NOTICE);
    run
}

#[test]
fn it_ends_when_a_hypothesis_survives() {
    assert_ends(&mut investigation(), "survived", &format!("{} fix-planner-1 reporter-1", round(1)));
}

#[test]
fn it_ends_when_a_round_brings_no_new_evidence_or_is_the_last() {
    for (text, line, stop) in [("It cuts off the fraction.", 2, "no_new_evidence"), ("Nothing checks x.", 1, "rounds")]
    {
        let mut world = investigation();
        world.script("falsifier", says("reject"));
        let evidence = json!([{"id": "M2", "text": text, "file": "cart.py", "line": line}]);
        world.script("code-investigator-2", done(json!({"evidence": evidence})));
        assert_ends(&mut world, stop, &format!("{} {} reporter-1", round(1), round(2)));
        assert_has(world.prompt("code-investigator-2"), "falsifier says reject in round 1");
    }
}

#[test]
fn it_ends_when_the_ticket_is_no_bug() {
    let mut world = investigation();
    world.script("ticket-analyst", done(json!({"is_bug": false})));
    let claim = json!({"text": "It is meant.", "kind": "inferred", "confidence": "high"});
    world.script("reporter", report(claim, "It is meant."));
    assert_ends(&mut world, "not_a_bug", "reporter-1");
}

#[test]
fn it_ends_when_a_role_needs_a_person_and_can_be_resumed() {
    let mut world = investigation();
    world.script("hypothesis-builder-1", asks("Which tax rate was set?"));
    let run = assert_ends(&mut world, "needs_person", "code-investigator-1 hypothesis-builder-1 reporter-1");
    assert_has(markdown(&run), "**Next step:** Which tax rate was set?");
    let run = world.tell(resume("hypotheses"));
    assert_eq!(run["report"]["stop"], "survived");
    assert_lacks(markdown(&run), "tax rate");
}

#[test]
fn it_ends_when_the_time_is_up_and_the_standing_hypothesis_still_gets_its_plan() {
    let mut world = Setup::new("investigate", "limits.time_budget = '10s'").task(bug_report(false)).start();
    world.script("code-investigator", Session { millis: 4000, ..Session::default() });
    world.script("falsifier", Session { millis: 6000, ..Failure::new(FailureKind::Timeout, "").into() });
    assert_eq!(world.play_until("falsifier-1").timeout_millis, 6000);
    let run = assert_ends(&mut world, "time", &format!("{} fix-planner-1 reporter-1", round(1)));
    assert_has(markdown(&run), "nobody has tried to disprove it");
}

#[test]
fn a_reporter_that_fails_leaves_a_report_of_what_was_found() {
    let mut world = investigation();
    world.script("reporter", says("nonsense"));
    let run = world.play();
    assert_eq!(run["state"], "failed");
    assert_has(markdown(&run), "+round(x)");
}

#[test]
fn each_rule_sends_the_report_back_and_what_is_never_fixed_is_left_out() {
    let mut start = investigation();
    let far = json!({"id": "F1", "text": "Far down.", "file": "cart.py", "line": 3});
    let evidence = done(json!({"evidence": [far, {"id": "F2", "text": "Elsewhere.", "file": "gone.py"}]}));
    let absent = ["cart.py:3", "gone.py", "cart.py:99"].map(String::from).into();
    start.script("falsifier", Session { absent, ..evidence.into() });
    start.play_until("reporter-1");
    let claim = |text: &str, ids: &[&str]| json!({"text": text, "kind": "confirmed", "evidence": ids});
    let valid = || claim("The total is rounded down at cart.py:2.", &["M1"]);
    for (claim, comment, fault) in [
        (claim("So.", &["M9"]), "Fine.", "there is no evidence M9"),
        (claim("So.", &[]), "Fine.", "confirmed, but cites no evidence"),
        (claim("So.", &["F1"]), "Fine.", "cart.py:3, which is not in the commit"),
        (claim("So.", &["F2"]), "Fine.", "gone.py, which is not in the commit"),
        (claim("See cart.py:99.", &["M1"]), "Fine.", "cart.py:99 is not in the commit"),
        (claim("TODO: say why", &["M1"]), "Fine.", "placeholder or working note"),
        (claim("Ask a@example.com", &["M1"]), "Fine.", "e-mail address"),
        (json!({"text": "So.", "kind": "unverified", "who": "Support"}), "Fine.", "lacks `who`, `where` or `how`"),
        (valid(), "電話は０３－１２３４－５６７８", "phone number"),
        (valid(), "## Cause\nIt rounds.", "has a heading"),
        (valid(), "It rounds, as M1 shows.", "evidence id M1"),
    ] {
        let mut world = start.clone();
        world.script("reporter-1", report(claim, comment));
        let run = world.play();
        assert_has(world.prompt("reporter-2"), fault);
        assert_eq!(run["report"]["comment"], format!("It rounds down.\n\n{NOTICE}"));
        assert_lacks(markdown(&run), "gone.py");
    }
    start.script("reporter", report(claim("Invented.", &["M9"]), "# Call 090-1234-5678"));
    let run = start.play();
    assert_has(markdown(&run), "Claims left out because they failed atta's check: 1");
    ["Invented", "Call"].into_iter().for_each(|word| assert_lacks(&run["report"], word));
}

#[test]
fn a_dry_run_posts_nothing_even_when_it_is_resumed_at_the_posting() {
    let mut world = Setup::new("investigate", "").task(bug_report(true)).start();
    assert_eq!(world.play()["reason"], "reported");
    assert_eq!((&world.tell(resume("post"))["state"], postings(&world).len()), (&json!("failed"), 0));
}

#[test]
fn only_what_a_person_chose_is_posted() {
    let mut waiting = investigation();
    let run = waiting.play();
    assert_has(waiting.refusal(choose("")), "waits for a choice");
    assert_has(waiting.refusal(choose_with("edit", "Ring 03-1234-5678.")), "phone number");
    assert_has(waiting.refusal(choose_with("edit", " ")), "it is empty");

    for (choice, text, comment) in [
        ("post", "", format!("It rounds down.\n\n{NOTICE}")),
        ("attach", "", String::new()),
        ("edit", "We round down, and will fix that.", format!("We round down, and will fix that.\n\n{NOTICE}")),
    ] {
        let mut world = waiting.clone();
        assert_eq!(world.tell(choose_with(choice, text))["reason"], "posted");
        let [posting] = postings(&world)[..] else { panic!("{choice}") };
        assert_eq!((&posting.comment, posting.report.as_str()), (&comment, markdown(&run)));
    }

    assert_eq!(waiting.tell(choose("none"))["reason"], "not_posted");
    assert_eq!(waiting.tell(resume("post"))["reason"], "not_confirmed");
    assert_eq!(waiting.edge.writes, []);
}

#[test]
fn the_bug_counts_as_reproduced_only_if_the_command_failed_and_showed_it() {
    for (exit_status, is_shown, notice) in [
        (Some(1), true, "The bug was reproduced."),
        (Some(1), false, "The bug was not reproduced. atta ran"),
        (Some(0), true, "The bug was not reproduced. atta ran"),
        (Some(127), true, "The bug was not reproduced. atta ran"),
        (None, true, "The bug was not reproduced. atta ran"),
    ] {
        let mut world = investigation();
        let order = world.play_until("code-investigator-1");
        let mut report = world.carry_out(&order);
        let Some(report::Body::Role(result)) = &mut report.body else { panic!() };
        let (command, output) = ("sh short.sh".into(), "mail to taro@example.co.jp".into());
        result.reproduction = Some(Reproduction { command, shows: "short".into(), exit_status, is_shown, output });
        let (sender, input) = answer_to(&order, report);
        world.deliver(sender, &input).unwrap();
        let run = world.play();
        [markdown(&run), run["report"]["comment"].as_str().unwrap()]
            .into_iter()
            .for_each(|text| assert_has(text, notice));
        assert_eq!(run["report"]["reproduced"], notice == "The bug was reproduced.");
        for text in [markdown(&run), &world.prompt("falsifier-1")] {
            assert_has(text, "sh short.sh");
            assert_lacks(text, "taro@");
        }
    }
}

#[test]
fn an_answer_goes_to_the_role_that_asked_and_the_evidence_is_kept() {
    let mut world = investigation();
    world.script("hypothesis-builder-1", asks("Which tax rate was set?"));
    assert_has(&world.play()["report"]["comment"], "/atta answer");
    assert_eq!(world.tell(choose("post"))["reason"], "posted");
    let run = world.tell(answer("8%, says a@example.com"));
    assert_has(world.calls(), "reporter-1 hypothesis-builder-2 falsifier-1 fix-planner-1 reporter-2");
    for part in ["Which tax rate was set?", "8%, says [email]", "Evidence M1"] {
        assert_has(world.prompt("hypothesis-builder-2"), part);
    }
    assert_eq!(
        ([&run["state"], &run["report"]["stop"]], postings(&world).len()),
        ([&json!("waiting"), &json!("survived")], 1)
    );
    world.tell(choose("post"));
    assert_eq!(postings(&world)[1].file_name, "investigation-run-2.md");
}

#[test]
fn a_new_fact_posts_nothing_and_gets_the_whole_time_budget() {
    let mut world = Setup::new("investigate", "limits.time_budget = '10s'").task(bug_report(false)).start();
    world.script("code-investigator-1", Session { millis: 10_000, ..Session::default() });
    assert_eq!(world.play()["report"]["stop"], "time");
    let run = world.tell(answer("It happens only on Safari."));
    assert_eq!((&run["report"]["stop"], postings(&world).len()), (&json!("survived"), 0));
    assert_has(world.prompt("ticket-analyst-2"), "only on Safari");
    assert_has(world.prompt("ticket-analyst-2"), "Evidence M1");
}
