//! Headless Chromium, driven over WebDriver.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::caller::{Caller, PATIENCE, WATCHED};
use crate::{have, text};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --disable-dev-shm-usage --hide-scrollbars --remote-debugging-pipe";

pub struct Browser {
    session: String,
    caller: Caller,
    driver: Child,
    _home: TempDir,
}

impl Browser {
    pub fn start() -> Option<Self> {
        have("Chromium with its driver", which::which("chromedriver").is_ok()).then_some(())?;
        let (home, mut shell) = (TempDir::new().unwrap(), Command::new("sh"));
        shell.args(["-c", WATCHED, "sh", "chromedriver", "--port=0"]).env_clear().env("HOME", home.path());
        shell.env("PATH", std::env::var_os("PATH")?).env("TMPDIR", home.path()).env("LANG", "C.UTF-8").process_group(0);
        let mut driver = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines().map_while(Result::ok);
        let port = lines.find_map(|line| Some(line.split_once("successfully on port ")?.1.replace('.', ""))).unwrap();
        let as_root = rustix::process::geteuid().is_root().then_some("--no-sandbox");
        let options = json!({"args": FLAGS.split_whitespace().chain(as_root).collect::<Vec<_>>()});
        let wanted = json!({"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "SEVERE"}});
        let session = format!("http://127.0.0.1:{port}/session");
        let mut browser = Self { session, caller: Caller::new(), driver, _home: home };
        let made = browser.post("", json!({"capabilities": {"alwaysMatch": wanted}})).unwrap();
        browser.session += &format!("/{}", text(&made["sessionId"]));
        browser.look_as(1280, false);
        Some(browser)
    }

    fn post(&self, path: &str, body: Value) -> Result<Value, String> {
        Ok(self.caller.call("POST", &format!("{}{path}", self.session), ("", ""), body)?["value"].take())
    }

    fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.post("/goog/cdp/execute", json!({"cmd": command, "params": parameters})).unwrap()
    }

    pub fn look_as(&self, width: u32, dark: bool) {
        let screen = json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", screen);
        let scheme = json!({"name": "prefers-color-scheme", "value": if dark { "dark" } else { "light" }});
        self.devtools("Emulation.setEmulatedMedia", json!({"features": [scheme]}));
    }

    /// Sets the languages that the browser asks for.
    pub fn prefer(&self, languages: &str) {
        let agent = self.evaluate("navigator.userAgent");
        self.devtools("Emulation.setUserAgentOverride", json!({"userAgent": agent, "acceptLanguage": languages}));
    }

    /// Returns what axe-core finds against WCAG 2.1 AA on the open page.
    pub fn accessibility_faults(&self) -> Vec<String> {
        let axe = crate::tools().join("axe/node_modules/axe-core/axe.min.js");
        if !have("axe-core (scripts/test-tools.sh installs it)", axe.exists()) {
            return Vec::new();
        }
        if self.evaluate("typeof axe") != "object" {
            self.devtools("Runtime.evaluate", json!({"expression": std::fs::read_to_string(axe).unwrap()}));
        }
        let faults = self.evaluate(
            "axe.run({runOnly: ['wcag2a', 'wcag2aa', 'wcag21a', 'wcag21aa'], resultTypes: ['violations'], preload: false}).then((found) =>
             found.violations.flatMap((rule) => rule.nodes.map((node) => `${rule.id}: ${node.html} ${node.failureSummary}`)))",
        );
        faults.as_array().expect("axe-core gives a result").iter().map(text).collect()
    }

    /// Presses keys wherever the focus is.
    pub fn press(&self, keys: &str) {
        let presses = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": Vec::from_iter(presses)});
        self.post("/actions", json!({"actions": [keyboard]})).unwrap();
    }

    pub fn forget_cookies(&self) {
        self.devtools("Network.clearBrowserCookies", json!({}));
    }

    pub fn open(&self, url: &str) {
        self.post("/url", json!({"url": url})).unwrap();
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({"script": format!("return {expression}"), "args": []})).unwrap_or_default()
    }

    pub fn text(&self) -> String {
        text(&self.evaluate("document.body.innerText"))
    }

    /// A live page may not have the element yet, or may just be replacing it.
    #[track_caller]
    fn patiently(&self, what: &str, attempt: impl Fn() -> Result<Value, String>) {
        let deadline = Instant::now() + PATIENCE;
        while let Err(error) = attempt() {
            assert!(Instant::now() < deadline, "{what}: {error:.300}\n{}", self.text());
            std::thread::sleep(std::time::Duration::from_millis(200));
        }
    }

    #[track_caller]
    fn act(&self, xpath: &str, action: &str, body: Value) {
        self.patiently(xpath, || {
            let found = self.post("/element", json!({"using": "xpath", "value": xpath}))?;
            let element = found.as_object().and_then(|found| found.values().next()).map(text).unwrap_or_default();
            self.post(&format!("/element/{element}/{action}"), body.clone())
        });
    }

    #[track_caller]
    pub fn sees(&self, words: &str) {
        self.patiently(words, || self.text().contains(words).then_some(Value::Null).ok_or_else(String::new));
    }

    /// Clicks the first link, button or section heading whose text has these words.
    #[track_caller]
    pub fn click(&self, words: &str) {
        let pressable = "//*[local-name()='a' and @href or local-name()='button' or local-name()='summary']";
        self.act(&format!("{pressable}[contains(., '{words}')]"), "click", json!({}));
    }

    /// Clicks twice at the place of the first button with these words, whatever is there at the second click.
    pub fn double_click(&self, words: &str, between: impl Fn()) {
        let button =
            format!("[...document.querySelectorAll('button')].find((one) => one.textContent.includes('{words}'))");
        let place = self.evaluate(&format!("{button}.getBoundingClientRect()"));
        let [x, y] = ["x", "y"].map(|axis| place[axis].as_f64().unwrap() + 8.0);
        let click = || {
            for kind in ["mouseMoved", "mousePressed", "mouseReleased"] {
                let event = json!({"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1});
                self.devtools("Input.dispatchMouseEvent", event);
            }
        };
        click();
        between();
        click();
    }

    /// Types into the field of that name, and replaces what it holds.
    #[track_caller]
    pub fn enter(&self, name: &str, keys: &str) {
        self.act(&format!("//*[@name='{name}']"), "clear", json!({}));
        self.act(&format!("//*[@name='{name}']"), "value", json!({"text": keys}));
    }

    /// Gives the errors that scripts and the security policy have reported since the last call.
    pub fn errors(&self) -> Vec<String> {
        let log = self.post("/se/log", json!({"type": "browser"})).unwrap();
        crate::items(&log).iter().map(|entry| text(&entry["message"])).collect()
    }

    /// Saves a screenshot of the whole page.
    pub fn photograph(&self, file: &Path) {
        self.evaluate("scrollTo(0, 0)");
        let size = self.evaluate("[innerWidth, document.documentElement.scrollHeight]");
        let clip = json!({"x": 0, "y": 0, "width": size[0], "height": size[1], "scale": 1});
        let taken = self.devtools("Page.captureScreenshot", json!({"clip": clip, "captureBeyondViewport": true}));
        std::fs::write(file, BASE64_STANDARD.decode(text(&taken["data"])).unwrap()).unwrap();
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.caller.call("DELETE", &self.session, ("", ""), Value::Null);
        // Waiting first closes the watcher's input, which ends the driver.
        let _ = self.driver.wait();
    }
}
