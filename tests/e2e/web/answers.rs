//! Reading and answering a session's request on its item's page.

use robot_army::sandbox::Order;
use serde_json::json;

use super::{Web, controls, section};
use crate::answering::{call, decisions, push, running, two_questions};
use crate::support::assert_says;

#[test]
fn a_request_stays_text_and_is_allowed_or_denied_only_by_its_name() {
    let (world, worker) = running();
    let web = Web::start(&world);
    worker.order(&Order::Say("<b>Pushing</b>\u{202e}".into())).unwrap();
    let id = call(&world, &worker, "Bash", json!({"command": "echo '<script>' \u{202e}`id`"}));
    assert_says(section(&web.page("/active"), "sessions"), &[r#"href="/item/1">Answer<"#]);
    let page = web.page("/item/1");
    let request = section(&page, &format!("request-{id}"));
    assert_says(request, &["Pushing", r"\u{202e}`id`"]);
    assert_eq!(controls(request), ["/item/1/allow", "/item/1/deny"]);
    assert_says(section(&page, "screen"), &["Do you want to proceed?"]);
    assert!(["<script>", "<b>Pushing", "\u{202e}"].iter().all(|markup| !page.contains(markup)));

    for (form, status) in [("", 409), ("request=other", 409), (&*format!("request={id}"), 303)] {
        web.post("/item/1/allow", form).is(status);
    }
    let next = push(&world, &worker);
    web.post("/item/1/allow", &format!("request={id}")).is(409);
    web.post("/item/1/deny", &format!("request={next}&message=not+yet")).is(303);
    let denied = json!({"behavior": "deny", "message": "The user refused this: not yet"});
    assert_eq!(decisions(&world, 2), [json!({"behavior": "allow"}), denied]);
    assert_says(section(&web.page("/item/1"), "last-message"), &["Pushing"]);
}

#[test]
fn each_question_takes_its_choices_and_the_users_own_words() {
    let (world, worker) = running();
    let (web, id) = (Web::start(&world), call(&world, &worker, "AskUserQuestion", two_questions()));
    let page = web.page("/item/1");
    assert_says(
        section(&page, &format!("request-{id}")),
        &[r#"type="checkbox" name="answer-1" value="Oak""#, "Paint?"],
    );
    let form = format!("request={id}&questions=2&answer-1=Oak&answer-1=Pine&answer-1=&answer-2=");
    assert_says(web.post("/item/1/tell", &form).is(400).body, &["question 2 has no answer", ">Oak, Pine<"]);
    let stale = web.post("/item/1/tell", "request=other&questions=2&answer-1=Oak&answer-2=a+dark%0D%0Agreen");
    assert_says(stale.is(409).body, &[">Oak\na dark\ngreen<", "/item/1/draft"]);
    web.post("/item/1/tell", &(form + "green")).is(303);
    assert_eq!(decisions(&world, 1)[0]["updatedInput"]["answers"], json!({"Wood?": "Oak, Pine", "Paint?": "green"}));
}
