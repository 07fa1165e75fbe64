//! Small operations on text that every layer needs.
//!
//! Text from users, agents and tools is untrusted. These functions cut it to size on the boundary of a character, and
//! take out what a terminal or a forge would act on.

use std::time::Duration;

use sha2::{Digest, Sha256};

/// Declares a type of its own for one kind of text, which reads like a `str` and is stored as one.
macro_rules! text_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        #[serde(transparent)]
        pub struct $name(String);

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl std::borrow::Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text)
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.to_owned())
            }
        }
    };
}
pub(crate) use text_type;

/// SHA-256 of `bytes`, in hexadecimal.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// A short digest of several parts, in which the boundaries between them count.
pub fn digest<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> String {
    let mut joined = Vec::new();
    for part in parts {
        joined.extend(part.as_ref().len().to_le_bytes());
        joined.extend(part.as_ref());
    }
    sha256(joined)[..32].to_owned()
}

/// The same for all names that a Mac's file system takes for one.
pub fn folded(name: &str) -> String {
    icu_normalizer::ComposingNormalizerBorrowed::new_nfc()
        .normalize(name)
        .to_lowercase()
}

/// `text` with nothing left in it that a terminal would obey.
pub fn printable(text: &str) -> String {
    let reorders = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let keep = |c: &char| matches!(c, '\n' | '\t') || !(c.is_control() || reorders(*c));
    console::strip_ansi_codes(text)
        .chars()
        .filter(keep)
        .collect()
}

/// `text` on one printable line of at most `width` columns.
pub fn one_line(text: &str, width: usize) -> String {
    let is_plain = text.len() <= width
        && text
            .bytes()
            .all(|byte| byte == b' ' || byte.is_ascii_graphic());
    if is_plain && !text.contains("  ") {
        return text.trim().to_owned();
    }
    let line = printable(head(text, width.saturating_mul(16)))
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    console::truncate_str(&line, width, "…").into_owned()
}

pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// The start of `text` in at most `bytes`. It ends with a whole line, unless the first is longer.
pub fn first_lines(text: &str, bytes: usize) -> &str {
    let start = head(text, bytes);
    match start.rfind('\n') {
        Some(end) if start.len() < text.len() => &start[..end],
        _ => start,
    }
}

/// The end of `text` in at most `bytes`. It begins with a whole line, unless the last is longer.
pub fn last_lines(text: &str, bytes: usize) -> &str {
    let end = tail(text, bytes);
    match end.trim_end().split_once('\n') {
        Some((torn, _)) if end.len() < text.len() => &end[torn.len() + 1..],
        _ => end,
    }
}

pub fn indent(text: &str, prefix: &str) -> String {
    text.lines()
        .map(|line| format!("{prefix}{line}").trim_end().to_owned())
        .collect::<Vec<_>>()
        .join("\n")
}

/// The abbreviated form of a git object id.
pub fn short(id: &str) -> &str {
    head(id, 10)
}

pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

pub fn seconds(seconds: f64) -> String {
    if seconds < 60.0 {
        return format!("{:.1}s", seconds.max(0.0));
    }
    humantime::format_duration(Duration::from_secs(seconds as u64)).to_string()
}

/// `word` as a shell would need it typed.
pub fn quoted(word: &str) -> String {
    let plain = !word.is_empty()
        && word
            .chars()
            .all(|c| c.is_alphanumeric() || "-_./".contains(c));
    if plain {
        word.to_owned()
    } else {
        shlex::try_quote(word).unwrap_or_default().into_owned()
    }
}

/// Replaces what stands between two marker lines, which are added at the end if `text` lacks them.
pub fn edit_region(
    text: &str,
    start: &str,
    end: &str,
    edit: impl FnOnce(&str) -> String,
) -> String {
    let region = text
        .match_indices(end)
        .find_map(|(at, _)| Some((text[..at].rsplit_once(start)?, &text[at + end.len()..])));
    match region {
        Some(((before, old), after)) => {
            format!("{before}{start}\n{}\n{end}{after}", edit(old.trim()))
        }
        None if text.trim().is_empty() => format!("{start}\n{}\n{end}\n", edit("")),
        None => format!("{}\n\n{start}\n{}\n{end}\n", text.trim_end(), edit("")),
    }
}

