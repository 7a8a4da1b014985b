use anyhow::Result;
use atta_flow::view::RunView;

use super::{Global, Which};
use crate::client::Client;
use crate::exit::Exit;
use crate::local::Need;
use crate::output::run::history;
use crate::output::{print, print_run};

pub async fn run(which: Which, global: &Global) -> Result<Exit> {
    let run = Client::connect(global, Need::Look).await?.find(&which.run).await?.run;
    if !global.json && !run.visits.is_empty() {
        print(&format!("{}\n", history(&RunView::of(&run))));
    }
    print_run(&run, global);
    Ok(Exit::Done)
}
