//! The `[repos]` sections that have no effect, since they match no repository.

use crate::shell::adapters::config::Config;
use crate::shell::adapters::store::RepoRow;

/// A sentence for each. `repos` are all that are stored, since an offboarded one's items still use its section.
pub fn unmatched(config: &Config, repos: &[RepoRow]) -> Vec<String> {
    let sections = config.sections().into_iter().filter(|section| repos.iter().all(|repo| repo.name != *section));
    let explain = |section| match repos.iter().find(|repo| repo.current_name == section) {
        Some(RepoRow { name, .. }) => format!(
            "[repos.\"{section}\"] has no effect, since that repository keeps the name that it was onboarded under; \
             call the section [repos.\"{name}\"]"
        ),
        None => format!(
            "[repos.\"{section}\"] has no effect, since it matches no onboarded repository; \
             correct the name, or run `robot-army onboard {section}`"
        ),
    };
    sections.map(explain).collect()
}
