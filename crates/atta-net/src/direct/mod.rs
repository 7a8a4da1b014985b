//! Serves programs that ignore the proxy, such as a database client or ssh: their look-ups, connections and datagrams.

mod dns;
mod gate;
mod names;
mod relay;

pub(crate) use gate::Direct;
