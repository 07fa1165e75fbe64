//! A real headless Chromium, driven through WebDriver. It can reach nothing but loopback.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::*;

const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";
pub const ENTER: &str = "\u{e007}";

pub struct Browser {
    session: String,
    _driver: Background,
}

impl Browser {
    pub fn start(repo: &Repo) -> Self {
        let mut driver = repo.command("chromedriver");
        driver
            .arg("--port=0")
            .env("TMPDIR", "/tmp")
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut driver = Background(driver.spawn().expect("see tests/real/install.sh"));
        let mut lines = BufReader::new(driver.0.stdout.take().unwrap())
            .lines()
            .map_while(Result::ok);
        let port = lines.find_map(|line| {
            Some(
                line.split_once("successfully on port ")?
                    .1
                    .trim_end_matches('.')
                    .to_owned(),
            )
        });
        std::thread::spawn(move || lines.count());
        let mut args = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--hide-scrollbars",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        // As root it does not start otherwise.
        args.extend((repo.sh("id -u") == "0").then_some("--no-sandbox"));
        let mut browser = Self {
            session: format!("http://127.0.0.1:{}/session", port.unwrap()),
            _driver: driver,
        };
        let wishes =
            json!({"goog:chromeOptions": {"args": args}, "goog:loggingPrefs": {"browser": "ALL"}});
        let session = browser.send("", json!({"capabilities": {"alwaysMatch": wishes}}));
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser.resize(1200, 860);
        browser
    }

    fn try_send(&self, path: &str, body: Value) -> Value {
        let request = ureq::post(format!("{}{path}", self.session))
            .config()
            .http_status_as_error(false)
            .proxy(None);
        let mut response = request.build().send_json(body).unwrap();
        response.body_mut().read_json::<Value>().unwrap()["value"].take()
    }

    #[track_caller]
    fn send(&self, path: &str, body: Value) -> Value {
        let answer = self.try_send(path, body);
        assert!(answer["error"].is_null(), "{path}: {answer}");
        answer
    }

    fn devtools(&self, command: &str, params: Value) -> Value {
        self.send(
            "/goog/cdp/execute",
            json!({"cmd": command, "params": params}),
        )
    }

    pub fn resize(&self, width: u32, height: u32) {
        let size =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", size);
    }

    pub fn prefer(&self, scheme: &str) {
        let features = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        self.devtools("Emulation.setEmulatedMedia", features);
    }

    pub fn open(&self, address: &str) {
        self.send("/url", json!({"url": address}));
    }

    #[track_caller]
    pub fn eval(&self, expression: &str) -> Value {
        self.send(
            "/execute/sync",
            json!({"script": format!("return {expression}"), "args": []}),
        )
    }

    pub fn text(&self) -> String {
        // Lines of a diff that are off the screen are not laid out, and so would have no text.
        self.eval("(document.querySelectorAll('.page').forEach((it) => (it.style.contentVisibility = 'visible')), document.body.innerText)")
            .as_str()
            .unwrap()
            .to_owned()
    }

    #[track_caller]
    pub fn shows(&self, words: &str) {
        let started = std::time::Instant::now();
        while !self.text().contains(words) {
            assert!(
                started.elapsed().as_secs() < 90,
                "{words:?} is not in:\n{}",
                self.text()
            );
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
    }

    /// Waits for the element, and tries again if the page has drawn it anew meanwhile.
    #[track_caller]
    fn act_on(&self, xpath: &str, action: &str, body: Value) {
        eventually(xpath, || {
            let found = self.try_send("/element", json!({"using": "xpath", "value": xpath}));
            let acted = found[ELEMENT]
                .as_str()
                .map(|id| self.try_send(&format!("/element/{id}/{action}"), body.clone()));
            acted.is_some_and(|answer| answer["error"].is_null())
        });
    }

    #[track_caller]
    pub fn click(&self, xpath: &str) {
        self.act_on(xpath, "click", json!({}));
    }

    /// A button of the page itself.
    #[track_caller]
    pub fn press(&self, label: &str) {
        // The driver would stop scrolling while the button is still under the bar at the top.
        self.eval("scrollTo(0, 0)");
        self.click(&format!(
            "//button[starts-with(., '{label}')][not(ancestor::dialog)]"
        ));
    }

    pub fn confirm(&self) {
        self.click("//dialog//button[@type='submit']");
    }

    #[track_caller]
    pub fn write(&self, xpath: &str, text: &str) {
        self.act_on(xpath, "value", json!({"text": text}));
    }

    /// Types at whatever has the focus.
    pub fn keys(&self, text: &str) {
        let strokes = text
            .chars()
            .flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        let keyboard =
            json!({"type": "key", "id": "keyboard", "actions": strokes.collect::<Vec<_>>()});
        self.send("/actions", json!({"actions": [keyboard]}));
    }

    /// What the console has of errors in scripts, and of what the content security policy has refused.
    pub fn errors(&self) -> Vec<String> {
        let log = self.send("/se/log", json!({"type": "browser"}));
        let severe = log
            .as_array()
            .unwrap()
            .iter()
            .filter(|entry| entry["level"] == "SEVERE" && entry["source"] != "network");
        severe.map(|entry| entry["message"].to_string()).collect()
    }

    /// Saves a picture in the folder that `TRELLIS_SCREENSHOTS` names, if it names one.
    pub fn photograph(&self, name: &str) {
        let Ok(folder) = std::env::var("TRELLIS_SCREENSHOTS") else {
            return;
        };
        std::thread::sleep(std::time::Duration::from_millis(300));
        let picture = self.devtools("Page.captureScreenshot", json!({}));
        let path = format!("{folder}/{name}.png");
        std::fs::write(format!("{path}.text"), picture["data"].as_str().unwrap()).unwrap();
        let decode = format!("base64 -d <'{path}.text' >'{path}' && rm '{path}.text'");
        assert!(
            std::process::Command::new("sh")
                .args(["-c", &decode])
                .status()
                .unwrap()
                .success()
        );
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = ureq::delete(&self.session)
            .config()
            .proxy(None)
            .build()
            .call();
    }
}
