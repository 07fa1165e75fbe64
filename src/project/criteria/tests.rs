//! The forms in which criteria are written.

use super::*;
use crate::property::{check, soup};

fn read(markdown: &str) -> Vec<Criterion> {
    Requirement::read(markdown).criteria("prd.md").unwrap()
}

#[test]
fn criteria_are_read_as_people_and_tools_write_them() {
    let mut wrong = String::new();
    for (markdown, expected) in [
        ("# T\n\nDo it.\n\n- not one", "Whole Do it."),
        ("# T\n\n## Acceptance criteria\n\n<!-- - a -->", "Whole T"),
        (
            "### ACCEPTANCE CRITERIA:\n* a\n+ [x] b\n\n1. c\n2) `d`\n## Notes\n- no",
            "a|b|c|`d`",
        ),
        (
            "## 3. ✅ Acceptance Criteria (must)\n- a\n  wraps\n  - and nests\n### Errors\n- b\n# End\n- no",
            "a wraps and nests|b",
        ),
        (
            "Acceptance criteria\n---\n- a <!-- why -->\n  ```\n  code\n  ```\n- ~~dropped~~\n- [ ]\n\n```\n- no\n```",
            "a",
        ),
        (
            "Intro\n**Acceptance criteria:**\n- a\n\nOut of scope:\n- no",
            "a",
        ),
        ("h2. Acceptance Criteria\n* a", "a"),
        ("> ## Acceptance\n> - a", "a"),
        (
            "## Acceptance criteria\n| When | Then |\n|-|-|\n| a | b |",
            "a b",
        ),
        (
            "```\n## Acceptance criteria\n- no\n```\n<!--\n## Acceptance criteria\n- no\n-->\nAll",
            "Whole All",
        ),
        (
            "## Review & Acceptance Checklist\n- no",
            "Whole Review & Acceptance Checklist",
        ),
        (
            "## 三、验收标准\n1、空名字返回 400\n（2）保留旧接口\n3.不变",
            "空名字返回 400|保留旧接口|不变",
        ),
        (
            "**Acceptance Scenarios**:\n1. no\n## Requirements\n- **FR-001**: MUST a\n\n**FR-002**: b\n## Notes\n- FR-001: again",
            "FR-001: MUST a|FR-002: b",
        ),
        ("## Success criteria\n- a", "a"),
        (
            "#### Acceptance Criteria\n\n1.1. a\n\n1.2. b\n1.10. c",
            "a|b|c",
        ),
        (
            "##\u{a0}Acceptance\u{a0}criteria\n-\u{a0}a\n\x1b[1m-\u{3000}b\x1b[0m",
            "a|b",
        ),
        (
            "### R1\n#### Acceptance Criteria\n1. a\n### R2\n- no\n\n1. WHEN b THEN it SHALL c",
            "a|WHEN b THEN it SHALL c",
        ),
        (
            "## ADDED Requirements\n#### Scenario: a\n- **WHEN** b\n- **THEN** c\n## REMOVED Requirements\n#### Scenario: no",
            "Scenario: a WHEN b THEN c",
        ),
        (
            "## Acceptance criteria – MVP\n- a\n## Acceptance criteria for the API\n- b\n## Acceptance criteria review\n- no",
            "a|b",
        ),
        (
            "## Acceptance criteria\n\n    - a\n      wraps\n    - b\n        - nests",
            "a wraps|b nests",
        ),
        ("Acceptance criteria:\n    - a\n    - b", "a|b"),
        ("## Acceptance criteria\n– a\n– b\nwraps", "a|b wraps"),
        (
            "## Acceptance criteria\na) One.\nb) Two.\n\n(c) Three.",
            "One.|Two.|Three.",
        ),
        ("## Acceptance criteria\nAC1. a\nAC2. b", "AC1. a|AC2. b"),
        ("## Acceptance criteria\n\u{f0b7}\ta\n\u{f0b7}\tb", "a|b"),
        (
            "## Acceptance criteria\n### Empty\nIt is refused.\n### Long\n## Notes\n### No",
            "Empty It is refused.|Long",
        ),
        (
            "## Acceptance criteria\n### AC1: a\n- b\n- c\n### AC2: d",
            "AC1: a b c|AC2: d",
        ),
        (
            "## Acceptance criteria\n**AC-1: a**\n- b\n\n**AC-2: c**\n\nd",
            "AC-1: a b|AC-2: c d",
        ),
        (
            "## Acceptance criteria\n```gherkin\nScenario: a\n  Given b\nScenario: c\n  Then d\n```",
            "Scenario: a Given b|Scenario: c Then d",
        ),
        (
            "## Acceptance criteria\n```\nGiven a\nThen b\n```",
            "Given a Then b",
        ),
        (
            "## Acceptance criteria\n**Given** a\n**When** b\n**Then** c\n\n**Given** d\n**Then** e\n**And** f",
            "Given a When b Then c|Given d Then e And f",
        ),
        (
            "## Acceptance criteria\n- Given a\n- When b\n- Then c\n- When d, then e\n- When f, g",
            "Given a When b Then c|When d, then e|When f, g",
        ),
        (
            "# T\n# language: de\nFunktionalität: a\n  Grundlage:\n    Angenommen b\n  # c\n  Szenario: d\n    Dann e",
            "Szenario: d Dann e",
        ),
        (
            "### Defect\n1.1 WHEN a THEN it crashes\n### Expected\n2.1 WHEN a THEN it SHALL b\n\n2.2 WHEN c THEN it SHALL d\n### Kept\n3.1 WHEN e THEN it SHALL CONTINUE TO f",
            "WHEN a THEN it SHALL b|WHEN c THEN it SHALL d|Unchanged WHEN e THEN it SHALL CONTINUE TO f",
        ),
        (
            "### Vaatimus 1\nTarina\n#### Ehdot\n1. a\n2. b\n### Vaatimus 2\nTarina\n#### Ehdot\n1. c",
            "a|b|c",
        ),
        (
            "## Acceptance criteria\nIt is red.\n## Definition of done\n- Reviewed by a peer",
            "It is red.",
        ),
        (
            "Make it red.\n\nAcceptance criteria: it is red.",
            "it is red.",
        ),
        ("- **Acceptance criteria:**\n  - a\n  - b\n- Notes", "a|b"),
        (
            "### What\nRed\n### Acceptance criteria\n_No response_",
            "Whole Red",
        ),
        ("# Show the acceptance criteria\nAll\n- no", "Whole All"),
        (
            "## Acceptance criteria\nIt is red. It is big.",
            "Doubtful It is red. It is big.",
        ),
        (
            "## Acceptance criteria\n```\nAC-1: a\n- b\n\nAC-2: c\n```",
            "AC-1: a b|AC-2: c",
        ),
        (
            "## Acceptance criteria\n```\nGiven a\nThen b\n\nGiven c\nThen d\n```",
            "Given a Then b|Given c Then d",
        ),
        (
            "## Acceptance criteria\n- a\n## Requirements\n- FR-1: no",
            "a",
        ),
        (
            "## Acceptance criteria\n- a\n  - b\n  - c (unchanged)\n- d (unchanged)\n  - e",
            "a b c (unchanged)|Unchanged d (unchanged) e",
        ),
        (
            "**Acceptance criteria**\n- a\n\n**Errors**\n- b\n\nFor guests:\n- c\n\nNotes:\n- no",
            "a|b|For guests: c",
        ),
        ("Acceptance criteria: a\n- b", "a|b"),
        (
            "## Acceptance criteria\nA user may not:\n- a\n- b\n### Out of scope\n- no",
            "A user may not: a|A user may not: b",
        ),
        (
            "## Acceptance criteria\nAll of the following:\n- a\n\nNotes:\n- no",
            "a",
        ),
        (
            "## Acceptance criteria\n### Long\nIt is refused.\n- 65 letters",
            "Long It is refused. 65 letters",
        ),
        ("*Acceptance Criteria:*\n(/) a\n(x) b", "a|b"),
        (
            "## Acceptance criteria\n1.A\n2.B\n③ c\u{2028}\u{200b}- d\n\n> - e",
            "A|B|c|d|e",
        ),
        (
            "## Acceptance criteria\n- Given names stay\n- When it fails, b\n- Then-current c",
            "Given names stay|When it fails, b|Then-current c",
        ),
        (
            "## Acceptance criteria\n- ~~no~~ (dropped)\n- <del>no</del>\n- ~~5~~ 6\n- a:\n\n| x |\n|-|\n| y |\n| z |",
            "6|a: y z",
        ),
        (
            "## Acceptance criteria\n| c |\n|-|\n| `a|b` is c |",
            "`a|b` is c",
        ),
        (
            "## Acceptance criteria\n- a\n\nIt is fast too.",
            "Doubtful a",
        ),
        ("## Acceptance criteria\n- a\n```\n- b", "Doubtful a"),
        ("## Acceptance criteria\n- A\n-B", "Doubtful A -B"),
        ("Acceptance criteria: 1) A 2) B", "Doubtful 1) A 2) B"),
        (
            "h3. Acceptance Criteria\n# a\n# b",
            "Doubtful Whole h3. Acceptance Criteria",
        ),
        (
            "All\n\n<h2>Acceptance criteria</h2><ul><li>a</li></ul>",
            "Doubtful Whole All",
        ),
        (
            "All\n- b\n  - Acceptance criteria:\n    - c",
            "Doubtful Whole All",
        ),
        (
            "## Acceptance criteria\nIt is red\nIt is big",
            "Doubtful It is red It is big",
        ),
        (
            "All\n## Acceptance criteria\n<ul><li>a</li></ul>",
            "Doubtful Whole All",
        ),
        (
            &format!("All\n\n{}", "word ".repeat(90)),
            "Doubtful Whole All",
        ),
        (
            "All\n\n## Follow-up 1\n\na\n- b\n\n## Follow-up 2\n\nc",
            "Whole All|FollowUp a b|FollowUp c",
        ),
    ] {
        let word = |criterion: &Criterion| {
            let marks = [
                (criterion.doubt.is_some(), "Doubtful "),
                (criterion.is_unchanged, "Unchanged "),
            ];
            let marks = String::from_iter(
                marks
                    .iter()
                    .filter(|(holds, _)| *holds)
                    .map(|(_, mark)| *mark),
            );
            format!("{marks}{:?} {}", criterion.kind, criterion.text).replace("Listed ", "")
        };
        let found = Vec::from_iter(read(markdown).iter().map(word)).join("|");
        if found != expected {
            wrong += &format!("{markdown:?}\n    is read as: {found}\n");
        }
    }
    assert!(wrong.is_empty(), "\n{wrong}");
}

