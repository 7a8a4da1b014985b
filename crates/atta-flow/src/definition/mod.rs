//! What users define in a release: flows, roles and review criteria.

pub mod criteria;
mod effect;
mod flow;
mod gate;
pub mod observer;
mod parse;
mod plan;
mod publishing;
pub mod role;
mod source;
mod step;
mod verdict_schema;

pub use self::effect::Effect;
pub use self::flow::{Bound, Edge, Flow, Kind, Step, Target};
pub use self::gate::Gate;
pub use self::parse::file::Known;
pub(crate) use self::plan::StepContext;
pub use self::plan::{AgentChoice, Context, PlannedCheck, RoleSetup, RunPlan};
pub use self::publishing::{Ci, ForgeRules, Person, Publishing};
pub use self::source::Source;
pub(crate) use self::step::Decider;
pub use self::step::{Action, Builtin, Selection};