/// One line of code, with the characters spelt out that would hide or reorder it. So what is read is what is approved.
pub fn visible(code: &str) -> String {
    let mut shown = String::new();
    for letter in code.chars() {
        let is_hidden =
            matches!(letter, '\u{200b}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if letter == '\r' {
            shown.push('␍');
        } else if is_hidden || (letter.is_control() && letter != '\t') {
            shown.extend(letter.escape_unicode());
        } else {
            shown.push(letter);
        }
    }
    shown
}

/// `code` as a block of Markdown that cannot end early.
pub fn fenced(language: &str, code: &str) -> String {
    let longest = code
        .split(|letter| letter != '`')
        .map(str::len)
        .max()
        .unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{code}\n{fence}")
}

/// `text` as Markdown code that can stand in a table and cannot end early.
pub fn code_span(text: &str) -> String {
    format!(
        "`{}`",
        one_line(text, 1000).replace('`', "'").replace('|', "\\|")
    )
}

/// What is wrong with a piece of JSON, without where.
pub fn json_problem(error: &serde_json::Error) -> String {
    match error
        .to_string()
        .split(" at line ")
        .next()
        .unwrap_or_default()
    {
        "invalid escape" => "a backslash must be doubled, or written as /".to_owned(),
        problem => problem.to_owned(),
    }
}

pub fn unified_diff(name: &str, old: &str, new: &str) -> String {
    let diff = similar::TextDiff::configure()
        .timeout(Duration::from_secs(1))
        .diff_lines(old, new);
    diff.unified_diff()
        .header(&format!("a/{name}"), &format!("b/{name}"))
        .to_string()
}

/// Declares regular expressions that are compiled when they are first used. One with a mistake in it is `None`.
macro_rules! patterns {
    ($($(#[$doc:meta])* $name:ident = $pattern:literal;)+) => {
        $($(#[$doc])* static $name: std::sync::LazyLock<Option<regex_lite::Regex>> =
            std::sync::LazyLock::new(|| regex_lite::Regex::new($pattern).ok());)+
    };
}
pub(crate) use patterns;

/// The first `shown` of `items` on one line, and how many more there are.
pub fn list(items: impl IntoIterator<Item = impl AsRef<str>>, shown: usize) -> String {
    let mut items = items.into_iter();
    let first = items.by_ref().take(shown);
    let first: Vec<String> = first.map(|item| one_line(item.as_ref(), 200)).collect();
    match items.count() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

/// `text` in about `bytes`, with its middle left out if need be.
pub fn abridged(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    let start = first_lines(text, bytes / 2);
    let end = last_lines(text, bytes / 2);
    let dropped = text.len() - start.len() - end.len();
    format!("{start}\n[... {dropped} bytes left out ...]\n{end}")
}

#[cfg(test)]
mod tests {
    use crate::property::{check, soup};

    #[test]
    fn any_text_fits_one_harmless_line() {
        check(
            (
                soup(&["\u{1b}[31m", "\u{1b}]0;t\u{7}", "\u{202e}", "\r", "word"]),
                1..40usize,
            ),
            |(text, width)| {
                let line = super::one_line(&text, width);
                assert!(!line.contains(char::is_control) && !line.contains('\u{202e}'));
                assert!(console::measure_text_width(&line) <= width, "{line:?}");
            },
        );
    }

    #[test]
    fn a_region_is_edited_in_place_whatever_stands_around_it() {
        check(soup(&["<s>", "<e>", "word"]), |text| {
            let edit =
                |text: &str, new: &str| super::edit_region(text, "<s>", "<e>", |_| new.to_owned());
            assert_eq!(edit(&edit(&text, "first"), "second"), edit(&text, "second"));
        });
    }
}
