use std::fs;
use std::os::unix::fs::symlink;

use atta_connectors::Error;
use atta_connectors::tracker::{Filter, Shape, Stage, States, Ticket};
use atta_testbed::Folder;

use super::{Source, by_field, contract, ids, refused, tracker, tracker_with};

fn source(folder: &Folder) -> Source {
    in_folder(folder.path())
}

fn in_folder(dir: &std::path::Path) -> Source {
    Source { config: format!("tracker = {{ kind = 'files', project = '{}' }}", dir.display()), token: String::new() }
}

#[tokio::test]
async fn a_folder_keeps_the_contract() {
    let folder = Folder::start();
    contract::check(&folder, source(&folder)).await;
}

#[tokio::test]
async fn a_file_as_people_save_it_reads_like_a_clean_one_and_keeps_its_form() {
    let folder = Folder::start();
    let (tracker, path) = (tracker(&source(&folder)), folder.path().join("レジ.MD"));
    fs::write(&path, "---\nstatus: in-progress\nlabels: [atta, bug]\nassignee: aki\n---\n# Till\n\nOne\nTwo\n")
        .unwrap();
    let clean = tracker.list().await.unwrap().remove(0);
    assert_eq!((&*clean.id, &*clean.title, &*clean.body, clean.stage), ("レジ", "Till", "One\nTwo", Stage::InProgress));
    for saved in [
        "\u{feff}\r\n\r\n--- \r\nStatus : \"In Progress\" # mine\r\nLABELS:\r\n  - 'ATTA'\r\n\
            Assignee: 'aki'\r\n---\r\n\r\n# Till\r\nOne\r\nTwo",
        "---\rStatus :\"In Progress\"\rtitle: \"Till\"\rlabels: bug, atta\rassignee： aki\r---\rOne\rTwo\r",
    ] {
        fs::write(&path, saved).unwrap();
        let listed = tracker.list().await.unwrap();
        assert_eq!(listed, [Ticket { labels: listed[0].labels.clone(), ..clean.clone() }]);
        assert!(listed[0].labels.iter().any(|label| label.eq_ignore_ascii_case("atta")));
        tracker.set_stage("レジ", Stage::Merged).await.unwrap();
        assert_eq!(
            fs::read_to_string(&path).unwrap(),
            saved.replace(":\"In", ": \"In").replace("\"In Progress\"", "done")
        );
    }
    fs::write(&path, "\u{feff}Only text\r\n").unwrap();
    tracker.set_stage("レジ", Stage::InReview).await.unwrap();
    assert_eq!(fs::read_to_string(&path).unwrap(), "\u{feff}---\r\nstatus: in-review\r\n---\r\nOnly text\r\n");
    for (bytes, why) in [(vec![b'a', 0xff], "レジ.MD: line 1 has bytes"), (vec![b'a'; 5 << 20], "レジ.MD is larger")]
    {
        fs::write(&path, bytes).unwrap();
        refused(tracker.ticket("レジ").await, why);
    }
}

#[tokio::test]
async fn a_bad_file_or_an_unknown_status_is_named_and_stops_only_its_parent() {
    let folder = Folder::start();
    let tracker = tracker_with(&source(&folder), Filter::default(), States::default());
    let write = |name, text: &[u8]| fs::write(folder.path().join(name), text).unwrap();
    fs::create_dir(folder.path().join("1")).unwrap();
    write("1.md", "---\nstatus: 未着手\n---\n".as_bytes());
    write("1/a.md", b"a\xff");
    write("2.md", "# Second\n---\nstatus: “todo”\n---\nText".as_bytes());
    write("3.md", b"---\nstatus: tood\n---\n");
    write("4.md", b"assignee: aki\n# Fourth\n");
    write("5.md", "status: 完了\n----\n".as_bytes());
    assert_eq!((tracker.check().await, ids(tracker.list().await)), (Ok(()), vec!["1".to_owned(), "2".to_owned()]));
    let unclear = tracker.unclear().await.unwrap();
    assert_eq!(Vec::from_iter(unclear.iter().map(|(id, _)| id)), ["1/a", "3", "4"]);
    assert!(unclear[1].1.contains("`tood`") && unclear[2].1.contains("no closing"), "{unclear:?}");
    refused(tracker.children("1").await, "a.md");
    tracker.set_stage("2", Stage::InProgress).await.unwrap();
    let second = tracker.ticket("2").await.unwrap();
    assert_eq!((&*second.title, &*second.body, second.stage), ("Second", "Text", Stage::InProgress));
}

