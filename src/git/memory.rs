//! Where the answers that `recall` keeps are held. The least recently used go first.

use std::sync::Arc;

use indexmap::IndexMap;

const KEPT_ANSWERS: usize = 64;
/// A listing of one tree can take megabytes.
const KEPT_BYTES: usize = 16 << 20;

/// `None` is git's plain "no".
pub(super) type Answer = Option<Arc<[u8]>>;

/// The answers by their questions, the latest last.
#[derive(Default)]
pub(super) struct Memory(IndexMap<Vec<String>, Answer>);

impl Memory {
    pub fn get(&mut self, args: &[&str]) -> Option<Answer> {
        let index = self.0.keys().position(|asked| asked == args)?;
        self.0.move_index(index, self.0.len() - 1);
        self.0.last().map(|(_, answer)| answer.clone())
    }

    pub fn insert(&mut self, args: Vec<String>, answer: Answer) {
        self.0.insert(args, answer);
        while self.is_too_full() {
            self.0.shift_remove_index(0);
        }
    }

    fn is_too_full(&self) -> bool {
        let bytes: usize = self.0.values().flatten().map(|text| text.len()).sum();
        self.0.len() > KEPT_ANSWERS || (self.0.len() > 2 && bytes > KEPT_BYTES)
    }
}
