//! `web-token`, and the cookie that stands for it in a browser.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use url::form_urlencoded;

use crate::shell::adapters::state::StateDir;
use crate::shell::error::{Error, Result};

pub struct Secret {
    token: String,
    /// Cookies ignore ports, so two servers on one host need two names.
    pub cookie_name: String,
    /// Every server on the host is sent it, so it does not give the token away.
    cookie: String,
}

impl Secret {
    pub fn load_or_create(state: &StateDir) -> Result<Self> {
        let file = state.path().join("web-token");
        let token = read_or_create(&file, state.path()).map_err(|error| {
            Error::failed(format!("cannot use {}: {error}", file.display()))
                .with_hint("remove it, and `serve` makes a new one")
        })?;
        let derived = |purpose: &str| hex::encode(Sha256::digest(format!("{purpose} {token}")));
        Ok(Self { cookie_name: format!("robot-army-{}", &derived("name")[..8]), cookie: derived("cookie"), token })
    }

    pub fn query(&self) -> String {
        form_urlencoded::Serializer::new(String::new()).append_pair("token", &self.token).finish()
    }

    /// `Lax`, since under `Strict` the link would not work from another site's page. No GET acts.
    pub fn set_cookie(&self) -> String {
        const A_YEAR: u32 = 365 * 24 * 3600;
        format!("{}={}; Path=/; Max-Age={A_YEAR}; HttpOnly; SameSite=Lax", self.cookie_name, self.cookie)
    }

    pub fn is_token(&self, given: &str) -> bool {
        self.token.as_bytes().ct_eq(given.as_bytes()).into()
    }

    /// Whether what was typed or pasted is the token, or a link that holds it.
    pub fn is_in(&self, pasted: &str) -> bool {
        let pasted = pasted.trim();
        let query = pasted.split_once('?').and_then(|(_, rest)| rest.split('#').next()).unwrap_or_default();
        let linked = form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == "token");
        self.is_token(pasted) || linked.is_some_and(|(_, token)| self.is_token(&token))
    }

    pub fn is_cookie(&self, given: &str) -> bool {
        self.cookie.as_bytes().ct_eq(given.as_bytes()).into()
    }
}

fn read_or_create(file: &Path, directory: &Path) -> io::Result<String> {
    if !file.try_exists()? {
        let (mut random, mut draft) = ([0; 32], tempfile::NamedTempFile::new_in(directory)?);
        getrandom::fill(&mut random).map_err(|error| io::Error::other(error.to_string()))?;
        writeln!(draft, "{}", hex::encode(random))?;
        draft.as_file().sync_all()?;
        // Of two servers that start together, both use the token of the first.
        if let Err(lost) = draft.persist_noclobber(file)
            && lost.error.kind() != ErrorKind::AlreadyExists
        {
            return Err(lost.error);
        }
    }
    let token = fs::read_to_string(file)?.trim().to_owned();
    fs::set_permissions(file, Permissions::from_mode(0o600))?;
    if token.is_empty() { Err(io::Error::other("it is empty")) } else { Ok(token) }
}
