//! Which agent does an item's work, and a value for each of them.
//!
//! Outside the adapters, only this file names an agent.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

/// The file whose text begins every first prompt in a repository, whichever the agent.
pub const HOUSE_RULES: &str = ".claude/robot-army.md";

/// It displays as the agent's name. The default is that of whatever was stored without one.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, IntoStaticStr, VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum AgentKind {
    #[default]
    Claude,
    Codex,
}

/// How sentences and settings speak of an agent.
pub struct Words {
    pub name: &'static str,
    /// As in "a Claude session".
    pub short_name: &'static str,
    /// The section of the configuration that has its `binary` and `args`.
    pub section: &'static str,
    pub sign_in: &'static str,
    /// What mends a session that has lost its login.
    pub sign_in_again: &'static str,
}

impl AgentKind {
    pub const ALL: [Self; Self::VARIANTS.len()] = *Self::VARIANTS.as_array().unwrap();

    /// Its name in the configuration and in JSON, and that of its program.
    pub fn key(self) -> &'static str {
        self.into()
    }

    pub fn words(self) -> Words {
        match self {
            Self::Claude => Words {
                name: "Claude Code",
                short_name: "Claude",
                section: "worker",
                sign_in: "claude auth login",
                sign_in_again: "type /login there",
            },
            Self::Codex => Words {
                name: "Codex",
                short_name: "Codex",
                section: "codex",
                sign_in: "codex login",
                sign_in_again: "run `codex login`, then cancel and resume it",
            },
        }
    }

    /// Outside text, unable to pull in a skill. Codex does so for `$name`, even after a backslash.
    pub fn without_skills(self, text: String) -> String {
        match self {
            Self::Claude => text,
            Self::Codex => text.replace('$', "$\u{200b}"),
        }
    }

    /// Whether a turn that met the usage limit goes on by itself once that resets.
    pub fn outlasts_a_limit(self) -> bool {
        self == Self::Claude
    }

    /// Codex keeps databases in its home, which two machines cannot safely share.
    pub fn runs_on_a_cluster(self) -> bool {
        self == Self::Claude
    }

    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

impl std::fmt::Display for AgentKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.words().name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Stored<T>", into = "Stored<T>")]
pub struct PerAgent<T: Clone + Default + PartialEq>([T; AgentKind::ALL.len()]);

/// The default agent's fields stand by themselves, so that what has no other agent reads as it always has.
#[derive(Serialize, Deserialize)]
struct Stored<T> {
    #[serde(flatten)]
    default: T,
    #[serde(default = "BTreeMap::new", skip_serializing_if = "BTreeMap::is_empty")]
    other_agents: BTreeMap<AgentKind, T>,
}

impl<T: Clone + Default + PartialEq> PerAgent<T> {
    pub fn from_fn(value: impl FnMut(AgentKind) -> T) -> Self {
        Self(AgentKind::ALL.map(value))
    }

    pub fn iter(&self) -> impl Iterator<Item = (AgentKind, &T)> {
        AgentKind::ALL.into_iter().zip(&self.0)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.iter_mut()
    }
}

impl<T: Clone + Default + PartialEq> Index<AgentKind> for PerAgent<T> {
    type Output = T;

    fn index(&self, agent: AgentKind) -> &T {
        &self.0[agent as usize]
    }
}

impl<T: Clone + Default + PartialEq> IndexMut<AgentKind> for PerAgent<T> {
    fn index_mut(&mut self, agent: AgentKind) -> &mut T {
        &mut self.0[agent as usize]
    }
}

impl<T: Clone + Default + PartialEq> From<Stored<T>> for PerAgent<T> {
    fn from(Stored { default, mut other_agents }: Stored<T>) -> Self {
        other_agents.insert(AgentKind::default(), default);
        Self::from_fn(|agent| other_agents.remove(&agent).unwrap_or_default())
    }
}

impl<T: Clone + Default + PartialEq> From<PerAgent<T>> for Stored<T> {
    fn from(all: PerAgent<T>) -> Self {
        let said = AgentKind::ALL.into_iter().zip(all.0).filter(|(_, value)| *value != T::default());
        let mut other_agents: BTreeMap<_, _> = said.collect();
        Self { default: other_agents.remove(&AgentKind::default()).unwrap_or_default(), other_agents }
    }
}
