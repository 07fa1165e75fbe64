//! The parts of a TOML file, by their dotted keys. A table in a list goes by its `name`.

use std::collections::BTreeMap;

use toml_edit::{DocumentMut, Item, Table, TableLike};

pub fn find(text: &str, wanted: &dyn Fn(&str) -> bool) -> Option<BTreeMap<String, String>> {
    let table: toml::Table = toml::from_str(text).ok()?;
    let mut unread: Vec<(String, &toml::Value)> =
        (table.iter().map(|(key, value)| (key.clone(), value))).collect();
    let mut found = BTreeMap::new();
    while let Some((part, value)) = unread.pop() {
        if wanted(&part) {
            let mut value = serde_json::to_value(value).ok()?;
            value.sort_all_objects();
            found.insert(part, value.to_string());
            continue;
        }
        let keys = value.as_table().into_iter().flatten();
        let named = (value.as_array().into_iter().flatten())
            .filter_map(|table| Some((table.get("name")?.as_str()?, table)));
        let inner = keys.map(|(key, value)| (key.as_str(), value)).chain(named);
        unread.extend(inner.map(|(key, value)| (format!("{part}.{key}"), value)));
    }
    Some(found)
}

pub fn put_back(old: &str, new: &str, wanted: &dyn Fn(&str) -> bool) -> Option<String> {
    let old: DocumentMut = old.parse().ok()?;
    let mut new: DocumentMut = new.parse().ok()?;
    take(old.as_table(), new.as_table_mut(), "", wanted);
    Some(new.to_string())
}

fn take(from: &dyn TableLike, into: &mut dyn TableLike, at: &str, wanted: &dyn Fn(&str) -> bool) {
    let keys = from
        .iter()
        .chain(into.iter())
        .map(|(key, _)| key.to_owned());
    let none = Table::new();
    for key in keys.collect::<indexmap::IndexSet<_>>() {
        let part = format!("{at}{key}");
        let old = from.get(&key);
        let old_table = old.and_then(Item::as_table_like).unwrap_or(&none);
        if wanted(&part) {
            match old {
                Some(old) => into.insert(&key, unplaced(old.clone())),
                None => into.remove(&key),
            };
            continue;
        }
        match into.get_mut(&key) {
            Some(Item::ArrayOfTables(tables)) => {
                for table in tables.iter_mut() {
                    let name = name_of(table).to_owned();
                    let mut old = old.and_then(Item::as_array_of_tables).into_iter().flatten();
                    let old = old.find(|old| name_of(old) == name).unwrap_or(&none);
                    take(old, table, &format!("{part}.{name}."), wanted);
                }
            }
            Some(item) => {
                if let Some(table) = item.as_table_like_mut() {
                    take(old_table, table, &format!("{part}."), wanted);
                }
            }
            None if old_table.is_empty() => {}
            None => {
                let mut table = Table::new();
                table.set_implicit(true);
                take(old_table, &mut table, &format!("{part}."), wanted);
                if !table.is_empty() {
                    into.insert(&key, Item::Table(table));
                }
            }
        }
    }
}

pub fn name_of(table: &Table) -> &str {
    table.get("name").and_then(Item::as_str).unwrap_or_default()
}

/// A table remembers its place in its own file, which in another could part it from the tables inside it.
pub fn unplaced(mut item: Item) -> Item {
    fn forget(item: &mut Item) {
        let tables: Vec<&mut Table> = match item {
            Item::Table(table) => vec![table],
            Item::ArrayOfTables(tables) => tables.iter_mut().collect(),
            _ => Vec::new(),
        };
        for table in tables {
            table.set_position(None);
            table.iter_mut().for_each(|(_, item)| forget(item));
        }
    }
    forget(&mut item);
    item
}
