//! What a command printed, and assertions on it.

use std::process::Output;

use serde_json::Value;

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Ran {
    pub fn all(&self) -> String {
        format!("{}{}", self.stderr, self.stdout)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}", self.all());
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        has(&self.all(), text);
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        lacks(&self.all(), text);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {}", self.all()))
    }
}

#[track_caller]
pub fn has(text: &str, part: &str) {
    assert!(
        text.contains(part),
        "{part:?} is not in:\n{}",
        &text[..text.floor_char_boundary(6000)]
    );
}

#[track_caller]
pub fn lacks(text: &str, part: &str) {
    assert!(
        !text.contains(part),
        "{part:?} is in:\n{}",
        &text[..text.floor_char_boundary(6000)]
    );
}
