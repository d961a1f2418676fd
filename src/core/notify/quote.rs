//! A request as an event quotes it. The quote is stored and leaves the machine, so it is short and errs towards blanks.

use crate::core::item::request::{Asks, Request, Role};
use crate::core::text::{BLANK, excerpt, names_a_secret, one_line};

const LONGEST: usize = 200;
/// How the tokens of well-known services begin.
const TOKEN_STARTS: [&str; 14] = [
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "sk-",
    "sk_",
    "xox",
    "AKIA",
    "AIza",
    "npm_",
    "eyJ",
];
/// Programs whose password follows a short option, which says nothing by itself.
const PASSWORD_OPTIONS: [(&str, &str); 6] =
    [("mysql", "-p"), ("mariadb", "-p"), ("mongo", "-p"), ("sshpass", "-p"), (" login ", "-p"), ("redis-cli", "-a")];

/// `redact` blanks the secrets whose values are known. What a file is to hold is never quoted.
pub fn quote(request: &Request, redact: impl Fn(String) -> String) -> String {
    let texts: Vec<String> = match &request.asks {
        Asks::Questions(questions) => questions.iter().map(|question| question.text.clone()).collect(),
        Asks::Permission(parts) => {
            let subject = parts.iter().find(|part| part.role == Role::Subject);
            let details = parts.iter().filter(|part| part.role == Role::Detail);
            let labelled = || details.map(|part| format!("{}: {}", part.label, part.text)).collect();
            [vec![format!("{}:", request.tool)], subject.map_or_else(labelled, |subject| vec![subject.text.clone()])]
                .concat()
        }
    };
    // Blanked before it is cut, since half of a secret is no longer recognised.
    let whole = blank(&one_line(&redact(texts.join(" "))));
    excerpt(&whole, LONGEST)
}

/// Blanks what looks like a token, and what stands where a secret would.
fn blank(line: &str) -> String {
    let (mut blanked, mut rest) = (String::new(), line);
    let in_word = |c: char| c.is_ascii_alphanumeric() || "_-+".contains(c);
    while let Some(start) = rest.find(in_word) {
        let mut end = rest[start..].find(|c| !in_word(c)).map_or(rest.len(), |length| start + length);
        let option = password_option(&line[..line.len() - rest.len() + start], &rest[start..]);
        end = option.map_or(end, |option| start + option.len());
        let (word, after) = (&rest[start..end], &rest[end..]);
        blanked.extend([&rest[..start], if looks_like_a_token(word) { BLANK } else { word }]);
        rest = after;
        if let Some((start, length)) = secret_after(word, after, option.is_some()).filter(|&(_, length)| length > 0) {
            blanked.extend([&after[..start], BLANK]);
            rest = &after[start + length..];
        }
    }
    blanked + rest
}

/// The one that `rest` begins with, if its program has been named `before`.
fn password_option(before: &str, rest: &str) -> Option<&'static str> {
    let applies = |(program, option): &(&str, &str)| rest.starts_with(option) && before.contains(program);
    PASSWORD_OPTIONS.into_iter().find(applies).map(|(_, option)| option)
}

fn looks_like_a_token(word: &str) -> bool {
    let has_digits = word.chars().filter(char::is_ascii_digit).count() >= 3;
    (word.len() >= 16 && TOKEN_STARTS.iter().any(|start| word.starts_with(start)))
        || (has_digits && word.split(['-', '_']).any(|run| run.len() >= 24))
}

/// Where in `after` the secret that `word` announces starts, and its length.
fn secret_after(word: &str, after: &str, is_password_option: bool) -> Option<(usize, usize)> {
    if let Some(address) = after.strip_prefix("://") {
        return Some(("://".len(), address.split(['/', ' ']).next()?.rfind('@')?));
    }
    let value = after.trim_start_matches(['=', ':', ' ', '"', '\'']);
    let between = &after[..after.len() - value.len()];
    let quote = between.chars().last().filter(|c| matches!(c, '"' | '\''));
    let length = value.find(|c| quote.map_or(" \"'&;".contains(c), |quote| c == quote)).unwrap_or(value.len());
    let is_scheme = |word: &str| ["bearer", "basic", "token"].contains(&word.to_lowercase().as_str());
    let announces = match word {
        "-u" | "--user" => value[..length].contains(':'),
        _ if is_scheme(&value[..length]) => false,
        _ if between.contains(['=', ':']) || word.starts_with("--") || word.contains('_') => names_a_secret(word),
        _ => is_scheme(word) && length >= 8,
    };
    (is_password_option || (announces && !between.is_empty())).then_some((between.len(), length))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::core::item::request::Part;

    fn quoted(parts: &[(Role, &str, &str)]) -> String {
        let parts = parts.iter().map(|&(role, label, text)| Part { role, label: label.into(), text: text.into() });
        let asks = Asks::Permission(parts.collect());
        let request = Request { id: "1".into(), tool: "T".into(), input: ().into(), answerable: true, asks };
        quote(&request, |text| text.replace("known-value", BLANK))
    }

    #[test]
    fn a_secret_is_blanked_by_its_looks_or_its_place() {
        for (line, blanked) in [
            ("echo ghp_abcdefghijklmnopqrst | gh auth login", "echo *** | gh auth login"),
            ("DB_PASSWORD='two words' API_KEY=é1 make", "DB_PASSWORD='***' API_KEY=*** make"),
            (r#"curl -H "Authorization: Bearer abc.def.ghi" x"#, r#"curl -H "Authorization: Bearer ***" x"#),
            ("curl -u me:pw https://me:p@w@host/a@b?token=t&x=1", "curl -u *** https://***@host/a@b?token=***&x=1"),
            (r#"login --password hunter2 {"secret": "s"}"#, r#"login --password *** {"secret": "***"}"#),
            ("aws configure set aws_secret_access_key wJal/K7MD", "aws configure set aws_secret_access_key ***"),
            ("DB_PASS=a MYSQL_PWD=b PWD=c BYPASS=d", "DB_PASS=*** MYSQL_PWD=*** PWD=c BYPASS=d"),
            ("mkdir -p a && mysql -uroot -pS3.cr3t db", "mkdir -p a && mysql -uroot -p*** db"),
            ("sshpass -p 'a b' redis-cli -a c ping", "sshpass -p '***' redis-cli -a *** ping"),
            ("use 0123456789abcdef0123456789abcdef", "use ***"),
        ] {
            assert_eq!(blank(line), blanked);
        }
        let harmless = "git push -u origin robot-army/issue-123-rotate-the-keys && cat src/token.rs && make TOKEN=";
        assert_eq!(blank(harmless), harmless);
    }

    #[test]
    fn a_quote_is_one_short_line_without_a_files_contents_or_half_a_secret() {
        assert_eq!(quoted(&[(Role::Subject, "file", "a\n\u{202e}\x1bb"), (Role::Added, "content", "c")]), "T: a b");
        assert_eq!(quoted(&[(Role::Detail, "password", "p"), (Role::Detail, "to", "me")]), "T: password: *** to: me");
        let long = quoted(&[(Role::Subject, "command", &format!("{} known-value and on", "é".repeat(190)))]);
        assert!(long.ends_with("é *** an…"), "{long}");
    }
}
