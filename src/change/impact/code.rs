//! Which functions of the base does a change edit, and does it do anything else that an old test could notice?
//!
//! Each changed token is looked at by where it stands: in a function, an import, a type or a new declaration. A token
//! that stands anywhere else runs as its file is loaded, and then no test can be left out.

use std::collections::BTreeSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::around;
use crate::change::changed::{ChangedFile, is_generated};
use crate::change::hunks::words;
use crate::change::probes::{Placement, Sites, holds, line_starts};
use crate::change::syntax::Language;
use crate::error::Result;

/// Functions of the base, each as the number of its probe there.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct EditedCode {
    pub edited: Placement,
    /// Those, and the others of their files that can lead to them. One may hand out a result that it has kept.
    pub nearby: Placement,
}

/// What the change does to one source file, if that is no more than this can hold.
#[derive(Default)]
struct Edit<'a> {
    edited: BTreeSet<usize>,
    nearby: BTreeSet<usize>,
    /// The functions, classes and constants that it adds, and of those the constants.
    new_names: BTreeSet<&'a str>,
    new_constants: BTreeSet<&'a str>,
    /// The words on the changed lines of its functions, and those of its imports: the old and the new.
    in_functions: BTreeSet<&'a str>,
    in_imports: [BTreeSet<&'a str>; 2],
}

/// The functions that `sources` edit, unless they do more than that and add new names.
pub(super) fn edited_code(sources: &[ChangedFile]) -> Result<Option<EditedCode>> {
    let edits = sources
        .iter()
        .map(Edit::of)
        .collect::<Result<Option<Vec<_>>>>()?;
    let Some(edits) = edits else {
        return Ok(None);
    };
    let all = |words: for<'e> fn(&'e Edit) -> &'e BTreeSet<&'e str>| {
        BTreeSet::from_iter(edits.iter().flat_map(words).copied())
    };
    let (used, new_names) = (all(|edit| &edit.in_functions), all(|edit| &edit.new_names));
    let mut code = EditedCode::default();
    for (file, edit) in sources.iter().zip(&edits) {
        let ([before, after], is_needed) = (&edit.in_imports, |word: &&str| {
            edit.in_functions.contains(word) || new_names.contains(word)
        });
        // Imports that no changed function needs are there for other files, or for what loading them does.
        let are_imports_harmless = match before.is_subset(after) {
            true => before == after || after.difference(before).any(is_needed),
            false => !edit.in_functions.is_empty(),
        };
        // A framework may find a setting or a whole file by itself, unless the change's own code is what asks for it.
        let imports_it = |other: &Edit| !other.in_imports[1].is_disjoint(&edit.new_names);
        let is_asked_for = edit.new_constants.is_subset(&used)
            && (!file.old.is_empty() || edits.iter().any(imports_it));
        if !are_imports_harmless || !is_asked_for {
            return Ok(None);
        } else if !file.old.is_empty() {
            code.edited
                .insert(file.path.to_owned(), edit.edited.clone());
            code.nearby
                .insert(file.path.to_owned(), edit.nearby.clone());
        }
    }
    Ok(Some(code))
}

impl<'a> Edit<'a> {
    /// It is `None` if any test may notice the change to `file`.
    fn of(file: &ChangedFile<'a>) -> Result<Option<Self>> {
        let language = Language::of(file.path).filter(|language| language.can_be_mapped());
        let Some(language) = language.filter(|_| !file.new.is_empty() && !is_generated(file.new))
        else {
            return Ok(None);
        };
        let sides = [
            Sites::of(language, file.old)?,
            Sites::of(language, file.new)?,
        ];
        let old_words = BTreeSet::from_iter(words(file.old));
        let (mut edit, mut declared) = (Self::default(), BTreeSet::new());
        for (side, tokens) in file
            .tokens_on_changed_lines(language)
            .into_iter()
            .enumerate()
        {
            let (sites, source) = (&sides[side], [file.old, file.new][side]);
            for token in tokens {
                let text = &source[token.clone()];
                let function = sites.functions.iter().find(|(span, _)| holds(span, &token));
                let function = function.map(|(span, _)| span);
                let declaration = around(&sites.declarations, &token);
                let name = declaration.and_then(|span| sites.name_of(span));
                let new_name = name.filter(|name| side == 1 && !old_words.contains(name));
                edit.new_names.extend(new_name);
                let is_head = declaration.is_some_and(|span| span.start == token.start);
                let is_old = |name: &&str| {
                    sides[0]
                        .declarations
                        .iter()
                        .any(|span| sides[0].name_of(span) == Some(name))
                };
                declared.extend(name.filter(|name| is_head && !is_old(name)));
                match (function, declaration) {
                    _ if around(&sites.types, &token).is_some() => {
                        edit.in_functions.extend(words(text))
                    }
                    (None, _) if around(&sites.imports, &token).is_some() => {
                        edit.in_imports[side].extend(words(text));
                    }
                    (_, Some(span)) if new_name.is_some() && sites.has_effect(span) => {
                        return Ok(None);
                    }
                    // A method may take the place of one that another file has, unless it was there before.
                    (Some(span), _)
                        if span.start == token.start
                            && new_name.is_none()
                            && sites.is_member(span)
                            && !sides[1 - side].has_twin_of(sites, span) =>
                    {
                        return Ok(None);
                    }
                    // A function that nothing has to name may run in any test, unless its first line is on both sides.
                    (Some(span), _)
                        if span.start == token.start
                            && sites.unnamed.contains(span)
                            && source[span.clone()]
                                .lines()
                                .next()
                                .is_some_and(|head| ![file.new, file.old][side].contains(head)) =>
                    {
                        return Ok(None);
                    }
                    (Some(_), _) => edit.in_functions.extend(words(text)),
                    (None, Some(span)) if new_name.is_some() => {
                        let has_code = sites.functions.iter().any(|(inner, _)| holds(span, inner));
                        edit.new_constants.extend(new_name.filter(|_| !has_code));
                    }
                    (None, _) => return Ok(None),
                }
            }
        }
        Ok(edit
            .with_edited(file, &sides[0], declared)
            .map(|edit| edit.with_nearby(file.old, &sides[0])))
    }

