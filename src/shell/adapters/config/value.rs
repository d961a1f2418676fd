//! Reads one TOML value as a plain type, and says where it is and what to write when it is not one.

use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::token::{holds_token, written_token};
use crate::core::forge::ForgeKind;

pub type Value<'a> = Spanned<DeValue<'a>>;
/// A value, or everything that is wrong with it.
pub type Checked<T> = Result<T, Vec<Problem>>;

/// Ten years: far from any overflow when added to a time.
const MOST_SECONDS: u32 = 10 * 365 * 24 * 60 * 60;

pub struct Problem {
    /// A byte offset into the file.
    pub at: usize,
    /// Innermost first: each table adds its own key on the way out, so a sound file formats nothing.
    keys: Vec<String>,
    /// Some name the forge, which is known only once the whole file has been read.
    message: Box<dyn Fn(ForgeKind) -> String>,
}

impl Problem {
    pub fn new(at: usize, message: impl fmt::Display) -> Self {
        let message = message.to_string();
        Self { at, keys: Vec::new(), message: Box::new(move |_| message.clone()) }
    }

    pub fn under(mut self, key: &str) -> Self {
        let bare = !key.is_empty() && key.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-".contains(&b));
        let shown = quoted(key);
        self.keys.push(if bare { shown.trim_matches('"').to_owned() } else { shown });
        self
    }

    pub fn describe(&self, forge: ForgeKind) -> String {
        let keys: Vec<&str> = self.keys.iter().rev().map(String::as_str).collect();
        format!("{}{}{}", keys.join("."), if keys.is_empty() { "" } else { ": " }, (self.message)(forge))
    }
}

/// The user's text as an error may repeat it: short, escaped, and never a token.
pub fn quoted(text: &str) -> String {
    const WIDTH: usize = 140;
    match text.char_indices().nth(WIDTH) {
        _ if holds_token(text) => "(a token)".to_owned(),
        Some((cut, _)) => format!("{:?}…", &text[..cut]),
        None => format!("{text:?}"),
    }
}

pub fn refuse<T, S>(place: &Spanned<S>, message: impl fmt::Display) -> Checked<T> {
    Err(vec![Problem::new(place.span().start, message)])
}

pub fn refuse_naming<T, S>(place: &Spanned<S>, message: impl Fn(ForgeKind) -> String + 'static) -> Checked<T> {
    Err(vec![Problem { at: place.span().start, keys: Vec::new(), message: Box::new(message) }])
}

pub fn under<T>(key: &str, checked: Checked<T>) -> Checked<T> {
    checked.map_err(|problems| problems.into_iter().map(|problem| problem.under(key)).collect())
}

/// Like `collect`, but it goes on after a problem, so that all are reported.
pub fn all<T>(each: impl IntoIterator<Item = Checked<T>>) -> Checked<Vec<T>> {
    let mut problems = Vec::new();
    let sound = each.into_iter().filter_map(|one| one.map_err(|found| problems.extend(found)).ok()).collect();
    if problems.is_empty() { Ok(sound) } else { Err(problems) }
}

/// Names the type that was found, and never the value, which may be a secret.
pub fn expected<T>(value: &Value, wanted: impl fmt::Display) -> Checked<T> {
    let found = match value.get_ref() {
        DeValue::String(_) => "a string",
        DeValue::Integer(_) => "a number",
        DeValue::Float(_) => "a decimal number",
        DeValue::Boolean(_) => "a boolean",
        DeValue::Datetime(_) => "a date or time",
        DeValue::Array(_) => "a list",
        DeValue::Table(_) => "a table",
    };
    refuse(value, format_args!("expected {wanted}, found {found}"))
}

pub fn flag(value: &Value) -> Checked<bool> {
    value.get_ref().as_bool().map_or_else(|| expected(value, "true or false, without quotes"), Ok)
}

pub fn number<T>(value: &Value, range: RangeInclusive<T>) -> Checked<T>
where
    T: TryFrom<i64> + PartialOrd + fmt::Display,
{
    let Some(integer) = value.get_ref().as_integer() else {
        return expected(value, "a whole number, without quotes or a unit");
    };
    let number = i64::from_str_radix(integer.as_str(), integer.radix()).ok().and_then(|n| T::try_from(n).ok());
    match number {
        Some(number) if range.contains(&number) => Ok(number),
        _ => refuse(value, format_args!("must be at least {} and at most {}", range.start(), range.end())),
    }
}

pub fn count(value: &Value) -> Checked<u32> {
    number(value, 1..=u32::MAX)
}

/// A wait, which may be none at all.
pub fn seconds(value: &Value) -> Checked<u32> {
    number(value, 0..=MOST_SECONDS)
}

/// An interval or a deadline, which may not be zero.
pub fn duration(value: &Value) -> Checked<Duration> {
    Ok(Duration::from_secs(number(value, 1..=MOST_SECONDS)?.into()))
}

/// Any string that a program can be given.
pub fn string<'a>(value: &'a Value) -> Checked<&'a str> {
    match value.get_ref().as_str() {
        Some(text) if text.contains('\0') => refuse(value, "holds a NUL character; remove it"),
        Some(text) => Ok(text),
        None => expected(value, "a string in quotes"),
    }
}

/// A string that may reach a command line or the log, and so may not hold a token.
pub fn argument<'a>(value: &'a Value) -> Checked<&'a str> {
    let text = string(value)?;
    if holds_token(text) { refuse_naming(value, written_token) } else { Ok(text) }
}

/// One line that is not blank.
pub fn line<'a>(value: &'a Value) -> Checked<&'a str> {
    match argument(value)? {
        text if text.trim().is_empty() => refuse(value, "is empty; give it a value"),
        text if text.contains(char::is_control) => {
            refuse(value, "holds a control character; remove it, or write a backslash as \\\\")
        }
        text => Ok(text),
    }
}

pub fn choice<T: Copy>(value: &Value, choices: &[T], name: fn(T) -> &'static str) -> Checked<T> {
    let names = || choices.iter().map(|&choice| name(choice)).collect::<Vec<_>>().join(", ");
    let Some(text) = value.get_ref().as_str() else { return expected(value, format_args!("one of {}", names())) };
    let chosen = choices.iter().copied().find(|&choice| name(choice) == text);
    chosen.map_or_else(|| refuse(value, format_args!("{} is not known; use one of {}", quoted(text), names())), Ok)
}

pub fn list<T>(value: &Value, each: impl Fn(&Value) -> Checked<T>) -> Checked<Vec<T>> {
    match value.get_ref().as_array() {
        Some(items) => all(items.iter().map(each)),
        None => expected(value, "a list in [brackets]"),
    }
}

pub fn table<'a, 'i>(value: &'a Value<'i>) -> Checked<&'a DeTable<'i>> {
    value.get_ref().as_table().map_or_else(|| expected(value, "a [section] or { key = value }"), Ok)
}

/// A document of one key.
pub fn nest<'a>(path: &[&'a str], value: DeValue<'a>) -> Value<'a> {
    path.iter().rev().fold(Spanned::new(0..0, value), |inner, &key| {
        let mut table = DeTable::new();
        table.insert(Spanned::new(0..0, key.into()), inner);
        Spanned::new(0..0, DeValue::Table(table))
    })
}
