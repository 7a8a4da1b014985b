//! The proxy through which a step's commands reach the network.

mod address;
mod authority;
mod body;
mod certificates;
mod corporate;
mod credentials;
mod direct;
mod download;
mod fetch_request;
mod forward;
mod harm;
mod proxy;
mod reading;
mod redirects;
mod refusal;
mod resolver;
mod rules;
mod serve;
mod step;
#[cfg(test)]
mod tests;
mod upstream;

pub use atta_text::host::{Endpoint, Host, HostPattern, Hosts};
pub use authority::Authority;
pub use body::{Body, BoxError, discard, full};
pub use certificates::{BUNDLE, Variables, trust_variables};
pub use corporate::proxy_variables;
pub use harm::possible_causes;
pub use proxy::Proxy;
pub use refusal::{Reason, Refusal, Refusals};
pub use rules::{Handler, Memory, NoRegistries, OwnPorts, Registries, Rules, Trust};
pub use upstream::{Stream, Upstream, Way};
