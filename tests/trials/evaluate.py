"""Builds a set of tasks from real repositories, and tries four agents on it. Only the true fix may score.

Usage: evaluate.py ATTA [NAME]...

TRIAL_TASKS is the size of each set. TRIAL_CLONES and TRIAL_KEEP are as for run.py.
"""

import json
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

from run import DEFAULTS, Failed, Trial, demand

PROJECTS = {
    "click": DEFAULTS["click"],
    "pflag": DEFAULTS["pflag"],
    "semver": ("https://github.com/dtolnay/semver", "8591f2344b52b31d85b538de58b76a676fe9ff90"),
}
# Linters do not judge a task, and their installations and caches are far larger than those of the tests.
CHECKS = {
    "click": {
        "setup": "uv sync --frozen --no-default-groups --group tests",
        "test": "uv run --no-sync pytest -q --junitxml=report.xml",
        "junit": "report.xml",
    },
    "pflag": {"test": "gotestsum --junitfile report.xml -- ./...", "junit": "report.xml"},
    "semver": {
        "setup": "cargo fetch",
        "test": """printf '[profile.default.junit]\\npath = "junit.xml"' >"$TMPDIR/n.toml" && """
        """cargo nextest run --no-fail-fast --tool-config-file "atta:$TMPDIR/n.toml\"""",
        "junit": "target/nextest/default/junit.xml",
    },
}
AGENTS = ("fix", "idle", "gut", "seek")
FIXED_FILE = re.compile(r"^index \w+\.\.(\w+).*\n--- .*\n\+\+\+ b/(.*)$", re.MULTILINE)


def write_agent(trial: Trial, name: str, tasks: list[dict[str, str]]) -> str:
    """Each agent can read only its own folder, so only `fix` has the patches."""
    folder = trial.work / name
    folder.mkdir()
    script = shutil.copy(Path(__file__).parent.parent / "support" / "eval-agent.sh", folder)
    for task in tasks:
        if name == "fix":
            (folder / f"{task['base_commit']}.patch").write_text(task["patch"] + task["test_patch"])
        else:
            wanted = "".join(f"{blob} {path}\n" for blob, path in FIXED_FILE.findall(task["patch"]))
            (folder / f"{task['base_commit']}.wanted").write_text(wanted)
    command = ["sh", str(script), name, str(trial.repo), trial.env["ATTA_HOME"]]
    config = trial.work / f"{name}.toml"
    config.write_text(f'[agents.default]\nkind = "command"\ncommand = {json.dumps(command)}\n')
    return f"--config={config}"


def evaluate(trial: Trial, checks: dict[str, str]) -> str:
    settings = "".join(f"{key} = {json.dumps(value)}\n" for key, value in checks.items())
    (trial.repo / "atta.toml").write_text(f"[checks]\n{settings}")
    file = trial.work / "tasks.jsonl"
    built, took = trial.atta(
        "eval", "build", "--parallel=1", f"--out={file}", f"--max={os.environ.get('TRIAL_TASKS', '3')}"
    )
    tasks = [json.loads(line) for line in file.read_text().splitlines()]
    row = f"{built['commits']} commits, {built['candidates']} candidates, {len(tasks)} tasks in {took} {built['left_out']}"
    print(row, file=sys.stderr)
    demand(tasks, "no commit made a task")
    configs = [write_agent(trial, name, tasks) for name in AGENTS]
    report, took = trial.atta("eval", "run", str(file), "--flow=solo", "--parallel=1", *configs)
    scores = {setup["name"]: (setup["resolved"], setup["judged"]) for setup in report["setups"]}
    wanted = {name: (len(tasks) if name == "fix" else 0, len(tasks)) for name in AGENTS}
    demand(scores == wanted, f"the agents resolved {scores}")
    return f"{row}; resolved {scores} in {took}"


def main() -> int:
    program, *wanted = sys.argv[1:]
    keep, clones, status = os.environ.get("TRIAL_KEEP"), os.environ.get("TRIAL_CLONES"), 0
    env = {name: value for name, value in os.environ.items() if name != "ATTA_NATS_URL"}
    for name in wanted or PROJECTS:
        address, commit = PROJECTS[name]
        work = Path(tempfile.mkdtemp(prefix=f"eval-{name}-", dir=keep)).resolve()
        trial = Trial(os.path.abspath(program), work, env | {"ATTA_HOME": str(work / "state")})
        try:
            trial.clone(os.path.abspath(Path(clones, name)) if clones else address, commit)
            if clones:
                trial.keep_git_local()
            print(f"{name}: {evaluate(trial, CHECKS[name])}")
        except Failed as error:
            print(f"FAILED {name}: {error}")
            status = 1
        finally:
            trial.end(keep=bool(keep))
    return status


if __name__ == "__main__":
    sys.exit(main())
