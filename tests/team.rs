//! The team's rules, skills and MCP servers. `backends` shows that the real CLIs get them.

use crate::support::{World, assert_has};

#[test]
fn doctor_says_what_roles_get_and_a_server_that_cannot_work_fails_the_run() {
    let mut world = World::new("").alone();
    world.put("shop/.claude/settings.json", "{}");
    world.put("shop/skills/deploy/SKILL.md", "---\ndisable-model-invocation: true\n---\n");
    world.sh("mkdir -p .claude/skills && ln -s ../../skills/deploy .claude/skills/deploy");
    world.equip();
    let said = world.atta(&["doctor", "--quick"]).exit(0).out;
    for line in [
        "rules: every role gets CLAUDE.md, docs/style.md",
        "work in: pay/AGENTS.md, web/CLAUDE.md",
        "roles are pointed to docs/contributing.md",
        "CLAUDE.md imports `~/mine.md`, which is left off",
        "skills: tax, ship",
        "`deploy` is left off",
        "mcp: `docs` from .mcp.json, for the agent default",
        "no agent's `mcp` names them: unused",
        "sub-agents from the repository: .claude/settings.json",
    ] {
        assert_has(&said, line);
    }

    world.configure_more("skills = false");
    let run = world.run(0);
    assert_eq!(world.input(&run, "artist-1")["mcp"]["docs"]["command"], "sh");
    assert!(!world.prompt(&run, "artist-1").contains("tax skill"));

    world.env.retain(|(name, _)| name != "DOCS_SHELF");
    assert_has(world.atta(&["doctor", "--quick"]).exit(2).out, "needs the variable DOCS_SHELF");
    world.put("shop/atta.toml", world.read("shop/atta.toml").replace("['docs']", "['dosc']"));
    assert_has(&world.run(1)["message"], "did you mean `docs`?");
}
