//! How a change is cut into hunks, and what taking one back leaves.

use super::{GONE, case};
use crate::change::hunks::{self, Nature};

const OLD: &str = "import os\n\nDAYS = 1\n\n\ndef edit(user):\n    if not user:\n        raise OSError\n    # Old words.\n    done = 1\n    return done\n";

#[test]
fn each_hunk_has_its_place_and_nature() {
    let with = |old: &str, new: &str| OLD.replace(old, new);
    for (path, text, expected) in [
        (
            "a.py",
            with("    if not user:\n        raise OSError\n", ""),
            "7 Code",
        ),
        ("a.py", with("Old words", "New words"), "9 Inert"),
        ("a.py", with("done = 1", "done   =   1"), "10 Inert"),
        (
            "a.py",
            with("DAYS = 1", "DAYS = 90").replace("return done", "return 2"),
            "3 Code, 11 Code",
        ),
        (
            "a.py",
            with(
                "    if not user:\n        raise OSError\n    # Old words.\n    done = 1",
                "    done = 2",
            ),
            "7 Code, 7 Code",
        ),
        (
            "a.py",
            with(
                "    if not user:\n        raise OSError\n    # Old words.\n    done = 1",
                "    done = 1 if user else 2",
            ),
            "7 Code",
        ),
        ("prompts/system.md", "Obey.\n".to_owned(), "1 Code"),
        ("a.py", GONE.to_owned(), "1 Code"),
        ("test_a.py", "def test_a(): pass\n".to_owned(), "1 Inert"),
        ("README.md", "Words.\n".to_owned(), "1 Prose"),
    ] {
        let case = case(&[("a.py", OLD)], &[(path, &text)]);
        let all = case.changed().hunks(&case.git).unwrap();
        let shown = Vec::from_iter(
            all.iter()
                .map(|hunk| format!("{} {:?}", hunk.span.line(), hunk.nature)),
        );
        assert_eq!(shown.join(", "), expected, "{text}");
    }
}

#[test]
fn an_import_goes_back_with_its_last_user_and_all_else_stays() {
    let kept = OLD.replace("DAYS = 1", "DAYS = 90");
    let new = kept
        .replace("import os\n", "import os\nimport sys\n")
        .replace("return done", "return sys.argv");
    let case = case(&[("a.py", OLD)], &[("a.py", &new)]);
    let all = case.changed().hunks(&case.git).unwrap();
    assert!(matches!(all[0].nature, Nature::Import { .. }));
    let without = |place| {
        let spans = hunks::with_imports(&all, &[place]);
        case.text(
            &hunks::take_back(&case.git, &case.point, &case.tree, &spans).unwrap(),
            "a.py",
        )
    };
    assert_eq!(without(2), kept);
    assert_eq!(without(1), new.replace("DAYS = 90", "DAYS = 1"));
}
