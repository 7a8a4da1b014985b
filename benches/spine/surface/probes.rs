//! Every command, API route and MCP tool, with what it needs. A test fails if one is missing here.

pub struct Probe {
    /// `atta ARGUMENTS`, `METHOD PATH BODY` or `tool NAME ARGUMENTS`. `$DONE` is a finished run.
    pub call: &'static str,
    /// A script that runs before each call and is not timed. What it prints becomes `$IT`. See `prepare.sh`.
    pub before: &'static str,
    pub only_reads: bool,
}

const fn reads(call: &'static str) -> Probe {
    Probe { call, before: "", only_reads: true }
}

const fn acts(call: &'static str, before: &'static str) -> Probe {
    Probe { call, before, only_reads: false }
}

/// These run in order. The reads come first, so that they see the colony as it was made.
pub const PROBES: &[Probe] = &[
    reads("atta ls"),
    reads("atta ls --mine"),
    reads("atta ls --json --limit 20"),
    reads("atta show $DONE"),
    reads("atta logs $DONE"),
    reads("atta diff $DONE"),
    reads("atta wait $DONE"),
    reads("atta cost $DONE"),
    reads("atta cost"),
    reads("atta cost --since 7d --by model"),
    reads("atta audit"),
    reads("atta stats"),
    reads("atta status"),
    reads("atta proposals"),
    reads("atta field"),
    reads("atta field tune"),
    reads("atta digest"),
    reads("atta why src/part0/module_1.py"),
    reads("atta canary status"),
    reads("atta console"),
    reads("atta console --list"),
    reads("atta completions bash"),
    reads("atta mcp"),
    reads("GET /api/v1/repos"),
    reads("GET /api/v1/inbox"),
    reads("GET /api/v1/runs"),
    reads("GET /api/v1/runs/$DONE"),
    reads("GET /api/v1/runs/$DONE/diff"),
    reads("GET /api/v1/runs/$DONE/transcript"),
    reads("GET /api/v1/field"),
    reads("GET /api/v1/field/location?scope=file&location=src/part0/module_1.py"),
    reads("GET /api/v1/why?thing=src/part0/module_1.py"),
    reads("GET /api/v1/proposals"),
    reads("GET /api/v1/status"),
    reads("GET /api/v1/stats"),
    reads("GET /api/v1/audit"),
    reads("GET /api/v1/cost"),
    reads("GET /api/v1/canary"),
    reads("GET /api/v1/openapi.json"),
    reads("tool list {}"),
    reads(r#"tool show {"run": "$DONE"}"#),
    reads("tool field {}"),
    reads(r#"tool why {"thing": "src/part0/module_1.py"}"#),
    reads(r#"tool logs {"run": "$DONE"}"#),
    reads("tool status {}"),
    reads(r#"tool wait {"run": "$DONE"}"#),
    reads(r#"tool diff {"run": "$DONE"}"#),
    reads(r#"tool cost {"run": "$DONE"}"#),
    acts("atta init --dry-run", ""),
    acts("atta setup", ""),
    acts("atta doctor --quick", ""),
    acts("atta loop --dry-run", ""),
    acts("atta run ../task.md --flow ask --detach", ""),
    acts("atta plan ../task.md --detach", "settle"),
    acts("atta investigate ../task.md --detach", "settle"),
    acts("atta fix $IT --dry-run", "settle; investigated"),
    acts("atta answer $IT yes --detach", "waiting ask"),
    acts("atta approve $IT --detach", "waiting choose"),
    acts("atta resume $IT --detach", "cancelled"),
    acts("atta revise $DONE -m More --detach", "settle"),
    acts("atta steer $IT More", "waiting ask"),
    acts("atta cancel $IT", "waiting ask"),
    acts("atta learn --dry-run", "settle"),
    acts("atta proposals accept $IT --detach", "proposed"),
    acts("atta proposals reject $IT", "proposed"),
    acts("atta deposit ../deposit.json", ""),
    acts("atta ingest ../lcov.info", ""),
    acts("atta observe coverage", ""),
    acts("atta integrate --dry-run", ""),
    acts("atta deploy 1.0 --commit HEAD", ""),
    acts("atta forget retired", ""),
    acts("atta pause", "atta unpause"),
    acts("atta unpause", "atta pause"),
    acts("atta eval build --out ../none.jsonl --since 0s", ""),
    acts("atta eval run ../tasks.jsonl --dry-run", "tasks"),
    acts("atta eval report", "evaluated"),
    acts("atta canary start --config ../next.toml", "no_canary"),
    acts("atta canary rollback", "canary"),
    acts("atta canary promote", "canary"),
    acts("atta canary revert", "canary; atta canary promote"),
    acts(r##"POST /api/v1/runs {"task": "# Do nothing much", "flow": "ask"}"##, ""),
    acts(r#"POST /api/v1/runs/$IT/answer {"text": "yes"}"#, "waiting ask"),
    acts("POST /api/v1/runs/$IT/approve {}", "waiting choose"),
    acts("POST /api/v1/runs/$IT/resume {}", "cancelled"),
    acts(r#"POST /api/v1/runs/$DONE/revise {"message": "More"}"#, "settle"),
    acts(r#"POST /api/v1/runs/$IT/steer {"text": "More"}"#, "waiting ask"),
    acts("POST /api/v1/runs/$IT/cancel {}", "waiting ask"),
    acts(r#"POST /api/v1/field/not-now {"scope": "file", "location": "src/part0/module_2.py", "reason": "Later"}"#, ""),
    acts(r#"POST /api/v1/field/not-now/undo {"scope": "file", "location": "src/part0/module_2.py"}"#, ""),
    acts("POST /api/v1/proposals/$IT/accept {}", "proposed"),
    acts("POST /api/v1/proposals/$IT/reject {}", "proposed"),
    acts("POST /api/v1/repo/pause {}", "atta unpause"),
    acts("POST /api/v1/repo/unpause {}", ""),
    acts("POST /api/v1/pause {}", "atta unpause"),
    acts("POST /api/v1/unpause {}", "atta pause"),
    acts(r#"POST /api/v1/stops/clear {"reason":"paused","message":""}"#, "atta unpause"),
    acts(r#"POST /api/v1/limits/day {"day_usd": 250}"#, ""),
    acts("POST /api/v1/canary/rollback {}", "canary"),
    acts("POST /api/v1/canary/promote {}", "canary"),
    acts(r##"tool start {"task": "# Do nothing much", "flow": "ask"}"##, ""),
    acts(r#"tool answer {"run": "$IT", "text": "yes"}"#, "waiting ask"),
    acts(r##"tool investigate {"report": "# The total is wrong"}"##, "settle"),
    acts(r##"tool plan {"task": "# Do a great deal"}"##, "settle"),
    acts(r#"tool revise {"run": "$DONE", "text": "More"}"#, "settle"),
    acts(r#"tool cancel {"run": "$IT"}"#, "waiting ask"),
    acts(r#"tool steer {"run": "$IT", "text": "More"}"#, "waiting ask"),
    // These grow with the colony by their nature, or stop it.
    acts("atta ls --json", "settle"),
    acts("atta gc", ""),
    acts("atta backup ../backup", "rm -f ../backup"),
    acts("atta down", "atta ls"),
    acts("atta serve", "atta down"),
    acts("atta restore ../backup --force", "atta down"),
];

/// `name` is a command such as `atta canary start`, a route such as `GET /api/v1/runs/{id}`, or `tool NAME`.
#[track_caller]
pub fn assert_probed(name: &str) {
    let is_probed = PROBES.iter().any(|probe| {
        let call = probe.call.replace("$DONE", "{id}").replace("$IT", "{id}");
        call.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '?']))
    });
    assert!(is_probed, "no benchmark times `{name}`: add it to benches/spine/surface/probes.rs");
}
