//! The gateway that holds the model keys and meters each request.
