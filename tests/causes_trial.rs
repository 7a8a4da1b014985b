//! A real web service with Sentry's real SDK, on a real Gitea. It has one bug that shows in three files, one that a person
//! has reported in other words, and a slow endpoint.
//!
//! With `ATTA_PLAYED=1`, the integrator and the locator are not scripted. Each of their sessions leaves its prompt as a
//! file `NAME.ask`, and waits until someone has put the result into `NAME.answer`.

use atta_testbed::{Desk, Gitea, Hosting, Topic};
use serde_json::{Value, json};

use crate::support::forge::the_pull;
use crate::support::{World, assert_has, project};

const PLAYED: &str = r#"name="$here/$ATTA_RUN-$ATTA_ROLE-$ATTA_ROUND"
python -c 'import json, sys; print(json.load(sys.stdin)["prompt"])' <"$here/input-$ATTA_RUN-$ATTA_ROLE-$ATTA_ROUND.json" >"$name.new"
mv "$name.new" "$name.ask"
until python -m json.tool "$name.answer" >/dev/null 2>&1; do sleep 1; done
mv "$name.ask" "$name.asked"
python -m json.tool --compact "$name.answer""#;

/// It answers only from what its prompt shows.
const INTEGRATOR: &str = r####"import json, re, sys
prompt = json.load(sys.stdin)["prompt"]
own = re.search(r"# Signals at (.*)", prompt)[1]
priced = {"store/cart.py", "store/invoice.py", "store/shipping.py"}
if own in priced:
    also = [name for name in re.findall(r"^### (store/.*)", prompt, re.M) if name in priced]
    output = {"class": "B1", "title": "Prices are texts", "also": also}
elif own == "store/accounts.py":
    found = re.search(r"^- Cannot sign in.*\((http.*)\): open", prompt, re.M)
    output = {"class": "B1", "same_as": found[1]} if found else {"class": "B1", "search_terms": ["unknown address"]}
else:
    output = {"class": "B2", "title": "The monthly report is slow"}
print(json.dumps({"verdict": "done", "summary": "Judged.", "output": output}))
"####;

fn cast(world: &World) {
    let test = "from store import cart\n\ndef test_total():\n    assert cart.total({'item': ['tea', 'cup']}) == 1500\n";
    world.put("agent/test_cart.py", test);
    world.script("test-case-author", r#"cp "$here/test_cart.py" tests; say done '"output":{"decisions":[]}'"#);
    world.script(
        "implementer",
        "sed 's/return found/return int(found)/' store/catalog.py >new; mv new store/catalog.py; say done",
    );
    if std::env::var_os("ATTA_PLAYED").is_some() {
        eprintln!("Answer each *.ask in {:?}. The code is in {:?}.", world.path("agent"), world.repo);
        return ["integrator", "locator"].iter().for_each(|role| world.script(role, PLAYED));
    }
    world.put("agent/integrator.py", INTEGRATOR);
    world.script("integrator", r#"python "$here/integrator.py" <"$here/input-$ATTA_RUN-$ATTA_ROLE-$ATTA_ROUND.json""#);
    let code = json!({"file": "store/sales.py", "line": 11, "function": "monthly_report"});
    world.reply("locator", json!({"verdict": "done", "summary": "Found.", "output": code}));
}

#[test]
fn three_faults_of_a_real_service_end_as_two_issues_and_one_comment() {
    let Some(gitea) = Gitea::start() else { return };
    let mut world = World::on(&gitea, "");
    let Some(checks) = world.python() else { return };
    // The service runs for seconds and not for days, so its few events get more weight.
    let weights = "[strengths]\nruntime_error.strength = 3\nslow_request.strength = 4";
    let limits = "[limits]\nstep_timeout = '2h'\nsilence_timeout = '2h'";
    world.use_forge(&gitea, &gitea.url(), &format!("ci = 'none'\n{checks}\n{weights}\n{limits}"));
    let support = project("tests/support").display().to_string();
    world.sh(&format!("cp -R '{support}/store/.' ."));
    world.commit("Open the store");
    world.git(&["push", "-q", &gitea.clone_url("owner"), "HEAD:main"]);
    let report = "My phone starts my mail address with a capital letter, and then I only get an error page.";
    gitea.file_ticket("stranger", "Cannot sign in from my phone", report, false, None);
    world.sh(&format!(
        "cp -R . ../deployed; python -B '{support}/store_traffic.py' ../deployed ../errors ../trace 2>../log"
    ));
    world.atta(&["ingest", "../errors", "../trace"]).exit(0);
    cast(&world);

    let judged = world.json(&["integrate"], 0);
    eprintln!("{judged:#}");
    let issue = |file: &str| world.json(&["why", &format!("store/{file}.py")], 0)["matters"][0]["issue"].clone();
    let [priced, slow] = ["cart", "sales"].map(issue);
    assert_eq!(
        ["invoice", "shipping", "accounts"].map(issue),
        [priced.clone(), priced.clone(), json!(gitea.ticket_url("1"))]
    );
    let issues = gitea.repo("owner", "GET", "/issues?state=all&type=issues", Value::Null);
    assert!(priced != slow && gitea.comments(Topic::Issue(1)).len() == 1);
    assert_eq!(issues[0]["number"], 3, "{issues:#}");
    let number = slow.as_str().unwrap().rsplit('/').next().unwrap();
    let body = gitea.repo("owner", "GET", &format!("/issues/{number}"), Value::Null)["body"].clone();
    ["GET /reports/monthly", "store/sales.py#L"].iter().for_each(|part| assert_has(&body, part));
    assert_has(world.atta(&["field", "--scope", "endpoint"]).exit(0).out, "learnt: store/sales.py:");

    let fix = world.json(&["run", priced.as_str().unwrap()], 0);
    gitea.merge(the_pull(&gitea).number);
    world.once(&fix, "it is merged", |now| now["reason"] == "merged");
    let calls = world.calls();
    let left = world.json(&["integrate"], 0);
    let mut left = Vec::from_iter(left.as_array().unwrap().iter().map(|one| one["location"].as_str().unwrap()));
    left.sort_unstable();
    assert_eq!((left, world.calls()), (vec!["store/accounts.py", "store/sales.py"], calls));
}