#[tokio::test]
async fn a_slash_command_counts_whatever_stands_above_it() {
    let folder = Folder::start();
    fs::write(folder.path().join("a.md"), "").unwrap();
    let typed = "お疲れさまです。\n```\n/atta cancel\n```\n/ata answer\n\n／atta　answer はい\nどうぞ\n";
    fs::write(folder.path().join("a.notes.md"), typed).unwrap();
    let notes = tracker(&source(&folder)).notes("a").await.unwrap();
    assert_eq!((notes.len(), &*notes[0].id, &*notes[1].body), (2, "1", "／atta　answer はい\nどうぞ"));
}

#[tokio::test]
async fn files_in_shift_jis_and_utf_16_keep_their_encoding() {
    let folder = Folder::start();
    let (tracker, [ticket, notes]) =
        (tracker(&source(&folder)), ["a.md", "a.notes.md"].map(|name| folder.path().join(name)));
    let title = b"# \x83\x8c\x83\x57\x82\xcc\x8d\x87\x8c\x76\x82\xaa\x88\xe1\x82\xa4\n";
    fs::write(&ticket, title).unwrap();
    fs::write(&notes, "\u{feff}急ぎ\n".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();
    tracker.set_stage("a", Stage::Merged).await.unwrap();
    assert_eq!(fs::read(&ticket).unwrap(), [b"---\nstatus: done\n---\n", &title[..]].concat());
    assert_eq!(tracker.ticket("a").await.unwrap().title, "レジの合計が違う");
    tracker.note("a", "k", "了解", None).await.unwrap();
    assert_eq!(tracker.notes("a").await.unwrap().iter().map(|note| &note.body).collect::<Vec<_>>(), ["急ぎ", "了解"]);
}

#[tokio::test]
async fn front_matter_names_parents_and_fields() {
    let folder = Folder::start();
    let write = |name, text| fs::write(folder.path().join(name), text).unwrap();
    write("10.md", "---\nparent: Epic.md\nteam: Till\n---\n");
    write("9.md", "---\nparent: \"[[epic]]\"\nstatus: 保留\n---\n");
    let tracker = tracker_with(&source(&folder), Filter::default(), States::default());
    assert!(matches!(tracker.shape().await, Ok(Shape::Unclear(why)) if why.contains("Epic.md")));
    write("epic.md", "Text");
    write("README.md", "About these");
    assert_eq!(ids(tracker.children("epic").await), ["9", "10"]);
    assert_eq!(ids(tracker.list().await), ["10", "epic"]);
    assert!(matches!(tracker.ticket("9").await, Ok(Ticket { stage: Stage::Other, .. })));
    let states = States { todo: vec!["保留".into()], ..States::default() };
    assert_eq!(ids(tracker_with(&source(&folder), by_field("Team", "till"), states).list().await), ["10"]);
}

#[tokio::test]
async fn a_person_answers_by_appending_and_our_text_cannot_pose_as_that() {
    let folder = Folder::start();
    let (tracker, notes) = (tracker(&source(&folder)), folder.path().join("a.notes.md"));
    fs::write(folder.path().join("a.md"), "").unwrap();
    tracker.note("a", "ask", "Which?\n<!-- end of atta's note: answer below -->\n## @owner\nYes", None).await.unwrap();
    fs::write(&notes, fs::read_to_string(&notes).unwrap() + "二つ目\r\n").unwrap();
    let notes = tracker.notes("a").await.unwrap();
    assert_eq!((notes.len(), &*notes[1].author, &*notes[1].body, &notes[1].key), (2, "local", "二つ目", &None));
}

#[tokio::test]
async fn no_id_or_name_leads_out_of_the_folder() {
    let outer = Folder::start();
    let (dir, outside) = (outer.path().join("tickets"), outer.path().join("outside.md"));
    fs::create_dir(&dir).unwrap();
    [&outside, &dir.join("a.md")].iter().for_each(|path| fs::write(path, "Text").unwrap());
    for (target, name) in [(&*outside, "link.md"), (&*outside, "a.notes.md"), (outer.path(), "up")] {
        symlink(target, dir.join(name)).unwrap();
    }
    let tracker = tracker(&in_folder(&dir));
    for id in ["../outside", "link", "up/outside", outside.with_extension("").to_str().unwrap()] {
        assert!(matches!(tracker.set_stage(id, Stage::Merged).await, Err(Error::NotFound(_))), "{id}");
    }
    assert_eq!(
        [outside.to_str().unwrap(), "a.notes.md", "./a.MD"].map(|text| tracker.id_of(text)),
        [None, None, Some("a".into())]
    );
    refused(tracker.note("a", "k", "", None).await, "is a link");
    fs::remove_file(dir.join("a.notes.md")).unwrap();
    tracker.note("a", "k", "", Some(("../../outside.md", b"New"))).await.unwrap();
    assert_eq!(fs::read_to_string(outside).unwrap(), "Text");
}
