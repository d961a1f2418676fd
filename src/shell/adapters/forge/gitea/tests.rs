//! The client against recorded answers.
