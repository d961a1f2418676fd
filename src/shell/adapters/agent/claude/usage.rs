//! Tokens and cost, as a conversation's files state them.

use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Deserialize;

use crate::core::budget::Usd;
use crate::core::usage::{Entry, Tokens, Used};
use crate::shell::adapters::agent::lines::digest;

/// Of folders, below `subagents`.
const DEEPEST: usize = 3;

/// The transcript, those of its subagents, and the record of its compactions.
pub fn files(transcript: &Path) -> Vec<PathBuf> {
    let mut files = vec![transcript.to_owned()];
    collect(&transcript.with_extension("").join("subagents"), DEEPEST, &mut files);
    files
}

fn collect(folder: &Path, depth: usize, files: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let is_lines = || entry.file_name().to_string_lossy().trim_end_matches(".record").ends_with(".jsonl");
        match entry.file_type() {
            Ok(kind) if kind.is_dir() && depth > 0 => collect(&entry.path(), depth - 1, files),
            Ok(kind) if kind.is_file() && is_lines() => files.push(entry.path()),
            _ => {}
        }
    }
}

/// The little that matters of a line. The rest is passed over without being copied.
#[derive(Deserialize)]
struct Line {
    r#type: Option<String>,
    timestamp: Option<String>,
    message: Option<Response>,
    attachment: Option<Attachment>,
    #[serde(rename = "totalCostUSD")]
    total_cost: Option<f64>,
}

#[derive(Deserialize)]
struct Attachment {
    came: Option<Response>,
}

#[derive(Deserialize)]
struct Response {
    id: Option<String>,
    usage: Option<Counts>,
}

#[derive(Deserialize)]
struct Counts {
    input_tokens: Option<u32>,
    output_tokens: Option<u32>,
    cache_read_input_tokens: Option<u32>,
    cache_creation_input_tokens: Option<u32>,
}

pub fn entry(bytes: &[u8], modified: Timestamp) -> Option<Entry> {
    let line: Line = serde_json::from_slice(bytes).ok()?;
    let response = |Response { id, usage }| {
        let (counts, count) = (usage?, |count: Option<u32>| count.map_or(0, u64::from));
        let tokens = Tokens {
            input: count(counts.input_tokens),
            output: count(counts.output_tokens),
            cache_read: count(counts.cache_read_input_tokens),
            cache_write: count(counts.cache_creation_input_tokens),
        };
        Some(Used::Response { id: id.unwrap_or_else(|| digest(bytes.trim_ascii())), tokens })
    };
    let used = match line.r#type.as_deref() {
        Some("assistant") => response(line.message?)?,
        Some("cost-state") => Used::Total(dollars(line.total_cost?)?),
        _ => response(line.attachment?.came?)?,
    };
    Some(Entry { at: line.timestamp.and_then(|time| time.parse().ok()).unwrap_or(modified), used })
}

/// None for what no conversation can have cost.
pub(super) fn dollars(figure: f64) -> Option<Usd> {
    (0.0..=1e6).contains(&figure).then(|| figure.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::shell::adapters::agent::lines::{self, LONGEST_LINE};
    use crate::shell::tests::fuzz;

    fn answer(id: &str) -> String {
        format!("{}\n", json!({"type": "assistant", "message": {"id": id, "usage": {"output_tokens": 7}}}))
    }

    /// Reads a file again after each change, and gives the ids that each read found.
    fn reads<const N: usize>(contents: [&str; N]) -> [String; N] {
        let (file, mut bookmark) = (tempfile::NamedTempFile::new().unwrap(), None);
        contents.map(|contents| {
            fs::write(&file, contents).unwrap();
            let batch = lines::read(file.path(), bookmark.as_ref(), entry).unwrap();
            bookmark = Some(batch.bookmark);
            let id = |entry: Entry| if let Used::Response { id, .. } = entry.used { id } else { "$".into() };
            batch.entries.into_iter().map(id).collect()
        })
    }

    #[test]
    fn a_line_is_read_once_and_a_torn_one_when_it_is_whole() {
        let whole = answer("a") + &answer("b");
        assert_eq!(reads([&whole[..whole.len() - 9], &whole, &whole]), ["a", "b", ""]);
        assert_eq!(reads([whole.trim_end()]), ["ab"]);
    }

    #[test]
    fn a_file_that_was_cut_short_or_replaced_is_read_from_its_start() {
        let [ab, c, de] = [answer("a") + &answer("b"), answer("c"), answer("d") + &answer("e")];
        assert_eq!(reads([&ab, &c, &de, &ab]), ["ab", "c", "de", "ab"]);
    }

    #[test]
    fn what_is_unknown_absurd_or_only_quoted_is_skipped() {
        let lines = [
            "[1]\nnot JSON\n\n".into(),
            format!("{}\n", json!({"type": "user", "message": {"id": "x", "usage": {}, "content": answer("x")}})),
            answer("x").replace('7', "-7"),
            r#"{"type":"cost-state","totalCostUSD":-1}"#.to_owned() + "\n",
            " ".repeat(LONGEST_LINE as usize) + &answer("x"),
            answer("a").replace(r#""id""#, r#""content":"cut \ud83d","id""#),
        ];
        assert_eq!(reads([&lines.concat()]), ["a"]);
    }

    #[test]
    fn a_compaction_counts_and_an_undated_line_is_as_old_as_its_file() {
        let (modified, written) = (Timestamp::constant(9, 0), Timestamp::constant(5, 0));
        let read = |line: serde_json::Value| entry(line.to_string().as_bytes(), modified).unwrap();
        let usage = json!({"input_tokens": 1, "output_tokens": null, "cache_creation_input_tokens": 3});
        let compaction = read(json!({"timestamp": written, "attachment": {"came": {"usage": usage}}}));
        let expected = Tokens { input: 1, cache_write: 3, ..Tokens::default() };
        assert!(matches!(compaction.used, Used::Response { tokens, .. } if tokens == expected));
        assert_eq!(compaction.at, written);
        let total = read(json!({"type": "cost-state", "totalCostUSD": 0.029}));
        assert_eq!(total, Entry { at: modified, used: Used::Total(Usd(29_000)) });
    }

    proptest::proptest! {
        #![proptest_config(fuzz::seeded())]

        #[test]
        fn a_damaged_line_never_costs_the_next_one(line in fuzz::damaged(answer("a"))) {
            let [ids] = reads([&format!("{}\n{}", String::from_utf8_lossy(&line), answer("z"))]);
            assert!(ids.ends_with('z'));
        }
    }
}
