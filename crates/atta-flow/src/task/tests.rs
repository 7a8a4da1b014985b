use super::*;

const CLEAN: &str = "# Sort orders\n\n## Goal\nNewest first.\n\n## Acceptance criteria\n- [ ] Newest is first\n- [x] Ties keep\n  their order\n\n## Out of scope\n- Paging\n";

fn read(text: &str) -> (Task, Vec<String>) {
    parse(text.as_bytes()).unwrap()
}

#[test]
fn a_task_as_people_save_it_reads_like_a_clean_one() {
    for text in [
        CLEAN.to_owned(),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        format!("---\nlabel: bug\n---\n\n\n{CLEAN}"),
        CLEAN.replace("## Acceptance criteria", "**ACCEPTANCE CRITERIA:**"),
        CLEAN.replace("## Goal\n", "## Goal\n```\n## Acceptance criteria\n- no\n```\n"),
    ] {
        let (task, warnings) = read(&text);
        assert_eq!(task.title, "Sort orders", "{text}");
        assert_eq!(task.criteria, ["Newest is first", "Ties keep their order"], "{text}");
        assert!(warnings.is_empty() && Language::of(&task) == Language::English);
    }
}

#[test]
fn japanese_headings_and_bullets_are_recognised() {
    let (task, _) = read(
        "## 背景・目的\n並び順がおかしい\n\n【受け入れ条件】\n・新しい順に並ぶ\n１．同時刻は元の順\n\n##　対象外\n- ページング\n",
    );
    assert_eq!(task.title, "並び順がおかしい");
    assert_eq!(task.criteria, ["新しい順に並ぶ", "同時刻は元の順"]);
    assert_eq!(Language::of(&task), Language::Japanese);
}

#[test]
fn a_thin_task_is_warned_about_and_an_empty_one_refused() {
    assert!(read("fix it").1[0].contains("thin"));
    for empty in ["", " \n\n", "# <!-- Title -->\n## Goal\n<!-- say it -->\n## Acceptance criteria\n- [ ] \n"] {
        assert_eq!(parse(empty.as_bytes()).unwrap_err().message, "the task is empty");
    }
}

#[test]
fn a_task_in_shift_jis_is_read_and_a_damaged_one_is_refused_with_its_line() {
    let text = "# 注文を新しい順に並べる\n## 完了条件\n- 同時刻は元の順\n";
    assert_eq!(parse(&encoding_rs::SHIFT_JIS.encode(text).0), Ok(read(text)));
    let problem = parse(&[text.as_bytes(), b"\xff"].concat()).unwrap_err();
    assert!(problem.message.contains("line 4") && problem.hint.contains("UTF-8"), "{problem}");
}

/// Each example is a task's text, a line `=>`, and its criteria. `@@ NAME` begins an example.
#[test]
fn the_criteria_are_the_items_that_a_person_sees() {
    let mut wrong = Vec::new();
    for example in include_str!("examples.txt").split("\n@@ ").skip(1) {
        let (name, example) = example.split_once('\n').unwrap();
        let (text, right) = example.split_once("\n=>").unwrap();
        let right: Vec<&str> = right.lines().filter(|line| !line.is_empty()).collect();
        let from_file = read(&format!("# Sort orders\n\n{text}")).0;
        let from_windows = read(&format!("\u{feff}# Sort orders\n\n{text}\n").replace('\n', "\r\n")).0;
        let from_ticket = parse_pieces(&["# Sort orders\n", &format!("\n{text}\n")], false).unwrap().0;
        let misread = [from_file, from_windows, from_ticket]
            .into_iter()
            .find(|task| task.criteria != right || task.title != "Sort orders");
        wrong.extend(misread.map(|task| format!("{name}: {:?} in {:?}", task.criteria, task.title)));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_tickets_comments_are_read_apart_from_its_text() {
    let criteria = |pieces: &[&str], is_textile| parse_pieces(pieces, is_textile).unwrap().0.criteria;
    let (title, chatter) = ("# Acceptance criteria for orders\n", "\n## Comment by ann\n\n- I am away next week\n");
    assert_eq!(criteria(&[title, "\n- Context\n\n# Acceptance criteria\n- A\n", chatter], false), ["A"]);
    let addition = "\n## Comment by ann\n\n> ## Acceptance criteria\n> - A\n\n## Acceptance criteria\n- B\n";
    assert_eq!(criteria(&[title, "\n## Acceptance criteria\n- A\n\n```\nleft open\n", addition], false), ["A", "B"]);
    assert_eq!(criteria(&[title, "\n*受け入れ条件*\n# A\n## B\n\n*備考*\n# C\n", chatter], true), ["A", "B"]);
    assert_eq!(criteria(&[title, "\n## Acceptance criteria\n- [ ] A\n## Out of scope\n- B\n"], true), ["A"]);
}

#[test]
fn a_title_may_mention_a_part() {
    for title in ["Notes", "Show what is out of scope", "Acceptance criteria are lost", "退会者は対象外"] {
        let (task, _) = read(&format!("# {title}\n\n- Context\n- [ ] A\n"));
        assert_eq!((task.title.as_str(), task.criteria), (title, vec!["A".to_owned()]));
    }
}

#[test]
fn no_mix_of_signs_breaks_the_reader() {
    let signs = "\n|\n|\n\n| |    |\t|　|- |・|■|1.|①|(2)|[ ]|[x]|#|## |**|`|```|> |<!--|-->|<li>|<details>|</details>|<summary>|---|\
        ===|h2. |【|】|:|\\|[|](|)|Notes|受け入れ条件|対象外|a|あ";
    let signs: Vec<&str> = signs.split('|').chain(["|", "\n|a|b|\n|-|-|\n"]).collect();
    let texts = proptest::collection::vec(proptest::sample::select(signs), 0..40);
    let outcome =
        proptest::test_runner::TestRunner::deterministic().run(&proptest::collection::vec(texts, 10), |texts| {
            for text in texts {
                let (task, _) =
                    read(&format!("# Title\n## Acceptance criteria\n- First\n\n## Other\n{}", text.concat()));
                assert_eq!(task.criteria[0], "First");
                assert!(task.criteria.iter().all(|text| !text.trim().is_empty() && !text.contains('\n')));
            }
            Ok(())
        });
    outcome.unwrap();
}
