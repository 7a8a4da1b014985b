//! Proposes checks for Maven and Gradle projects.

use atta_text::english;

use super::folder::Folder;
use super::proposal::{Check, Proposal};
use super::usage::Usage;

const TEST_FILES: &[&str] = &["**/src/test/**"];

fn program(folder: &Folder, wrapper: &str, plain: &str) -> String {
    if folder.has(wrapper) { format!("./{wrapper}") } else { plain.to_owned() }
}

pub fn maven(folder: &Folder, _: &Usage) -> Option<Proposal> {
    let mut proposal = folder.has("pom.xml").then(|| Proposal::of(english!("init.maven"), TEST_FILES))?;
    // Java ignores HOME when it looks for the home folder.
    let maven = format!(r#"{} -B -q -Dmaven.repo.local="$HOME/.m2/repository""#, program(folder, "mvnw", "mvn"));
    let pom = folder.text("pom.xml");
    let phase = if pom.contains("maven-failsafe-plugin") { "verify" } else { "test" };
    // With only --fail-at-end, Maven would skip the modules that depend on a module with a failing test.
    let run = format!(
        "{maven} {phase} -DtrimStackTrace=false -Dmaven.test.failure.ignore=true -Dsurefire.skipAfterFailureCount=0"
    );
    proposal.checks.push(Check::tests(run, Some("**/target/*-reports/TEST-*.xml")));
    for linter in ["checkstyle", "pmd"].into_iter().filter(|name| pom.contains(&format!("maven-{name}-plugin"))) {
        proposal.checks.push(Check::lint(linter, format!("{maven} {linter}:check")));
    }
    proposal.checks.extend(pom.contains("spotless-maven").then(|| Check::format(format!("{maven} spotless:apply"))));
    Some(proposal)
}

pub fn gradle(folder: &Folder, _: &Usage) -> Option<Proposal> {
    let found = folder.has_prefix(&["build.gradle", "settings.gradle", "gradlew"]);
    let mut proposal = found.then(|| Proposal::of(english!("init.gradle"), TEST_FILES))?;
    let gradle = format!(r#"{} --no-daemon -g "$HOME/.gradle""#, program(folder, "gradlew", "gradle"));
    let build = folder.text("build.gradle") + &folder.text("build.gradle.kts");
    let report = Some("**/build/test-results/**/TEST-*.xml");
    proposal.checks.push(Check::tests(format!("{gradle} test --continue"), report));
    if ["checkstyle", "pmd", "spotbugs", "detekt", "ktlint"].iter().any(|plugin| build.contains(plugin)) {
        proposal.checks.push(Check::lint("lint", format!("{gradle} check -x test --continue")));
    }
    proposal.checks.extend(build.contains("spotless").then(|| Check::format(format!("{gradle} spotlessApply"))));
    Some(proposal)
}
