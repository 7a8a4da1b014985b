use std::ops::RangeInclusive;

use super::*;

fn record(path: &str, lines: u32, run: RangeInclusive<u32>) -> String {
    let lines: String = (1..=lines).map(|line| format!("DA:{line},{}\n", u8::from(run.contains(&line)))).collect();
    format!("TN:\nSF:{path}\nFN:1,main\n{lines}end_of_record\n")
}

#[test]
fn only_a_source_file_that_is_poorly_covered_and_not_tiny_is_a_gap() {
    let records = [
        record("src/poor.py", 20, 2..=5),
        record("src/tiny.py", 9, 0..=0),
        record("src/halves.py", 20, 1..=5),
        record("src/halves.py", 20, 6..=10),
        record("tests/helper.py", 20, 0..=0),
    ];
    let lcov = deposits(&records.concat(), Format::Lcov);
    assert_eq!(brief(&lcov), ["test_gap file src/poor.py"]);
    assert_eq!(field(&lcov[0], "detail"), "4 of 20 lines are run. Not run: 1, 6-20");

    let lines: String =
        (1..=12).map(|line| format!("<line number='{line}' hits='{}'/>\n", u8::from(line < 3))).collect();
    let xml = format!(
        "<?xml version='1.0'?>\n<!DOCTYPE coverage SYSTEM 'coverage-04.dtd'>\n<coverage><sources><source>/ci/</source>\
         </sources><packages><package><classes><class filename='src/poor.py'><lines>{lines}</lines></class></classes>\
         </package></packages></coverage>"
    );
    let cobertura = deposits(&xml, Format::Cobertura);
    assert_eq!(ids(&cobertura), ids(&lcov));
    assert_eq!(cobertura[0].metadata["frames"][0], "/ci/src/poor.py");
}

#[test]
fn a_bad_report_names_its_line() {
    assert_eq!(refusal("SF:a\n\nDA:1,x\n"), "line 3: `DA` needs a line and a count");
    assert!(refusal("TN:\nSF:a\nDA:1,0\n").starts_with("line 2: the record has no `end_of_record`"));
    assert_eq!(
        refusal("\n<coverage><packages>\n<class/></packages></coverage>"),
        "line 3: the class has no `filename`"
    );
    assert_eq!(refusal("<coverage>\n<packages>"), "line 2: the XML is cut short");
    assert!(refusal("<coverage><project/></coverage>").contains("not Cobertura"));
    assert!(refusal("<!DOCTYPE a [<!ENTITY b 'c'>]><a/>").contains("entities"));
    assert_eq!(refusal("<coverage>\n<packages nam"), "line 2: the XML is cut short");
    assert!(refusal("<coverage>\n<packages></coverage>").starts_with("line 2: it is not valid XML"));
    assert!(refusal(&"<coverage>".repeat(100_000)).contains("more than 1000 deep"));
}

#[test]
fn a_report_of_too_many_files_is_refused() {
    let files: String = (0..=200_000).map(|number| format!("SF:{number:x}\n")).collect();
    assert_eq!(refusal(&files), "it covers more than 200000 files; split it");
}
