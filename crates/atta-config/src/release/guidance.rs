//! What a release tells a role about the repository.

use atta_flow::features::learning::INSTRUCTIONS;
use atta_flow::prompt::Guidance;
use atta_text::english;

use super::Release;
use super::paths::RULES;

impl Release {
    /// Returns the path and the text of `AGENTS.md` and `CLAUDE.md`.
    pub fn root_rules(&self) -> impl Iterator<Item = (&str, &str)> {
        let files = RULES.iter().filter_map(|path| self.files.get(&path.to_lowercase()));
        files.map(|file| (file.path.as_str(), file.text.as_str()))
    }

    pub fn guidance(&self, role: &str) -> Option<Guidance<'_>> {
        let general = self.criteria.iter().filter(|(_, criterion)| criterion.paths.is_empty());
        let general = general.map(|(path, criterion)| (path.as_str(), criterion.text.as_str()));
        let mut rules: Vec<(&str, &str)> = self.root_rules().chain(general).collect();
        // CLAUDE.md is often a link to AGENTS.md.
        rules.dedup_by_key(|(_, text)| *text);
        let checks = self.config.checks.all().into_iter().flat_map(|check| {
            let name =
                if check.dir.is_empty() { check.name.to_owned() } else { format!("{} (in {})", check.name, check.dir) };
            let focused = check.focused.map(|command| (english!("config.focused_check", name), command.to_owned()));
            let services = check.services.iter().map(|(service, settings)| {
                (
                    english!("config.needs_service", name, service),
                    format!(
                        "{}{}",
                        settings.run,
                        settings
                            .ready
                            .as_ref()
                            .map(|ready| english!("config.service_ready", ready))
                            .unwrap_or_default()
                    ),
                )
            });
            [(name.clone(), check.run.to_owned())].into_iter().chain(focused).chain(services).collect::<Vec<_>>()
        });
        let (configured, file) = (
            self.config.roles.get(role).map_or("", |settings| &settings.instructions),
            format!("{INSTRUCTIONS}{role}.md"),
        );
        Some(Guidance {
            role: self.roles.get(role)?,
            instructions: format!("{configured}\n\n{}", self.source(&file).text).trim().to_owned(),
            criteria: self.criteria.values().filter(|criterion| !criterion.paths.is_empty()).collect(),
            rules,
            checks: checks.collect(),
            template: self.template(),
            test_files: self.config.checks.test_patterns(),
        })
    }
}
