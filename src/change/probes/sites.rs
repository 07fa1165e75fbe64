//! Finds the places in one file that can take a probe, and puts probes there. Its language's query in
//! `manifests/probes/` says where and how.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;

use tree_sitter::{Query, QueryCursor, StreamingIterator};

use super::tag_of;
use crate::change::syntax::{Language, Purpose, setting};
use crate::error::Result;
use crate::manifests;

/// A node, and the pattern whose `to` it becomes.
struct Site {
    bytes: Range<usize>,
    /// It tells a body from its only statement, which has the same bytes.
    kind: u16,
    pattern: usize,
}

/// All that the query finds in one text. A probe is known by its statement's number there, from 1.
pub struct Sites<'a> {
    language: &'static Language,
    query: &'static Query,
    source: &'a str,
    /// In the order of their beginnings, and outer ones first.
    statements: Vec<Site>,
    preludes: Vec<Site>,
    unprobed: Vec<Range<usize>>,
    /// Each with the number of its first statement.
    pub functions: Vec<(Range<usize>, usize)>,
    /// Those with no statement that could take a probe.
    pub empty_functions: Vec<Range<usize>>,
    pub imports: Vec<Range<usize>>,
    /// What gives a name to something at the top of the file, and what only a type checker reads.
    pub declarations: Vec<Range<usize>>,
    pub types: Vec<Range<usize>>,
    names: Vec<Range<usize>>,
    effects: Vec<Range<usize>>,
    /// The functions that can be called without any code naming them.
    pub unnamed: Vec<Range<usize>>,
}

