use std::sync::atomic::{AtomicU32, Ordering};

use super::*;

fn tree(excused: bool) -> Tree {
    Tree {
        stop: CancellationToken::new(),
        pulses: Pulses::default(),
        first_delay: Duration::from_micros(100),
        excused: Arc::new(move || excused),
    }
}

fn steady(starts: &Arc<AtomicU32>) -> Child {
    Child::job("steady", starts, |starts, _| async move {
        starts.fetch_add(1, Ordering::SeqCst);
        std::future::pending().await
    })
}

#[tokio::test]
async fn a_job_that_panics_fails_or_is_stuck_is_started_again_and_its_idle_sibling_is_not() {
    let (starts, sibling, tree) = (Arc::new(AtomicU32::new(0)), Arc::default(), tree(false));
    let shaky = Child::job("shaky", &starts, |starts, scope| async move {
        match starts.fetch_add(1, Ordering::SeqCst) {
            0 => panic!("on purpose"),
            1 => anyhow::bail!("on purpose"),
            2 => {
                let _working = crate::runtime::activity::working("a knot", Duration::from_millis(20));
                std::future::pending().await
            }
            _ => scope.stop.cancel(),
        }
        Ok(())
    });
    run(vec![Child::group("group", vec![shaky, steady(&sibling)])], tree.clone()).await.unwrap();
    assert_eq!((starts.load(Ordering::SeqCst), sibling.load(Ordering::SeqCst)), (4, 1));
    let shaky = tree.pulses.read().remove(1);
    assert_eq!((&*shaky.path, shaky.restarts), ("group/shaky", 3));
    assert!(shaky.last_failure.contains("stuck") && shaky.last_failure.ends_with("a knot"), "{shaky:?}");
}

#[tokio::test]
async fn failures_go_up_the_tree_and_end_the_process_unless_the_broker_is_away() {
    for (excused, expected) in [(false, (30, 3)), (true, (50, 1))] {
        let (starts, sibling) = (Arc::new(AtomicU32::new(0)), Arc::default());
        let broken = Child::job("broken", &starts, |starts, scope| async move {
            anyhow::ensure!(starts.fetch_add(1, Ordering::SeqCst) == 49, "on purpose");
            scope.stop.cancel();
            Ok(())
        });
        let ending = run(vec![Child::group("group", vec![broken, steady(&sibling)])], tree(excused)).await;
        assert_eq!((starts.load(Ordering::SeqCst), sibling.load(Ordering::SeqCst)), expected);
        let cause = "the worker gives up: group has failed 3 times: group/broken has failed 10 times: on purpose";
        assert_eq!(ending.err().map(|error| error.to_string()), (!excused).then(|| cause.to_owned()));
    }
}