#[test]
fn only_an_edit_changes_a_key() {
    let [first, moved, edited] = ["1. [ ] a b\n2. c", "- c\n- [x] a\n  b", "1. [ ] a b\n2. c!"]
        .map(|list| format!("## Acceptance criteria\n{list}\n"));
    assert_eq!(read(&first)[0].key, read(&moved)[1].key);
    assert_eq!(read(&first)[0].key, read(&edited)[0].key);
    assert_ne!(read(&first)[1].key, read(&edited)[1].key);
    let [first, moved, edited] = [first, moved, edited]
        .map(|markdown| essence(&Requirement::read(&markdown).in_any_order()));
    assert!(first == moved && first != edited);
}

#[test]
fn any_text_has_a_criterion() {
    const WORDS: &[&str] = &[
        "## Acceptance criteria\n",
        "\n- ",
        "\n",
        "```",
        "1、",
        "> ",
        "\n## Follow-up 1\n",
        "\n#### Scenario: ",
        "| a |\n|-|\n",
        "~~",
        "\n    ",
        "Feature: a\n",
        "Scenario: b\n",
        "Given ",
        "• ",
        "AC1: ",
        "Acceptance criteria:",
        "\n### 1\n",
        "\n1. ",
    ];
    check(soup(WORDS), |text| {
        Requirement::read(&text).in_any_order();
        assert!(!read(&text).is_empty());
    });
}

#[test]
fn white_space_counts_in_code_and_quotations_alone() {
    let literals = |item: &str| read(&format!("## Acceptance\n- {item}")).remove(0).literals;
    assert_eq!(literals("It gives `a, b`"), literals("It  gives `a,\n  b`"));
    assert_ne!(literals("It gives `a, b`"), literals("It gives `a,b`"));
    assert_ne!(literals("It gives \"a b\""), literals("It gives \"a  b\""));
}
