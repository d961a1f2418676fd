//! A checked file as a flat list of keys, so that two can be compared whatever their layout and comments.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::de::ValueDeserializer;

use super::value::{Value, nest};
use crate::core::settings::Key;

/// Each value is TOML in one canonical spelling, and may be a secret.
pub type Written = BTreeMap<Key, String>;

/// `is_default` is shown a document of one key, which is left out if that changes nothing.
pub fn keys_of(document: &Value, is_default: impl Fn(&Value) -> bool) -> Written {
    let mut written = Written::new();
    for (section, table) in entries(document) {
        for (name, value) in entries(table) {
            if let ("repos", Ok(repo)) = (section, name.parse()) {
                written.extend(entries(value).map(|(name, value)| (Key::of_repo(&repo, name), canonical(value))));
            } else if !is_default(&nest(&[section, name], value.get_ref().clone())) {
                written.insert(Key::global(section, name), canonical(value));
            }
        }
    }
    written
}

/// A file that says just this.
pub fn as_file(written: &Written) -> String {
    written.iter().map(|(key, value)| format!("{key} = {value}\n")).collect()
}

fn entries<'a, 'i>(table: &'a Value<'i>) -> impl Iterator<Item = (&'a str, &'a Value<'i>)> {
    table.get_ref().as_table().into_iter().flatten().map(|(key, value)| (&**key.get_ref(), value))
}

fn canonical(value: &Value) -> String {
    let value = toml::Value::deserialize(ValueDeserializer::from(value.clone()));
    value.expect("a checked value is within TOML's limits").to_string()
}
