use std::future::pending;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{anyhow, bail, ensure};
use atta_wire::{Backoff, Message, Presence};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::activity::{self, Activity};
use crate::{Child, Health, Policy, Registry, Rules, Supervision, on_own_thread, run, until_done};

const NEVER_STUCK: Duration = Duration::from_secs(3600);
const SOON_STUCK: Duration = Duration::from_millis(200);
const UNHEALTHY_AFTER: u32 = 3;
const GIVE_UP_AFTER: u32 = 6;

type Count = Arc<AtomicU32>;

fn supervision(stuck_after: Duration, outage: bool) -> Supervision {
    let delays = Backoff { first: Duration::from_micros(10), longest: Duration::from_secs(60) };
    let rules =
        Rules { delays, unhealthy_after: UNHEALTHY_AFTER, give_up_after: GIVE_UP_AFTER, ..Rules::new(stuck_after) };
    let (stop, registry) = (CancellationToken::new(), Registry::default());
    Supervision { stop, registry, rules, is_outage: Arc::new(move || outage), report: |_, _| {} }
}

fn idle_child(starts: &Count) -> Child {
    Child::essential("idle", starts, |starts, _| async move {
        starts.fetch_add(1, SeqCst);
        activity::idle(pending()).await
    })
}

#[tokio::test]
async fn a_child_that_panics_fails_or_hangs_is_restarted_and_its_idle_sibling_is_not() {
    let (causes, sibling, tree) = (Arc::new(Mutex::new(Vec::new())), Count::default(), supervision(SOON_STUCK, false));
    let shaky =
        Child::helper("shaky", &(causes.clone(), tree.registry.clone()), |(causes, registry), scope| async move {
            let own = registry.actors().into_iter().find(|actor| actor.path == "group/shaky").unwrap();
            causes.lock().push(own.last_failure);
            match own.restarts {
                0 => panic!("on purpose"),
                1 => bail!("on purpose"),
                2 => pending().await,
                3 => {
                    let _working = activity::working("a knot");
                    pending().await
                }
                _ => scope.stop.cancel(),
            }
            Ok(())
        });
    run(vec![Child::group("group", vec![shaky, idle_child(&sibling)])], tree).await.unwrap();
    let stuck = "it is stuck, with no progress for 200ms";
    assert_eq!(*causes.lock(), ["", "it panicked: on purpose", "on purpose", stuck, &format!("{stuck} at a knot")]);
    assert_eq!(sibling.load(SeqCst), 1);
}

/// Runs a child that fails until its `last` start. Returns the health that each start saw, and the tree's error.
async fn keep_failing(policy: Policy, outage: bool, last: u32) -> (Vec<Health>, Option<String>) {
    let (seen, sibling, tree) = (Arc::new(Mutex::new(Vec::new())), Count::default(), supervision(NEVER_STUCK, outage));
    let (log, registry) = (seen.clone(), tree.registry.clone());
    let broken = Child::job("broken", policy, move |scope| {
        log.lock().push(registry.health());
        let is_last = log.lock().len() == last as usize;
        async move {
            ensure!(is_last, "on purpose");
            scope.stop.cancel();
            Ok(())
        }
    });
    let ending = run(vec![Child::group("group", vec![idle_child(&sibling), broken])], tree).await;
    assert_eq!(sibling.load(SeqCst), 1, "a sibling is never restarted");
    (seen.lock().clone(), ending.err().map(|error| error.to_string()))
}

#[tokio::test]
async fn only_an_essential_child_makes_the_process_unhealthy_and_then_ends_it() {
    let many = 2 * GIVE_UP_AFTER;
    let (health, error) = keep_failing(Policy::Essential, false, many).await;
    assert_eq!(error.unwrap(), format!("group/broken has failed {GIVE_UP_AFTER} times: on purpose"));
    assert_eq!(health.len() as u32, GIVE_UP_AFTER);
    assert_eq!(health.iter().position(|health| *health == Health::Failing), Some(UNHEALTHY_AFTER as usize));

    for (policy, outage, worst) in [(Policy::Helper, false, Health::Degraded), (Policy::Essential, true, Health::Ok)] {
        let (health, error) = keep_failing(policy, outage, many).await;
        assert_eq!((health.len() as u32, health.iter().max(), error), (many, Some(&worst), None), "{policy}");
    }
}

