//! The results: one line for each target, with the figure, what it is held against, and the verdict.

use std::time::Duration;

pub struct Line {
    what: String,
    ours: String,
    against: String,
    value: f64,
    most: f64,
    unit: &'static str,
}

impl Line {
    /// `ours` may be at most `most` times the peer's or the floor's.
    pub fn ratio(what: impl Into<String>, ours: Duration, (peer, theirs): (&str, Duration), most: f64) -> Self {
        let against = format!("{} {peer}", span(theirs));
        Self { what: what.into(), ours: span(ours), against, value: ours.div_duration_f64(theirs), most, unit: "×" }
    }

    /// `value` may be at most `most`, whatever is noted beside it.
    pub fn bound(what: impl Into<String>, value: f64, most: f64, unit: &'static str, beside: String) -> Self {
        Self { what: what.into(), ours: String::new(), against: beside, value, most, unit }
    }

    pub fn holds(&self) -> bool {
        self.value <= self.most
    }

    pub fn print(&self, row: &str) {
        let Self { what, ours, against, value, most, unit } = self;
        let (value, most) = (format!("{} {unit}", (value * 100.0).round() / 100.0), format!("{most} {unit}"));
        print([row, what, ours, against, &value, &most, if self.holds() { "pass" } else { "MISS" }]);
    }
}

pub fn print_heading() {
    print(["row", "what", "robot-army", "peer or floor", "measured", "at most", ""]);
}

fn print([row, what, ours, against, value, most, verdict]: [&str; 7]) {
    println!("{row:<9}{what:<44}{ours:>10}  {against:<26}{value:>10}{most:>9}  {verdict}");
}

fn span(time: Duration) -> String {
    format!("{time:.2?}")
}
