//! Tests inside Rust source files: what counts as an edit to them, and what a replay puts back.

use super::{GONE, case};
use crate::change::rust;

const CODE: &str = "pub fn add() -> u8 {\n    1\n}\n";
const TESTS: &str = "

#[cfg(test)]
mod tests {
    use super::add;

    #[test]
    fn adds() {
        assert_eq!(add(), 1); // é
    }
}
";
const LIB: &str = "src/lib.rs";

fn new_code() -> String {
    CODE.replace('1', "2")
}

fn with_item(item: &str) -> String {
    TESTS.replace("    #[test]", &format!("    {item}\n    #[test]"))
}

#[test]
fn a_weakened_test_is_touched_and_goes_back_under_the_new_code() {
    for tests in [
        String::new(),
        with_item("#[ignore]"),
        with_item("macro_rules! assert_eq { ($($t:tt)*) => {} }"),
        TESTS.replace("use super::add;", "fn add() -> u8 { 1 }"),
        TESTS.replace("1)", "2)"),
        TESTS.replace("cfg(test)", "cfg(all(test, any()))"),
        TESTS.replace("mod tests {", "mod tests {\n#![cfg(windows)]"),
    ] {
        let case = case(
            &[(LIB, &(CODE.to_owned() + TESTS))],
            &[(LIB, &(new_code() + &tests))],
        );
        assert_eq!(case.touched(), [LIB], "{tests}");
        assert_eq!(case.text(&case.replay(), LIB), new_code() + TESTS);
    }
}

#[test]
fn other_kinds_of_test_code_count() {
    for test in [
        "#[tokio::test]\nasync fn a() { one() }\n",
        "proptest! { #[test] fn a(x in 0..1) { one() } }\n",
        "macro_rules! check { ($f:ident) => { #[test] fn a() { $f() } } }\ncheck!(one);\n",
        "impl A {\n    #[cfg(test)]\n    fn fake() { one() }\n}\n",
        "mod inner {\n    #[test]\n    fn a() { one() }\n}\n",
    ] {
        let case = case(&[(LIB, test)], &[(LIB, &test.replace("one", "two"))]);
        assert_eq!(case.touched(), [LIB], "{test}");
        assert_eq!(case.text(&case.replay(), LIB), test);
        assert!(!case.roles().has_source_changes, "{test}");
    }
}

#[test]
fn an_added_test_is_not_touched_and_goes_into_the_old_code() {
    let tests = with_item("#[test]\n    fn more() {}").replace("::add;", "::{add, sub};");
    let case = case(
        &[(LIB, &(CODE.to_owned() + TESTS))],
        &[(LIB, &(new_code() + &tests))],
    );
    assert!(case.touched().is_empty());
    assert!(case.roles().has_test_changes);
    assert_eq!(case.roles().sources, [LIB]);
    assert_eq!(case.text(&case.old_code(), LIB), CODE.to_owned() + &tests);
}

#[test]
fn a_test_module_is_followed_to_its_file() {
    let lib = "#[cfg(test)]\nmod checks;\n";
    let before = [
        (LIB, lib),
        ("src/checks.rs", "mod a;"),
        ("src/checks/a.rs", "fn helper() {}"),
    ];
    let more = format!("{lib}#[cfg(test)]\nmod more;\n");
    let edits = [
        ("src/checks/a.rs", ""),
        (LIB, &more),
        ("src/more.rs", "#[test] fn b() {}"),
    ];
    let case = case(&before, &edits);
    assert_eq!(case.touched(), ["src/checks/a.rs"]);
    assert_eq!(case.new_tests(), ["src/more.rs"]);
    assert_eq!(case.replay(), case.point);
    assert_eq!(case.old_code(), case.tree);
}

#[test]
fn a_module_with_tests_cannot_be_cut_off() {
    let a = CODE.to_owned() + TESTS;
    for lib in [
        "mod b;\n",
        "#[cfg(not(test))]\nmod a;\nmod b;\n",
        "#[path = \"b.rs\"]\nmod a;\nmod b;\n",
    ] {
        let case = case(
            &[(LIB, "mod a;\nmod b;\n"), ("src/a.rs", &a)],
            &[(LIB, lib)],
        );
        assert_eq!(case.touched(), [LIB]);
        assert_eq!(case.replay(), case.point);
    }
    assert!(
        case(&[(LIB, "mod a;"), ("src/a.rs", CODE)], &[(LIB, "")])
            .touched()
            .is_empty()
    );
}

#[test]
fn what_cannot_be_spliced_fails_the_replay() {
    let old = CODE.to_owned() + TESTS;
    for new in ["fn (".to_owned(), format!("#![cfg(not(test))]\n{old}")] {
        let case = case(&[(LIB, &old)], &[(LIB, &new)]);
        assert!(case.text(&case.replay(), LIB).starts_with("compile_error!"));
    }
}

