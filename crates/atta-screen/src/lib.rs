//! Finds what must not leave atta: secrets, personal data and risky changes. Nothing here does I/O.

pub mod change;
mod logins;
pub mod personal;
pub mod secrets;
