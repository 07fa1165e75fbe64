//! YAML into typed values that remember where they stand.

use std::cell::RefCell;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, DeserializeOwned, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::{MessageFormatter, Spanned};

use crate::error::{Error, Place, Result};

/// Longer than anything is meant to wait, and short enough for any clock.
const LONGEST: Duration = Duration::from_secs(366 * 24 * 3600);

thread_local! {
    /// The file being parsed; serde has no other way to hand it to `At`.
    static FILE: RefCell<Arc<str>> = RefCell::default();
}

/// A value and its place, so that a check made after merging can still point at the line.
#[derive(Debug, Clone)]
pub struct At<T> {
    pub value: T,
    pub place: Place,
}

pub type Text = At<String>;

pub fn parse<T: DeserializeOwned + Default>(file: &str, text: &str) -> Result<T> {
    FILE.set(file.into());
    let budget = serde_saphyr::budget! { max_depth: 32, max_aliases: 200, max_nodes: 50_000 };
    let options = serde_saphyr::options! { with_snippet: false, budget: budget, };
    let parsed = serde_saphyr::from_str_with_options::<Option<T>>(text, options);
    let parsed = parsed.map_err(|error| explain(file, text, &error))?;
    refuse_tags(file, text)?;
    Ok(parsed.unwrap_or_default())
}

/// To YAML the `!` of `run: ! grep TODO` is a tag, and dropping it would invert the gate.
fn refuse_tags(file: &str, text: &str) -> Result<()> {
    let mut events = serde_saphyr::granit_parser::Parser::new_from_str(text).map_while(Result::ok);
    if text.contains('!')
        && let Some((_, span)) = events.find(|(event, _)| event.tag().is_some())
    {
        let place = Place::new(file, span.start.line() as u64);
        let error = Error::at(&place, "YAML drops a leading `!`");
        return Err(error.remedy("put the whole value in quotes"));
    }
    Ok(())
}

/// Reads a key with nothing under it, or only comments, as empty.
pub fn or_empty<'de, T: Deserialize<'de> + Default, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// Reads a setting that is one `word` or a `map` of keys. An untagged enum would not say what is wrong inside the map.
pub fn word_or_map<'de, W: Deserialize<'de>, M: Deserialize<'de>, T, D: Deserializer<'de>>(
    deserializer: D,
    expected: &'static str,
    word: fn(W) -> T,
    map: fn(M) -> T,
) -> Result<T, D::Error> {
    struct Either<W, M, T>(&'static str, fn(W) -> T, fn(M) -> T);

    impl<'de, W: Deserialize<'de>, M: Deserialize<'de>, T> Visitor<'de> for Either<W, M, T> {
        type Value = T;

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str(self.0)
        }

        fn visit_bool<E: de::Error>(self, switch: bool) -> Result<T, E> {
            W::deserialize(switch.into_deserializer())
                .map(self.1)
                .map_err(|_: E| E::custom(self.0))
        }

        fn visit_str<E: de::Error>(self, word: &str) -> Result<T, E> {
            W::deserialize(word.into_deserializer())
                .map(self.1)
                .map_err(|_: E| E::custom(self.0))
        }

        fn visit_map<A: MapAccess<'de>>(self, keys: A) -> Result<T, A::Error> {
            M::deserialize(MapAccessDeserializer::new(keys)).map(self.2)
        }
    }

    deserializer.deserialize_any(Either(expected, word, map))
}

fn explain(file: &str, text: &str, error: &serde_saphyr::Error) -> Error {
    use serde_saphyr::Error::*;
    let problem = serde_saphyr::UserMessageFormatter.format_message(error);
    let mut number = error.location().map_or(0, |location| location.line());
    // The parser gives the place where the value began, which may be lines before the tab that ends it.
    let mut later = (1..).zip(text.lines()).skip_while(|(at, _)| *at < number);
    let tab = later
        .find(|(_, line)| line.contains('\t'))
        .filter(|_| problem.contains("tab"));
    number = tab.map_or(number, |(at, _)| at);
    let place = Place::new(file, number);
    let line = text.lines().nth(number.saturating_sub(1) as usize);
    let line = line.unwrap_or_default();
    let indentation = &line[..line.len() - line.trim_start().len()];
    let advice = match error {
        SerdeUnknownField {
            field, expected, ..
        } if !field.contains(['\u{a0}', '\u{3000}', '：']) => {
            return Error::at(&place, format!("unknown key `{field}`"))
                .suggest(field, expected.iter().copied());
        }
        _ if error.budget_breach().is_some() => {
            return Error::at(&place, problem)
                .remedy("a file may nest 32 levels, use 200 aliases and hold 50,000 values");
        }
        _ if line.contains(['\u{a0}', '\u{3000}']) => {
            "it holds a no-break or full-width space, where YAML needs a plain one"
        }
        _ if line.contains('：') => "it holds a full-width colon, where YAML needs a plain one",
        _ if line.starts_with("```") => "remove the Markdown fence",
        _ if indentation.contains('\t') || tab.is_some() => {
            "it holds a tab, where YAML needs spaces"
        }
        Unexpected {
            expected: "sequence start",
            ..
        } => "this must be a list, with `- ` before each item",
        InvalidScalar { ty, .. } if !ty.starts_with("bool") => {
            "this must be a number, with no quotes, sign or unit"
        }

        ExternalMessage { .. } if line.contains('\\') => "write paths with /, or in single quotes",
        _ => "text that holds `: ` or starts with a symbol needs quotes",
    };
    let shown = crate::process::secrets::redact(&crate::text::one_line(line, 80));
    Error::at(&place, problem).remedy(format!("correct `{shown}`; {advice}"))
}

