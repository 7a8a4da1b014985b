//! Times each input at its usual size, and at 10 and 100 times that. Fixed costs hide a bad curve at the first step.

use anyhow::{Context, Result, ensure};
use atta_flow::features::triage::owners;
use atta_testbed::{Hosting, MockForge, REPO, Topic};
use serde_json::json;

use super::shapes::{self, log, path, repeat};
use crate::rig::{Rig, is_chosen, median, program, seconds, verdict};

/// Ten times the input may take this many times as long. It is above ten because of caches and noise.
const MOST_RATIO: f64 = 13.0;
const RESULT: &str = r#"{"verdict": "done", "summary": "It is done."}"#;
/// The artist does what `artist.sh` says. Then come the checks, and a reviewer.
const FLOW: &str = "start = 'implement'
[steps]
implement = { role = 'artist', on.done = 'checks' }
checks = { check = 'focused', on = { pass = 'review', fail.end = 'failed' } }
review = { role = 'critic', inputs = ['implement', 'checks'], on = { done.end = 'done', reject.end = 'failed' } }";
const DRY_RUN: &str = "run ../task.md --dry-run";
pub const RUN: &str = "run ../task.md --flow short";
const INGEST: &str = "ingest ../report";

type Files = Vec<(String, String)>;

fn one(path: &str, text: String) -> Files {
    vec![(path.to_owned(), text)]
}

/// A name that says what is counted, the usual count, the command, and the files for a count.
type Input = (&'static str, usize, &'static str, fn(usize) -> Files);

const INPUTS: &[Input] = &[
    ("task: criteria", 10, DRY_RUN, |count| {
        let criteria = repeat(count, "", |number| format!("- [ ] The total of cart {number} is **rounded** once\n"));
        one("../task.md", format!("# Round\n\n## Acceptance criteria\n{criteria}"))
    }),
    ("task: sections", 10, DRY_RUN, |count| {
        let section = |number| {
            format!("## Part {number}\n\nSee [it](a.md).\n\n- One\n  - Two\n\n| a | b |\n|---|---|\n| 1 | 2 |\n")
        };
        one("../task.md", format!("# Round\n\n{}\n- [ ] It is done\n", repeat(count, "\n", section)))
    }),
    ("task: lines of a pasted log", 300, RUN, |count| one("../task.md", format!("# It fails\n\n{}", log(count)))),
    ("atta.toml: checks", 10, DRY_RUN, |count| {
        let check =
            |number| format!("[checks.named.part{number}]\nrun = 'pytest part{number}'\npaths = ['part{number}/**']\n");
        one("atta.toml", repeat(count, "", check))
    }),
    ("flow: steps", 9, "run ../task.md --dry-run --flow long", |count| {
        let steps = repeat(count, "", |step| format!("on.done = 's{step}'\n[steps.s{step}]\nrole = 'artist'\n"));
        one(".atta/flows/long.toml", format!("start = 'a'\n[steps.a]\nrole = 'artist'\n{steps}on.done.end = 'done'"))
    }),
    ("rules: files", 15, RUN, |count| {
        let rule =
            |number| format!("---\npaths: [\"part{number}/**\", \"*.txt\"]\n---\n- Amounts {number} are integers.\n");
        (0..count).map(|number| (format!(".atta/review/{number}.md"), rule(number))).collect()
    }),
    ("tickets: files", 100, "loop --dry-run", |count| {
        let ticket = |number| format!("---\nstatus: todo\n---\n# Ticket {number}\n\n- [ ] It is done\n");
        let tickets = (0..count).map(|number| (format!("tickets/{number}.md"), ticket(number)));
        tickets.chain(one("atta.toml", "tracker.kind = 'files'".to_owned())).collect()
    }),
    ("JUnit: tests", 2000, RUN, junit_check),
    ("check: lines of output", 2000, RUN, |count| {
        [one("atta.toml", "checks.test = 'cat log'".to_owned()), one("log", log(count))].concat()
    }),
    ("agent: lines of output", 2000, RUN, |count| {
        [one("artist.sh", "cat log".to_owned()), one("log", log(count))].concat()
    }),
    ("agent: lines of a result", 200, RUN, |count| {
        let finding = |number| json!({"severity": "low", "text": log(10), "file": path(number), "line": 1});
        let findings = Vec::from_iter((0..count / 100).map(finding));
        one("result.json", json!({"verdict": "done", "summary": log(count), "findings": findings}).to_string())
    }),
    ("diff: changed files", 20, RUN, |count| {
        let script = one("artist.sh", "for file in src/*/*.py; do echo \"y = '$ATTA_RUN'\" >>$file; done".to_owned());
        (0..count).map(|number| (path(number), "x = 1\n".repeat(30))).chain(script).collect()
    }),
    ("diff: new files", 20, RUN, |count| {
        one("artist.sh", format!("mkdir new; for n in $(seq {count}); do echo $ATTA_RUN $n >new/$n.py; done"))
    }),
    ("diff: lines of a lock file", 2000, RUN, |count| {
        let lines = repeat(count, "", |line| format!("    \"integrity-{line}\": \"sha512-{}\",\n", line % 2));
        [
            one("artist.sh", "sed -i s/512-0/512-$ATTA_RUN/ package-lock.json".to_owned()),
            one("package-lock.json", lines),
        ]
        .concat()
    }),
    ("deposits", 1000, "deposit ../report", |count| one("../report", shapes::deposits(count))),
    ("SARIF: results", 1000, INGEST, |count| one("../report", shapes::sarif(count))),
    ("LCOV: files", 100, INGEST, |count| one("../report", shapes::lcov(count))),
    ("Cobertura: files", 50, INGEST, |count| one("../report", shapes::cobertura(count))),
    ("Sentry: events", 50, INGEST, |count| one("../report", shapes::sentry(count))),
    ("Alertmanager: alerts", 100, INGEST, |count| one("../report", shapes::alerts(count))),
];

