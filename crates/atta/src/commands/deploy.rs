use anyhow::Result;
use atta_client::deployments::DeploymentView;
use atta_field::deployments::{PRODUCTION, is_commit_id, stated};
use atta_text::english;

use crate::args::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::local::Need;
use crate::output::{print, print_json, safe};

#[derive(clap::Args)]
pub struct Args {
    /// The release's name, as its errors will have it
    release: String,
    /// The commit that it was built from; in a checkout, also a name such as HEAD [default: found from the release's name]
    #[arg(long, value_name = "SHA")]
    commit: Option<String>,
    /// The service that now runs it [default: all of the repository]
    #[arg(long, value_name = "NAME")]
    service: Option<String>,
    /// Where it runs
    #[arg(long, value_name = "NAME", default_value = PRODUCTION)]
    environment: String,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let (client, mut commit) = (Client::connect(global, Need::AnyWorker).await?, args.commit.unwrap_or_default());
    if let Ok(repository) = client.place.repository()
        && !(commit.is_empty() || is_commit_id(commit.trim()))
    {
        commit = repository.origin.find_commit(&commit).await.map_or(commit, Into::into);
    }
    let names = [&args.release, &commit, &args.service.unwrap_or_default(), &args.environment];
    let deployment = stated(names.map(String::as_str), &client.person().await, atta_client::now())?;
    client.bus.record_deployments(&client.repo, std::slice::from_ref(&deployment)).await?;
    let view = DeploymentView::new(&client.repo, deployment);
    if global.json {
        print_json(&view);
    } else {
        let DeploymentView { repo, release, commit, service, environment, .. } = view;
        print(&safe(&english!("cli.deployed", service = service.unwrap_or(repo), release, commit, environment)));
    }
    Ok(Exit::Done)
}
