//! Who may download from where, and that a download only reads.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use atta_testbed::{Answer, have};
use serde_json::json;

use super::{FILES, LISTED, OTHER, REGISTRY, Site, file, until};
use crate::{Reason, Trust};

#[test]
fn a_branch_downloads_only_from_registries_and_from_where_the_base_did() {
    let site = Site::new(file);
    site.assert_refused(&format!("get -i https://{FILES}/a"), &format!("{FILES}:443"), Reason::NotListed);
    site.assert_refused(&format!("get http://{FILES}/a"), &format!("{FILES}:80"), Reason::NotListed);
    assert!(site.corporate.asked().is_empty());
    assert_eq!(site.sh(&format!("get https://{REGISTRY}/a")), "content 200");

    site.proxy.set_trust(Trust::Base);
    assert_eq!(site.sh(&format!("get https://{FILES}/a http://{FILES}/b")), "content 200content 200");
    site.sh(&format!("get --noproxy '' https://{REGISTRY}/a {}", site.loopback_registry.url()));
    assert_eq!(
        Vec::from_iter(site.remembered.0.lock().unwrap().clone()),
        [format!("{FILES}:443"), format!("{FILES}:80"), format!("{REGISTRY}:443")]
    );
    for host in ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]", "0.0.0.0", "app.localhost"] {
        let said = site.sh(&format!("get --noproxy '' 'http://{host}:{}/'", site.server.port));
        assert!(said.ends_with(" 403") && site.refused()[0].1 == Reason::Local, "{host}: {said}");
    }

    for trust in [Trust::Branch, Trust::Approved] {
        site.proxy.set_trust(trust);
        assert_eq!(site.sh(&format!("get https://{FILES}/a")), "content 200");
        site.assert_refused(&format!("get -i https://{FILES}:8443/"), &format!("{FILES}:8443"), Reason::NotListed);
        site.assert_refused(&format!("get -i https://{OTHER}/"), &format!("{OTHER}:443"), Reason::NotListed);
    }
    site.remembered.0.lock().unwrap().insert(format!("{OTHER}:443"));
    assert_eq!(site.sh(&format!("get https://{OTHER}/a")), "content 200");
}

#[test]
fn nobody_can_write_to_a_download_host() {
    let site = Site::new(file);
    site.proxy.set_trust(Trust::Base);
    let long = "a".repeat(20_000);
    std::fs::write(site.folder.path().join("large"), long.repeat(75)).unwrap();
    for (options, reason) in [
        ("-d code".to_owned(), Reason::NotADownload),
        ("-X PUT -d code -H 'authorization: Bearer theirs'".to_owned(), Reason::NotADownload),
        ("-T large -H expect:".to_owned(), Reason::NotADownload),
        ("-X DELETE".to_owned(), Reason::NotADownload),
        ("-X GET -d code".to_owned(), Reason::NotADownload),
        ("-X GET -d code -H 'transfer-encoding: chunked'".to_owned(), Reason::NotADownload),
        ("-H 'x-http-method-override: PUT'".to_owned(), Reason::NotADownload),
        (format!("-H 'host: {OTHER}'"), Reason::NotADownload),
        (format!("-G -d {long}"), Reason::TooLarge),
        (format!("-H 'x-data: {long}'"), Reason::TooLarge),
    ] {
        for (version, scheme, port) in
            [("--http2", "https", 443), ("--http1.1", "https", 443), ("--http1.1", "http", 80)]
        {
            let script = format!("get {version} {options} {scheme}://{FILES}/a");
            site.assert_refused(&script, &format!("{FILES}:{port}"), reason);
        }
        assert_eq!(site.sh(&format!("get --http1.1 {options} https://{LISTED}/a")), "content 200", "{options:.80}");
    }
    let before = site.server.asked().len();
    let other_name = format!("get -k --connect-to other.example:443:{FILES}:443 https://other.example/");
    let no_http = format!("echo SSH-2.0 | curl -sS -m 60 -p -x $HTTPS_PROXY telnet://{FILES}:443");
    for script in [other_name, no_http] {
        site.sh(&script);
        assert_eq!(site.refused_soon(), [(format!("{FILES}:443"), Reason::NotADownload)], "{script}");
    }
    for (scheme, port) in [("http", 80), ("https", 443)] {
        site.sh(&format!("get --http1.1 {scheme}://{FILES}/{}", long.repeat(5)));
        assert_eq!(site.refused_soon(), [(format!("{FILES}:{port}"), Reason::TooLarge)]);
    }
    assert_eq!(site.server.asked().len(), before);
}

