//! The Jupyter kernel, started here on free loopback ports.

use crate::harness::{Folder, PATIENCE};
use jupyter_protocol::{ConnectionInfo, JupyterMessage, JupyterMessageContent, UnknownMessage};
use jupyter_zmq_client as zmq;
use serde_json::{Value, json};
use std::net::Ipv4Addr;
use std::process::Child;
use std::time::Duration;
use tokio::time::timeout;

/// Ends the kernel even if the test fails.
struct Kernel(Child);

impl Drop for Kernel {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn connection(ports: &[u16], key: &str) -> Value {
    json!({
        "ip": "127.0.0.1", "transport": "tcp", "key": key, "signature_scheme": "hmac-sha256",
        "shell_port": ports[0], "iopub_port": ports[1], "stdin_port": ports[2], "control_port": ports[3],
        "hb_port": ports[4],
    })
}

fn request(kind: &str, content: Value) -> JupyterMessage {
    let message = UnknownMessage { msg_type: format!("{kind}_request"), content };
    JupyterMessage::new(JupyterMessageContent::UnknownMessage(message), None)
}

fn cell(code: &str) -> JupyterMessage {
    let content = json!({
        "code": code, "silent": false, "store_history": true, "user_expressions": {}, "allow_stdin": false,
        "stop_on_error": false,
    });
    request("execute", content)
}

fn text(message: &JupyterMessage) -> String {
    serde_json::to_string(&message.content).unwrap()
}

struct Client {
    shell: zmq::ClientShellConnection,
    news: zmq::ClientIoPubConnection,
}

impl Client {
    async fn ask(&mut self, request: JupyterMessage) -> String {
        self.shell.send(request).await.unwrap();
        text(&self.shell.read().await.unwrap())
    }

    /// The next broadcast of this kind.
    async fn next(&mut self, kind: &str) -> String {
        loop {
            let message = self.news.read().await.unwrap();
            if message.header.msg_type == kind {
                return text(&message);
            }
        }
    }

    async fn shown(&mut self, code: &str, kind: &str) -> String {
        self.ask(cell(code)).await;
        self.next(kind).await
    }
}

async fn session() {
    let (folder, ports) = (Folder::new(), zmq::peek_ports(Ipv4Addr::LOCALHOST.into(), 5).await.unwrap());
    let info = |key| serde_json::from_value::<ConnectionInfo>(connection(&ports, key)).unwrap();
    let (right, wrong) = (info("test key"), info("another key"));
    folder.write("connection.json", connection(&ports, &right.key).to_string());
    let mut kernel = Kernel(folder.command(&["jupyter", "kernel", "connection.json"]).spawn().unwrap());
    let shell = async |info, name| {
        let identity = zmq::peer_identity_for_session(name).unwrap();
        zmq::create_client_shell_connection_with_identity(info, name, identity).await.unwrap()
    };
    let mut client = Client {
        shell: shell(&right, "client").await,
        news: zmq::create_client_iopub_connection(&right, "", "client").await.unwrap(),
    };
    let mut control = zmq::create_client_control_connection(&right, "client").await.unwrap();

    // Broadcasts are lost until the subscription has arrived.
    while timeout(Duration::from_millis(200), client.next("status")).await.is_err() {
        assert!(client.ask(request("kernel_info", json!({}))).await.contains("lodestat"));
    }
    assert!(client.shown("kept = 1234; kept + 1", "stream").await.contains("1235"));
    assert!(client.shown("table(x = 1:2)", "display_data").await.contains("<table"));
    assert!(client.shown("hist([1, 2, 2])", "display_data").await.contains("<svg"));
    assert!(client.shown("explain(ml_binomial(3, 10))", "display_data").await.contains("<math"));
    assert!(client.shown("nowhere", "error").await.contains("nowhere"));
    let marked = "d = table(`<img>` = ['<script>', \"\\u{1b}[2J\"], y = 1:2)";
    for (code, kind) in
        [("d", "display_data"), ("bars(d.`<img>`, d.y)", "display_data"), ("print(d.`<img>`[2])", "stream")]
    {
        let shown: Value = serde_json::from_str(&client.shown(&format!("{marked}; {code}"), kind).await).unwrap();
        let markup = [&shown["data"]["text/html"], &shown["data"]["image/svg+xml"]].map(Value::to_string).concat();
        assert!(
            !markup.contains("<script")
                && !markup.contains("<img")
                && (kind == "stream" || markup.contains("&lt;script")),
            "{shown}"
        );
        assert!(shown.to_string().contains("␛[2J") && !shown.to_string().contains("\\u001b"), "{shown}");
    }
    assert!(client.ask(request("complete", json!({"code": "kep", "cursor_pos": 3}))).await.contains("kept"));
    let help = request("inspect", json!({"code": "lm", "cursor_pos": 2, "detail_level": 0}));
    assert!(client.ask(help).await.contains("Least squares"));

    let mut stranger = shell(&wrong, "stranger").await;
    stranger.send(cell("kept = 0")).await.unwrap();
    assert!(timeout(Duration::from_millis(500), stranger.read()).await.is_err(), "a wrong signature got a reply");

    client.shell.send(cell("print(\"started\"); while true { kept = 0 }")).await.unwrap();
    client.next("stream").await;
    control.send(request("interrupt", json!({}))).await.unwrap();
    assert!(text(&client.shell.read().await.unwrap()).contains("Cancelled"));
    assert!(client.shown("kept + 2", "stream").await.contains("1236"));

    control.send(request("shutdown", json!({"restart": false}))).await.unwrap();
    while kernel.0.try_wait().unwrap().is_none() {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    assert!(kernel.0.wait().unwrap().success());
}

#[tokio::test]
async fn a_client_runs_completes_and_interrupts_cells() {
    timeout(PATIENCE, session()).await.unwrap();
}

#[test]
fn a_connection_without_a_key_is_refused() {
    let folder = Folder::new();
    folder.write("connection.json", connection(&[0; 5], "").to_string());
    folder.run(&["jupyter", "kernel", "connection.json"]).failed(&["key"]);
}

#[test]
fn install_registers_the_kernel() {
    let folder = Folder::new();
    let output = folder.command(&["jupyter", "install"]).env("JUPYTER_DATA_DIR", folder.path("data")).output().unwrap();
    assert!(output.status.success());
    let specification: Value = serde_json::from_str(&folder.read("data/kernels/lodestat/kernel.json")).unwrap();
    assert_eq!(specification["argv"][3], "{connection_file}");
}
