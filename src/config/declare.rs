//! The form in which `keys.rs` declares a configuration key, and the ways in which a later file can go over an earlier one.

use serde::{Deserialize, Deserializer};

use crate::error::Result;

/// Declares a map of configuration keys. Each has to have every part of this form, or the program does not compile:
///
/// ```text
/// /// What editors show, through the JSON Schema.
/// name: Type = default, from WrittenType, merge, guards;
/// ```
///
/// `merge` puts what a file has written over the value so far. `guards` is `free()`, or else says what counts as
/// loosening the key. The macro makes two structs: the values, and the keys as one file writes them.
macro_rules! keys {
    ($(#[doc = $about:literal])* $values:ident from $written:ident {
        $($(#[doc = $doc:literal])* $(#[serde $serde:tt])? $(#[schemars $schema:tt])?
        $key:ident: $kind:ty = $default:expr, from $raw:ty, $merge:expr, $guards:expr;)+
    }) => {
        $(#[doc = $about])*
        #[derive(Debug, Clone)]
        pub struct $values {
            $($(#[doc = $doc])* pub $key: $kind,)+
        }

        #[derive(Debug, Clone, Default, serde::Deserialize, schemars::JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        pub struct $written {
            $($(#[doc = $doc])* $(#[serde $serde])? $(#[schemars $schema])? pub $key: Option<$raw>,)+
        }

        impl Default for $values {
            fn default() -> Self {
                Self { $($key: $default,)+ }
            }
        }

        impl $values {
            pub(super) fn merge(&mut self, later: $written) -> Result<()> {
                $(if let Some(written) = later.$key {
                    $merge(&mut self.$key, written)?;
                })+
                Ok(())
            }

            pub(super) fn guards() -> Vec<Guard> {
                [$($guards),+].into_iter().flatten().collect()
            }
        }
    };
}

pub(super) use keys;

/// The later value wins as it is written.
pub fn take<T, W: Into<T>>(value: &mut T, written: W) -> Result<()> {
    *value = written.into();
    Ok(())
}

/// The later value wins, once `read` has checked it.
pub fn replace<T, W, R: Into<T>>(
    read: impl Fn(&W) -> Result<R>,
) -> impl Fn(&mut T, W) -> Result<()> {
    move |value, written| take(value, read(&written)?)
}

/// The items of all files add up.
pub fn append<T>(items: &mut Vec<T>, written: Vec<T>) -> Result<()> {
    items.extend(written);
    Ok(())
}

/// Free-form maps merge by key, at every depth.
pub fn by_key(value: &mut serde_json::Value, written: serde_json::Value) -> Result<()> {
    match (value, written) {
        (serde_json::Value::Object(map), serde_json::Value::Object(later)) => later
            .into_iter()
            .try_for_each(|(key, later)| by_key(map.entry(key).or_insert(().into()), later)),
        (value, written) => take(value, written),
    }
}

/// Reads each item of a list with `read`.
pub fn each<W, T>(read: impl Fn(&W) -> Result<T>) -> impl Fn(&Vec<W>) -> Result<Vec<T>> {
    move |items| items.iter().map(&read).collect()
}

/// Puts one entry of `agents` or `phases` over another. It has to name every field, or it does not compile.
macro_rules! overlay {
    ($earlier:expr, $later:expr; $kind:ident { $($field:ident),+ $(; $added:ident)? }) => {
        let $kind { $($field,)+ $($added)? } = $later;
        $(if $field.is_some() {
            $earlier.$field = $field;
        })+
        $($earlier.$added.extend($added);)?
    };
}

pub(super) use overlay;

/// Tells a `null`, which undoes an earlier file, from a key that is not there.
pub fn nullable<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Option<T>>, D::Error> {
    Option::deserialize(deserializer).map(Some)
}
