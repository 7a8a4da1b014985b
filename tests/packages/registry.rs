//! A private registry for every package manager, and a world whose user works with it.

use std::path::Path;

use atta_testbed::{Answer, Asked, CorporateProxy, TestAuthority, TlsServer, tools};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::support::{World, project};

pub const SECRET: &str = "hush-7Kq2-registry";
const NAME: &str = "registry.test";
/// Python's index names its files on this host, which no setting names.
const FILES: &str = "files.test";

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// The registry has a name and uses TLS. A mock corporate proxy leads that name to loopback.
    Remote,
    Loopback,
}

pub struct Registry {
    pub address: String,
    pub server: TlsServer,
    _way: (TestAuthority, CorporateProxy),
}

fn answer(folder: &Path, asked: &Asked) -> Answer {
    let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("me:{SECRET}")));
    let is_logged_in = [&*basic, &format!("Bearer {SECRET}"), SECRET].contains(&asked.header("authorization"));
    let path = match asked.path.strip_prefix(&format!("/{SECRET}")) {
        Some(path) => path,
        None if is_logged_in || asked.path.starts_with("/public/") => &asked.path,
        None => return Answer::text(401, "").with("www-authenticate", "Basic realm=\"shop\""),
    };
    let file = match path.strip_prefix("/maven/") {
        Some(path) => tools().join("runners/debian/usr/share/maven-repo").join(path),
        None => folder.join(&path[1..]),
    };
    let forms = [(file.join("index.html"), "text/html"), (file.with_extension("json"), "application/json")];
    let mut forms = forms.into_iter().chain([(file, "application/octet-stream")]);
    match forms.find_map(|(file, kind)| Some((std::fs::read(file).ok()?, kind))) {
        Some((content, _)) if asked.method == "HEAD" => Answer::text(200, "").with("content-length", content.len()),
        Some((content, kind)) => Answer::text(200, content).with("content-type", kind),
        None => Answer::text(404, ""),
    }
}

impl Registry {
    pub fn start(world: &mut World, place: Place) -> Self {
        let (authority, folder) = (TestAuthority::default(), world.path("registry"));
        let server = TlsServer::start(&authority, &[NAME, FILES], move |asked| answer(&folder, &asked));
        let corporate = CorporateProxy::start(&[(NAME, server.port), (FILES, server.port)]);
        let [address, files] = match place {
            Place::Remote => [NAME, FILES].map(|name| format!("https://{name}")),
            Place::Loopback => [(); 2].map(|()| format!("http://127.0.0.1:{}", server.port)),
        };
        let runners = tools().join("runners").canonicalize().unwrap_or_default();
        let programs = ["python/bin", "uv/bin", "conda/bin", "npm/node_modules/.bin", "yarn/node_modules/.bin"];
        let path = programs.map(|folder| format!("{}:", runners.join(folder).display())).concat();
        world.set("PATH", path + &std::env::var("PATH").unwrap());
        // Whatever else a tool asks for ends at the mock proxy.
        world.set("HTTPS_PROXY", corporate.url());
        world.set("HTTP_PROXY", corporate.url());
        world.set("NO_PROXY", "127.0.0.1");
        world.set("SSL_CERT_FILE", authority.file().display());
        // As on a user's machine, the checkouts are below the home, where tools search for settings.
        world.set("ATTA_HOME", world.path("home/.local/state/atta").display());
        world.set("CARGO_HOME", world.path("home/.cargo").display());
        let script = project("tests/packages/registry.py");
        world.sh(&format!("python3 '{}' ../registry {address} {files}", script.display()));
        Self { address, server, _way: (authority, corporate) }
    }

    /// Replaces `ADDRESS`, `HOST`, `LOGIN` (the address with its login) and `SECRET`.
    pub fn fill(&self, text: &str) -> String {
        let (scheme, host) = self.address.split_once("://").unwrap();
        let text = text.replace("LOGIN", &format!("{scheme}://me:SECRET@HOST")).replace("ADDRESS", &self.address);
        text.replace("HOST", host).replace("SECRET", SECRET)
    }

    pub fn paths(&self) -> Vec<String> {
        self.server.asked().into_iter().map(|asked| format!("{} {}", asked.method, asked.path)).collect()
    }
}
