//! Whose settings name a registry, and what happens when the proxy cannot add its login.

use atta_testbed::{Answer, TestAuthority, TlsServer, tools};

use super::registry::{Place, Registry, SECRET};
use crate::support::{World, assert_has, have};

#[test]
fn the_bases_settings_name_a_registry_and_a_branchs_do_not() {
    let mut world = World::new("").checked();
    let registry = Registry::start(&mut world, Place::Loopback);
    let other = TlsServer::start(&TestAuthority::default(), &[], |_| Answer::text(200, ""));
    let other_address = format!("http://127.0.0.1:{}/", other.port);
    let test = registry.fill(&format!("curl -fsS ADDRESS/npm/greet && ! curl -fsS {other_address}"));
    world.configure(&format!("[checks]\ntest = '{test}'\nretries = 0"));
    world.put("shop/web/.npmrc", registry.fill("@shop:registry=ADDRESS/npm/\n//HOST/npm/:_authToken=${NPM_TOKEN}\n"));
    world.commit("Use the registry");
    world.script("artist", &format!(r#"env > "$here/seen"; echo registry={other_address} > .npmrc; say done"#));

    world.set("NPM_TOKEN", SECRET);
    assert_eq!(world.changed_on(&world.run(0)), ".npmrc");
    assert_eq!((registry.paths().len(), other.connections()), (2, 0));
    assert_has(world.read("agent/seen"), "NPM_TOKEN=atta-placeholder");

    // The next command has a renewed token, although the worker of the first one is still there.
    world.set("NPM_TOKEN", "a-renewed-token-2");
    world.atta(&["doctor"]);
    assert_eq!(registry.server.asked().last().unwrap().header("authorization"), "Bearer a-renewed-token-2");
}

#[test]
fn a_private_index_never_turns_into_the_public_one() {
    if !have("pip", tools().join("runners/python/pinned").exists()) {
        return;
    }
    let mut world = World::new("").checked();
    let registry = Registry::start(&mut world, Place::Loopback);
    let public = TlsServer::start(&TestAuthority::default(), &[], |_| Answer::text(404, ""));
    world.set("PIP_INDEX_URL", format!("http://127.0.0.1:{}/simple", public.port));
    world.set("PIP_EXTRA_INDEX_URL", registry.fill("ADDRESS/SECRET/pypi/simple"));
    let checks =
        "[checks]\nsetup = 'python -m pip download --disable-pip-version-check -d \"$TMPDIR\" greet'\ntest = 'true'";
    let open = "[sandbox]\nhosts = ['*']";
    world.script("artist", r#"env > "$here/seen"; plain"#);

    world.configure(&format!("{checks}\n{open}"));
    let run = world.run(1);
    assert_eq!((run["reason"].as_str(), public.connections()), (Some("setup_failed"), 0));
    assert_has(&run["notes"], "cannot add its login or token, and has switched off pip's indexes");

    world.configure(&format!("{checks}\nsetup_env = ['PIP_EXTRA_INDEX_URL']\n{open}"));
    world.run(0);
    assert_has(registry.paths().join("\n"), "GET /public/greet-1.0");
    assert!(!world.read("agent/seen").contains(SECRET));
}

#[test]
fn set_up_fails_if_pip_goes_on_without_an_index_that_asks_for_a_login() {
    if !have("pip", tools().join("runners/python/pinned").exists()) {
        return;
    }
    let mut world = World::new("").checked();
    let registry = Registry::start(&mut world, Place::Loopback);
    let closed = TlsServer::start(&TestAuthority::default(), &[], |_| Answer::text(401, ""));
    world.set("PIP_INDEX_URL", registry.fill("LOGIN/pypi/simple"));
    let extra = format!("--extra-index-url http://me:${{UNSET}}@127.0.0.1:{}/simple", closed.port);
    world.put("shop/requirements.txt", format!("{extra}\ngreet\n"));
    world.commit("Use two indexes");
    let pip = "python -m pip download --no-input --disable-pip-version-check -d \"$TMPDIR\" -r requirements.txt";
    world.configure(&format!("[checks]\nsetup = '{pip}'\ntest = 'true'"));
    let run = world.run(1);
    assert_eq!(run["reason"], "setup_failed");
    assert_has(&run["message"], "pip may have taken a public package");
}

#[test]
fn a_registrys_port_on_loopback_stays_free_for_the_tests_and_their_services() {
    let server = TlsServer::start(&TestAuthority::default(), &[], |_| Answer::text(200, ""));
    let (world, port) = (World::new("").checked(), server.port);
    // This socket keeps its port from other tests, and does not listen.
    let silent = tokio::net::TcpSocket::new_v4().unwrap();
    let free = silent.bind(([127, 0, 0, 1], 0).into()).and_then(|()| silent.local_addr()).unwrap();
    world.put("shop/test/.npmrc", format!("registry=http://127.0.0.1:{port}/\n@a:registry=http://{free}/\n"));
    world.commit("Add a fixture");
    let test = format!("curl -fsS -X PUT 127.0.0.1:{port} && {{ curl -sS {free}; test $? = 7; }}");
    let service = format!("[checks.service.registry]\nrun = 'sleep 100'\nports = [{port}]");
    world.configure(&format!("[checks]\ntest = '{test}'\nretries = 0\n{service}"));
    world.run(0);
    assert_eq!(server.asked()[0].method, "PUT");
}