pub fn holds(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

impl<'a> Sites<'a> {
    pub fn of(language: &'static Language, source: &'a str) -> Result<Self> {
        let query = language.query(Purpose::Probes)?;
        let mut captured: BTreeMap<&str, Vec<Site>> = BTreeMap::new();
        if let Some(tree) = language.parse(source) {
            let mut cursor = QueryCursor::new();
            let mut matches = cursor.matches(query, tree.root_node(), source.as_bytes());
            while let Some(found) = matches.next() {
                for capture in found.captures().iter().filter(|each| !each.node.is_extra()) {
                    let name = query.capture_names()[capture.index as usize];
                    captured.entry(name).or_default().push(Site {
                        bytes: capture.node.byte_range(),
                        kind: capture.node.kind_id(),
                        pattern: found.pattern_index,
                    });
                }
            }
        }
        let mut take = |name| {
            let mut sites = captured.remove(name).unwrap_or_default();
            sites.sort_by_key(|site| (site.bytes.start, Reverse(site.bytes.end), site.pattern));
            sites
        };
        let others = HashSet::<_>::from_iter(
            take("other")
                .into_iter()
                .map(|site| (site.bytes, site.kind)),
        );
        let mut spans = |name| Vec::from_iter(take(name).into_iter().map(|site| site.bytes));
        let [mut unprobed, functions] = ["unprobed", "function"].map(&mut spans);
        unprobed.dedup_by(|inner, outer| holds(outer, inner));
        let mut sites = Self {
            language,
            query,
            source,
            statements: Vec::new(),
            preludes: Vec::new(),
            unprobed,
            functions: Vec::new(),
            empty_functions: Vec::new(),
            imports: spans("import"),
            declarations: spans("declaration"),
            types: spans("type"),
            names: spans("declared"),
            effects: spans("effect"),
            unnamed: spans("unnamed"),
        };

        let (mut statements, mut preludes) = (take("statement"), take("once"));
        statements.retain(|site| {
            !others.contains(&(site.bytes.clone(), site.kind)) && !sites.is_unprobed(&site.bytes)
        });
        statements.dedup_by_key(|site| site.bytes.clone());
        let mut patterns = HashSet::new();
        preludes.retain(|site| !sites.is_unprobed(&site.bytes) && patterns.insert(site.pattern));
        for function in functions {
            let first = statements.partition_point(|site| site.bytes.start <= function.start);
            let site = statements.get(first);
            if site.is_some_and(|site| holds(&function, &site.bytes)) {
                sites.functions.push((function, first + 1));
            } else {
                sites.empty_functions.push(function);
            }
        }
        (sites.statements, sites.preludes) = (statements, preludes);
        Ok(sites)
    }

    fn is_unprobed(&self, bytes: &Range<usize>) -> bool {
        let after = self
            .unprobed
            .partition_point(|span| span.start <= bytes.start);
        self.unprobed[..after]
            .last()
            .is_some_and(|span| holds(span, bytes))
    }

    /// The probe that runs whenever `bytes` do: that of the innermost statement or function around them.
    pub fn probe_of(&self, bytes: &Range<usize>) -> Option<usize> {
        let begun = self
            .statements
            .partition_point(|site| site.bytes.start <= bytes.start);
        let statement = self.statements[..begun]
            .iter()
            .rposition(|site| holds(&site.bytes, bytes))
            .map(|index| (self.statements[index].bytes.clone(), index + 1));
        let begun = self
            .functions
            .partition_point(|(span, _)| span.start <= bytes.start);
        let function = self.functions[..begun]
            .iter()
            .rfind(|(span, _)| holds(span, bytes));
        let around = function.into_iter().chain(&statement);
        let (_, number) = around.min_by_key(|(span, _)| span.len())?;
        (!self.is_unprobed(bytes)).then_some(*number)
    }

    /// Whether `function` is a part of something else, such as a class.
    pub fn is_member(&self, function: &Range<usize>) -> bool {
        let mut statements = self.statements.iter();
        statements.any(|site| holds(&site.bytes, function) && site.bytes != *function)
    }

    /// The name of the declaration or the function that has these `bytes`.
    pub fn name_of(&self, bytes: &Range<usize>) -> Option<&'a str> {
        let first = self.names.partition_point(|name| name.start < bytes.start);
        let name = self.names.get(first).filter(|name| holds(bytes, name))?;
        Some(&self.source[name.clone()])
    }

    /// Whether a call or another effect begins with `token`.
    pub fn starts_effect(&self, token: &Range<usize>) -> bool {
        self.effects
            .binary_search_by_key(&token.start, |effect| effect.start)
            .is_ok()
    }

    /// Whether loading `declaration` may do more than give it its name.
    pub fn has_effect(&self, declaration: &Range<usize>) -> bool {
        let first = self
            .effects
            .partition_point(|effect| effect.start < declaration.start);
        let mut inside = self.effects[first..]
            .iter()
            .take_while(|effect| effect.start < declaration.end);
        inside.any(|effect| !self.functions.iter().any(|(span, _)| holds(span, effect)))
    }

    /// Whether it has a function with the name of `function` in `other`, in a declaration of the same name.
    pub fn has_twin_of(&self, other: &Self, function: &Range<usize>) -> bool {
        let names = |sites: &Self, function: &Range<usize>| {
            let outer = sites
                .declarations
                .iter()
                .find(|outer| holds(outer, function))?;
            sites.name_of(outer).zip(sites.name_of(function))
        };
        let wanted = names(other, function);
        wanted.is_some()
            && self
                .functions
                .iter()
                .any(|(span, _)| names(self, span) == wanted)
    }

    /// What the query sets for its whole language.
    fn setting(&self, key: &str) -> Option<&'static str> {
        (0..self.query.pattern_count()).find_map(|pattern| setting(self.query, pattern, key))
    }

    /// Whether only some machines build this file, which is at `path`.
    pub fn is_conditional(&self, path: &str) -> bool {
        let sign = self.setting("conditional").map(regex_lite::Regex::new);
        sign.and_then(Result::ok).is_some_and(|sign| {
            self.source
                .lines()
                .chain([path])
                .any(|line| sign.is_match(line))
        })
    }

    /// The text with the probes that have these `numbers`, unless it then no longer parses. They write to `trace`, which
    /// is a string literal.
    pub fn with_probes(
        &self,
        path: &str,
        numbers: &BTreeSet<usize>,
        trace: &str,
        hushes_linters: bool,
    ) -> Result<Option<String>> {
        let runtime = manifests::text(self.setting("source").unwrap_or_default())?;
        let code = runtime.lines().filter(|line| !line.starts_with("//"));
        // On one line, so that the code after it keeps its line.
        let probe = self.setting("probe").unwrap_or_default();
        let probe = probe.replace("$SOURCE", &Vec::from_iter(code.map(str::trim)).join(" "));
        let (tag, count) = (tag_of(path), (self.statements.len() + 1).to_string());
        let quoted = serde_json::Value::from(runtime).to_string();
        let wanted = numbers
            .iter()
            .filter_map(|number| Some((*number, self.statements.get(number.checked_sub(1)?)?)));
        // Where several meet, an inner node ends before an outer one, and then an outer one begins before an inner one.
        let mut insertions = Vec::new();
        let is_due =
            |site: &&Site| hushes_linters || setting(self.query, site.pattern, "hushes").is_none();
        let sites = self
            .preludes
            .iter()
            .filter(is_due)
            .map(|site| (0, site))
            .chain(wanted);
        for (place, (number, Site { bytes, pattern, .. })) in sites.enumerate() {
            let line = self.source[..bytes.start].rsplit(['\n', '\u{feff}']).next();
            let fill = |template: &str| {
                template
                    .replace("$PROBE", &probe)
                    .replace("$SOURCE", runtime)
                    .replace("$TAG", &tag)
                    .replace("$N", &number.to_string())
                    .replace("$COUNT", &count)
                    .replace("$INDENT", line.unwrap_or_default())
                    .replace("$QUOTED_SOURCE", &quoted)
                    .replace("$TRACE", trace)
            };
            let to = setting(self.query, *pattern, "to").unwrap_or_default();
            let (before, after) = to.split_once("$0").unwrap_or_default();
            insertions.push((bytes.start, 1, place as isize, fill(before)));
            insertions.push((bytes.end, 0, -(place as isize), fill(after)));
        }
        insertions.sort();
        let (mut text, mut copied) = (String::new(), 0);
        for (at, _, _, inserted) in insertions {
            text.extend([&self.source[copied..at], &inserted]);
            copied = at;
        }
        text += &self.source[copied..];
        Ok((!self.language.is_spoilt(self.source, &text)).then_some(text))
    }
}
