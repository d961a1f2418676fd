//! Ages, as a user types and reads them.

use jiff::{Span, SpanRelativeTo, Timestamp};

/// The moment that lies an age back.
pub fn ago(text: &str) -> Result<Timestamp, &'static str> {
    let age = text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let age = age.map_err(|_| "expected an age such as 90s, 30m, 12h, 7d or 2w")?;
    Ok(Timestamp::now().checked_sub(age.abs()).unwrap_or(Timestamp::MIN))
}

/// As `45s`, `12m`, `3h 5m` or `2d 4h`.
pub fn span(seconds: i64) -> String {
    match seconds.max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..86400 => format!("{}h {}m", seconds / 3600, seconds % 3600 / 60),
        seconds => format!("{}d {}h", seconds / 86400, seconds % 86400 / 3600),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::tests::fuzz;

    #[test]
    fn an_age_is_counted_back_from_now() {
        for (age, seconds) in [("90s", 90), ("30m", 1800), ("12h", 43_200), ("7d", 604_800), ("2w", 1_209_600)] {
            let (before, moment, after) = (Timestamp::now(), ago(age).unwrap(), Timestamp::now());
            assert!((before..=after).contains(&(moment + jiff::SignedDuration::from_secs(seconds))), "{age}");
        }
        assert!(["", "7", "soon", "1y"].into_iter().all(|age| ago(age).is_err()));
    }

    proptest::proptest! {
        #![proptest_config(fuzz::seeded())]

        #[test]
        fn no_age_lies_in_the_future(text in fuzz::made_of(&["1", "999999", "-", "s", "h", "d", "w", "P", " ago", "."], 4)) {
            assert!(ago(&text).ok().is_none_or(|moment| moment <= Timestamp::now()));
        }
    }
}
