use anyhow::Result;
use atta_bus::{Journal, Sender};
use atta_client::proposals::{ProposalState, ProposalView, decide, list, runs};
use atta_text::english;
use serde_json::json;

use crate::args::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::follow::Detach;
use crate::local::Need;
use crate::output::{print, print_json, safe, tell};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Also list those that have been accepted or rejected
    #[arg(long)]
    all: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Check all definitions with the change, and offer it as a pull request or a branch
    Accept {
        /// The proposal's id, or any unambiguous start of it
        id: String,
        /// Check the change, and offer nothing
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        detach: Detach,
    },
    /// Reject a proposal permanently
    Reject {
        /// The proposal's id, or any unambiguous start of it
        id: String,
        /// Why it is rejected; later runs of `atta learn` see this
        #[arg(long)]
        reason: Option<String>,
    },
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let client = Client::connect(global, if args.action.is_some() { Need::OwnWorker } else { Need::AnyWorker }).await?;
    let repo_client = client.repo_client().await;
    let (id, state) = match args.action {
        None => {
            return Ok(show(
                list(&runs(&client.bus, &client.repo, &client.index().await?, !args.all).await?),
                args.all,
                global,
            ));
        }
        Some(Action::Accept { id, dry_run, detach }) => {
            match decide(&repo_client, &client.index().await?, Sender::Operator, &id, true, "", dry_run).await? {
                Some(key) => return detach.then(client, Journal::new(key), global).await,
                None => (id, "acceptable"),
            }
        }
        Some(Action::Reject { id, reason }) => {
            decide(
                &repo_client,
                &client.index().await?,
                Sender::Operator,
                &id,
                false,
                &reason.unwrap_or_default(),
                false,
            )
            .await?;
            (id, "rejected")
        }
    };
    if global.json {
        print_json(&json!({"id": id, "state": state}))
    } else {
        print(&safe(&english!("cli.proposal_decided", id, state)))
    }
    Ok(Exit::Done)
}

fn show(mut proposals: Vec<ProposalView>, all: bool, global: &Global) -> Exit {
    proposals.retain(|proposal| all || proposal.state == ProposalState::Open);
    let describe = |proposal: &ProposalView| {
        let sources = proposal.sources.iter().map(|one| format!("  - {} ({}): {}\n", one.author, one.origin, one.text));
        let ProposalView { id, state, title, diff, .. } = proposal;
        safe(&english!("cli.proposal", id, state, title, diff, sources = sources.collect::<String>()))
    };
    match proposals.is_empty() {
        _ if global.json => print_json(&proposals),
        true => tell(&english!("cli.no_proposals")),
        false => {
            print(&proposals.iter().map(describe).collect::<Vec<_>>().join("\n"));
            tell(&english!("cli.decide_proposals"));
        }
    }
    Exit::Done
}