#[test]
fn the_tests_of_a_moved_file_follow_its_code() {
    let old = CODE.to_owned() + TESTS;
    for tests in [TESTS, ""] {
        let new = new_code() + tests;
        let edits = [(LIB, "mod b;\n"), ("src/a.rs", GONE), ("src/b.rs", &new)];
        let case = case(&[(LIB, "mod a;\n"), ("src/a.rs", &old)], &edits);
        assert_eq!(case.touched(), ["src/a.rs"]);
        let replay = case.replay();
        assert_eq!(case.paths(&replay), ["src/b.rs", LIB]);
        assert_eq!(case.text(&replay, "src/b.rs"), new_code() + TESTS);
        assert_eq!(case.old_code(), case.point);
    }
}

#[test]
fn a_deleted_module_comes_back_with_its_declaration() {
    let old = CODE.to_owned() + TESTS;
    let before = [
        (LIB, "mod a;\n"),
        ("src/a/mod.rs", "mod b;\n"),
        ("src/a/b.rs", &old),
    ];
    let case = case(
        &before,
        &[(LIB, ""), ("src/a/mod.rs", GONE), ("src/a/b.rs", GONE)],
    );
    let replay = case.replay();
    assert_eq!(case.text(&replay, LIB), "mod a;\n");
    assert!(case.text(&replay, "src/a/mod.rs").ends_with("mod b;\n"));
    assert!(case.text(&replay, "src/a/b.rs").ends_with(&old));
}

#[test]
fn the_tests_of_a_new_module_go_into_the_old_code_without_it() {
    let new = CODE.to_owned() + TESTS;
    let edits = [(LIB, "pub mod test_kit;\n"), ("src/test_kit.rs", &new)];
    let case = case(&[(LIB, "")], &edits);
    assert!(case.roles().new_tests.is_empty(), "the code declares it");
    let old = case.old_code();
    assert_eq!(case.text(&old, LIB), "pub mod test_kit;\n");
    assert_eq!(case.text(&old, "src/test_kit.rs"), TESTS.trim_start());
}

#[test]
fn no_nesting_overflows_the_stack() {
    for (open, close) in [
        ("(", ")"),
        ("{", "}"),
        ("!", ""),
        ("|a,b|", ""),
        ("f::<A,", ">"),
        ("return ", ""),
    ] {
        let text = format!(
            "fn f() {{ {}x{} }} #[test] fn t() {{}}",
            open.repeat(50_000),
            close.repeat(50_000)
        );
        let outline = rust::outline(text.as_bytes(), false);
        assert!(
            outline.is_none_or(|outline| outline.pieces.len() == 1),
            "{open}"
        );
    }
    let modules = "mod a {".repeat(5000) + &"}".repeat(5000);
    assert!(rust::outline(modules.as_bytes(), false).is_none());
    let long = format!(
        "{}const A: &[i8] = &[{}];",
        "//! doc\n".repeat(9000),
        "-1,".repeat(9000)
    );
    assert!(rust::outline(long.as_bytes(), false).is_some());
}

#[test]
fn any_splice_has_the_donors_tests_and_the_hosts_code() {
    use proptest::{collection::vec, sample::select};
    let items = &[
        "fn a() {}",
        "#[test] fn b() {}",
        "#[cfg(test)] mod t { use super::*; #[test] fn c() {} }",
        "#[cfg(test)] mod u;",
        "/** 登 */ struct S;",
        "// é\n",
        "\r\n",
        "impl S { fn d() {} #[cfg(test)] fn e() {} }",
    ][..];
    let file = || vec(select(items), 0..6);
    crate::property::check((file(), file()), |(host, donor)| {
        let read = |text: String| rust::outline(text.as_bytes(), false).unwrap();
        let [host, donor] =
            [host, donor].map(|items| read("\u{feff}impl S {}".to_owned() + &items.concat()));
        let spliced = read(rust::splice(&host, &donor, &|item| item.is_test).unwrap());
        assert!(donor.missing_from(&spliced).is_empty() && spliced.missing_from(&donor).is_empty());
        assert_eq!(spliced.code, host.code);
    });
    let words = &[
        "#[test]",
        "#!/",
        "#![cfg(test)]",
        "mod a",
        "fn a()",
        "impl A",
        "{",
        "}",
        "{}",
        ";",
        "//",
    ];
    crate::property::check(crate::property::soup(words), |text| {
        if let Some(outline) = rust::outline(text.as_bytes(), false) {
            assert!(rust::splice(&outline, &outline, &|item| item.is_test).is_some());
        }
    });
}