impl<T> At<T> {
    /// A value that comes from somewhere other than a file.
    pub fn new(value: T, origin: &str) -> Self {
        Self {
            value,
            place: Place::new(origin, 0),
        }
    }

    /// Another value at this one's place.
    pub fn with<U>(&self, value: U) -> At<U> {
        let place = self.place.clone();
        At { value, place }
    }

    pub fn error(&self, message: impl std::fmt::Display) -> Error {
        Error::at(&self.place, message)
    }
}

impl At<String> {
    pub fn duration(&self) -> Result<Duration> {
        let lower = self.value.trim().to_lowercase();
        // A capital M alone is months to some and minutes to others.
        let is_ambiguous = self
            .value
            .split(|c: char| !c.is_alphabetic())
            .any(|unit| unit == "M");
        match humantime::parse_duration(&lower) {
            Ok(duration) if duration <= LONGEST && !is_ambiguous => Ok(duration),
            _ => Err(self
                .error(format!(
                    "`{}` is not a duration of up to a year",
                    self.value
                ))
                .remedy("write a number and a lower-case unit, such as 90s, 5m or 2h")),
        }
    }

    pub fn timeout(&self) -> Result<Duration> {
        Some(self.duration()?)
            .filter(|duration| !duration.is_zero())
            .ok_or_else(|| {
                self.error("this time must be more than zero")
                    .remedy("write a number and a unit, such as 10m")
            })
    }

    /// The one of `choices` that this names, in any letter case.
    pub fn choose<T: Copy>(&self, what: &str, choices: &[(&str, T)]) -> Result<T> {
        let found = choices
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(self.value.trim()));
        found.map(|(_, choice)| *choice).ok_or_else(|| {
            self.error(format!("unknown {what} `{}`", self.value))
                .suggest(&self.value, choices.iter().map(|c| c.0))
        })
    }

    /// The same, for `items` that each have a `name`.
    pub fn choose_among<'a, T>(
        &self,
        what: &str,
        items: impl IntoIterator<Item = &'a T>,
        name: fn(&T) -> &str,
    ) -> Result<&'a T> {
        let choices = items.into_iter().map(|item| (name(item), item));
        self.choose(what, &Vec::from_iter(choices))
    }

    pub fn command(&self) -> Result<String> {
        if self.value.trim().is_empty() {
            return Err(self
                .error("this command is empty")
                .remedy("write a shell command, or remove the entry"));
        }
        Ok(self.value.trim().to_owned())
    }

    /// A path or pattern with forward slashes and no `./` or final slash.
    pub fn path(&self) -> Result<String> {
        // In double quotes, the `\n` of "golden\new" is a line break.
        if self.value.trim_end().contains(char::is_control) {
            return Err(self
                .error("this path holds a control character")
                .remedy("write it with /, or in single quotes"));
        }
        Ok(self
            .value
            .trim()
            .replace('\\', "/")
            .trim_start_matches("./")
            .trim_end_matches('/')
            .to_owned())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for At<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spanned = Spanned::<T>::deserialize(deserializer)?;
        let place = Place {
            file: FILE.with_borrow(Arc::clone),
            line: spanned.referenced.line(),
        };
        Ok(Self {
            value: spanned.value,
            place,
        })
    }
}

impl<T: JsonSchema> JsonSchema for At<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> std::borrow::Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        generator.subschema_for::<T>()
    }
}

// As a map key, only the value counts.
impl<T: PartialEq> PartialEq for At<T> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl<T: Eq> Eq for At<T> {}

impl<T: Hash> Hash for At<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.value.hash(state);
    }
}

#[cfg(test)]
mod tests {
    use super::At;
    use crate::config::Layers;
    use crate::property::{check, soup};

    #[test]
    fn any_configuration_is_resolved_or_refused_by_name() {
        let words = &[
            "\ngates: [{run: x, ",
            "\nphases: {check: {",
            "\nlimits: {",
            "needs: [check]",
            "timeout: ",
            "inputs: [",
            "iterations: ",
            "}",
            "}]",
            "}}",
            "]",
            ", ",
            "null",
            "1",
            "5m",
            "&a ",
            "*a",
            "! ",
            "'",
            "<<: ",
        ];
        let layers = Layers::read(|_| Ok(None)).unwrap();
        check(soup(words), |text| {
            let error = layers.resolve_text(Some(("r.yaml".to_owned(), text))).err();
            assert!(
                error.is_none_or(
                    |error| error.message.starts_with("r.yaml") && error.remedy.is_some()
                )
            );
        });
    }

    #[test]
    fn a_duration_is_read_in_any_letter_case_but_a_lone_capital_m() {
        check(
            (
                0..999u64,
                0..999u64,
                "(?-u)(?i:h|hours) ?",
                "m| ?(?-u)(?i:min)",
            ),
            |(hours, minutes, h, m)| {
                let read = |text: String| {
                    At::new(text, "r.yaml")
                        .duration()
                        .map(|time| time.as_secs())
                        .ok()
                };
                assert_eq!(
                    read(format!("{hours}{h}{minutes}{m}")),
                    Some(hours * 3600 + minutes * 60)
                );
                assert_eq!(read(format!("{hours}{h}{}M", minutes % 5)), None);
            },
        );
    }
}