#[test]
fn the_process_is_healthy_again_once_the_child_lasts() {
    let registry = Registry::default();
    let start = || registry.started("engine/conductor", Some(Policy::Essential), Activity::new(NEVER_STUCK));
    start();
    registry.failed("engine/conductor", "a private cause", Some(Duration::ZERO));
    assert_eq!(registry.lines(), "engine/conductor essential failing restarts=1\n");
    start();
    assert_eq!(registry.health(), Health::Ok);
}

#[tokio::test]
async fn a_session_outlives_the_child_that_started_it_and_its_failure_is_recovered() {
    let (cause, tree) = (Arc::new(Mutex::new(String::new())), supervision(NEVER_STUCK, false));
    let with = (Count::default(), CancellationToken::new(), cause.clone());
    let lane = Child::helper("lane", &with, |(starts, restarted, cause), scope| async move {
        if starts.fetch_add(1, SeqCst) > 0 {
            restarted.cancel();
            return pending().await;
        }
        let session = on_own_thread(async move {
            restarted.cancelled().await;
            panic!("on purpose")
        });
        let stop = scope.stop.clone();
        let recover = move |why| async move {
            *cause.lock() = why;
            stop.cancel();
            Ok(())
        };
        scope.spawn_with_recovery("step", session, recover).await?;
        bail!("the lane fails")
    });
    run(vec![lane], tree).await.unwrap();
    assert_eq!(*cause.lock(), "it panicked: on purpose");
}

/// The test's runtime has one thread, so it would deadlock if the work blocked that thread.
#[tokio::test]
async fn blocking_work_on_its_own_thread_delays_no_other_task() {
    let ((release, blocked), (began, has_begun)) = (mpsc::channel(), oneshot::channel());
    let work = on_own_thread(async move {
        began.send(()).unwrap();
        blocked.recv_timeout(Duration::from_secs(60))
    });
    let other = async { release.send(has_begun.await.is_ok()) };
    assert_eq!(tokio::join!(work, other).0.unwrap(), Ok(true));
}

#[tokio::test]
async fn a_command_is_restarted_until_it_has_a_result() {
    let starts = Count::default();
    let work = move || {
        let start = starts.fetch_add(1, SeqCst);
        async move { if start == 0 { Err(anyhow!("on purpose")) } else { Ok(start) } }
    };
    assert_eq!(until_done("loop", NEVER_STUCK, |_, _| {}, work).await.unwrap(), 1);
}

#[tokio::test]
async fn a_heartbeat_fits_into_one_message_and_keeps_what_is_wrong() {
    let (registry, activity) = (Registry::default(), Activity::new(NEVER_STUCK));
    let paths = || (0..10_000).map(|number| format!("edge/repository-{number}/follower"));
    for path in paths().chain(["presence".to_owned()]) {
        registry.started(&path, Some(Policy::Helper), Activity::new(NEVER_STUCK));
    }
    registry.failed("edge/repository-9999/follower", "down", None);
    registry.started("edge/repository-9998/follower", Some(Policy::Helper), activity.clone());
    let _working = activity.during(async { activity::working("a poll") }).await;
    let shown: Vec<_> = registry.actors().into_iter().map(|actor| actor.path).collect();
    assert_eq!(
        shown[shown.len() - 3..],
        ["edge/repository-9998/follower", "edge/repository-9999/follower", "presence"]
    );

    paths().for_each(|path| registry.failed(&path, &"障".repeat(1000), None));
    assert!(Presence { actors: registry.actors(), ..Presence::default() }.encoded_len() < 1_000_000);
}
