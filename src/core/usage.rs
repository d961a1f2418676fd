//! What sessions have used: tokens, and the agent's own figure for their cost. There is no price list here.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize};

/// Millionths of a US dollar, so that sums are exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cost(pub u64);

impl Cost {
    const PER_DOLLAR: f64 = 1e6;

    /// None for what no conversation can have cost.
    pub fn of_dollars(dollars: f64) -> Option<Self> {
        (0.0..=1e6).contains(&dollars).then(|| Self((dollars * Self::PER_DOLLAR).round() as u64))
    }

    pub fn dollars(self) -> f64 {
        self.0 as f64 / Self::PER_DOLLAR
    }

    /// How much more it is than `other`, if at all.
    pub fn over(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "${:.2}", self.dollars())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}

impl Tokens {
    fn zip(self, other: Self, join: fn(u64, u64) -> u64) -> Self {
        Self {
            input: join(self.input, other.input),
            output: join(self.output, other.output),
            cache_read: join(self.cache_read, other.cache_read),
            cache_write: join(self.cache_write, other.cache_write),
        }
    }

    /// How many more of each kind it has than `other`. A response that is met again adds only that.
    pub fn over(self, other: Self) -> Self {
        self.zip(other, u64::saturating_sub)
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn total(self) -> u64 {
        [self.input, self.output, self.cache_read, self.cache_write].into_iter().fold(0, u64::saturating_add)
    }
}

impl Add for Tokens {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.zip(other, u64::saturating_add)
    }
}

/// Of an item, or of all items in some time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    #[serde(skip_serializing_if = "Tokens::is_empty")]
    pub tokens: Tokens,
    /// None while the agent has given no figure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<Cost>,
    /// Some of it was used on a subscription, so the cost was not charged.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub subscribed: bool,
}

impl Usage {
    pub fn is_empty(&self) -> bool {
        self.tokens.is_empty() && self.cost.is_none()
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.tokens = self.tokens + other.tokens;
        self.cost = self.cost.into_iter().chain(other.cost).reduce(Add::add);
        self.subscribed |= other.subscribed;
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum += part);
        sum
    }
}
