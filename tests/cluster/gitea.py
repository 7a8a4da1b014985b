"""A real Gitea on the node's address. It ends with the cluster."""

import json
import os
import shutil
import subprocess
from base64 import b64encode
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

from shell import run, until

SETTINGS = """
RUN_USER = nobody
WORK_PATH = {home}
[server]
HTTP_ADDR = {address}
ROOT_URL = http://{address}:3000/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
"""


class Gitea:
    def __init__(self, home: Path, address: str) -> None:
        self.url = f"http://{address}:3000"
        home.mkdir()
        # Gitea refuses to run as root, and other users may be unable to reach the tools folder.
        program = shutil.copy(str(shutil.which("gitea")), home)
        (home / "app.ini").write_text(SETTINGS.format(home=home, address=address))
        run("chown", "-R", "nobody", str(home))
        gitea = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
        gitea += [str(program), "--config", str(home / "app.ini")]
        env = {"HOME": str(home), "USER": "nobody", "PATH": os.defpath}
        run(*gitea, "migrate", env=env)
        self.tokens = {}
        for user in ["team", "atta"]:
            account = [*gitea, "admin", "user"]
            run(
                *account,
                "create",
                f"--username={user}",
                f"--email={user}@example.test",
                "--admin",
                "--random-password",
                "--must-change-password=false",
                env=env,
            )
            token = run(*account, "generate-access-token", f"--username={user}", "--scopes=all", "--raw", env=env)
            self.tokens[user] = token.strip()
        with (home / "log").open("w") as log:
            subprocess.Popen([*gitea, "web"], env=env, stdout=log, stderr=log)
        until("Gitea answers", lambda: self.api("version"))

    def api(self, path: str, body: object = None) -> Any:
        headers = {"Authorization": f"token {self.tokens['team']}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        with urlopen(Request(f"{self.url}/api/v1/{path}", data, headers), timeout=60) as reply:
            return json.load(reply)

    def create(self, repo: str) -> dict[str, str]:
        """Gives the `[forge]` table for a new repository."""
        self.api("user/repos", {"name": repo, "auto_init": True, "default_branch": "main"})
        self.commit(repo, "tests/test_base.sh", "true\n")
        self.api(f"repos/team/{repo}/labels", {"name": "atta", "color": "#000000"})
        return {"kind": "gitea", "url": self.url, "repo": f"team/{repo}", "ci": "none", "poll": "3s"}

    def commit(self, repo: str, path: str, content: str) -> None:
        self.api(f"repos/team/{repo}/contents/{path}", {"content": b64encode(content.encode()).decode()})

    def file(self, repo: str, title: str) -> None:
        labels = [label["id"] for label in self.api(f"repos/team/{repo}/labels") if label["name"] == "atta"]
        self.api(f"repos/team/{repo}/issues", {"title": title, "body": f"Write {title}.txt.", "labels": labels})

    def changes(self, repo: str, title: str) -> list[list[str]]:
        """Gives the files of each pull request for a ticket."""
        pulls = self.api(f"repos/team/{repo}/pulls?state=all&limit=50")
        return [
            sorted(file["filename"] for file in self.api(f"repos/team/{repo}/pulls/{pull['number']}/files"))
            for pull in pulls
            if title in pull["title"]
        ]
