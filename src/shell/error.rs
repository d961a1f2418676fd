//! What a command can end in, other than success. One place prints it and picks the exit code.

use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Something broke.
    Failed,
    /// The database is damaged, replaced or of a newer format. Trying again cannot help, and writing could harm.
    Unusable,
    /// Bad usage or configuration.
    Usage,
    /// Not allowed now; nothing was changed.
    Refused,
    Unhealthy,
}

impl Kind {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Failed | Self::Unusable => 1,
            Self::Usage => 2,
            Self::Refused => 3,
            Self::Unhealthy => 4,
        }
    }

    pub fn of_exit_code(code: u8) -> Self {
        [Self::Usage, Self::Refused].into_iter().find(|kind| kind.exit_code() == code).unwrap_or(Self::Failed)
    }
}

/// A cause, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub kind: Kind,
    pub message: String,
    pub hint: Option<String>,
    /// Whether the launch gate refused, so that waiting in the queue would help.
    pub at_gate: bool,
}

impl Error {
    pub fn new(kind: Kind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string(), hint: None, at_gate: false }
    }

    pub fn failed(message: impl fmt::Display) -> Self {
        Self::new(Kind::Failed, message)
    }

    pub fn usage(message: impl fmt::Display) -> Self {
        Self::new(Kind::Usage, message)
    }

    pub fn refused(message: impl fmt::Display) -> Self {
        Self::new(Kind::Refused, message)
    }

    /// Says which of several things it concerns.
    pub fn about(self, subject: impl fmt::Display) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }

    pub fn with_hint(self, hint: impl fmt::Display) -> Self {
        Self { hint: Some(hint.to_string()), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, "; {hint}"))
    }
}

impl std::error::Error for Error {}

/// Says what was being done when something failed.
pub trait Context<T> {
    fn context(self, doing: impl fmt::Display) -> Result<T>;
}

impl<T, E: fmt::Display> Context<T> for Result<T, E> {
    fn context(self, doing: impl fmt::Display) -> Result<T> {
        self.map_err(|cause| Error::failed(format!("{doing}: {cause}")))
    }
}
