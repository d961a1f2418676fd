//! What the source files name. It reads tokens, so it also sees inside macro calls.

use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

pub type Segments = Vec<String>;

/// What one file names, apart from its tests.
#[derive(Default)]
pub struct Names {
    pub imports: Vec<Segments>,
    pub paths: Vec<Segments>,
    pub macros: Vec<String>,
    /// Its own modules and macros.
    pub defined: Vec<String>,
}

fn is(token: &TokenTree, text: &str) -> bool {
    !matches!(token, TokenTree::Group(_)) && token.to_string() == text
}

fn after_colons(tokens: &[TokenTree]) -> Option<&[TokenTree]> {
    matches!(tokens, [a, b, ..] if is(a, ":") && is(b, ":")).then(|| &tokens[2..])
}

fn after_item(tokens: &[TokenTree]) -> &[TokenTree] {
    let ends = |t: &TokenTree| is(t, ";") || matches!(t, TokenTree::Group(g) if g.delimiter() == Delimiter::Brace);
    tokens.iter().position(ends).map_or(&[], |end| &tokens[end + 1..])
}

/// Takes the path at the head of `tokens`. Only an import's braces give more than one.
fn take_paths(tokens: &mut &[TokenTree], mut path: Segments) -> Vec<Segments> {
    while let [token, rest @ ..] = *tokens {
        match token {
            TokenTree::Ident(name) => path.push(name.to_string()),
            TokenTree::Group(group) => {
                *tokens = rest;
                let inner: Vec<TokenTree> = group.stream().into_iter().collect();
                let branches = inner.split(|token| is(token, ",")).filter(|branch| !branch.is_empty());
                return branches.flat_map(|mut branch| take_paths(&mut branch, path.clone())).collect();
            }
            _ => break,
        }
        *tokens = after_colons(rest).unwrap_or(rest);
        if after_colons(rest).is_none() {
            break;
        }
    }
    path.pop_if(|last| last == "self");
    vec![path]
}

impl Names {
    pub fn of(source: &str) -> Self {
        let mut names = Self::default();
        names.read(source.parse().expect("the file is Rust"));
        names
    }

    fn read(&mut self, stream: TokenStream) {
        let tokens: Vec<TokenTree> = stream.into_iter().collect();
        let mut tokens = &tokens[..];
        while let [first, rest @ ..] = tokens {
            tokens = rest;
            match (first, rest) {
                (_, [TokenTree::Group(attribute), ..])
                    if is(first, "#") && attribute.to_string().replace(' ', "") == "[cfg(test)]" =>
                {
                    tokens = after_item(rest);
                }
                (TokenTree::Group(group), _) => self.read(group.stream()),
                // A method, which may have a turbofish.
                (_, [TokenTree::Ident(_), more @ ..]) if is(first, ".") && is_turbofish(more) => tokens = more,
                (_, [_, name, ..]) if is(first, "macro_rules") => self.defined.push(name.to_string()),
                (_, [name, ..]) if is(first, "mod") => self.defined.push(name.to_string()),
                _ if is(first, "use") => {
                    tokens = after_colons(rest).unwrap_or(rest);
                    self.imports.extend(take_paths(&mut tokens, Vec::new()));
                }
                (TokenTree::Ident(name), [bang, TokenTree::Group(_), ..]) if is(bang, "!") => {
                    self.macros.push(name.to_string());
                }
                (TokenTree::Ident(name), _) if !is_turbofish(rest) => {
                    if let Some(more) = after_colons(rest) {
                        tokens = more;
                        self.paths.extend(take_paths(&mut tokens, vec![name.to_string()]));
                    }
                }
                _ => {}
            }
        }
    }
}

fn is_turbofish(tokens: &[TokenTree]) -> bool {
    after_colons(tokens).and_then(<[_]>::first).is_some_and(|token| is(token, "<"))
}

/// Each module beneath a directory of `src`, tests aside, with its source.
pub fn modules(directory: &[&str]) -> Vec<(Segments, String)> {
    let mut found = Vec::new();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(directory.join("/"))).unwrap() {
        let path = entry.unwrap().path();
        let stem = path.file_stem().unwrap().to_str().unwrap();
        let module = if stem == "mod" { directory.to_vec() } else { [directory, &[stem]].concat() };
        if stem == "tests" {
            continue;
        } else if path.is_dir() {
            found.extend(modules(&module));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            found.push((module.into_iter().map(str::to_owned).collect(), fs::read_to_string(&path).unwrap()));
        }
    }
    found
}
