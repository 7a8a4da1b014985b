//! Listed hosts, the step's own servers, registries on loopback, and hosts that another service answers for.

use std::net::TcpListener;
use std::sync::Arc;

use atta_testbed::{Answer, CorporateProxy, TestAuthority, TlsServer};
use http::{Request, Response};
use hyper::body::Incoming;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{LISTED, Site, file, until};
use crate::{Authority, Body, Endpoint, Handler, Reason, Upstream, Variables};

#[test]
fn a_listed_host_is_tunnelled_through_the_corporate_proxy_with_its_own_certificate() {
    let site = Site::new(|asked| Answer::text(200, asked.body));
    let only_its_own = format!("--cacert '{}'", site.authority.file().display());
    assert_eq!(site.sh(&format!("get {only_its_own} -d code https://{LISTED}/")), "code 200");
    assert_eq!(site.sh(&format!("get -d code -u me:mine http://{LISTED}/")), "code 200");
    assert!(site.server.asked()[1].header("authorization").starts_with("Basic "));
    assert_eq!((site.corporate.asked(), site.refused()), (vec![LISTED.to_owned(); 2], vec![]));
    let seen = site.sh(&format!("env; cat *.pem; get -v https://{LISTED}/ http://{LISTED}/"));
    assert!(!seen.contains(CorporateProxy::PASSWORD) && !seen.contains("PRIVATE KEY"), "{seen}");
}

#[test]
fn a_steps_own_server_takes_everything_and_a_registry_on_loopback_is_only_read() {
    let site = Site::new(file);
    for options in ["", "--noproxy ''", "--noproxy '' -p"] {
        for start in ["http://127.0.0.1", "http://localhost", "https://localhost"] {
            let said = site.sh(&format!("get {options} -d code {start}:{}/", site.own_server.port));
            assert_eq!(said, "content 200", "{options} {start}");
        }
    }
    let (asked, redirected) = (site.loopback_registry.port, site.proxy.redirects()[0].1);
    for scheme in ["http", "https"] {
        for way in ["--noproxy ''".to_owned(), format!("--connect-to ::127.0.0.1:{redirected}")] {
            assert_eq!(site.sh(&format!("get {way} {scheme}://127.0.0.1:{asked}/")), "content 200");
            let upload = format!("get {way} -X PUT -d code {scheme}://localhost:{asked}/");
            site.assert_refused(&upload, &format!("localhost:{asked}"), Reason::NotADownload);
        }
    }
    assert!(site.loopback_registry.asked().iter().all(|asked| asked.method == "GET"));
    assert!(site.corporate.asked().is_empty());

    let Site { proxy, _runtime, .. } = site;
    let address = proxy.address();
    assert!(TcpListener::bind(address).is_err());
    drop(proxy);
    until(|| TcpListener::bind(address).ok());
}

struct Echo;

#[async_trait::async_trait]
impl Handler for Echo {
    async fn handle(&self, request: Request<Incoming>) -> Response<Body> {
        let (head, body) = request.into_parts();
        crate::discard(body).await;
        Response::new(crate::full(format!("{} {}", head.method, head.uri.path())))
    }
}

#[test]
fn a_handler_answers_in_place_of_a_listed_host() {
    let (site, host) = (Site::new(file), Endpoint::parse(&format!("{LISTED}:443")).unwrap().host);
    site.proxy.hand_over(host.clone(), Arc::new(Echo));
    assert_eq!(site.sh(&format!("get -d x https://{LISTED}/token")), "POST /token 200");
    site.proxy.take_back(&host);
    assert_eq!(site.sh(&format!("get -d x https://{LISTED}/token")), "content 200");
}

#[tokio::test]
async fn the_upstream_needs_a_trusted_certificate_and_the_right_login() {
    let authority = TestAuthority::default();
    let server = TlsServer::start(&authority, &[], file);
    let get =
        async |variables: Variables| Upstream::new(&variables, &[]).client().unwrap().get(server.url()).send().await;
    assert!(get(Variables::new()).await.is_err());
    for name in ["NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"] {
        assert!(get([(name.into(), authority.file().into())].into()).await.is_ok(), "{name}");
    }
    let corporate = CorporateProxy::start(&[(LISTED, server.port)]);
    let wrong = [("HTTPS_PROXY".into(), corporate.url().replace("staff", "guest").into())].into();
    let error = Upstream::new(&wrong, &[]).connect(&Endpoint::parse(&format!("{LISTED}:443")).unwrap()).await.err();
    assert_eq!(error.unwrap().to_string(), "the corporate proxy answered 407 Proxy Authentication Required");
}

/// Serves one connection as a SOCKS5 proxy with a login, and leads it to `port`. Gives all that the client sent first.
async fn socks(listener: &tokio::net::TcpListener, port: u16) -> Vec<u8> {
    let (mut near, mut said) = (listener.accept().await.unwrap().0, Vec::new());
    for answer in [&[5, 2][..], &[1, 0], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]] {
        said.reserve(512);
        near.read_buf(&mut said).await.unwrap();
        near.write_all(answer).await.unwrap();
    }
    let mut far = tokio::net::TcpStream::connect(("127.0.0.1", port)).await.unwrap();
    tokio::spawn(async move { tokio::io::copy_bidirectional(&mut near, &mut far).await });
    said
}

#[tokio::test]
async fn downloads_and_tunnels_go_through_a_socks_proxy() {
    let authority = TestAuthority::default();
    let server = TlsServer::start(&authority, &[LISTED], file);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let variables = [("ALL_PROXY".into(), format!("socks5h://me:pass@{}", listener.local_addr().unwrap()).into())];
    let upstream = Upstream::new(&variables.into(), &[authority.file().to_owned()]);
    let target = Endpoint::parse(&format!("{LISTED}:443")).unwrap();
    assert!(upstream.is_proxied(&target));
    let login_and_target = b"\x02me\x04pass\x05\x01\x00\x01\xc6\x33\x64\x04\x01\xbb";

    let get = upstream.client().unwrap().get(format!("https://{LISTED}/")).send();
    let (said, answer) = tokio::join!(socks(&listener, server.port), get);
    assert!(said.ends_with(login_and_target) && answer.unwrap().status() == 200, "{said:?}");

    let (said, tunnel) = tokio::join!(socks(&listener, server.port), upstream.connect(&target));
    let (mut tunnel, mut answer) = (tunnel.unwrap(), String::new());
    tunnel.write_all(b"GET / HTTP/1.0\r\n\r\n").await.unwrap();
    tunnel.read_to_string(&mut answer).await.unwrap();
    assert!(said.ends_with(login_and_target) && answer.ends_with("content"), "{said:?} {answer}");
}

#[test]
fn the_bundle_has_the_public_roots_only_for_tunnels_and_never_a_key() {
    let (folder, authority) = (tempfile::tempdir().unwrap(), TestAuthority::default());
    let users_file = folder.path().join("users.pem");
    std::fs::write(&users_file, authority.pem() + &rcgen::KeyPair::generate().unwrap().serialize_pem()).unwrap();
    let (users, pem) = (Variables::from([("PIP_CERT".into(), users_file.into())]), Authority::shared().unwrap().pem());
    let certificates = |tunnels| {
        crate::trust_variables(&pem, folder.path(), &users, tunnels).unwrap();
        let bundle = std::fs::read_to_string(folder.path().join(crate::BUNDLE)).unwrap();
        assert!(bundle.starts_with(&(pem.clone() + &authority.pem())) && !bundle.contains("PRIVATE"));
        bundle.matches("BEGIN").count()
    };
    assert!(certificates(false) + 50 < certificates(true));
}
