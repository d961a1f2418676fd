use strum::VariantArray;

use crate::core::notify::event::EventKind;

#[test]
fn events_keep_the_names_that_configurations_and_webhooks_use() {
    let names = [
        "dispatch",
        "needs_you",
        "pull_request",
        "failure",
        "usage_limit",
        "anomaly",
        "completion",
        "feedback",
        "ready",
    ];
    assert_eq!(EventKind::VARIANTS.iter().map(|kind| kind.name()).collect::<Vec<_>>(), names);
}
