//! Has a remote colony's edge try the credentials of its repositories.

use atta_bus::Bus;
use atta_client::{DEFAULT_POOL, RepoClient};
use atta_text::english;
use atta_warden::stops::{Reason, state_lost};
use futures_util::{StreamExt, stream};

use super::examination::{Examination, Status};

const AT_ONCE: usize = 16;

impl Examination {
    /// Without `only`, it tries all repositories that an edge serves.
    pub(super) async fn served_repositories(&mut self, bus: &Bus, only: Option<&str>) {
        if bus.stops().await.is_ok_and(|known| known.stops.iter().any(|stop| Reason::of(stop) == Reason::StateLost)) {
            self.note("state", Status::Error, &state_lost().message, &format!("it clears {}", state_lost().lifts));
        }
        let workers = bus.workers().await.unwrap_or_default();
        let served = std::collections::BTreeSet::from_iter(workers.into_iter().flat_map(|worker| worker.repos));
        let repos = only.map_or_else(|| Vec::from_iter(served), |repo| vec![repo.to_owned()]);
        let check = async |repo: String| {
            let (pool, track) = (DEFAULT_POOL.to_owned(), atta_wire::STABLE_TRACK.to_owned());
            let client = RepoClient {
                via: atta_wire::Via::Cli,
                bus: bus.clone(),
                repo: (&repo).into(),
                pool,
                track,
                requester: String::new(),
            };
            (repo, client.check_access().await)
        };
        for (repo, access) in stream::iter(repos).map(check).buffered(AT_ONCE).collect::<Vec<_>>().await {
            self.test(&format!("access {repo}"), access, |()| english!("doctor.edge_has_access"));
        }
    }
}
