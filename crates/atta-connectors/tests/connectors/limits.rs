use std::time::Duration;

use atta_connectors::Error;
use atta_connectors::forge::Topic;
use atta_testbed::{self as bed, Fault, Hosting, MockForge};
use jiff::Timestamp;

use crate::trackers::{on_forge, tracker};
use crate::{forge, new_pull, open};

const HALF_AN_HOUR: Duration = Duration::from_secs(1800);

#[tokio::test]
async fn after_a_rate_limit_error_nothing_more_is_sent() {
    for (fault, seconds) in [(Fault::SecondaryLimit, 60), (Fault::TryAgain, 60), (Fault::TooMany { seconds: 900 }, 900)]
    {
        let (host, before) = (MockForge::github(), Timestamp::now());
        let forge = forge(&host);
        host.fail_next(fault);
        let Err(Error::Limited { until }) = forge.open_pulls().await else { panic!("{fault:?} was not a limit") };
        assert!((before..=Timestamp::now()).contains(&(until - Duration::from_secs(seconds))));
        assert_eq!(forge.threads(1).await, Err(Error::Limited { until }));
        assert_eq!(host.counts().all, 1);
    }
}

#[tokio::test]
async fn a_used_up_limit_blocks_requests_until_it_resets() {
    for (start, left) in [MockForge::github, MockForge::gitlab].into_iter().flat_map(|start| [(start, 0), (start, 1)]) {
        let (host, before) = (start(), Timestamp::now());
        let forge = forge(&host);
        host.set_allowance(left, HALF_AN_HOUR);
        assert_eq!(forge.open_pulls().await.is_ok(), left == 1);
        assert!(matches!(forge.open_pulls().await, Err(Error::Limited { until }) if until > before + HALF_AN_HOUR / 2));
        assert_eq!(host.counts().all, 1);
    }
}

#[tokio::test]
async fn graphql_gives_its_refusals_with_a_200() {
    let host = MockForge::github();
    assert!(matches!(forge(&host).threads(1).await, Err(Error::NotFound(_))));
    host.set_allowance(0, HALF_AN_HOUR);
    assert!(matches!(forge(&host).threads(1).await, Err(Error::Limited { .. })));
}

#[tokio::test]
async fn an_idle_poll_costs_no_allowance_and_still_sees_a_change() {
    let host = MockForge::github();
    let forge = forge(&host);
    host.set_page_size(1);
    let oldest = open(&host, &*forge, "one", false).await.number;
    open(&host, &*forge, "two", false).await;
    let poll = async || (forge.open_pulls().await.unwrap(), forge.branch_head("main").await.unwrap());
    let (first, before) = (poll().await, host.counts());
    assert_eq!((poll().await, first.0.len()), (first.clone(), 2));
    assert_eq!((host.counts().all, host.counts().charged), (before.all + 3, before.charged));
    host.comment("reviewer", bed::Topic::Pull(oldest), "On the second page");
    assert_ne!(poll().await, first);
}

#[tokio::test]
async fn a_full_last_page_that_has_not_changed_hides_no_new_one() {
    let host = MockForge::github();
    let (forge, number) = (forge(&host), host.file_issue("owner", "Busy", ""));
    for (more, total) in [(100, 100), (0, 100), (1, 101)] {
        (0..more).for_each(|_| host.comment("owner", bed::Topic::Issue(number), "More"));
        assert_eq!(forge.comments(Topic::Issue(number)).await.unwrap().len(), total);
    }
}

#[tokio::test]
async fn an_outage_is_down_and_a_write_is_not_repeated() {
    for host in [MockForge::github(), MockForge::gitlab()] {
        let forge = forge(&host);
        host.commit("atta", "work", "work.txt", "work\n");
        for fault in [Fault::Outage, Fault::LoginPage, Fault::LostReply] {
            host.fail_next(fault);
            assert!(matches!(forge.open_pull(&new_pull("work", false)).await, Err(Error::Down(_))), "{fault:?}");
        }
        assert_eq!(host.counts().all, 3);
        assert_eq!(forge.open_pull(&new_pull("work", false)).await.unwrap().number, 1);
        assert_eq!(host.pulls().len(), 1);
    }
}

#[tokio::test]
async fn a_used_up_search_or_graphql_limit_blocks_only_its_own_requests() {
    let host = MockForge::github();
    let (forge, tracker) = (forge(&host), tracker(&on_forge(&host)));
    host.set_allowance(100, HALF_AN_HOUR);
    ["search", "graphql"].into_iter().for_each(|resource| host.use_up(resource));
    for _ in 0..2 {
        assert!(matches!(tracker.search("word").await, Err(Error::Limited { .. })));
        assert!(matches!(forge.threads(1).await, Err(Error::Limited { .. })));
        assert_eq!(host.counts().all, 2);
    }
    assert_eq!((tracker.list().await, forge.open_pulls().await), (Ok(Vec::new()), Ok(Vec::new())));
}

#[tokio::test]
async fn a_refusal_that_passes_is_not_final() {
    let (github, gitlab) = (MockForge::github(), MockForge::gitlab());
    [&github, &gitlab].into_iter().for_each(|host| host.fail_next(Fault::TryAgain));
    assert!(matches!(forge(&github).threads(1).await, Err(Error::Limited { .. })));
    assert!(matches!(forge(&gitlab).open_pulls().await, Err(Error::Down(_))));
}
