//! Results go to standard output, and everything else goes to standard error.

mod next_step;
pub mod progress;
pub mod run;
pub mod table;
mod terminal;
mod units;

pub use run::print_run;
pub use terminal::{print, print_json, safe, tell, warning, write};
pub use units::{age, ago, dollars, span};
