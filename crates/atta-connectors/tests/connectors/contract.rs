//! What every forge must do.

use atta_connectors::Error;
use atta_connectors::forge::{CiState, Credential, Forge, PullState, Topic, Verdict, issue_number, probe};
use atta_testbed::{self as bed, Ci, Hosting, LineComment};

use crate::{eventually, forge, forge_with, new_pull, open, settings};

pub async fn check(host: &dyn Hosting) {
    let forge = &*forge(host);
    access(host, forge).await;
    issues_and_comments(host, forge).await;
    one_pull_for_a_branch(host, forge).await;
    reviews_and_threads(host, forge).await;
    ci(host, forge).await;
    let (name, address) = forge.author().await.unwrap();
    assert!(name == "atta" && address.contains("atta@"), "{name} <{address}>");
    conflicts_and_merges(host, forge).await;
}

async fn access(host: &dyn Hosting, forge: &dyn Forge) {
    assert_eq!(probe(&host.url()).await, Some(settings(host, Credential::Token(String::new())).kind));
    assert_eq!(forge.me().await.unwrap(), "atta");
    let repository = forge.repository().await.unwrap();
    assert_eq!((&*repository.default_branch, repository.can_push), ("main", Some(true)));
    let reader = forge_with(host, Credential::Token(host.token("stranger")));
    assert_eq!(reader.repository().await.unwrap().can_push, Some(false));

    for (login, writes) in [("owner", true), ("Reviewer", true), ("atta", true), ("stranger", false)] {
        assert_eq!(forge.may_write(login).await, Ok(writes), "{login}");
    }
    for login in ["no-such-user", "", "..", "stranger/../owner", "owner/permission?", "owner&x=y"] {
        assert_eq!(forge.may_write(login).await, Ok(false), "{login}");
    }

    let git = forge.git_access(false).await.unwrap();
    let url = git.url.replacen("://", &format!("://{}:{}@", git.user, git.password), 1);
    let listed = bed::git(&std::env::temp_dir(), &["ls-remote", &url, "main"]).unwrap();
    assert_eq!(forge.branch_head("main").await.unwrap().as_deref(), listed.split('\t').next());
    assert_eq!(forge.branch_head("mai").await, Ok(None));
    assert!(!format!("{git:?}").contains(&git.password));

    let error = forge_with(host, Credential::Token("wrong-token".into())).me().await.unwrap_err();
    assert!(matches!(&error, Error::Credential(why) if !why.contains("wrong-token")), "{error}");
}

async fn issues_and_comments(host: &dyn Hosting, forge: &dyn Forge) {
    let number = host.file_issue("stranger", "The till is off", "");
    let url = host.issue_url(number);
    assert_eq!(issue_number(&settings(host, Credential::Token(String::new())), &url), Some(number));
    let issues = crate::trackers::tracker(&crate::trackers::on_forge(host));
    let issue = issues.ticket(&number.to_string()).await.unwrap();
    assert_eq!((&*issue.title, &*issue.body, &*issue.author), ("The till is off", "", "stranger"));
    assert_eq!((issue.url, &*issue.status), (url, "open"));

    let (on, seen) = (Topic::Issue(number), bed::Topic::Issue(number));
    assert_eq!(forge.comments(on).await, Ok(vec![]));
    ["1", "2", "3", "4"].iter().for_each(|body| host.comment("reviewer", seen, body));
    let ours = forge.comment(on, "<!-- key -->\nfünf").await.unwrap();
    let comments = forge.comments(on).await.unwrap();
    assert_eq!(
        comments.iter().map(|comment| &comment.body).collect::<Vec<_>>(),
        ["1", "2", "3", "4", "<!-- key -->\nfünf"]
    );
    assert_eq!((&comments[4], &*ours.author.login, ours.edited), (&ours, "atta", false));

    // Times are in whole seconds, so an edit shows only from the next one on.
    eventually("the comment shows as edited", async || {
        forge.edit_comment(on, &ours.id, &format!("at {}", jiff::Timestamp::now())).await.unwrap();
        forge.comments(on).await.unwrap()[4].edited.then_some(())
    })
    .await;
    let long = format!("<!-- key -->\n{}", "€ 🐜é\".".repeat(150_000));
    forge.edit_comment(on, &ours.id, &long).await.unwrap();
    let kept = host.comments(seen).remove(4).body;
    assert!(long.starts_with(&kept) && (50_000..long.len()).contains(&kept.len()), "{} bytes: {kept:.40}", kept.len());
    for _ in 0..2 {
        forge.delete_comment(on, &ours.id).await.unwrap();
    }
    assert!(matches!(forge.edit_comment(on, &ours.id, "late").await, Err(Error::NotFound(_))));
    assert_eq!(host.comments(seen).len(), 4);
    host.close(seen);
    assert_eq!(issues.ticket(&issue.id).await.unwrap().status, "closed");
}

