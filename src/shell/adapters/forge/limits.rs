//! When a request may be sent: first come first served, a few at once, and none while its API is rate limited.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use jiff::{SignedDuration, Timestamp};
use ureq::http::HeaderMap;

use super::ApiError;
use crate::core::forge::{ForgeKind, Limits, Quota};

pub(super) const OPEN_REQUESTS: usize = 8;
/// GitHub's windows last an hour, so a later reset is a wrong clock or a wrong header.
const LONGEST_WAIT: SignedDuration = SignedDuration::from_secs(3660);

/// GitHub limits the two apart.
#[derive(Clone, Copy)]
pub(super) enum Api {
    Rest,
    Graphql,
}

struct Meter {
    forge: ForgeKind,
    quota: Quota,
    /// Limits met in a row, with no answer between them.
    strikes: u32,
}

impl Meter {
    fn current(&mut self) -> &Quota {
        let now = Timestamp::now();
        let pending = self.quota.blocked_until.filter(|&until| until > now);
        self.quota.blocked_until = pending.map(|until| until.min(now + LONGEST_WAIT));
        &self.quota
    }

    fn check(&mut self) -> Result<(), ApiError> {
        self.current().blocked_until.map_or(Ok(()), |until| Err(ApiError::RateLimited { forge: self.forge, until }))
    }
}

struct State {
    meters: [Meter; 2],
    arrived: usize,
    finished: usize,
}

pub(super) struct Throttle {
    state: Mutex<State>,
    turn: Condvar,
}

impl Throttle {
    pub fn new(forge: ForgeKind, Limits { rest, graphql }: Limits) -> Self {
        let meters = [rest, graphql].map(|quota| Meter { forge, quota, strikes: 0 });
        Self { state: Mutex::new(State { meters, arrived: 0, finished: 0 }), turn: Condvar::new() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn limits(&self) -> Limits {
        let [rest, graphql] = self.state().meters.each_mut().map(|meter| meter.current().clone());
        Limits { rest, graphql }
    }

    pub fn forget(&self) {
        self.state().meters.iter_mut().for_each(|meter| (meter.quota, meter.strikes) = (Quota::default(), 0));
    }

    pub fn enter(&self, api: Api) -> Result<Permit<'_>, ApiError> {
        let mut state = self.state();
        state.meters[api as usize].check()?;
        let ticket = state.arrived;
        state.arrived += 1;
        drop(self.turn.wait_while(state, |state| ticket >= state.finished + OPEN_REQUESTS));
        let permit = Permit { throttle: self, api };
        // A request ahead in the line may have met a limit meanwhile.
        permit.meter(Meter::check)?;
        Ok(permit)
    }
}

/// One open request. Tell it of a limit before dropping it, or the next in line is sent into that limit.
pub(super) struct Permit<'a> {
    throttle: &'a Throttle,
    api: Api,
}

impl Permit<'_> {
    fn meter<T>(&self, change: impl FnOnce(&mut Meter) -> T) -> T {
        change(&mut self.throttle.state().meters[self.api as usize])
    }

    pub fn answered(&self, headers: &HeaderMap) {
        self.meter(|meter| {
            // An answer that was already on its way when the limit came does not show that the limit is over.
            if meter.check().is_ok() {
                meter.quota.remaining = remaining(headers).or(meter.quota.remaining);
                meter.strikes = 0;
            }
        });
    }

    pub fn limited(&self, headers: &HeaderMap) -> ApiError {
        self.meter(|meter| {
            // Requests that were open together meet one limit, not several in a row.
            let known = meter.current().blocked_until;
            meter.strikes += u32::from(known.is_none());
            let resume = resume_at(headers, meter.strikes, Timestamp::now());
            let until = known.map_or(resume, |known| known.max(resume));
            meter.quota = Quota { remaining: remaining(headers).or(meter.quota.remaining), blocked_until: Some(until) };
            ApiError::RateLimited { forge: meter.forge, until }
        })
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.throttle.state().finished += 1;
        self.throttle.turn.notify_all();
    }
}

fn number<T: std::str::FromStr>(headers: &HeaderMap, name: &str) -> Option<T> {
    headers.get(name)?.to_str().ok()?.trim().parse().ok()
}

fn remaining(headers: &HeaderMap) -> Option<u32> {
    number(headers, "x-ratelimit-remaining")
}

/// Whether a refusal is about a limit rather than about permissions.
pub(super) fn is_limit(headers: &HeaderMap, message: &str) -> bool {
    headers.contains_key("retry-after") || remaining(headers) == Some(0) || names_a_limit(message)
}

pub(super) fn names_a_limit(message: &str) -> bool {
    let message = message.to_ascii_lowercase();
    message.contains("rate limit") || message.contains("abuse detection")
}

fn resume_at(headers: &HeaderMap, strikes: u32, now: Timestamp) -> Timestamp {
    let growing = |seconds: i64| SignedDuration::from_secs(seconds << strikes.saturating_sub(1).min(12));
    let reset = number(headers, "x-ratelimit-reset").filter(|_| remaining(headers) == Some(0));
    let wait = match (number(headers, "retry-after"), reset) {
        (Some(seconds), _) => SignedDuration::from_secs(seconds),
        (None, Some(reset)) => SignedDuration::from_secs(reset).saturating_sub(now.as_duration()),
        (None, None) => growing(60),
    };
    // A reset in the past means that the clocks differ, by an unknown amount.
    now + if wait.is_positive() { wait } else { growing(1) }.min(LONGEST_WAIT)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wait(headers: &[(&'static str, &str)], strikes: u32) -> i64 {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        resume_at(&headers, strikes, Timestamp::from_second(1000).unwrap()).as_second() - 1000
    }

    #[test]
    fn the_wait_is_retry_after_then_the_reset_then_a_growing_minute() {
        let (spent, reset) = (("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "1500"));
        assert_eq!(wait(&[("retry-after", "7"), spent, reset], 1), 7);
        assert_eq!(wait(&[spent, reset], 1), 500);
        assert_eq!(wait(&[("x-ratelimit-remaining", "9"), reset], 1), 60);
        assert_eq!([1, 2, 3, 99].map(|strikes| wait(&[], strikes)), [60, 120, 240, 3660]);
    }

    #[test]
    fn absurd_waits_are_clamped() {
        let spent = ("x-ratelimit-remaining", "0");
        assert_eq!(wait(&[("retry-after", "9223372036854775807")], 1), 3660);
        assert_eq!(wait(&[spent, ("x-ratelimit-reset", "99999999999999")], 1), 3660);
        assert_eq!(wait(&[spent, ("x-ratelimit-reset", "5")], 3), 4);
        assert_eq!(wait(&[("retry-after", "soon")], 1), 60);
    }

    #[test]
    fn a_request_waiting_its_turn_is_not_sent_into_a_limit() {
        let throttle = Throttle::new(ForgeKind::GitHub, Limits::default());
        let open: Vec<_> = (0..OPEN_REQUESTS).map(|_| throttle.enter(Api::Rest).unwrap()).collect();
        std::thread::scope(|scope| {
            let waiting = scope.spawn(|| throttle.enter(Api::Rest).err());
            while throttle.state().arrived == OPEN_REQUESTS {
                std::thread::yield_now();
            }
            let limit = open[0].limited(&HeaderMap::new());
            drop(open);
            assert_eq!(waiting.join().unwrap(), Some(limit));
        });
        assert!(throttle.enter(Api::Graphql).is_ok());
    }
}
