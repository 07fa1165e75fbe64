//! Keeps text from acting on a forge. All that others wrote passes through here on its way into a commit or a pull request.

use std::sync::LazyLock;

use regex_lite::Regex;

/// Each phrase that acts, and what takes its place.
const PHRASES: [(&str, &str); 4] = [
    // It closes an issue.
    (
        r"(?i)\b(clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?|reopen(?:s|ed)?)(:?\s+(?:issues?\s+)?)((?:[\w./-]+)?[#!]\d|GH-\d|https?://)",
        "$1$2(see) $3",
    ),
    // It keeps CI from running, on the branch and later on the base.
    (
        r"(?i)\[((?:skip|no)[\s_-]+(?:ci|actions|azp|azurepipelines)|(?:ci|actions|azp|azurepipelines)[\s_-]+skip)\]",
        "($1)",
    ),
    (r"\*\*\*NO_CI\*\*\*", "(NO_CI)"),
    // It passes for a trailer: one of ours, or one that a forge obeys.
    (
        r"(?im)^([ \t]*(?:Task|Gates|Proof|Criterion|Covers|Manual|Same|Approved|skip-checks|Co-authored-by|Signed-off-by)[ \t]*:)",
        "> $1",
    ),
];

/// `text` without the power to close an issue, to skip CI or to pass for a trailer. It still reads the same.
pub fn defused(text: &str) -> String {
    static COMPILED: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
        let compile = |(phrase, instead)| Some((Regex::new(phrase).ok()?, instead));
        PHRASES.into_iter().filter_map(compile).collect()
    });
    COMPILED
        .iter()
        .fold(text.to_owned(), |text, (phrase, instead)| {
            phrase.replace_all(&text, *instead).into_owned()
        })
}

/// The numbers of the repository's own issues that a description closes, each once.
pub fn closed_issues(description: &str) -> Vec<u64> {
    static CLOSES: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"(?s)<!--.*?-->|```.*?```|(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+#(\d+)\b").ok()
    });
    let found = CLOSES
        .iter()
        .flat_map(|phrase| phrase.captures_iter(description));
    let numbers = found.filter_map(|groups| groups.get(1)?.as_str().parse().ok());
    Vec::from_iter(indexmap::IndexSet::<u64>::from_iter(numbers))
}

/// Other people's words as a quotation. There, a line such as `/merge` is no command to the forge, and an open comment
/// hides nothing of ours.
pub fn quote(text: &str) -> String {
    let text = crate::text::printable(text.trim()).replace("<!--", "&lt;!--");
    defused(&crate::text::indent(&text, "> "))
}

#[cfg(test)]
mod tests {
    use super::defused;

    #[test]
    fn an_issue_is_closed_by_a_phrase_outside_comments_and_code() {
        let text = "<!-- Say: Fixes #1 -->\r\nFixes #12, see #3. closes: #4 and Resolves #12\n```\nfix #5\n```\nprefix #6, fixes a/b#7";
        assert_eq!(super::closed_issues(text), [12, 4]);
    }

    #[test]
    fn a_phrase_that_acts_is_defused_once_and_other_words_stay() {
        for (text, expected) in [
            (
                "Fixes #12, closes\na/b#3",
                "Fixes (see) #12, closes\n(see) a/b#3",
            ),
            ("resolves GH-7", "resolves (see) GH-7"),
            (
                "a [skip ci] b [CI SKIP] [no ci]",
                "a (skip ci) b (CI SKIP) (no ci)",
            ),
            (
                "[skip-ci] [actions skip] ***NO_CI***",
                "(skip-ci) (actions skip) (NO_CI)",
            ),
            (
                "a\nTask: other\n gates : x",
                "a\n> Task: other\n>  gates : x",
            ),
            ("skip-checks: true", "> skip-checks: true"),
            ("fix [ci] for #12, a Task: b", "fix [ci] for #12, a Task: b"),
        ] {
            assert_eq!(defused(text), expected);
            assert_eq!(defused(expected), expected);
        }
    }
}
