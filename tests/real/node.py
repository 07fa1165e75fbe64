"""Plays a Kubernetes node: runs each pod's real command as a local process, with its volumes and environment.

    python3 node.py API_URL TOKEN DIRECTORY

It also serves the pods' logs, as a kubelet does. An image named `missing` cannot be pulled, and a pod with a node
selector cannot be scheduled.
"""

import base64
import json
import os
import ssl
import subprocess
import sys
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

API, TOKEN, HOME = sys.argv[1], sys.argv[2], Path(sys.argv[3])
NAMESPACE = "/api/v1/namespaces/trellis"
UNVERIFIED = ssl._create_unverified_context()
processes = {}


def call(method, path, body=None):
    kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": kind}
    request = urllib.request.Request(API + path, body and json.dumps(body).encode(), headers, method=method)
    with urllib.request.urlopen(request, context=UNVERIFIED, timeout=10) as answer:
        return json.load(answer)


class Logs(BaseHTTPRequestHandler):
    def do_GET(self):
        log = (HOME / "pods" / self.path.split("/")[3] / "log").read_bytes()
        self.send_response(200)
        self.send_header("Content-Length", str(len(log)))
        self.end_headers()
        self.wfile.write(log)

    def log_message(self, *_):
        pass


def register():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Logs)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(HOME / "certs/apiserver.crt", HOME / "certs/apiserver.key")
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    status = {
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": server.server_port}},
    }
    call("POST", "/api/v1/nodes", {"metadata": {"name": "node"}, "status": status})


def report(name, phase, state):
    container = {"name": "trellis", "state": state, "ready": False, "restartCount": 0, "image": "i", "imageID": ""}
    call("PATCH", f"{NAMESPACE}/pods/{name}/status", {"status": {"phase": phase, "startTime": "2020-01-01T00:00:00Z", "containerStatuses": [container]}})


def start(name, spec):
    container, folder = spec["containers"][0], HOME / "pods" / name
    folder.mkdir(parents=True, exist_ok=True)
    paths = {container["terminationMessagePath"]: folder / "result"}
    for mount in container["volumeMounts"]:
        volume = next(volume for volume in spec["volumes"] if volume["name"] == mount["name"])
        if "configMap" in volume:
            for key, text in call("GET", f"{NAMESPACE}/configmaps/{volume['configMap']['name']}")["data"].items():
                (folder / key).write_text(text)
            paths[mount["mountPath"]] = folder
        else:
            claim = call("GET", f"{NAMESPACE}/persistentvolumeclaims/{volume['persistentVolumeClaim']['claimName']}")
            paths[mount["mountPath"]] = HOME / "volumes" / claim["metadata"]["uid"]
            paths[mount["mountPath"]].mkdir(parents=True, exist_ok=True)

    def mounted(text):
        return next((str(real) + text[len(path) :] for path, real in paths.items() if text.startswith(path)), text)

    environment = {"PATH": os.environ["PATH"], **{each["name"]: mounted(each["value"]) for each in container["env"]}}
    for source in container.get("envFrom", []):
        secret = call("GET", f"{NAMESPACE}/secrets/{source['secretRef']['name']}")
        environment.update({key: base64.b64decode(value).decode() for key, value in secret["data"].items()})
    with (folder / "log").open("w") as log:
        command = [mounted(word) for word in container["command"]]
        processes[name] = subprocess.Popen(command, env=environment, stdout=log, stderr=log, cwd=folder)
    (folder / "pid").write_text(str(processes[name].pid))


def tend(pod):
    name, spec, phase = pod["metadata"]["name"], pod["spec"], pod["status"]["phase"]
    process, is_deleted = processes.get(name), "deletionTimestamp" in pod["metadata"]
    if phase in ("Succeeded", "Failed") or (is_deleted and not process):
        if is_deleted:
            call("DELETE", f"{NAMESPACE}/pods/{name}?gracePeriodSeconds=0")
    elif spec.get("nodeSelector"):
        condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/1 nodes match"}
        condition["lastTransitionTime"] = "2020-01-01T00:00:00Z"
        call("PATCH", f"{NAMESPACE}/pods/{name}/status", {"status": {"conditions": [condition]}})
    elif not spec.get("nodeName"):
        call("POST", f"{NAMESPACE}/pods/{name}/binding", {"metadata": {"name": name}, "target": {"name": "node"}})
    elif spec["containers"][0]["image"] == "missing":
        report(name, "Pending", {"waiting": {"reason": "ImagePullBackOff", "message": "no such image"}})
    elif not process:
        start(name, spec)
    elif (code := process.poll()) is not None:
        result = HOME / "pods" / name / "result"
        ended = {"exitCode": code if code >= 0 else 128 - code, "message": result.read_text() if result.exists() else ""}
        report(name, "Failed" if code else "Succeeded", {"running": None, "terminated": ended})
    elif is_deleted and not hasattr(process, "was_told"):
        process.was_told = True
        process.terminate()
    elif phase == "Pending":
        report(name, "Running", {"running": {}})


def main():
    register()
    while True:
        time.sleep(0.3)
        try:
            for pod in call("GET", f"{NAMESPACE}/pods")["items"]:
                tend(pod)
        except OSError as error:
            print(error, file=sys.stderr)


main()
