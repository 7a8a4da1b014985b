"""Writes the dashboards as TypeScript for Grafana's types, and their queries as rules for promtool."""

import json
import re
import sys
from pathlib import Path

# In JSON, a string stands for an enum's member.
HEAD = """import type { Dashboard } from "@grafana/schema";
type Json<T> = T extends string ? `${T}` : T extends object ? { [K in keyof T]: Json<T[K]> } : T;
"""

folder, out = map(Path, sys.argv[1:])
texts = {file.stem: file.read_text() for file in folder.glob("*.json")}
typed = [f"export const {name}: Json<Dashboard> = {text}" for name, text in texts.items()]
(out / "dashboards.ts").write_text(HEAD + "".join(typed))
rules = [
    {
        "record": f"{name}:{panel['id']}:{target['refId']}",
        "expr": re.sub(r"\$__(range|rate_interval)", "5m", target["expr"]),
    }
    for name, text in texts.items()
    for panel in json.loads(text)["panels"]
    for target in panel["targets"]
]
assert rules
(out / "queries.json").write_text(json.dumps({"groups": [{"name": "panels", "rules": rules}]}))
