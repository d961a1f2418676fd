//! How values and rows are spelled in SQLite.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, Value, ValueRef};
use serde::de::value::StrDeserializer;
use serde::de::{DeserializeOwned, IntoDeserializer};

use crate::core::ids::{ItemId, RepoName};

/// A value that fits one column. Ours, because the core's types cannot implement rusqlite's traits.
pub trait Column: Sized {
    fn encode(&self) -> Value;
    fn decode(value: ValueRef<'_>) -> FromSqlResult<Self>;
}

struct Decoded<T>(T);

impl<T: Column> FromSql for Decoded<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        T::decode(value).map(Self)
    }
}

pub fn get<T: Column>(row: &rusqlite::Row, index: impl rusqlite::RowIndex) -> rusqlite::Result<T> {
    row.get(index).map(|Decoded(value)| value)
}

macro_rules! columns {
    ($($type:ty),+ => |$this:ident| $encode:expr, |$value:ident| $decode:expr) => {$(
        impl $crate::shell::adapters::store::column::Column for $type {
            fn encode(&self) -> rusqlite::types::Value {
                let $this = self;
                $encode.into()
            }

            fn decode($value: rusqlite::types::ValueRef<'_>) -> rusqlite::types::FromSqlResult<Self> {
                $decode
            }
        }
    )+};
}

columns!(bool, i64, u32 => |this| *this, |value| Self::column_result(value));
columns!(String, Vec<u8> => |this| this.clone(), |value| Self::column_result(value));
columns!(Arc<str> => |this| this.to_string(), |value| Self::column_result(value));
columns!(ItemId => |this| this.0, |value| value.as_i64().map(ItemId));
columns!(RepoName => |this| this.to_string(), |value| value.as_str()?.parse().map_err(FromSqlError::other));
columns!(PathBuf => |this| this.to_string_lossy().into_owned(), |value| value.as_str().map(Self::from));
columns!(Timestamp => |this| this.as_microsecond(), |value| {
    Self::from_microsecond(value.as_i64()?).map_err(FromSqlError::other)
});

impl<T: Column> Column for Option<T> {
    fn encode(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::encode)
    }

    fn decode(value: ValueRef<'_>) -> FromSqlResult<Self> {
        if value == ValueRef::Null { Ok(None) } else { T::decode(value).map(Some) }
    }
}

pub fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("every key is a string")
}

pub fn from_json<T: DeserializeOwned>(value: ValueRef<'_>) -> FromSqlResult<T> {
    serde_json::from_str(value.as_str()?).map_err(FromSqlError::other)
}

pub fn from_word<T: DeserializeOwned>(value: ValueRef<'_>) -> FromSqlResult<T> {
    let word: StrDeserializer<serde::de::value::Error> = value.as_str()?.into_deserializer();
    T::deserialize(word).map_err(FromSqlError::other)
}

/// Types that are stored as JSON.
macro_rules! json_columns {
    ($($type:ty),+) => {
        $crate::shell::adapters::store::column::columns!($($type),+ =>
            |this| $crate::shell::adapters::store::column::to_json(this),
            |value| $crate::shell::adapters::store::column::from_json(value));
    };
}

/// Plain enums, stored as the word that serde gives each variant.
macro_rules! word_columns {
    ($($type:ty),+) => {
        $crate::shell::adapters::store::column::columns!($($type),+ =>
            |this| $crate::shell::adapters::store::column::to_json(this).trim_matches('"').to_owned(),
            |value| $crate::shell::adapters::store::column::from_word(value));
    };
}

/// A struct whose fields are a table's columns, the primary key first.
pub trait Row: Sized {
    const TABLE: &str;
    const COLUMNS: &[&str];

    fn read(row: &rusqlite::Row) -> rusqlite::Result<Self>;
    fn values(&self) -> Vec<Value>;
}

macro_rules! table {
    ($table:literal, $(#[$meta:meta])* pub struct $name:ident { $($(#[$doc:meta])* pub $field:ident: $type:ty,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name { $($(#[$doc])* pub $field: $type,)+ }

        impl $crate::shell::adapters::store::column::Row for $name {
            const TABLE: &str = $table;
            const COLUMNS: &[&str] = &[$(stringify!($field)),+];

            fn read(row: &rusqlite::Row) -> rusqlite::Result<Self> {
                let mut indexes = 0_usize..;
                Ok(Self { $($field: $crate::shell::adapters::store::column::get(row, indexes.next().unwrap_or_default())?,)+ })
            }

            fn values(&self) -> Vec<rusqlite::types::Value> {
                vec![$($crate::shell::adapters::store::column::Column::encode(&self.$field)),+]
            }
        }
    };
}

/// The parameters of a statement.
macro_rules! values {
    ($($value:expr),*) => { [$($crate::shell::adapters::store::column::Column::encode(&$value)),*] };
}

pub(super) use columns;
pub(super) use json_columns;
pub(super) use table;
pub(super) use values;
pub(super) use word_columns;
