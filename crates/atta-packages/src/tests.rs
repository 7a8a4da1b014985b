//! Settings as users write them, and what atta makes of them.

use std::sync::Arc;

use atta_net::{Endpoint, Registries};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use url::Url;

use crate::{Machine, Packages, Project, SetupSecrets, StepRegistries};

const SECRET: &str = "hush-7Kq2-secret";

/// A place is `$VARIABLE`, `~/file`, `/system/file`, `setup`, or the path of a file in the base.
fn find(settings: &[(&str, &str)]) -> (Arc<Packages>, tempfile::TempDir) {
    let root = tempfile::tempdir().unwrap();
    let mut machine = Machine { env: [].into(), home: root.path().join("home"), root: root.path().into() };
    let (mut files, mut setup) = (Vec::new(), String::new());
    for (place, text) in settings {
        let text = text.replace("HUSH", SECRET).replace("ROOT", root.path().to_str().unwrap());
        match place.split_at(1) {
            ("$", name) => _ = machine.env.insert(name.into(), text),
            ("~" | "/", _) => {
                let name = place.replace('~', "home");
                std::fs::write(atta_sandbox::files::make_way(root.path(), name.trim_start_matches('/')).unwrap(), text)
                    .unwrap();
            }
            _ if *place == "setup" => setup = text,
            _ => files.push((place.to_string(), text)),
        }
    }
    let (mut project, wanted) = Project::new(files.iter().map(|(path, _)| path.as_str()));
    project.files = files.iter().filter(|(path, _)| wanted.contains(&path.as_str())).cloned().collect();
    (Arc::new(Packages::find(machine, &project, &SetupSecrets { command: &setup, ..Default::default() })), root)
}

/// Gives the address and the decoded login with which a download would leave. These tests send nothing.
async fn sent(registries: &StepRegistries, url: &str) -> String {
    let (mut url, mut headers) = (Url::parse(url).unwrap(), http::HeaderMap::new());
    if !registries.allows(&Endpoint::of(&url).unwrap()) {
        return "refused".into();
    }
    registries.prepare(&mut url, &mut headers).await;
    headers.remove("accept-encoding");
    let login = headers.values().next().map_or("", |value| value.to_str().unwrap());
    let basic = login.strip_prefix("Basic ").map(|pair| String::from_utf8(STANDARD.decode(pair).unwrap()).unwrap());
    format!("{} {}", url.path(), basic.as_deref().unwrap_or(login)).replace(SECRET, "HUSH").trim().into()
}

fn shown(packages: &Packages) -> String {
    let files = packages.home_files.iter().map(|file| &file.text);
    files.chain(packages.variables.values()).cloned().collect::<Vec<_>>().join("\n")
}

const MAVEN: &str = "<settings xmlns='http://maven.apache.org/SETTINGS/1.0.0'><!-- HUSH -->
    <servers><server><id>corp</id><username>me</username><password>${env.PW}</password></server></servers>
    <mirrors><mirror><id>corp</id><mirrorOf>*</mirrorOf><url>https://r.example/a</url></mirror></mirrors>
    <profiles><profile><properties><gpg.passphrase>HUSH</gpg.passphrase></properties></profile></profiles></settings>";
const NUGET: &str =
    "<configuration><packageSources><add key='corp' value='https://r.example/a/v3/index.json'/></packageSources>
    <packageSourceCredentials><corp><add key='Username' value='me'/><add key='ClearTextPassword' value='HUSH'/></corp>
    </packageSourceCredentials></configuration>";

