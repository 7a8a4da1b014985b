//! The proxy through which a step's commands reach the network.