#[test]
fn only_the_users_and_the_bases_credentials_leave() {
    let site = Site::new(|asked| match (asked.path.as_str(), asked.header("authorization")) {
        ("/private", "") => Answer::text(401, "who are you?"),
        _ => Answer::text(200, "content").with("set-cookie", "session=1"),
    });
    let own = "-H 'authorization: Bearer own' -H 'x-secret: own' -b own=1";
    let get = |host: &str| {
        let said = site.sh(&format!("get -i {own} 'https://{host}/a?v=1&access_token=own'"));
        let asked = site.server.asked().pop().unwrap();
        (
            format!("{asked:?}").matches("own").count(),
            asked.header("authorization").to_owned(),
            said.contains("session=1"),
        )
    };
    site.proxy.set_trust(Trust::Base);
    assert_eq!(get(FILES), (4, "Bearer own".to_owned(), true));
    site.proxy.set_trust(Trust::Branch);
    assert_eq!(get(FILES), (0, String::new(), false));
    assert_eq!(get(REGISTRY), (0, "Bearer the-users".to_owned(), false));

    assert_eq!(site.sh(&format!("get https://{FILES}/private")), "who are you? 401");
    assert_eq!(site.refused(), []);
    assert!(site.sh(&format!("get {own} https://{FILES}/private")).contains("own credentials are not passed on"));
    assert_eq!(site.refused(), [(format!("{FILES}:443"), Reason::Credential)]);
}

#[test]
fn a_registry_may_redirect_to_one_address_of_a_host_that_is_not_known() {
    let signed = format!("https://{OTHER}/file?token={}", "s".repeat(3000));
    let site = Site::new(move |asked| match asked.path.as_str() {
        "/package" => Answer::text(302, "").with("location", &signed),
        "/go" => Answer::text(302, "").with("location", asked.parameter("to").unwrap()),
        _ => file(asked),
    });
    site.remembered.0.lock().unwrap().insert(format!("{FILES}:443"));
    let refusal = [(format!("{OTHER}:443"), Reason::NotListed)];
    for address in [format!("{FILES}/package"), format!("{REGISTRY}/go?to=https://{OTHER}/code")] {
        assert!(site.sh(&format!("get -L 'https://{address}'")).contains("403"));
        assert_eq!(site.refused(), refusal, "{address}");
    }
    assert_eq!(site.sh(&format!("get -L https://{REGISTRY}/package")), "content 200");
    let asked = site.server.asked().pop().unwrap();
    assert_eq!((asked.query.len(), asked.header("authorization")), (3006, ""));
    site.assert_refused(&format!("get https://{OTHER}/file?code"), &refusal[0].0, Reason::NotListed);
    assert_eq!(site.remembered.0.lock().unwrap().len(), 1);
}

#[test]
fn common_clients_trust_the_proxy_and_share_one_connection_to_the_host() {
    let site = Site::new(|asked| match asked.method.as_str() {
        "HEAD" => Answer::text(200, "").with("content-length", 1 << 20),
        _ => Answer::text(200, "x".repeat(1 << 20)),
    });
    let sizes =
        site.sh(&format!("curl -sS -o '#1' -w '%{{http_version}} %{{size_download}},' 'https://{REGISTRY}/[1-3]'"));
    assert_eq!(sizes, "2 1048576,".repeat(3));
    for version in ["--http2", "--http1.1"] {
        assert!(site.sh(&format!("get -I {version} https://{REGISTRY}/a")).contains("content-length: 1048576"));
    }
    let python = format!(
        "import ssl, urllib.request as r; c = ssl.create_default_context(); c.verify_flags |= ssl.VERIFY_X509_STRICT; \
         print(len(r.urlopen('https://{REGISTRY}/a', context=c).read()))"
    );
    assert_eq!(site.sh(&format!("python3 -c \"{python}\"")), "1048576\n");
    assert_eq!((site.server.connections(), site.refused()), (1, vec![]));

    site.sh(&format!("get --cacert '{}' https://{REGISTRY}/a", site.authority.file().display()));
    assert_eq!(site.refused_soon(), [(format!("{REGISTRY}:443"), Reason::Certificate)]);
}

