//! Keeps from the parser the command lines that it would hang or crash on.

/// The parser backtracks and recurses, so it is not given a command line past these.
const LONGEST: usize = 32 << 10;
const DEEPEST: usize = 8;
const MOST_COMPOUNDS: usize = 64;

pub(super) fn is_too_complex(command: &str) -> bool {
    let mut depth: usize = 0;
    for c in command.chars() {
        match c {
            '(' | '{' | '[' => depth += 1,
            ')' | '}' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > DEEPEST {
            return true;
        }
    }
    let keywords = ["if", "for", "while", "until", "case", "coproc", "!"];
    let compounds = command
        .split([' ', '\t', '\n', ';'])
        .filter(|word| keywords.contains(word));
    // The parser never returns from some unfinished here-documents, and panics on a number that overflows.
    let has_long_number = command
        .split(|c: char| !c.is_ascii_digit())
        .any(|digits| digits.len() > 9);
    command.contains("<<")
        || has_long_number
        || command.len() > LONGEST
        || compounds.count() > MOST_COMPOUNDS
}