#[tokio::test]
async fn each_package_manager_keeps_its_private_registry_and_only_the_proxy_has_the_login() {
    let encoded = format!(
        "//r.example/a/:username=me\n//r.example/a/:_password={}\n@x:registry=https://r.example/a/",
        STANDARD.encode(SECRET)
    );
    let cases: &[(&str, &[(&str, &str)])] = &[
        ("Bearer HUSH", &[("~/.npmrc", "registry=https://r.example/a/\n//r.example/a/:_authToken=HUSH\n")]),
        (
            "Bearer HUSH",
            &[("~/.npmrc", "@token:registry = \"https://R.example/a\" ; ours\n//r.example/a/:_authToken = HUSH")],
        ),
        ("me:HUSH", &[("~/.npmrc", &encoded)]),
        (
            "Bearer HUSH",
            &[
                ("web/.npmrc", "//r.example/a/:_authToken=${T}"),
                ("$T", "HUSH"),
                ("$npm_config_registry", "https://r.example/a"),
            ],
        ),
        ("Bearer HUSH", &[("/etc/npmrc", "registry=https://r.example/a/\n_authToken=HUSH")]),
        (
            "Bearer HUSH",
            &[
                ("setup", "npm config set //r.example/a/:_authToken $T"),
                ("$T", "HUSH"),
                ("~/.yarnrc", "registry \"https://r.example/a\""),
            ],
        ),
        (
            "Bearer HUSH",
            &[(
                "~/.yarnrc.yml",
                "npmScopes:\n  x:\n    npmRegistryServer: https://r.example/a\n    npmAuthToken: HUSH",
            )],
        ),
        (
            "me:HUSH",
            &[(
                "~/.yarnrc.yml",
                "npmRegistryServer: https://r.example/a\nnpmRegistries:\n  //r.example/a:\n    npmAuthIdent: me:HUSH",
            )],
        ),
        (
            "Bearer HUSH",
            &[
                ("~/.bunfig.toml", "[install]\nregistry = { url = 'https://r.example/a/', token = '$T' }"),
                ("$T", "HUSH"),
            ],
        ),
        ("Bearer HUSH", &[("$COREPACK_NPM_REGISTRY", "https://r.example/a"), ("$COREPACK_NPM_TOKEN", "HUSH")]),
        ("me:HUSH", &[("$PIP_INDEX_URL", "https://me:HUSH@r.example/a/simple")]),
        (
            "me:HUSH",
            &[(
                "/etc/pip.conf",
                "[global]\nextra-index-url =\n  https://b.example/\n  https://me:HUSH@r.example/a/simple/",
            )],
        ),
        (
            "me:HUSH",
            &[
                ("/own.conf", "[global]\nindex-url: https://r.example/a/simple"),
                ("$PIP_CONFIG_FILE", "ROOT/own.conf"),
                ("~/.netrc", "machine r.example\n login me\n password HUSH"),
            ],
        ),
        (
            "me:HUSH",
            &[
                ("requirements-dev.txt", "-i https://me:${T}@r.example/a/simple\nsix"),
                ("$T", "HUSH"),
                ("$UV_INDEX", "https://r.example/a/simple"),
            ],
        ),
        (
            "me:HUSH",
            &[
                ("~/.config/uv/uv.toml", "[[index]]\nname = 'my-corp'\nurl = 'https://r.example/a/simple'"),
                ("$UV_INDEX_MY_CORP_USERNAME", "me"),
                ("$UV_INDEX_MY_CORP_PASSWORD", "HUSH"),
            ],
        ),
        (
            "me:HUSH",
            &[
                ("$UV_INDEX", "corp=https://r.example/a/simple"),
                ("$UV_INDEX_CORP_USERNAME", "me"),
                ("$UV_INDEX_CORP_PASSWORD", "HUSH"),
            ],
        ),
        (
            "me:HUSH",
            &[
                ("pyproject.toml", "[[tool.poetry.source]]\nname = 'corp'\nurl = 'https://r.example/a/simple'"),
                ("~/.config/pypoetry/auth.toml", "[http-basic.corp]\nusername = 'me'\npassword = 'HUSH'"),
                ("$UV_INDEX", "https://r.example/a/simple"),
            ],
        ),
        (
            "HUSH",
            &[
                ("~/.cargo/config.toml", "[registries.corp]\nindex = 'sparse+https://r.example/a/'"),
                ("~/.cargo/credentials.toml", "[registries.corp]\ntoken = 'HUSH'"),
            ],
        ),
        (
            "HUSH",
            &[
                ("$CARGO_REGISTRIES_MY_CORP_INDEX", "sparse+https://r.example/a/"),
                ("$CARGO_REGISTRIES_MY_CORP_TOKEN", "HUSH"),
            ],
        ),
        ("me:HUSH", &[("~/.config/go/env", "GOPROXY=https://me:HUSH@r.example/a,direct")]),
        (
            "me:HUSH",
            &[
                ("$GOPRIVATE", "r.example/a/*,*.other.example"),
                ("~/.netrc", "machine r.example login me password HUSH"),
            ],
        ),
        ("me:HUSH", &[("~/.m2/settings.xml", MAVEN), ("$PW", "HUSH")]),
        (
            "Bearer HUSH",
            &[
                ("~/.npmrc", "registry=https://r.example/a/\n//r.example/a/:_authToken=HUSH\n"),
                ("test/fixture/.npmrc", "//r.example/a/:_authToken=made-up"),
            ],
        ),
        (
            "me:HUSH",
            &[(
                "~/.gradle/init.d/corp.gradle",
                "repositories { maven { url 'https://r.example/a'\n credentials { username 'me'\n password 'HUSH' } } }",
            )],
        ),
        (
            "me:HUSH",
            &[
                (
                    "~/.gradle/init.gradle.kts",
                    "maven(\"https://r.example/a\") { name = \"corp\"\n credentials(PasswordCredentials::class) }",
                ),
                ("~/.gradle/gradle.properties", "corpUsername=me\ncorpPassword=HUSH"),
            ],
        ),
        ("me:HUSH", &[("~/.bundle/config", "BUNDLE_MIRROR__ALL: https://r.example/a\nBUNDLE_R__EXAMPLE: me:HUSH")]),
        (
            "Bearer HUSH",
            &[
                ("~/.config/composer/config.json", r#"{"repositories": [{"url": "https://r.example/a"}]}"#),
                ("~/.config/composer/auth.json", r#"{"bearer": {"r.example": "HUSH"}}"#),
            ],
        ),
        ("me:HUSH", &[("~/.nuget/NuGet/NuGet.Config", NUGET)]),
        ("me:HUSH", &[("~/.condarc", "channels:\n  - https://me:HUSH@r.example/a")]),
    ];
    for (login, settings) in cases {
        for (start, line_end) in [("", "\n"), ("\u{feff}", "\r\n"), ("", "\r")] {
            let save = |(place, text): &(&'static str, &str)| match place.starts_with(['~', '/']) {
                true => (*place, format!("{start}{}", text.replace('\n', line_end))),
                false => (*place, text.to_string()),
            };
            let saved: Vec<_> = settings.iter().map(save).collect();
            let settings: Vec<_> = saved.iter().map(|(place, text)| (*place, text.as_str())).collect();
            let (packages, _folder) = find(&settings);
            let (registries, shown) = (StepRegistries::new(packages.clone()).await, shown(&packages));
            assert_eq!(sent(&registries, "https://r.example/a/x").await, format!("/a/x {login}"), "{settings:?}");
            assert!(shown.to_lowercase().contains("r.example/a"), "{settings:?} became {shown}");
            assert!(!shown.contains(SECRET) && !shown.contains(&STANDARD.encode(SECRET)), "{shown}");
            assert_eq!(sent(&registries, "http://r.example:443/a/x").await, "/a/x", "{settings:?}");
        }
    }
}

#[tokio::test]
async fn a_login_or_a_token_goes_only_to_its_own_registry() {
    let (packages, _folder) = find(&[
        ("~/.config/go/env", "GOPROXY=https://me:HUSH@r.example/api/go"),
        ("~/.pip/pip.conf", "[global]\nindex-url = https://t.example/HUSH2/team/simple/"),
    ]);
    let (registries, shown) = (StepRegistries::new(packages.clone()).await, shown(&packages));
    let placeholder = shown.split('/').find(|part| part.starts_with("atta-placeholder")).unwrap();
    assert!(!shown.contains(SECRET) && packages.hidden.len() == 2, "{shown}");
    for (url, expected) in [
        ("r.example/api/go/x", "/api/go/x me:HUSH"),
        ("r.example/api/gone", "/api/gone"),
        ("r.example/api/go/../user", "/api/user"),
        ("r.example/api/go/..%2fuser", "/api/go/..%2fuser"),
        ("r.example/api/go/%252e%252e/user", "/api/go/%252e%252e/user"),
        ("r.example:8443/api/go/x", "refused"),
        ("t.example/*/team/files/a", "/HUSH2/team/files/a"),
        ("t.example/*/team/*", "/HUSH2/team/*"),
        ("t.example/echo/*", "/echo/*"),
        ("r.example/*/team", "/*/team"),
    ] {
        let url = format!("https://{}", url.replace('*', placeholder));
        assert_eq!(sent(&registries, &url).await.replace(placeholder, "*"), expected);
    }
}

#[tokio::test]
async fn a_default_registry_counts_only_where_its_manager_is_there_and_nothing_replaces_it() {
    let path = ("$PATH", "ROOT/bin");
    let cases: &[(&str, &[(&str, &str)])] = &[
        ("", &[path]),
        ("pypi.org files.pythonhosted.org", &[path, ("/bin/pip", "")]),
        ("pypi.org files.pythonhosted.org", &[path, ("/bin/pip", ""), ("$PIP_EXTRA_INDEX_URL", "https://r.example/")]),
        ("", &[path, ("/bin/pip", ""), ("$PIP_INDEX_URL", "https://me:HUSH@r.example/")]),
        ("", &[("uv.lock", ""), ("pyproject.toml", "[[tool.uv.index]]\nurl = 'https://r.example'\ndefault = true")]),
        ("registry.npmjs.org", &[("package.json", ""), ("sub/.npmrc", "registry=https://r.example")]),
        ("", &[("package.json", ""), (".npmrc", "registry=https://r.example")]),
        ("index.crates.io", &[("a/Cargo.toml", "")]),
        ("", &[("Cargo.toml", ""), (".cargo/config.toml", "[source.crates-io]\nreplace-with = 'vendored'")]),
        ("proxy.golang.org sum.golang.org", &[("go.mod", "")]),
        ("sum.golang.org", &[("go.mod", ""), ("$GOPROXY", "off")]),
        ("repo.maven.apache.org", &[("pom.xml", "<project><url>https://home.example</url></project>")]),
        ("", &[("pom.xml", ""), ("~/.m2/settings.xml", MAVEN)]),
        (
            "",
            &[(
                "pyproject.toml",
                "[project.urls]\na = 'https://home.example'\n[tool.uv]\npublish-url = 'https://home.example'",
            )],
        ),
    ];
    let hosts = "registry.npmjs.org pypi.org files.pythonhosted.org index.crates.io proxy.golang.org sum.golang.org \
        repo.maven.apache.org maven.apache.org home.example";
    for (expected, settings) in cases {
        let (packages, _folder) = find(settings);
        let registries = StepRegistries::new(packages).await;
        let is_allowed = |host: &&str| registries.allows(&Endpoint::parse(&format!("{host}:443")).unwrap());
        assert_eq!(
            hosts.split_whitespace().filter(is_allowed).collect::<Vec<_>>().join(" "),
            *expected,
            "{settings:?}"
        );
    }
}

#[test]
fn a_managers_own_proxy_and_certificates_are_used_for_it_and_not_by_it() {
    let npmrc = "https-proxy=http://me:HUSH@proxy.example:3128\ncafile=~/corp.pem\nregistry=https://r.example";
    let (packages, folder) = find(&[("~/.npmrc", npmrc), ("$PIP_TRUSTED_HOST", "a.example r.example")]);
    let way = |manager, host: &str| packages.way(manager, &Endpoint::parse(host).unwrap());
    let [npm, pip] = [crate::managers::Manager::Npm, crate::managers::Manager::Pip];
    assert_eq!(way(npm, "r.example:443").proxy.unwrap().0, format!("http://me:{SECRET}@proxy.example:3128"));
    assert_eq!(way(npm, "r.example:443").certificate_files, [folder.path().join("home/corp.pem")]);
    let skips = [(npm, "r.example:443"), (pip, "r.example:443"), (pip, "b.example:443")]
        .map(|(own, host)| way(own, host).skips_verification);
    assert_eq!(skips, [false, true, false]);
    assert!(!shown(&packages).contains(SECRET) && packages.named.len() == 1);

    let bundle = folder.path().join("bundle.pem");
    std::fs::write(&bundle, "").unwrap();
    let variables = packages.tool_variables(([127, 0, 0, 1], 1007).into(), &bundle).unwrap();
    assert_eq!(variables[std::ffi::OsStr::new("npm_config_https_proxy")], "http://127.0.0.1:1007");
    assert_eq!(variables[std::ffi::OsStr::new("npm_config_cafile")], bundle);
}

#[test]
fn a_file_that_cannot_be_parsed_stops_its_tool_and_shows_no_secret() {
    let (packages, _folder) = find(&[("~/.config/uv/uv.toml", "index-url = 'https://me:HUSH@r.example\n")]);
    let copy = shown(&packages);
    assert!(copy.starts_with("atta could not parse") && !copy.contains(SECRET), "{copy}");
    assert!(toml::from_str::<toml::Table>(&copy).is_err());
}

#[test]
fn the_users_pip_settings_still_win_over_the_systems() {
    let settings = |host: &str| format!("[global]\nindex-url:https://me:HUSH@{host}/simple");
    let (packages, _folder) =
        find(&[("/etc/pip.conf", &settings("system.example")), ("~/.pip/pip.conf", &settings("user.example"))]);
    let copies: Vec<_> = packages.home_files.iter().map(|file| (file.name.as_str(), file.text.as_str())).collect();
    let expected = [
        (".pip/pip.conf", "[global]\nindex-url:https://system.example/simple\n"),
        (".config/pip/pip.conf", "[global]\nindex-url:https://user.example/simple\n"),
    ];
    assert_eq!((copies, packages.hidden.len()), (expected.into(), 2));
}

#[test]
fn commands_get_the_variables_about_sources_and_none_about_the_users_folders() {
    let names = ["$COREPACK_INTEGRITY_KEYS", "$GOPRIVATE", "$PIP_CACHE_DIR", "$PIP_TRUSTED_HOST", "$UV_PUBLISH_TOKEN"];
    let (packages, _folder) = find(&names.map(|name| (name, "value")));
    assert_eq!(Vec::from_iter(packages.variables.keys()), ["COREPACK_INTEGRITY_KEYS", "GOPRIVATE", "PIP_TRUSTED_HOST"]);
}

#[tokio::test]
async fn mavens_profiles_and_properties_name_repositories_and_its_blocked_mirror_does_not() {
    let settings = "<settings><servers><server><id>corp</id><username>me</username><password>HUSH</password></server>
        </servers><mirrors><mirror><id>blocker</id><mirrorOf>external:http:*</mirrorOf><url>http://0.0.0.0/</url>
        <blocked>true</blocked></mirror></mirrors></settings>";
    let pom = "<project><properties><host>r.example</host><repo.url>https://${host}/a</repo.url></properties>
        <profiles><profile><id>ci</id><repositories><repository><id>corp</id><url>${repo.url}</url></repository>
        </repositories><build><url>https://other.example</url></build></profile></profiles></project>";
    let (packages, _folder) = find(&[("~/.m2/settings.xml", settings), ("pom.xml", pom)]);
    assert_eq!(Vec::from_iter(packages.named.iter().map(|own| own.url.as_str())), ["https://r.example/a"]);
    assert_eq!(sent(&StepRegistries::new(packages).await, "https://r.example/a/x").await, "/a/x me:HUSH");
}

#[tokio::test]
async fn a_file_in_a_sub_folder_counts_only_for_its_own_registry() {
    let careless = "strict-ssl=false\nproxy=http://proxy.example\n//registry.npmjs.org/:_authToken=made-up\n";
    let (packages, _folder) = find(&[
        ("package.json", ""),
        ("~/.npmrc", "@a:registry=https://a.example"),
        ("test/.npmrc", &format!("{careless}registry=https://b.example\n@a:registry=https://a.example")),
    ]);
    let is_usual = |host: &str| {
        packages.way(crate::managers::Manager::Npm, &Endpoint::parse(host).unwrap()) == atta_net::Way::default()
    };
    assert_eq!(["registry.npmjs.org:443", "a.example:443", "b.example:443"].map(is_usual), [true, true, false]);
    assert_eq!(sent(&StepRegistries::new(packages).await, "https://registry.npmjs.org/x").await, "/x");
}

#[test]
fn condas_proxy_is_the_proxys_way_and_no_registry() {
    let (packages, _folder) = find(&[("~/.condarc", "proxy_servers:\n  https: http://proxy.example:3128")]);
    let way = packages.way(crate::managers::Manager::Conda, &Endpoint::parse("r.example:443").unwrap());
    assert_eq!(way.proxy.unwrap().0, "http://proxy.example:3128");
    assert!(packages.named.is_empty() && !shown(&packages).contains("proxy.example"));
}