#[test]
fn ranges_and_conditions_reach_the_host_and_a_step_makes_any_number_of_downloads() {
    let site = Site::new(|asked| match (asked.header("range"), asked.header("if-none-match")) {
        ("bytes=2-4", _) => Answer::text(206, "nte").with("content-range", "bytes 2-4/7"),
        (_, "v1") => Answer::text(304, ""),
        _ => file(asked),
    });
    assert_eq!(site.sh(&format!("get -r 2-4 https://{REGISTRY}/a")), "nte 206");
    assert_eq!(site.sh(&format!("get -H 'if-none-match: v1' https://{REGISTRY}/a")), " 304");
    let python = format!(
        "import ssl, urllib.request as r, multiprocessing.dummy as m; c = ssl.create_default_context(); \
         print(m.Pool(150).map(lambda _: r.urlopen('https://{REGISTRY}/a', context=c, timeout=60).read(), range(300)))"
    );
    let said = site.sh(&format!("python3 -c \"{python}\""));
    assert_eq!(said.matches("content").count(), 300, "{said}");
}

#[test]
fn npm_installs_without_its_audit_and_only_an_audit_by_itself_is_a_refusal() {
    let folder = tempfile::tempdir().unwrap();
    let tarball = folder.path().join("a.tgz");
    let served = tarball.clone();
    let site = Site::new(move |asked| {
        let version =
            json!({"name": "a", "version": "1.0.0", "dist": {"tarball": format!("https://{REGISTRY}/a.tgz")}});
        match asked.path.as_str() {
            "/a.tgz" => Answer::text(200, std::fs::read(&served).unwrap()),
            _ => Answer::json(
                200,
                json!({"name": "a", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}),
            ),
        }
    });
    if !have("npm", site.sh("command -v npm").contains("npm")) {
        return;
    }
    // The machine's own settings may name a proxy or a file of certificates.
    let npm = format!("npm --globalconfig none --registry https://{REGISTRY}/ --no-update-notifier --fetch-retries 0");
    let said = site.sh(&format!(
        r#"mkdir package app; echo '{{"name": "a", "version": "1.0.0"}}' > package/package.json; tar czf {tarball:?} package
        cd app; echo {{}} > package.json; {npm} install --loglevel http a"#
    ));
    assert!(said.contains("POST 403") && said.contains("added 1 package") && site.refused().is_empty(), "{said}");
    site.assert_refused(&format!("cd app; {npm} audit"), &format!("{REGISTRY}:443"), Reason::NotADownload);
    site.sh(&format!("{npm} view a --cache other --cafile '{}'", site.authority.file().display()));
    assert_eq!(site.refused(), [(format!("{REGISTRY}:443"), Reason::Certificate)]);
}

#[test]
fn an_answer_is_passed_on_before_it_has_ended() {
    let Site { loopback_registry, proxy, _runtime, .. } = Site::new(file);
    let port = loopback_registry.port;
    drop(loopback_registry);
    let registry = until(|| TcpListener::bind(("127.0.0.1", port)).ok());
    let mut client = TcpStream::connect(("127.0.0.1", proxy.redirects()[0].1)).unwrap();
    client.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
    client.write_all(b"GET /big HTTP/1.1\r\nhost: localhost\r\n\r\n").unwrap();
    let mut host = registry.accept().unwrap().0;
    assert!(host.read(&mut [0; 1024]).unwrap() > 0);
    host.write_all(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\na\r\nfirst part\r\n").unwrap();
    let mut got = Vec::new();
    while !got.ends_with(b"first part\r\n") {
        let mut byte = [0];
        client.read_exact(&mut byte).unwrap();
        got.extend(byte);
    }
    // A download that breaks off must not get the chunk that ends it.
    drop(host);
    assert_eq!(client.read(&mut [0]).unwrap(), 0);
}