    /// Adds the `old` functions that `file` edits, unless one of them is not on the map or more than functions use what has
    /// changed. `declared` are the names that only the new side declares.
    fn with_edited(
        mut self,
        file: &ChangedFile<'a>,
        old: &Sites<'a>,
        mut declared: BTreeSet<&'a str>,
    ) -> Option<Self> {
        let starts = line_starts(file.old);
        // These names mean something else now, so whatever uses one has changed with it.
        let [before, after] = &self.in_imports;
        let mut rebound = if before.is_subset(after) {
            after - before
        } else {
            before | after
        };
        rebound.append(&mut declared);
        let uses_rebound =
            |span: &Range<usize>| words(&file.old[span.clone()]).any(|word| rebound.contains(word));
        let heads = old
            .declarations
            .iter()
            .filter(|span| around(&old.types, span).is_none())
            .map(|span| {
                let mut functions = old.functions.iter().filter(|(inner, _)| holds(span, inner));
                span.start..functions.next().map_or(span.end, |(inner, _)| inner.start)
            });
        if heads
            .into_iter()
            .any(|head| around(&old.imports, &head).is_none() && uses_rebound(&head))
        {
            return None;
        }
        let is_edited = |span: &Range<usize>| {
            // Lines that are added just after a function may be its new end.
            let mut hunks = file.hunks.iter();
            hunks.any(|[lines, _]| {
                span.start < starts[lines.end] && starts[lines.start] <= span.end + 2
            }) || uses_rebound(span)
        };
        let is_unmapped =
            |span: &Range<usize>| old.functions.iter().all(|(outer, _)| !holds(outer, span));
        if old
            .empty_functions
            .iter()
            .any(|span| is_edited(span) && is_unmapped(span))
        {
            return None;
        }
        let edited = old.functions.iter().filter(|(span, _)| is_edited(span));
        self.edited = edited.map(|(_, number)| *number).collect();
        Some(self)
    }

