//! Reads JSON that JavaScript wrote. It may cut a string within a character, and serde refuses the half that is left.

use serde_json::Value;

/// Each lone surrogate becomes the replacement character.
pub fn parse(bytes: &[u8]) -> serde_json::Result<Value> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    serde_json::from_slice(bytes).or_else(|_| serde_json::from_str(&String::from_utf8_lossy(&mended(bytes))))
}

fn mended(bytes: &[u8]) -> Vec<u8> {
    let unit = |at: usize| {
        let digits = bytes.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let (mut mended, mut at) = (bytes.to_vec(), 0);
    while at < bytes.len() {
        at += match unit(at) {
            Some(0xd800..=0xdbff) if matches!(unit(at + 6), Some(0xdc00..=0xdfff)) => 12,
            Some(0xd800..=0xdfff) => {
                mended[at..at + 6].copy_from_slice(b"\\ufffd");
                6
            }
            _ if bytes[at] == b'\\' => 2,
            _ => 1,
        };
    }
    mended
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lone_surrogate_is_replaced() {
        let parsed = parse(br#"["a\ud83d", "\ude00\ud83d\ude00", "\\ud83d", "\ud83d\u0041"]"#).unwrap();
        assert_eq!(parsed, serde_json::json!(["a\u{fffd}", "\u{fffd}\u{1f600}", "\\ud83d", "\u{fffd}A"]));
        assert!(parse(br#"["\ud83d"#).is_err());
    }
}
