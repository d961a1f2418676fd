//! Which repository a remote's URL names. The host proves nothing, since it may be an SSH alias or a mirror.

use crate::core::ids::RepoName;

/// Whether the URL's last two path segments are this owner and name.
pub fn origin_matches(url: &str, repo: &RepoName) -> bool {
    repo_of_origin(url).as_ref() == Some(repo)
}

/// The owner and name that the URL ends in, as it spells them.
pub fn repo_of_origin(url: &str) -> Option<RepoName> {
    let path = without_git_suffix(path_of(url.trim())?.trim_end_matches('/'));
    let mut segments = path.rsplit('/').filter(|segment| !segment.is_empty());
    let (name, owner) = (segments.next()?, segments.next()?);
    format!("{owner}/{name}").parse().ok()
}

/// The URL without a password or token. An SSH user name is no secret, and stays.
pub fn without_credentials(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    match authority.rsplit_once('@') {
        Some((user, host)) if user.contains(':') || !scheme.ends_with("ssh") => format!("{scheme}://{host}{path}"),
        _ => url.to_owned(),
    }
}

fn path_of(url: &str) -> Option<&str> {
    if let Some((_, rest)) = url.split_once("://") {
        return rest.split_once('/').map(|(_, path)| path);
    }
    // As git reads it: a colon ends a host only if no slash comes before it.
    match url.split_once(':') {
        Some((host, path)) if !host.contains('/') => Some(path),
        _ => Some(url),
    }
}

fn without_git_suffix(path: &str) -> &str {
    match path.rsplit_once('.') {
        Some((stem, extension)) if extension.eq_ignore_ascii_case("git") => stem,
        _ => path,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(url: &str) -> bool {
        origin_matches(url, &"acme/site.io".parse().unwrap())
    }

    #[test]
    fn every_way_to_write_the_repository_matches() {
        for url in [
            "https://github.com/acme/site.io",
            "https://user:token@example.com:8443/Acme/Site.IO.GIT/",
            "ssh://git@example.com:22/acme/site.io.git",
            "git@github.com:acme/site.io.git",
            "work:acme/site.io",
            "work:/srv/acme/site.io",
            "file:///srv/acme/site.io.git",
            "/srv/a:b/acme//site.io.git//",
            "/srv/my café/acme/site.io/.git",
            "../acme/site.io\n",
            "acme/site.io",
        ] {
            assert!(matches(url), "{url}");
        }
    }

    #[test]
    fn only_whole_segments_of_the_path_match() {
        for url in [
            "https://github.com/notacme/site.io",
            "https://github.com/acme/site.io2",
            "https://github.com/acme/site",
            "https://github.com/acme/site.io/wiki",
            "https://github.com/acme/site.io.git.git",
            "https://acme/site.io",
            "https://acme",
            "acme:site.io",
            "/srv/not:acme/site.io",
            "",
        ] {
            assert!(!matches(url), "{url}");
        }
    }

    #[test]
    fn the_name_keeps_its_spelling_and_must_be_a_valid_one() {
        assert_eq!(repo_of_origin("git@host:Acme/Widgets.git").unwrap().as_str(), "Acme/Widgets");
        assert_eq!(repo_of_origin("/srv/my code/widgets"), None);
        assert_eq!(repo_of_origin("../widgets"), None);
    }

    #[test]
    fn secrets_go_and_the_rest_stays() {
        for (url, shown) in [
            ("https://user:p@ss@host/o/n", "https://host/o/n"),
            ("https://token@host:8443", "https://host:8443"),
            ("ssh://git:secret@host/o/n", "ssh://host/o/n"),
            ("ssh://git@host/o/n", "ssh://git@host/o/n"),
            ("https://host/o@x/n", "https://host/o@x/n"),
            ("git@host:o/n", "git@host:o/n"),
        ] {
            assert_eq!(without_credentials(url), shown);
        }
    }
}
