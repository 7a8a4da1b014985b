//! Signs and verifies permits. A permit proves that the clerk gave a worker an order or a lease.

use anyhow::{Context, Result, ensure};
use atta_flow::engine::pool_lease::is_in_force;
use atta_flow::model::{Micros, RepoName};
use atta_wire::{Message, Permit};
use ring::hmac;

use crate::{Bus, RunKey};

const TAG_BYTES: usize = 32;

pub(crate) fn now() -> Micros {
    Micros(jiff::Timestamp::now().as_microsecond())
}

pub(crate) fn run_of(permit: &Permit) -> RunKey {
    RunKey::new(&RepoName::from(&permit.repo), &permit.run)
}

/// Reads a permit without verifying it, as the worker that got it does.
pub(crate) fn contents(signed: &[u8]) -> Result<Permit> {
    Ok(Permit::decode(signed.get(TAG_BYTES..).context("that needs a permit")?)?)
}

impl Bus {
    async fn permit_key(&self) -> Result<hmac::Key> {
        Ok(hmac::Key::new(hmac::HMAC_SHA256, self.random_text("permits", &self.0.permit_key).await?.as_bytes()))
    }

    pub(crate) async fn sign(&self, permit: &Permit) -> Result<Vec<u8>> {
        let bytes = permit.encode_to_vec();
        Ok([hmac::sign(&self.permit_key().await?, &bytes).as_ref(), &bytes].concat())
    }

    pub(crate) async fn verify(&self, signed: &[u8]) -> Result<Permit> {
        let (permit, (tag, bytes)) = (contents(signed)?, signed.split_at(TAG_BYTES));
        ensure!(hmac::verify(&self.permit_key().await?, bytes, tag).is_ok(), "the permit is not valid");
        Ok(permit)
    }

    /// Fails if the permit's attempt has been over for a while.
    pub(crate) async fn check_in_force(&self, permit: &Permit) -> Result<()> {
        ensure!(
            is_in_force(&self.stored_lease(&run_of(permit), permit.attempt).await?, now()),
            "the permit has expired"
        );
        Ok(())
    }
}
