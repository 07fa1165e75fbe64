//! Puts many mutants into one tree, each behind a switch, so that a compiler builds them all at once.
//!
//! The body of a function becomes `if on(0) { a copy with mutant 0 } else { the body }`, and a variable says which
//! switch is on. The language's query in `manifests/mutations/` says which bodies can be copied like that.

use std::collections::BTreeMap;
use std::ops::Range;

use tree_sitter::{QueryCursor, StreamingIterator};

use super::Mutant;
use crate::change::probes::holds;
use crate::change::syntax::{Language, Purpose, setting};
use crate::error::Result;

/// It holds the place of the mutant that is on.
pub const VARIABLE: &str = "TRELLIS_MUTANT";

/// Where one file can take switches.
#[derive(Default)]
pub struct Switches {
    /// The bodies, outer ones first, each with the condition of a switch there.
    bodies: Vec<(Range<usize>, &'static str)>,
    /// What the conditions need, and where that goes.
    prelude: Option<(usize, &'static str)>,
}

impl Switches {
    pub fn of(language: &'static Language, source: &str) -> Result<Self> {
        let (query, mut switches) = (language.query(Purpose::Mutations)?, Self::default());
        let Some(tree) = language
            .is_compiled()
            .then(|| language.parse(source))
            .flatten()
        else {
            return Ok(switches);
        };
        let (mut cursor, mut unswitched) = (QueryCursor::new(), Vec::new());
        let mut matches = cursor.matches(query, tree.root_node(), source.as_bytes());
        while let Some(found) = matches.next() {
            let text = |key| setting(query, found.pattern_index, key).unwrap_or_default();
            for capture in found.captures() {
                let bytes = capture.node.byte_range();
                match query.capture_names()[capture.index as usize] {
                    "switch" => switches.bodies.push((bytes, text("on"))),
                    "prelude" => switches.prelude = Some((bytes.end, text("after"))),
                    "unswitched" => unswitched.push(bytes),
                    _ => {}
                }
            }
        }
        let bodies = &mut switches.bodies;
        bodies.retain(|(body, _)| {
            !unswitched
                .iter()
                .any(|other| holds(body, other) || holds(other, body))
        });
        bodies.sort_by_key(|(body, _)| body.start);
        Ok(switches)
    }

    fn around(&self, mutant: &Mutant) -> Option<usize> {
        self.bodies
            .iter()
            .position(|(body, _)| holds(body, &mutant.range))
    }

    pub fn can_take(&self, mutant: &Mutant) -> bool {
        self.around(mutant).is_some()
    }

    /// `source` with `mutants`, each of which comes with the number of its switch.
    pub fn put_in<'m>(
        &self,
        source: &str,
        mutants: impl Iterator<Item = (usize, &'m Mutant)>,
    ) -> String {
        let mut branches: BTreeMap<usize, String> = BTreeMap::new();
        for (number, mutant) in mutants {
            let Some(place) = self.around(mutant) else {
                continue;
            };
            let (body, on) = &self.bodies[place];
            let on = on
                .replace("$VARIABLE", VARIABLE)
                .replace("$N", &number.to_string());
            let (before, after) = (
                &source[body.start..mutant.range.start],
                &source[mutant.range.end..body.end],
            );
            *branches.entry(place).or_default() +=
                &format!("if {on} {before}{}{after} else ", mutant.replacement);
        }
        let mut text = source.to_owned();
        for (place, branches) in branches.iter().rev() {
            let body = self.bodies[*place].0.clone();
            text.replace_range(body.clone(), &format!("{{ {branches}{} }}", &source[body]));
        }
        if let Some((at, prelude)) = self.prelude {
            text.insert_str(at, prelude);
        }
        text
    }
}
