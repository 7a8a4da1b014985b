//! Starts a broker with the configuration and the certificate that the chart renders.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::support::{Running, World, project};

/// Returns the text of a ConfigMap's key.
fn block(rendered: &str, key: &str) -> String {
    let lines = rendered.split_once(&format!("\n  {key}: |\n")).unwrap().1.lines();
    lines.map_while(|line| line.strip_prefix("    ")).map(|line| format!("{line}\n")).collect()
}

/// The chart has the pools `default` and `node`. Returns the broker and its URL, or `None` without Helm.
pub fn broker(world: &mut World) -> Option<(Running, String)> {
    atta_testbed::have("Helm", which::which("helm").is_ok()).then_some(())?;
    let (chart, values) = (project("helm/atta"), project("tests/cluster/lint/values/minimal.yaml"));
    let rendered = world.sh(&format!(
        "helm template atta '{}' --values '{}' --set 'pools.node.roles={{critic}}'",
        chart.display(),
        values.display()
    ));
    for key in ["ca.crt", "tls.crt", "tls.key"] {
        let value = rendered.lines().find_map(|line| line.strip_prefix(&format!("  {key}: "))).unwrap();
        world.put(&format!("tls/{key}"), BASE64_STANDARD.decode(value).unwrap());
    }
    // Only the pod's paths and fixed ports are replaced.
    let moved = |file: &str| {
        let text = regex::Regex::new("/run(/tls/[a-z.]+)")
            .unwrap()
            .replace_all(&block(&rendered, file), "'..$1'")
            .into_owned();
        text.replace("store_dir: /data", "").replace("port: 4222", "").replace("http_port: 8222", "")
    };
    ["nats.conf", "broker.conf", "users.conf"]
        .into_iter()
        .for_each(|file| world.put(&format!("nats/{file}"), moved(file)));
    world.set("PASSWORD_OF_NODE", "agents-node-password");
    world.set("ATTA_NATS_CA", world.path("tls/ca.crt").display());
    let settings = world.path("nats/nats.conf");
    Some(super::users::broker(world, &settings))
}
