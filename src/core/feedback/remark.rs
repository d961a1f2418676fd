//! What people have written on an item's issue and pull request.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Ends whatever robot-army or one of its sessions posts. They write under the user's account, and would otherwise
/// hear their own words as the user's.
pub const OWN_MARK: &str = "<!-- robot-army -->";

/// Stands for the editor where the forge does not name one. No login holds a space, so nobody can trust it.
pub const UNKNOWN_EDITOR: &str = "an unknown editor";

/// A comment, or the text of a submitted review, that still stands.
///
/// A pending or dismissed review, the text of an approval, a resolved thread and a hidden comment yield none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remark {
    /// The forge's own, the same however it was read.
    pub id: String,
    /// A bot is `name[bot]`. None for a deleted account.
    pub author: Option<String>,
    /// Whoever edited it last, if that was not its author. An edit saves the whole text, so it vouches for those before.
    pub editor: Option<String>,
    pub made_at: Timestamp,
    pub on: Subject,
    pub text: String,
    pub url: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Issue,
    PullRequest,
    Review,
    /// A thread on a file, or on one of its lines.
    Code {
        path: String,
        line: Option<u32>,
    },
}

/// The start of a text, in at most `bytes`, with a sign where it was cut.
pub fn shortened(text: &str, bytes: usize) -> String {
    const CUT: &str = " […]";
    if text.len() <= bytes {
        return text.to_owned();
    }
    let end = (0..=bytes.saturating_sub(CUT.len())).rfind(|&at| text.is_char_boundary(at)).unwrap_or_default();
    format!("{}{CUT}", &text[..end])
}

impl Remark {
    /// With at most 16 KiB of text. One of ours stays ours, though the mark was at its end.
    pub fn shortened(self) -> Self {
        const LONGEST: usize = 16 << 10;
        let mark = if self.text.len() > LONGEST && self.is_ours() { format!("\n{OWN_MARK}") } else { String::new() };
        Self { text: shortened(&self.text, LONGEST - mark.len()) + &mark, ..self }
    }

    /// A forge that names no editors marks a comment as edited for other changes too, such as a push to its line. Text
    /// that has not changed since it was last read has the editor that it had then.
    pub fn after(mut self, earlier: &[Self]) -> Self {
        if self.editor.as_deref() == Some(UNKNOWN_EDITOR)
            && let Some(same) = earlier.iter().find(|earlier| (&earlier.id, &earlier.text) == (&self.id, &self.text))
        {
            self.editor.clone_from(&same.editor);
        }
        self
    }

    /// A reply that quotes one of ours holds the mark too, but behind a `>`. One that speaks of it has it in backticks.
    pub fn is_ours(&self) -> bool {
        self.text.lines().any(|line| !line.trim_start().starts_with('>') && is_marked(line))
    }
}

/// Whether the mark is outside inline code, which runs from some backticks to the next run of as many.
fn is_marked(mut line: &str) -> bool {
    while let Some(mark) = line.find(OWN_MARK) {
        let mut runs = line.as_bytes().chunk_by(|a, b| (*a == b'`') == (*b == b'`')).scan(0, |end, run| {
            *end += run.len();
            Some((run, *end))
        });
        let Some((opening, end)) = runs.find(|(run, _)| run[0] == b'`').filter(|&(_, end)| end <= mark) else {
            return true;
        };
        line = &line[runs.find(|(run, _)| *run == opening).map_or(end, |(_, end)| end)..];
    }
    false
}
