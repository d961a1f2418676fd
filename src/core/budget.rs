//! What may be spent, what has been, and which limits that reaches.

use std::fmt;
use std::iter::Sum;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::text::instant;

/// How long a cost counts towards `daily_usd`.
pub const DAY: SignedDuration = SignedDuration::from_hours(24);

/// Millionths of a dollar, so that sums are exact. JSON has it in dollars.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "f64", into = "f64")]
pub struct Usd(pub u64);

/// The `[budget]` section.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Budget {
    pub daily_usd: Option<Usd>,
    pub usage_percent: Option<u32>,
    pub item_usd: Option<Usd>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cost {
    pub at: Timestamp,
    pub usd: Usd,
}

/// How much of one window of a subscription is used, by the user's own sessions too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Allowance {
    pub window: Window,
    /// Rounded down.
    pub used_percent: u32,
    pub resets_at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Window {
    FiveHour,
    Weekly,
}

/// A limit that is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overspend {
    Daily { spent: Usd, limit: Usd, until: Timestamp },
    Allowance { allowance: Allowance, limit: u32 },
}

impl Budget {
    /// A figure that an agent has not given is absent, and holds nothing.
    pub fn overspends(&self, costs: &[Cost], allowances: &[Allowance], now: Timestamp) -> Vec<Overspend> {
        let allowances = allowances.iter().filter_map(|&allowance| {
            let limit = self.usage_percent.filter(|&limit| allowance.used_percent >= limit)?;
            (allowance.resets_at > now).then_some(Overspend::Allowance { allowance, limit })
        });
        self.daily_usd.and_then(|limit| daily(costs, limit, now)).into_iter().chain(allowances).collect()
    }
}

/// It lifts when the costs that are younger than a day are below the limit again.
fn daily(costs: &[Cost], limit: Usd, now: Timestamp) -> Option<Overspend> {
    let expiry = |cost: &Cost| cost.at.checked_add(DAY).unwrap_or(Timestamp::MAX);
    let mut counted: Vec<&Cost> = costs.iter().filter(|cost| expiry(cost) > now).collect();
    counted.sort_by_key(|cost| cost.at);
    let mut younger = Usd(0);
    let decisive = counted.iter().rfind(|cost| {
        younger = [younger, cost.usd].into_iter().sum();
        younger >= limit
    })?;
    Some(Overspend::Daily { spent: counted.iter().map(|cost| cost.usd).sum(), limit, until: expiry(decisive) })
}

impl Overspend {
    /// When it lifts, if nothing more is spent.
    pub fn until(&self) -> Timestamp {
        match self {
            Self::Daily { until, .. } => *until,
            Self::Allowance { allowance, .. } => allowance.resets_at,
        }
    }
}

impl fmt::Display for Overspend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Daily { spent, limit, .. } => {
                write!(f, "the last 24 hours cost {spent}, and `daily_usd` allows {limit}")?;
            }
            Self::Allowance { allowance: Allowance { window, used_percent, .. }, limit } => {
                let window = match window {
                    Window::FiveHour => "five-hour",
                    Window::Weekly => "weekly",
                };
                write!(f, "{used_percent}% of the {window} allowance is used, and `usage_percent` allows {limit}%")?;
            }
        }
        write!(f, "; that lifts at {}, or when you raise the limit", instant(self.until()))
    }
}

impl Sum for Usd {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        Self(amounts.fold(0, |sum, amount| sum.saturating_add(amount.0)))
    }
}

/// What is negative or not a number is nothing.
impl From<f64> for Usd {
    fn from(dollars: f64) -> Self {
        Self((dollars * 1e6).round() as u64)
    }
}

impl From<Usd> for f64 {
    fn from(usd: Usd) -> Self {
        usd.0 as f64 / 1e6
    }
}

impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "${:.2}", f64::from(*self))
    }
}
