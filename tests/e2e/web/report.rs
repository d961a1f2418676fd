//! `/report`.

use super::{Web, controls, section};
use crate::morning::night;
use crate::support::{World, assert_says};

#[test]
fn it_leads_with_what_to_do_and_offers_each_next_step() {
    let world = night();
    world.database().execute("UPDATE items SET title = '<i>Task' WHERE id = 1", []).unwrap();
    let web = Web::start(&world);
    let (page, report) = (web.page("/report"), web.json("/report.json"));
    assert_eq!(report["ready"], world.get("report")["ready"]);
    assert_says(section(&page, "summary"), &["1 to answer, 1 failed, 1 to merge", "/report?since=7d"]);
    assert_says(section(&page, "needs_you"), &["&#60;i&#62;Task", "permission &#60;b&#62;prompt", ">Answer<"]);
    let url = report["ready"][0]["pull_request"]["url"].as_str().unwrap();
    assert_says(
        section(&page, "ready"),
        &[&format!("class=\"button\" href=\"{url}\""), "+24", "It is &#60;u&#62;done."],
    );
    assert_says(section(&web.page("/"), "answer"), &["1 item needs you", "1 pull request to merge"]);
    assert_eq!(controls(section(&page, "failed")), ["/item/4/retry"]);

    assert_eq!(web.post("/item/4/retry", "back=/report").is(303).header("Location"), "/report");
    assert_says(section(&web.page("/report"), "in_progress"), &["it is back in the queue", "robot-army why 4"]);
    assert!(page.contains("id=\"landed\"") && !web.page("/report?since=0s").contains("id=\"landed\""));
}

#[test]
fn with_no_work_it_says_how_to_begin_and_a_bad_span_is_refused() {
    let world = World::with(&[]);
    let web = Web::start(&world);
    assert_says(web.page("/report"), &["Nothing waits for you", "No work is under way"]);
    for path in ["/report?since=soon", "/report.json?since=soon"] {
        assert_says(web.get(path).is(400).body, &["expected an age"]);
    }
}
