//! Forges behind a company's own certificate authority.

use std::process::Command;

use atta_connectors::Error;
use atta_testbed::{MockForge, TestAuthority};

use crate::{contract, forge};

const IS_CHILD: &str = "ATTA_TEST_OWN_AUTHORITY";

/// A process reads its authorities once, so the test runs again in a process of its own.
#[tokio::test]
async fn the_contract_holds_with_a_private_authority_and_another_is_refused() {
    let Some(file) = std::env::var_os(IS_CHILD) else {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args(["--exact", std::thread::current().name().unwrap()]).env_remove("SSL_CERT_DIR");
        let output = child.envs([IS_CHILD, "SSL_CERT_FILE"].map(|name| (name, file.path()))).output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        return assert!(printed.contains("1 passed"), "{printed}");
    };
    let authority = TestAuthority::default();
    std::fs::write(file, authority.pem()).unwrap();
    for host in [MockForge::github(), MockForge::gitlab()] {
        contract::check(&host.with_tls(&authority)).await;
    }
    let stranger = MockForge::github().with_tls(&TestAuthority::default());
    assert!(matches!(forge(&stranger).me().await, Err(Error::Down(why)) if why.contains("certificate")));
    assert_eq!(stranger.counts().all, 0);
}
