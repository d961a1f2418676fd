//! `/history`: draws the series of slots in use and of waits.

use askama::Template;
use http::StatusCode;

use super::frame::TERMS;
use super::{Frame, Problem, Visit};
use crate::shell::adapters::os::clock;
use crate::shell::adapters::store::Tx;
use crate::shell::error::Result;
use crate::shell::ops::age::span;
use crate::shell::web::reply::{self, Reply};
use crate::shell::web::series::{Series, Slots, Wait};

const STRETCHES: usize = 240;
const RANGES: [&str; 5] = ["1h", "6h", "24h", "7d", "30d"];

#[derive(Template)]
#[template(path = "history.html", config = "src/shell/web/askama.toml")]
struct HistoryPage<'a> {
    frame: &'a Frame,
    range: &'a str,
    series: Series,
    /// The top of the scale. It is even, so that the middle line is a whole number too.
    top: f64,
}

pub fn series(tx: &Tx, visit: &Visit) -> Result<Series> {
    let since = visit.since()?;
    let samples = tx.samples_between(since, visit.app.state.watched_until(tx.now))?;
    Ok(Series::of(&samples, since, tx.now, STRETCHES))
}

pub fn page(visit: &Visit) -> Result<Reply, Problem> {
    let (frame, series) = Frame::with(visit, |tx, _, _| series(tx, visit))?;
    let highest = series.slots.iter().flatten().map(|slots| stacked(slots, TERMS.len()).max(slots.cap));
    let top = (highest.fold(1.0, f64::max) / 2.0).ceil() * 2.0;
    Ok(reply::html(StatusCode::OK, &HistoryPage { frame: &frame, range: visit.range(), series, top }))
}

fn stacked(slots: &Slots, terms: usize) -> f64 {
    slots.terms()[..terms].iter().sum()
}

impl HistoryPage<'_> {
    /// Each term's style and outline, on top of those before it. The tallest comes first, to be painted over.
    fn layers(&self) -> Vec<(&'static str, String)> {
        let layers = TERMS.iter().enumerate().rev();
        layers.map(|(index, term)| (term.0, self.path(|slots| stacked(slots, index + 1), true))).collect()
    }

    fn cap_line(&self) -> String {
        self.path(|slots| slots.cap, false)
    }

    /// Steps, with a break wherever no daemon was running. A unit is one stretch across and one slot up.
    fn path(&self, height: impl Fn(&Slots) -> f64, filled: bool) -> String {
        let (mut path, mut x) = (String::new(), 0);
        for run in self.series.slots.split(Option::is_none) {
            let heights: Vec<f64> = run.iter().flatten().map(&height).collect();
            if let Some(first) = heights.first() {
                path += &format!("M{x} {:.2}", if filled { self.top } else { self.top - first });
                for level in heights.chunk_by(|a, b| a == b) {
                    path += &format!("V{:.2}h{}", self.top - level[0], level.len());
                }
                path.extend(filled.then(|| format!("V{}Z", self.top)));
            }
            x += run.len() + 1;
        }
        path
    }

    fn mean_in_use(&self) -> Option<f64> {
        let totals: Vec<f64> = self.series.slots.iter().flatten().map(|slots| stacked(slots, TERMS.len())).collect();
        (!totals.is_empty()).then(|| totals.iter().sum::<f64>() / totals.len() as f64)
    }

    fn ticks(&self) -> Vec<(f64, String)> {
        self.series.ticks(&clock::zone())
    }

    /// As a percentage of the longest, and never too thin to see.
    fn share(&self, wait: &Wait) -> f64 {
        let longest = self.series.waits.first().map_or(1, |longest| longest.seconds.max(1));
        (wait.seconds as f64 / longest as f64 * 100.0).max(0.5)
    }

    fn length(&self, wait: &Wait) -> String {
        span(wait.seconds)
    }
}
