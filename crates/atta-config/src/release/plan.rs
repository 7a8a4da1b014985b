//! Makes the plan of a run from a release.

use std::collections::BTreeMap;

use atta_flow::definition::role::Files;
use atta_flow::definition::{AgentChoice, PlannedCheck, RoleSetup, RunPlan};
use atta_flow::features::candidates::{JUDGE, MAX_CANDIDATES};
use atta_text::english;
use atta_wire::{Problem, Problems};

use super::Release;
use crate::file::CONFIG_FILE;
use crate::schema::agents::{Agent, Billing};
use crate::schema::checks::Check;

impl Release {
    pub fn plan(&self, name: &str) -> Result<RunPlan, Problems> {
        let (flow, checks) = (self.flow(name)?, self.config.checks.all());
        if flow.endings.is_some() {
            return Err(
                Problem::new(english!("config.only_callable", name), english!("config.only_callable_hint")).into()
            );
        }
        let setup = |name: &str| {
            let choice = |(name, agent): (&str, Agent)| AgentChoice {
                agent: name.to_owned(),
                metered: agent.billing == Billing::Api,
            };
            let role = &self.roles[name];
            RoleSetup {
                agents: self.players(name).into_iter().map(choice).collect(),
                reviews: role.reviews,
                judges_criteria: role.judges_criteria(),
                writes: role.writes(),
                candidates: self.candidates(name),
                tests: role.only == Some(Files::Tests),
            }
        };
        let judge = flow.roles().any(|role| self.candidates(role) > 1).then_some(JUDGE);
        let roles: BTreeMap<String, RoleSetup> =
            flow.roles().chain(judge).map(|role| (role.to_owned(), setup(role))).collect();
        let checked = flow.takes_evidence() || flow.has_check_step();
        let set_up = self.config.checks.setup().is_some() && (checked || roles.values().any(|setup| setup.writes));
        let evidence = if flow.takes_evidence() { self.config.checks.for_evidence() } else { Vec::new() };
        let planned = |check: &Check| PlannedCheck {
            name: check.name.to_owned(),
            command: [check.run].into_iter().chain(check.focused).collect::<Vec<_>>().join("\n"),
            in_flow: flow.runs_check(check.name),
            selective: check.paths.is_some() && evidence.iter().all(|test| test.name != check.name),
        };
        Ok(RunPlan {
            checks: checks.iter().map(planned).collect(),
            has_checks: set_up || (checked && !checks.is_empty()),
            flow,
            roles,
            pools: self
                .config
                .roles
                .iter()
                .map(|(role, own)| (role.get_ref().as_str(), &own.pool))
                .chain([("", &self.config.pool)])
                .filter_map(|(role, pool)| Some((role.to_owned(), pool.clone()?.0)))
                .collect(),
            known_roles: self.roles.keys().cloned().collect(),
            publishing: self.config.publishing(self.template()),
        })
    }

    fn candidates(&self, role: &str) -> u32 {
        let count = self.config.roles.get(role).and_then(|settings| settings.candidates.as_ref());
        count.and_then(|count| u32::try_from(*count.get_ref()).ok()).unwrap_or(1)
    }

    pub(super) fn check_candidates(&self) -> Result<(), Problem> {
        for (name, settings) in &self.config.roles {
            let Some(count) = &settings.candidates else { continue };
            let message = if !(1..=i64::from(MAX_CANDIDATES)).contains(count.get_ref()) {
                english!("config.bad_candidates", most = MAX_CANDIDATES)
            } else if *count.get_ref() > 1 && self.roles.get(name.get_ref()).is_some_and(|role| !role.writes()) {
                english!("config.candidates_of_reader", name)
            } else {
                continue;
            };
            return Err(self.source(CONFIG_FILE).problem(count.span(), message, english!("config.candidates_hint")));
        }
        Ok(())
    }

    /// Returns a role's agent and then its fallback. Each comes with its name, and has the model that the role uses.
    pub fn players(&self, role: &str) -> Vec<(&str, Agent)> {
        self.config
            .agents
            .for_role(self.config.roles.get(role), self.roles.get(role).map(|role| role.tier).unwrap_or_default())
    }
}
