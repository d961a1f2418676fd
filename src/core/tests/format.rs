//! A snapshot's JSON is users' data: old ones still read, and bad ones are explained.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::world::World;
use crate::core::capacity::Capacity;
use crate::core::decide::{Decision, decide, why};
use crate::core::reason::Gate;
use crate::core::snapshot::{BadSnapshot, Census, Presence, Snapshot};

/// Written by version 1, with every field and variant that one snapshot can hold. Never edit it.
pub const SAMPLE: &str = include_str!("../../../tests/fixtures/snapshot-v1.json");

/// Has what version 2 added. Never edit it.
const SAMPLE_V2: &str = include_str!("../../../tests/fixtures/snapshot-v2.json");

/// Whatever a command would do with a snapshot that it has accepted.
pub fn use_fully(snapshot: &Snapshot) {
    let decisions = decide(snapshot);
    assert_eq!(decisions.len(), snapshot.queued().count());
    for decision in decisions {
        assert!(why(snapshot, decision.item()).unwrap().iter().all(|reason| !reason.to_string().contains('\n')));
    }
    assert!(Capacity::of(snapshot).to_string().contains("sessions running"));
    assert!(snapshot.expires_at().is_none_or(|time| time > snapshot.now));
}

fn sample() -> Value {
    serde_json::from_str(SAMPLE).unwrap()
}

fn edited(edits: &[(&str, Value)]) -> Result<Snapshot, BadSnapshot> {
    let mut json = sample();
    for (pointer, value) in edits {
        *json.pointer_mut(pointer).unwrap() = value.clone();
    }
    Snapshot::from_json(&json.to_string())
}

/// Every scalar, with its JSON pointer.
fn leaves(pointer: String, value: &Value) -> Vec<(String, &Value)> {
    match value {
        Value::Object(fields) => fields.iter().flat_map(|(key, v)| leaves(child(&pointer, key), v)).collect(),
        Value::Array(values) => (0..).zip(values).flat_map(|(n, v)| leaves(format!("{pointer}/{n}"), v)).collect(),
        _ => vec![(pointer, value)],
    }
}

fn child(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('/', "~1"))
}

#[test]
fn a_version_1_snapshot_is_read_whole() {
    let written: Value = serde_json::from_str(&Snapshot::from_json(SAMPLE).unwrap().to_json()).unwrap();
    for (pointer, value) in leaves("/snapshot".into(), &sample()["snapshot"]) {
        assert_eq!(written.pointer(&pointer), Some(value), "{pointer}");
    }
}

#[test]
fn a_version_1_snapshot_decides_as_it_did() {
    // A pause hides every other reason, so the sample is also decided without it.
    let line = |d: &Decision| format!("{} {}\n", d.item(), d.reason().map_or("dispatch", |reason| reason.code()));
    let decided = |edits| decide(&edited(edits).unwrap()).iter().map(line).collect::<String>();
    let unpaused = [("/snapshot/paused_since", Value::Null)];
    pinned!("sample_v1", format!("{}\n{}", decided(&[]), decided(&unpaused)));
}

#[test]
fn a_version_2_snapshot_is_read_whole_and_decides_as_it_did() {
    let snapshot = Snapshot::from_json(SAMPLE_V2).unwrap();
    let [stored, written] = [SAMPLE_V2, &snapshot.to_json()].map(|json| serde_json::from_str::<Value>(json).unwrap());
    for (pointer, value) in leaves(String::new(), &stored) {
        assert_eq!(written.pointer(&pointer), Some(value), "{pointer}");
    }
    let reasons = why(&snapshot, decide(&snapshot)[0].item()).unwrap();
    pinned!("sample_v2", reasons.iter().map(|reason| format!("{}: {reason}\n", reason.code())).collect::<String>());
}