async fn one_pull_for_a_branch(host: &dyn Hosting, forge: &dyn Forge) {
    let branch = "atta/größe+#1&x";
    let pull = open(host, forge, branch, true).await;
    assert_eq!((&*pull.title, &*pull.body, &*pull.branch, &*pull.base), ("Fix the till", "Why", branch, "main"));
    assert_eq!((pull.state, pull.draft, pull.fork, &*pull.author.login), (PullState::Open, true, false, "atta"));
    assert_eq!(forge.branch_head(branch).await, Ok(Some(pull.head)));
    assert_eq!(forge.open_pull(&new_pull(branch, true)).await.unwrap().number, pull.number);
    assert_eq!(host.pulls().len(), 1);
    assert_eq!(forge.find_pull("atta/other").await, Ok(None));
    assert!(matches!(forge.open_pull(&new_pull("absent", false)).await, Err(Error::Refused(_) | Error::NotFound(_))));

    for draft in [false, true] {
        forge.edit_pull(pull.number, "Better", "", draft).await.unwrap();
        let edited = forge.pull(pull.number).await.unwrap();
        assert_eq!((&*edited.title, &*edited.body, edited.draft, host.pulls()[0].draft), ("Better", "", draft, draft));
        assert_ne!(edited.mergeable, Some(false));
    }

    host.close(bed::Topic::Pull(pull.number));
    assert_eq!(forge.find_pull(branch).await.unwrap().unwrap().state, PullState::Closed);
    let second = forge.open_pull(&new_pull(branch, false)).await.unwrap().number;
    let issues = crate::trackers::tracker(&crate::trackers::on_forge(host));
    assert!(matches!(issues.ticket(&second.to_string()).await, Err(Error::NotFound(_))));
    assert_eq!(forge.find_pull(branch).await.unwrap().unwrap().number, second);
    assert_eq!(forge.open_pulls().await.unwrap().iter().map(|pull| pull.number).collect::<Vec<_>>(), [second]);
    host.close(bed::Topic::Pull(second));
    assert!(forge.recent_pulls(100).await.unwrap().iter().any(|pull| pull.number == second));
    assert_eq!(forge.recent_pulls(1).await.unwrap().len(), 1);
    assert_eq!(forge.find_pull(branch).await.unwrap().unwrap().number, second);
}

