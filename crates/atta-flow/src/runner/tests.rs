use super::*;

fn read(xml: impl AsRef<[u8]>) -> Vec<String> {
    let cases = read_report(xml.as_ref(), &["/repo/a/", "/repo/a/home", "/tmp"]).unwrap();
    cases.iter().map(|(name, outcome)| format!("{outcome:?} {name}")).collect()
}

fn suite(cases: &str) -> String {
    format!("<testsuite>{cases}</testsuite>")
}

#[test]
fn a_name_has_suites_file_class_and_name() {
    let xml = "<testsuites name='label'><testsuite name='pytest'><testcase classname='m' name='t'/></testsuite>
        <testsuite name='a' file='/repo/a/x.js'><testsuite name='b'>
            <testcase name='a'/><testcase name='a'/><testcase file='./y.js' classname='c' name='t' line='3'/>
        </testsuite><testsuite name='a'><testcase name='a'/></testsuite><testcase name='a'/></testsuite>
        <testsuite name='C-20260101120000'><testcase classname='C' name='t'/></testsuite></testsuites>";
    let names = ["m::t", "a::b::x.js::a", "a::b::x.js::a", "a::b::y.js::c::t", "a::a::x.js::a", "a::x.js::a", "C::t"];
    assert_eq!(read(xml), names.map(|name| format!("Passed {name}")));
}

#[test]
fn only_whole_places_are_taken_out_of_names() {
    let xml = suite("<testcase name='[/repo/a/home/x /repo/a /repo/ab/x /var/tmp/x /tmp/tmp/x]'/>");
    assert_eq!(read(xml), ["Passed [x . /repo/ab/x /var/tmp/x tmp/x]"]);
}

#[test]
fn a_report_is_read_in_its_own_encoding() {
    let report = |label: &str, name: &str| {
        format!("<?xml version='1.0' encoding='{label}'?>{}", suite(&format!("<testcase name='{name}'/>")))
    };
    for (label, encoding, name) in [
        ("Shift_JIS", encoding_rs::SHIFT_JIS, "加算表"),
        ("Windows-31J", encoding_rs::SHIFT_JIS, "①髙"),
        ("cp932", encoding_rs::SHIFT_JIS, "減算"),
        ("EUC-JP", encoding_rs::EUC_JP, "加算"),
        ("ISO-8859-1", encoding_rs::WINDOWS_1252, "größe"),
        ("utf-16", encoding_rs::UTF_8, "加算"),
    ] {
        assert_eq!(read(encoding.encode(&report(label, name)).0), [format!("Passed {name}")], "{label}");
    }
    for mark in ["\u{feff}", ""] {
        let text = mark.to_owned() + &report("UTF-16", "加算");
        for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
            assert_eq!(read(Vec::from_iter(text.encode_utf16().flat_map(bytes))), ["Passed 加算"]);
        }
    }
    assert_eq!(read(format!("\u{feff}{}", report("Shift_JIS", "加算"))), ["Passed 加算"]);
    assert!(read_report(report("Klingon", "a").as_bytes(), &[]).unwrap_err().contains("`Klingon`"));
}

#[test]
fn invalid_bytes_are_fine_in_output_but_not_in_a_name() {
    assert_eq!(read(b"<testsuite><testcase name='a'><failure>\xff\xe3</failure></testcase></testsuite>"), ["Failed a"]);
    let error = read_report(b"<testsuite><testcase name='\x89\xc1'/></testsuite>", &[]).unwrap_err();
    assert!(error.contains("not valid UTF-8"), "{error}");
}

#[test]
fn what_xml_forbids_loses_neither_the_report_nor_a_name() {
    let noise = "\x1b[31m \0 &#27; &#x1B; &#0; &#xD800; &#99999999999; &nbsp; a & b \u{ffff}";
    let xml = suite(&format!(
        "<testcase name='a&#27;'><failure message='{noise}'>{noise}<![CDATA[</failure><testcase name='no'/>]]></failure></testcase>
         <testcase name='a\0'/><testcase name='a&#10;'/><testcase name='a'><system-out>{noise}</system-out></testcase>"
    ));
    assert_eq!(read(xml), ["Failed a␛", "Passed a␀", "Passed a␊", "Passed a"]);
}

#[test]
fn entities_of_a_doctype_are_not_expanded() {
    let doctype = "<!DOCTYPE testsuite [<!ENTITY a 'long'><!ENTITY b SYSTEM 'other.xml'>]>";
    assert_eq!(read(doctype.to_owned() + &suite("<testcase name='&a;&b;'/>")), ["Passed &a;&b;"]);
}

#[test]
fn a_report_that_is_cut_off_anywhere_is_an_error() {
    let xml = "<?xml version='1.0'?><testsuites><testsuite><testcase name='a'><![CDATA[x]]></testcase></testsuite></testsuites>";
    assert_eq!(read(xml), ["Passed a"]);
    assert_eq!((0..xml.len()).find(|&end| read_report(&xml.as_bytes()[..end], &[]).is_ok()), None);
    assert!(read_report(b"<html/>", &[]).is_err());
}

