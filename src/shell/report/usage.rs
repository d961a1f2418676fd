//! Tokens and cost, as JSON and in words.

use serde::Serialize;

use crate::core::usage::{Tokens, Usage};

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(into = "Keys")]
pub struct UsageView(pub Usage);

#[derive(Serialize)]
struct Keys {
    input_tokens: u64,
    output_tokens: u64,
    cache_read_tokens: u64,
    cache_write_tokens: u64,
    cost_usd: Option<f64>,
}

impl From<UsageView> for Keys {
    fn from(UsageView(Usage { tokens, cost, subscribed: _ }): UsageView) -> Self {
        Self {
            input_tokens: tokens.input,
            output_tokens: tokens.output,
            cache_read_tokens: tokens.cache_read,
            cache_write_tokens: tokens.cache_write,
            cost_usd: cost.map(f64::from),
        }
    }
}

impl UsageView {
    /// `1.2M tokens`.
    pub fn tokens(&self) -> String {
        format!("{} tokens", rounded(self.0.tokens.total()))
    }

    /// `$6.25`, or for a subscriber `would have cost $6.25`.
    pub fn cost(&self) -> Option<String> {
        self.0.cost.map(|cost| if self.0.subscribed { format!("would have cost {cost}") } else { cost.to_string() })
    }

    /// All of it, unless nothing has been used.
    pub fn words(&self) -> Option<String> {
        let Tokens { input, output, cache_read, cache_write } = self.0.tokens;
        let [input, output, read, written] = [input, output, cache_read, cache_write].map(rounded);
        let kinds = format!("{input} in, {output} out, {read} read from the cache, {written} written to it");
        let cost = self.cost().unwrap_or_else(|| "the agent has given no cost".into());
        (!self.0.is_empty()).then(|| format!("{} ({kinds}); {cost}", self.tokens()))
    }
}

fn rounded(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        1000..999_950 => format!("{:.1}k", count as f64 / 1e3),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subscribers_figure_is_what_it_would_have_cost_and_no_figure_is_not_zero() {
        let tokens = Tokens { input: 200, output: 1260, cache_read: 999_950, cache_write: 0 };
        let words = |cost, subscribed| UsageView(Usage { tokens, cost, subscribed }).words().unwrap();
        let counts = "1.0M tokens (200 in, 1.3k out, 1.0M read from the cache, 0 written to it)";
        assert_eq!(words(Some(6.25.into()), false), format!("{counts}; $6.25"));
        assert_eq!(words(Some(6.25.into()), true), format!("{counts}; would have cost $6.25"));
        assert_eq!(words(None, true), format!("{counts}; the agent has given no cost"));
        assert_eq!(UsageView(Usage::default()).words(), None);
    }
}