async fn reviews_and_threads(host: &dyn Hosting, forge: &dyn Forge) {
    let number = open(host, forge, "reviewed", false).await.number;
    let stamp =
        async || forge.open_pulls().await.unwrap().into_iter().find(|pull| pull.number == number).unwrap().stamp;
    let at = |line, body| LineComment { file: "work.txt", line, body };
    let findings = [at(1, "a"), at(2, "b"), at(3, "c")];
    let changes: [&dyn Fn(); 4] = [
        &|| host.review("lint-bot", number, bed::Verdict::Comment, "", &findings),
        &|| host.review("reviewer", number, bed::Verdict::RequestChanges, "No", &[at(3, "d")]),
        &|| host.review("owner", number, bed::Verdict::Approve, "", &[]),
        &|| host.comment("stranger", bed::Topic::Pull(number), "Hello"),
    ];
    for (step, change) in changes.iter().enumerate() {
        let before = stamp().await;
        assert_eq!(forge.pull(number).await.unwrap().stamp, before);
        change();
        assert_ne!(stamp().await, before, "step {step}");
    }

    let reviews = forge.reviews(number).await.unwrap();
    let verdicts = reviews.iter().filter(|review| review.verdict != Verdict::Commented);
    let verdicts: Vec<_> = verdicts.map(|review| (&*review.author.login, review.verdict)).collect();
    assert_eq!(verdicts, [("reviewer", Verdict::ChangesRequested), ("owner", Verdict::Approved)]);
    let comments = forge.comments(Topic::Pull(number)).await.unwrap();
    assert_eq!(Vec::from_iter(reviews.iter().map(|review| &review.body).filter(|text| !text.is_empty())), ["No"]);
    assert_eq!(Vec::from_iter(comments.iter().map(|comment| &comment.body)), ["Hello"]);

    let threads = forge.threads(number).await.unwrap();
    let places: Vec<_> = threads.iter().map(|thread| (&*thread.file, thread.line.unwrap(), thread.resolved)).collect();
    assert_eq!(places, [1, 2, 3, 3].map(|line| ("work.txt", line, false)));
    assert!(
        threads[3]
            .review
            .as_ref()
            .is_none_or(|id| reviews.iter().any(|review| review.id == *id && review.body == "No"))
    );

    // The fix removes the line that the reply is about.
    let head = host.commit("atta", "reviewed", "work.txt", "fixed\n");
    eventually("the push shows", async || (forge.pull(number).await.unwrap().head == head).then_some(())).await;
    for body in ["Fixed", "Really"] {
        forge.reply(number, &threads[2], body).await.unwrap();
    }
    let resolved = forge.resolve(number, &threads[2]).await.unwrap();
    assert_eq!(resolved, host.kind() != "gitea");
    let after = forge.threads(number).await.unwrap();
    let said: Vec<_> = after[2].comments.iter().map(|comment| (&*comment.author.login, &*comment.body)).collect();
    assert_eq!(said, [("lint-bot", "c"), ("atta", "Fixed"), ("atta", "Really")]);
    assert_eq!(
        (after.len(), &after[2].id, after[2].resolved, after[3].comments.len()),
        (4, &threads[2].id, resolved, 1)
    );
    assert_eq!(host.line_comments(number).len(), 6);
}

async fn ci(host: &dyn Hosting, forge: &dyn Forge) {
    let commit = forge.branch_head("reviewed").await.unwrap().unwrap();
    assert_eq!(forge.ci(&commit, None).await, Ok(vec![]));
    for (name, state) in
        [("a", Ci::Failed), ("a", Ci::Passed), ("b", Ci::Pending), ("c", Ci::Broken), ("d", Ci::Failed)]
    {
        host.set_ci(&commit, name, state, "the till is off by one");
    }
    let checks = forge.ci(&commit, None).await.unwrap();
    let states: Vec<_> = checks.iter().map(|check| (&*check.name, check.state)).collect();
    assert_eq!(
        states,
        [("a", CiState::Passed), ("b", CiState::Pending), ("c", CiState::Broken), ("d", CiState::Failed)]
    );
    assert_eq!(forge.ci_log(&checks[3]).await.unwrap(), "the till is off by one");

    match forge.rerun(&checks[1]).await {
        Err(Error::Down(why)) => assert!(host.kind() == "github" && why.contains("already running"), "{why}"),
        other => assert!(host.kind() != "github" && other == Ok(false), "{other:?}"),
    }
    host.set_ci(&commit, "b", Ci::Passed, "");
    assert_eq!(forge.rerun(&checks[3]).await, Ok(host.kind() != "gitea"));
    if host.kind() == "gitea" {
        host.set_ci(&commit, "d", Ci::Pending, "");
    }
    let again = forge.ci(&commit, None).await.unwrap().remove(3);
    assert!(again.id != checks[3].id && again.state == CiState::Pending, "{again:?}");
}

async fn conflicts_and_merges(host: &dyn Hosting, forge: &dyn Forge) {
    let rival = forge.find_pull("reviewed").await.unwrap().unwrap().number;
    let pull = open(host, forge, "winner", false).await;
    let main = host.commit("owner", "main", "other.txt", "unrelated\n");
    let mergeable =
        async |number| eventually("mergeability is known", async || forge.pull(number).await.unwrap().mergeable).await;
    eventually("it can be merged", async || mergeable(pull.number).await.then_some(())).await;
    host.merge(pull.number);
    assert_eq!(forge.pull(pull.number).await.unwrap().state, PullState::Merged);
    assert_eq!(forge.find_pull("winner").await.unwrap().unwrap().state, PullState::Merged);
    eventually("main has moved", async || forge.branch_head("main").await.unwrap().filter(|head| *head != main)).await;
    eventually("the conflict shows", async || (!mergeable(rival).await).then_some(())).await;
}