#[test]
fn only_a_snapshot_without_hours_a_budget_or_a_pending_job_can_be_read_by_every_release() {
    assert!(Snapshot::from_json(SAMPLE).unwrap().to_json().starts_with(r#"{"schema":1,"#));
    let pending = World::new().session("o/a", 1, Presence::Pending);
    for World(snapshot) in [World::behind(&[Gate::OutsideHours]), World::behind(&[Gate::OverBudget]), pending] {
        assert!(snapshot.to_json().starts_with(r#"{"schema":2,"#), "{snapshot:?}");
    }
}

#[test]
fn the_variants_that_the_sample_has_no_room_for_still_read() {
    let census = |json| edited(&[("/snapshot/census", json)]).unwrap().census;
    assert_eq!(census(json!({"observation": "degraded", "processes": 2})), Census::Degraded { processes: 2 });
    assert_eq!(
        census(json!({"observation": "unobservable", "cause": "x"})),
        Census::Unobservable { cause: "x".into() }
    );
    assert_eq!(
        edited(&[("/snapshot/policy/order", json!("oldest-first"))]).unwrap().policy.order.name(),
        "oldest-first"
    );
}

#[test]
fn a_byte_order_mark_and_unknown_fields_are_passed_over() {
    let decorated = format!("\u{feff}{}", SAMPLE.replacen("\"now\"", "\"later\": [1], \"now\"", 1));
    assert_eq!(Snapshot::from_json(&decorated).unwrap(), Snapshot::from_json(SAMPLE).unwrap());
}

#[test]
fn a_snapshot_that_is_cut_anywhere_says_so() {
    for length in (0..SAMPLE.trim_end().len()).step_by(37) {
        assert_eq!(Snapshot::from_json(&SAMPLE[..length]), Err(BadSnapshot::Truncated), "{length}");
    }
}

#[test]
fn each_bad_snapshot_gets_its_cause_and_its_fix() {
    let cases = [
        ("empty", Snapshot::from_json(" \n")),
        ("newer, in another layout", Snapshot::from_json(r#"{"world": 1, "schema": 3}"#)),
        ("not JSON", Snapshot::from_json("<html>")),
        ("other JSON", Snapshot::from_json(r#"{"items": []}"#)),
        ("another command's JSON", Snapshot::from_json(r#"{"schema": 1, "queue": []}"#)),
        ("nested without end", Snapshot::from_json(&"[".repeat(100_000))),
        ("a negative cap", edited(&[("/snapshot/policy/max_concurrent_sessions", json!(-1))])),
        ("an escape sequence", edited(&[("/snapshot/policy/order", json!("a\u{1b}[2J\nb"))])),
        ("an unsafe name", edited(&[("/snapshot/repos/0/name", json!("../x"))])),
        ("a repository twice", edited(&[("/snapshot/repos/1/name", json!("ACME/api"))])),
        ("an item twice", edited(&[("/snapshot/repos/1/queue/0/id", json!(1))])),
    ];
    pinned!("bad_snapshots", cases.map(|(case, read)| format!("{case}\n  {}\n", read.unwrap_err())).concat());
}

#[test]
fn extreme_values_never_panic() {
    let sample = sample();
    let leaves = leaves("/snapshot".into(), &sample["snapshot"]);
    let extremes = [(0, i32::MIN, Timestamp::MIN), (u32::MAX, i32::MAX, Timestamp::MAX)];
    for ((count, priority, time), now) in extremes.into_iter().flat_map(|e| [(e, Timestamp::MIN), (e, Timestamp::MAX)])
    {
        let extreme = |pointer: &str, value: &Value| match pointer.rsplit('/').next()? {
            "id" => None,
            "now" => Some(json!(now)),
            "priority" => Some(json!(priority)),
            "paused_since" => Some(Value::Null),
            _ if value.is_number() => Some(json!(count)),
            _ => value.as_str()?.parse::<Timestamp>().ok().map(|_| json!(time)),
        };
        let mut edits: Vec<_> = leaves.iter().filter_map(|(at, value)| Some((&**at, extreme(at, value)?))).collect();
        use_fully(&edited(&edits).unwrap());
        // With one slot left below the largest cap, so that a dispatch is counted there too.
        let open = edited(&edits).unwrap().sessions().count();
        edits.push(("/snapshot/census/others", json!(u64::from(u32::MAX) - open as u64 - 1)));
        use_fully(&edited(&edits).unwrap());
    }
}
