//! Checks all of a release's definitions, and not only those that one flow uses.

use atta_text::english;
use atta_wire::{Problem, Problems};

use super::Release;
use crate::file::CONFIG_FILE;

impl Release {
    /// Checks that every flow is valid, that no reading role may write, and that the budgets agree.
    pub fn audit(&self) -> Result<(), Problems> {
        let check = |name| Ok::<_, Problems>(self.flow(name)?.check_size(name)?);
        let mut problems: Vec<Problem> =
            self.flows().filter_map(|flow| check(flow).err()).flat_map(|found| found.0).collect();
        let builtin = Self::parse(Self::assemble([])?)?;
        for (name, role) in self.roles.iter().filter(|(_, role)| role.writes()) {
            if role.reviews || role.observes || builtin.roles.get(name).is_some_and(|own| !own.writes()) {
                let problem =
                    Problem::new(english!("config.must_only_read", name), english!("config.must_only_read_hint"));
                problems.push(problem.at(&format!(".atta/roles/{name}.toml"), 0));
            }
        }
        for pair in self.config.limits.nested().into_iter().filter(|pair| pair[0].1 > pair[1].1) {
            let message = english!(
                "config.limits_disagree",
                lower = pair[0].0,
                lower_usd = pair[0].1.to_string(),
                upper = pair[1].0,
                upper_usd = pair[1].1.to_string()
            );
            problems.push(Problem::new(message, english!("config.limits_disagree_hint")).at(CONFIG_FILE, 0));
        }
        problems.dedup();
        if problems.is_empty() { Ok(()) } else { Err(Problems(problems)) }
    }
}
