use atta_field::{parse, parse_time};

use crate::day;

const ONE: &str = r#"{"scope": " File", "location": "a.py", "worker": "w", "strength": 2}"#;

#[test]
fn every_layout_is_read_and_each_occurrence_gets_its_own_id() {
    for text in [
        format!("\u{feff}{ONE}\r\n\r\n{ONE}\r\n"),
        format!("[\n{ONE},\n{ONE}\n]"),
        format!("[{ONE}]\n\u{feff}{}", ONE.replace(',', ",\n")),
    ] {
        let deposits = parse(text.as_bytes(), day(0.0)).unwrap();
        let [first, second] = &deposits[..] else { panic!("{text}") };
        assert_eq!((first.scope.as_str(), first.half_life_days, first.at), ("file", 14.0, day(0.0)));
        assert_ne!(first.id, second.id);
        assert_ne!(first.id, parse(text.as_bytes(), day(1.0)).unwrap()[0].id);
    }
    // A stored message is parsed again by every field server, so its ids must never change.
    let stem = atta_wire::digest(format!("{} {}", day(0.0), atta_wire::digest(ONE)));
    assert_eq!(parse(ONE.as_bytes(), day(0.0)).unwrap()[0].id, format!("{stem:.16}-0"));
    assert_eq!(parse(b" []\n", day(0.0)), Ok(Vec::new()));
}

#[test]
fn times_are_read_as_people_type_them() {
    for text in [
        "2026-01-31",
        "2026/01/31",
        "2026-01-31 00:00",
        "2026-01-31t09:00:00+09:00",
        "2026-01-31 09:00:00 +0900",
        "2026-01-31 00:00:00 UTC",
    ] {
        assert_eq!(parse_time(text).unwrap().to_string(), "2026-01-31T00:00:00Z", "{text}");
    }
}

#[test]
fn a_mistake_has_its_line_and_cause() {
    let with = |more: &str| ONE.replace('}', &format!(", {more}}}"));
    for (bad, cause) in [
        (ONE.replace("strength", "strenght"), "unknown key `strenght`\nhint: did you mean `strength`?"),
        (with(r#""category": "x""#), "unknown key `category`\nhint: put it in `metadata`"),
        (ONE.replace(r#""worker": "w", "#, ""), "`worker` is missing"),
        (ONE.replace("a.py", " "), "`location` is empty"),
        (ONE.replace("a.py", &"a".repeat(20_000)), "`location` is longer"),
        (ONE.replace('2', "\"2\""), "`strength` is not a number"),
        (ONE.replace('2', "1e300"), "`strength` is not between"),
        (ONE.replace('2', "NaN"), "this is not JSON"),
        (ONE.replace('}', ""), "this is not JSON"),
        (with(r#""half_life_days": 0"#), "`half_life_days` is not between"),
        (with(r#""at": "2999-01-01""#), "`at` is more than a day in the future"),
        (with(r#""at": "2020-02-30""#), "`at`: `2020-02-30` is not a valid time"),
        (with(r#""metadata": []"#), "`metadata` is not an object"),
        (with(&format!(r#""metadata": {{"a": "{}"}}"#, "a".repeat(70_000))), "`metadata` is larger"),
        ("3".to_owned(), "a deposit is a JSON object"),
    ] {
        for text in [format!("{ONE}\n\n{bad}\n{ONE}"), format!("[\n{ONE},\n{bad},\n{ONE}]")] {
            let problem = parse(text.as_bytes(), day(0.0)).unwrap_err().to_string();
            assert!(problem.starts_with(&format!("deposits:3: {cause}")), "{problem}");
        }
    }
    assert_eq!(parse(format!("[\n{ONE},\n").as_bytes(), day(0.0)).unwrap_err().message, "the array is not closed");
}

#[test]
fn a_date_is_read_as_people_type_it() {
    let read = |text| atta_field::parse_time(text).map(|time| time.to_string());
    for text in
        ["2026/12/5", "2026.12.5", "２０２６／１２／５", "2026年12月5日", "2026/12/5 0:00", "2026-12-05 9:00 JST"]
    {
        assert_eq!(read(text).unwrap(), "2026-12-05T00:00:00Z", "{text}");
    }
    assert!(read("12/5/2026").is_err() && read("2026/13/5").is_err());
}