    /// Adds the functions of `source` that name an edited one, then those that name these, and so on.
    fn with_nearby(mut self, source: &str, old: &Sites) -> Self {
        let mut found = Vec::from_iter(
            old.functions
                .iter()
                .filter(|(_, number)| self.edited.contains(number)),
        );
        self.nearby.clone_from(&self.edited);
        let mut names = BTreeSet::new();
        while let Some((span, _)) = found.pop() {
            let declaration = around(&old.declarations, span);
            // What a decorator or a wrapper has kept is handed out with no function of the file running at all.
            let is_wrapped = declaration.is_none_or(|outer| old.has_effect(outer));
            let own = [Some(span), declaration].into_iter().flatten();
            let new = Vec::from_iter(
                own.filter_map(|span| old.name_of(span))
                    .filter(|name| names.insert(*name)),
            );
            let leads_there = |caller: &Range<usize>| {
                is_wrapped
                    || (!new.is_empty()
                        && words(&source[caller.clone()]).any(|word| new.contains(&word)))
            };
            for function in &old.functions {
                if !self.nearby.contains(&function.1) && leads_there(&function.0) {
                    self.nearby.insert(function.1);
                    found.push(function);
                }
            }
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The functions that are edited and those nearby, when `from` becomes `to` in `old`.
    fn functions(path: &str, old: &str, from: &str, to: &str) -> String {
        let new = old.replace(from, to);
        assert_ne!(old, new);
        let code = edited_code(&[ChangedFile::new([path, old, &new])]).unwrap();
        code.map_or("any".to_owned(), |code| {
            format!("{:?} {:?}", code.edited[path], code.nearby[path])
        })
    }

    #[test]
    fn the_map_can_speak_only_for_edited_functions_and_new_names() {
        let python = "import a\n__all__ = ['f']\nLIMIT = 1\ndef f():\n    one()\n\n\nclass C(D):\n    def g(self):\n        two()\n\n\ndef h():\n    f()\n\n\n@cache\ndef k():\n    three()\n";
        let go = "package a\ntype T struct{ a int }\nfunc f() {\n\tone()\n}\n\n\nfunc (t T) h() {\n\tf()\n}\n";
        let swap = "from a import f\ndef w():\n    pass\n\n\ndef v():\n    f()\n";
        let script = "import { a } from 'a';\nexport interface I { a: 1 }\nconst LIMIT = 1;\nexport const f = () => {\n  one();\n};\n\n\nexport function h() {\n  f();\n}\n";
        for (path, old, from, to, expected) in [
            ("a.py", python, "one()", "uno()", "{4} {4, 9}"),
            ("a.py", python, "two()", "two()\n        more()", "{7} {7}"),
            ("a.py", python, "g(self)", "g(self, n=1)", "{7} {7}"),
            ("a.py", python, "three()", "tres()", "{11} {4, 7, 9, 11}"),
            (
                "a.py",
                python,
                "class C",
                "def new():\n    pass\nclass C",
                "{} {}",
            ),
            (
                "a.py",
                python,
                "class C",
                "class E:\n    def __eq__(self, other):\n        pass\nclass C",
                "{} {}",
            ),
            (
                "a.py",
                python,
                "['f']",
                "['f', 'new']\ndef new():\n    pass",
                "{} {}",
            ),
            (
                "a.py",
                python,
                "def f():\n    one()",
                "MOST = 2\ndef f():\n    one(MOST)",
                "{4} {4, 9}",
            ),
            (
                "a.py",
                python,
                "def f():\n    one()",
                "MOST = register()\ndef f():\n    one(MOST)",
                "any",
            ),
            (
                "a.py",
                python,
                "LIMIT = 1",
                "LIMIT = 1\nSECURE = True",
                "any",
            ),
            (
                "a.py",
                python,
                "class C",
                "@route\ndef new():\n    pass\nclass C",
                "any",
            ),
            ("a.py", python, "['f']", "[]", "any"),
            ("a.py", python, "import a", "import b as a", "any"),
            (
                "a.py",
                python,
                "import a",
                "import a\nimport signals",
                "any",
            ),
            ("a.py", python, "LIMIT = 1", "LIMIT = 2", "any"),
            (
                "a.py",
                python,
                "class C",
                "def two():\n    pass\nclass C",
                "{7} {7}",
            ),
            (
                "a.py",
                swap,
                "a import f\ndef w():\n    pass",
                "b import f\ndef w():\n    f()",
                "{2, 4} {2, 4}",
            ),
            (
                "a.py",
                swap,
                "f\ndef w():\n    pass",
                "f\nimport plug\ndef w():\n    f()",
                "any",
            ),
            ("a.py", python, "LIMIT = 1\n", "", "any"),
            ("a.py", python, "def f", "@cache\ndef f", "any"),
            ("a.py", python, "C(D)", "C(E)", "any"),
            (
                "a.py",
                python,
                "two()",
                "two()\n    def __eq__(self, other):\n        pass",
                "any",
            ),
            ("a.ts", script, "one()", "uno()", "{3} {3, 4}"),
            ("a.ts", script, "a: 1", "a: 2", "{} {}"),
            (
                "a.ts",
                script,
                "export const f = () => {\n  one()",
                "const SEEN = new Set();\nexport const f = () => {\n  one(SEEN)",
                "{3} {3, 4}",
            ),
            ("a.ts", script, "LIMIT = 1", "LIMIT = 2", "any"),
            ("a.js", "function f() {\n}\n", "{\n", "{\n  one();\n", "any"),
            ("a.go", go, "one()", "uno()", "{1} {1, 2}"),
            (
                "a.go",
                go,
                "func f",
                "func (t T) String() {\n\tone()\n}\nfunc f",
                "any",
            ),
            (
                "a.go",
                go,
                "func f",
                "func init() {\n\tone()\n}\nfunc f",
                "any",
            ),
            ("a.go", go, "a int", "a, b int", "any"),
            ("a.rs", "fn f() {\n  one();\n}\n", "one", "uno", "any"),
            ("a.rb", "def f(n)\n  n\nend\n", "  n", "  9", "{2} {2}"),
        ] {
            assert_eq!(functions(path, old, from, to), expected, "{to}");
        }
    }

    #[test]
    fn a_new_file_is_harmless_only_if_the_changed_code_imports_it() {
        let new = ChangedFile::new(["b.py", "", "def more():\n    pass\n"]);
        assert_eq!(edited_code(std::slice::from_ref(&new)).unwrap(), None);
        let user = ChangedFile::new([
            "a.py",
            "def f():\n    pass\n",
            "from b import more\ndef f():\n    more()\n",
        ]);
        assert_eq!(
            edited_code(&[new, user]).unwrap().unwrap().edited,
            [("a.py".to_owned(), [2].into())].into()
        );
    }
}
