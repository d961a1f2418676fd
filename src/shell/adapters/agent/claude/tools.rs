//! What the inputs of Claude Code's tools mean: how one is shown, and how an answer to it is spelled.

use serde_json::{Map, Value, json};

use crate::core::item::request::{Answer, Asks, Choice, Part, Question, Role};

const QUESTION_TOOL: &str = "AskUserQuestion";
const PLAN_TOOL: &str = "ExitPlanMode";
/// How each denial of ours begins.
const REFUSAL: &str = "The user refused this";

pub fn starts_a_subagent(tool: &str) -> bool {
    matches!(tool, "Agent" | "Task")
}

/// What the arguments of the shell that runs this call hold. None if no shell runs it.
pub fn in_its_shell(tool: &str, input: &Value) -> Option<String> {
    let command = input["command"].as_str().filter(|_| tool == "Bash")?;
    Some(format!("eval '{}' ", command.replace('\'', r#"'"'"'"#)))
}

/// Whether the content of a call's result is a denial of ours.
pub fn is_a_refusal(content: &Value) -> bool {
    content.to_string().contains(REFUSAL)
}

pub fn asks(tool: &str, input: &Value) -> Asks {
    let questions = (tool == QUESTION_TOOL).then(|| questions(input)).filter(|questions| !questions.is_empty());
    questions.map_or_else(|| Asks::Permission(parts(input)), Asks::Questions)
}

fn questions(input: &Value) -> Vec<Question> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let choice = |option: &Value| Choice { label: text(&option["label"]), description: text(&option["description"]) };
    let question = |question: &Value| Question {
        text: text(&question["question"]),
        choices: question["options"].as_array().into_iter().flatten().map(choice).collect(),
        several: question["multiSelect"] == true,
    };
    input["questions"].as_array().into_iter().flatten().map(question).collect()
}

/// A key that is not known here is shown like any other, so nothing is allowed unseen.
fn parts(input: &Value) -> Vec<Part> {
    let part = |key: &str, value: &Value| {
        let (role, label) = match key {
            "command" | "url" | "plan" => (Role::Subject, key),
            "file_path" | "notebook_path" => (Role::Subject, "file"),
            "old_string" => (Role::Removed, "replaces"),
            "new_string" => (Role::Added, "with"),
            "content" | "new_source" => (Role::Added, "content"),
            _ => (Role::Detail, key),
        };
        Part { role, label: label.into(), text: value.as_str().map_or_else(|| format!("{value:#}"), str::to_owned) }
    };
    let mut parts: Vec<Part> = match input {
        Value::Object(fields) => fields.iter().map(|(key, value)| part(key, value)).collect(),
        other => vec![part("input", other)],
    };
    parts.sort_by_key(|part| part.role);
    parts
}

/// What the hook prints.
pub fn verdict(tool: &str, input: &Value, answer: &Answer) -> Value {
    let decision = match answer {
        // A tool that is itself a dialog takes an `allow` only together with an input.
        Answer::Allow if tool == PLAN_TOOL => json!({"behavior": "allow", "updatedInput": input}),
        Answer::Allow => json!({"behavior": "allow"}),
        Answer::Deny(None) => json!({"behavior": "deny", "message": format!("{REFUSAL}.")}),
        Answer::Deny(Some(why)) => json!({"behavior": "deny", "message": format!("{REFUSAL}: {why}")}),
        Answer::Reply(texts) => {
            let answers = questions(input).into_iter().zip(texts.iter().cycle());
            let answers: Map<_, _> = answers.map(|(question, text)| (question.text, json!(text))).collect();
            let mut input = input.as_object().cloned().unwrap_or_default();
            input.insert("answers".into(), answers.into());
            json!({"behavior": "allow", "updatedInput": input})
        }
    };
    json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_of_an_input_is_shown_with_the_subject_first_and_the_change_last() {
        let input = json!({"new_string": "b", "old_string": "a", "replace_all": true, "file_path": "f"});
        let shown: Vec<_> = parts(&input).into_iter().map(|part| format!("{} {}", part.label, part.text)).collect();
        assert_eq!(shown, ["file f", "replace_all true", "replaces a", "with b"]);
        assert!(matches!(asks(QUESTION_TOOL, &json!("odd")), Asks::Permission(parts) if parts[0].text == "odd"));
    }

    #[test]
    fn one_text_answers_every_question_and_several_answer_one_each() {
        let input = json!({"questions": [{"question": "A?"}, {"question": "B?"}]});
        let answers = |texts: &[&str]| {
            let reply = Answer::Reply(texts.iter().map(|&text| text.into()).collect());
            verdict(QUESTION_TOOL, &input, &reply)["hookSpecificOutput"]["decision"]["updatedInput"]["answers"].take()
        };
        assert_eq!(answers(&["x"]), json!({"A?": "x", "B?": "x"}));
        assert_eq!(answers(&["x", "y"]), json!({"A?": "x", "B?": "y"}));
    }
}
