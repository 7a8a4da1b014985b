//! Package managers in the closed network, and who gets set-up's secrets. Every registry is a server of the test's own.

mod installs;
mod logins;
mod registry;
mod secrets;
