//! Other people's text, made safe to compare and to show.

/// Whether two labels, logins or column names are the same to the forge, which ignores case.
pub fn same_name(a: &str, b: &str) -> bool {
    // It is asked of every queued item, and nearly always the spelling is the very same.
    a == b || a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}

/// Control characters, and the marks that make a terminal draw text in another order than it is stored.
pub fn steers_a_terminal(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text without anything that steers a terminal. Line feeds and tabs stay.
pub fn printable(text: &str) -> String {
    text.chars().filter(|&c| matches!(c, '\n' | '\t') || !steers_a_terminal(c)).collect()
}

/// For text that is to be approved, of which nothing may be hidden: what `printable` drops, and what takes no room, is
/// spelled out as `\u{1b}`.
pub fn revealed(text: &str) -> String {
    let is_blank = |c| matches!(c, '\u{200b}' | '\u{2028}' | '\u{2029}' | '\u{2060}'..='\u{2064}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}');
    text.chars().fold(String::new(), |mut shown, c| {
        if is_blank(c) || (steers_a_terminal(c) && !matches!(c, '\n' | '\t')) {
            shown.extend(c.escape_unicode());
        } else {
            shown.push(c);
        }
        shown
    })
}

/// What stands in place of a secret.
pub const BLANK: &str = "***";

/// Whether the name of a variable, an option or a field says that its value is secret.
pub fn names_a_secret(name: &str) -> bool {
    let name = name.to_uppercase();
    let words = ["TOKEN", "KEY", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "AUTHORIZATION"];
    // Elsewhere in a name these mean other things, as in `PWD` and `BYPASS`.
    words.iter().any(|word| name.contains(word)) || ["_PASS", "-PASS", "_PWD"].iter().any(|end| name.ends_with(end))
}

/// The text as one printable line.
pub fn one_line(text: &str) -> String {
    printable(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// An agent's Markdown as one line, without the marks of its headings and its bold type.
pub fn prose(markdown: &str) -> String {
    let lines = markdown.lines().map(|line| match line.split_once(' ') {
        Some(("#" | "##" | "###", heading)) => format!("{}:", heading.trim_end_matches([':', ' '])),
        _ => line.to_owned(),
    });
    let line = one_line(&lines.collect::<Vec<_>>().join(" "));
    // In a path, the stars are a pattern.
    let words = line.split(' ').map(|word| if word.contains('/') { word.to_owned() } else { word.replace("**", "") });
    words.collect::<Vec<_>>().join(" ")
}

/// The text up to so many characters, with a mark where it is cut.
pub fn excerpt(text: &str, characters: usize) -> String {
    text.char_indices().nth(characters).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

/// The end of a program's output, short enough for a sentence.
pub fn last_lines(output: &str) -> String {
    const LINES: usize = 8;
    const WIDTH: usize = 240;
    let lines = output.lines().rev().map(one_line).filter(|line| line.chars().any(char::is_alphanumeric));
    let mut lines: Vec<String> = lines.take(LINES).map(|line| line.chars().take(WIDTH).collect()).collect();
    lines.reverse();
    lines.join(" | ")
}

/// `1 item`, `2 items`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A time as every message and JSON document gives it: RFC 3339, UTC, whole seconds.
pub fn instant(time: jiff::Timestamp) -> String {
    format!("{time:.0}")
}