pub fn junit_check(tests: usize) -> Files {
    let check = "checks = { test = 'cp tests.xml report.xml; false', junit = 'report.xml' }";
    [one("atta.toml", check.to_owned()), one("tests.xml", shapes::junit(tests))].concat()
}

/// Makes a repository with these files, and with an agent that answers at once.
pub fn rig(mut files: Files) -> Result<Rig> {
    let script = "[ $ATTA_ROLE != artist ] || { echo $ATTA_RUN >work.txt; . ./artist.sh; }; cat result.json";
    let own = files.extract_if(.., |(path, _)| path == "atta.toml").next().map(|(_, text)| text).unwrap_or_default();
    let settings = format!(
        "agents.default.command = ['sh', '-c', '{script}']\nscreen = {{ max_lines = 1_000_000, max_kb = 20_000 }}\n{own}"
    );
    let usual =
        [("atta.toml", &*settings), (".atta/flows/short.toml", FLOW), ("artist.sh", ""), ("result.json", RESULT)];
    Rig::new(usual.map(|(path, text)| (path.to_owned(), text.to_owned())).into_iter().chain(files))
}

pub fn command(rig: &Rig, arguments: &str) -> Result<()> {
    let output = rig.command(&program()).args(arguments.split(' ')).output()?;
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    ensure!(output.status.success(), "atta {arguments}: {}", atta_text::tail(&said, 1000));
    Ok(())
}

/// The first call starts the colony, and is not counted.
fn millis(work: impl Fn() -> Result<()>) -> Result<f64> {
    work()?;
    Ok(median((0..3).map(|_| seconds(&work)).collect::<Result<_>>()?) * 1000.0)
}

fn code_owners(rules: usize) -> Result<f64> {
    let rule = |number| format!("/services/part{number}/ @team/{number}\n/docs/part{number}/*.md @writers\n");
    let rules = format!("* @all\n{}", repeat(rules / 2, "", rule));
    millis(|| (owners(&rules, &path(1)) == ["@all"]).then_some(()).context("another owner was found"))
}

/// `atta learn` reads all comments of a pull request.
fn comments(count: usize) -> Result<f64> {
    let github = MockForge::github();
    github.set_allowance(1_000_000, std::time::Duration::from_secs(3600));
    let forge = format!("forge = {{ kind = 'github', url = '{}', repo = '{REPO}', ci = 'none' }}", github.url());
    // The base is the forge's, so the agent can use no file of the repository.
    let script = json!(format!("[ $ATTA_ROLE != artist ] || touch work.txt; echo '{RESULT}'"));
    let mut rig = Rig::of(&[("atta.toml", &format!("agents.default.command = ['sh', '-c', {script}]\n{forge}"))])?;
    rig.env.push(("GITHUB_TOKEN", github.token("atta")));
    command(&rig, "run ../task.md")?;
    let pull = github.pulls().pop().context("no pull request")?.number;
    for number in 0..count {
        github.comment("owner", Topic::Pull(pull), &format!("Round {number} once."));
    }
    millis(|| command(&rig, "learn --dry-run"))
}

pub fn measure() -> Result<()> {
    println!("\nEach input at its usual size, and at 10 and 100 times that (ms, the median of 3; and the two ratios)");
    let row = |name: &str, usual: usize, time: &dyn Fn(usize) -> Result<f64>| {
        if is_chosen(name) {
            let time = |times| time(usual * times).with_context(|| format!("{name}, {times} times"));
            let (once, ten, hundred) = (time(1)?, time(10)?, time(100)?);
            let (first, second) = (ten / once, hundred / ten);
            let target = verdict(first.max(second), MOST_RATIO);
            println!("  {name:28} {usual:5} {once:8.1} {ten:8.1} {hundred:8.1} {first:5.1} {second:5.1}  ({target})");
        }
        anyhow::Ok(())
    };
    let mut outcomes = Vec::from_iter(INPUTS.iter().map(|(name, usual, arguments, files)| {
        row(name, *usual, &|count| rig(files(count)).and_then(|rig| millis(|| command(&rig, arguments))))
    }));
    outcomes.extend([row("CODEOWNERS: rules", 100, &code_owners), row("pull request: comments", 20, &comments)]);
    let failures = Vec::from_iter(outcomes.into_iter().filter_map(Result::err).map(|error| format!("{error:#}")));
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}