#[test]
fn deep_nesting_neither_overflows_nor_multiplies() {
    let nested = |open: &str, cases| {
        open.repeat(20_000) + &"<testcase name='a'/>".repeat(cases) + &"</testsuite>".repeat(20_000)
    };
    assert_eq!(read(nested("<testsuite>", 1)), ["Passed a"]);
    let wide = format!("<testsuite name='{}'>", "s".repeat(50));
    assert!(read_report(nested(&wide, 100).as_bytes(), &[]).unwrap_err().contains("nested too deeply"));
}

#[test]
fn a_failure_outside_any_case_is_kept() {
    let xml =
        "<testsuites><testsuite name='s' failures='0'><testcase name='a'/><error message='after all'/></testsuite>
        <failure/><testsuite><testcase/><testcase><error/></testcase></testsuite></testsuites>";
    let outside =
        ["Passed s::a", "Unloaded s::(outside any test)", "Unloaded (outside any test)", "Failed (outside any test)"];
    assert_eq!(read(xml), outside);
}

#[test]
fn a_message_cannot_make_a_failed_body_look_unloaded() {
    for words in
        ["collection failure", "Test suite failed to run", "[build failed]", "initializationError", "SyntaxError"]
    {
        let xml =
            suite(&format!("<testcase classname='c' name='t'><failure message='{words}'>{words}</failure></testcase>"));
        assert_eq!(read(xml), ["Failed c::t"], "{words}");
    }
}

#[test]
fn a_hook_is_found_in_the_source_by_line_and_column() {
    let source = "beforeEach(() => { f(')'); /* ) */ g(); }); function helper() { h(); }\n\
        afterEach(() => { /[(]/.test(x);\n});\nit('beforeEach(', () => { f(); });\nother();";
    let outcome = |position: &str| {
        let xml = format!(
            "<testsuites name='vitest tests'><testsuite><testcase name='t'><failure>Error\n ❯ f lib.js:1:1\n \
             ❯ a.test.js:{position}</failure></testcase></testsuite></testsuites>"
        );
        read_report_with(std::io::Cursor::new(&xml), &[], &|path| (path == "a.test.js").then(|| source.to_owned()))
            .unwrap()[0]
            .1
    };
    use Outcome::{Failed, Unloaded};
    assert_eq!(["1:36", "1:65", "2:25", "4:27", "5:1"].map(outcome), [Unloaded, Failed, Unloaded, Failed, Failed]);
}

#[test]
fn no_source_outside_the_project_is_asked_for() {
    for path in ["/other/a.js", "../a.js", "/repo/../a.js"] {
        let case = format!("<testcase name='t'><failure>Error\n    at f ({path}:1:1)</failure></testcase>");
        let xml = format!("<testsuites name='jest tests'>{}</testsuites>", suite(&case));
        let cases = read_report_with(std::io::Cursor::new(&xml), &["/repo"], &|path| panic!("{path} was asked for"));
        assert_eq!(cases, Ok(vec![("t".to_owned(), Outcome::Failed)]));
    }
}

#[test]
fn only_an_error_at_loading_is_a_load_failure() {
    use LoadFailure::{Missing, Syntax};
    let traceback = "Traceback (most recent call last):\n  File \"t.py\", line 9, in <module>\n    f()\n";
    for (output, expected) in [
        ("a.ts(1,9): error TS1005: ')' expected.".to_owned(), Some(Syntax)),
        ("a.ts(1,9): error TS2305: Module has no exported member 'plus'.".to_owned(), Some(Missing)),
        ("t.sh: 3: Syntax error: end of file unexpected".to_owned(), Some(Syntax)),
        ("\x1b[31mNo test files found, exiting with code 1\x1b[0m\r\n".to_owned(), Some(Missing)),
        ("pkg/a test:   ● Test suite failed to run\npkg/a test:     SyntaxError: a.js".to_owned(), Some(Syntax)),
        (format!("{traceback}ImportError: cannot import name 'plus'"), Some(Missing)),
        (format!("{traceback}  File \"t.py\", line 2, in f\n    import a\nImportError: a"), None),
        (format!("{traceback}  File \"<string>\", line 1\n    (\nSyntaxError: never closed"), None),
        (
            "SyntaxError: Unexpected end of JSON input\n    at JSON.parse (<anonymous>)\n\nNode.js v24.0.0".to_owned(),
            None,
        ),
        ("=== FAILURES ===\n___ ERROR collecting inner.py ___\nE   SyntaxError: a\n1 failed in 0.1s".to_owned(), None),
        ("AssertionError: expected a syntax error".to_owned(), None),
    ] {
        assert_eq!(load_failure(&output), expected, "{output}");
    }
}

#[test]
fn each_failure_of_a_case_is_a_case() {
    let xml = suite("<testcase name='a'><failure/><failure/><error/></testcase><testcase name='b'/>");
    assert_eq!(read(xml), ["Failed a", "Failed a", "Passed b"]);
}
