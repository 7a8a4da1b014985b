//! The built-in flows, roles and prices, in the same form as a repository's own files.

macro_rules! files {
    (flows: [$($flow:literal),*], roles: [$($role:literal),*]) => {&[
        files!("prices.toml"),
        $(files!("flows/", $flow, ".toml"),)*
        $(files!("roles/", $role, ".md"), files!("roles/", $role, ".toml"),)*
    ]};
    ($($part:literal),*) => { (concat!(".atta/", $($part),*), include_str!(concat!("../../builtin/", $($part),*))) };
}

pub(super) const BUILTIN: &[(&str, &str)] = files! {
    flows: [
        "relay", "quick", "solo", "follow", "resolve", "work-item",
        "plan", "integrate", "locate", "investigate", "learn", "propose"
    ],
    roles: [
        "director", "curator", "artist", "critic", "editor", "judge",
        "test-case-author", "implementer", "code-reviewer", "pr-reviewer", "evidence-collector",
        "planner", "plan-reviewer", "integrator", "locator", "quality", "learner",
        "ticket-analyst", "code-investigator", "hypothesis-builder", "falsifier", "fix-planner", "reporter", "task-writer"
    ]
};
