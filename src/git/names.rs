//! File names as text, with no loss. Git's are bytes, which need not be UTF-8.
//!
//! A byte that is not UTF-8 is written as `�` and two hex digits, so the name still fits globs and JSON.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

const MARK: char = char::REPLACEMENT_CHARACTER;

fn leading_byte(text: &str) -> Option<u8> {
    let is_digit = |byte: u8| matches!(byte, b'0'..=b'9' | b'A'..=b'F');
    let digits = text.get(..2).filter(|two| two.bytes().all(is_digit))?;
    u8::from_str_radix(digits, 16).ok()
}

pub(super) fn text(name: &[u8]) -> String {
    let escaped = |bytes: &[u8]| -> String {
        let each = bytes.iter().map(|byte| format!("{MARK}{byte:02X}"));
        each.collect()
    };
    let mut text = String::new();
    for chunk in name.utf8_chunks() {
        let mut pieces = chunk.valid().split(MARK);
        text.extend(pieces.next());
        for piece in pieces {
            // A mark in the name itself must not read as one of ours.
            match leading_byte(piece) {
                Some(_) => text += &escaped(MARK.to_string().as_bytes()),
                None => text.push(MARK),
            }
            text += piece;
        }
        text += &escaped(chunk.invalid());
    }
    text
}

pub(super) fn bytes(text: &str) -> Vec<u8> {
    let mut pieces = text.split(MARK);
    let mut name = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match leading_byte(piece) {
            Some(byte) => name.extend([byte].into_iter().chain(piece.bytes().skip(2))),
            None => name.extend(format!("{MARK}{piece}").bytes()),
        }
    }
    name
}

pub(super) fn argument(text: &str) -> OsString {
    OsString::from_vec(bytes(text))
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, sample::select};

    #[test]
    fn any_name_comes_back_from_its_text() {
        let pieces: &[&[u8]] = &[b"\xff", b"\xef\xbf\xbd", b"\xef", b"F", b"0", b"/", b"+"];
        crate::property::check(vec(select(pieces), 0..10), |pieces| {
            let name = pieces.concat();
            assert_eq!(super::bytes(&super::text(&name)), name);
        });
        assert_eq!(super::text("tests/登.rs".as_bytes()), "tests/登.rs");
    }
}
