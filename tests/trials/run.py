"""Takes real repositories from `atta init` to a finished relay, and plants three faults on the way.

Usage: run.py ATTA [NAME | URL | PATH]...

TRIAL_CLONES names a folder with a clone of each default repository, under its name. TRIAL_KEEP names a folder in
which to leave each trial's checkout, state and output.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import faults

DEFAULTS = {
    "click": ("https://github.com/pallets/click", "2c8cd3ac958a7eb316d67f2d316c27086c4c0369"),
    "clack": ("https://github.com/bombshell-dev/clack", "adb6af9f5fb39408934323a7415beb46b63ecd9a"),
    "pflag": ("https://github.com/spf13/pflag", "5fdac2d16c16d60605cb8baa887e8c5c38ef623f"),
    "env_logger": ("https://github.com/rust-cli/env_logger", "365fb0199aa43ec10fb2047b22f4c9ceb6462e61"),
    "pytest": ("https://github.com/pytest-dev/pytest", "df87db7b0462fb764ef73fa00561adf8ad047572"),
}
TASK = (
    "# Add a remark\n\n## Goal\nA source file ends in a remark.\n\n## Acceptance criteria\n- [ ] The remark is there\n"
)
COLUMNS = ("Project", "Commit", "Regression", "Type or lint error", "Skipped test", "Relay", "Left out", "init", "run")

Json = dict[str, Any]


class Failed(Exception):
    """A requirement of a trial is not met."""


def demand(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failed(otherwise)


@dataclass
class Trial:
    program: str
    work: Path
    env: dict[str, str]

    @property
    def repo(self) -> Path:
        return self.work / "repo"

    def git(self, *words: str) -> str:
        return subprocess.run(["git", *words], cwd=self.repo, check=True, stdout=subprocess.PIPE, text=True).stdout

    def atta(self, *words: str) -> tuple[Json, str]:
        """Gives what the command printed, and how long it took."""
        started = time.monotonic()
        command = [self.program, *words, "--json"]
        done = subprocess.run(command, cwd=self.repo, env=self.env, check=False, stdout=subprocess.PIPE, text=True)
        (self.work / f"{words[0]}.json").write_text(done.stdout)
        said: Json = json.loads(done.stdout)
        demand("errors" not in said, f"atta {words[0]}: {said.get('errors')}")
        return said, f"{time.monotonic() - started:.0f} s"

    def clone(self, address: str, commit: str) -> None:
        self.repo.mkdir()
        self.git("clone", "--quiet", "--", address, ".")
        self.git("checkout", "--quiet", "-B", "main", commit)
        # With a remote, a run would open a pull request there.
        self.git("remote", "remove", "origin")

    def keep_git_local(self) -> None:
        """Local clones replace the network, so pre-commit must not fetch its hooks either."""
        wrapper = self.work / "local" / "bin" / "git"
        wrapper.parent.mkdir(parents=True)
        real = shlex.quote(shutil.which("git") or "git")
        wrapper.write_text(f'#!/bin/sh\nGIT_ALLOW_PROTOCOL=file exec {real} "$@"\n')
        wrapper.chmod(0o755)
        self.env |= {"PATH": f"{wrapper.parent}{os.pathsep}{self.env['PATH']}", "GOPROXY": "off"}

    def end(self, keep: bool) -> None:
        subprocess.run([self.program, "down"], cwd=self.repo, env=self.env, check=False, stdout=subprocess.DEVNULL)
        if not keep:
            # Go makes its module cache read-only.
            subprocess.run(["chmod", "-R", "u+w", self.work], check=True)
            shutil.rmtree(self.work)

    def script_agent(self, plan: faults.Plan) -> None:
        """This is the only change to what `atta init` wrote."""
        for number, files in enumerate(plan.rounds, start=1):
            for path, text in files.items():
                file = self.work / "agent" / f"round-{number}" / path
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(text)
        agent = shutil.copy(Path(__file__).with_name("agent.sh"), self.work / "agent")
        scripted = f'kind = "command"\ncommand = {json.dumps(["sh", str(agent)])}'
        config = self.repo / "atta.toml"
        config.write_text(config.read_text().replace('kind = "claude"', scripted, 1))

    def run(self, row: dict[str, str]) -> None:
        """Fills in the row as far as the trial gets."""
        row["Commit"] = self.git("rev-parse", "--short=10", "HEAD").strip()
        proposal, row["init"] = self.atta("init")
        row["Left out"] = ", ".join(left["name"] for left in proposal["left_out"]) or "nothing"
        trial = proposal["trial"]
        demand(not trial["not_made"] and not trial["blocks_runs"], f"init: {trial['not_made'] or proposal['warnings']}")
        demand(not self.git("status", "--porcelain", "--ignored", "--", ":!atta.toml", ":!.atta"), "init left files")

        plan = faults.plan(self.repo, self.git("ls-files", "-z").split("\0"))
        print(f"The faults go into {plan.function} in {plan.source}, and the test {plan.test}.", file=sys.stderr)
        self.script_agent(plan)
        (self.work / "task.md").write_text(TASK)
        run, row["run"] = self.atta("run", str(self.work / "task.md"))
        row["Relay"] = run["state"]
        judge(plan, run, row)

        changed = self.git("diff", "--name-only", "main", run["branch"]).split()
        demand(changed == [plan.source], f"the branch changes {changed}")
        ending = plan.remark + ("\n" if proposal["format"] else "\n\n\n")
        demand(self.git("show", f"{run['branch']}:{plan.source}").endswith(ending), "the change is not as formatted")


def judge(plan: faults.Plan, run: Json, row: dict[str, str]) -> None:
    """Checks that each fault was sent back by the right check, and that the harmless change was not sent back."""
    rounds = [step for step in run["steps"] if step["step"] == "checks"]
    failed = [{check["name"]: check for check in step["checks"] if check["status"] == "failed"} for step in rounds]
    verdicts = [step["verdict"] for step in rounds]
    demand(verdicts == ["fail", "fail", "fail", "pass"], f"the checks said {verdicts}. {run['message']}")
    regression, lint, skip, _ = failed

    demand(regression.get("test", {}).get("failed_tests"), "no test failed at the regression")
    row["Regression"] = f"test ({len(regression['test']['failed_tests'])} failed)"
    demand(set(lint) & set(plan.language.linters), f"the type or lint error failed {list(lint)}")
    row["Type or lint error"] = ", ".join(lint)
    lost = skip.get("test", {}).get("lost_tests", [])
    demand(lost and all(plan.test in name for name in lost), f"at the skip of {plan.test}, atta missed {lost}")
    row["Skipped test"] = f"test ({len(lost)} lost)"
    demand(run["state"] == "done", f"the run is {run['state']}: {run['message']}")


def attempt(program: str, wanted: str, work: Path) -> tuple[dict[str, str], str | None]:
    """Gives the table's row, and what went wrong."""
    address, commit = DEFAULTS.get(wanted, (os.path.abspath(wanted) if os.path.isdir(wanted) else wanted, "HEAD"))
    if wanted in DEFAULTS and (clones := os.environ.get("TRIAL_CLONES")):
        address, commit = os.path.abspath(Path(clones, wanted)), "HEAD"
    env = {name: value for name, value in os.environ.items() if name != "ATTA_NATS_URL"}
    trial, row = Trial(program, work, env | {"ATTA_HOME": str(work / "state")}), {"Project": Path(address).name}
    try:
        trial.clone(address, commit)
        if os.path.isdir(address):
            trial.keep_git_local()
        trial.run(row)
    except (Failed, AssertionError, subprocess.CalledProcessError, json.JSONDecodeError) as error:
        return row, f"{row['Project']}: {error}"
    finally:
        trial.end(keep=bool(os.environ.get("TRIAL_KEEP")))
    return row, None


def main() -> int:
    program, *wanted = sys.argv[1:]
    keep = os.environ.get("TRIAL_KEEP")
    table, errors = [list(COLUMNS)], []
    for name in wanted or DEFAULTS:
        print(f"\n== {name}", file=sys.stderr)
        work = Path(tempfile.mkdtemp(prefix=f"trial-{Path(name).name}-", dir=keep)).resolve()
        row, error = attempt(os.path.abspath(program), name, work)
        table.append([row.get(column, "-") for column in COLUMNS])
        errors += [error] if error else []
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        print("  ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True)).rstrip())
    print(*(f"FAILED {error}" for error in errors), sep="\n")
    return 1 if errors else 0


if __name__ == "__main__":
    sys.exit(main())
