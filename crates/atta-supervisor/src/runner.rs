//! The actor that runs one child's work. The work is a task that the actor owns, so the actor can always stop it.

use ractor::{Actor, ActorProcessingErr, ActorRef};
use tokio_util::task::AbortOnDropHandle;

use crate::activity::Activity;
use crate::child::Work;
use crate::isolate::catch_panic;

pub(crate) struct Runner;

impl Actor for Runner {
    /// The actor's only message says how the work has ended.
    type Msg = Result<(), String>;
    type State = AbortOnDropHandle<()>;
    type Arguments = (Activity, Work);

    async fn pre_start(
        &self,
        myself: ActorRef<Self::Msg>,
        (activity, work): Self::Arguments,
    ) -> Result<Self::State, ActorProcessingErr> {
        // The work and its watcher are separate tasks, so work that blocks its thread is also seen to be stuck.
        let work = AbortOnDropHandle::new(tokio::spawn(activity.clone().during(catch_panic(work))));
        Ok(AbortOnDropHandle::new(tokio::spawn(async move {
            let ending = tokio::select! {
                ending = work => ending.unwrap_or_else(|error| Err(error.into())).map_err(|error| format!("{error:#}")),
                cause = activity.stuck() => Err(cause),
            };
            let _ = myself.cast(ending);
        })))
    }

    async fn handle(
        &self,
        myself: ActorRef<Self::Msg>,
        ending: Self::Msg,
        _: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        ending?;
        myself.stop(None);
        Ok(())
    }
}
