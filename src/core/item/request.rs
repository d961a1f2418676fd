//! What a session asks of the user, and which answers fit it.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Request {
    /// Never that of another request, even of one that asks the very same.
    pub id: String,
    /// The agent's own name for it.
    pub tool: String,
    /// Whole, and as the agent gave it.
    pub input: serde_json::Value,
    /// False if only the session's terminal can answer it.
    pub answerable: bool,
    /// The input, for a person to read.
    #[serde(skip)]
    pub asks: Asks,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Asks {
    /// Together the parts are the whole input.
    Permission(Vec<Part>),
    Questions(Vec<Question>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    pub role: Role,
    pub label: String,
    pub text: String,
}

/// In the order in which they are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    /// The command, the file or the address.
    Subject,
    Detail,
    Removed,
    Added,
}

impl Role {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Question {
    pub text: String,
    pub choices: Vec<Choice>,
    /// Whether more than one may be chosen.
    pub several: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice {
    pub label: String,
    pub description: String,
}

/// A session's helper may be of an earlier release than the one that answers, so these spellings never change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Allow,
    /// With the user's reason, if they gave one.
    Deny(Option<String>),
    /// One text for each question, in their order, or one for all.
    Reply(Vec<String>),
}

/// Why an answer cannot be given to a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misfit {
    OnlyInTerminal,
    IsAQuestion,
    IsAPermission,
    Miscounted { questions: usize },
}

impl Request {
    pub fn check(&self, answer: &Answer) -> Result<(), Misfit> {
        match (&self.asks, answer) {
            _ if !self.answerable => Err(Misfit::OnlyInTerminal),
            (Asks::Questions(_), Answer::Allow) => Err(Misfit::IsAQuestion),
            (Asks::Permission(_), Answer::Reply(_)) => Err(Misfit::IsAPermission),
            (Asks::Questions(questions), Answer::Reply(texts)) if ![1, questions.len()].contains(&texts.len()) => {
                Err(Misfit::Miscounted { questions: questions.len() })
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_allow_gives_a_permission_and_only_words_answer_a_question() {
        let request =
            |asks, answerable| Request { id: "1".into(), tool: "T".into(), input: ().into(), answerable, asks };
        let reply = |count| Answer::Reply(vec!["yes".into(); count]);
        let checks = |request: Request| {
            [Answer::Allow, Answer::Deny(None), reply(1), reply(2), reply(3)].map(|answer| request.check(&answer).err())
        };
        let question = Question { text: "Which?".into(), choices: Vec::new(), several: false };
        assert_eq!(
            checks(request(Asks::Questions(vec![question; 3]), true)),
            [Some(Misfit::IsAQuestion), None, None, Some(Misfit::Miscounted { questions: 3 }), None]
        );
        let words = Some(Misfit::IsAPermission);
        assert_eq!(checks(request(Asks::Permission(Vec::new()), true)), [None, None, words, words, words]);
        assert_eq!(checks(request(Asks::Permission(Vec::new()), false)), [Some(Misfit::OnlyInTerminal); 5]);
    }

    #[test]
    fn the_sides_of_a_change_have_the_names_that_the_style_sheet_colours() {
        assert_eq!([Role::Removed, Role::Added].map(Role::name), ["removed", "added"]);
    }
}
